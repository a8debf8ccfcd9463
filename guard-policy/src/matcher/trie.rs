//! Every path pattern of a policy, merged into one automaton whose letters are whole names.
//!
//! Patterns that start alike share nodes. A path is matched by following every edge that each of
//! its names fits, so the work depends on the patterns that the path comes near, and not on how
//! many there are.

use rustc_hash::FxHashMap;

use super::Rank;
use super::wildcards::Wildcards;
use crate::context::{Speller, Spellings};
use crate::document::Rule;
use crate::pattern::{PathPattern, Step};
use crate::{Access, Protected};

/// An index into a [`Trie`].
pub type NodeId = u32;

/// The node for `/`.
pub const ROOT: NodeId = 0;

#[derive(Debug)]
pub struct Trie(Vec<Node>);

#[derive(Debug, Default)]
pub struct Node {
    /// Edges for exact names.
    pub names: FxHashMap<Box<[u8]>, NodeId>,
    /// Edges for globs.
    pub wildcards: Option<Box<Wildcards>>,
    /// The node for a `**` here, which is entered along with this one.
    pub descent: Option<NodeId>,
    /// Whether this is the node of a `**`, which no name leaves.
    pub stays: bool,
    /// The patterns that end here.
    pub marks: Vec<Mark>,
    /// The first rule with a pattern whose literal leading part passes through here.
    pub lead_of: Option<Rank>,
    /// The rules that refuse writes and have a pattern that passes through here by name.
    pub guarded_by: Vec<Rank>,
}

/// The end of a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub rank: Rank,
    pub role: Role,
    pub accesses: Accesses,
    /// `Some(true)` if only a folder matches, and `Some(false)` if a folder does not.
    pub is_dir: Option<bool>,
}

/// What a match says of its rule, here and beneath.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The rule applies. It has no exceptions, so nothing can undo that.
    Settles,
    /// The rule applies, unless it is lifted.
    Holds,
    /// An exception: the rule does not apply.
    Lifts,
}

/// A set of [`Access`] values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Accesses(u8);

impl Accesses {
    fn of(accesses: &[Access]) -> Self {
        Self(accesses.iter().fold(0, |bits, &access| bits | 1 << access as u8))
    }

    pub fn contains(self, access: Access) -> bool {
        self.0 >> access as u8 & 1 == 1
    }
}

impl Node {
    /// Whether any name leads on from here.
    pub fn has_edges(&self) -> bool {
        !self.names.is_empty() || self.wildcards.is_some()
    }

    fn mark(&mut self, mark: Mark) {
        // Rules come strictest first, so one that is settled here already hides the newcomer.
        let hides = |earlier: &Mark| {
            earlier.role == Role::Settles
                && mark.role != Role::Lifts
                && (earlier.accesses, earlier.is_dir) == (mark.accesses, mark.is_dir)
        };
        if self.marks.last() != Some(&mark) && !self.marks.iter().any(hides) {
            self.marks.push(mark);
        }
    }
}

impl Default for Trie {
    fn default() -> Self {
        Self(vec![Node::default()])
    }
}

impl Trie {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.0[id as usize]
    }

    /// Adds a path that no policy can open up.
    pub fn protect(&mut self, rank: Rank, protected: &Protected, speller: &mut Speller) {
        let accesses = Accesses::of(protected.kinds);
        for end in self.add_lead(rank, &speller.spell(protected.path.clone())) {
            self.node_mut(end).mark(Mark { rank, role: Role::Settles, accesses, is_dir: None });
        }
    }

    /// Adds the path patterns and exceptions of a rule.
    pub fn add(&mut self, rank: Rank, rule: &Rule, speller: &mut Speller) {
        let refuses = !rule.written.action.permits();
        // In a refusing rule, the exception `P/` to the pattern `P` says only that a folder is not
        // what `P` means. It does not shelter what the rule matches inside that folder.
        let spares_folder = |exception: &PathPattern, pattern: &PathPattern| {
            refuses
                && exception.folders_only
                && !pattern.folders_only
                && (exception.root, &exception.steps) == (pattern.root, &pattern.steps)
                && pattern.steps.last() != Some(&Step::Descend)
        };
        let (targets, exceptions) = (&rule.targets.paths, &rule.except.paths);

        let mut role = Role::Settles;
        for (accesses, exception) in exceptions {
            if !targets.iter().any(|(_, pattern)| spares_folder(exception, pattern)) {
                role = Role::Holds;
                let is_dir = exception.folders_only.then_some(true);
                let mark =
                    Mark { rank, role: Role::Lifts, accesses: Accesses::of(accesses), is_dir };
                self.add_pattern(exception, mark, false, speller);
            }
        }
        for (accesses, pattern) in targets {
            let spared = exceptions.iter().any(|(_, exception)| spares_folder(exception, pattern));
            let is_dir = if spared { Some(false) } else { pattern.folders_only.then_some(true) };
            let mark = Mark { rank, role, accesses: Accesses::of(accesses), is_dir };
            self.add_pattern(pattern, mark, refuses && accesses.contains(&Access::Write), speller);
        }
        for program in rule.targets.program_paths().chain(rule.except.program_paths()) {
            self.add_lead(rank, &speller.split(program).0);
        }
    }

    fn add_pattern(
        &mut self,
        pattern: &PathPattern,
        mark: Mark,
        guards: bool,
        speller: &mut Speller,
    ) {
        let (lead, rest) = speller.split(pattern);
        // A match covers all beneath it, so a final `**` adds nothing.
        let rest = rest.strip_suffix(&[Step::Descend]).unwrap_or(rest);
        for mut at in self.add_lead(mark.rank, &lead) {
            for step in rest {
                at = self.follow(at, step);
                let by_name = match step {
                    Step::Name(_) => true,
                    Step::Wild(glob) => !glob.matches_everything(),
                    Step::Descend => false,
                };
                let guarded_by = &mut self.node_mut(at).guarded_by;
                if guards && by_name && guarded_by.last() != Some(&mark.rank) {
                    guarded_by.push(mark.rank);
                }
            }
            self.node_mut(at).mark(mark);
        }
    }

    /// Adds each spelling of a literal leading part, and returns the nodes where they end.
    fn add_lead(&mut self, rank: Rank, spellings: &Spellings) -> Vec<NodeId> {
        let mut add = |steps: &[Step]| {
            steps.iter().fold(ROOT, |at, step| {
                let next = self.follow(at, step);
                self.node_mut(next).lead_of.get_or_insert(rank);
                next
            })
        };
        spellings.iter().map(|steps| add(steps)).collect()
    }

    /// The node that `step` leads to from `at`, which is made if it is new.
    fn follow(&mut self, at: NodeId, step: &Step) -> NodeId {
        let new = self.0.len() as NodeId;
        let node = self.node_mut(at);
        let next = match step {
            Step::Name(name) => node.names.get(name).copied().unwrap_or_else(|| {
                node.names.insert(name.clone(), new);
                new
            }),
            Step::Wild(glob) => {
                let wildcards = node.wildcards.get_or_insert_default();
                wildcards.get(glob).unwrap_or_else(|| {
                    wildcards.insert(glob, new);
                    new
                })
            }
            Step::Descend => *node.descent.get_or_insert(new),
        };
        if next == new {
            self.0.push(Node { stays: *step == Step::Descend, ..Node::default() });
        }
        next
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.0[id as usize]
    }
}
