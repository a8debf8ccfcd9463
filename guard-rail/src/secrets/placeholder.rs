//! What a run holds instead of a secret.

use super::alphabet::Alphabet;
use super::entropy;
use super::tokens::TOKENS;
use crate::Masks;

/// The first of these that has all of a secret's letters and digits is its alphabet.
const ALPHABETS: [&str; 6] = ["num", "hex", "HEX", "low", "UP", "b62"];
/// A placeholder with twice as many random characters ends in this many that vouch for the rest.
const CHECK: usize = 12;
const ARMOUR: &[u8] = b"-----";

impl Masks {
    /// A value with a secret's length, alphabet and public prefix, such as `sk_live_`. Under one
    /// key a secret always gets the same, and without the key it tells nothing more of the secret.
    ///
    /// What programs parse keeps its form: a UUID, padded base64, the lines of a key, and a JWT,
    /// of which only the signature changes.
    pub fn placeholder(&self, secret: &[u8]) -> Vec<u8> {
        let (start, end) = (public_start(secret), unpadded(secret));
        let (start, end) = if start < end { (start, end) } else { (0, secret.len()) };
        let body = &secret[start..end];
        let has_all = |alphabet: &Alphabet| {
            body.iter().all(|byte| alphabet.has(*byte) || !byte.is_ascii_alphanumeric())
        };
        let alphabet = alphabets().find(has_all).expect("the last has every letter and digit");
        let (mut made, frame) = (secret.to_vec(), frame(body));
        let noise = self.noise(b"placeholder\0", secret, alphabet, body.len());
        for ((place, noise), stays) in made[start..].iter_mut().zip(noise).zip(&frame) {
            *place = if *stays { *place } else { noise };
        }
        if end < secret.len() {
            // Strict decoders want the spare bits before the padding to be zeros.
            made[end] = b'A';
        }
        if frame.iter().rev().take_while(|stays| !**stays).count() >= 2 * CHECK {
            let check = self.noise(b"check\0", &made[..end - CHECK], alphabet, CHECK);
            made[end - CHECK..end].copy_from_slice(&check);
        }
        made
    }

    /// Whether this is a placeholder that was made under this key. A short one cannot be told.
    pub fn is_placeholder(&self, value: &[u8]) -> bool {
        value[..unpadded(value)].split_last_chunk::<CHECK>().is_some_and(|(rest, check)| {
            alphabets().any(|alphabet| self.noise(b"check\0", rest, alphabet, CHECK) == check)
        })
    }

    fn noise(&self, purpose: &[u8], seed: &[u8], alphabet: Alphabet, length: usize) -> Vec<u8> {
        let (digits, mut noise) = (Vec::from_iter(alphabet.bytes()), vec![0; length]);
        self.hasher().update(purpose).update(seed).finalize_xof().fill(&mut noise);
        noise.iter_mut().for_each(|it| *it = digits[usize::from(*it) % digits.len()]);
        noise
    }
}

fn alphabets() -> impl Iterator<Item = Alphabet> {
    ALPHABETS.into_iter().filter_map(Alphabet::named)
}

fn public_start(secret: &[u8]) -> usize {
    let parts = Vec::from_iter(secret.split(|byte| *byte == b'.').take(4));
    match parts[..] {
        [[b'e', b'y', ..], [b'e', b'y', ..], signature] if !signature.is_empty() => {
            secret.len() - signature.len()
        }
        _ if secret.starts_with(b"base64:") => b"base64:".len(),
        _ if secret.starts_with(b"0x") => b"0x".len(),
        _ => TOKENS.prefix_length(secret),
    }
}

/// The length without base64's padding and the digit before that.
fn unpadded(value: &[u8]) -> usize {
    match value.iter().rev().take_while(|byte| **byte == b'=').count() {
        padding @ (1 | 2) if value.len() >= 16 => value.len() - padding - 1,
        _ => value.len(),
    }
}

/// For each byte, whether it only gives the value its form.
fn frame(body: &[u8]) -> Vec<bool> {
    let is_uuid = entropy::is_uuid(body);
    let mut stays =
        Vec::from_iter(body.iter().map(|it| b"\r\n".contains(it) || is_uuid && *it == b'-'));
    let marks = Vec::from_iter(memchr::memmem::find_iter(body, ARMOUR));
    for [open, close] in marks.as_chunks().0 {
        let label = &body[open + ARMOUR.len()..*close];
        if label.ends_with(b"KEY") && label.iter().all(|it| it.is_ascii_uppercase() || *it == b' ')
        {
            stays[*open..close + ARMOUR.len()].fill(true);
        }
    }
    for escape in memchr::memmem::find_iter(body, b"\\n").filter(|_| !marks.is_empty()) {
        stays[escape..][..2].fill(true);
    }
    stays
}
