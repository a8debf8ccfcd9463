//! What is true of a file besides its path.

use guard_common::device::{Danger, danger};
use guard_common::reads::{Reads, fact};

use crate::kernel::{self, Typed, offset, peek, read_offset, word};
use crate::run::{self, RunMaps};

const PROC_MAGIC: u64 = 0x9fa0;

/// The [facts](fact) of a file that a process of a run opens.
///
/// VERIFIER: a function of its own, so that its stack is not beneath the matcher's loops.
#[inline(never)]
pub fn of(task: Typed, file: Typed, reads: &Reads) -> u64 {
    let inode = file.follow(read_offset(|o| &o.file_inode));
    let number: u64 = inode.get(read_offset(|o| &o.inode_number));
    let mut facts = if reads.handed.contains(&number) { fact::HANDED } else { 0 };

    let mode: u16 = inode.get(read_offset(|o| &o.inode_mode));
    let device: u32 = inode.get(read_offset(|o| &o.inode_device));
    facts |= match danger(mode.into(), device >> 20, device & 0xf_ffff) {
        None => 0,
        Some(Danger::Raw) => fact::RAW_DEVICE,
        Some(Danger::Terminal) if is_controlling(task, file) == Some(true) => 0,
        Some(Danger::Terminal | Danger::Console) => fact::OTHER_TERMINAL,
    };

    let system = inode.follow(read_offset(|o| &o.inode_system));
    let is_proc = system.get::<u64>(read_offset(|o| &o.system_magic)) == PROC_MAGIC;
    if is_proc && is_of_the_run(file) != Some(true) {
        facts |= fact::OTHER_PROCESS;
    }
    if peek(&reads.has_conditions) != 0 {
        let known = command(task).filter(|[number, _]| *number >= peek(&reads.first_command));
        facts |= known.map_or(peek(&reads.unknown_program), |[_, facts]| facts);
        facts |= RunMaps::current().map_or(fact::LABELS, |run| peek(&run.table.labels));
    }
    facts
}

/// The number and the facts of the approval with which a process's program started.
#[inline(always)]
pub fn command(task: Typed) -> Option<[u64; 2]> {
    let mm = task.follow(offset(|o| &o.task_mm));
    run::command_of(word(mm.address() + read_offset(|o| &o.mm_program))?)
}

/// The dentry of a pseudo-terminal points to its `tty_struct`.
#[inline(always)]
fn is_controlling(task: Typed, file: Typed) -> Option<bool> {
    let dentry = word(file.address() + offset(|o| &o.file_path) + 8)?;
    let signal = word(task.address() + read_offset(|o| &o.task_signal))?;
    let terminal = word(signal + read_offset(|o| &o.signal_terminal))?;
    Some(terminal != 0 && terminal == word(dentry + read_offset(|o| &o.dentry_private))?)
}

/// Whether a file of `/proc` is about a process of the run, or about none.
#[inline(always)]
fn is_of_the_run(file: Typed) -> Option<bool> {
    let inode = word(file.address() + read_offset(|o| &o.file_inode))?;
    let pid =
        word(inode - read_offset(|o| &o.proc_inode_public) + read_offset(|o| &o.proc_inode_pid))?;
    if pid == 0 {
        return Some(true);
    }
    let task = word(pid + read_offset(|o| &o.pid_tasks))? - read_offset(|o| &o.task_pid_links);
    let cgroups = word(task + read_offset(|o| &o.task_cgroups))?;
    let unified = word(cgroups + read_offset(|o| &o.cgroups_unified))?;
    let node = word(unified + read_offset(|o| &o.cgroup_node))?;
    Some(word(node + read_offset(|o| &o.node_id))? == kernel::current_cgroup())
}
