//! Renames and hard links, under the law that moving never opens.

use std::os::fd::{AsFd, BorrowedFd};

use guard_audit::{Kind, Operation};
use guard_host::builtin::refusal as builtin;
use guard_policy::{Access, Action, Place, Verdict};
use guard_run::Note;
use guard_sys::seccomp::Answer;
use guard_undo::Change;
use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, RenameFlags, openat, renameat2};
use nix::sys::stat::{Mode, fstatat};
use nix::unistd::{UnlinkatFlags, linkat, unlinkat};

use super::judge::note;
use super::resolve::{entry_at, object_at};
use crate::call::{Call, Outcome};
use crate::held::{DirEntry, HOLD, Object, join, through_proc};

/// How deep a moved folder is searched for files whose verdicts would change.
const MAX_DEPTH: usize = 256;

pub const GATED: &str =
    "These settings are judged by their contents, so they must be a plain file with one name.";

/// A folder's descriptor, and the index of the argument that is the path.
type Name = (i32, usize);

pub fn rename(call: &Call, from: Name, to: Name, flags: i32) -> Outcome {
    let flags = RenameFlags::from_bits(flags as u32).ok_or(Errno::EINVAL)?;
    if flags.contains(RenameFlags::RENAME_EXCHANGE) && flags != RenameFlags::RENAME_EXCHANGE {
        return Err(Errno::EINVAL);
    }
    let (from_path, to_path) = (call.path(from.1)?, call.path(to.1)?);
    let _alone = call.supervisor.tree.write().unwrap();
    let (from, to) = (entry_at(call, from.0, &from_path)?, entry_at(call, to.0, &to_path)?);
    if [&from, &to].iter().any(|entry| matches!(entry.name(), b"." | b"..")) {
        return Err(Errno::EBUSY);
    }
    // git stops here, and so neither drops a stash nor commits a merge that is not on disk.
    if to.name() == b"index" && call.supervisor.run.checkouts().has_failed(call.caller.pid() as u32)
    {
        return Err(Errno::EACCES);
    }
    let kind_of = |entry: &DirEntry| entry.stat().map(|stat| stat.st_mode & libc::S_IFMT);
    let (moved, replaced) = (kind_of(&from)?, kind_of(&to));
    if replaced.is_ok() && flags.contains(RenameFlags::RENAME_NOREPLACE) {
        return Err(Errno::EEXIST);
    }
    let arrival =
        |to: &DirEntry, kind| call.judge_entry(Access::Write, to, kind, Some(Operation::RenameTo));
    let exchange = flags.contains(RenameFlags::RENAME_EXCHANGE);
    let (gate, allowed) = call.gate(&arrival(&to, moved)).filter(|_| from.path != to.path).unzip();
    if gate.is_some() && (exchange || moved != libc::S_IFREG || to.given != to.name())
        || exchange && call.gate(&arrival(&from, moved)).is_some()
    {
        call.forbid(Kind::Write, to.path, GATED);
        return Err(Errno::EACCES);
    }
    check_move(call, &from, allowed.unwrap_or_else(|| arrival(&to, moved)), moved)?;
    if exchange {
        check_move(call, &to, arrival(&from, replaced?), replaced?)?;
    } else if replaced == Ok(libc::S_IFLNK) && moved != libc::S_IFLNK {
        call.obey(call.judge_entry(Access::Write, &to, libc::S_IFLNK, Some(Operation::Delete)))?;
    }
    call.keep(Change::Rename { from: &from.path, to: &to.path, exchange })?;
    let rename = || renameat2(&from.folder.file, &*from.given, &to.folder.file, &*to.given, flags);
    let source = || {
        Object::new(
            openat(&from.folder.file, &*from.given, HOLD | OFlag::O_NOFOLLOW, Mode::empty())?,
            from.path.clone(),
        )
    };
    let is_copied = match &gate {
        Some(gate) => call.arrive_at_gate(&source()?, &to.path, Some(gate)).map(|()| true)?,
        None => !exchange && to.given == to.name() && call.arrive(source, &to.path)?,
    };
    if is_copied {
        unlinkat(&from.folder.file, &*from.given, UnlinkatFlags::NoRemoveDir)?;
    } else {
        call.supervisor.reads.as_ref().map_or_else(rename, |reads| reads.while_renaming(rename))?;
    }
    call.supervisor.run.moved(call.caller.pid() as u32, [&from.path, &to.path], exchange);
    Ok(Answer::Value(0))
}

pub fn link(call: &Call, from: Name, to: Name, flags: i32) -> Outcome {
    if flags & !(libc::AT_SYMLINK_FOLLOW | libc::AT_EMPTY_PATH) != 0 {
        return Err(Errno::EINVAL);
    }
    let follow = if flags & libc::AT_SYMLINK_FOLLOW == 0 { libc::AT_SYMLINK_NOFOLLOW } else { 0 };
    let (from_path, to_path) = (call.path(from.1)?, call.path(to.1)?);
    let _alone = call.supervisor.tree.write().unwrap();
    let mut file = object_at(call, from.0, &from_path, flags & libc::AT_EMPTY_PATH | follow)?;
    let to = entry_at(call, to.0, &to_path)?;
    // An inherited writable descriptor does not permit a new link.
    file.by_descriptor = false;
    call.check_new(&to, file.kind(), Operation::Link)?;
    call.check(Access::Write, &file, Some(Operation::Link))?;
    Move::new(call, &call.supervisor.run.policy(), &file.path, &to.path)
        .opens_nothing(file.kind(), Operation::Link)?;
    let gate_at = |path: &[u8]| {
        let verdict = Note::new(
            Kind::Write,
            call.supervisor.run.policy().place(path).decide(Access::Write, false, call.facts()),
            path,
        );
        call.gate(&verdict).map(|it| it.0)
    };
    let gates = [&to.path, &file.path].map(|it| gate_at(it));
    let has_name = file.stat.st_nlink > 0;
    call.keep(match has_name {
        true => Change::Link { from: &file.path, to: &to.path, file: file.file.as_fd() },
        false => Change::Create(&to.path),
    })?;
    let source =
        || Object::new(file.file.try_clone().map_err(|_| Errno::EMFILE)?, file.path.clone());
    // Through a second name, the run would change such a file unjudged. So it gets a copy.
    if gates.iter().any(Option::is_some) && to.stat().is_err() {
        return call.arrive_at_gate(&file, &to.path, gates[0].as_ref()).map(|()| Answer::Value(0));
    } else if to.stat().is_err() && to.given == to.name() && call.arrive(source, &to.path)? {
        return Ok(Answer::Value(0));
    }
    let flags = AtFlags::AT_SYMLINK_FOLLOW;
    linkat(AT_FDCWD, &*through_proc(&file.file), &to.folder.file, &*to.given, flags)
        .map(|()| Answer::Value(0))
}

/// `to` is the verdict on the new name.
fn check_move(call: &Call, from: &DirEntry, to: Note, kind: u32) -> nix::Result<()> {
    call.obey(call.judge_entry(Access::Write, from, kind, Some(Operation::RenameFrom)))?;
    let policy = call.supervisor.run.policy();
    let moving = Move::new(call, &policy, &from.path, &to.target);
    call.obey(to)?;
    moving.opens_nothing(kind, Operation::RenameFrom)?;
    if kind == libc::S_IFDIR {
        moving.check_beneath(from.folder.file.as_fd(), from.name(), 0)
    } else {
        Ok(())
    }
}

/// A file's old and new places.
struct Move<'a> {
    call: &'a Call<'a>,
    paths: [Vec<u8>; 2],
    places: [Place<'a>; 2],
}

impl<'a> Move<'a> {
    fn new(call: &'a Call<'a>, policy: &'a guard_policy::Policy, from: &[u8], to: &[u8]) -> Self {
        let places = [from, to].map(|path| policy.place(path));
        Self { call, paths: [from.to_vec(), to.to_vec()], places }
    }

    fn child(&self, name: &[u8]) -> Self {
        let paths = self.paths.each_ref().map(|path| join(path, name));
        Self {
            call: self.call,
            paths,
            places: self.places.each_ref().map(|place| place.child(name)),
        }
    }

    /// Where the new place is judged more leniently, the move counts as a use at the old one.
    fn opens_nothing(&self, kind: u32, operation: Operation) -> nix::Result<()> {
        let uses: &[Access] =
            if kind == libc::S_IFSOCK { &[Access::Read, Access::Connect] } else { &[Access::Read] };
        for access in uses {
            let is_dir = kind == libc::S_IFDIR;
            // Whoever moves it, and whatever the labels, it must open for nobody, now or later.
            let [old, new] = self.places.each_ref().map(|place| {
                let [strictest, loosest] = place.bounds(*access, is_dir);
                [place.decide(*access, is_dir, self.call.facts()), strictest, loosest]
            });
            for (old, new) in old.into_iter().zip(new) {
                let labels = old.labels & !new.labels;
                let note =
                    note(*access, Verdict { labels, ..old }, &self.paths[0], Some(operation));
                match old.action {
                    Action::Redact if new.action < old.action => {
                        self.leave_redaction(kind, note)?
                    }
                    Action::Redact if labels != 0 => self.call.obey(note.given(false))?,
                    _ if new.action < old.action || labels != 0 => self.call.obey(note)?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// A file may leave the places that are redacted if it has no secret. A second name for it
    /// would show one that the user puts there later.
    fn leave_redaction(&self, kind: u32, note: Note) -> nix::Result<()> {
        if [libc::S_IFDIR, libc::S_IFLNK].contains(&kind) {
            return self.call.obey(note.given(false));
        } else if note.operation == Some(Operation::Link) {
            return self.call.obey(note.refused(
                "Its secrets would not be redacted under the new name. Copy it instead.",
            ));
        }
        let file = nix::fcntl::open(&*self.paths[0], HOLD | OFlag::O_NOFOLLOW, Mode::empty())?;
        let reason =
            "Its secrets would not be redacted under the new name. Keep a name such as `.env.old`.";
        self.call.refuse_with_secrets(&Object::new(file, self.paths[0].clone())?, note, reason)
    }

    /// Something inside a moved folder. If the policy cannot tell its two places apart, it comes
    /// along whatever its verdicts, like the `.env` of a project that is renamed.
    fn check_passenger(&self, kind: u32) -> nix::Result<()> {
        let writes = self.places.each_ref().map(|place| {
            let pinned = (kind == libc::S_IFLNK).then(|| place.pinned()).flatten();
            pinned.unwrap_or_else(|| {
                place.decide(Access::Write, kind == libc::S_IFDIR, self.call.facts())
            })
        });
        let is_same = (writes[0].action, writes[0].rule) == (writes[1].action, writes[1].rule);
        if !(is_same && self.places[0].same_beneath(&self.places[1])) {
            for ((verdict, path), operation) in writes
                .into_iter()
                .zip(&self.paths)
                .zip([Operation::RenameFrom, Operation::RenameTo])
            {
                let note = note(Access::Write, verdict, path, Some(operation));
                if note.is_notable() {
                    self.call.obey(note)?;
                }
            }
        }
        self.opens_nothing(kind, Operation::RenameFrom)
    }

    /// Checks the contents of the moved folder, which is `name` in `parent`.
    fn check_beneath(&self, parent: BorrowedFd, name: &[u8], depth: usize) -> nix::Result<()> {
        if self.places[0].same_beneath(&self.places[1]) {
            return Ok(());
        }
        let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let listed = Dir::openat(parent, name, flags, Mode::empty()).and_then(|mut folder| {
            let entries: nix::Result<Vec<_>> = folder.iter().collect();
            Ok((folder, entries?))
        });
        let Some((folder, entries)) = listed.ok().filter(|_| depth < MAX_DEPTH) else {
            let verdict =
                builtin("The folder cannot be searched for files that the move would expose.");
            return self.call.obey(note(
                Access::Write,
                verdict,
                &self.paths[0],
                Some(Operation::RenameFrom),
            ));
        };
        for entry in entries {
            let name = entry.file_name().to_bytes();
            let kind = match entry.file_type() {
                _ if matches!(name, b"." | b"..") => continue,
                Some(Type::File) => libc::S_IFREG,
                _ => fstatat(&folder, name, AtFlags::AT_SYMLINK_NOFOLLOW)?.st_mode & libc::S_IFMT,
            };
            let child = self.child(name);
            child.check_passenger(kind)?;
            if kind == libc::S_IFDIR {
                child.check_beneath(folder.as_fd(), name, depth + 1)?;
            }
        }
        Ok(())
    }
}
