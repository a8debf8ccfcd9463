//! What a run writes to files whose real values it does not hold.
//!
//! For a redacted file it gets a copy in memory, with placeholders. When it closes that, the copy
//! is stored with the real values. So the file on disk is never without them, not even for a moment.
//! A file with a [gate](super::gates) is written in the same way, so that only what passes is ever on disk.
//! Any other file that has had a masked value is written directly, and mended when it is closed.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::sync::{Mutex, OnceLock};

use guard_host::files::path_of;
use guard_host::secrets::MAX_BYTES;
use guard_policy::{Access, Action};
use guard_run::vault::{read_held, read_real, replace_file};
use guard_text::{escape_for_terminal, text};
use guard_undo::{Change, Step};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::FileStat;

use super::Supervisor;
use super::gates::{Gate, Test};
use crate::held::{HOLD, through_proc};

/// How many files are followed. Beyond that, the oldest with nothing left to store is forgotten.
const MAX_EDITS: usize = 1024;
/// A larger file is not searched for masked values, as each one that changes would be read.
const MAX_MASKED_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Edits {
    watcher: OnceLock<Inotify>,
    /// Taken before the tree's lock, and `open` after it.
    settling: Mutex<()>,
    open: Mutex<Vec<Edit>>,
    /// Held while such a file is handed over. Until it is closed here, the run's close goes unseen.
    pub handing_over: Mutex<()>,
}

struct Edit {
    watch: WatchDescriptor,
    /// The file on disk.
    held: File,
    writer: Writer,
    copy: Option<Shadow>,
}

/// Who has opened a file.
#[derive(Clone)]
pub struct Writer {
    pub step: Option<Step>,
    pub facts: u64,
    pub gate: Option<Gate>,
}

struct Shadow {
    file: File,
    /// The copy, and the file on disk, when they last agreed.
    base: Vec<u8>,
    base_about: Metadata,
    stored_about: Metadata,
}

fn is_unchanged(before: &Metadata, now: &Metadata) -> bool {
    let stamp = |it: &Metadata| (it.dev(), it.ino(), it.len(), it.modified().ok());
    stamp(before) == stamp(now)
}

/// A file in memory with these contents, and with the time of another.
pub fn in_memory(bytes: &[u8], like: &Metadata) -> io::Result<File> {
    let mut file = File::from(memfd_create("redacted", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(bytes)?;
    file.set_modified(like.modified()?)?;
    file.set_permissions(Permissions::from_mode(like.mode() & 0o777 | 0o600)).map(|()| file)
}

impl Shadow {
    fn contents(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.file.metadata()?.len().min(MAX_BYTES as u64 + 1) as usize];
        self.file.read_exact_at(&mut bytes, 0).map(|()| bytes)
    }

    fn is_stored(&self) -> bool {
        self.contents().is_ok_and(|it| it == self.base)
    }
}

impl Edits {
    /// The copy that the run has of a file, if nobody else has changed that file since.
    /// With `for_reading`, only one that has changes which are not stored yet.
    pub fn copy_of(&self, about: &Metadata, for_reading: bool) -> Option<File> {
        let open = self.open.lock().unwrap();
        let copy = open
            .iter()
            .rev()
            .filter_map(|it| it.copy.as_ref())
            .find(|it| is_unchanged(&it.stored_about, about))?;
        (!for_reading || !copy.is_stored()).then(|| copy.file.try_clone().ok())?
    }
}

impl Supervisor {
    /// Whether a rule redacts what is at a real path.
    pub(crate) fn redacts(&self, path: &[u8], facts: u64) -> bool {
        self.run.policy().place(path).decide(Access::Read, false, facts).action == Action::Redact
    }

    /// Takes in the real values of a file that is about to be changed, moved or removed.
    pub(crate) fn before_change(&self, path: &[u8], facts: u64) {
        let (vault, file, is_redacted) =
            (self.run.vault(), path_of(path), self.redacts(path, facts));
        let is_small =
            || file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_MASKED_BYTES);
        let may_have_masked = vault.has_masks() && is_small() && self.run.is_work(path);
        let Some(Ok(bytes)) = (is_redacted || may_have_masked).then(|| read_real(file)) else {
            return;
        };
        if is_redacted {
            vault.before_change(file, &bytes);
        }
        if may_have_masked {
            vault.note_masked(file, &bytes);
        }
    }

    /// The copy through which the run is to write a redacted file. `shown` is what it may see of that.
    pub(crate) fn begin_edit(
        &'static self,
        file: impl AsFd,
        shown: Vec<u8>,
        writer: Writer,
    ) -> io::Result<File> {
        let held = hold(file)?;
        let stored_about = held.metadata()?;
        if let Some(copy) = self.edits.copy_of(&stored_about, false) {
            let mut open = self.edits.open.lock().unwrap();
            let same = open.iter_mut().filter(|it| {
                it.copy.as_ref().is_some_and(|it| is_unchanged(&it.stored_about, &stored_about))
            });
            same.for_each(|it| it.writer = writer.clone());
            return Ok(copy);
        }
        let file = in_memory(&shown, &stored_about)?;
        let copy = Shadow {
            base: shown,
            base_about: file.metadata()?,
            stored_about,
            file: file.try_clone()?,
        };
        self.follow(held, writer, Some(copy)).map(|()| file)
    }

    /// Has the masks in a file restored once the run has closed it.
    pub(crate) fn mend_on_close(&'static self, file: impl AsFd, writer: Writer) -> io::Result<()> {
        self.follow(hold(file)?, writer, None)
    }

    fn follow(&'static self, held: File, writer: Writer, copy: Option<Shadow>) -> io::Result<()> {
        if let Some(reads) = &self.reads {
            reads.shared.note_edited(held.metadata()?.ino());
        }
        let open = &mut *self.edits.open.lock().unwrap();
        if self.edits.watcher.get().is_none() {
            let watcher = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK)?;
            let work = move || loop {
                let watcher = self.edits.watcher.wait();
                let _ =
                    poll(&mut [PollFd::new(watcher.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
                self.store_closed();
            };
            std::thread::Builder::new().name("edits".into()).spawn(work)?;
            self.edits.watcher.get_or_init(|| watcher);
        }
        let (watcher, watched) =
            (self.edits.watcher.wait(), copy.as_ref().map_or(&held, |it| &it.file));
        let watch = watcher.add_watch(&*through_proc(watched), AddWatchFlags::IN_CLOSE_WRITE)?;
        open.retain(|it| it.watch != watch && it.held.metadata().is_ok_and(|it| it.nlink() > 0));
        if open.len() >= MAX_EDITS {
            let idle = open.iter().position(|it| it.copy.as_ref().is_none_or(Shadow::is_stored));
            let _ = watcher.rm_watch(
                open.remove(idle.ok_or(io::Error::from_raw_os_error(libc::ENFILE))?).watch,
            );
        }
        open.push(Edit { watch, held, writer, copy });
        Ok(())
    }

    /// Stores what the run has written and closed. Call it with no lock held.
    pub(crate) fn store_closed(&self) {
        let Some(watcher) = self.edits.watcher.get() else { return };
        drop(self.edits.handing_over.lock());
        guard_sys::helper::wait_for_copies();
        let _alone = self.edits.settling.lock().unwrap();
        while let Ok(events) = watcher.read_events() {
            events
                .iter()
                .filter(|it| it.mask.contains(AddWatchFlags::IN_CLOSE_WRITE))
                .for_each(|it| _ = self.settle(it.wd, false));
        }
    }

    /// Stores the rest, once the run's processes are gone.
    pub(crate) fn store_all(&self) {
        self.store_closed();
        let _alone = self.edits.settling.lock().unwrap();
        let watches = Vec::from_iter(self.edits.open.lock().unwrap().iter().map(|it| it.watch));
        watches.into_iter().for_each(|it| _ = self.settle(it, false));
    }

    /// Stores the copy with this inode number while its writer is held, and tells what is then at its path.
    pub(crate) fn store_copy(&self, inode: u64) -> Option<FileStat> {
        let is_it = |it: &&Edit| it.copy.as_ref().is_some_and(|it| it.base_about.ino() == inode);
        let watch = self.edits.open.lock().unwrap().iter().find(is_it)?.watch;
        nix::sys::stat::lstat(&*self.settle(watch, true)?).ok()
    }

    /// Returns the path of the file if it has stored that. With `is_held`, the lock `settling` is taken here.
    fn settle(&self, watch: WatchDescriptor, is_held: bool) -> Option<Vec<u8>> {
        let with = |action: &mut dyn FnMut(&mut Edit, &[u8])| {
            let open = &mut *self.edits.open.lock().unwrap();
            let edit = open
                .iter_mut()
                .find(|it| it.watch == watch && it.held.metadata().is_ok_and(|it| it.nlink() > 0));
            if let Some(edit) = edit
                && let Ok(path) = self.own.locate(edit.held.as_fd())
            {
                action(edit, &path);
            }
        };
        let mut changed = None;
        with(&mut |edit, path| {
            let is_due = match &edit.copy {
                Some(copy) => {
                    !copy.is_stored()
                        || copy.file.metadata().is_ok_and(|it| {
                            !is_unchanged(&copy.base_about, &it)
                                || it.mode() != copy.base_about.mode()
                        })
                }
                None => read_held(&edit.held)
                    .is_ok_and(|it| self.run.vault().unmask(path_of(path), &it).is_some()),
            };
            changed = edit.held.try_clone().ok().filter(|_| is_due).map(|held| {
                (held, path.to_vec(), edit.writer.clone(), edit.copy.as_ref().map(Shadow::contents))
            });
        });
        let (held, path, Writer { step, facts, gate }, written) = changed?;
        let written = written.transpose().ok()?.unwrap_or_default();
        let passed = match &gate {
            Some(gate) => self.pass(gate, &path, written.clone(), (facts, is_held)),
            None => Some(written.clone()),
        };
        let _settling = is_held.then(|| self.edits.settling.lock().unwrap());
        // The original was kept when the file was opened. This tells the journal who changes it now.
        let mut operation = self.run.journal().map(|it| it.begin());
        let _ = operation
            .iter_mut()
            .try_for_each(|it| it.wait_before(Change::Modify(&path, held.as_fd()), &|_| step));
        let _alone = self.tree.write().unwrap();
        with(&mut |edit, path| {
            let is_checkout = matches!(gate, Some(Gate { test: Test::Checkout, .. }));
            let stored = match &passed {
                Some(passed) => self.store(edit, path, passed),
                None if is_checkout => self.run.checkouts().put_back(path_of(path)),
                // An agent could not read the empty file that was made for this.
                None if edit.held.metadata().is_ok_and(|it| it.len() == 0)
                    && self.run.additions().has(path_of(path)) =>
                {
                    std::fs::remove_file(path_of(path))
                }
                None => Ok(()),
            };
            if let Err(error) = &stored {
                let what = format!(
                    "what the run wrote to {} could not be stored ({error})",
                    escape_for_terminal(&text(path))
                );
                self.run.vault().rescue(
                    &what,
                    &edit
                        .copy
                        .as_ref()
                        .map_or_else(|| read_held(&edit.held), Shadow::contents)
                        .unwrap_or_default(),
                );
            }
            // What was not stored is not read back either.
            if let Some(copy) =
                edit.copy.as_mut().filter(|_| stored.is_err() || passed.as_ref() != Some(&written))
            {
                let _ = copy.file.set_len(0).and_then(|()| copy.file.write_all_at(&copy.base, 0));
                copy.base_about = copy.file.metadata().unwrap_or(copy.base_about.clone());
            }
        });
        operation.iter_mut().for_each(guard_undo::Operation::made);
        Some(path)
    }

    fn store(&self, edit: &mut Edit, path: &[u8], written: &[u8]) -> io::Result<()> {
        let (vault, file, before) = (self.run.vault(), path_of(path), edit.held.metadata()?);
        let Some(copy) = &mut edit.copy else {
            let mended = vault.unmask(file, &read_held(&edit.held)?);
            return mended.map_or(Ok(()), |it| {
                replace_file(file, &it, before.mode(), before.modified()?).map(drop)
            });
        };
        let (written, about) = (written.to_vec(), copy.file.metadata()?);
        let mode =
            if about.mode() == copy.base_about.mode() { before.mode() } else { about.mode() };
        let is_current = is_unchanged(&copy.stored_about, &before);
        let mut whole = written.clone();
        if !is_current && edit.writer.gate.is_some() {
            return Err(io::Error::other("somebody else has changed it meanwhile"));
        } else if !is_current {
            // Somebody else has written to the file since the run opened it.
            let theirs = read_held(&edit.held)?;
            match (written.strip_prefix(&copy.base[..]), vault.show(file, &theirs)) {
                (Some(added), Ok(shown)) => whole = [&shown.unwrap_or(theirs), added].concat(),
                _ => vault.rescue(
                    &format!(
                        "the run has replaced a change that was made to {} meanwhile",
                        escape_for_terminal(&text(path))
                    ),
                    &theirs,
                ),
            }
        }
        let is_same = written == copy.base && written.len() <= MAX_BYTES;
        let restored = match !is_same && self.redacts(path, edit.writer.facts) {
            true => vault.restore(file, &whole, true)?,
            false => None,
        };
        if let Some(restored) = restored {
            edit.held = hold(replace_file(file, &restored, mode, about.modified()?)?)?;
        } else {
            // The run may have made the file read-only as it created it.
            let place = through_proc(&edit.held);
            let _ = std::fs::set_permissions(&place, Permissions::from_mode(mode | 0o200));
            let mut stored = File::options().write(true).truncate(!is_same).open(&place)?;
            match written.len() > MAX_BYTES {
                _ if is_same => {}
                true => _ = io::copy(&mut File::open(through_proc(&copy.file))?, &mut stored)?,
                false => stored.write_all(&whole)?,
            }
            let _ = (
                stored.set_modified(about.modified()?),
                stored.set_permissions(Permissions::from_mode(mode)),
            );
        }
        (copy.base, copy.base_about) = (written, about);
        if is_current {
            copy.stored_about = edit.held.metadata()?;
        }
        Ok(())
    }
}

/// A descriptor that neither reads nor writes, and so keeps no program from starting.
fn hold(file: impl AsFd) -> io::Result<File> {
    Ok(nix::fcntl::open(&*through_proc(&file), HOLD, nix::sys::stat::Mode::empty())?.into())
}
