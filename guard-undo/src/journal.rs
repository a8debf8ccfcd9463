//! The journal of a live run.

use std::fs::{self, File};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use rustix::time::ClockId;

use crate::format::{self, Header, KEPT, LOG, Name, VERSION};
use crate::originals::Originals;
use crate::path::{beneath, is_plain, shown};
use crate::recorder::{Recorder, Risk};
use crate::tree::Tree;
use crate::{Error, ending, meta, prune};

/// The run that a journal belongs to.
#[derive(Clone, Debug)]
pub struct About {
    /// The run's id, which names the journal's folder.
    pub id: String,
    /// The run's name.
    pub name: String,
    /// The real path of its workspace.
    pub workspace: PathBuf,
}

/// An operation that is about to be tried. Paths are real and absolute.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// Making a file, folder, symbolic link or node. It fails if something is there.
    Create(&'a [u8]),
    /// Opening a file for writing, or truncating it.
    Modify(&'a [u8]),
    /// Setting the mode, times or other attributes.
    Attributes(&'a [u8]),
    /// Changing or linking a file that is held open, and may have lost its name. This comes after
    /// the change that gives its path.
    Reach(BorrowedFd<'a>),
    /// Removing a file or an empty folder.
    Remove(&'a [u8]),
    /// Moving something, perhaps over something else.
    Rename {
        /// The old name.
        from: &'a [u8],
        /// The new name.
        to: &'a [u8],
        /// The two change places.
        exchange: bool,
    },
    /// Making a hard link.
    Link {
        /// The name that exists.
        from: &'a [u8],
        /// The new name.
        to: &'a [u8],
    },
}

/// Keeps the originals of what one run changes.
pub struct Journal {
    root: PathBuf,
    about: About,
    recorder: Mutex<Option<Recorder>>,
    /// Apart from the recorder, so that a long copy does not hold up the heartbeat.
    log: Mutex<Option<Arc<File>>>,
}

impl Journal {
    /// Does no I/O: the folder `root/<id>` is made at the first change.
    pub fn new(root: &Path, about: About) -> Journal {
        Journal { root: root.to_owned(), about, recorder: Mutex::default(), log: Mutex::default() }
    }

    /// Keeps what the change would destroy in the workspace. No rename may happen meanwhile.
    ///
    /// # Errors
    ///
    /// If the original cannot be kept. The change must then be refused.
    pub fn before(&self, change: Change) -> Result<(), Error> {
        match change {
            Change::Create(path) => self.record(path, Recorder::create),
            Change::Modify(path) => self.change(path, Risk::Contents),
            Change::Attributes(path) => self.change(path, Risk::Attributes),
            Change::Reach(file) => lock(&self.recorder)
                .as_mut()
                .map_or(Ok(()), |recorder| recorder.reach(file))
                .map_err(|cause| Error::Keep { path: shown(b"a deleted file"), cause }),
            Change::Remove(path) if self.inside(path) == Some(b"") => {
                Err(Error::Foundation(shown(path)))
            }
            Change::Remove(path) => self.change(path, Risk::Name),
            Change::Rename { from, to, exchange } => {
                self.rename(from, self.risk_of_reaching(to, Risk::Name))?;
                let risk = self.risk_of_reaching(from, Risk::Name);
                self.rename(to, if exchange { risk } else { Risk::Name })
            }
            Change::Link { from, to } => {
                let risk = self.risk_of_reaching(to, Risk::Attributes);
                self.record(from, |recorder, path| recorder.name_again(path, risk).map(drop))?;
                self.record(to, Recorder::create)
            }
        }
    }

    /// Notes that the run is alive. After a crash, whatever changed more than half a second after
    /// the last heartbeat counts as a later edit.
    pub fn heartbeat(&self) {
        if let Some(log) = &*lock(&self.log) {
            // A missed beat only makes undo more careful.
            let _ = log.set_modified(SystemTime::now());
        }
    }

    /// Notes the state that the run left, once its processes are gone, and prunes old journals.
    ///
    /// # Errors
    ///
    /// If that state cannot be noted. The journal can still be undone, as after a crash.
    pub fn finish(&self) -> Result<(), Error> {
        self.heartbeat();
        let recorder = lock(&self.recorder).take();
        let sealed = recorder.map_or(Ok(()), |recorder| self.seal(recorder));
        if let Some(log) = lock(&self.log).take() {
            // Closing does this too, unless a forked child still has the descriptor.
            let _ = log.unlock();
        }
        sealed
    }

    fn seal(&self, mut recorder: Recorder) -> Result<(), Error> {
        let folder = self.root.join(&self.about.id);
        // Where this fails, the links still hold the originals.
        let _ = recorder.detach();
        let (mut workspace, kept) = recorder.close();
        prune::when_due(&self.root, kept);
        let Some((_, lines)) = format::open_log(&folder)? else { return Ok(()) };
        Originals::read(lines)
            .and_then(|originals| ending::note(&folder, &originals, &mut workspace))
            .and_then(|bytes| prune::note_size(&folder, bytes + kept))
            .map_err(Error::at(&folder))
    }

    fn inside<'a>(&self, path: &'a [u8]) -> Option<&'a [u8]> {
        beneath(self.about.workspace.as_os_str().as_bytes(), path)
    }

    /// What gets a name outside the workspace can be written there, unrecorded.
    fn risk_of_reaching(&self, path: &[u8], inside: Risk) -> Risk {
        if self.inside(path).is_some() { inside } else { Risk::Contents }
    }

    fn change(&self, path: &[u8], risk: Risk) -> Result<(), Error> {
        self.record(path, |recorder, path| recorder.change(path, risk).map(drop))
    }

    fn rename(&self, path: &[u8], risk: Risk) -> Result<(), Error> {
        let holds = |folder: &PathBuf| beneath(path, folder.as_os_str().as_bytes()).is_some();
        if holds(&self.about.workspace) || holds(&self.root) {
            return Err(Error::Foundation(shown(path)));
        }
        self.record(path, |recorder, path| recorder.rename(path, risk))
    }

    fn record(
        &self,
        path: &[u8],
        act: impl FnOnce(&mut Recorder, &[u8]) -> io::Result<()>,
    ) -> Result<(), Error> {
        let Some(relative) = self.inside(path) else { return Ok(()) };
        let refuse = |cause| Error::Keep { path: shown(path), cause };
        if !is_plain(relative) {
            return Err(refuse(io::Error::other("it is not a real path")));
        }
        let mut slot = lock(&self.recorder);
        let recorder = match &mut *slot {
            Some(recorder) => recorder,
            None => slot.insert(self.start().map_err(refuse)?),
        };
        let done = act(recorder, relative);
        recorder.workspace.release();
        done.map_err(refuse)
    }

    fn start(&self) -> io::Result<Recorder> {
        let workspace = Tree::open(&self.about.workspace)?;
        let folder = self.root.join(&self.about.id);
        format::private_folder(&folder)?;
        // Leave nothing half made, so that the next change can try again.
        self.furnish(workspace, &folder).inspect_err(|_| drop(fs::remove_dir_all(&folder)))
    }

    fn furnish(&self, workspace: Tree, folder: &Path) -> io::Result<Recorder> {
        let log = Arc::new(format::private_file(&folder.join(LOG))?);
        log.lock()?;
        format::private_folder(&folder.join(KEPT))?;
        let mut recorder = Recorder::new(workspace, folder, log.clone())?;
        recorder.write(&Header {
            format: VERSION,
            id: self.about.id.clone(),
            name: self.about.name.clone(),
            workspace: Name(self.about.workspace.as_os_str().as_bytes().to_vec()),
            started: meta::clock(ClockId::Realtime),
        })?;
        *lock(&self.log) = Some(log);
        Ok(recorder)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
