//! Removes old journals.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::Error;
use crate::format::{self, LOG, Lines, REPLACED, SIZE};
use crate::saved::claim;
use crate::tree::Tree;

/// A file in the root, whose mtime is when pruning last began.
const STAMP: &str = ".pruned";
/// A run prunes if none has for this long, or if it has itself kept this many bytes.
const DUE: (Duration, u64) = (Duration::from_secs(3600), 16 << 20);

/// How much is kept.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// For how long after its run, or its last undo, a journal stays. 14 days by default.
    pub age: Duration,
    /// How much the journals of finished runs may hold together. 5 GiB by default.
    pub bytes: u64,
}

impl Default for Retention {
    fn default() -> Retention {
        Retention { age: Duration::from_secs(14 * 24 * 3600), bytes: 5 << 30 }
    }
}

/// Removes the oldest journals until the rest are within the limits. Spares the newest, those of
/// live runs and those that it cannot read, such as ones in a newer format.
///
/// # Errors
///
/// If `root` cannot be listed, or a journal removed. The others are still pruned.
pub fn prune(root: &Path, retention: Retention) -> Result<(), Error> {
    let entries = match fs::read_dir(root) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries.map_err(Error::at(root))?,
    };
    let mut journals: Vec<_> = entries.flatten().filter_map(|entry| dated(entry.path())).collect();
    journals.sort_by_key(|&(used, _)| Reverse(used));
    let (mut total, mut result) = (0, Ok(()));
    for (index, (used, folder)) in journals.iter().enumerate() {
        let Ok(Some(_lock)) = claim(folder) else { continue };
        total += size(folder).unwrap_or(0);
        if index > 0 && (total > retention.bytes || age(*used) > retention.age) {
            result = result.and(remove(folder).map_err(Error::at(folder)));
        }
    }
    result
}

/// Prunes with the defaults, unless that was done lately. Failing is no reason to fail a run.
pub fn when_due(root: &Path, added: u64) {
    let stamp = root.join(STAMP);
    if added >= DUE.1 || modified(&stamp).is_none_or(|last| age(last) > DUE.0) {
        let _ = format::private_file(&stamp);
        let all = Retention::default();
        let _ = prune(root, Retention { bytes: all.bytes.saturating_sub(added), ..all });
    }
}

pub fn note_size(folder: &Path, bytes: u64) -> io::Result<()> {
    format::publish(&folder.join(SIZE), |out| writeln!(out, "{bytes}"))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|meta| meta.modified()).ok()
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

/// When a journal was last used, if the folder is one that this version can read.
fn dated(folder: PathBuf) -> Option<(SystemTime, PathBuf)> {
    format::open_log(&folder).ok()??;
    Some((modified(&folder.join(LOG)).max(modified(&folder.join(REPLACED)))?, folder))
}

fn size(folder: &Path) -> io::Result<u64> {
    if let Some(mut lines) = Lines::open(&folder.join(SIZE))?
        && let Some(bytes) = lines.read()?
    {
        return Ok(bytes);
    }
    let mut bytes = 0;
    Tree::open(&folder.canonicalize()?)?.walk(b"", |_, meta| {
        bytes += meta.size;
        Ok(())
    })?;
    note_size(folder, bytes).map(|()| bytes)
}

/// The originals go first and at once, so that a journal that is half removed cannot be undone,
/// and the log goes last, so that it is pruned again.
fn remove(folder: &Path) -> io::Result<()> {
    let unless_gone = |done: io::Result<()>| match done {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        done => done,
    };
    let going = folder.join("going");
    unless_gone(fs::rename(folder.join(format::KEPT), &going))?;
    unless_gone(fs::remove_dir_all(going))?;
    unless_gone(fs::remove_dir_all(folder.join(REPLACED)))?;
    fs::remove_dir_all(folder)
}
