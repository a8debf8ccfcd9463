//! The exec check: what started must be what the supervisor judged.
//!
//! The supervisor reads a command from memory that the run can rewrite, and then lets the call go
//! on. Here the kernel's own copy is digested, and a program with no approval is killed before
//! its first instruction.

use aya_ebpf::helpers::bpf_get_current_comm;
use aya_ebpf::macros::raw_tracepoint;
use aya_ebpf::programs::RawTracePointContext;
use aya_log_ebpf::error;
use guard_common::digest::{BLOCK_BYTES, Digest};
use guard_common::event::Event;
use guard_common::table::{APPROVALS, Table};

use crate::kernel::{self, Loop, offset, word};
use crate::path::{Step, Walk};
use crate::run::Run;

/// More turns than the longest command line or the deepest path needs.
const MAX_TURNS: u32 = 1 << 20;

#[raw_tracepoint(tracepoint = "sched_process_exec")]
fn guard_exec(context: RawTracePointContext) -> i32 {
    let Some(run) = Run::current() else { return 0 };
    kernel::add_one(&run.table.started);
    let digest = digest(run.table, context.arg(0), context.arg(2));
    if digest.is_some_and(|digest| use_approval(run.table, digest)) {
        return 0;
    }
    let status = kernel::kill_current();
    run.report(&Event {
        kind: Event::EXEC,
        pid: kernel::current_pid(run.table.pid_namespace),
        name: bpf_get_current_comm().unwrap_or_default(),
        ..Event::default()
    });
    if status != 0 {
        error!(&context, "a program that was not judged could not be killed: error {}", status);
    } else if digest.is_none() {
        error!(&context, "a program was killed because its command could not be read");
    }
    0
}

#[inline(always)]
fn digest(table: &Table, task: u64, binprm: u64) -> Option<u64> {
    let mm = word(task + offset(|o| &o.task_mm))?;
    let start = word(mm + offset(|o| &o.mm_arg_start))?;
    let end = word(mm + offset(|o| &o.mm_arg_end))?;
    let digest = feed::<true>(Digest::new(table.key), start, end - start)?;
    let walk = Walk::new(task, word(binprm + offset(|o| &o.binprm_file))?)?;
    let mut names = Names { walk, digest, done: 0 };
    names.repeat(MAX_TURNS);
    (names.done != 0).then(|| names.digest.finish())
}

/// Feeds the string at an address, as [`Digest::string`] does.
#[inline(always)]
fn feed<const USER: bool>(mut digest: Digest, address: u64, length: u64) -> Option<Digest> {
    digest.word(length);
    let mut blocks = Blocks::<USER> { digest, address, left: length };
    blocks.repeat(MAX_TURNS);
    (blocks.left == 0).then_some(blocks.digest)
}

struct Blocks<const USER: bool> {
    digest: Digest,
    address: u64,
    left: u64,
}

impl<const USER: bool> Loop for Blocks<USER> {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> bool {
        if self.left == 0 {
            return false;
        }
        let Some(block) = kernel::block::<USER>(self.address, self.left) else { return false };
        self.digest.block(&block);
        self.address += BLOCK_BYTES as u64;
        self.left = self.left.saturating_sub(BLOCK_BYTES as u64);
        true
    }
}

struct Names {
    walk: Walk,
    digest: Digest,
    done: u64,
}

impl Loop for Names {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> bool {
        match self.walk.step() {
            Some(Step::Name(address, length)) => {
                feed::<false>(self.digest, address, length).map(|fed| self.digest = fed).is_some()
            }
            Some(Step::Crossed) => true,
            Some(Step::Done) => {
                self.done = 1;
                false
            }
            None => false,
        }
    }
}

/// Uses up an approval with this digest, looking at the newest first.
#[inline(always)]
fn use_approval(table: &Table, digest: u64) -> bool {
    let mut search = Search { table, digest, newest: kernel::peek(&table.approved), found: 0 };
    search.repeat(APPROVALS as u32);
    search.found != 0
}

struct Search<'a> {
    table: &'a Table,
    digest: u64,
    newest: u64,
    found: u64,
}

impl Loop for Search<'_> {
    #[inline(always)]
    fn turn(&mut self, age: u32) -> bool {
        let index = self.newest.wrapping_sub(u64::from(age) + 1) as usize % APPROVALS;
        if kernel::take(&self.table.approvals[index], self.digest) {
            self.found = 1;
            return false;
        }
        true
    }
}
