//! Tells the supervisor of a read. A repeat is only counted, in a fold that the supervisor empties.

use guard_common::event::{Event, Read};
use guard_common::reads::bank::{mix, verdict};
use guard_common::reads::{FOLD_COUNT, FOLDS, RING_BYTES, TEXT_WORDS};

use crate::facts;
use crate::kernel::{self, peek, read_offset};
use crate::open::Open;
use crate::run::{Ring, RunMaps};

/// The part of the ring that allowed reads may fill. The rest is kept for refusals.
const ROUTINE_BYTES: u64 = RING_BYTES as u64 / 2;

/// Returns false, having reported nothing, if the scratch was lost and the read must be judged again.
///
/// VERIFIER: a function of its own, so that its stack is not beneath the matcher's loops.
#[inline(never)]
pub fn read(open: &Open, verdict: u32, generation: u64, path: u64) -> bool {
    let process = u64::from(open.task.get::<u32>(read_offset(|o| &o.task_pid)))
        | open.task.get::<u64>(read_offset(|o| &o.task_execs)) << 32;
    let file = open.inode().get::<u64>(read_offset(|o| &o.inode_number));
    let hash = mix(mix(mix(path, process), file), verdict.into());
    let (place, tag) = (hash as usize % FOLDS, hash & !FOLD_COUNT | 1 << 63);
    let fold = &open.reads.folds[place];
    let held = peek(fold);
    if held & !FOLD_COUNT == tag
        && held & FOLD_COUNT != FOLD_COUNT
        && kernel::replace(fold, held, held + 1)
    {
        return true;
    }

    let Some(ring) = Ring::of(kernel::current_cgroup()) else { return true };
    let is_notable = verdict & verdict::NOTABLE != 0;
    let text = &open.scratch.text[..kernel::opaque(open.scratch.used.into()) as usize % TEXT_WORDS];
    let is_cut = open.scratch.is_cut as u16;
    let has_room = is_notable || ring.backlog() < ROUTINE_BYTES;
    let mut is_whole = true;
    let is_sent = has_room
        && ring.report_with(text, || {
            // A failure is reported whatever became of the text, as it may be that it was preempted.
            is_whole = !open.was_preempted() || verdict == verdict::FAILED;
            is_whole.then(|| Read {
                kind: Event::READ,
                is_cut,
                pid: kernel::current_pid(open.reads.pid_namespace),
                verdict,
                fold: if kernel::replace(fold, 0, tag) { place as u32 } else { Read::NO_FOLD },
                generation,
                command: facts::command(open.task).map_or(0, |[number, _]| number),
                time: kernel::now(),
            })
        });
    if !is_sent && !is_notable {
        kernel::add_one(&open.reads.lost);
    } else if !is_sent && let Some(run) = RunMaps::current() {
        kernel::add_one(&run.table.lost);
    }
    is_whole
}
