//! The prefilter. Every token, encoded or not, is in a long run of a few kinds of character.

use std::ops::Range;

use wide::u8x16;

use super::alphabet::RUN;
use crate::text::CONTEXT;

/// No token is shorter.
const SHORTEST: usize = 16;
/// Tools wrap base64 and hex at this width or more.
const WRAPPED: usize = 60;
const MAX_INDENT: usize = 16;

/// A bit for each of 64 bytes from `at` on that is in [`RUN`].
#[inline]
fn bits(text: &[u8], at: usize) -> u64 {
    let of = |block: &[u8; 64]| {
        let lanes = block.as_chunks::<16>().0.iter().map(|lane| {
            let (bytes, all) = (u8x16::from_array(*lane), u8x16::splat);
            let within = |bytes: u8x16, first: u8, last: u8| {
                let distance = bytes - all(first);
                distance.min(all(last - first)).simd_eq(distance)
            };
            let is = |byte| bytes.simd_eq(all(byte));
            let ranges = within(bytes | all(0x20), b'a', b'z') | within(bytes, b'-', b'9');
            (ranges | is(b'_') | is(b'+') | is(b'=') | is(b'~') | is(b'%') | is(b'\\')).to_bitmask()
        });
        lanes.rev().fold(0, |bits, lane| bits << 16 | u64::from(lane))
    };
    text[at..].first_chunk().map_or_else(
        || {
            let mut block = [0; 64];
            block[..text.len() - at].copy_from_slice(&text[at..]);
            of(&block)
        },
        of,
    )
}

fn end_of_run(text: &[u8], mut at: usize) -> usize {
    loop {
        let length = bits(text, at).trailing_ones() as usize;
        at += length;
        if length < 64 {
            return at;
        }
    }
}

/// The first long run that starts in `starts`.
pub fn next(text: &[u8], starts: Range<usize>) -> Option<Range<usize>> {
    for at in starts.clone().step_by(64 - SHORTEST) {
        let long = [1, 2, 4, 8].iter().fold(bits(text, at), |bits, shift| bits & bits >> shift);
        if long != 0 {
            let start = at + long.trailing_zeros() as usize;
            return (start < starts.end).then(|| start..end_of_run(text, start + SHORTEST));
        }
    }
    None
}

/// The run on the next line, if this one may be wrapped and go on there.
pub fn next_line(text: &[u8], run: &Range<usize>) -> Option<Range<usize>> {
    let rest = text[run.end..].strip_prefix(b"\r").unwrap_or(&text[run.end..]);
    let rest = rest.strip_prefix(b"\n").filter(|_| run.len() >= WRAPPED)?;
    let indent = rest.iter().take(MAX_INDENT).take_while(|byte| b" \t".contains(byte)).count();
    let start = text.len() - rest.len() + indent;
    Some(start..end_of_run(text, start)).filter(|line| !line.is_empty())
}

/// Where the run that reaches `at` begins, with the lines that it may continue. It looks back no
/// further than `floor`.
pub fn start_of_lines(text: &[u8], mut at: usize, floor: usize) -> usize {
    at -= RUN.trailing(&text[floor..at], usize::MAX);
    loop {
        let before = &text[floor..at];
        let indent =
            before.iter().rev().take(MAX_INDENT).take_while(|it| b" \t".contains(it)).count();
        let before = &before[..before.len() - indent];
        let endings = [&b"\r\n"[..], b"\n", b"\r"];
        let Some(line) = endings.iter().find_map(|it| before.strip_suffix(*it)) else { return at };
        match RUN.trailing(line, usize::MAX) {
            length if length >= WRAPPED => at = floor + line.len() - length,
            _ => return at,
        }
    }
}

/// Where a search must begin to see whole the run at `at`.
pub fn back_from(text: &[u8], at: usize) -> usize {
    start_of_lines(text, at, at.saturating_sub(CONTEXT))
}

#[cfg(test)]
#[test]
fn the_vectors_know_the_alphabet() {
    for byte in 0..=u8::MAX {
        assert_eq!(bits(&[0, byte], 0), u64::from(RUN.has(byte)) << 1, "{byte}");
    }
}
