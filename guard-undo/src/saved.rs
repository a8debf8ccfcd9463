//! Finds the journal of a run.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use crate::compare::Comparison;
use crate::format::{self, LOG};
use crate::meta::Time;
use crate::originals::Originals;
use crate::path::{beneath, shown};
use crate::{About, Changed, Error, Undone, diff, undo};

/// The journal of a run that changed something.
#[derive(Debug)]
pub struct Saved {
    pub(crate) folder: PathBuf,
    pub(crate) about: About,
}

/// Finds a run by its id, or else the latest journal with that name. `None` if there is no
/// journal: the run changed nothing, or was pruned.
///
/// # Errors
///
/// If the journal cannot be read, or has a newer format.
pub fn find(root: &Path, run: &str) -> Result<Option<Saved>, Error> {
    let is_id = !run.is_empty() && !run.starts_with('.') && !run.contains(['/', '\0']);
    let folder = if is_id && root.join(run).is_dir() {
        root.join(run)
    } else {
        let Some(folder) = latest(root, run).map_err(Error::at(root))? else { return Ok(None) };
        folder
    };
    let Some((header, mut lines)) = format::open_log(&folder)? else { return Ok(None) };
    let first = lines.read::<format::Entry>().map_err(Error::at(&folder))?;
    let workspace = OsStr::from_bytes(&header.workspace.0).into();
    let about = About { id: header.id, name: header.name, workspace };
    Ok(first.map(|_| Saved { folder, about }))
}

fn latest(root: &Path, name: &str) -> io::Result<Option<PathBuf>> {
    let entries = match fs::read_dir(root) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        entries => entries?,
    };
    let named = entries.flatten().filter_map(|entry| {
        let (first, _) = format::first_line(&entry.path()).ok()??;
        // One that cannot be dated has a newer format, which must be said rather than skipped.
        let started = Time::deserialize(&first["started"]).unwrap_or((i64::MAX, 0));
        (first["name"] == name).then(|| (started, entry.path()))
    });
    Ok(named.max().map(|(_, folder)| folder))
}

/// A journal's lock.
pub struct Claim(File);

impl Drop for Claim {
    /// Closing is not enough: a child that another thread has just forked shares the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Takes a journal's lock, unless a run or an undo holds it.
pub fn claim(folder: &Path) -> io::Result<Option<Claim>> {
    let log = File::options().read(true).write(true).open(folder.join(LOG))?;
    match log.try_lock() {
        Ok(()) => Ok(Some(Claim(log))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl Saved {
    /// The run that the journal belongs to.
    pub fn about(&self) -> &About {
        &self.about
    }

    /// Writes a line for each path that is not as it was before the run, and with `patch` the
    /// changes to text files. The run may be live.
    ///
    /// # Errors
    ///
    /// If the journal or the workspace cannot be read, or `out` written.
    pub fn diff(&self, out: &mut dyn Write, patch: bool) -> Result<(), Error> {
        self.changes(patch, &mut |it| write!(out, "{:<9}{}\n{}", it.what, it.text, it.patch))
    }

    /// Gives `out` each line of the [`diff`](Self::diff).
    ///
    /// # Errors
    ///
    /// If the journal or the workspace cannot be read, or `out` fails.
    pub fn changes(
        &self,
        patch: bool,
        out: &mut dyn FnMut(Changed) -> io::Result<()>,
    ) -> Result<(), Error> {
        diff::each(&mut self.compare()?, patch, out).map_err(Error::Output)
    }

    /// Puts back what was at and beneath these absolute paths, or everywhere if there are none.
    /// What was edited or added since the run is left alone, unless `force` is set.
    ///
    /// # Errors
    ///
    /// If the run is live, a path is outside its workspace, or the journal cannot be used. Trouble
    /// with a single path is in the report instead.
    pub fn undo(&self, paths: &[PathBuf], force: bool) -> Result<Undone, Error> {
        let paths: Vec<_> =
            paths.iter().map(|path| self.relative(path)).collect::<Result<_, _>>()?;
        let Some(_lock) = claim(&self.folder).map_err(Error::at(&self.folder))? else {
            return Err(Error::Live(shown(self.about.id.as_bytes())));
        };
        undo::run(&self.folder, self.compare()?, &paths, force).map_err(Error::at(&self.folder))
    }

    fn compare(&self) -> Result<Comparison, Error> {
        let lines = format::open_log(&self.folder)?.ok_or(ErrorKind::NotFound.into());
        let originals = lines.and_then(|(_, lines)| Originals::read(lines));
        Comparison::new(self, &originals.map_err(Error::at(&self.folder))?)
    }

    /// `..` is resolved by name, since the folders may be gone.
    fn relative(&self, path: &Path) -> Result<Vec<u8>, Error> {
        let mut plain = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => drop(plain.pop()),
                part => plain.push(part),
            }
        }
        let plain = plain.as_os_str().as_bytes();
        let relative = beneath(self.about.workspace.as_os_str().as_bytes(), plain);
        relative.map(<[u8]>::to_vec).ok_or_else(|| Error::Outside(shown(plain)))
    }
}
