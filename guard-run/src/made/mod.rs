//! What a run has made itself, and so may change or destroy.

mod databases;

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use guard_policy::Change;
use guard_sys::files::{HOLD, through_proc};
use nix::fcntl::OFlag;

pub use self::databases::Databases;
use crate::vault::open_real;

/// A file system's clock can be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const MAX_PATHS: usize = 100_000;

/// The files and folders that it has added where a rule protects the others, each with whether it is `scratch`.
pub struct Additions {
    began: SystemTime,
    paths: Mutex<BTreeMap<PathBuf, bool>>,
}

impl Default for Additions {
    fn default() -> Self {
        Self { began: SystemTime::now() - CLOCK_TICK, paths: Mutex::default() }
    }
}

impl Additions {
    /// Whether the run has made what is at a real path, or would now.
    pub fn claim(&self, path: &Path, change: Change) -> bool {
        let mut all = self.paths.lock().unwrap();
        if all.len() < MAX_PATHS && path.symlink_metadata().is_err() {
            all.insert(path.into(), change == Change::Scratch);
        }
        drop(all);
        self.has(path)
    }

    /// Notes that it has just made a file.
    pub fn note(&self, path: &Path) {
        self.paths.lock().unwrap().insert(path.into(), false);
    }

    /// Whether it has claimed this path. Something older may have been moved there since.
    pub fn has(&self, path: &Path) -> bool {
        self.paths.lock().unwrap().contains_key(path) && !self.is_older(path)
    }

    /// A move keeps a file's mtime, which stands in where a file system has no birth times.
    fn is_older(&self, path: &Path) -> bool {
        let born = path.symlink_metadata().and_then(|it| it.created().or_else(|_| it.modified()));
        born.is_ok_and(|it| it < self.began)
    }

    /// Follows what is in a folder that has been renamed. Only what is still protected stays scratch.
    pub(crate) fn moved(&self, from: &Path, to: &Path, is_protected: &dyn Fn(&Path) -> bool) {
        let all = &mut *self.paths.lock().unwrap();
        let beneath = all.range(from.to_owned()..).skip_while(|it| it.0 == from);
        let moved = beneath.map_while(|it| Some((to.join(it.0.strip_prefix(from).ok()?), *it.1)));
        all.extend(Vec::from_iter(moved.filter(|it| !it.1 || is_protected(&it.0))));
    }

    /// Call it once the run's processes are gone. Returns what could not be removed.
    pub(crate) fn remove_scratch(&self) -> Vec<PathBuf> {
        let scratch = std::mem::take(&mut *self.paths.lock().unwrap())
            .into_iter()
            .filter(|it| it.1 && !self.is_older(&it.0));
        scratch
            .map(|it| it.0)
            .filter(|it| remove(it).is_err() && it.symlink_metadata().is_ok())
            .collect()
    }
}

fn remove(path: &Path) -> std::io::Result<()> {
    let mut unlocked = crate::settings::Unlocked::default();
    unlocked.reach(&path.with_file_name(""));
    let folder = open_real(&path.with_file_name(""), HOLD | OFlag::O_DIRECTORY)?;
    let path = Path::new(&through_proc(&folder)).join(path.file_name().unwrap_or_default());
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    // Go makes its modules read-only.
    fs::remove_dir_all(&path).or_else(|_| {
        make_writable(&path);
        fs::remove_dir_all(&path)
    })
}

fn make_writable(folder: &Path) {
    let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|it| it.file_type().is_ok_and(|it| it.is_dir()))
        .for_each(|it| make_writable(&it.path()));
}
