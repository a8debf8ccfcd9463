//! The journal of one run, as a person uses it.

pub mod store;

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::format::{self, About, LOG, LogEntry, Opened, push_line};
use crate::path::{beneath, bytes, overlap, shown, without_dots};
use crate::read::compare::{Comparison, Selection};
use crate::read::diff::{Changed, Delta, describe};
use crate::read::history::{History, Span};
use crate::read::kept::Files;
use crate::read::repositories::Repositories;
use crate::read::timeline::{Timeline, step_diff, timeline};
use crate::undo::{self, Observer, Undone};
use crate::{Error, Step, contents, files, list};

/// The journal of a run, live or not.
#[derive(Clone, Debug)]
pub struct Saved {
    /// Its real path.
    pub(crate) folder: PathBuf,
    pub(crate) about: About,
}

/// What to undo.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Which steps.
    pub span: Span,
    /// Only what is at and beneath these absolute paths, if there are any.
    pub paths: Vec<PathBuf>,
    /// Whether to replace what others have edited or added since.
    pub force: bool,
    /// Whether to change nothing, and say what would happen.
    pub dry_run: bool,
}

/// A journal's log, locked and open for appending.
pub struct Claim(File);

impl Drop for Claim {
    /// Closing is not enough: a child that another thread has just forked shares the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Takes a journal's lock, unless a run or an undo holds it.
pub fn claim(folder: &Path) -> io::Result<Option<Claim>> {
    let log = File::options().append(true).open(folder.join(LOG))?;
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

    /// A number that changes whenever the run or an undo adds to the journal.
    pub fn version(&self) -> u64 {
        self.folder.join(LOG).metadata().map_or(0, |it| it.len())
    }

    /// Whether the run is still going, or is being undone.
    pub fn is_live(&self) -> bool {
        matches!(claim(&self.folder), Ok(None))
    }

    /// The other runs whose workspace is this one's, holds it, or lies in it.
    pub fn neighbours(&self) -> Vec<Saved> {
        let mut all = self.folder.parent().and_then(|root| list(root).ok()).unwrap_or_default();
        let workspace = bytes(&self.about.workspace);
        all.retain(|it| it.folder != self.folder && overlap(workspace, bytes(&it.about.workspace)));
        all
    }

    /// What each of its steps did.
    ///
    /// # Errors
    ///
    /// If the journal cannot be read.
    pub fn timeline(&self) -> Result<Timeline, Error> {
        let history = History::load(&self.folder, self.is_live())?;
        let mut files = Files::new(&self.folder);
        let repositories = Repositories::find(&history, &self.folder, &mut files.tree);
        timeline(&history, &mut files, &repositories).map_err(Error::at(&self.folder))
    }

    /// Gives `out` a line for each path that is not as it was before the run, or that one step
    /// changed, and with `patch` the changes to text files. The run may be live.
    ///
    /// # Errors
    ///
    /// If the journal cannot be read, or `out` fails.
    pub fn diff(
        &self,
        step: Option<Step>,
        paths: &[PathBuf],
        patch: bool,
        out: &mut dyn FnMut(Changed) -> io::Result<()>,
    ) -> Result<(), Error> {
        let span = step.map_or(Span::Run, Span::Step);
        let history = self.history(self.is_live(), span)?;
        let selection = Selection { span, paths: plain(paths), force: true };
        let mut comparison = Comparison { history: &history, files: Files::new(&self.folder) };
        let repositories = Repositories::find(&history, &self.folder, &mut comparison.files.tree);
        let workspace = bytes(&self.about.workspace);
        if let Some(step) = step {
            let trails = repositories.working_files().filter(|it| selection.covers(it.0));
            step_diff((workspace, &mut comparison.files), trails, (step, patch), out)
        } else {
            let mut all = (comparison.differences(repositories.working_files(), &selection))
                .map_err(Error::at(&self.about.workspace))?;
            comparison.add_strangers(&mut all, false).map_err(Error::at(&self.about.workspace))?;
            all.retain(|one| repositories.all.iter().all(|it| it.folder != one.path));
            let deltas: Vec<_> = all.iter().map(Delta::from).collect();
            describe((workspace, &mut comparison.files), &deltas, patch, out)
        }
        .map_err(Error::Output)?;
        for repository in repositories.all.iter().rev().filter(|it| selection.covers(it.folder)) {
            let stretch = match step {
                Some(step) => repository.by_step().remove(&step).unwrap_or_default(),
                None => repository.stretch(span),
            };
            let lines = repository.changes(&mut comparison.files, &stretch);
            lines.into_iter().try_for_each(&mut *out).map_err(Error::Output)?;
        }
        Ok(())
    }

    /// Takes steps back. What anybody else has edited or added is left alone, unless it is forced.
    ///
    /// # Errors
    ///
    /// If the run is live, or the journal cannot be used. Trouble with a single path is in the
    /// report instead.
    pub fn undo(&self, request: &Request, observer: &mut dyn Observer) -> Result<Undone, Error> {
        let in_journal = Error::at(&self.folder);
        let mut claimed = claim(&self.folder).map_err(&in_journal)?;
        if claimed.is_none() && !request.dry_run {
            return Err(Error::Live(shown(self.about.id.as_bytes())));
        }
        let history = self.history(claimed.is_none(), request.span)?;
        let log = claimed.as_mut().filter(|_| !request.dry_run);
        let log = log.map(|log| self.complete(log, &history).map(|()| &log.0));
        let selection =
            Selection { span: request.span, paths: plain(&request.paths), force: request.force };
        undo::run(
            (&history, &self.folder),
            log.transpose().map_err(&in_journal)?,
            &selection,
            observer,
        )
        .map_err(in_journal)
    }

    /// Whether the run changed anything at or beneath this absolute path.
    pub fn has_changed(&self, path: &Path) -> bool {
        let history = History::load(&self.folder, true);
        history.is_ok_and(|it| it.trails.keys().any(|known| beneath(bytes(path), known).is_some()))
    }

    /// A way to read what a file held before the run: nothing, if it was not there, is not kept
    /// or has more than `limit` bytes. It gives `None` for a path that the run never touched.
    ///
    /// # Errors
    ///
    /// If the journal cannot be read.
    pub fn first_originals(&self, limit: u64) -> Result<impl Fn(&Path) -> Option<Vec<u8>>, Error> {
        let history = History::load(&self.folder, true)?;
        Ok(move |path: &Path| {
            let original = history.trails.get(bytes(path))?.all.first()?.before.as_ref();
            let file = original.and_then(|it| Files::new(&self.folder).open(bytes(path), it).ok());
            Some(file.and_then(|file| contents::read(&file, limit)).unwrap_or_default())
        })
    }

    fn history(&self, is_live: bool, span: Span) -> Result<History, Error> {
        Opened::known(&self.folder)?;
        if self.about.no_undo {
            return Err(Error::NoUndo(shown(self.about.id.as_bytes())));
        }
        let mut history = History::load(&self.folder, is_live)?;
        if let Span::Step(step) | Span::From(step) = span
            && (step == crate::BOOKKEEPING || !history.steps.contains_key(&step))
        {
            return Err(Error::NoStep(step));
        }
        for other in self.neighbours() {
            let is_beside = other.about.started <= history.last_alive
                && format::last_written(&other.folder).is_ok_and(|it| it >= self.about.started);
            let theirs = is_beside.then(|| History::load(&other.folder, true).ok()).flatten();
            theirs.iter().for_each(|it| history.set_apart(it));
        }
        Ok(history)
    }

    /// Logs what was worked out while loading. A journal of format 1 is migrated here.
    fn complete(&self, log: &mut Claim, history: &History) -> io::Result<()> {
        let mut lines = Vec::new();
        if history.length.is_none() {
            push_line(&mut lines, &self.about.header());
        }
        history.unlogged.iter().for_each(|entry: &LogEntry| push_line(&mut lines, entry));
        match history.length {
            Some(length) => log.0.set_len(length).and_then(|()| log.0.write_all(&lines)),
            None => files::publish(&self.folder.join(LOG), |out| out.write_all(&lines))
                .map(|new| *log = Claim(new)),
        }
    }
}

fn plain(paths: &[PathBuf]) -> Vec<Vec<u8>> {
    paths.iter().map(|path| bytes(&without_dots(path)).to_vec()).collect()
}
