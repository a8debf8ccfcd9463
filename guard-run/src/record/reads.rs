//! Gathers allowed reads, which are most of what a run does, into few events.

use std::hash::BuildHasher;
use std::sync::Arc;

use guard_audit::{Event, Process};
use jiff::Timestamp;
use rustc_hash::{FxBuildHasher, FxHashSet};

const LONGEST_PATH: usize = 1 << 10;
/// With every byte escaped, a group still fits one field of the store.
const GROUP_BYTES: usize = 14 << 10;
/// How far back a read looks for its group, which bounds how many processes can take turns.
const OPEN_GROUPS: usize = 64;

#[derive(Default)]
pub struct Reads {
    groups: Vec<Group>,
    /// When something other than such a read happened, in order.
    marks: Vec<Timestamp>,
    /// Hashes of the reads so far. One that is taken for a repeat only goes the slower way.
    seen: FxHashSet<u64>,
}

/// Reads by one process under one rule, with nothing but reads between them.
struct Group {
    process: Arc<Process>,
    rule: String,
    began: Timestamp,
    marks_before: usize,
    paths: Vec<u8>,
    times: Vec<i64>,
}

impl Reads {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Keeps the reads before this moment apart from those after it.
    pub fn mark(&mut self, time: Timestamp) {
        self.marks.push(self.marks.last().map_or(time, |last| time.max(*last)));
    }

    /// Returns about how many bytes that took, unless the read fits no group.
    pub fn add(
        &mut self,
        process: &Arc<Process>,
        (rule, path): (&str, &[u8]),
        time: Timestamp,
        is_first: bool,
    ) -> Option<usize> {
        if path.len() > LONGEST_PATH
            || memchr::memchr(b'\n', path).is_some()
            || !(is_first || self.seen.insert(FxBuildHasher.hash_one((process.pid, path))))
        {
            return None;
        }
        let marks_before = self.marks.partition_point(|it| *it <= time);
        let mut recent = self.groups.iter_mut().rev().take(OPEN_GROUPS);
        // Each worker has its own copy of a process.
        let latest = recent.find(|it| it.process.pid == process.pid).filter(|it| {
            (Arc::ptr_eq(&it.process, process) || it.process == *process)
                && (it.marks_before, &*it.rule) == (marks_before, rule)
                && it.times.len() < Event::MAX_READS
                && it.paths.len() < GROUP_BYTES
        });
        let bytes = 2 * path.len() + 32;
        if let Some(group) = latest {
            group.paths.push(b'\n');
            group.paths.extend_from_slice(path);
            group.times.push(time.as_millisecond());
            return Some(bytes);
        }
        let (paths, times) = (path.to_vec(), vec![time.as_millisecond()]);
        let (rule, process) = (rule.to_owned(), process.clone());
        let bytes = bytes + 2 * size_of::<Group>() + super::size_of_command(&process);
        self.groups.push(Group { process, rule, began: time, marks_before, paths, times });
        Some(bytes)
    }

    /// An event for each group, with the time of its first read.
    pub fn into_events(self) -> impl Iterator<Item = (Timestamp, Arc<Process>, Event)> {
        self.groups.into_iter().map(|it| {
            (it.began, it.process, Event::reads(&it.rule, guard_text::text(&it.paths), it.times))
        })
    }
}

#[test]
fn reads_keep_their_order_when_workers_take_turns() {
    let (mut reads, copies) = (Reads::default(), [0, 1].map(|_| Arc::new(Process::default())));
    for (path, process) in ["/a", "/b", "/c"].into_iter().zip(copies.iter().cycle()) {
        reads.add(process, ("rule", path.as_bytes()), Timestamp::now(), false).unwrap();
    }
    assert_eq!(Vec::from_iter(reads.into_events().map(|it| it.2.target)), ["/a\n/b\n/c"]);
}
