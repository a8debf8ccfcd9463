//! One rail of a policy. Content and context cross as JSON text.

use std::sync::{Arc, OnceLock};

use guard_rail::{Answer, Chain, Context, Decision, Message, Point, Question};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::Value;

/// Its decision, level, reason, and whether it asked.
type Record = (&'static str, Option<&'static str>, String, bool);
/// The records, the content if it has changed, and the key and reason of an open question.
type Outcome = (Vec<Record>, Option<String>, Option<(String, String)>);

/// A chain of one rail, so that rails written in Python can run between any two.
#[pyclass(frozen, module = "agent_guard._native")]
pub struct Rail {
    #[pyo3(get)]
    pub id: String,
    #[pyo3(get)]
    pub priority: i64,
    pub chain: Chain,
}

/// The fields of an `agent_guard.Context`, with its values as JSON.
#[derive(FromPyObject)]
struct Who(Option<String>, Vec<String>, Option<String>, Vec<String>, String);

#[pymethods]
impl Rail {
    #[getter]
    fn points(&self) -> Vec<&'static str> {
        Point::ALL.into_iter().filter(|it| self.chain.has_rails_at(*it)).map(Point::name).collect()
    }

    /// A question whose key is not among `consents` denies, and is handed back. The caller asks
    /// it, and checks again.
    fn check(
        &self,
        py: Python,
        message: (String, Option<String>, String),
        who: Who,
        consents: Vec<String>,
    ) -> PyResult<Outcome> {
        py.detach(|| {
            let (point, tool, content) = message;
            let point = Point::ALL.into_iter().find(|it| it.name() == point);
            let point = point.ok_or_else(|| PyValueError::new_err("there is no such point"))?;
            let Who(user, roles, path, tools, values) = who;
            let values = serde_json::from_str(&values).map_err(unreadable)?;
            let content = serde_json::from_str::<Value>(&content).map_err(unreadable)?;

            let open = Arc::new(OnceLock::new());
            let noted = open.clone();
            let approver = move |question: &Question| {
                if consents.iter().any(|key| key == question.key) {
                    return Answer::Once;
                }
                noted.get_or_init(|| (question.key.to_owned(), question.reason.to_owned()));
                Answer::No
            };
            let outcome = self.chain.clone().approver(approver).check(
                Message { point, tool, content },
                &Context { user, roles, path, tools, values },
            );
            let is_changed = outcome.decision() == Decision::Redact;
            let content = outcome.content.ok().filter(|_| is_changed).map(|it| it.to_string());
            Ok((outcome.records.into_iter().map(record).collect(), content, open.get().cloned()))
        })
    }
}

fn record(record: guard_rail::Record) -> Record {
    let level = match record.decision {
        Decision::Alert(level) => Some(level.name()),
        _ => None,
    };
    (record.decision.name(), level, record.reason, record.asked)
}

fn unreadable(error: serde_json::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}
