//! Makes examples of each kind of token from its line in the list.

use fastrand::Rng;

pub const BASE62: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

pub fn noise(rng: &mut Rng, alphabet: &str, length: usize) -> String {
    (0..length).map(|_| char::from(alphabet.as_bytes()[rng.usize(..alphabet.len())])).collect()
}

pub struct Line {
    pub kind: &'static str,
    shape: &'static str,
    pub option: &'static str,
}

pub fn lines() -> Vec<Line> {
    let list = include_str!("../../data/tokens.txt").lines();
    let words = list.filter(|it| !it.is_empty() && !it.starts_with('#')).map(str::split_whitespace);
    words
        .map(|mut it| Line {
            kind: it.next().unwrap(),
            shape: it.next().unwrap(),
            option: it.next().unwrap_or(""),
        })
        .collect()
}

pub fn github(rng: &mut Rng) -> String {
    lines()[0].token(rng)
}

fn alphabet(name: &str) -> String {
    match name {
        "b62" => BASE62.into(),
        "abc" => BASE62[10..].into(),
        "low" => BASE62[..36].to_lowercase(),
        "UP" => BASE62[..36].into(),
        "num" => BASE62[..10].into(),
        "hex" => BASE62[..16].to_lowercase(),
        "HEX" => BASE62[..16].into(),
        "url" | "any" => format!("{BASE62}-_"),
        "b64" => format!("{BASE62}+/"),
        _ => name[1..].into(),
    }
}

impl Line {
    /// `fill` makes each part, from its alphabet and its least and greatest length.
    pub fn spell(
        &self,
        rng: &mut Rng,
        fill: impl Fn(&mut Rng, &str, usize, usize) -> String,
    ) -> String {
        let shape = self.shape.replace("<uuid>", "<hex:8>-<hex:4>-<hex:4>-<hex:4>-<hex:12>");
        let mut text = String::new();
        for piece in shape.split_inclusive(['>', '}']) {
            let (literal, rest) = piece.split_once(['<', '{']).unwrap_or((piece, ""));
            text += literal;
            if let Some(choices) = rest.strip_suffix('}') {
                text += rng.choice(choices.split(',').collect::<Vec<_>>()).unwrap();
            } else if let Some((name, count)) = rest.trim_end_matches('>').split_once(':') {
                let (least, most) = count.split_once(['-', '+']).unwrap_or((count, count));
                let least = least.parse().unwrap();
                text += &fill(rng, &alphabet(name), least, most.parse().unwrap_or(least + 300));
            }
        }
        text
    }

    pub fn token(&self, rng: &mut Rng) -> String {
        let text = self.spell(rng, |rng, alphabet, least, most| {
            let length = rng.usize(least..=most);
            noise(rng, alphabet, length)
        });
        match self.option {
            "crc32" => {
                let sum = crc32fast::hash(&text.as_bytes()[4..34]) as usize;
                let digits =
                    (0..6).rev().map(|place| &BASE62[sum / 62usize.pow(place) % 62..][..1]);
                text[..34].to_owned() + &digits.collect::<String>()
            }
            "bech32" => bech32(rng, &text[..text.len() - 59]),
            _ => text,
        }
    }

    /// The token with what it needs before it.
    pub fn placed(&self, token: &str) -> String {
        match self.option.split_once('=') {
            Some(("after", mark)) => format!("1234567{mark}{token}"),
            Some((_, word)) => format!("{}_API_KEY={token}", word.to_uppercase()),
            None => token.to_owned(),
        }
    }
}

fn bech32(rng: &mut Rng, label: &str) -> String {
    let mut data: Vec<u8> = (0..52).map(|_| rng.u8(..32)).collect();
    let lower = label.to_lowercase();
    let (high, low) = (lower.bytes().map(|it| it >> 5), lower.bytes().map(|it| it & 31));
    let mut sum = 1u32;
    for value in high.chain([0]).chain(low).chain(data.clone()).chain([0; 6]) {
        let top = sum >> 25;
        sum = (sum & 0x1ff_ffff) << 5 ^ u32::from(value);
        for (bit, term) in
            [0x3b6a_57b2, 0x2650_8e6d, 0x1ea1_19fa, 0x3d42_33dd, 0x2a14_62b3].iter().enumerate()
        {
            sum ^= term * (top >> bit & 1);
        }
    }
    data.extend((0..6).rev().map(|place| ((sum ^ 1) >> (5 * place) & 31) as u8));
    let digits = data.iter().map(|it| &"qpzry9x8gf2tvdw0s3jn54khce6mua7l"[usize::from(*it)..][..1]);
    let text = format!("{lower}1{}", digits.collect::<String>());
    if label == lower { text } else { text.to_uppercase() }
}

/// With `between` between its lines.
pub fn private_key(rng: &mut Rng, between: &str) -> String {
    let mark = |word| format!("-----{word} RSA {} KEY-----", "PRIVATE");
    let body = [64, 64, 64, 7].map(|length| noise(rng, BASE62, length));
    [&[mark("BEGIN")][..], &body, &[mark("END")]].concat().join(between)
}
