//! The client's side of the control socket.

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use guard_sys::procfs;
use guard_sys::socket::receive_files;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::sockopt::PeerCredentials;
use nix::sys::socket::{
    AddressFamily, SockFlag, SockType, UnixAddr, connect, getsockopt, socket as unix_socket,
};
use serde::de::DeserializeOwned;

use crate::layout::{Layout, by_short_path, keeper_of};
use crate::request::{LiveRun, Request, Started};

/// A daemon that is at work on a request sends a space this often.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection, good for one request.
pub struct Client {
    stream: UnixStream,
    /// The daemon's.
    pid: i32,
    is_roots: bool,
}

impl Client {
    pub fn connect(socket: &Path) -> Result<Self> {
        let dial = |socket: &Path| {
            let stream =
                unix_socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
            let stream = UnixStream::from(stream);
            // It bounds the wait for room in the daemon's queue too.
            stream.set_write_timeout(Some(SILENCE_TIMEOUT))?;
            connect(stream.as_raw_fd(), &UnixAddr::new(socket)?)?;
            io::Result::Ok(stream)
        };
        let keeper = keeper_of(socket);
        let stream = by_short_path(socket, dial).map_err(|error| {
            let fix = match keeper {
                0 => "\nStart one with `sudo guard daemon`, or do without by passing --standalone.",
                _ => "",
            };
            anyhow!("no daemon answers at {}: {error}{fix}", socket.display())
        })?;
        let peer = getsockopt(&stream, PeerCredentials)?;
        ensure!(peer.uid() == keeper, "what listens at {} is not root's daemon", socket.display());
        Ok(Self { stream, pid: peer.pid(), is_roots: keeper == 0 })
    }

    /// Connects to the daemon, or else to an embedded one. Each knows all runs and records.
    pub fn any(layout: &Layout) -> Result<Self> {
        Self::connect(&layout.socket()).or_else(|error| {
            layout.embedded_sockets().iter().find_map(|path| Self::connect(path).ok()).ok_or(error)
        })
    }

    /// Asks the daemon and every embedded one, since each has its own runs' questions.
    pub fn ask_all<T: DeserializeOwned>(layout: &Layout, request: &Request) -> Result<Vec<T>> {
        let embedded: Vec<Self> =
            layout.other_sockets().iter().filter_map(|path| Self::connect(path).ok()).collect();
        let daemon = Self::connect(&layout.socket());
        let is_needed = embedded.is_empty() && !layout.is_standalone;
        let daemon = if is_needed { Some(daemon?) } else { daemon.ok() };
        // An embedded daemon ends with its run, which can be at any moment.
        let stayed = |it: &Result<T>| !it.as_ref().is_err_and(|error| error.is::<HungUp>());
        let others = embedded.into_iter().map(|it| it.ask(request)).filter(stayed);
        daemon.map(|it| it.ask(request)).into_iter().chain(others).collect()
    }

    /// The live runs, oldest first, each with the socket of a daemon that can stop it.
    pub fn runs(layout: &Layout) -> Result<Vec<(LiveRun, PathBuf)>> {
        let ask = |socket: PathBuf| {
            let runs: Vec<LiveRun> = Self::connect(&socket)?.ask(&Request::Runs)?;
            anyhow::Ok(Vec::from_iter(runs.into_iter().map(|run| (run, socket.clone()))))
        };
        let others = Vec::from_iter(layout.other_sockets().into_iter().flat_map(ask));
        let mut all = match ask(layout.socket()) {
            Err(error) if !error.is::<Silent>() && !others.is_empty() => Vec::new(),
            reply => reply?,
        };
        all.extend(others.concat());
        all.sort_by_key(|it| it.0.started);
        all.dedup_by(|a, b| a.0.id == b.0.id);
        Ok(all)
    }

    /// Waits for the reply for as long as `is_wanted`, and else hangs up.
    pub fn ask_while<T: DeserializeOwned>(
        self,
        request: &Request,
        is_wanted: impl Fn() -> bool,
    ) -> Result<Option<T>> {
        Ok(self.send(request)?.receive(&is_wanted)?.map(|(reply, _)| reply))
    }

    pub fn ask<T: DeserializeOwned>(self, request: &Request) -> Result<T> {
        Ok(self.ask_while(request, || true)?.expect("it is always wanted"))
    }

    /// Sends a request, and leaves the reply for later.
    pub fn send(mut self, request: &Request) -> Result<Self> {
        // A daemon that turns a client away says why and hangs up, so its reply comes first.
        let _ = self.stream.write_all((serde_json::to_string(request)? + "\n").as_bytes());
        Ok(self)
    }

    /// The reply to a [`Request::Start`] that has been sent.
    pub fn started(self) -> Result<Started<OwnedFd>> {
        let (started, files): (Started<usize>, _) = self.receive(&|| true)?.expect("it is wanted");
        started.attach(files)
    }

    fn receive<T: DeserializeOwned>(
        self,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Option<(T, Vec<OwnedFd>)>> {
        let (mut reply, mut files, mut piece) = (Vec::new(), Vec::new(), vec![0; 64 << 10]);
        let mut heard = Instant::now();
        while !reply.ends_with(b"\n") {
            if poll(&mut [PollFd::new(self.stream.as_fd(), PollFlags::POLLIN)], 50u8) == Ok(1) {
                let (length, more) =
                    receive_files(self.stream.as_fd(), &mut piece).unwrap_or_default();
                ensure!(length > 0, HungUp);
                reply.extend(&piece[..length]);
                files.extend(more);
                heard = Instant::now();
            } else if !is_wanted() {
                return Ok(None);
            } else if heard.elapsed() > SILENCE_TIMEOUT {
                return Err(self.silence());
            }
        }
        let reply: Result<T, String> = serde_json::from_slice(&reply)
            .context("the daemon is of another release: restart it")?;
        Ok(Some((reply.map_err(|refusal| anyhow!(refusal))?, files)))
    }

    fn silence(&self) -> anyhow::Error {
        let (pid, seconds) = (self.pid, SILENCE_TIMEOUT.as_secs());
        Silent(match procfs::state(pid) {
            Some('T' | 't') => {
                let sudo = if self.is_roots { "sudo " } else { "" };
                format!("the daemon is stopped. Continue it with `{sudo}kill -CONT {pid}`")
            }
            _ => {
                format!("the daemon (pid {pid}) has not answered for {seconds} seconds. Restart it")
            }
        })
        .into()
    }
}

/// A daemon is there, and does not answer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Silent(String);

#[derive(Debug, thiserror::Error)]
#[error("the daemon hung up before it had answered")]
struct HungUp;
