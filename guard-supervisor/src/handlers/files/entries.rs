//! Making and removing names in folders.

use guard_audit::{Kind, Operation};
use guard_host::files::path_of;
use guard_policy::{Access, DEFAULT_RULE};
use guard_run::Note;
use guard_run::checkouts::is_git;
use guard_sys::seccomp::Answer;
use guard_undo::Change;
use nix::errno::Errno;
use nix::sys::stat::{Mode, SFlag, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, symlinkat, unlinkat};

use super::moves::GATED;
use super::resolve::entry_at;
use crate::call::{Call, Outcome};

/// Each call is judged and recorded by its whole path, so a tree costs the square of its depth.
const MAX_DEPTH: usize = 512;

pub fn make_folder(call: &Call, folder: i32, path_index: usize) -> Outcome {
    let (path, mode) =
        (call.path(path_index)?, Mode::from_bits_truncate(call.int(path_index + 1) as u32));
    let still = call.supervisor.tree.read().unwrap();
    let entry = entry_at(call, folder, &path)?;
    if entry.path.iter().filter(|byte| **byte == b'/').count() > MAX_DEPTH && entry.stat().is_err()
    {
        let reason = format!("A run makes no folder over {MAX_DEPTH} deep.");
        call.forbid(Kind::Write, entry.path, &reason);
        return Err(Errno::ENAMETOOLONG);
    }
    let note = call.judge_entry(Access::Write, &entry, libc::S_IFDIR, Some(Operation::Mkdir));
    if !note.action.permits() && entry.stat().is_err() && joins(call, &note) {
        drop(still);
        call.supervisor.widen().map_err(|_| Errno::EACCES)?;
        return make_folder(call, folder, path_index);
    }
    call.obey_new(&entry, note)?;
    call.keep(Change::Create(&entry.path))?;
    let umask = call.caller.lend_umask(call.supervisor)?;
    mkdirat(&entry.folder.file, &*entry.given, umask.mode(mode)).map(|()| Answer::Value(0))
}

/// Whether a new folder that was refused now belongs to the project: a worktree, or one for its sessions.
fn joins(call: &Call, note: &Note) -> bool {
    let (run, process, folder) =
        (&call.supervisor.run, call.caller.process(), path_of(&note.target));
    let adds_worktree =
        is_git(process) && process.argv.array_windows().any(|it| it == &["worktree", "add"]);
    // A folder that a rule speaks of has some other use.
    let is_unknown = || {
        [
            note.rule.as_str(),
            run.policy().place(&note.target).decide(Access::Read, true, call.facts()).rule,
        ] == [DEFAULT_RULE; 2]
    };
    let machine = &run.source().machine;
    adds_worktree && is_unknown() && machine.add_worktree(folder) || machine.add_session(folder)
}

pub fn make_node(call: &Call, folder: i32, path_index: usize) -> Outcome {
    let (path, mode) = (call.path(path_index)?, call.int(path_index + 1) as u32);
    let kind = mode & libc::S_IFMT;
    if [libc::S_IFBLK, libc::S_IFCHR].contains(&kind) {
        return Err(Errno::EPERM);
    }
    let _still = call.supervisor.tree.read().unwrap();
    let entry = entry_at(call, folder, &path)?;
    call.check_new(&entry, kind, Operation::Mknod)?;
    call.keep(Change::Create(&entry.path))?;
    let umask = call.caller.lend_umask(call.supervisor)?;
    let (kind, mode) = (SFlag::from_bits_retain(kind), Mode::from_bits_truncate(mode));
    mknodat(&entry.folder.file, &*entry.given, kind, umask.mode(mode), 0).map(|()| Answer::Value(0))
}

/// Where a link points is not judged: whatever is done through it will be.
pub fn make_symlink(call: &Call, folder: i32, path_index: usize) -> Outcome {
    let (target, path) = (call.path(0)?, call.path(path_index)?);
    let _alone = call.supervisor.tree.write().unwrap();
    let entry = entry_at(call, folder, &path)?;
    let note = call.judge_entry(Access::Write, &entry, libc::S_IFLNK, Some(Operation::Symlink));
    if call.gate(&note).is_some() && entry.stat().is_err() {
        call.forbid(Kind::Write, entry.path, GATED);
        return Err(Errno::EACCES);
    }
    call.obey_new(&entry, call.with_target(note, &target))?;
    call.keep(Change::Create(&entry.path))?;
    symlinkat(&*target, &entry.folder.file, &*entry.given).map(|()| Answer::Value(0))
}

pub fn remove(call: &Call, folder: i32, path_index: usize, flags: i32) -> Outcome {
    let how = match flags {
        0 => UnlinkatFlags::NoRemoveDir,
        libc::AT_REMOVEDIR => UnlinkatFlags::RemoveDir,
        _ => return Err(Errno::EINVAL),
    };
    let path = call.path(path_index)?;
    let _still = call.supervisor.tree.read().unwrap();
    let entry = entry_at(call, folder, &path)?;
    let judge = |kind| call.judge_entry(Access::Write, &entry, kind, Some(Operation::Delete));
    // A link is judged most strictly. Only if that is refused does it matter what is really there.
    let mut note = judge(if flags == 0 { libc::S_IFLNK } else { libc::S_IFDIR });
    if note.is_notable() {
        match (entry.stat()?.st_mode & libc::S_IFMT, flags) {
            (libc::S_IFDIR, 0) => return Err(Errno::EISDIR),
            (kind, 0) => note = judge(kind),
            (libc::S_IFDIR, _) => {}
            _ => return Err(Errno::ENOTDIR),
        }
    }
    call.obey(note)?;
    call.keep(Change::Remove(&entry.path))?;
    unlinkat(&entry.folder.file, &*entry.given, how).map(|()| Answer::Value(0))
}
