//! The limits that the supervisor itself enforces: time, new bytes, and connections a minute.

use std::collections::{HashMap, HashSet, VecDeque};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use guard_audit::Kind;
use guard_policy::{Action, Limits, Verdict};
use guard_sys::files::{HOLD, through_proc};
use nix::fcntl::open;
use nix::sys::stat::{Mode, fstat};

use crate::containment::Contained;
use crate::note::Note;

/// How many files that may be closed already are measured before the run is searched for the open.
const SLACK: usize = 64;

pub struct Meter {
    pub limits: Limits,
    began: Instant,
    has_ended_it: AtomicBool,
    connections: Mutex<VecDeque<Instant>>,
    growth: Mutex<Growth>,
}

/// Writes are not trapped, so each file that was opened for writing is measured until it is closed.
#[derive(Default)]
struct Growth {
    bytes: u64,
    /// By device and inode, the file and the size that has been counted.
    files: HashMap<(u64, u64), (OwnedFd, u64)>,
    open: usize,
}

fn verdict(action: Action, reason: &str) -> Verdict<'_> {
    Verdict { action, rule: "limits", reason: Some(reason), labels: 0 }
}

impl Meter {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            began: Instant::now(),
            has_ended_it: false.into(),
            connections: Mutex::default(),
            growth: Mutex::default(),
        }
    }

    /// Whether a limit needs the run to be checked all the time.
    pub fn is_watching(&self) -> bool {
        self.limits.time.is_some() || self.limits.new_bytes.is_some()
    }

    /// Counts a connection, or gives the verdict that refuses it.
    pub fn count_connection(&self) -> Option<Verdict<'_>> {
        let (most, mut recent) =
            (self.limits.connections_per_minute?, self.connections.lock().unwrap());
        while recent.pop_front_if(|made| made.elapsed() >= Duration::from_secs(60)).is_some() {}
        if recent.len() as u64 >= most {
            return Some(verdict(
                Action::Deny,
                "The run has made as many connections as it may in a minute.",
            ));
        }
        recent.push_back(Instant::now());
        None
    }

    /// Starts measuring a file that is about to be handed over for writing.
    pub fn measure(&self, file: impl AsFd) -> nix::Result<()> {
        self.limits.new_bytes.map_or(Ok(()), |_| self.measure_at(&through_proc(&file.as_fd())))
    }

    /// The same for the file behind a link in `/proc`.
    pub fn measure_at(&self, link: &str) -> nix::Result<()> {
        if self.limits.new_bytes.is_some()
            && let held = open(link, HOLD, Mode::empty())?
            && let stat = fstat(&held)?
            && stat.st_mode & libc::S_IFMT == libc::S_IFREG
        {
            let files = &mut self.growth.lock().unwrap().files;
            files.insert((stat.st_dev, stat.st_ino), (held, stat.st_size as u64));
        }
        Ok(())
    }

    /// Fails if the run is over its time or its bytes, the first time with the verdict that ends it.
    pub(crate) fn check(&self, run: &Contained) -> Result<(), Option<Box<Note>>> {
        let (name, reason) = if self.limits.time.is_some_and(|time| self.began.elapsed() >= time) {
            ("time", "The run has had all its time.")
        } else if self.limits.new_bytes.is_some_and(|most| self.new_bytes(run) > most) {
            ("new_bytes", "The run has written as much as it may.")
        } else {
            return Ok(());
        };
        let note = || Box::new(Note::new(Kind::Run, verdict(Action::Kill, reason), name));
        Err((!self.has_ended_it.swap(true, SeqCst)).then(note))
    }

    fn new_bytes(&self, run: &Contained) -> u64 {
        let Growth { bytes, files, open } = &mut *self.growth.lock().unwrap();
        let still_open = (files.len() > 2 * *open + SLACK).then(|| open_files(run));
        for (file, counted) in files.values_mut() {
            let size = fstat(file).map_or(*counted, |stat| stat.st_size as u64);
            *bytes += size.saturating_sub(std::mem::replace(counted, size));
        }
        if let Some(still_open) = still_open {
            files.retain(|identity, _| still_open.contains(identity));
            *open = files.len();
        }
        *bytes
    }
}

/// The supervisor's own count too, since one of them may be on its way to the run.
fn open_files(run: &Contained) -> HashSet<(u64, u64)> {
    let pids = [std::process::id() as i32].into_iter().chain(run.processes());
    pids.flat_map(guard_sys::procfs::files_open_for_writing).collect()
}
