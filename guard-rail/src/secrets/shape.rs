//! The notation of `data/tokens.txt`. It needs no compiling, so hundreds of shapes cost nothing to load.

use super::alphabet::Alphabet;

/// The most that `N+` takes.
const OPEN_ENDED: usize = 16 << 10;
const UUID: &str = "<hex:8>-<hex:4>-<hex:4>-<hex:4>-<hex:12>";

struct Part {
    alphabet: Alphabet,
    least: usize,
    most: usize,
}

pub struct Shape {
    /// The text before its first part.
    pub prefix: Vec<u8>,
    parts: Vec<Part>,
}

impl Shape {
    /// One for each alternative of the text's braces.
    pub fn parse_all(text: &str) -> Option<Vec<Self>> {
        let Some((before, rest)) = text.split_once('{') else {
            return Some(vec![Self::parse(&text.replace("<uuid>", UUID))?]);
        };
        let (choices, after) = rest.split_once('}')?;
        let mut shapes = Vec::new();
        for choice in choices.split(',') {
            shapes.extend(Self::parse_all(&[before, choice, after].concat())?);
        }
        Some(shapes)
    }

    fn parse(text: &str) -> Option<Self> {
        let mut pieces = text.split('<');
        let (prefix, mut parts) = (pieces.next()?.into(), Vec::new());
        for piece in pieces {
            let (part, literal) = piece.split_once('>')?;
            let (name, count) = part.split_once(':')?;
            let (least, most) = count.split_once(['-', '+']).unwrap_or((count, count));
            let most = if most.is_empty() { OPEN_ENDED } else { most.parse().ok()? };
            parts.push(Part { alphabet: Alphabet::named(name)?, least: least.parse().ok()?, most });
            let single = |byte| Part { alphabet: Alphabet::NONE.with(&[byte]), least: 1, most: 1 };
            parts.extend(literal.bytes().map(single));
        }
        Some(Self { prefix, parts })
    }

    /// What each of its first three bytes can be.
    pub fn opening(&self) -> Option<[Alphabet; 3]> {
        let prefix = self.prefix.iter().map(|byte| Alphabet::NONE.with(&[*byte]));
        let parts = self.parts.iter().flat_map(|it| std::iter::repeat_n(it.alphabet, it.least));
        let mut all = prefix.chain(parts);
        Some([all.next()?, all.next()?, all.next()?])
    }

    /// Whether a token could go on for long, with this byte in that part. A search that began
    /// at each such byte would take more than linear time.
    pub fn runs_through(&self, byte: u8) -> bool {
        self.parts.iter().any(|it| it.most == OPEN_ENDED && it.alphabet.has(byte))
    }

    /// The length of the token with which a text starts.
    pub fn length_in(&self, text: &[u8]) -> Option<usize> {
        let mut rest = text.strip_prefix(&*self.prefix)?;
        for Part { alphabet, least, most } in &self.parts {
            let length = alphabet.leading(rest, *most);
            rest = (length >= *least).then(|| &rest[length..])?;
        }
        Some(text.len() - rest.len())
    }
}
