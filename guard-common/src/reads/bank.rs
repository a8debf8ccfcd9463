//! The format of one set of read rules: 32-bit words that refer to each other by byte offset.
//!
//! An offset is masked wherever it is used, so no contents can lead outside the bank.

use core::cell::Cell;

/// The size of a bank.
pub const BYTES: u32 = 1 << 20;

/// Offsets of the fields at the start of a bank.
pub mod header {
    /// Varies the hashes, until no two keys need the same places.
    pub const SEED: u32 = 0;
    /// The table of literal names: where it starts, then its size less one slot. A slot is the
    /// low half of a name's hash and the offset of its words, which is also its symbol.
    pub const NAMES: u32 = 4;
    /// The table of edges, likewise. A slot is a node, a symbol and the next node, in four words.
    pub const EDGES: u32 = 12;
    /// The first row of the globs' automaton.
    pub const GLOBS: u32 = 20;
    /// Columns for characters beyond ASCII: where they are, then how many. Each is the first
    /// character of a range and its column.
    pub const RANGES: u32 = 28;
    /// The verdict if no rule matches.
    pub const DEFAULT: u32 = 24;
    /// The first nodes for a file, and then for a folder. Of each three the first stays, and for
    /// a folder the last does too.
    pub const STARTS: u32 = 36;
    /// The column of each byte, as an offset into a row.
    pub const COLUMNS: u32 = 64;
    /// Where the header ends.
    pub const END: u32 = COLUMNS + 4 * 256;
}

/// A node is named by its offset, with flags in the low bits.
pub mod node {
    /// It is a `**`: once active, always active.
    pub const STAYS: u32 = 1;
    /// It has a [`STAR`].
    pub const HAS_STAR: u32 = 2;
    /// It has a [`DESCENT`].
    pub const HAS_DESCENT: u32 = 4;
    /// It has edges for symbols.
    pub const HAS_EDGES: u32 = 8;
    /// One of its candidates sets a label. This and the next two are above any offset.
    pub const HAS_LABELS: u32 = 1 << 29;
    /// It has [`CANDIDATES`].
    pub const HAS_CANDIDATES: u32 = 1 << 30;
    /// An exception ends here.
    pub const ENDS_EXCEPTIONS: u32 = 1 << 31;
    /// All the low flags, and one less than a node's size.
    pub const FLAGS: u32 = 15;
    /// The field for the node that any name leads to.
    pub const STAR: u32 = 0;
    /// The field for the `**` that is entered along with this node.
    pub const DESCENT: u32 = 4;
    /// The fields for the [candidates](super::candidate) that end here: where, and how many.
    pub const CANDIDATES: u32 = 8;
}

/// A rule that matches if its node is active at the root. A node lists its best first.
pub mod candidate {
    /// The field for its verdict.
    pub const VERDICT: u32 = 0;
    /// The field for the symbol of its exceptions, or 0. Their last nodes have an edge for it.
    pub const EXCEPTIONS: u32 = 4;
    /// The fields for the facts that it depends on.
    pub const FACTS: u32 = 8;
    /// The fields for which of those must be true.
    pub const TRUE_FACTS: u32 = 16;
    /// The field for the label that it sets, as a fact, or 0.
    pub const LABELS: u32 = 24;
    /// Its size.
    pub const BYTES: u32 = 28;
}

/// A cell of the globs' automaton is the next row's offset, unless it has one of these bits.
pub mod cell {
    /// Without this bit it is the offset of the next row or 0, a count, and so many symbols.
    /// Alone, it means that no glob can match any more.
    pub const YIELDS: u32 = 1;
    /// The byte is not ASCII, and its character picks the column.
    pub const DECODE: u32 = 2;
    /// The character that stands for a byte which is not UTF-8.
    pub const INVALID: u32 = 0x11_0000;
}

/// A verdict is a rule's rank, with these in its low bits. The lowest verdict wins.
pub mod verdict {
    /// How far the rank is shifted.
    pub const RANK_SHIFT: u32 = 4;
    /// The read fails.
    pub const REFUSES: u32 = 1;
    /// The run ends.
    pub const KILLS: u32 = 2;
    /// Its record must not be pushed out by those of ordinary work.
    pub const NOTABLE: u32 = 4;
    /// The supervisor is to answer the read, if it can be sent there.
    pub const DEFERS: u32 = 8;
    /// The path could not be walked or matched.
    pub const FAILED: u32 = !(KILLS | DEFERS);
}

/// One set of rules.
#[repr(C)]
pub struct Bank(pub [Cell<u32>; BYTES as usize / 4]);

/// The two places where a hash table of this size, less one slot, may hold a key.
#[inline(always)]
pub fn places(hash: u64, mask: u32) -> [u32; 2] {
    [(hash >> 40) as u32 & mask, (hash >> 20) as u32 & mask]
}

/// Mixes a word into a hash.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let hash = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    hash ^ hash >> 32
}

/// The hash of an edge.
#[inline(always)]
pub fn edge_hash(seed: u32, node: u32, symbol: u32) -> u64 {
    mix(mix(seed.into(), u64::from(node) << 32 | u64::from(symbol)), 0)
}
