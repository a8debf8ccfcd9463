//! Opening a file for the caller, and handing it over.

use std::os::fd::{AsFd, OwnedFd};

use guard_audit::Operation;
use guard_policy::{Access, Action};
use guard_protocol::{HOOK_CHANNEL, WHY_FILE};
use guard_run::Note;
use guard_sys::procfs;
use guard_sys::seccomp::Answer;
use guard_undo::Change;
use nix::errno::Errno;
use nix::fcntl::{OFlag, ResolveFlag, openat};
use nix::sys::stat::{Mode, stat};
use nix::unistd::geteuid;

use super::resolve::{Start, split};
use super::terminal::open_device;
use crate::call::{Call, Outcome};
use crate::held::{DirEntry, Object, join};
use crate::state::gates::Gate;

/// The flags of `open` up to `O_TMPFILE`. A later one could change what is opened.
const KNOWN_FLAGS: i32 = 0o37777703;
const KNOWN_LIMITS: u64 = 0x3f;
/// Asks not to wait for the disk, which makes no difference to the result.
const RESOLVE_CACHED: u64 = 0x20;
const LOOKUP_FLAGS: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_DIRECTORY);

/// How a file that is there gets to the run.
enum Way {
    Direct,
    /// With the verdict on reading it, which bears on writing it too.
    Redacted(Note),
    Gated(Gate),
}

struct Open<'a> {
    call: &'a Call<'a>,
    folder: i32,
    path: Vec<u8>,
    flags: OFlag,
    mode: Mode,
    limits: ResolveFlag,
}

pub fn open(call: &Call, folder: i32, path_index: usize, flags: i32, mode: u64) -> Outcome {
    let (flags, mode) =
        (OFlag::from_bits_retain(flags & KNOWN_FLAGS), Mode::from_bits_truncate(mode as u32));
    Open { call, folder, path: call.path(path_index)?, flags, mode, limits: ResolveFlag::empty() }
        .answer()
}

pub fn openat2(call: &Call) -> Outcome {
    let rest =
        (call.word(3) as usize).checked_sub(size_of::<libc::open_how>()).ok_or(Errno::EINVAL)?;
    let [flags, mode, limits] = call.read_words(call.word(2))?;
    if rest > 4096 || call.read(call.word(2) + 24, rest)?.iter().any(|byte| *byte != 0) {
        return Err(Errno::E2BIG);
    }
    let creates = flags as i32 & (libc::O_CREAT | (libc::O_TMPFILE & !libc::O_DIRECTORY)) != 0;
    if flags & !(KNOWN_FLAGS as u64) != 0
        || limits & !KNOWN_LIMITS != 0
        || mode > if creates { 0o7777 } else { 0 }
    {
        return Err(Errno::EINVAL);
    }
    let open = Open {
        call,
        folder: call.int(0),
        path: call.path(1)?,
        flags: OFlag::from_bits_retain(flags as i32),
        mode: Mode::from_bits_truncate(mode as u32),
        limits: ResolveFlag::from_bits_retain(limits & !RESOLVE_CACHED),
    };
    if open.path == WHY_FILE.as_bytes() {
        call.supervisor.catch_up();
        let file = call.supervisor.run.explanations().latest().map_err(|_| Errno::ENOMEM)?;
        return Ok(Answer::File { file, close_on_exec: true });
    }
    if open.path == HOOK_CHANNEL.as_bytes() {
        call.supervisor.catch_up();
        let file = (call.supervisor.hook_channel)(call.caller.process().clone())?;
        return Ok(Answer::File { file, close_on_exec: true });
    }
    open.answer()
}

impl Open<'_> {
    fn answer(&self) -> Outcome {
        if self.flags.intersects(OFlag::O_CREAT | OFlag::O_TRUNC) {
            self.call.caller.check_room()?;
        }
        let (run, may_grow) = (&self.call.supervisor.run, self.writes());
        if may_grow {
            run.check_limits()?;
        }
        let file = if self.flags.contains(OFlag::O_PATH) {
            self.stand_in()
        } else if self.flags.intersects(OFlag::O_TMPFILE.difference(OFlag::O_DIRECTORY)) {
            self.create_unnamed()
        } else if self.flags.contains(OFlag::O_CREAT | OFlag::O_DIRECTORY) {
            Err(Errno::EINVAL)
        } else {
            self.open_or_create()
        }?;
        if may_grow {
            run.meter().measure(&file)?;
        }
        Ok(Answer::File { file, close_on_exec: self.flags.contains(OFlag::O_CLOEXEC) })
    }

    fn start(&self) -> nix::Result<Start<'_>> {
        Start::new(self.call, self.folder, &self.path, self.limits)
    }

    fn reads(&self) -> bool {
        self.flags & OFlag::O_ACCMODE != OFlag::O_WRONLY
    }

    fn writes(&self) -> bool {
        self.flags.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC)
    }

    fn open_or_create(&self) -> nix::Result<OwnedFd> {
        let creates = self.flags.contains(OFlag::O_CREAT);
        let must_create = creates && self.flags.contains(OFlag::O_EXCL);
        // Another process may make the file between the look and the creation, and then remove it.
        for _ in 0..100 {
            let still = self.call.supervisor.tree.read().unwrap();
            let start = self.start()?;
            if creates && self.path.ends_with(b"/") {
                return start.entry(&self.path).and(Err(Errno::EISDIR));
            } else if must_create {
                return self.create(&start.entry(&self.path)?);
            }
            if let Some(opened) = self.open_at_once(&start) {
                return opened;
            }
            match start.object(&self.path, self.flags & LOOKUP_FLAGS) {
                Ok(object) => {
                    let opened = match self.check(&object)? {
                        Way::Gated(gate) => {
                            self.call.open_gated(&object.file, &object.path, gate, self.flags)
                        }
                        Way::Redacted(note) => self.call.open_redacted(&object, note, self.flags),
                        Way::Direct => {
                            drop(still);
                            self.reopen(&object)
                        }
                    };
                    self.call.close_later(object.file);
                    return opened;
                }
                Err(Errno::ENOENT) if creates => {}
                Err(error) => return Err(error),
            }
            match self.create(&start.entry_behind_links(&self.path)?) {
                Err(Errno::EEXIST) => {}
                made => return made,
            }
        }
        Err(Errno::EAGAIN)
    }

    /// The short way for those who search trees: a read that cannot wait, of a path that is allowed
    /// whatever is there, need not hold the file first. Returns `None` if it does not apply.
    fn open_at_once(&self, start: &Start) -> Option<nix::Result<OwnedFd>> {
        let cannot_wait = self.flags.intersects(OFlag::O_NONBLOCK | OFlag::O_DIRECTORY);
        if !cannot_wait
            || self.writes()
            || self.flags.contains(OFlag::O_CREAT)
            || !self.limits.is_empty()
        {
            return None;
        }
        let path =
            start.presumed_path(&self.path).ok().filter(|path| !path.starts_with(b"/dev/"))?;
        let policy = self.call.supervisor.run.policy();
        let place = policy.place(&path);
        let verdicts = [false, true].map(|it| place.decide(Access::Read, it, self.call.facts()));
        if !verdicts.iter().all(|it| it.action.permits()) {
            return None;
        }
        let object = match start.open_without_links(&self.path, self.flags | OFlag::O_NOCTTY) {
            Err(Errno::ENOENT) => return Some(Err(Errno::ENOENT)),
            opened => Object::new(opened.ok()?, path)
                .ok()
                .filter(|object| object.kind() != libc::S_IFCHR)?,
        };
        let verdict = verdicts[usize::from(object.is_folder())];
        let note = self.call.judge_by(Access::Read, &object, None, || verdict);
        Some(note.map_or(Ok(()), |note| self.call.obey(note)).map(|()| object.file))
    }

    fn check(&self, object: &Object) -> nix::Result<Way> {
        let creates = self.flags.contains(OFlag::O_CREAT);
        match object.kind() {
            libc::S_IFLNK => return Err(Errno::ELOOP),
            libc::S_IFDIR if creates || self.writes() => return Err(Errno::EISDIR),
            _ if creates && is_a_strangers_trap(object) => return Err(Errno::EACCES),
            _ => {}
        }
        let mut gate = None;
        if let Some(note) =
            self.writes().then(|| self.call.judge(Access::Write, object, None)).flatten()
        {
            let gated = self.call.gate(&note).filter(|_| object.kind() == libc::S_IFREG).unzip();
            self.call.obey(gated.1.unwrap_or(note))?;
            gate = gated.0;
        }
        let redaction = match self.call.judge(Access::Read, object, None) {
            Some(note) if note.action == Action::Redact => Some(note),
            Some(note) if self.reads() => self.call.obey(note).map(|()| None)?,
            _ => None,
        };
        let is_kept = self.writes() && object.kind() == libc::S_IFREG && object.stat.st_nlink > 0;
        if is_kept {
            self.call.keep(Change::Modify(&object.path, object.file.as_fd()))?;
        }
        if is_kept && redaction.is_none() && gate.is_none() {
            self.call.follow_masks(&object.file, &object.path)?;
        }
        Ok(gate.map(Way::Gated).or(redaction.map(Way::Redacted)).unwrap_or(Way::Direct))
    }

    fn reopen(&self, object: &Object) -> nix::Result<OwnedFd> {
        let (own, flags) =
            (&self.call.supervisor.own, self.flags - OFlag::O_CREAT - OFlag::O_NOFOLLOW);
        match object.kind() {
            libc::S_IFCHR => open_device(self.call, object, flags),
            libc::S_IFIFO if !flags.contains(OFlag::O_NONBLOCK) => {
                self.call.wait_for(|| own.reopen(object, flags))
            }
            _ => own.reopen(object, flags),
        }
    }

    fn create(&self, entry: &DirEntry) -> nix::Result<OwnedFd> {
        let note =
            self.call.judge_entry(Access::Write, entry, libc::S_IFREG, Some(Operation::Create));
        let (gate, allowed) = self.call.gate(&note).unzip();
        self.call.obey_new(entry, allowed.unwrap_or(note))?;
        let note = self.call.judge_entry(Access::Read, entry, libc::S_IFREG, None);
        let is_redacted = note.action == Action::Redact;
        if self.reads() {
            self.call.obey(if is_redacted { note.given(false) } else { note })?;
        }
        self.call.keep(Change::Create(&entry.path))?;
        let umask = self.call.caller.lend_umask(self.call.supervisor)?;
        // With `O_EXCL` the kernel follows no link and opens nothing that is there already.
        let flags = self.flags | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let file = openat(&entry.folder.file, &*entry.given, flags, umask.mode(self.mode))?;
        drop(umask);
        if gate.is_some() {
            self.call.supervisor.run.additions().note(guard_host::files::path_of(&entry.path));
        }
        match is_redacted || gate.is_some() {
            true => self.call.open_copy(&file, &entry.path, Vec::new(), self.flags, gate),
            false => self.call.follow_masks(&file, &entry.path).map(|()| file),
        }
    }

    /// `O_TMPFILE`: judged as a file in the folder, under a name like the one that the kernel gives it.
    fn create_unnamed(&self) -> nix::Result<OwnedFd> {
        let _still = self.call.supervisor.tree.read().unwrap();
        let folder =
            self.start()?.object(&self.path, self.flags & LOOKUP_FLAGS | OFlag::O_DIRECTORY)?;
        let entry = DirEntry { path: join(&folder.path, b"#"), folder, given: b"#".to_vec() };
        self.call.obey(self.call.judge_entry(
            Access::Write,
            &entry,
            libc::S_IFREG,
            Some(Operation::Create),
        ))?;
        let umask = self.call.caller.lend_umask(self.call.supervisor)?;
        openat(&entry.folder.file, ".", self.flags | OFlag::O_CLOEXEC, umask.mode(self.mode))
    }

    /// An `O_PATH` descriptor cannot be handed over, and only `openat2` asks for one here. One that
    /// reads serves as well. Failing that, `ENOSYS` has the caller fall back on `openat`.
    fn stand_in(&self) -> nix::Result<OwnedFd> {
        let _still = self.call.supervisor.tree.read().unwrap();
        let object = self.start()?.object(&self.path, self.flags & LOOKUP_FLAGS)?;
        let note = self.call.judge(Access::Read, &object, None);
        let is_plain = [libc::S_IFREG, libc::S_IFDIR].contains(&object.kind());
        self.call
            .obey(note.filter(|note| is_plain && note.action.permits()).ok_or(Errno::ENOSYS)?)?;
        self.call.supervisor.own.reopen(&object, OFlag::O_RDONLY).map_err(|_| Errno::ENOSYS)
    }
}

/// Whether `fs.protected_regular` or `fs.protected_fifos` would refuse `O_CREAT` on this file,
/// which someone else left in a shared folder. Reopening a held file skips that check.
fn is_a_strangers_trap(object: &Object) -> bool {
    let setting = match object.kind() {
        _ if object.by_descriptor || object.stat.st_uid == geteuid().as_raw() => return false,
        libc::S_IFREG => "/proc/sys/fs/protected_regular",
        libc::S_IFIFO => "/proc/sys/fs/protected_fifos",
        _ => return false,
    };
    stat(split(&object.path).0).is_ok_and(|folder| {
        let shared_with = || match procfs::read(setting, 1)[..] {
            [b'0'] => 0,
            [b'2'] => 0o022,
            _ => 0o002,
        };
        folder.st_mode & libc::S_ISVTX != 0
            && folder.st_uid != object.stat.st_uid
            && folder.st_mode & shared_with() != 0
    })
}

/// Takes or tests a lock without waiting. A lock lasts until a file's last descriptor is closed,
/// and that may be the one here of a file that was just handed over.
pub fn try_lock(call: &Call) -> Outcome {
    Ok(call.supervisor.between_answers(|| Answer::Continue))
}
