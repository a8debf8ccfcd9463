//! A process that a test started, which cannot outlast the test or hang it.

use std::fmt;
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::fs::fchown;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use serde_json::Value;

use super::eventually;

/// It leads a process group, and is reaped only when dropped, so its id is never another's.
pub struct Process {
    child: Child,
    input: Option<PipeWriter>,
    out: Capture,
    err: Capture,
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn new(owner: u32) -> (Self, PipeWriter) {
        let (mut source, sink) = io::pipe().unwrap();
        fchown(&sink, Some(owner), None).unwrap();
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = bytes.clone();
        let reader = thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = source.read(&mut chunk) {
                shared.lock().unwrap().extend(&chunk[..length]);
            }
        });
        (Self { bytes, reader }, sink)
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

impl Process {
    /// `command` must make itself a group leader. The pipes are `owner`'s, as a shell's would be.
    pub(super) fn start(mut command: Command, owner: u32) -> Self {
        let (source, input) = io::pipe().unwrap();
        fchown(&source, Some(owner), None).unwrap();
        let ((out, out_sink), (err, err_sink)) = (Capture::new(owner), Capture::new(owner));
        let child = command.stdin(source).stdout(out_sink).stderr(err_sink).spawn().unwrap();
        Self { child, input: Some(input), out, err }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// Lets a script past one `read`.
    pub fn proceed(&mut self) {
        self.input.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    /// Waits for this text on standard output, and returns all of that so far.
    #[track_caller]
    pub fn expect(&self, text: &str) -> String {
        eventually(|| self.out.reader.is_finished() || self.out.text().contains(text));
        let out = self.out.text();
        assert!(out.contains(text), "{text:?} never came\n{self}");
        out
    }

    pub fn status(&self) -> Option<ExitStatus> {
        let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        match waitid(Id::Pid(self.pid()), peek).unwrap() {
            WaitStatus::Exited(_, code) => Some(ExitStatus::from_raw(code << 8)),
            WaitStatus::Signaled(_, signal, _) => Some(ExitStatus::from_raw(signal as i32)),
            _ => None,
        }
    }

    /// Closes its input and waits until it has ended, and nothing holds its output open.
    #[track_caller]
    pub fn finish(mut self) -> Done {
        self.input = None;
        self.wait()
    }

    /// As `finish`, with its input left open.
    #[track_caller]
    pub fn wait(self) -> Done {
        assert!(eventually(|| self.status().is_some()), "it never ended\n{self}");
        let is_drained = || self.out.reader.is_finished() && self.err.reader.is_finished();
        assert!(eventually(is_drained), "something that it started lives on\n{self}");
        Done { status: self.status().unwrap(), out: self.out.text(), err: self.err.text() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = killpg(self.pid(), Signal::SIGKILL);
        let _ = self.child.kill();
        eventually(|| !matches!(self.child.try_wait(), Ok(None)));
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "stdout:\n{:.4000}\nstderr:\n{:.4000}", self.out.text(), self.err.text())
    }
}

/// How a process ended, and what it said.
pub struct Done {
    pub status: ExitStatus,
    pub out: String,
    pub err: String,
}

impl Done {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(
            matches!(self.status.code(), Some(1..)) && !self.err.contains("panicked"),
            "{self}"
        );
        self
    }

    /// Ended by this signal, or with the status that a shell gives for that.
    #[track_caller]
    pub fn dies_of(self, signal: Signal) -> Self {
        let number = self.status.signal().or(self.status.code().map(|code| code - 128));
        assert_eq!(number, Some(signal as i32), "{self}");
        self
    }

    #[track_caller]
    pub fn prints(self, out: &str) -> Self {
        assert_eq!(self.out, out, "{self}");
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn mentions(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "no {text:?} in\n{self}");
        self
    }

    /// One object for each line of output.
    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }
}

impl fmt::Display for Done {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\nstdout:\n{:.4000}\nstderr:\n{:.4000}", self.status, self.out, self.err)
    }
}
