//! Tells a refused process why, on its own standard error, where a model will read it.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;

use guard_audit::Process;
use guard_sys::process::PidFd;
use nix::fcntl::{SpliceFFlags, splice};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::termios::{LocalFlags, tcgetattr};

use crate::note::Note;

const LATEST: usize = 20;
const MAX_TOLD: usize = 100_000;

#[derive(Default)]
pub struct Explanations {
    /// The hashes of who has been told what, and the latest lines.
    state: Mutex<(HashSet<u64>, VecDeque<String>)>,
    /// The lines that no hook has passed to the model yet.
    untold: Mutex<VecDeque<String>>,
    /// With the pid of each, the newest first.
    undelivered: Mutex<VecDeque<(u32, String)>>,
    hasher: RandomState,
}

impl Explanations {
    /// A quiet refusal is only for `guard why`.
    pub fn tell(&self, process: &Process, note: &Note, is_quiet: bool) {
        // `guard why` gets one line for all of those.
        let about = if note.is_listing_of_processes() { &[][..] } else { &note.target };
        let hash = self.hasher.hash_one((process.pid, &process.argv, &note.rule, about));
        self.tell_once(process, hash, !is_quiet, || note.refusal(process));
    }

    /// Tells of something that is no refusal.
    pub fn hint(&self, process: &Process, hint: &str) {
        self.tell_once(process, self.hasher.hash_one((process.pid, hint)), true, || {
            format!("guard: {hint}")
        });
    }

    fn tell_once(
        &self,
        process: &Process,
        hash: u64,
        is_printed: bool,
        line: impl FnOnce() -> String,
    ) {
        let mut state = self.state.lock().unwrap();
        let (told, latest) = &mut *state;
        if told.len() >= MAX_TOLD {
            told.clear();
        }
        if !told.insert(hash) {
            return;
        }
        let line = line() + "\n";
        for lines in
            [latest, &mut self.untold.lock().unwrap()].into_iter().take(1 + usize::from(is_printed))
        {
            lines.retain(|earlier| *earlier != line);
            lines.push_back(line.clone());
            lines.drain(..lines.len().saturating_sub(LATEST));
        }
        drop(state);
        if !is_printed {
            return;
        }
        if guard_sys::process::can_copy_fds() {
            let stderr = PidFd::of_process(process.pid as i32).and_then(|it| it.copy_fd(2));
            let _ = stderr.map(|it| write_if_harmless(it, line.as_bytes()));
        } else {
            let mut undelivered = self.undelivered.lock().unwrap();
            undelivered.push_front((process.pid, line));
            undelivered.truncate(LATEST);
        }
    }

    /// What is left to write to a process's standard error, where no copy of that could be had.
    pub fn undelivered(
        &self,
        pid: impl Fn() -> u32,
    ) -> Option<impl FnOnce(OwnedFd) + Send + 'static> {
        let mut all = self.undelivered.lock().unwrap();
        let text: String = all.iter().rev().filter(|it| it.0 == pid()).map(|it| &*it.1).collect();
        all.retain(|it| it.0 != pid());
        (!text.is_empty()).then_some(move |stderr| _ = write_if_harmless(stderr, text.as_bytes()))
    }

    /// Each is given once.
    pub fn untold(&self) -> Vec<String> {
        self.untold.lock().unwrap().drain(..).collect()
    }

    /// A file of the latest lines, which is the reader's own copy.
    pub fn latest(&self) -> std::io::Result<OwnedFd> {
        let text: String = self.state.lock().unwrap().1.iter().map(String::as_str).collect();
        let mut file = File::from(memfd_create("why", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(text.as_bytes()).and_then(|()| file.rewind()).map(|()| file.into())
    }
}

/// Writes unless that would wait, or land on a screen that a program is drawing.
fn write_if_harmless(stderr: OwnedFd, line: &[u8]) -> std::io::Result<()> {
    match nix::sys::stat::fstat(&stderr)?.st_mode & libc::S_IFMT {
        // The descriptor is shared, so its own flags must stay as they are.
        libc::S_IFIFO => {
            let (outlet, mut inlet) = std::io::pipe()?;
            inlet.write_all(&line[..line.len().min(libc::PIPE_BUF)])?;
            splice(&outlet, None, &stderr, None, line.len(), SpliceFFlags::SPLICE_F_NONBLOCK)?;
        }
        libc::S_IFSOCK => {
            _ = guard_sys::socket::send(
                stderr.as_fd(),
                &[],
                line,
                &[],
                libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL,
            )?
        }
        libc::S_IFREG => File::from(stderr).write_all(line)?,
        _ => {
            let is_line_by_line = tcgetattr(&stderr)?.local_flags.contains(LocalFlags::ICANON);
            if is_line_by_line
                && poll(&mut [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)], PollTimeout::ZERO)?
                    == 1
            {
                File::from(stderr).write_all(line)?;
            }
        }
    }
    Ok(())
}
