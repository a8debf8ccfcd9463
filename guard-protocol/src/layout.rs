//! Where the daemon keeps its socket, its pins and its store, and where a user with none does.

use std::fs::{
    DirBuilder, File, Permissions, {self},
};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guard_common::paths::{self, SOCKET_NAME};
use nix::sys::statfs::{NFS_SUPER_MAGIC, statfs};
use nix::unistd::{geteuid, gethostname};

/// How the name of a socket ends at which a user's own daemon listens, and not root's.
const OWN_SOCKET_NAME: &str = "own.guard-control.sock";
/// The files that a daemon for all users locks, and that every daemon of root's does.
pub const DAEMON_LOCK: &str = "daemon.lock";
pub const PINS_LOCK: &str = "pins.lock";

/// The folders of one daemon, and of the embedded daemons that share its store.
#[derive(Clone)]
pub struct Layout {
    /// What does not outlive a boot: sockets, locks and pins.
    pub runtime: PathBuf,
    /// The audit store, and the files of runs whose records are not all in it yet.
    pub state: PathBuf,
    /// Whether they are the user's own, for standalone runs.
    pub is_standalone: bool,
    /// The runtime folder of the other kind, whose embedded daemons may have runs of this user's too.
    pub beside: Option<PathBuf>,
}

impl Layout {
    /// Root's.
    pub fn from_environment() -> Result<Self> {
        let (runtime, state) = match paths::moved()? {
            Some(folder) => (folder.clone(), folder.join("state")),
            None => (paths::RUNTIME.into(), paths::STORE.into()),
        };
        Ok(Self { runtime, state, is_standalone: false, beside: None })
    }

    /// A user's own, in the folder of that user's state.
    pub fn standalone(user_state: &Path) -> Self {
        let mut folder = user_state.join("standalone");
        // Two machines cannot share a store, nor each other's sockets.
        let system = user_state.ancestors().find_map(|it| statfs(it).ok());
        if system.is_some_and(|it| it.filesystem_type() == NFS_SUPER_MAGIC) {
            folder.push(gethostname().unwrap_or_default());
        }
        Self { runtime: folder.clone(), state: folder, is_standalone: true, beside: None }
    }

    /// Whether somebody has set a daemon up here. What `sudo guard run` leaves behind is no such thing.
    pub fn is_set_up(&self) -> bool {
        let has = |name| self.runtime.join(name).exists();
        self.runtime != Path::new(paths::RUNTIME) || has(DAEMON_LOCK) || has("") && !has(PINS_LOCK)
    }

    /// That of the daemon. A standalone process has one of its own, or none.
    pub fn socket(&self) -> PathBuf {
        match self.is_standalone {
            true => self.embedded_socket(std::process::id() as i32),
            false => self.runtime.join(SOCKET_NAME),
        }
    }

    /// The socket of the daemon embedded in the process with this pid.
    pub fn embedded_socket(&self, pid: i32) -> PathBuf {
        if !self.is_standalone {
            return self.runtime.join(format!("{pid}.{SOCKET_NAME}"));
        }
        // Containers that share a home folder have the same pids.
        let [_, namespace] = guard_sys::procfs::own_pid_namespace().unwrap_or_default();
        self.runtime.join(format!("{pid}.{namespace}.{OWN_SOCKET_NAME}"))
    }

    /// The sockets of embedded daemons, alive or not.
    pub fn embedded_sockets(&self) -> Vec<PathBuf> {
        sockets_in(&self.runtime)
    }

    /// Those, and the ones beside them, without [`Self::socket`].
    pub(crate) fn other_sockets(&self) -> Vec<PathBuf> {
        let (all, own) = ([&self.runtime].into_iter().chain(&self.beside), self.socket());
        all.flat_map(|it| sockets_in(it)).filter(|it| *it != own).collect()
    }

    /// Removes the sockets of embedded daemons that were killed.
    pub fn remove_dead_sockets(&self) {
        for socket in self.embedded_sockets() {
            let owner = socket.file_prefix().map(|pid| Path::new("/proc").join(pid));
            let is_deaf = || by_short_path(&socket, |it| UnixStream::connect(it)).is_err();
            if owner.is_some_and(|owner| !owner.exists()) && is_deaf() {
                let _ = fs::remove_file(socket);
            }
        }
    }

    pub fn pins(&self) -> PathBuf {
        self.runtime.join("pins")
    }

    pub fn runs(&self) -> PathBuf {
        self.state.join("runs")
    }

    /// Opens a file to lock. Only root can, so no user can hold a daemon up.
    pub fn lock_file(&self, name: &str) -> io::Result<File> {
        File::options().append(true).create(true).mode(0o600).open(self.runtime.join(name))
    }

    /// Makes the folders, and checks that only root can change those that are root's.
    pub fn create(&self) -> Result<()> {
        if self.is_standalone {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(self.runs());
            return made.with_context(|| format!("cannot make {}", self.state.display()));
        }
        for (folder, mode) in [(&self.runtime, 0o755), (&self.state, 0o700), (&self.runs(), 0o700)]
        {
            let is_new = !folder.exists();
            let made = DirBuilder::new().recursive(true).mode(mode).create(folder);
            made.with_context(|| format!("cannot make {}", folder.display()))?;
            only_root_changes(folder)?;
            if is_new {
                fs::set_permissions(folder, Permissions::from_mode(mode))?;
            }
        }
        Ok(())
    }
}

fn only_root_changes(folder: &Path) -> Result<()> {
    let real = folder.canonicalize()?;
    for above in real.ancestors().chain(folder.ancestors()) {
        let about = above.symlink_metadata()?;
        let sticky = above != real && about.mode() & libc::S_ISVTX != 0;
        ensure!(
            about.uid() == 0 && (about.mode() & 0o022 == 0 || sticky || about.is_symlink()),
            "{} can be changed by others than root, so the guard's state is not safe in {}. \
             Set GUARD_DIR to a folder that only root can change, such as one under /var/lib",
            above.display(),
            folder.display(),
        );
    }
    Ok(())
}

fn sockets_in(folder: &Path) -> Vec<PathBuf> {
    let ending = format!(".{SOCKET_NAME}");
    let all = fs::read_dir(folder).into_iter().flatten().flatten().map(|e| e.path());
    all.filter(|path| path.to_string_lossy().ends_with(&ending)).collect()
}

/// The user who must be the one listening at a socket.
pub fn keeper_of(socket: &Path) -> u32 {
    if socket.to_string_lossy().ends_with(OWN_SOCKET_NAME) { geteuid().as_raw() } else { 0 }
}

/// Uses a socket's path, however deep its folder is. An address holds only 107 bytes.
pub fn by_short_path<T>(socket: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder =
        File::options().read(true).custom_flags(libc::O_PATH).open(socket.with_file_name(""))?;
    let name = socket.file_name().unwrap_or_default();
    act(&Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
}
