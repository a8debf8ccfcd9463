//! What a supervisor reports, as it travels through the spool.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Defines an enum whose variants each have a word for people and a number for the store.
macro_rules! vocabulary {
    ($(#[$meta:meta])* $name:ident $noun:literal {
        $($(#[$doc:meta])* $variant:ident $word:literal = $code:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word used in JSON and on the command line.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }

            /// The number in the store. It is part of the format and never changes.
            #[cfg(feature = "store")]
            pub(crate) fn code(self) -> u8 {
                match self { $(Self::$variant => $code,)* }
            }

            #[cfg(feature = "store")]
            pub(crate) fn from_code(code: u8) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|it| it.as_str().eq_ignore_ascii_case(word));
                found.copied().ok_or_else(|| {
                    format!("{word:?} is not a {}: choose from {}", $noun, [$($word),*].join(", "))
                })
            }
        }
    };
}

vocabulary! {
    /// What a record is about.
    Kind "kind" {
        /// A run started or ended.
        Run "run" = 0,
        /// Starting a program.
        Exec "exec" = 1,
        /// Opening a file to read it, or listing a folder.
        Read "read" = 2,
        /// Any change to a file or folder.
        Write "write" = 3,
        /// Connecting or sending to a destination.
        Connect "connect" = 4,
        /// Looking up a name.
        Dns "dns" = 5,
        /// A rail judged text on its way to or from a model.
        Rail "rail" = 6,
        /// Stands for operations that could not be recorded.
        Lost "lost" = 7,
    }
}

vocabulary! {
    /// What finally happened, from the mildest to the strictest.
    #[derive(PartialOrd, Ord)]
    Decision "decision" {
        /// It went ahead.
        Allow "allow" = 0,
        /// It went ahead, flagged.
        Alert "alert" = 1,
        /// It went ahead with some text removed.
        Redact "redact" = 2,
        /// It was refused.
        Deny "deny" = 3,
        /// It was refused, and the run was ended.
        Kill "kill" = 4,
    }
}

/// The run that records belong to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Unique within a store.
    pub id: String,
    /// What people call it. Several runs may share a name.
    pub name: String,
    /// The user who started it.
    pub uid: u32,
}

/// The process that made a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    /// Its process id.
    pub pid: u32,
    /// The real path of its program.
    pub program: String,
    /// Its command line.
    pub argv: Vec<String>,
}

/// One verdict, or several equal ones folded together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// When it happened, in milliseconds since the Unix epoch.
    pub time: i64,
    /// What it is about.
    pub kind: Kind,
    /// What finally happened.
    pub decision: Decision,
    /// The id of the rule that decided.
    pub rule: String,
    /// A real path, or `host:port`.
    pub target: String,
    /// How many times it happened.
    #[serde(default = "once", skip_serializing_if = "is_once")]
    pub count: u64,
    /// The rule's explanation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// More exact than the kind, such as `rename`, `start` or `exit 0`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// The IP address behind a target that is a host name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// For an exec, the nearest process above it in the run that has started a program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    /// Whether the question went to a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asked: bool,
}

fn once() -> u64 {
    1
}

fn is_once(count: &u64) -> bool {
    *count == 1
}

/// Events of one process: one line of a spool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// Who did it.
    pub process: Process,
    /// What it did, oldest first.
    pub events: Vec<Event>,
}
