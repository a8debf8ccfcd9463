//! The control socket's protocol: one request and one reply a connection, each a line of JSON.
//! While a reply takes time, spaces go ahead of it.
//!
//! A reply is a `Result<T, String>`. The daemon knows a client only by the socket's credentials.

use std::convert::Infallible;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use anyhow::Context;
use guard_audit::{Filter, Query};
use serde::{Deserialize, Serialize};

use crate::question::{Answer, Question};

/// The longest request that the daemon reads.
pub const MAX_REQUEST_BYTES: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    /// Sets up a run for the client to supervise. Replies [`Started`].
    Start { build: String, name: String, command: String, lsm: bool, limits: Limits },
    /// Makes the client the first process of its parent's run. Replies `()` before it is moved.
    Enter { id: String },
    /// Ends the client's run, and replies `()` once its records are stored.
    Finish { id: String },
    /// Replies [`About`].
    About,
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
    /// Replies when the user last listed or answered questions, began to watch, or had a run reload.
    LastAct,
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
    /// Why there is no `lsm` engine.
    pub lsm: Result<(), String>,
    /// Why no run can start, if that is so.
    #[serde(default)]
    pub trouble: Option<String>,
}

/// The limits that a run's cgroup enforces.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub processes: Option<u64>,
    pub memory: Option<u64>,
    pub cpus: Option<f64>,
}

/// A new run. In a reply, each file is the index of a descriptor that is attached.
#[derive(Serialize, Deserialize)]
pub struct Started<F> {
    pub id: String,
    /// Why there is no `lsm` engine. If there is one, it may yet turn out not to work.
    pub lsm: Result<(), String>,
    pub spool: F,
    /// A standalone run has none.
    pub kernel: Option<KernelFiles<F>>,
}

/// What root's daemon hands to a run's supervisor.
#[derive(Serialize, Deserialize)]
pub struct KernelFiles<F> {
    pub cgroup: PathBuf,
    /// `cgroup.kill` and `cgroup.freeze`.
    pub kill_switch: F,
    pub freezer: F,
    /// While this is open, the kernel programs cannot be unmounted away.
    pub pins: F,
    /// A pipe with a `Result<(), String>`, which comes once the first process has been moved into the cgroup.
    pub moved: F,
    /// The maps that it shares with the kernel programs. The last is for the `lsm` engine.
    pub table: F,
    pub ring: F,
    pub reads: Option<F>,
}

impl Started<OwnedFd> {
    /// As it is sent, and the descriptors that go with that.
    pub fn detach(self) -> (Started<usize>, Vec<OwnedFd>) {
        let mut files = Vec::new();
        let Ok(started) = self.try_map(|file| {
            files.push(file);
            Ok::<_, Infallible>(files.len() - 1)
        });
        (started, files)
    }
}

impl Started<usize> {
    /// The reverse.
    pub fn attach(self, files: Vec<OwnedFd>) -> anyhow::Result<Started<OwnedFd>> {
        let mut files = Vec::from_iter(files.into_iter().map(Some));
        let mut take = |index: usize| files.get_mut(index)?.take();
        self.try_map(|index| take(index).context("the run's files were not handed over"))
    }
}

impl<F> Started<F> {
    fn try_map<T, E>(self, mut turn: impl FnMut(F) -> Result<T, E>) -> Result<Started<T>, E> {
        let spool = turn(self.spool)?;
        let kernel = self.kernel.map(|it| {
            Ok(KernelFiles {
                cgroup: it.cgroup,
                kill_switch: turn(it.kill_switch)?,
                freezer: turn(it.freezer)?,
                pins: turn(it.pins)?,
                moved: turn(it.moved)?,
                table: turn(it.table)?,
                ring: turn(it.ring)?,
                reads: it.reads.map(turn).transpose()?,
            })
        });
        Ok(Started { id: self.id, lsm: self.lsm, spool, kernel: kernel.transpose()? })
    }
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
    match (1..=64).contains(&name.chars().count()) && guard_text::escape_for_terminal(name) == name
    {
        true => Ok(name.to_owned()),
        false => Err("a run's name is 1 to 64 characters, with no control characters".to_owned()),
    }
}

pub fn no_such_run(name: &str) -> String {
    format!("you have no live run called {}. See `guard ps`", guard_text::escape_for_terminal(name))
}
