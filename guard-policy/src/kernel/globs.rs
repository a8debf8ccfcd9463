//! One deterministic automaton over characters for all of a policy's globs.
//!
//! A glob that ends in `*` is reported as soon as the rest has matched, and then forgotten.
//! Otherwise the states would have to remember every subset of `*secret*`, `*token*` and the like.

use std::collections::BTreeSet;

use guard_common::reads::bank::cell::INVALID;
use rustc_hash::FxHashMap;

use super::Unfit;
use crate::pattern::{Atom, Glob};

/// The most cells, and the most positions in all states together.
const MAX_CELLS: usize = 200_000;
const MAX_POSITIONS: usize = 2_000_000;

pub struct Automaton {
    /// The first character of each range, and its column.
    pub ranges: Vec<(u32, usize)>,
    /// The first is the start.
    pub rows: Vec<Row>,
}

pub struct Row {
    /// By column.
    pub moves: Vec<Move>,
    /// The symbols of the globs that match if the name ends here.
    pub at_the_end: Vec<u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Move {
    /// The next row, unless no glob can match any more.
    pub next: Option<usize>,
    /// The symbols of the globs that are now sure to match.
    pub symbols: Vec<u32>,
}

/// A position in the globs. Those that start alike share theirs.
#[derive(Default)]
struct Position {
    /// By the index of the atom.
    edges: Vec<(usize, usize)>,
    star: Option<usize>,
    stays: bool,
    ends: Option<u32>,
    is_sure: Option<u32>,
}

impl Automaton {
    /// None of the globs may be a bare `*`.
    pub fn new(globs: &[(&Glob, u32)]) -> Result<Self, Unfit> {
        let (positions, atoms) = positions(globs);
        let (ranges, columns, count) = columns(&atoms)?;
        let with_stars = |reached: &[usize]| -> Vec<usize> {
            let all = reached.iter().flat_map(|at| [Some(*at), positions[*at].star]).flatten();
            let is_alive = |at: &usize| {
                let Position { edges, ends, stays, .. } = &positions[*at];
                !edges.is_empty() || ends.is_some() || *stays
            };
            let mut state: Vec<usize> = all.filter(is_alive).collect();
            state.sort_unstable();
            state.dedup();
            state
        };
        let mut states = vec![with_stars(&[0])];
        let mut known = FxHashMap::from_iter([(states[0].clone(), 0)]);
        let (mut rows, mut size) = (Vec::new(), 0);
        while let Some(state) = states.get(rows.len()).cloned() {
            let mut reached = vec![Vec::new(); count];
            for (atom, next) in state.iter().flat_map(|at| &positions[*at].edges) {
                columns[*atom].iter().for_each(|column| reached[*column].push(*next));
            }
            let staying: Vec<usize> =
                state.iter().copied().filter(|at| positions[*at].stays).collect();
            let mut to = |reached: &[usize]| {
                let symbols = reached.iter().filter_map(|at| positions[*at].is_sure).collect();
                let next = with_stars(&[reached, &staying].concat());
                size += next.len();
                let next = (!next.is_empty()).then(|| {
                    *known.entry(next).or_insert_with_key(|next| {
                        states.push(next.clone());
                        states.len() - 1
                    })
                });
                Move { next, symbols }
            };
            let otherwise = to(&[]);
            let moves = reached
                .iter()
                .map(|it| if it.is_empty() { otherwise.clone() } else { to(it) })
                .collect();
            rows.push(Row {
                moves,
                at_the_end: state.iter().filter_map(|at| positions[*at].ends).collect(),
            });
            if states.len() * count > MAX_CELLS || size > MAX_POSITIONS {
                return Err(Unfit::TooLarge);
            }
        }
        Ok(Self { ranges, rows })
    }
}

fn positions<'g>(globs: &[(&'g Glob, u32)]) -> (Vec<Position>, Vec<Atom<'g>>) {
    let (mut positions, mut atoms, mut numbers) =
        (vec![Position::default()], Vec::new(), FxHashMap::default());
    for (glob, symbol) in globs {
        let mut all = glob.atoms();
        let is_open = all.pop_if(|last| *last == Atom::Star).is_some();
        let mut at = 0;
        for atom in all {
            let new = positions.len();
            let Position { edges, star, .. } = &mut positions[at];
            at = if atom == Atom::Star {
                *star.get_or_insert(new)
            } else {
                let number = *numbers.entry(atom).or_insert_with(|| {
                    atoms.push(atom);
                    atoms.len() - 1
                });
                edges.iter().find(|edge| edge.0 == number).map(|edge| edge.1).unwrap_or_else(|| {
                    edges.push((number, new));
                    new
                })
            };
            if at == new {
                positions.push(Position { stays: atom == Atom::Star, ..Position::default() });
            }
        }
        let end = &mut positions[at];
        *(if is_open { &mut end.is_sure } else { &mut end.ends }) = Some(*symbol);
    }
    (positions, atoms)
}

/// Ranges of characters with their columns, the columns that each atom accepts, and how many there are.
type Columns = (Vec<(u32, usize)>, Vec<Vec<usize>>, usize);

/// Gives one column to the characters that no atom tells apart.
fn columns(atoms: &[Atom]) -> Result<Columns, Unfit> {
    let mut starts = BTreeSet::from([0, 0x80, INVALID]);
    starts.extend(atoms.iter().flat_map(Atom::bounds));
    if starts.len() * atoms.len() > MAX_POSITIONS {
        return Err(Unfit::TooLarge);
    }
    let (mut known, mut by_atom) =
        (FxHashMap::<Vec<usize>, usize>::default(), vec![Vec::new(); atoms.len()]);
    let mut column_of = |start: u32| {
        let accepting =
            (0..atoms.len()).filter(|atom| atoms[*atom].accepts(char::from_u32(start))).collect();
        let new = known.len();
        *known.entry(accepting).or_insert_with_key(|accepting| {
            accepting.iter().for_each(|atom| by_atom[*atom].push(new));
            new
        })
    };
    let ranges = starts.into_iter().map(|start| (start, column_of(start))).collect();
    Ok((ranges, by_atom, known.len()))
}
