//! The checksums that some tokens carry.

const BASE62: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const BECH32: &[u8] = b"qpzry9x8gf2tvdw0s3jn54khce6mua7l";

fn digit(alphabet: &[u8], byte: u8) -> Option<u32> {
    memchr::memchr(byte, alphabet).map(|value| value as u32)
}

/// After a prefix of four come the body, and its CRC-32 as six digits of base 62.
pub fn has_crc32(token: &[u8]) -> bool {
    let (body, written) = token[4..].split_at(token.len() - 10);
    let add = |sum: u64, byte: &u8| Some(sum * 62 + u64::from(digit(BASE62, *byte)?));
    written.iter().try_fold(0, add) == Some(crc32fast::hash(body).into())
}

/// The checksum of BIP 173.
pub fn has_bech32(token: &[u8]) -> bool {
    const GENERATOR: [u32; 5] = [0x3b6a_57b2, 0x2650_8e6d, 0x1ea1_19fa, 0x3d42_33dd, 0x2a14_62b3];
    let token = token.to_ascii_lowercase();
    let Some(split) = memchr::memrchr(b'1', &token) else { return false };
    let label = token[..split].iter().map(|byte| u32::from(*byte));
    let label = label.clone().map(|it| it >> 5).chain([0]).chain(label.map(|it| it & 31));
    let mut values = label.map(Some).chain(token[split + 1..].iter().map(|it| digit(BECH32, *it)));
    let step = |sum: u32, value: Option<u32>| {
        let terms = (25..).zip(GENERATOR).filter(|(bit, _)| sum >> bit & 1 == 1);
        Some(terms.fold((sum & 0x1ff_ffff) << 5 ^ value?, |sum, (_, term)| sum ^ term))
    };
    values.try_fold(1, step) == Some(1)
}

#[cfg(test)]
#[test]
fn the_shortest_bech32_string_is_sound() {
    assert!(has_bech32(b"A12UEL5L") && !has_bech32(b"A12UEL5M"));
}
