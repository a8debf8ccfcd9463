//! Moves a run's records from its spool into the store.
//!
//! The spool is a file to which the supervisor appends lines, whether or not a daemon is alive.
//! Its user can write anything there, so the run's name and uid come from the daemon.

use std::fs::File;
use std::io::{
    Write, {self},
};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use guard_audit::{Batch, Decision, Event, Kind, Operation, Process, Run, Store};
use guard_protocol::{Latency, Line, LiveRun, MAX_LINE_BYTES};
use nix::fcntl::{FallocateFlags, fallocate};
use nix::unistd::{Whence, lseek};

/// How much that is stored already may stay on disk.
const SLACK_BYTES: u64 = 4 << 20;

pub struct Spool {
    file: File,
    run: Run,
    /// How much is in the store, and how much of that has been given back to the file system.
    stored: u64,
    freed: u64,
    /// Whether the last record seen was that of the run's end.
    saw_end: bool,
}

impl Spool {
    pub fn open(path: &Path, run: &LiveRun, store: &Mutex<Store>) -> Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        let stored = store.lock().unwrap().spool_offset(&run.id)?;
        let run = Run { id: run.id.clone(), name: run.name.clone(), uid: run.uid };
        Ok(Self { file, run, stored, freed: 0, saw_end: false })
    }

    pub fn has_news(&self) -> bool {
        self.file.metadata().is_ok_and(|about| about.len() > self.stored)
    }

    /// Whether the run has begun, and the record of its end has not been seen.
    pub fn lacks_end(&self) -> bool {
        self.stored > 0 && !self.saw_end
    }

    /// Stores every whole line that is in the file now.
    pub fn drain(&mut self, store: &Mutex<Store>, latency: &Mutex<Latency>) -> Result<()> {
        let end = self.file.metadata()?.len();
        let mut bytes = Vec::new();
        while self.stored < end {
            bytes.resize((end - self.stored).min(MAX_LINE_BYTES as u64) as usize, 0);
            self.file.read_exact_at(&mut bytes, self.stored)?;
            let (batches, next) = match memchr::memrchr(b'\n', &bytes) {
                Some(last) => (parse(&bytes[..last], latency), self.stored + last as u64 + 1),
                None if bytes.len() < MAX_LINE_BYTES => break,
                // No supervisor writes such a line. Go on after it, and after any hole.
                None => {
                    let next = lseek(
                        &self.file,
                        (self.stored + bytes.len() as u64) as i64,
                        Whence::SeekData,
                    );
                    (vec![unreadable(1)], next.map_or(end, |next| next as u64))
                }
            };
            store.lock().unwrap().append(&self.run, &batches, next)?;
            self.stored = next;
            let last = batches.last().and_then(|batch| batch.events.last());
            self.saw_end = last.map_or(self.saw_end, |it| it.operation == Some(Operation::End));
            self.free_stored();
        }
        Ok(())
    }

    fn free_stored(&mut self) {
        if self.stored - self.freed >= SLACK_BYTES {
            let hole = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            let _ = fallocate(&self.file, hole, 0, self.stored as i64);
            self.freed = self.stored;
        }
    }
}

/// Adds the daemon's own record that it ended a run.
pub fn note_kill(
    path: &Path,
    run: &LiveRun,
    operation: Operation,
    reason: String,
) -> io::Result<()> {
    let mut event = Event::now(Kind::Run, Decision::Kill, "builtin", run.command.clone());
    (event.operation, event.reason) = (Some(operation), Some(reason));
    let process = Process { pid: run.pid as u32, ..Process::default() };
    // The first line break ends whatever a dying supervisor left half written.
    let line = format!("\n{}\n", serde_json::to_string(&Batch { process, events: vec![event] })?);
    File::options().append(true).open(path)?.write_all(line.as_bytes())
}

fn parse(lines: &[u8], latency: &Mutex<Latency>) -> Vec<Batch> {
    let (mut batches, mut bad) = (Vec::new(), 0);
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', lines).chain([lines.len()]);
    let lines = ends.map(|end| &lines[std::mem::replace(&mut start, end + 1)..end]);
    for line in lines.filter(|line| !line.is_empty()) {
        match serde_json::from_slice(line) {
            Ok(Line { process, events, latency: timed }) => {
                timed.iter().for_each(|timed| latency.lock().unwrap().absorb(timed));
                batches.extend((!events.is_empty()).then_some(Batch { process, events }));
            }
            Err(_) => bad += 1,
        }
    }
    batches.extend((bad > 0).then(|| unreadable(bad)));
    batches
}

fn unreadable(count: u64) -> Batch {
    let mut event =
        Event::now(Kind::Lost, Decision::Alert, "builtin", "damaged batches of records".to_owned());
    event.count = count;
    Batch { process: Process::default(), events: vec![event] }
}
