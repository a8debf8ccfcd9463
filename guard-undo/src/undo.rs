//! Puts originals back: first clears away, deepest first, then rebuilds from the top.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::mem;
use std::path::Path;

use rustix::fs::{self, AtFlags, OFlags};

use crate::compare::{Comparison, Difference};
use crate::format::{self, Name, SIZE, UNDONE, link_name};
use crate::meta::{Inode, Kind, Meta, alike};
use crate::originals::Original;
use crate::path::{ancestors, beneath, split};
use crate::report::{Outcome, Undone};
use crate::stash::{self, Stash};
use crate::{contents, path};

struct Undo {
    state: Comparison,
    stash: Stash,
    force: bool,
    /// Originals that are on their way back from a link in the journal.
    returning: HashSet<Inode>,
    /// Where files with several names have been put back.
    restored: HashMap<u64, Vec<u8>>,
    /// A name for each file in the workspace, once one had to be looked for.
    names: Option<HashMap<Inode, Vec<u8>>>,
}

pub fn run(
    journal: &Path,
    mut state: Comparison,
    paths: &[Vec<u8>],
    force: bool,
) -> io::Result<Undone> {
    if state.inferred {
        state.ending.write(journal)?;
    }
    let (chosen, others): (Vec<_>, Vec<_>) =
        mem::take(&mut state.differences).into_iter().partition(|one| is_chosen(one, paths));
    let mut report = Undone::default();
    for path in paths.iter().filter(|path| !path.is_empty()) {
        let matched = chosen.iter().any(|one| beneath(path, &one.path).is_some());
        if !matched && !state.undone.contains(path) && state.workspace.meta(path)?.is_none() {
            report.add(path, Outcome::Failed(io::Error::other("the run did not change this path")));
        }
    }
    let originals = chosen.iter().filter(|one| !one.edited).filter_map(|one| one.was.as_ref());
    let returning =
        originals.filter(|was| state.kept.link(was).is_some() && !state.kept.has_copy(was));
    let mut undo = Undo {
        returning: returning.map(|was| was.meta.inode).collect(),
        state,
        stash: Stash::new(journal),
        force,
        restored: HashMap::new(),
        names: None,
    };
    let outcomes = undo.apply(&chosen);

    let mut waiting: HashSet<_> =
        others.iter().filter_map(|one| Some(one.was.as_ref()?.number)).collect();
    for (one, outcome) in chosen.iter().zip(outcomes) {
        match outcome {
            Outcome::Restored | Outcome::Removed => {
                undo.state.undone.insert(one.path.clone());
            }
            _ => waiting.extend(one.was.as_ref().map(|was| was.number)),
        }
        report.add(&one.path, outcome);
    }
    format::publish(&journal.join(UNDONE), |out| {
        let mut paths = undo.state.undone.iter();
        paths.try_for_each(|path| out.write_all(&format::line(&Name(path.clone()))?))
    })?;
    // A file that is back must not keep a second name in the journal. Most have none to remove.
    for was in chosen.iter().filter_map(|one| one.was.as_ref()) {
        if !waiting.contains(&was.number) {
            let _ = undo.state.kept.0.remove(&link_name(was.number), Kind::File);
        }
    }
    let _ = std::fs::remove_file(journal.join(SIZE));
    report.replaced = undo.stash.used();
    Ok(report)
}

/// Whether it was asked for, or is a missing folder above something that was.
fn is_chosen(one: &Difference, paths: &[Vec<u8>]) -> bool {
    let is_missing =
        !one.attributes_only && one.was.as_ref().is_some_and(|was| was.meta.is_folder());
    let covers = |path: &Vec<u8>| {
        beneath(path, &one.path).is_some() || is_missing && beneath(&one.path, path).is_some()
    };
    paths.is_empty() || paths.iter().any(covers)
}

impl Undo {
    fn apply(&mut self, chosen: &[Difference]) -> Vec<Outcome> {
        let mut outcomes: Vec<_> = (chosen.iter().rev())
            .map(|one| self.clear(one).unwrap_or_else(Outcome::Failed))
            .collect();
        outcomes.reverse();
        // A folder gets its mode last, since that may close it.
        type Step = fn(&mut Undo, &Difference, &Original) -> io::Result<()>;
        let rebuild = (0..chosen.len()).map(|index| (index, Undo::rebuild as Step));
        let close = (0..chosen.len()).rev().map(|index| (index, Undo::close as Step));
        for (index, step) in rebuild.chain(close) {
            if let (Outcome::Restored, Some(was)) = (&outcomes[index], &chosen[index].was)
                && let Err(error) = step(self, &chosen[index], was)
            {
                outcomes[index] = Outcome::Failed(error);
            }
        }
        outcomes
    }

    /// Takes away what is in the original's way. `Restored` means that it can now be rebuilt.
    fn clear(&mut self, one: &Difference) -> io::Result<Outcome> {
        let now = self.state.workspace.meta(&one.path)?;
        if !self.force && (one.edited || !alike(now.as_ref(), one.now.as_ref())) {
            return Ok(Outcome::Edited);
        }
        if one.attributes_only {
            return Ok(Outcome::Restored);
        }
        if let Some(was) = one.was.as_ref().filter(|was| was.meta.kind == Kind::File) {
            if !self.state.kept.has(was) {
                return Err(io::Error::other("it was removed after the run, which kept no copy"));
            }
            if is_shared_original(was, now.as_ref()) {
                return Ok(Outcome::Restored);
            }
        }
        if let Some(now) = now {
            // A file that was only moved is in the journal already.
            let in_journal = !one.edited && self.returning.contains(&now.inode);
            let cleared = match in_journal {
                true => self.state.workspace.remove(&one.path, now.kind),
                false => self.stash.take(&mut self.state.workspace, &one.path, &now),
            };
            match cleared {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                    return Ok(Outcome::Occupied);
                }
                cleared => cleared?,
            }
        }
        Ok(if one.was.is_some() { Outcome::Restored } else { Outcome::Removed })
    }

    fn rebuild(&mut self, one: &Difference, was: &Original) -> io::Result<()> {
        let (path, meta) = (&one.path[..], &was.meta);
        if !one.attributes_only {
            self.find_room(path)?;
            match meta.kind {
                Kind::File => self.rebuild_file(one, was)?,
                _ => stash::make(&mut self.state.workspace, path, meta)?,
            }
        }
        if meta.is_folder() {
            return Ok(());
        }
        self.state.workspace.set_mode(path, meta.mode)?;
        // Contents that were edited since, and stay, must not look old.
        let stays_edited = one.edited && (one.attributes_only || self.state.kept.is_spoiled(was));
        match self.state.workspace.meta(path)? {
            Some(now) if stays_edited || now.mtime == meta.mtime => Ok(()),
            _ => self.state.workspace.set_mtime(path, meta.mtime),
        }
    }

    fn close(&mut self, one: &Difference, was: &Original) -> io::Result<()> {
        match was.meta.kind {
            Kind::Folder => self.state.workspace.set_mode(&one.path, was.meta.mode),
            _ => Ok(()),
        }
    }

    /// Checks that the path's folder is there. Force makes those that were removed after the run.
    fn find_room(&mut self, path: &[u8]) -> io::Result<()> {
        let workspace = &mut self.state.workspace;
        let missing: Vec<_> =
            ancestors(path).take_while(|above| workspace.folder(above).is_err()).collect();
        match missing.last() {
            Some(top) if !self.force => {
                Err(io::Error::other(format!("{} is no longer a folder", path::shown(top))))
            }
            _ => missing.into_iter().rev().try_for_each(|above| workspace.make_folder(above)),
        }
    }

    fn rebuild_file(&mut self, one: &Difference, was: &Original) -> io::Result<()> {
        let path = &one.path[..];
        if was.meta.links == 1 {
            // If the inode still has a name somewhere, linking would tie the two together.
            let alone = self.state.kept.link(was).is_some_and(|link| link.links == 1);
            if alone && !self.state.kept.has_copy(was) && self.link_kept(path, was).is_ok() {
                return Ok(());
            }
            return self.copy_kept(path, was);
        }
        let in_place = is_shared_original(was, one.now.as_ref());
        if in_place || self.rejoin(path, was) {
            self.rewrite(path, was, in_place)?;
        } else {
            self.copy_kept(path, was)?;
        }
        self.restored.insert(was.number, path.to_vec());
        Ok(())
    }

    fn link_kept(&mut self, path: &[u8], was: &Original) -> io::Result<()> {
        let (kept, link) = (self.state.kept.0.root(), link_name(was.number));
        self.state
            .workspace
            .at(path, |at, name| fs::linkat(kept, &link, at, name, AtFlags::empty()))
    }

    fn copy_kept(&mut self, path: &[u8], was: &Original) -> io::Result<()> {
        let from = self.state.kept.open(was)?;
        contents::copy(&from, &self.state.workspace.create(path)?)
            .inspect_err(|_| drop(self.state.workspace.remove(path, Kind::File)))
    }

    /// Makes the path a name of a file that had several, if that file can be found.
    fn rejoin(&mut self, path: &[u8], was: &Original) -> bool {
        let other = match self.restored.get(&was.number).cloned() {
            Some(other) => Some(other),
            None if self.link_kept(path, was).is_ok() => return true,
            None => self.name_of(was.meta.inode),
        };
        let Some(other) = other else { return false };
        let (workspace, (above, old)) = (&mut self.state.workspace, split(&other));
        // Looking at it unlocks its folder.
        let from = workspace.meta(&other).and_then(|_| workspace.folder(above));
        from.and_then(|from| {
            workspace.at(path, |at, name| fs::linkat(&from, old, at, name, AtFlags::empty()))
        })
        .is_ok()
    }

    fn name_of(&mut self, inode: Inode) -> Option<Vec<u8>> {
        let names = self.names.get_or_insert_with(|| {
            let mut names = HashMap::new();
            // What is not found comes back as a file of its own.
            let _ = self.state.workspace.walk(b"", |path, meta| {
                names.extend((meta.kind == Kind::File).then(|| (meta.inode, path.to_vec())));
                Ok(())
            });
            names
        });
        names.get(&inode).cloned()
    }

    /// Restores a file with several names in place, so that all of them see it.
    fn rewrite(&mut self, path: &[u8], was: &Original, was_checked: bool) -> io::Result<()> {
        let now = self.state.workspace.meta(path)?.ok_or(ErrorKind::NotFound)?;
        if self.state.same_contents(path, was)? {
            return Ok(());
        }
        if !was_checked && !self.force && now.mtime > self.state.ending.time {
            // It was edited since under another name, which stays as it is.
            self.state.workspace.remove(path, Kind::File)?;
            return self.copy_kept(path, was);
        }
        self.stash.copy(&mut self.state.workspace, path, &now)?;
        let from = self.state.kept.open(was)?;
        contents::copy(&from, &self.state.workspace.file(path, OFlags::WRONLY | OFlags::TRUNC)?)
    }
}

/// Whether the original had several names and is still at this one.
fn is_shared_original(was: &Original, now: Option<&Meta>) -> bool {
    was.meta.links > 1
        && now.is_some_and(|now| now.kind == Kind::File && now.inode == was.meta.inode)
}
