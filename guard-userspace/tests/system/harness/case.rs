//! One test, and what it needs of the machine.

use libtest_mimic::{Completion, Trial};

use super::needs::Need;

pub struct Case {
    name: String,
    needs: Vec<&'static Need>,
    body: Box<dyn FnOnce() + Send>,
}

pub fn case(name: &str, body: impl FnOnce() + Send + 'static) -> Case {
    Case { name: name.to_owned(), needs: Vec::new(), body: Box::new(body) }
}

impl Case {
    /// Where this is lacking, the case is reported as ignored.
    pub fn needs(mut self, need: &'static Need) -> Self {
        self.needs.push(need);
        self
    }

    pub fn into_trial(self, area: &str) -> Trial {
        Trial::ignorable_test(format!("{area}::{}", self.name), move || {
            if let Some(need) = self.needs.iter().find(|need| !need.is_met()) {
                return Ok(Completion::ignored_with(need.lack));
            }
            (self.body)();
            Ok(Completion::Completed)
        })
    }
}
