//! Finds which of many globs match a name, without trying them all.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::trie::NodeId;
use crate::pattern::{Anchor, Glob};

/// The wildcard edges that leave one node.
///
/// Each glob is filed under one piece of its literal text, and is tried only on names that hold
/// the piece. One without any text is filed under the empty prefix.
#[derive(Debug, Default)]
pub struct Wildcards {
    targets: FxHashMap<Glob, NodeId>,
    prefixes: Pieces,
    /// These are stored backwards.
    suffixes: Pieces,
    infixes: Pieces,
}

/// A trie of bytes.
#[derive(Debug, Default)]
struct Pieces {
    edges: Vec<(u8, Pieces)>,
    /// Bit `b % 64` is set if there is an edge for the byte `b`.
    present: u64,
    globs: Vec<(Glob, NodeId)>,
}

/// The most bytes of a piece that are used, which bounds the depth of a [`Pieces`].
const LONGEST_KEY: usize = 32;

impl Wildcards {
    pub fn get(&self, glob: &Glob) -> Option<NodeId> {
        self.targets.get(glob).copied()
    }

    pub fn all(&self) -> impl Iterator<Item = (&Glob, NodeId)> {
        self.targets.iter().map(|(glob, id)| (glob, *id))
    }

    /// Files a new glob under the piece that it shares with the fewest others.
    pub fn insert(&mut self, glob: &Glob, target: NodeId) {
        let keys = glob.pieces().map(|(anchor, piece)| match anchor {
            Anchor::End => (anchor, piece.iter().rev().take(LONGEST_KEY).copied().collect()),
            _ => (anchor, piece.iter().take(LONGEST_KEY).copied().collect()),
        });
        let (anchor, key) = keys
            .min_by_key(|(anchor, key): &(Anchor, Vec<u8>)| {
                (self.pieces(*anchor).crowd(key), Reverse(key.len()), *anchor)
            })
            .unwrap_or((Anchor::Start, Vec::new()));
        self.pieces(anchor).make(&key).globs.push((glob.clone(), target));
        self.targets.insert(glob.clone(), target);
    }

    /// Reports the target of every glob that matches `name`, some perhaps more than once.
    pub fn find(&self, name: &[u8], found: &mut impl FnMut(NodeId)) {
        self.prefixes.walk(name.iter(), name, found);
        self.suffixes.walk(name.iter().rev(), name, found);
        if !self.infixes.edges.is_empty() {
            for start in 0..name.len() {
                self.infixes.walk(name[start..].iter(), name, found);
            }
        }
    }

    fn pieces(&mut self, anchor: Anchor) -> &mut Pieces {
        match anchor {
            Anchor::Start => &mut self.prefixes,
            Anchor::End => &mut self.suffixes,
            Anchor::Anywhere => &mut self.infixes,
        }
    }
}

impl Pieces {
    fn next(&self, byte: u8) -> Option<&Self> {
        if self.present >> (byte % 64) & 1 == 0 {
            return None;
        }
        self.edges.iter().find(|(own, _)| *own == byte).map(|(_, next)| next)
    }

    /// How many globs are filed under `key`.
    fn crowd(&self, key: &[u8]) -> usize {
        key.iter().try_fold(self, |at, &byte| at.next(byte)).map_or(0, |at| at.globs.len())
    }

    fn make(&mut self, key: &[u8]) -> &mut Self {
        key.iter().fold(self, |at, &byte| {
            let index = at.edges.iter().position(|(own, _)| *own == byte).unwrap_or_else(|| {
                at.present |= 1 << (byte % 64);
                at.edges.push((byte, Self::default()));
                at.edges.len() - 1
            });
            &mut at.edges[index].1
        })
    }

    /// Tries `name` on the globs filed under each prefix of `bytes`.
    fn walk<'a>(
        &self,
        mut bytes: impl Iterator<Item = &'a u8>,
        name: &[u8],
        found: &mut impl FnMut(NodeId),
    ) {
        let mut next = Some(self);
        while let Some(at) = next {
            for (glob, target) in &at.globs {
                if glob.matches(name) {
                    found(*target);
                }
            }
            next = bytes.next().and_then(|&byte| at.next(byte));
        }
    }
}
