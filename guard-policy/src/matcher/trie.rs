//! Every path pattern of a policy, merged into one automaton whose letters are whole names.
//!
//! Patterns that start alike share nodes. A path is matched by following every edge that each of
//! its names fits, so the work depends on the patterns that the path comes near, and not on how
//! many there are.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Rank;
use super::wildcards::Wildcards;
use crate::document::Rule;
use crate::pattern::{PathPattern, Segment};
use crate::speller::{Speller, Spellings};
use crate::{Access, Protected};

/// An index into a [`Trie`].
pub type NodeId = u32;

/// The node for `/`.
pub const ROOT: NodeId = 0;

/// Names a list of exceptions. Rules with the same list share it, so it is matched only once.
pub type ListId = u32;

/// The empty list. A rule with a condition or a label has it for want of another, so that it is
/// held beside the others and settles nothing.
pub const UNLIFTED: ListId = ListId::MAX;

#[derive(Debug)]
pub struct Trie {
    nodes: Vec<Node>,
    lists: FxHashMap<Vec<PathPattern>, ListId>,
}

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
    pub guarded_by: Vec<(Rank, Role)>,
}

/// The end of a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub rank: Rank,
    pub role: Role,
    pub accesses: Accesses,
    /// `Some(true)` if only a folder matches, and `Some(false)` if a folder does not.
    pub is_dir: Option<bool>,
    /// Whether it covers what is beneath a match.
    pub descends: bool,
    /// Whether its rule has neither a condition nor a label, and is not a project's.
    pub is_plain: bool,
}

/// What a match says of its rule, here and beneath.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The rule applies. It has no exceptions, so nothing can undo that.
    Settles,
    /// The rule applies, unless one of these exceptions matches.
    Holds(ListId),
    /// One of these exceptions matches.
    Lifts(ListId),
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

    /// Every edge, with the node that it leads to.
    pub fn children(&self) -> impl Iterator<Item = (Segment, NodeId)> {
        let names = self.names.iter().map(|(name, id)| (Segment::Name(name.clone()), *id));
        let globs = self.wildcards.iter().flat_map(|wildcards| wildcards.all());
        let globs = globs.map(|(glob, id)| (Segment::Wild(glob.clone()), id));
        names.chain(globs).chain(self.descent.map(|id| (Segment::Descend, id)))
    }

    fn mark(&mut self, mark: Mark) {
        // Rules come strictest first, so one that is settled here already hides the newcomer.
        let hides = |earlier: &Mark| {
            earlier.role == Role::Settles
                && mark.is_plain
                && !matches!(mark.role, Role::Lifts(_))
                && (earlier.accesses, earlier.is_dir) == (mark.accesses, mark.is_dir)
                && earlier.descends == mark.descends
        };
        if self.marks.last() != Some(&mark) && !self.marks.iter().any(hides) {
            self.marks.push(mark);
        }
    }
}

impl Default for Trie {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], lists: FxHashMap::default() }
    }
}

impl Trie {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    /// The lists of exceptions of the rules on an access.
    pub fn lists_for(&self, access: Access) -> FxHashSet<ListId> {
        let marks =
            self.nodes.iter().flat_map(|it| &it.marks).filter(|it| it.accesses.contains(access));
        marks
            .filter_map(|it| if let Role::Holds(list) = it.role { Some(list) } else { None })
            .collect()
    }

    /// Adds a path that no policy can open up.
    pub fn protect(&mut self, rank: Rank, protected: &Protected, speller: &mut Speller) {
        let accesses = Accesses::of(protected.kinds);
        for end in self.add_lead(rank, &speller.spell(protected.path.clone())) {
            self.node_mut(end).mark(Mark {
                rank,
                role: Role::Settles,
                accesses,
                is_dir: None,
                descends: true,
                is_plain: true,
            });
        }
    }

    /// Adds the path patterns and exceptions of a rule.
    pub fn add(&mut self, rank: Rank, rule: &Rule, speller: &mut Speller) {
        let refuses = !rule.written.action.permits();
        let (spared, exceptions) = sort_exceptions(rule);
        let is_plain = rule.written.label.is_none()
            && rule.clauses().next().is_none()
            && !rule.only_tightens();
        let role = match self.add_exceptions(rank, exceptions, speller) {
            Role::Settles if !is_plain => Role::Holds(UNLIFTED),
            role => role,
        };
        for (accesses, pattern) in &rule.targets.paths {
            let is_dir = match pattern.folders_only {
                true => Some(true),
                false => spared.contains(pattern).then_some(false),
            };
            let descends = !pattern.is_alone && is_dir != Some(false);
            let mark =
                Mark { rank, role, accesses: Accesses::of(accesses), is_dir, descends, is_plain };
            self.add_pattern(pattern, mark, refuses && accesses.contains(&Access::Write), speller);
        }
        for program in rule.program_paths() {
            self.add_lead(rank, &speller.split(program).0);
        }
    }

    /// Adds a list of exceptions unless it is known, and returns the role of its rule's patterns.
    fn add_exceptions(
        &mut self,
        rank: Rank,
        list: Vec<PathPattern>,
        speller: &mut Speller,
    ) -> Role {
        if list.is_empty() {
            return Role::Settles;
        }
        if let Some(&id) = self.lists.get(&list) {
            return Role::Holds(id);
        }
        let id = self.lists.len() as ListId;
        for exception in &list {
            let is_dir = exception.folders_only.then_some(true);
            let mark = Mark {
                rank,
                role: Role::Lifts(id),
                accesses: Accesses::of(&[]),
                is_dir,
                descends: !exception.is_alone,
                is_plain: true,
            };
            self.add_pattern(exception, mark, false, speller);
        }
        self.lists.insert(list, id);
        Role::Holds(id)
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
        let rest = rest.strip_suffix(&[Segment::Descend]).unwrap_or(rest);
        for mut at in self.add_lead(mark.rank, &lead) {
            for step in rest {
                at = self.follow(at, step);
                let by_name = match step {
                    Segment::Name(_) => true,
                    Segment::Wild(glob) => !glob.matches_everything(),
                    Segment::Descend => false,
                };
                let guarded_by = &mut self.node_mut(at).guarded_by;
                if guards && by_name && guarded_by.last() != Some(&(mark.rank, mark.role)) {
                    guarded_by.push((mark.rank, mark.role));
                }
            }
            self.node_mut(at).mark(mark);
        }
    }

    /// Adds each spelling of a literal leading part, and returns the nodes where they end.
    fn add_lead(&mut self, rank: Rank, spellings: &Spellings) -> Vec<NodeId> {
        let mut add = |steps: &[Segment]| {
            steps.iter().fold(ROOT, |at, step| {
                let next = self.follow(at, step);
                self.node_mut(next).lead_of.get_or_insert(rank);
                next
            })
        };
        spellings.iter().map(|steps| add(steps)).collect()
    }

    /// The node that `step` leads to from `at`, which is made if it is new.
    fn follow(&mut self, at: NodeId, step: &Segment) -> NodeId {
        let new = self.nodes.len() as NodeId;
        let node = self.node_mut(at);
        let next = match step {
            Segment::Name(name) => node.names.get(name).copied().unwrap_or_else(|| {
                node.names.insert(name.clone(), new);
                new
            }),
            Segment::Wild(glob) => {
                let wildcards = node.wildcards.get_or_insert_default();
                wildcards.get(glob).unwrap_or_else(|| {
                    wildcards.insert(glob, new);
                    new
                })
            }
            Segment::Descend => *node.descent.get_or_insert(new),
        };
        if next == new {
            self.nodes.push(Node { stays: *step == Segment::Descend, ..Node::default() });
        }
        next
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }
}

/// Splits a rule's exceptions into the patterns whose folders they spare, and the others.
///
/// In a refusing rule, the exception `P/` to the pattern `P` says only that a folder is not what
/// `P` means. It does not shelter what the rule matches inside that folder.
fn sort_exceptions(rule: &Rule) -> (FxHashSet<PathPattern>, Vec<PathPattern>) {
    let can_spare = |exception: &PathPattern| {
        !rule.written.action.permits()
            && exception.folders_only
            && exception.steps.last() != Some(&Segment::Descend)
    };
    let targets: FxHashSet<_> = rule.targets.paths.iter().map(|(_, pattern)| pattern).collect();
    let (mut spared, mut others) = (FxHashSet::default(), Vec::new());
    for (_, exception) in &rule.except.paths {
        let pattern = PathPattern { folders_only: false, ..exception.clone() };
        if can_spare(exception) && targets.contains(&pattern) {
            spared.insert(pattern);
        } else {
            others.push(exception.clone());
        }
    }
    (spared, others)
}
