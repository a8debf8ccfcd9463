//! Reads the objects of a repository that a run can write, with none of its settings in force.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use super::plumbing::{Scratch, Site};

const MAX_BYTES: u64 = 32 << 20;
/// A pipe in the place of an object would hold git up for good.
const PATIENCE: Duration = Duration::from_secs(2);

/// One git process, which ends when this is dropped.
pub struct Objects {
    git: std::process::Child,
    socket: BufReader<UnixStream>,
    is_lost: bool,
    _scratch: Scratch,
}

impl Objects {
    /// `folder` is a git folder, and `private` one that no run can reach. No program in `workspace` is started.
    pub fn open(
        folder: &Path,
        is_sha256: bool,
        private: &Path,
        workspace: &Path,
    ) -> io::Result<Self> {
        let scratch =
            Scratch::with(&Site { folder, journal: private, workspace, is_sha256 }, Vec::new())?;
        Self::start(scratch, &["cat-file", "--batch"])
    }

    /// The names of the objects that its refs lead to, a line each.
    pub fn tips(
        folder: &Path,
        is_sha256: bool,
        private: &Path,
        workspace: &Path,
    ) -> io::Result<String> {
        let scratch = Scratch::live(&Site { folder, journal: private, workspace, is_sha256 })?;
        let (mut git, mut text) =
            (Self::start(scratch, &["for-each-ref", "--format=%(objectname)"])?, String::new());
        (&mut git.socket).take(MAX_BYTES).read_to_string(&mut text).map(|_| text)
    }

    fn start(scratch: Scratch, arguments: &[&str]) -> io::Result<Self> {
        let (git, ours) = guard_sys::helper::start(scratch.command(arguments)?)?;
        ours.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { git, socket: BufReader::new(ours), is_lost: false, _scratch: scratch })
    }

    /// The kind and the contents that are stored under a name. git does not check that they fit it.
    pub fn read(&mut self, name: &[u8]) -> Option<(String, Vec<u8>)> {
        let read = (!self.is_lost).then(|| self.exchange(name))?;
        self.is_lost = read.is_err();
        read.ok()?
    }

    fn exchange(&mut self, name: &[u8]) -> io::Result<Option<(String, Vec<u8>)>> {
        let (mut head, name) =
            (String::new(), String::from_iter(name.iter().map(|it| format!("{it:02x}"))));
        self.socket.get_ref().write_all((name + "\n").as_bytes())?;
        self.socket.read_line(&mut head)?;
        let [_, kind, length] = Vec::from_iter(head.split_ascii_whitespace())[..] else {
            return Ok(None);
        };
        let length = length
            .parse::<usize>()
            .ok()
            .filter(|it| *it <= MAX_BYTES as usize)
            .ok_or(io::ErrorKind::InvalidData)?;
        let mut contents = vec![0; length + 1];
        self.socket.read_exact(&mut contents)?;
        contents.pop();
        Ok(Some((kind.into(), contents)))
    }
}

impl Drop for Objects {
    /// Another thread may reap it, so it is killed only while its open socket shows that it lives.
    fn drop(&mut self) {
        let socket = self.socket.get_ref();
        let _ = socket.set_nonblocking(true);
        if io::copy(&mut self.socket, &mut io::sink())
            .is_err_and(|it| it.kind() == io::ErrorKind::WouldBlock)
        {
            let _ = self.git.kill();
        }
        let _ = self.git.wait();
    }
}
