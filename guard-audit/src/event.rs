//! What a supervisor reports, as it travels through the spool.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Start;

/// Defines an enum whose variants each have a word. Where the store has numbers, they are the
/// variants' places, so a new one goes last.
macro_rules! vocabulary {
    ($(#[$meta:meta])* $name:ident $noun:literal {
        $($(#[$doc:meta])* $variant:ident $word:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`.")] $(#[$doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word used in JSON and on the command line.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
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
        Run "run",
        /// Starting a program.
        Exec "exec",
        /// Opening a file to read it, or listing a folder.
        Read "read",
        /// Any change to a file or folder.
        Write "write",
        /// Connecting or sending to a destination.
        Connect "connect",
        /// Looking up a name.
        Dns "dns",
        /// A rail judged text on its way to or from a model.
        Rail "rail",
        /// Stands for operations that could not be recorded.
        Lost "lost",
        /// A system call that no policy can allow, such as `mount` or a signal out of the run.
        Syscall "syscall",
        /// An HTTP request to a host that has an `http` rule or a credential.
        Http "http",
    }
}

impl Kind {
    /// This word and then the target, as a message says it. Some targets name their own kind.
    pub fn before(self, target: &str) -> String {
        match self {
            Self::Run | Self::Syscall => target.to_owned(),
            kind => format!("{kind} {target}"),
        }
    }
}

vocabulary! {
    /// What finally happened, from the mildest to the strictest.
    #[derive(PartialOrd, Ord)]
    Decision "decision" {
        /// It went ahead.
        Allow "allow",
        /// It went ahead, flagged.
        Alert "alert",
        /// It went ahead with some text removed.
        Redact "redact",
        /// It was refused.
        Deny "deny",
        /// It was refused, and the run was ended.
        Kill "kill",
    }
}

vocabulary! {
    /// What was done, where the kind does not say it all.
    Operation "operation" {
        Start "start",
        End "end",
        Stop "stop",
        Reload "reload",
        /// The run got the label that is the target.
        Label "label",
        /// The secret that the target names was sent to the host that the reason names.
        Lend "lend",
        Create "create",
        Mkdir "mkdir",
        Mknod "mknod",
        Symlink "symlink",
        Link "link",
        Bind "bind",
        Delete "delete",
        RenameFrom "rename from",
        RenameTo "rename to",
        Truncate "truncate",
        Chmod "chmod",
        Chown "chown",
        SetTimes "set times",
        Setxattr "setxattr",
        Removexattr "removexattr",
        Chattr "chattr",
        Watch "watch",
        /// A connection was closed, as a new label or rule forbids it.
        Close "close",
        /// A change to settings was taken back.
        Revert "revert",
        /// A rail masked something.
        Redact "redact",
        /// This and the next three are the levels of a rail's alert.
        Low "low",
        Medium "medium",
        High "high",
        Critical "critical",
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
    /// More exact than the kind, such as `delete` or `start`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    /// The IP address behind a target that is a host name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// For an exec, the nearest process above it in the run that has started a program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    /// For an exec or a run's start, the working folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// For an exec, the program that asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// For a run's start, what settled its rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Box<Start>>,
    /// Whether the question went to a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asked: bool,
    /// If it stands for [several reads](Event::reads), how many milliseconds earlier each one was.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<i64>,
}

impl Event {
    /// The most reads that one event stands for.
    pub const MAX_READS: usize = 256;

    /// Allowed reads under one rule, given a path on each line and a time for each. They are
    /// carried and stored together, and come back as a record each.
    pub fn reads(rule: &str, paths: String, mut times: Vec<i64>) -> Self {
        let (time, count) = (times.iter().copied().max().unwrap_or(0), times.len() as u64);
        times.iter_mut().for_each(|it| *it = time - *it);
        let earlier = if count > 1 { times } else { Vec::new() };
        Self { time, count, earlier, ..Self::now(Kind::Read, Decision::Allow, rule, paths) }
    }

    /// One that has just happened once.
    pub fn now(kind: Kind, decision: Decision, rule: &str, target: String) -> Self {
        let (time, rule) = (jiff::Timestamp::now().as_millisecond(), rule.to_owned());
        let (reason, operation, address, parent, folder, caller, start, asked) = Default::default();
        Self {
            time,
            kind,
            decision,
            rule,
            target,
            count: 1,
            reason,
            operation,
            address,
            parent,
            folder,
            caller,
            start,
            asked,
            earlier: Vec::new(),
        }
    }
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
