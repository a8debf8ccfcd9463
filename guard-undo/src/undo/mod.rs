//! Takes steps back.

mod report;
mod repository;
mod rescue;
mod restore;
mod settings;
mod stash;

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use self::report::Outcome;
pub use self::report::Undone;
use self::restore::Restorer;
use crate::Step;
use crate::git::pointed_at;
use crate::path::beneath;
use crate::read::compare::{Comparison, Difference, Obstacle, Selection};
use crate::read::history::{History, Span};
use crate::read::kept::Files;
use crate::read::repositories::Repositories;

/// Is told what an undo does as it goes.
pub trait Observer {
    /// So many of so many paths have been dealt with.
    fn progress(&mut self, _done: usize, _total: usize) {}

    /// This path is about to be put back, with `by_the_run` to what the run itself wrote or made.
    fn restoring(&mut self, _path: &Path, _by_the_run: bool) {}
}

impl Observer for () {}

/// `log` is the journal's, locked and open for appending. Without it, nothing is changed.
pub fn run(
    (history, journal): (&History, &Path),
    log: Option<&File>,
    selection: &Selection,
    observer: &mut dyn Observer,
) -> io::Result<Undone> {
    let mut comparison = Comparison { history, files: Files::new(journal) };
    let repositories = Repositories::find(history, journal, &mut comparison.files.tree);
    let mut all = comparison.differences(repositories.working_files(), selection)?;
    let mut restorer = Restorer::new(comparison, journal, log, selection, observer);

    let mut held: Vec<&[u8]> = Vec::new();
    for repository in &repositories.all {
        let is_inside = selection.paths.iter().any(|it| beneath(repository.folder, it).is_some());
        let is_meant = |it: &(&[u8], _)| selection.covers(it.0);
        if selection.covers(repository.folder) || is_inside && repository.files.iter().any(is_meant)
        {
            let holds_one = held.iter().any(|it| beneath(repository.folder, it).is_some());
            match repository::undo(repository, &mut restorer, selection.span, holds_one)? {
                Some(mut whole) => all.append(&mut whole),
                None => held.push(repository.folder),
            }
            let is_held = held.last() == Some(&repository.folder);
            let files = &mut restorer.comparison.files;
            settings::keep_needed(repository, files, &mut all, is_held);
        }
    }
    // A worktree or a submodule whose history stays keeps the file that leads there.
    let tree = &mut restorer.comparison.files.tree;
    all.retain(|one| {
        let is_pointer = one.was.is_none() && one.path.ends_with(b"/.git");
        let folder = is_pointer.then(|| pointed_at(tree, &one.path)).flatten();
        !folder.is_some_and(|folder| held.iter().any(|it| beneath(it, &folder).is_some()))
    });
    for path in &selection.paths {
        let is_known = history.trails.keys().any(|known| beneath(path, known).is_some());
        if !is_known && !restorer.comparison.files.tree.has(path) {
            let error = io::Error::other("the run did not change this path");
            restorer.report.add(path, Outcome::Failed(error));
        }
    }
    restorer.comparison.add_strangers(&mut all, selection.force)?;
    // Build outputs would otherwise keep nearly every step from being undone in full.
    let is_ignored = |it: &mut Difference| {
        it.obstacle == Some(Obstacle::NoCheckpoint) && !selection.paths.contains(&it.path)
    };
    restorer.report.ignored = all.extract_if(.., is_ignored).count();
    restorer.report.taken_away = taken_away(&repositories, selection);
    restorer.apply(&all)?;
    let is_whole = selection.paths.is_empty() && !matches!(selection.span, Span::Step(_));
    if is_whole && restorer.report.is_complete() {
        mark_transient(&repositories, selection.span, &mut restorer);
    }
    Ok(restorer.finish())
}

/// For one step alone, the later steps that moved or deleted what it added.
fn taken_away(repositories: &Repositories, selection: &Selection) -> BTreeSet<Step> {
    let Span::Step(step) = selection.span else { return BTreeSet::new() };
    let covered = repositories.working_files().filter(|it| selection.covers(it.0));
    let takers = covered.filter_map(|(_, trail)| {
        let [own, last] = trail.came_and_went(|it| it == step)?;
        (last.step > step && matches!(own.left(), Some(Some(_)))).then_some(last.step)
    });
    takers.collect()
}

/// A path that came and went within the span needs no work, and is undone with the rest.
fn mark_transient(repositories: &Repositories, span: Span, restorer: &mut Restorer) {
    let tree = &mut restorer.comparison.files.tree;
    let transient = Vec::from_iter(repositories.working_files().filter_map(|(path, trail)| {
        let [first, _] = trail.came_and_went(|it| span.has(it))?;
        (!tree.has(path)).then_some((path, first.number))
    }));
    restorer.mark(transient.into_iter());
}
