//! Folds repeats and writes them to the spool, off the path of any call.
//!
//! No call ever waits for the disk or the daemon. What does not fit is counted as lost.

mod reads;
mod summary;

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use guard_audit::{Batch, Decision, Event, Kind, Process};
use guard_policy::BUILTIN_RULE;
use guard_protocol::{Latency, Line, SPOOL_RESERVE};
use jiff::Timestamp;

use self::reads::Reads;
use self::summary::{Advise, Summary};
use crate::learn::Lessons;
use crate::note::{Consent, Note};
use crate::redact;
use crate::redact::{TEXT_BYTES, clip};

/// How long repeats are gathered before they are written.
const WINDOW: Duration = Duration::from_millis(25);
/// The room for unwritten records. Allowed work has this much, and all the rest as much again.
const ROOM_BYTES: usize = 4 << 20;
/// How much the spool may hold while no daemon empties it, before allowed work and then all is lost.
const SPOOL_BYTES: [u64; 2] = [256 << 20, 512 << 20];
const BATCH_BYTES: usize = 32 << 10;

pub struct Recorder {
    waiting: Mutex<Waiting>,
    news: Condvar,
    spool: Mutex<Spool>,
    hasher: RandomState,
    /// The calls that were timed since the last flush.
    latency: Mutex<Option<Latency>>,
}

struct Item {
    process: Arc<Process>,
    note: Note,
    time: Timestamp,
    count: u64,
}

/// Arrays of two are indexed by whether a record is more than allowed work.
#[derive(Default)]
struct Waiting {
    items: Vec<Item>,
    by_hash: HashMap<u64, usize>,
    reads: Reads,
    bytes: [usize; 2],
    lost: [u64; 2],
    summary: Summary,
    lessons: Option<Lessons>,
}

struct Spool {
    file: File,
    /// What a full disk has not taken yet, and how many records that is.
    unwritten: Vec<u8>,
    unwritten_count: u64,
}

/// Whether a record is more than allowed work.
fn class(note: &Note) -> usize {
    (note.is_notable() || note.kind == Kind::Run).into()
}

impl Recorder {
    pub fn new(file: File, learns: bool) -> Self {
        let spool = Mutex::new(Spool { file, unwritten: Vec::new(), unwritten_count: 0 });
        let waiting = Waiting { lessons: learns.then(Lessons::default), ..Waiting::default() };
        Self {
            waiting: waiting.into(),
            news: Condvar::new(),
            spool,
            hasher: RandomState::new(),
            latency: Mutex::default(),
        }
    }

    pub fn add(
        &self,
        process: &Arc<Process>,
        note: Note,
        (count, time): (u64, Timestamp),
        is_summed_up: bool,
    ) {
        if count == 1
            && note.is_plain_read()
            && self.add_read(process, (&note.rule, &note.target), time, false)
        {
            return;
        }
        let key = |it: &Note| (it.kind, it.action, it.operation, it.address, it.consent);
        let hash = self.hasher.hash_one((process.pid, note.kind, note.operation, &note.target));
        let waiting = &mut *self.waiting.lock().unwrap();
        if is_summed_up {
            waiting.summary.add(process, &note, count);
        }
        if let Some(lessons) = &mut waiting.lessons {
            lessons.add(process, &note);
        }
        if let Some(item) = waiting.by_hash.get(&hash).map(|index| &mut waiting.items[*index])
            && (key(&item.note), &item.note.rule) == (key(&note), &note.rule)
            && (&item.note.target, &item.process) == (&note.target, process)
            && item.note.origin == note.origin
        {
            item.count += count;
            return;
        }
        let is_new_process =
            waiting.items.last().is_none_or(|last| !Arc::ptr_eq(&last.process, process));
        let bytes = 2 * size_of::<Item>()
            + note.target.len()
            + if is_new_process { size_of_command(process) } else { 0 };
        if waiting.bytes[class(&note)] + bytes > ROOM_BYTES {
            waiting.lost[class(&note)] += count;
            return;
        }
        if waiting.is_empty() {
            self.news.notify_one();
        }
        waiting.bytes[class(&note)] += bytes;
        waiting.by_hash.insert(hash, waiting.items.len());
        waiting.reads.mark(time);
        waiting.items.push(Item { process: process.clone(), note, time, count });
    }

    /// The short way for an allowed read, given its rule and path. Returns false if the read needs
    /// the other way, as a repeat does unless it `is_first` by the kernel's own count.
    pub fn add_read(
        &self,
        process: &Arc<Process>,
        read: (&str, &[u8]),
        time: Timestamp,
        is_first: bool,
    ) -> bool {
        let waiting = &mut *self.waiting.lock().unwrap();
        if waiting.lessons.is_some() || waiting.bytes[0] > ROOM_BYTES {
            return false;
        } else if waiting.is_empty() {
            self.news.notify_one();
        }
        let bytes = waiting.reads.add(process, read, time, is_first);
        waiting.bytes[0] += bytes.unwrap_or(0);
        bytes.is_some()
    }

    /// Counts how long a call took, for the daemon's metrics.
    pub fn time(&self, took: Duration) {
        self.latency.lock().unwrap().get_or_insert_default().observe(took);
    }

    /// Counts allowed operations and others, of which only the numbers are known.
    pub fn lose(&self, counts: [u64; 2]) {
        let Waiting { lost, lessons, .. } = &mut *self.waiting.lock().unwrap();
        lessons.iter_mut().for_each(|lessons| lessons.has_gaps |= counts[1] > 0);
        *lost = [lost[0] + counts[0], lost[1] + counts[1]];
    }

    /// Writes records as they come, for ever.
    pub fn keep_writing(&self) -> ! {
        loop {
            let idle = |waiting: &mut Waiting| waiting.is_empty();
            drop(self.news.wait_timeout_while(self.waiting.lock().unwrap(), WINDOW * 40, idle));
            std::thread::sleep(WINDOW);
            self.flush(&mut self.spool.lock().unwrap());
        }
    }

    /// Writes all that waits and then a record of the run itself.
    pub fn write_run(&self, process: &Process, event: Event) {
        let spool = &mut *self.spool.lock().unwrap();
        self.flush(spool);
        spool.push(process, vec![event]);
        spool.write(SPOOL_RESERVE);
    }

    /// The same for its last. Returns how many records the disk has not taken.
    pub fn write_end(&self, process: &Process, event: Event) -> u64 {
        self.write_run(process, event.clone());
        let (spool, waiting) =
            (&mut *self.spool.lock().unwrap(), &mut *self.waiting.lock().unwrap());
        if spool.unwritten.is_empty() {
            return 0;
        }
        // How the run ended, and how much is lost, go into the room that was kept for that.
        let reads = std::mem::take(&mut waiting.reads).into_events().map(|it| it.2.count);
        let waited = waiting.items.drain(..).map(|item| item.count).chain(reads);
        let waited = waited.chain(std::mem::take(&mut waiting.lost));
        let count = waited.sum::<u64>() + spool.unwritten_count - event.count;
        waiting.by_hash.clear();
        spool.unwritten = b"\n".to_vec();
        let lost = Event {
            count,
            ..Event::now(Kind::Lost, Decision::Alert, BUILTIN_RULE, "records".into())
        };
        let events = (count > 0).then_some(lost).into_iter().chain([event]).collect();
        spool.push(&Process { pid: process.pid, ..Process::default() }, events);
        count + u64::from(!spool.write(0))
    }

    /// What was refused, for a person.
    pub fn summary(&self, run_id: &str, advise: Advise) -> String {
        self.waiting.lock().unwrap().summary.render(run_id, advise)
    }

    /// What no rule has matched, if the run is to learn that.
    pub fn lessons(&self) -> Option<Lessons> {
        self.waiting.lock().unwrap().lessons.take()
    }

    fn flush(&self, spool: &mut Spool) {
        if !spool.write(SPOOL_RESERVE) {
            return;
        }
        let held = spool.file.metadata().map_or(0, |about| about.blocks() * 512);
        let (items, reads, mut lost) = {
            let Waiting { items, by_hash, reads, bytes, lost, .. } =
                &mut *self.waiting.lock().unwrap();
            by_hash.clear();
            *bytes = [0; 2];
            (std::mem::take(items), std::mem::take(reads), std::mem::take(lost))
        };
        let items =
            items.into_iter().map(|it| (class(&it.note), (it.time, it.event(), it.process)));
        let reads = reads.into_events().map(|(time, process, event)| (0, (time, event, process)));
        let mut all = Vec::new();
        for (class, it) in items.chain(reads) {
            if held > SPOOL_BYTES[class] { lost[class] += it.1.count } else { all.push(it) }
        }
        // The kernel's own verdicts come a little late.
        all.sort_by_key(|it| it.0);
        let mut all = all.into_iter().peekable();
        while let Some(process) = all.peek().map(|it| it.2.clone()) {
            let (mut events, mut bytes) = (Vec::new(), 0);
            while let Some((_, event, _)) =
                all.next_if(|it| bytes < BATCH_BYTES && Arc::ptr_eq(&it.2, &process))
            {
                let optional = [&event.reason, &event.folder, &event.caller].into_iter().flatten();
                bytes += 100 + event.target.len() + optional.map(String::len).sum::<usize>();
                events.push(event);
            }
            spool.push(&process, events);
        }
        for (count, what) in lost.into_iter().zip(["allowed operations", "refusals and alerts"]) {
            if count > 0 {
                let event = Event {
                    count,
                    ..Event::now(Kind::Lost, Decision::Alert, BUILTIN_RULE, what.to_owned())
                };
                spool.push(&Process::default(), vec![event]);
            }
        }
        let latency = self.latency.lock().unwrap().take();
        if latency.is_some() && held <= SPOOL_BYTES[0] {
            let line = Line { latency, ..Line::default() };
            serde_json::to_writer(&mut spool.unwritten, &line).expect("a line is plain data");
            spool.unwritten.push(b'\n');
        }
        spool.write(SPOOL_RESERVE);
    }
}

impl Waiting {
    fn is_empty(&self) -> bool {
        self.items.is_empty() && self.reads.is_empty()
    }
}

fn size_of_command(process: &Process) -> usize {
    process.argv.iter().map(|word| word.len() + size_of::<String>()).sum()
}

impl Item {
    fn event(&self) -> Event {
        let (note, origin) = (&self.note, self.note.origin.as_ref());
        let reason = note.is_notable().then(|| note.why()).flatten();
        Event {
            time: self.time.as_millisecond(),
            kind: note.kind,
            decision: note.decision(),
            rule: note.rule.clone(),
            target: clip(&note.target, TEXT_BYTES),
            count: self.count,
            reason: reason.map(|reason| clip(reason.as_bytes(), TEXT_BYTES)),
            operation: note.operation,
            address: note.address.map(|address| address.to_string()),
            parent: origin.and_then(|it| it.parent),
            folder: origin.map(|it| clip(&it.folder, TEXT_BYTES)),
            caller: origin.map(|it| clip(&it.caller, TEXT_BYTES)),
            start: None,
            asked: note.consent.is_some_and(Consent::went_to_a_person),
            earlier: Vec::new(),
        }
    }
}

impl Spool {
    fn push(&mut self, process: &Process, mut events: Vec<Event>) {
        let mut process = process.clone();
        redact::argv(&mut process.argv);
        redact::text(&mut process.program);
        for event in &mut events {
            let optional =
                [&mut event.reason, &mut event.folder, &mut event.caller].into_iter().flatten();
            optional.for_each(redact::text);
            if event.earlier.is_empty() {
                redact::text(&mut event.target)
            } else {
                redact::lines(&mut event.target)
            }
        }
        self.unwritten_count += events.iter().map(|event| event.count).sum::<u64>();
        let batch = Batch { process, events };
        serde_json::to_writer(&mut self.unwritten, &batch).expect("a batch is plain data");
        self.unwritten.push(b'\n');
    }

    /// Writes only if `spare` bytes of disk will still be in hand. Returns whether nothing is left.
    fn write(&mut self, spare: u64) -> bool {
        let wanted = self.unwritten.len() as u64 + spare;
        if !self.unwritten.is_empty() && guard_sys::files::reserve(&self.file, wanted).is_err() {
            return false;
        }
        while !self.unwritten.is_empty() {
            let Ok(written @ 1..) = self.file.write(&self.unwritten) else { return false };
            self.unwritten.drain(..written);
        }
        self.unwritten_count = 0;
        true
    }
}
