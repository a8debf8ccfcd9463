//! A worker's umask and working folder, which stand in for its caller's.

use std::cell::Cell;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Mutex, MutexGuard};

use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::{Mode, umask};
use nix::unistd::fchdir;

use crate::held::HOLD;

thread_local! {
    static IS_OWN: Cell<bool> = const { Cell::new(false) };
}

/// The use of them for one operation. They are put back when this is dropped.
pub struct FsState {
    /// Where all threads share them: the turn at them, and the umask before.
    shared: Option<(MutexGuard<'static, ()>, Mode)>,
    former_folder: Option<OwnedFd>,
    mask: Mode,
}

impl FsState {
    /// Gives this thread its own, unless that is refused, as by Docker's default filter.
    pub fn make_own() {
        IS_OWN.set(unshare(CloneFlags::CLONE_FS).is_ok());
    }

    pub(super) fn with_umask(mask: Mode) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = (!IS_OWN.get()).then(|| TURN.lock().unwrap());
        // The supervisor's other threads make files too, and must keep the owner's rights to them.
        let shared = turn.map(|turn| (turn, umask(mask - Mode::S_IRWXU)));
        if shared.is_none() {
            umask(mask);
        }
        Self { shared, former_folder: None, mask }
    }

    /// The mode with which to make a file.
    pub fn mode(&self, asked: Mode) -> Mode {
        if self.shared.is_some() { asked - (self.mask & Mode::S_IRWXU) } else { asked }
    }

    /// For `bind`, which takes neither a folder nor a mode.
    pub fn enter(&mut self, folder: impl AsFd) -> nix::Result<()> {
        if self.former_folder.is_none() {
            self.former_folder =
                Some(nix::fcntl::open("/proc/thread-self/cwd", HOLD, Mode::empty())?);
        }
        umask(self.mask);
        fchdir(folder)
    }
}

impl Drop for FsState {
    fn drop(&mut self) {
        self.former_folder.iter().for_each(|it| _ = fchdir(it));
        self.shared.iter().for_each(|it| _ = umask(it.1));
    }
}
