//! A hook inside a run, where the supervisor has the policy and the records.
//!
//! Any process of the run can use this channel. It learns what the rails make of a text that it
//! has already, and what `guard why` would tell it.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use guard_audit::Process;
use guard_host::{Source, rails};
use guard_policy::Document;
use guard_rail::{Config, Question};
use guard_run::{Run, rails as verdicts};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OpenHow, openat2};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::{Deserialize, Serialize};

use super::event::{MAX_BYTES, Stage};
use super::texts::{Finding, Text};

/// How many hooks are served at once. Others try again.
const MAX_OPEN: usize = 8;
const SILENCE: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub struct Reply {
    /// Nothing if the hook has named another policy than the run's.
    pub finding: Option<Finding>,
    pub refusals: Vec<String>,
}

fn identity(policy: &Path) -> PathBuf {
    let real = (!policy.to_str().is_some_and(guard_policy::is_built_in))
        .then(|| policy.canonicalize().ok());
    real.flatten().unwrap_or(policy.into())
}

/// Nothing outside a run.
pub fn consult(policy: Option<&Path>, text: &Text) -> Result<Option<Reply>> {
    let mut socket = loop {
        match openat2(AT_FDCWD, guard_protocol::HOOK_CHANNEL, OpenHow::new()) {
            Ok(socket) => break UnixStream::from(socket),
            Err(Errno::EAGAIN | Errno::EINTR) => std::thread::sleep(Duration::from_millis(5)),
            Err(_) => return Ok(None),
        }
    };
    socket.write_all((serde_json::to_string(&(policy.map(identity), text))? + "\n").as_bytes())?;
    let reply: Result<Reply, String> = serde_json::from_reader(BufReader::new(socket))
        .context("the run's supervisor did not answer the hook")?;
    reply.map(Some).map_err(|it| anyhow!(it))
}

/// The supervisor's side.
pub struct Hooks {
    run: Arc<Run>,
    policy: PathBuf,
    /// With its rails, once a hook has needed them.
    document: Mutex<(Document, Option<Arc<[Config]>>)>,
    /// The run's own, so that it cannot test the masks of others.
    key: [u8; 32],
    open: AtomicUsize,
    /// Whether the agent's requests pass through the gateway. That applies the rails itself, and
    /// with masks that it can turn back.
    has_gateway: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Hooks {
    pub fn new(
        run: Arc<Run>,
        source: &Source,
        document: Document,
        has_gateway: Box<dyn Fn() -> bool + Send + Sync>,
    ) -> Result<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key)?;
        Ok(Self {
            run,
            policy: identity(&source.policy),
            has_gateway,
            document: (document, None).into(),
            key,
            open: 0.into(),
        })
    }

    pub fn replace(&self, document: Document) {
        *self.document.lock().unwrap() = (document, None);
    }

    fn rails(&self) -> Result<Arc<[Config]>> {
        let (document, loaded) = &mut *self.document.lock().unwrap();
        if (self.has_gateway)() {
            return Ok(Arc::default());
        } else if loaded.is_none() {
            *loaded = Some(rails::load(document)?.into());
        }
        Ok(loaded.clone().unwrap_or_default())
    }
}

/// The hook's end of a socket, whose other end a new thread serves.
pub fn connect(hooks: &Arc<Hooks>, process: Arc<Process>) -> nix::Result<OwnedFd> {
    let (ours, theirs) = UnixStream::pair().map_err(|_| Errno::EAGAIN)?;
    let (open, hooks) = (&hooks.open, hooks.clone());
    open.fetch_update(SeqCst, SeqCst, |it| (it < MAX_OPEN).then_some(it + 1))
        .map_err(|_| Errno::EAGAIN)?;
    let work = move || {
        let socket = Arc::new(ours);
        let reply = serve(&hooks, process, &socket).map_err(|error| format!("{error:#}"));
        let _ = (&*socket).write_all(&serde_json::to_vec(&reply).unwrap_or_default());
        hooks.open.fetch_sub(1, SeqCst);
    };
    let started = std::thread::Builder::new().name("hook".into()).spawn(work);
    started.map(|_| theirs.into()).map_err(|_| {
        open.fetch_sub(1, SeqCst);
        Errno::EAGAIN
    })
}

fn serve(hooks: &Hooks, process: Arc<Process>, socket: &Arc<UnixStream>) -> Result<Reply> {
    let run = &hooks.run;
    socket.set_read_timeout(Some(SILENCE))?;
    socket.set_write_timeout(Some(SILENCE))?;
    let mut line = Vec::new();
    BufReader::new((&**socket).take(2 * MAX_BYTES)).read_until(b'\n', &mut line)?;
    let (policy, text): (Option<PathBuf>, Text) = serde_json::from_slice(&line)?;
    drop(line);
    text.validate()?;
    let refusals = if text.stage == Stage::Call { Vec::new() } else { run.explanations().untold() };
    if policy.is_some_and(|it| it != hooks.policy) {
        return Ok(Reply { finding: None, refusals });
    }
    let (asked, asker, socket) = (run.clone(), process.clone(), socket.clone());
    let is_wanted = move || {
        poll(&mut [PollFd::new(socket.as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(0)
    };
    let approver = move |question: &Question| verdicts::ask(&asked, &asker, question, &is_wanted);
    let (finding, records) = text.check_with(&hooks.rails()?, &hooks.key, Some(approver));
    for (record, point, tool) in records {
        verdicts::record(run, &process, &record, point, tool);
    }
    Ok(Reply { finding: Some(finding), refusals })
}
