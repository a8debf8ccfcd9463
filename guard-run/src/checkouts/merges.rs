//! Tells whether a text is a merge of two others.

use std::collections::HashSet;

const MARKERS: [&[u8]; 3] = [b"<<<<<<< ", b"=======", b">>>>>>> "];
const LONGEST_MARKER: usize = 120;
/// How many lines in a row a merge can leave out of one side.
const MAX_SKIPPED: usize = 1000;

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    text.split(|it| *it == b'\n')
}

/// It is if it has all the lines that they share, and only lines of theirs, in their order. Marks
/// of a conflict may stand between.
pub fn is_merge(merged: &[u8], sides: [&[u8]; 2]) -> bool {
    let [has, of_second] = [merged, sides[1]].map(|it| HashSet::<_>::from_iter(lines(it)));
    let mut rests = sides.map(|it| (Vec::from_iter(lines(it)), 0));
    let is_marker = |line: &[u8]| {
        let is_plain = line.len() <= LONGEST_MARKER && !line.iter().any(|it| b"$`;|&".contains(it));
        is_plain
            && (line == MARKERS[1] || line.starts_with(MARKERS[0]) || line.starts_with(MARKERS[2]))
    };
    let mut is_theirs = |line: &[u8]| {
        let found = rests
            .each_ref()
            .map(|(all, next)| all[*next..].iter().take(MAX_SKIPPED).position(|it| *it == line));
        // A line that both have is taken from the side where it comes first.
        let nearest = found.into_iter().flatten().min();
        rests
            .iter_mut()
            .zip(found)
            .filter(|it| it.1 == nearest)
            .for_each(|(rest, at)| rest.1 += at.map_or(0, |it| it + 1));
        nearest.is_some()
    };
    lines(sides[0]).all(|it| has.contains(it) || !of_second.contains(it))
        && lines(merged).all(|it| is_theirs(it) || is_marker(it))
}

#[cfg(test)]
#[test]
fn a_merge_adds_nothing_of_its_own() {
    let sides = [&b"a1\nb\nc\nd0\n"[..], b"a0\nb\nc\nd1\ne\n"];
    for (merged, expected) in [
        ("a1\nb\nc\nd1\ne\n", true),
        ("<<<<<<< HEAD\na1\n=======\na0\n>>>>>>> team\nb\nc\nd0\n", true),
        ("a1\nb\nc\nevil\n", false),
        ("a1\nc\nd1\n", false),
        ("b\nc\na1\n", false),
        ("a1\nb\nc\n>>>>>>> $(evil)\n", false),
    ] {
        assert_eq!(is_merge(merged.as_bytes(), sides), expected, "{merged}");
    }
}
