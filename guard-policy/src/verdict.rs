//! What a policy answers.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The id reported for what no policy can allow.
pub const BUILTIN_RULE: &str = "builtin";
/// The id reported when no rule matches.
pub const DEFAULT_RULE: &str = "default";

/// What a rule does with a request. Each action is stricter than the one before it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Let it through.
    Allow,
    /// Let it through, and flag it.
    Alert,
    /// Give a file with placeholders for its secrets. Only for reads.
    Redact,
    /// Leave it to a person.
    Ask,
    /// Refuse it.
    Deny,
    /// Refuse it, and end the run.
    Kill,
}

impl Action {
    /// Every action, mildest first.
    pub const ALL: [Self; 6] =
        [Self::Allow, Self::Alert, Self::Redact, Self::Ask, Self::Deny, Self::Kill];

    /// Whether the request goes ahead as it is, with nobody being asked.
    pub fn permits(self) -> bool {
        matches!(self, Self::Allow | Self::Alert)
    }

    /// The action's name in a policy.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Alert => "alert",
            Self::Redact => "redact",
            Self::Ask => "ask",
            Self::Deny => "deny",
            Self::Kill => "kill",
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The answer to a request, with the rule that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict<'p> {
    /// What is to happen.
    pub action: Action,
    /// The rule's id, [`BUILTIN_RULE`] or [`DEFAULT_RULE`].
    pub rule: &'p str,
    /// The rule's reason: one line, free of control characters.
    pub reason: Option<&'p str>,
    /// The labels of all the rules that apply, as facts. A `deny` or `kill` has none.
    pub labels: u64,
}
