//! The control socket's protocol: one request and one reply a connection, each a line of JSON.
//!
//! A reply is a `Result<T, String>`. The daemon knows a client only by the socket's credentials.

pub mod client;
pub mod records;

use std::path::PathBuf;

use guard_audit::{Filter, Query};
use guard_policy::Limits;
use serde::{Deserialize, Serialize};

use crate::ask::question::{Answer, Question};

/// The longest request that the daemon reads.
pub const MAX_REQUEST_BYTES: u64 = 64 << 10;

/// A supervisor shares memory with the daemon's kernel programs, so they must be of one build.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("GUARD_OBJECT_DIGEST"));

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    /// Makes the client the first process of a new run, which its parent supervises.
    /// Replies [`Started`], with the spool, `cgroup.kill`, `cgroup.freeze`, the table, the ring and, for the `lsm`
    /// engine, the read rules attached.
    Start { build: String, name: String, command: String, lsm: bool, limits: Limits },
    /// Ends the client's run, and replies `()` once its records are stored.
    Finish { id: String },
    /// Replies [`About`].
    About { prove: bool },
    /// Replies a list of [`LiveRun`].
    Runs,
    /// Kills a run, given its name or id. Replies [`LiveRun`].
    Stop { run: String },
    /// Has a run reload its policy. Replies the [`LiveRun`], or `None` if it is another daemon's.
    Reload { run: String },
    /// From the supervisor: how that went.
    Reloaded { run: String, outcome: Result<(), String> },
    /// From a supervisor, or with no run from a gateway. Replies the [`Answer`] when it comes, or
    /// `None` if nobody is there.
    /// Hanging up withdraws the question. An "always" stores the masked one.
    Ask { run: Option<String>, question: Question, masked: Box<Question>, is_patient: bool },
    /// Replies a list of [`Question`]. Whoever keeps watching counts as being there.
    Questions { is_watching: bool },
    /// Replies the [`Question`], or `None` if it is not this daemon's.
    Answer { id: String, answer: Answer },
    /// From a supervisor, whose own terminal has said "always".
    Remember { run: String, question: Question },
    /// Replies whether an answer with this key is remembered.
    Recall { key: String },
    /// Replies a list of [`Question`].
    Remembered,
    /// Forgets one answer, or all. Replies how many that was.
    Forget { id: Option<String> },
    /// Replies the position from which the latest records follow.
    Tail { filter: Filter, latest: usize },
    /// Replies a [`guard_audit::Page`].
    Page { filter: Filter, after: u64 },
    /// Replies a [`guard_audit::Found`].
    Search(Query),
    /// Replies a [`guard_audit::Tally`].
    Tally { after: u64 },
}

#[derive(Serialize, Deserialize)]
pub struct About {
    pub build: String,
    /// Why there is no `lsm` engine. Unless a proof was asked for, it may yet turn out not to work.
    pub lsm: Result<(), String>,
}

#[derive(Serialize, Deserialize)]
pub struct Started {
    pub id: String,
    pub cgroup: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LiveRun {
    pub id: String,
    pub name: String,
    pub uid: u32,
    /// The supervisor, which is the `guard run` process.
    pub pid: i32,
    pub started: jiff::Timestamp,
    pub command: String,
}

/// Checks a run's name, for the command line and again for the daemon.
pub fn run_name(name: &str) -> Result<String, String> {
    match (1..=64).contains(&name.chars().count()) && guard_audit::inert(name) == name {
        true => Ok(name.to_owned()),
        false => Err("a run's name is 1 to 64 characters, with no control characters".to_owned()),
    }
}
