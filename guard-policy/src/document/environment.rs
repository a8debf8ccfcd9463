//! The `env` of a policy: which variables a run's command is not given.

use super::cursor::{Cursor, Keys};
use super::rule::check_text;
use super::wire;
use crate::error::{Error, Flaw};
use crate::limits::Budget;
use crate::pattern::Glob;

const ENV: Keys = Keys { of: "`env`", known: &["hide", "keep"] };
const SECRETS: &str = "${secrets}";

#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub written: wire::Environment,
    pub hides_secrets: bool,
    hide: Vec<Glob>,
    keep: Vec<Glob>,
}

/// What a policy says of one environment variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exposure {
    /// The command gets it.
    Kept,
    /// The command gets a placeholder for any secret that it holds.
    Screened,
    /// The command does not get it.
    Hidden,
}

impl Environment {
    /// Adds what a file gives. Returns its `keep` if that was not to be applied.
    pub fn apply<'a>(
        &mut self,
        at: Cursor<'a>,
        may_keep: bool,
        budget: &mut Budget,
    ) -> Result<Option<Cursor<'a>>, Error> {
        let fields = at.fields(&ENV)?;
        for item in fields.items("hide") {
            match item.text()? {
                SECRETS => self.hides_secrets = true,
                text => self.hide.extend(parse(text, budget).map_err(|flaw| item.error(flaw))?),
            }
            self.written.hide.push(item.text()?.to_owned());
        }
        if !may_keep {
            return Ok(fields.get("keep"));
        }
        for item in fields.items("keep") {
            self.keep(item.text()?, budget).map_err(|flaw| item.error(flaw))?;
        }
        Ok(None)
    }

    pub fn keep(&mut self, text: &str, budget: &mut Budget) -> Result<(), Flaw> {
        self.keep.extend(parse(text, budget)?);
        self.written.keep.push(text.to_owned());
        Ok(())
    }

    pub fn keeps(&self, name: &[u8]) -> bool {
        self.keep.iter().any(|glob| glob.matches(name))
    }

    pub fn exposure(&self, name: &[u8]) -> Exposure {
        match (self.keeps(name), self.hide.iter().any(|it| it.matches(name)), self.hides_secrets) {
            (false, true, _) => Exposure::Hidden,
            (false, false, true) => Exposure::Screened,
            _ => Exposure::Kept,
        }
    }
}

fn parse(text: &str, budget: &mut Budget) -> Result<Vec<Glob>, Flaw> {
    check_text(text)?;
    if text.contains(['=', '$']) || text.contains(char::is_whitespace) {
        return Err(Flaw::new("this is not the name of an environment variable")
            .help("write one name, with no `$` and no value, as in `API_KEY` or `AWS_*`"));
    }
    let globs = Glob::parse_all(text)?;
    budget.patterns(globs.len(), text.len())?;
    Ok(globs)
}
