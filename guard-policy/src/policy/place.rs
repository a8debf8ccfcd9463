//! A walk through the trie, one name at a time.

use smallvec::SmallVec;

use crate::matcher::trie::{Accesses, ListId, Mark, Node, NodeId, ROOT, Role};
use crate::matcher::{Found, Rank, names};
use crate::{Access, Action, Policy, Verdict};

const PINNED: &str = "A link here would change which files the rule covers.";

/// Higher than the rank of any rule.
const NO_RULE: Rank = Rank::MAX;

/// A sorted set, which stays on the stack for all but unusual policies.
type Set<T> = SmallVec<[T; 8]>;

/// The matcher's state at an absolute path.
#[derive(Clone)]
pub struct Place<'p> {
    policy: &'p Policy,
    /// The nodes that the path has reached.
    nodes: Set<NodeId>,
    /// What the folders above the path have matched.
    above: Cover,
}

/// The rules that cover a path.
#[derive(Clone, PartialEq, Eq)]
struct Cover {
    /// For each access, the best of the rules that have no exceptions.
    settled: [Rank; 3],
    /// Rules that have matched, but have exceptions, conditions or a label.
    held: Set<(Rank, Accesses, ListId)>,
    /// The lists of exceptions of which one has matched.
    lifted: Set<ListId>,
}

impl Cover {
    fn add(&mut self, mark: &Mark) {
        match mark.role {
            Role::Settles => {
                for access in [Access::Read, Access::Write, Access::Connect] {
                    if mark.accesses.contains(access) {
                        let best = &mut self.settled[access as usize];
                        *best = mark.rank.min(*best);
                    }
                }
            }
            Role::Holds(list) => insert(&mut self.held, (mark.rank, mark.accesses, list)),
            Role::Lifts(list) => insert(&mut self.lifted, list),
        }
    }

    fn is_lifted(&self, list: ListId) -> bool {
        self.lifted.binary_search(&list).is_ok()
    }

    /// The rules that cover the path for an access and have to be weighed one by one.
    fn held(&self, access: Access) -> impl Iterator<Item = Rank> {
        let covers = move |(_, accesses, list): &&(Rank, Accesses, ListId)| {
            accesses.contains(access) && !self.is_lifted(*list)
        };
        self.held.iter().filter(covers).map(|(rank, ..)| *rank)
    }

    fn settled(&self, access: Access) -> Found {
        let rank = Some(self.settled[access as usize]).filter(|&rank| rank != NO_RULE);
        Found { rank, ..Found::default() }
    }
}

fn insert<T: Ord>(set: &mut Set<T>, item: T) {
    if set.last().is_none_or(|last| *last < item) {
        set.push(item);
    } else if let Err(index) = set.binary_search(&item) {
        set.insert(index, item);
    }
}

impl<'p> Place<'p> {
    pub(crate) fn at(policy: &'p Policy, path: &[u8]) -> Self {
        let above = Cover { settled: [NO_RULE; 3], held: Set::new(), lifted: Set::new() };
        let mut place = Self { policy, nodes: Set::new(), above };
        place.nodes.push(ROOT);
        place.nodes.extend(policy.paths.node(ROOT).descent);
        for name in names(path) {
            place.enter(name);
        }
        place
    }

    /// The place of the entry `name` in this folder.
    pub fn child(&self, name: &[u8]) -> Place<'p> {
        let mut child = self.clone();
        child.enter(name);
        child
    }

    /// The verdict on an access to this path, given the facts as for [`Policy::decide`].
    pub fn decide(&self, access: Access, is_dir: bool, facts: u64) -> Verdict<'p> {
        self.policy.conclude(self.find(access, is_dir, facts), self.policy.default_for(access))
    }

    /// That verdict without the rules that only tighten.
    pub fn untightened(&self, access: Access, is_dir: bool, facts: u64) -> Verdict<'p> {
        self.policy.verdict(self.find(access, is_dir, facts).rank, self.policy.default_for(access))
    }

    fn find(&self, access: Access, is_dir: bool, facts: u64) -> Found {
        let find = |cover: &Cover| {
            let mut found = cover.settled(access);
            for rank in cover.held(access) {
                let terms = self.policy.terms(rank);
                if terms.hold(facts) {
                    found.add(rank, terms);
                }
            }
            found
        };
        match self.marks(is_dir).next() {
            Some(_) => find(&self.cover(is_dir)),
            None => find(&self.above),
        }
    }

    /// The verdict if, of the conditional rules, just those that restrict applied; and then if
    /// just those that permit did. Unless it refuses, each has the labels of both sorts.
    pub fn bounds(&self, access: Access, is_dir: bool) -> [Verdict<'p>; 2] {
        let cover = self.cover(is_dir);
        [false, true].map(|permits| {
            let mut found = cover.settled(access);
            for rank in cover.held(access) {
                let terms = self.policy.terms(rank);
                found.labels |= terms.label;
                if !terms.is_conditional() || self.policy.action(rank).permits() == permits {
                    found.add(rank, terms);
                }
            }
            self.policy.conclude(found, self.policy.default_for(access))
        })
    }

    /// Whether every path beneath this folder is sure to get the verdicts that it would beneath
    /// `other`, and to be pinned alike. It may say no of two folders that do not differ.
    pub fn same_beneath(&self, other: &Place) -> bool {
        std::ptr::eq(self.policy, other.policy)
            && self.open_nodes().eq(other.open_nodes())
            && self.cover(true) == other.cover(true)
    }

    /// A refusal, if no symbolic link may be made, moved or removed at this path.
    ///
    /// That is so on the literal leading part of any pattern, where the next launch would follow
    /// the link. It is also so at a name that a pattern which refuses writes spells out, where a
    /// link would give an unprotected file the protected name.
    pub fn pinned(&self) -> Option<Verdict<'p>> {
        let cover = self.cover(false);
        let pins = self.reached().flat_map(|node| {
            let guard = node.guarded_by.iter().find_map(|&(rank, role)| match role {
                Role::Holds(list) if cover.is_lifted(list) => None,
                _ => Some(rank),
            });
            [node.lead_of, guard]
        });
        let rule = self.policy.verdict(Some(pins.flatten().min()?), Action::Deny).rule;
        Some(Verdict { action: Action::Deny, rule, reason: Some(PINNED), labels: 0 })
    }

    fn enter(&mut self, name: &[u8]) {
        let trie = &self.policy.paths;
        let mut next = Set::new();
        for &id in &self.nodes {
            let node = trie.node(id);
            for mark in node.marks.iter().filter(|mark| mark.descends) {
                self.above.add(mark);
            }
            if node.stays {
                insert(&mut next, id);
            }
            let mut reach = |id| {
                insert(&mut next, id);
                if let Some(descent) = trie.node(id).descent {
                    insert(&mut next, descent);
                }
            };
            if let Some(&id) = node.names.get(name) {
                reach(id);
            }
            if let Some(wildcards) = &node.wildcards {
                wildcards.find(name, &mut reach);
            }
        }
        self.nodes = next;
    }

    fn reached(&self) -> impl Iterator<Item = &'p Node> {
        self.nodes.iter().map(|&id| self.policy.paths.node(id))
    }

    /// The nodes that can still lead to a match further down.
    fn open_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.iter().copied().filter(|&id| self.policy.paths.node(id).has_edges())
    }

    /// The patterns that match this very path.
    fn marks(&self, is_dir: bool) -> impl Iterator<Item = &'p Mark> {
        let all = self.reached().flat_map(|node| &node.marks);
        all.filter(move |mark| mark.is_dir != Some(!is_dir))
    }

    fn cover(&self, is_dir: bool) -> Cover {
        let mut cover = self.above.clone();
        self.marks(is_dir).for_each(|mark| cover.add(mark));
        cover
    }
}
