//! One thing that a user has allowed, with `guard allow`.

use serde::{Deserialize, Serialize};

/// What an [`Allowance`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Use {
    /// Reading a path.
    Read,
    /// Reading and writing it.
    Write,
    /// Reaching a destination.
    Connect,
    /// Starting a command.
    Exec,
    /// An HTTP request.
    Http,
}

impl Use {
    /// As `guard allow` takes it.
    pub fn name(self) -> &'static str {
        ["read", "write", "connect", "exec", "http"][self as usize]
    }

    /// The key under which a rule would have its patterns.
    pub(super) fn key(self) -> &'static str {
        if self == Self::Write { "files" } else { self.name() }
    }
}

/// An `allow` rule with one pattern, which may also be an exception to some stricter rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allowance {
    /// What for.
    pub kind: Use,
    /// In the language of that kind.
    pub pattern: String,
    /// The ids of those rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
}
