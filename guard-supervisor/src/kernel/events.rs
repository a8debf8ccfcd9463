//! Records the verdicts that the kernel programs reach themselves.

use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use aya::maps::{Map, MapData, RingBuf};
use guard_audit::{Kind, Process};
use guard_common::event::{Event, Read};
use guard_common::reads::{FOLD_COUNT, FOLDS};
use guard_policy::{Access, Request};
use guard_run::{Note, Run};
use guard_sys::table::split;
use guard_text::text;
use jiff::Timestamp;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::time::{ClockId, clock_gettime};
use rustc_hash::FxHashMap;

use super::reads::KernelReads;

/// The kernel wakes a reader that has caught up. Staying behind for this long spares it that.
const PAUSE: Duration = Duration::from_millis(5);
/// How long the kernel counts a read's repeats before they are recorded.
const FOLDING: Duration = Duration::from_millis(250);

/// A run's ring of events.
pub struct KernelEvents {
    readiness: OwnedFd,
    run: Arc<Run>,
    reads: Option<Arc<KernelReads>>,
    state: Mutex<State>,
}

struct State {
    ring: RingBuf<MapData>,
    /// By fold, the read whose repeats the kernel is counting.
    folded: Vec<Folded>,
    /// By approval and pid.
    processes: FxHashMap<(u64, u32), Arc<Process>>,
    /// By generation and verdict, the rule if it simply allows.
    allowing: FxHashMap<(u64, u32), Option<String>>,
}

#[derive(Clone, Default)]
struct Folded {
    /// Absent while the fold is free.
    process: Option<Arc<Process>>,
    read: Read,
    path: Vec<u8>,
}

impl KernelEvents {
    pub fn new(
        ring: OwnedFd,
        run: Arc<Run>,
        reads: Option<Arc<KernelReads>>,
    ) -> anyhow::Result<Self> {
        let readiness = ring.try_clone()?;
        let ring = Map::RingBuf(MapData::from_fd(ring)?).try_into()?;
        let folded = vec![Folded::default(); if reads.is_some() { FOLDS } else { 0 }];
        let (processes, allowing) = Default::default();
        Ok(Self {
            readiness,
            run,
            reads,
            state: State { ring, folded, processes, allowing }.into(),
        })
    }

    /// Records events as they come, for ever.
    pub fn keep_recording(&self) -> ! {
        loop {
            let _ = poll(
                &mut [PollFd::new(self.readiness.as_fd(), PollFlags::POLLIN)],
                PollTimeout::NONE,
            );
            let began = Instant::now();
            while began.elapsed() < FOLDING {
                self.state.lock().unwrap().drain(self);
                std::thread::sleep(PAUSE);
                let _ = poll(
                    &mut [PollFd::new(self.readiness.as_fd(), PollFlags::POLLIN)],
                    FOLDING.as_millis() as u8,
                );
            }
            self.record();
        }
    }

    /// Makes sure that every process has been told of its refusals so far.
    pub fn catch_up(&self) {
        self.state.lock().unwrap().drain(self);
    }

    /// Records all that has happened so far.
    pub fn record(&self) {
        let state = &mut *self.state.lock().unwrap();
        state.drain(self);
        state.processes.clear();
        let Some(reads) = &self.reads else { return };
        for (fold, Folded { process, read, path }) in
            reads.shared.folds().iter().zip(&mut state.folded)
        {
            if let Some(process) = process.take()
                && let repeats @ 1.. = fold.swap(0, SeqCst) & FOLD_COUNT
                && let Some(note) = reads.note(read.generation, read.verdict, path.clone())
            {
                self.run.record_many(&process, note, repeats, Timestamp::now());
            }
        }
    }
}

impl State {
    fn drain(&mut self, KernelEvents { run, reads, .. }: &KernelEvents) {
        let since_boot =
            clock_gettime(ClockId::CLOCK_MONOTONIC).map(Duration::from).unwrap_or_default();
        let boot = Timestamp::now() - since_boot;
        let (boot, mut path) = (boot.as_microsecond(), Vec::new());
        while let Some(item) = self.ring.next() {
            let read = split::<Read>(&item).filter(|it| it.0.kind == Event::READ);
            let Some(((read, names), reads)) = read.zip(reads.as_ref()) else {
                split(&item).into_iter().for_each(|(event, _)| record_refusal(run, &event));
                continue;
            };
            spell(&mut path, names, read.is_cut != 0);
            let process = self.processes.entry((read.command, read.pid));
            let process = process.or_insert_with(|| run.commands().process(read.command, read.pid));
            let time =
                Timestamp::from_microsecond(boot + (read.time / 1000) as i64).unwrap_or_default();
            let rule = self.allowing.entry((read.generation, read.verdict));
            let rule = rule.or_insert_with(|| reads.allowing_rule(read.generation, read.verdict));
            let is_done = rule.as_ref().is_some_and(|rule| {
                !run.has_new_labels() && run.record_read(process, (rule, &path), time)
            });
            if !is_done && let Some(note) = reads.note(read.generation, read.verdict, path.clone())
            {
                act_on(run, process, &note, time);
            }
            if let Some(folded) = self.folded.get_mut(read.fold as usize) {
                (folded.process, folded.read) = (Some(process.clone()), read);
                std::mem::swap(&mut folded.path, &mut path);
            }
        }
        if reads.as_ref().is_some_and(|reads| reads.has_killed()) {
            run.containment().kill();
        }
        let allowed = reads.as_ref().map_or(0, |reads| reads.shared.lost().swap(0, SeqCst));
        run.act_on_labels(&Arc::default(), guard_policy::BUILTIN_RULE);
        run.lose([allowed, run.containment().table().lost.swap(0, SeqCst)]);
    }
}

/// Records a read, and does all else that follows from its verdict.
fn act_on(run: &Run, process: &Arc<Process>, note: &Note, time: Timestamp) {
    run.record_many(process, note.clone(), 1, time);
    if !note.action.permits() {
        run.tell_of_refusal(process, note);
    }
    if note.action == guard_policy::Action::Kill {
        run.containment().kill();
    }
    // The tables do not say which rule set a label, so the policy is asked.
    let request = Request::File { access: Access::Read, path: &note.target, is_dir: false };
    if run.has_new_labels() && run.policy().decide(&request, 0).labels != 0 {
        run.act_on_labels(process, &note.rule);
    }
}

/// Writes the path whose names these are: the last first, each ended by zeros up to a whole word.
fn spell(path: &mut Vec<u8>, names: &[u8], is_cut: bool) {
    path.clear();
    path.reserve(names.len());
    if is_cut {
        path.extend("/…".as_bytes());
    }
    let words = names.as_chunks::<8>().0;
    for name in words.split_inclusive(|word| word[7] == 0).rev() {
        let zeros = u64::from_le_bytes(name[name.len() - 1]).leading_zeros() as usize / 8;
        path.push(b'/');
        path.extend_from_slice(&name.as_flattened()[..8 * name.len() - zeros]);
    }
    if path.is_empty() {
        path.push(b'/');
    }
}

fn record_refusal(run: &Run, event: &Event) {
    let name = event.name.split(|byte| *byte == 0).next().unwrap_or_default();
    let process = Arc::new(Process { pid: event.pid, program: text(name), argv: Vec::new() });
    let (kind, target, reason) = match event.kind {
        Event::EXEC => (Kind::Exec, name.to_vec(), crate::reasons::CHANGED_COMMAND),
        _ => (
            Kind::Connect,
            SocketAddr::new(event.address.into(), event.port).to_string().into_bytes(),
            "The kernel's own check of the address rules refused it.",
        ),
    };
    run.record(&process, Note::builtin(kind, reason, target));
}
