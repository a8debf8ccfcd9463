//! Files that a `redact` rule covers. The run never gets a descriptor of one that has a secret.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use guard_audit::Kind;
use guard_host::files::path_of;
use guard_policy::{Access, Action, DEFAULT_RULE};
use guard_run::Note;
use guard_run::checkouts::is_git;
use guard_run::vault::{read_held, replace_file};
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag};
use nix::sys::stat::{Mode, fstat};
use nix::unistd::{AccessFlags, faccessat};

use crate::call::Call;
use crate::held::{Object, through_proc};
use crate::state::edits::{Writer, in_memory};
use crate::state::gates::Gate;

const NO_FILE: &str = "Secrets can be replaced only in a regular file.";

pub(super) fn errno(error: io::Error) -> Errno {
    Errno::try_from(error).unwrap_or(Errno::EIO)
}

pub(super) fn about(file: impl AsFd) -> nix::Result<std::fs::Metadata> {
    std::fs::metadata(through_proc(&file)).map_err(errno)
}

/// A description of its own, with the flags that the run asked for.
fn reopen(copy: &File, flags: OFlag) -> nix::Result<OwnedFd> {
    let flags = flags - OFlag::O_CREAT - OFlag::O_EXCL - OFlag::O_NOFOLLOW - OFlag::O_DIRECT;
    nix::fcntl::open(&*through_proc(copy), flags | OFlag::O_CLOEXEC, Mode::empty())
}

impl Call<'_> {
    /// The verdict on reading a file, if that is `redact`.
    pub fn redaction(&self, object: &Object) -> Option<Note> {
        self.judge(Access::Read, object, None).filter(|it| it.action == Action::Redact)
    }

    fn writer(&self, path: &[u8]) -> Writer {
        Writer { step: self.step_at(path), facts: self.facts(), gate: None }
    }

    /// A file's contents, and what the run is to see if that differs.
    fn view(&self, object: &Object, note: &Note) -> nix::Result<(Vec<u8>, Option<Vec<u8>>)> {
        let refuse =
            |reason| self.obey(note.clone().refused(reason)).err().unwrap_or(Errno::EACCES);
        if object.kind() != libc::S_IFREG {
            return Err(refuse(NO_FILE));
        }
        let bytes = read_held(&object.file).map_err(errno)?;
        let shown = self.supervisor.run.vault().show(path_of(&object.path), &bytes);
        let shown = shown.map_err(|unfit| refuse(unfit.0))?;
        let unshared = guard_host::ssh::without_sharing(
            path_of(&object.path),
            shown.as_ref().unwrap_or(&bytes),
        );
        Ok((bytes, unshared.filter(|_| self.cannot_write(object)).or(shown)))
    }

    fn cannot_write(&self, object: &Object) -> bool {
        self.judge(Access::Write, object, None).is_some_and(|it| it.action >= Action::Deny)
    }

    /// Refuses a use that would give the run a file's real contents, if it has secrets.
    pub fn refuse_with_secrets(
        &self,
        object: &Object,
        note: Note,
        reason: &str,
    ) -> nix::Result<()> {
        let has_secrets = self.view(object, &note)?.1.is_some();
        self.obey(if has_secrets { note.refused(reason) } else { note.given(false) })
    }

    /// Opens a redacted file. Any writing has been judged and its original kept.
    pub fn open_redacted(&self, object: &Object, note: Note, flags: OFlag) -> nix::Result<OwnedFd> {
        let (supervisor, about) = (self.supervisor, about(&object.file)?);
        let (reads, writes) = (
            flags & OFlag::O_ACCMODE != OFlag::O_WRONLY,
            flags.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC),
        );
        let (bytes, shown) = match flags.contains(OFlag::O_TRUNC) && object.kind() == libc::S_IFREG
        {
            // What is thrown away need not be text. This stands for it.
            true => (vec![0; usize::from(about.len() > 0)], None),
            false => self.view(object, &note)?,
        };
        if reads {
            self.note_for_learning(object)?;
            self.obey(note.given(shown.is_some()))?;
        }
        if writes {
            faccessat(
                &object.file,
                "",
                AccessFlags::W_OK,
                AtFlags::AT_EMPTY_PATH | AtFlags::AT_EACCESS,
            )?;
            return self.open_copy(&object.file, &object.path, shown.unwrap_or(bytes), flags, None);
        }
        let copy = match (supervisor.edits.copy_of(&about, true), shown) {
            (Some(copy), _) => copy,
            (None, Some(shown)) => in_memory(&shown, &about).map_err(errno)?,
            (None, None) => {
                return supervisor.own.reopen(object, flags - OFlag::O_CREAT - OFlag::O_NOFOLLOW);
            }
        };
        let opened = reopen(&copy, flags)?;
        supervisor.tracer.disguise(self.trap.thread, &fstat(&opened)?, &object.stat, None);
        Ok(opened)
    }

    /// What the run is to write to in the place of a redacted file.
    pub fn open_copy(
        &self,
        file: &OwnedFd,
        path: &[u8],
        shown: Vec<u8>,
        flags: OFlag,
        gate: Option<Gate>,
    ) -> nix::Result<OwnedFd> {
        let (supervisor, thread) = (self.supervisor, self.trap.thread);
        let copy = supervisor
            .begin_edit(file, shown, Writer { gate, ..self.writer(path) })
            .map_err(errno)?;
        self.begins_edit.set(true);
        // git notes what it has written by the file's inode and times, so it waits until that is stored.
        if is_git(self.caller.process()) {
            let (own, real) = (fstat(&copy)?, fstat(file)?);
            supervisor.tracer.disguise(
                thread,
                &own,
                &real,
                Some(Box::new(move || supervisor.store_copy(own.st_ino))),
            );
        }
        reopen(&copy, flags)
    }

    /// Has the masks that the run writes to a file restored, if they came from it.
    pub fn follow_masks(&self, file: &OwnedFd, path: &[u8]) -> nix::Result<()> {
        let vault = self.supervisor.run.vault();
        if vault.has_masks() && vault.had_masked(path_of(path)) {
            self.supervisor.mend_on_close(file, self.writer(path)).map_err(errno)?;
            self.begins_edit.set(true);
        }
        Ok(())
    }

    /// `--learn` must see that no other rule allows this read.
    fn note_for_learning(&self, object: &Object) -> nix::Result<()> {
        let policy = self.supervisor.run.policy();
        match policy.place(&object.path).untightened(Access::Read, false, self.facts()) {
            verdict if (verdict.rule, verdict.action) == (DEFAULT_RULE, Action::Alert) => {
                self.obey(Note::new(Kind::Read, verdict, &*object.path))
            }
            _ => Ok(()),
        }
    }

    /// A file is about to get another name. If it has placeholders or masks that came from there,
    /// this puts a file with the real values there instead, and returns true. Hold the tree alone.
    pub fn arrive(
        &self,
        source: impl FnOnce() -> nix::Result<Object>,
        to: &[u8],
    ) -> nix::Result<bool> {
        let (vault, is_redacted) =
            (self.supervisor.run.vault(), self.supervisor.redacts(to, self.facts()));
        if !(is_redacted || vault.has_masks() && vault.had_masked(path_of(to))) {
            return Ok(false);
        }
        let source = source()?;
        let Some(Ok(bytes)) =
            (source.kind() == libc::S_IFREG && source.path != to).then(|| read_held(&source.file))
        else {
            return Ok(false);
        };
        let (from, to) = (path_of(&source.path), path_of(to));
        let restored = match (is_redacted, self.supervisor.redacts(&source.path, self.facts())) {
            (false, _) => vault.unmask(to, &bytes),
            (true, false) => vault.restore(to, &bytes, true).map_err(errno)?,
            (true, true) => {
                let shown = vault.show(from, &bytes).ok().flatten();
                vault.follow_rename(from, to);
                vault.restore(to, shown.as_ref().unwrap_or(&bytes), false).map_err(errno)?
            }
        };
        let Some(restored) = restored.filter(|it| *it != bytes) else { return Ok(false) };
        let about = about(&source.file)?;
        replace_file(to, &restored, about.mode(), about.modified().map_err(errno)?)
            .map(|_| true)
            .map_err(errno)
    }
}
