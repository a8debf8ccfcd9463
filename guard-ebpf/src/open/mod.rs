//! The `lsm` engine: judges each file that a run opens to read.
//!
//! Where the BPF LSM is off, the daemon loads the same code as a modify-return program.
//!
//! Opens that could change anything never get here. The supervisor makes those, from outside the run.

mod report;

use aya_ebpf::macros::lsm;
use aya_ebpf::programs::LsmContext;
use guard_common::digest::Digest;
use guard_common::reads::bank::{mix, verdict};
use guard_common::reads::{
    EDITED, Loops, MEMO, Matcher, Reads, SWITCHED_OFF, Scratch, TRACER_OPTIONS, UNSET_ERROR,
};

use crate::kernel::{self, Loop, Typed, offset, peek, read_offset};
use crate::path::{Hop, SHORT_NAME, Walk};
use crate::{facts, run};

const EACCES: i32 = 13;
const ERESTARTNOINTR: i32 = 513;
/// `PT_PTRACED` and `PT_SEIZED`, with the options.
const TRACED_BY_THE_SUPERVISOR: u32 = 1 | 1 << 16 | TRACER_OPTIONS << 3;
const NO_NEW_PRIVS: u64 = 1;
const FOR_WRITING: u32 = 2;
const FOR_EXEC: u32 = 0x20;
const MOUNT_IS_INTERNAL: u32 = 0x4000;
const TYPE: u16 = 0o170_000;
const FOLDER: u16 = 0o040_000;
const REGULAR: u16 = 0o100_000;

/// How often a read is judged afresh, because it was preempted or its path was moved meanwhile.
const MAX_ATTEMPTS: u32 = 64;
/// The first attempt that pays for a trail.
const FIRST_TRAIL: u32 = 2;
const MAX_DEPTH: u32 = 1 << 20;

struct Kernel;

impl Loops for Kernel {
    #[inline(always)]
    fn repeat(limit: u32, mut turn: impl FnMut(u32) -> bool) {
        turn.repeat(limit);
    }
}

/// One open by a process of a run.
///
/// VERIFIER: with one word more, the loops beneath it do not fit in the stack on Linux 6.1.
pub struct Open<'a> {
    pub reads: &'a Reads,
    pub task: Typed,
    pub file: Typed,
    /// One for each CPU. It is this open's for as long as the process is not preempted.
    pub scratch: &'a mut Scratch,
    /// How often the process had been preempted when this attempt began.
    preemptions: u64,
    /// The last attempt's digest of the dentries on the path, and of their counts of changes.
    trail: u64,
    verdict: u64,
}

#[lsm(hook = "file_open")]
fn guard_open(context: LsmContext) -> i32 {
    // Every process of a run has this flag, and most others are let go without a lookup.
    let task = Typed::current_task();
    if task.get::<u64>(read_offset(|o| &o.task_flags)) & NO_NEW_PRIVS == 0 {
        return 0;
    }
    let file = Typed::first_argument(&context);
    let Some(reads) = run::reads(kernel::current_cgroup()) else { return 0 };
    if peek(&reads.generation) == SWITCHED_OFF || !is_judged(task, file) {
        return 0;
    }
    // A new run then gets the other engine, and one that has this engine can read no more.
    let can_be_skipped = run::can_be_skipped();
    if peek(&reads.generation) == 0 {
        return if can_be_skipped { 0 } else { -UNSET_ERROR };
    }
    let is_over = can_be_skipped || peek(&reads.killed) != 0;
    let Some(scratch) = run::scratch().filter(|_| !is_over) else {
        return -EACCES;
    };
    if is_edited(reads, file) && !is_exec(file) && is_supervised(task) && defer() {
        return -ERESTARTNOINTR;
    }
    // VERIFIER: the trail must start as an unknown value.
    let (trail, verdict) = (reads.key[0], verdict::FAILED.into());
    let mut open = Open { reads, task, file, scratch, preemptions: 0, trail, verdict };
    open.repeat(MAX_ATTEMPTS);
    if open.verdict as u32 & verdict::KILLS != 0 {
        kernel::kill_current();
    }
    if open.verdict as u32 & verdict::DEFERS != 0 && defer() {
        return -ERESTARTNOINTR;
    }
    if open.verdict as u32 & verdict::REFUSES == 0 { 0 } else { -EACCES }
}

/// The tracer takes the signal, and has the call made again in a form that is trapped.
#[inline(always)]
fn defer() -> bool {
    kernel::stop_current_thread() == 0
}

/// Whether a read can be deferred, which it cannot under a debugger.
#[inline(always)]
fn is_supervised(task: Typed) -> bool {
    task.get::<u32>(read_offset(|o| &o.task_tracing)) == TRACED_BY_THE_SUPERVISOR
}

#[inline(always)]
fn is_exec(file: Typed) -> bool {
    file.get::<u32>(read_offset(|o| &o.file_flags)) & FOR_EXEC != 0
}

#[inline(always)]
fn is_edited(reads: &Reads, file: Typed) -> bool {
    let inode = file.follow(read_offset(|o| &o.file_inode));
    let number: u64 = inode.get(read_offset(|o| &o.inode_number));
    peek(&reads.edited[number as usize % EDITED]) == number
        && inode.get::<u16>(read_offset(|o| &o.inode_mode)) & TYPE == REGULAR
}

#[inline(always)]
fn is_judged(task: Typed, file: Typed) -> bool {
    let mount = file.follow(offset(|o| &o.file_path));
    // Like a pipe or a memfd.
    let is_anonymous =
        mount.get::<u32>(read_offset(|o| &o.vfsmount_flags)) & MOUNT_IS_INTERNAL != 0;
    // As overlayfs opens the file behind one that has been judged already.
    let is_by_the_kernel = task.follow(read_offset(|o| &o.task_cred))
        != task.follow(read_offset(|o| &o.task_real_cred));
    // The other end of the run's own terminal, which is all that Landlock lets it open so.
    let is_for_writing = file.get::<u32>(read_offset(|o| &o.file_mode)) & FOR_WRITING != 0;
    !(is_anonymous || is_by_the_kernel || is_for_writing)
}

impl Loop for Open<'_> {
    /// One attempt. The first only looks the path up in the memo, and the later ones match it.
    #[inline(always)]
    fn turn(&mut self, attempt: u32) -> bool {
        self.preemptions = self.task.get(read_offset(|o| &o.task_preemptions));
        let (generation, renames) = (peek(&self.reads.generation), peek(&self.reads.renames));
        let last_trail = self.trail;
        let mut verdict = self.judge(generation, attempt);
        let (digest, name) = (self.scratch.digest.finish(), self.scratch.file_hash);
        let [tag, value] = &self.reads.memo[(digest >> 1) as usize % MEMO];
        let is_memorable = verdict != verdict::FAILED && self.scratch.failed == 0;
        let mut labels = u64::from(self.scratch.labels) & !self.scratch.facts;
        if attempt == 0 {
            labels = 0;
            let remembered = peek(value) ^ digest;
            if !is_memorable || peek(tag) != digest || remembered >> 32 != 0 {
                return true;
            }
            verdict = remembered as u32;
        }
        // Half of a path from before a rename and half from after could be allowed where neither
        // is. If the run has been renaming, two walks in a row must find nothing changed.
        let was_calm = renames == peek(&self.reads.renames) && renames.is_multiple_of(2);
        let is_whole = was_calm || (attempt > FIRST_TRAIL && last_trail == self.trail);
        if !is_whole || generation != peek(&self.reads.generation) || self.was_preempted() {
            if attempt + 1 < MAX_ATTEMPTS {
                return true;
            }
            verdict = verdict::FAILED;
        } else if labels != 0 && verdict & verdict::REFUSES == 0 {
            // Before the read returns. With its labels set, the same read has another digest.
            let Some(run) = run::RunMaps::current() else { return false };
            kernel::set_bits(&run.table.labels, labels);
        } else if attempt != 0 && is_memorable {
            kernel::poke(tag, digest);
            kernel::poke(value, digest ^ u64::from(verdict));
        }
        // The supervisor has recorded the start of a program already.
        let is_exec = is_exec(self.file);
        if verdict & verdict::DEFERS != 0 {
            if is_exec || is_supervised(self.task) {
                self.verdict = if is_exec { 0 } else { verdict.into() };
                return false;
            }
            verdict &= !verdict::DEFERS;
        }
        if (!is_exec || verdict & verdict::REFUSES != 0)
            && !report::read(self, verdict, generation, mix(digest, name))
        {
            return true;
        }
        if verdict & verdict::KILLS != 0 {
            kernel::add_one(&self.reads.killed);
        }
        self.verdict = verdict.into();
        false
    }
}

impl Open<'_> {
    /// Whether another process may have used the scratch since this attempt began.
    #[inline(always)]
    pub fn was_preempted(&self) -> bool {
        kernel::barrier();
        self.preemptions != self.task.get(read_offset(|o| &o.task_preemptions))
    }

    #[inline(always)]
    pub fn inode(&self) -> Typed {
        self.file.follow(read_offset(|o| &o.file_inode))
    }

    #[inline(always)]
    fn is_folder(&self) -> bool {
        self.inode().get::<u16>(read_offset(|o| &o.inode_mode)) & TYPE == FOLDER
    }

    /// Walks the path into the scratch. Returns the verdict, or in the first attempt 0, unless that fails.
    #[inline(always)]
    fn judge(&mut self, generation: u64, attempt: u32) -> u32 {
        kernel::barrier();
        self.scratch.facts = facts::of(self.task, self.file, self.reads);
        let fs = self.task.follow(offset(|o| &o.task_fs));
        let (walk, is_folder) =
            (Walk::typed(fs, self.file, &mut self.scratch.dentry[0]), self.is_folder());
        self.scratch.digest = Digest::new(self.reads.key);
        self.scratch.digest.word(self.scratch.facts);
        self.scratch.digest.word(generation << 1 | u64::from(is_folder));
        let matcher =
            Matcher::new(&self.reads.banks[generation as usize % 2], self.scratch, is_folder);
        let mut climb = Climb { walk, matcher, attempt, is_done: 0, trail: self.reads.key[0] };
        if attempt == 0 {
            let dentry = self.file.follow(offset(|o| &o.file_path) + 8);
            Stride { climb: &mut climb, dentry }.repeat(MAX_DEPTH);
        }
        climb.repeat(MAX_DEPTH);
        self.trail = climb.trail;
        match (climb.is_done, attempt) {
            (0, _) => verdict::FAILED,
            (_, 0) => 0,
            _ => climb.matcher.finish(),
        }
    }
}

struct Climb<'a> {
    walk: Walk,
    matcher: Matcher<'a, Kernel>,
    attempt: u32,
    is_done: u32,
    trail: u64,
}

impl Loop for Climb<'_> {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> bool {
        if self.attempt >= FIRST_TRAIL {
            let dentry = self.walk.dentry();
            let changes = kernel::word(dentry + read_offset(|o| &o.dentry_changes)).unwrap_or(1)
                & 0xffff_ffff;
            // The count is odd during a change, and such a walk must agree with no other.
            self.trail = mix(
                mix(self.trail, dentry),
                changes | ((changes & 1) * u64::from(self.attempt)) << 32,
            );
        }
        let part = self.walk.dentry() + offset(|o| &o.dentry_parent);
        match self.walk.step(&mut self.matcher.scratch.dentry) {
            Some(Hop::Name(address, mut length)) => {
                // A short name is usually in the dentry itself, and has been read with it.
                if address == part + SHORT_NAME && length < 32 {
                    let [.., a, b, c, d] = self.matcher.scratch.dentry;
                    let name = self.matcher.next_name();
                    (name[0], name[1], name[2], name[3]) = (a, b, c, d);
                } else if let Some(copied) = kernel::string(address, self.matcher.next_name()) {
                    length = copied.into();
                } else {
                    return false;
                }
                self.matcher.step(length as u32, self.attempt != 0);
                true
            }
            Some(Hop::Crossed) => true,
            Some(Hop::Done) => {
                self.is_done = 1;
                false
            }
            Some(Hop::Adrift) | None => false,
        }
    }
}

/// The start of a climb that matches nothing, for as long as names are short and on the file's own
/// mount. So far the verifier knows each dentry's type, and reading it takes no helper call.
struct Stride<'a, 'b> {
    climb: &'b mut Climb<'a>,
    dentry: Typed,
}

impl Loop for Stride<'_, '_> {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> bool {
        let Climb { walk, matcher, .. } = &mut *self.climb;
        let Some((name, length)) = walk.stride(&mut self.dentry, &mut matcher.scratch.dentry[0])
        else {
            return false;
        };
        let place = matcher.next_name();
        [place[0], place[1], place[2], place[3]] = name;
        matcher.step(length, false);
        true
    }
}
