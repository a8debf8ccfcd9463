//! The read patterns in a trie that starts at the file and ends at the root.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Files, Override};
use crate::matcher::{NodeId, ROOT, Rank, Role, UNLIFTED};
use crate::pattern::{Glob, Segment};
use crate::{Access, Policy};

/// A pattern covers all beneath what it matches, so these two may start at any name. The second
/// has the patterns for folders only, and is not active at the name of a file.
pub const ANYWHERE: usize = 0;
pub const AT_FOLDERS: usize = 1;
/// These have the patterns that cover nothing beneath, and start only at the first name.
pub const AT_THE_FILE: usize = 2;
pub const AT_THE_FOLDER: usize = 3;
/// Leads to [`AT_FOLDERS`] after the first name.
pub const PAST_THE_FILE: usize = 4;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Symbol {
    Name(Box<[u8]>),
    Glob(Glob),
}

#[derive(Default)]
pub struct Node {
    pub stays: bool,
    pub star: Option<usize>,
    pub descent: Option<usize>,
    pub candidates: Vec<Candidate>,
    /// The lists of exceptions that have a pattern ending here.
    pub lifts: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    /// Among the overrides and then the policy's rules.
    pub rank: Rank,
    pub exceptions: Option<u32>,
    /// The facts that it depends on, and which of those must be true.
    pub facts: [u64; 2],
    /// The label that it sets, as a fact, or 0.
    pub label: u32,
}

#[derive(Default)]
pub struct Reversed {
    pub nodes: Vec<Node>,
    /// Each symbol, with its number.
    pub symbols: FxHashMap<Symbol, usize>,
    /// From a node and a symbol's number to a node.
    pub edges: FxHashMap<(usize, usize), usize>,
}

impl Reversed {
    pub fn new(policy: &Policy, overrides: &[Override]) -> Self {
        let mut this = Self::default();
        this.nodes.resize_with(PAST_THE_FILE + 1, Node::default);
        this.nodes[ANYWHERE].stays = true;
        this.nodes[AT_FOLDERS].stays = true;
        this.nodes[PAST_THE_FILE].star = Some(AT_FOLDERS);
        // The overrides' lists of exceptions come first, as their ranks do.
        let shift = overrides.len() as u32;
        for (rank, it) in (0..).zip(overrides) {
            this.add_override(rank, it);
        }

        let lists = policy.paths.lists_for(Access::Read);
        let (mut path, mut waiting) = (Vec::new(), vec![(0, None::<Segment>, ROOT)]);
        while let Some((depth, step, id)) = waiting.pop() {
            path.truncate(depth);
            path.extend(step);
            this.add_marks(policy, (id, &path), &lists, shift);
            waiting.extend(
                policy
                    .paths
                    .node(id)
                    .children()
                    .map(|(step, child)| (path.len(), Some(step), child)),
            );
        }
        for node in &mut this.nodes {
            node.candidates.sort_unstable();
            node.candidates.dedup();
            node.lifts.sort_unstable();
            node.lifts.dedup();
        }
        this
    }

    fn add_marks(
        &mut self,
        policy: &Policy,
        (id, path): (NodeId, &[Segment]),
        lists: &FxHashSet<u32>,
        shift: u32,
    ) {
        for mark in &policy.paths.node(id).marks {
            let start = match mark.is_dir {
                None => ANYWHERE,
                Some(true) if mark.descends => AT_FOLDERS,
                Some(true) => AT_THE_FOLDER,
                Some(false) => AT_THE_FILE,
            };
            let exceptions = match mark.role {
                Role::Lifts(list) if !lists.contains(&list) => continue,
                Role::Lifts(list) => {
                    self.end_of(start, path).lifts.push(list + shift);
                    continue;
                }
                _ if !mark.accesses.contains(Access::Read) => continue,
                Role::Settles | Role::Holds(UNLIFTED) => None,
                Role::Holds(list) => Some(list + shift),
            };
            let terms = policy.terms(mark.rank);
            let (rank, label) = (mark.rank + shift, terms.label as u32);
            let candidate = |facts| Candidate { rank, exceptions, facts, label };
            self.end_of(start, path)
                .candidates
                .extend(terms.alternatives().into_iter().map(candidate));
        }
    }

    fn add_override(&mut self, rank: Rank, it: &Override) {
        let candidate = |exceptions| Candidate { rank, exceptions, facts: [it.facts; 2], label: 0 };
        match it.files {
            Files::Only(path) => {
                let names = path.split(|byte| *byte == b'/').filter(|name| !name.is_empty());
                let path: Vec<Segment> = names.map(|name| Segment::Name(name.into())).collect();
                for start in [AT_THE_FILE, AT_THE_FOLDER] {
                    self.end_of(start, &path).candidates.push(candidate(None));
                }
            }
            Files::AllBut { files, folders } => {
                self.nodes[ANYWHERE].candidates.push(candidate(Some(rank)));
                for (start, globs) in [(AT_THE_FILE, files), (AT_THE_FOLDER, folders)] {
                    for glob in globs.iter().filter_map(|text| Glob::parse(text).ok()) {
                        let name = glob.literal().map(|name| Segment::Name(name.into()));
                        self.end_of(
                            start,
                            &[Segment::Descend, name.unwrap_or(Segment::Wild(glob))],
                        )
                        .lifts
                        .push(rank);
                    }
                }
            }
        }
    }

    /// The node at which a path, given from the top, ends. It is made if it is new.
    fn end_of(&mut self, start: usize, path: &[Segment]) -> &mut Node {
        let mut at = start;
        for step in path.iter().rev() {
            let new = self.nodes.len();
            let mut by = |symbol| {
                let number = self.symbols.len();
                *self
                    .edges
                    .entry((at, *self.symbols.entry(symbol).or_insert(number)))
                    .or_insert(new)
            };
            at = match step {
                Segment::Descend if self.nodes[at].stays => at,
                Segment::Descend => *self.nodes[at].descent.get_or_insert(new),
                Segment::Wild(glob) if glob.matches_everything() => {
                    *self.nodes[at].star.get_or_insert(new)
                }
                Segment::Wild(glob) => by(Symbol::Glob(glob.clone())),
                Segment::Name(name) => by(Symbol::Name(name.clone())),
            };
            if at == new {
                self.nodes.push(Node { stays: *step == Segment::Descend, ..Node::default() });
            }
        }
        &mut self.nodes[at]
    }
}
