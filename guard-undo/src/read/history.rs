//! A journal's log as the checkpoints of each path.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::Path;

use crate::format::{self, About, LogEntry, Opened, Refusal, Risk, v1};
use crate::path::{ancestors, shown};
use crate::state::{self, Millis, State, alike, millis};
use crate::tree::Tree;
use crate::{BOOKKEEPING, Error, Step};

/// For how long after its last heartbeat a crashed run may have gone on writing.
const GRACE: Millis = 500;

/// Which steps of a run are meant.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Span {
    /// All of them.
    #[default]
    Run,
    /// This one alone.
    Step(Step),
    /// This one and all after it.
    From(Step),
}

impl Span {
    pub(crate) fn has(self, step: Step) -> bool {
        match self {
            Span::Run => step != BOOKKEEPING,
            Span::Step(only) => step == only,
            Span::From(first) => step >= first,
        }
    }
}

#[derive(Clone, Debug)]
pub enum After {
    /// The step may still be changing it. No loaded history has this.
    Open,
    /// It changed after a crash.
    Unknown,
    Left(Option<State>),
}

/// One step's change to one path.
#[derive(Debug)]
pub struct Checkpoint {
    pub number: usize,
    pub step: Step,
    /// When it began, and when what it left was noted.
    pub times: [Millis; 2],
    pub risk: Risk,
    /// Whether it was noted for a change in its repository, even if it stayed as it was.
    pub is_context: bool,
    pub before: Option<State>,
    pub after: After,
}

impl Checkpoint {
    /// What the step left, or `None` if nobody knows.
    pub fn left(&self) -> Option<Option<&State>> {
        if let After::Left(state) = &self.after { Some(state.as_ref()) } else { None }
    }

    /// Whether this is there because somebody else has edited or added it since.
    pub fn is_foreign(&self, now: Option<&State>) -> bool {
        now.is_some() && !self.left().is_some_and(|left| alike(left, now))
    }
}

/// A path's checkpoints, oldest first.
#[derive(Debug, Default)]
pub struct Trail {
    pub all: Vec<Checkpoint>,
    /// The number of the earliest that has been undone.
    undone: Option<usize>,
    /// An undo was interrupted while it rewrote the file in place.
    pub is_half_written: bool,
}

impl Trail {
    /// Those that have not been undone.
    pub fn live(&self) -> &[Checkpoint] {
        &self.all[..self.all.partition_point(|it| self.undone.is_none_or(|end| it.number < end))]
    }

    /// The first checkpoint of these steps and the last of all, if the path was absent before the
    /// one and after the other.
    pub fn came_and_went(&self, steps: impl Fn(Step) -> bool) -> Option<[&Checkpoint; 2]> {
        let (first, last) = (self.live().iter().find(|it| steps(it.step))?, self.live().last()?);
        (first.before.is_none() && matches!(last.left(), Some(None))).then_some([first, last])
    }
}

#[derive(Debug, Default)]
pub struct StepRecord {
    pub command: String,
    pub is_own: bool,
    pub refused: Vec<Refusal>,
}

pub struct History {
    pub about: About,
    pub steps: BTreeMap<Step, StepRecord>,
    /// Sorted, so a folder comes before what is in it.
    pub trails: BTreeMap<Vec<u8>, Trail>,
    pub ended: Option<(Millis, String)>,
    /// When the run ended, or last gave a sign of life.
    pub last_alive: Millis,
    pub dropped_until: Option<Step>,
    /// What was worked out while loading. An undo logs it, before its own changes blur it.
    pub unlogged: Vec<LogEntry>,
    /// Where the log ends, unless it has format 1. Then all of it is `unlogged`.
    pub length: Option<u64>,
}

impl History {
    pub fn load(folder: &Path, is_live: bool) -> Result<History, Error> {
        let Opened { about, format, mut lines } = Opened::known(folder)?;
        let mut loader = Loader {
            history: History {
                about,
                steps: BTreeMap::new(),
                trails: BTreeMap::new(),
                ended: None,
                last_alive: format::last_written(folder).map_err(Error::at(folder))? + GRACE,
                dropped_until: None,
                unlogged: Vec::new(),
                length: None,
            },
            trails: HashMap::new(),
            checkpoints: 0,
            is_pruned: false,
        };
        let loaded = (|| {
            if format == 1 {
                let entries = v1::entries(folder, &loader.history.about, lines)?;
                entries.into_iter().try_for_each(|entry| loader.work_out(entry))?;
            } else {
                while let Some(entry) = lines.read()? {
                    loader.add(entry)?;
                }
                loader.history.length = Some(lines.end);
            }
            loader.close(is_live)
        })();
        loaded.map_err(Error::at(folder))?;
        if loader.is_pruned {
            return Err(Error::Pruned(shown(loader.history.about.id.as_bytes())));
        }
        Ok(History { trails: loader.trails.into_iter().collect(), ..loader.history })
    }

    /// Takes out of what this run left whatever a run beside it wrote before that was noted.
    pub fn set_apart(&mut self, other: &History) {
        for (path, theirs) in &other.trails {
            let ours = self.trails.get_mut(path).into_iter().flat_map(|trail| &mut trail.all);
            for checkpoint in ours {
                let [began, settled] = checkpoint.times;
                let is_inside = |it: &&Checkpoint| {
                    it.risk > Risk::Nothing && (began..=settled).contains(&it.times[0])
                };
                if let Some(first) = theirs.all.iter().find(is_inside) {
                    let found = first.before.clone().map(|it| State { contents: 0, ..it });
                    checkpoint.after = After::Left(found);
                }
            }
        }
    }
}

struct Loader {
    history: History,
    trails: HashMap<Vec<u8>, Trail>,
    checkpoints: usize,
    is_pruned: bool,
}

impl Loader {
    fn add(&mut self, entry: LogEntry) -> io::Result<()> {
        let History { about, steps, .. } = &mut self.history;
        match entry {
            LogEntry::Step(step, command, is_own) => {
                let record = steps.entry(step).or_default();
                (record.command, record.is_own) = (command, is_own);
            }
            LogEntry::Refused(step, refusal) => {
                steps.entry(step).or_default().refused.push(refusal)
            }
            LogEntry::Before(step, time, path, risk, before) => {
                steps.entry(step).or_default();
                let trail = self.trails.entry(about.expand(path)?).or_default();
                let (number, times, is_context) =
                    (self.checkpoints, [time; 2], risk == Risk::Nothing);
                self.checkpoints += 1;
                let after = After::Open;
                begin(trail, Checkpoint { number, step, times, risk, is_context, before, after });
            }
            LogEntry::After(time, path, state) => self.end(path, time, After::Left(state))?,
            LogEntry::Unknown(path) => self.end(path, Millis::MAX, After::Unknown)?,
            LogEntry::Dropped(step) => self.history.dropped_until = Some(step),
            LogEntry::Ended(time, how) => {
                (self.history.last_alive, self.history.ended) = (time, Some((time, how)));
            }
            LogEntry::Rewriting(path) => {
                self.trails.entry(about.expand(path)?).or_default().is_half_written = true;
            }
            LogEntry::Undone(path, number) => {
                let trail = self.trails.entry(about.expand(path)?).or_default();
                (trail.undone, trail.is_half_written) = (Some(number), false);
            }
            LogEntry::Pruned => self.is_pruned = true,
        }
        Ok(())
    }

    fn work_out(&mut self, entry: LogEntry) -> io::Result<()> {
        self.history.unlogged.push(entry.clone());
        self.add(entry)
    }

    fn end(&mut self, path: format::Bytes, time: Millis, after: After) -> io::Result<()> {
        let path = self.history.about.expand(path)?;
        let Some(Trail { all, .. }) = self.trails.get_mut(&path) else { return Ok(()) };
        let Some(last) = all.last_mut() else { return Ok(()) };
        (last.times[1], last.after) = (time, after);
        // What came and went within a step is of no interest, and there may be millions of those.
        all.pop_if(|it| !it.is_context && it.before.is_none() && matches!(it.left(), Some(None)));
        if all.is_empty() {
            self.trails.remove(&path);
        }
        Ok(())
    }

    /// Works out what the run left wherever it has not said.
    fn close(&mut self, is_live: bool) -> io::Result<()> {
        let is_open = |it: &Trail| it.all.last().is_some_and(|it| matches!(it.after, After::Open));
        let open = self.trails.iter().filter(|it| is_open(it.1));
        let mut paths: Vec<_> = open.map(|it| it.0.clone()).collect();
        paths.sort_unstable();
        let end = if is_live { state::now() } else { self.history.last_alive };
        let (mut tree, mut arrived) = (Tree::default(), HashSet::new());
        for path in &paths {
            let state = tree.state(path)?;
            let is_later = state.as_ref().filter(|_| !is_live).is_some_and(|state| {
                // Adding to a folder sets both its times, and is no edit of the folder itself.
                let only_entries =
                    state.is_folder() && state.ctime == state.mtime && millis(state.inode.1) <= end;
                millis(state.ctime) > end && !only_entries
                    || ancestors(path).any(|above| arrived.contains(above))
            });
            let name = self.history.about.shorten(path);
            arrived.extend(is_later.then_some(&path[..]));
            self.work_out(if is_later {
                LogEntry::Unknown(name)
            } else {
                LogEntry::After(end, name, state)
            })?;
        }
        if self.history.ended.is_none() && !is_live {
            self.work_out(LogEntry::Ended(end, "cut off".to_owned()))?;
        }
        Ok(())
    }
}

/// A step that comes back to a path goes on with its checkpoint, unless somebody came between.
fn begin(trail: &mut Trail, new: Checkpoint) {
    if let Some(last) = trail.all.last_mut() {
        let is_unbroken = last.left().is_none_or(|left| alike(left, new.before.as_ref()));
        if is_unbroken && last.step == new.step {
            last.risk = last.risk.max(new.risk);
            (last.after, last.is_context) = (After::Open, last.is_context || new.is_context);
            return;
        }
        match (&mut last.after, &new.before) {
            (After::Open, found) => {
                (last.times[1], last.after) = (new.times[0], After::Left(found.clone()));
            }
            (After::Left(Some(left)), Some(found)) if is_unbroken && left.contents == 0 => {
                left.contents = found.contents;
            }
            _ => {}
        }
    }
    trail.all.reserve_exact(usize::from(trail.all.is_empty()));
    trail.all.push(new);
}
