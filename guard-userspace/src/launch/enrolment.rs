//! Has the daemon set a run up, while the policy is still being loaded.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use guard_protocol::{Client, Limits, Request, Started};
use guard_run::redact::{self, clip_argv};
use guard_text::{escape_for_terminal, text};

use crate::cli;

/// How much of the command `guard ps` gets.
const SHOWN_COMMAND_BYTES: usize = 1024;

/// A run as the daemon is to know it.
pub struct Enrolment {
    pub socket: PathBuf,
    pub name: String,
    pub command: String,
    lsm: bool,
}

impl Enrolment {
    pub fn new(socket: PathBuf, options: &cli::RunOptions, lsm: bool) -> Self {
        let argv = Vec::from_iter(options.command.iter().map(|word| word.as_bytes()));
        let mut command = clip_argv(&argv, SHOWN_COMMAND_BYTES);
        redact::argv(&mut command);
        let name =
            options.name.clone().unwrap_or_else(|| default_name(options.command[0].as_ref()));
        Self { socket, name, command: command.join(" "), lsm }
    }

    /// Ends the run, and waits until its records are stored.
    pub fn finish(&self, id: &str) -> Result<()> {
        Client::connect(&self.socket)?.ask(&Request::Finish { id: id.to_owned() })
    }

    pub fn ask(&self, limits: Limits) -> Result<Client> {
        let (build, name) = (guard_daemon::BUILD.to_owned(), self.name.clone());
        let start =
            Request::Start { build, name, command: self.command.clone(), lsm: self.lsm, limits };
        Client::connect(&self.socket)?.send(&start)
    }

    /// `early` is the daemon that was asked for a run with no limits, as most have none.
    pub fn complete(&self, early: Option<Client>, limits: Limits) -> Result<Started<OwnedFd>> {
        match early.map(Client::started).transpose()? {
            Some(started) if limits == Limits::default() => return Ok(started),
            Some(Started { id, .. }) => self.finish(&id)?,
            None => {}
        }
        self.ask(limits)?.started()
    }
}

fn default_name(program: &Path) -> String {
    let name = text(program.file_name().unwrap_or("run".as_ref()).as_bytes());
    escape_for_terminal(&name).chars().take(64).collect()
}
