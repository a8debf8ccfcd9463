//! What came of a message.

use std::fmt;

use serde_json::Value;

use super::{Level, Point};

/// What finally happened, from the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    /// It went on.
    Allow,
    /// It went on, flagged.
    Alert(Level),
    /// It went on, changed.
    Redact,
    /// It was stopped.
    Deny,
}

impl Decision {
    /// As a record writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Alert(_) => "alert",
            Self::Redact => "redact",
            Self::Deny => "deny",
        }
    }
}

/// What one rail did, for a log. A rail that simply allows leaves none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The rail's id.
    pub rail: String,
    /// What it came to.
    pub decision: Decision,
    /// Why.
    pub reason: String,
    /// Whether the rail asked.
    pub asked: bool,
}

/// A denial. As text it is fit to give to the model or the user in the content's place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Where.
    pub point: Point,
    /// The id of the rail that denied.
    pub rail: String,
    /// Why.
    pub reason: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = match self.point {
            Point::BeforeModel => "denied the prompt",
            Point::AfterModel => "withheld the reply",
            Point::BeforeTool => "denied the call",
            Point::AfterTool => "withheld the result",
        };
        write!(f, "guard: {what} (rail {}): {}", self.rail, self.reason)
    }
}

impl std::error::Error for Refusal {}

/// The chain's answer. What was denied is not in it.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Outcome {
    /// What is to go on.
    pub content: Result<Value, Refusal>,
    /// In the order in which the rails ran.
    pub records: Vec<Record>,
}

impl Outcome {
    /// The strictest of its records.
    pub fn decision(&self) -> Decision {
        self.records.iter().map(|record| record.decision).max().unwrap_or(Decision::Allow)
    }

    /// The content, or else the refusal as text. An agent that gets this as a tool's result goes on.
    pub fn into_content(self) -> Value {
        self.content.unwrap_or_else(|refusal| refusal.to_string().into())
    }
}
