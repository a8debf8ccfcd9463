//! Writes the reversed trie and the globs' automaton in the format of a bank.

use guard_common::reads::NAME_WORDS;
use guard_common::reads::bank::{self, cell, header, node};
use rustc_hash::{FxHashMap, FxHashSet};

use super::globs::{Automaton, Move};
use super::reversed::{self as start, Reversed, Symbol};
use super::{Unfit, words};

/// Symbols of names are offsets. These keep those of globs and of exceptions apart from them.
const GLOB: u32 = 1 << 30;
const EXCEPTIONS: u32 = 1 << 31;

/// The size of a node, and of an edge's slot.
const NODE_BYTES: u32 = node::FLAGS + 1;
const NAME_SLOT_BYTES: u32 = 8;

struct Words(Vec<u32>);

impl Words {
    /// Returns where they went, which is a multiple of a node's size.
    fn append(&mut self, words: impl IntoIterator<Item = u32>) -> u32 {
        self.0.resize(self.0.len().next_multiple_of(NODE_BYTES as usize / 4), 0);
        let start = self.0.len() as u32 * 4;
        self.0.extend(words);
        start
    }

    fn reserve(&mut self, bytes: usize) -> Result<u32, Unfit> {
        let fits = self.0.len() * 4 + NODE_BYTES as usize + bytes <= bank::BYTES as usize;
        fits.then(|| self.append(std::iter::repeat_n(0, bytes / 4))).ok_or(Unfit::TooLarge)
    }

    fn set(&mut self, offset: u32, words: &[u32]) {
        self.0[offset as usize / 4..][..words.len()].copy_from_slice(words);
    }
}

fn halves(word: u64) -> [u32; 2] {
    [word as u32, (word >> 32) as u32]
}

/// `encode` gives the verdict for a rank.
pub fn lay_out(
    trie: &Reversed,
    encode: impl Fn(u32) -> u32,
    default: u32,
) -> Result<Vec<u32>, Unfit> {
    let mut out = Words(vec![0; header::END as usize / 4]);
    out.set(header::DEFAULT, &[default]);

    let (mut symbols, mut names, mut globs) = (vec![0; trie.symbols.len()], Vec::new(), Vec::new());
    for (symbol, number) in &trie.symbols {
        symbols[*number] = GLOB | *number as u32;
        match symbol {
            Symbol::Glob(glob) => globs.push((glob, symbols[*number])),
            // No file has so long a name.
            Symbol::Name(name) if name.len() >= 8 * NAME_WORDS => {}
            Symbol::Name(name) => {
                symbols[*number] = out.append(words(name).flat_map(halves));
                names.push((name, symbols[*number]));
            }
        }
    }
    write_automaton(&mut out, &Automaton::new(&globs)?)?;

    let nodes = write_nodes(&mut out, trie, encode)?;
    let edges =
        trie.edges.iter().map(|((from, symbol), to)| [nodes[*from], symbols[*symbol], nodes[*to]]);
    let lifts = trie
        .nodes
        .iter()
        .zip(&nodes)
        .flat_map(|(it, at)| it.lifts.iter().map(|list| [*at, EXCEPTIONS | list, 1]));
    let edges: Vec<[u32; 3]> = edges.chain(lifts).collect();

    // With tables under half full, most seeds will do.
    for seed in 0..1000 {
        let hash_name = |name| bank::mix(words(name).fold(seed.into(), bank::mix), 0);
        let name_hashes: Vec<u64> = names.iter().map(|(name, _)| hash_name(name)).collect();
        let edge_hashes: Vec<u64> =
            edges.iter().map(|edge| bank::edge_hash(seed, edge[0], edge[1])).collect();
        // The matcher compares a name with only the first slot that has its tag.
        let tags: FxHashSet<u32> = name_hashes.iter().map(|hash| *hash as u32).chain([0]).collect();
        let placed = place(&name_hashes, NAME_SLOT_BYTES).zip(place(&edge_hashes, NODE_BYTES));
        let Some((name_slots, edge_slots)) = placed.filter(|_| tags.len() > names.len()) else {
            continue;
        };
        out.set(header::SEED, &[seed]);
        write_table(&mut out, header::NAMES, &name_slots, |key| {
            [name_hashes[key] as u32, names[key].1]
        })?;
        write_table(&mut out, header::EDGES, &edge_slots, |key| {
            [edges[key][0], edges[key][1], edges[key][2], 0]
        })?;
        return Ok(out.0);
    }
    Err(Unfit::TooLarge)
}

/// Returns each node's name.
fn write_nodes(
    out: &mut Words,
    trie: &Reversed,
    encode: impl Fn(u32) -> u32,
) -> Result<Vec<u32>, Unfit> {
    let first = out.reserve(trie.nodes.len() * NODE_BYTES as usize)?;
    let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    let name = |(index, it): (u32, &start::Node)| {
        (first + index * NODE_BYTES)
            | flag(it.stays, node::STAYS)
            | flag(it.star.is_some(), node::HAS_STAR)
            | flag(it.descent.is_some(), node::HAS_DESCENT)
            | flag(!it.candidates.is_empty(), node::HAS_CANDIDATES)
            | flag(it.candidates.iter().any(|rule| rule.label != 0), node::HAS_LABELS)
            | flag(!it.lifts.is_empty(), node::ENDS_EXCEPTIONS)
    };
    let mut names: Vec<u32> = (0..).zip(&trie.nodes).map(name).collect();
    trie.edges.keys().for_each(|(from, _)| names[*from] |= node::HAS_EDGES);
    for (it, at) in trie.nodes.iter().zip(&names) {
        let words = it.candidates.iter().flat_map(|rule| {
            let own = [encode(rule.rank), rule.exceptions.map_or(0, |list| EXCEPTIONS | list)];
            [own, halves(rule.facts[0]), halves(rule.facts[1])]
                .into_iter()
                .flatten()
                .chain([rule.label])
        });
        let candidates = if it.candidates.is_empty() { 0 } else { out.append(words) };
        let [star, descent] = [it.star, it.descent].map(|next| next.map_or(0, |next| names[next]));
        out.set(
            (at & !node::FLAGS) % bank::BYTES,
            &[star, descent, candidates, it.candidates.len() as u32],
        );
    }
    let for_a_file = [start::ANYWHERE, start::AT_THE_FILE, start::PAST_THE_FILE];
    let for_a_folder = [start::ANYWHERE, start::AT_THE_FOLDER, start::AT_FOLDERS];
    out.set(
        header::STARTS,
        [for_a_file, for_a_folder].map(|three| three.map(|it| names[it])).as_flattened(),
    );
    Ok(names)
}

fn write_automaton(out: &mut Words, automaton: &Automaton) -> Result<(), Unfit> {
    // After those for characters come a column for the name's end, and one for bytes beyond ASCII.
    let columns = automaton.rows[0].moves.len() as u32;
    let (row_bytes, end, decode) = (4 * (columns + 2), 4 * columns, 4 * columns + 4);
    let first = out.reserve(automaton.rows.len() * row_bytes as usize)?;
    let mut written = FxHashMap::<Move, u32>::default();
    for (index, row) in (0..).zip(&automaton.rows) {
        let at_the_end = Move { next: None, symbols: row.at_the_end.clone() };
        let cells = row.moves.iter().chain([&at_the_end]).map(|it| {
            let next = it.next.map_or(0, |row| first + row as u32 * row_bytes);
            match (next, it.symbols.len() as u32) {
                (0, 0) => cell::YIELDS,
                (_, 0) => next,
                (_, count) => *written.entry(it.clone()).or_insert_with(|| {
                    cell::YIELDS
                        | out.append([next, count].into_iter().chain(it.symbols.iter().copied()))
                }),
            }
        });
        let cells: Vec<u32> = cells.chain([cell::DECODE]).collect();
        out.set(first + index * row_bytes, &cells);
    }
    let column_of = |byte: u32| match byte {
        0 => end,
        0x80.. => decode,
        _ => automaton
            .ranges
            .iter()
            .rfind(|range| range.0 <= byte)
            .map_or(0, |range| 4 * range.1 as u32),
    };
    out.set(header::COLUMNS, &(0..256).map(column_of).collect::<Vec<_>>());
    let beyond_ascii = || automaton.ranges.iter().filter(|range| range.0 >= 0x80);
    let ranges =
        out.append(beyond_ascii().flat_map(|(start, column)| [*start, 4 * *column as u32]));
    out.set(header::RANGES, &[ranges, beyond_ascii().count() as u32]);
    out.set(header::GLOBS, &[first]);
    Ok(())
}

fn write_table<const N: usize>(
    out: &mut Words,
    field: u32,
    slots: &[Option<usize>],
    words: impl Fn(usize) -> [u32; N],
) -> Result<(), Unfit> {
    let table = out.reserve(slots.len() * 4 * N)?;
    out.set(field, &[table, ((slots.len() - 1) * 4 * N) as u32]);
    out.set(
        table,
        slots.iter().map(|slot| slot.map_or([0; N], &words)).collect::<Vec<_>>().as_flattened(),
    );
    Ok(())
}

/// Cuckoo hashing: puts each key in one of its two places, moving others on. Gives each slot's key.
fn place(hashes: &[u64], slot_bytes: u32) -> Option<Vec<Option<usize>>> {
    let mut slots = vec![None; (hashes.len() * 9 / 4 + 1).next_power_of_two()];
    let mask = (slots.len() as u32 - 1) * slot_bytes;
    let places =
        |key: usize| bank::places(hashes[key], mask).map(|place| (place / slot_bytes) as usize);
    for new in 0..hashes.len() {
        let (mut key, mut place) = (new, places(new)[0]);
        let mut moves = 0..500;
        while let Some(evicted) = slots[place].replace(key) {
            moves.next()?;
            let [first, second] = places(evicted);
            (key, place) = (evicted, if place == first { second } else { first });
        }
    }
    Some(slots)
}
