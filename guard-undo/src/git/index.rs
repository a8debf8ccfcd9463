//! Reads the entries of a git index, of version 2, 3 or 4. See gitformat-index(5).

/// An index of a million files is a fifth of this.
pub const MAX_BYTES: u64 = 512 << 20;

/// The times, device and inode, which a refresh changes, come before the mode. Owner and size follow.
const MODE: std::ops::Range<usize> = 24..28;
const STAT_BYTES: usize = 40;
const EXTENDED: u16 = 0x4000;
const NAME_LENGTH: u16 = 0x0fff;

/// Visits each entry's path, and what else a refresh leaves alone: its mode, object and flags.
type Visit<'a> = &'a mut dyn FnMut(&[u8], [&[u8]; 2]);

/// Calls `visit` with each path that the index tracks.
pub fn paths(index: &[u8], mut visit: impl FnMut(&[u8])) {
    entries(index, &mut |path, _| visit(path));
}

/// The name of the object that is staged at a path.
pub fn object(index: &[u8], wanted: &[u8]) -> Option<Vec<u8>> {
    let mut found = None;
    entries(index, &mut |path, [_, rest]| {
        if path == wanted {
            found = Some(rest[..if rest.len() > 32 { 32 } else { 20 }].to_vec());
        }
    });
    found
}

/// A number that only a change of what is staged changes. It is 0 if this is no index.
pub fn digest(index: &[u8]) -> u64 {
    let mut staged = Vec::new();
    let mut add = |path: &[u8], [mode, rest]: [&[u8]; 2]| {
        [path, b"\0", mode, rest].iter().for_each(|part| staged.extend_from_slice(part));
    };
    let Some(extensions) = entries(index, &mut add) else { return 0 };
    // A split index has most of its entries in another file, which this extension names.
    if extensions.windows(4).take(64).any(|name| name == b"link") {
        staged.extend(extensions);
    }
    let hash = blake3::hash(&staged);
    u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes")) >> 11 | 1
}

/// Returns what follows the entries. The file does not say how long its object names are.
fn entries<'a>(index: &'a [u8], visit: Visit) -> Option<&'a [u8]> {
    let fits = |name_bytes: &usize| parse(index, *name_bytes, &mut |_, _| {}).is_some();
    parse(index, [20, 32].into_iter().find(fits)?, visit)
}

fn parse<'a>(index: &'a [u8], name_bytes: usize, visit: Visit) -> Option<&'a [u8]> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let version = Some(u32::from_be_bytes(*version)).filter(|it| (2..=4).contains(it))?;
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(STAT_BYTES + name_bytes..)?.first_chunk()?);
        let fixed = STAT_BYTES + name_bytes + if flags & EXTENDED == 0 { 2 } else { 4 };
        let (head, mut tail) = rest.split_at_checked(fixed)?;
        let dropped = if version == 4 { varint(&mut tail)? } else { path.len() };
        let length = tail.iter().position(|byte| *byte == 0)?;
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend(&tail[..length]);
        // No longer path can be opened, and version 4 could make each entry as long as the file.
        if usize::from(flags & NAME_LENGTH) != path.len() {
            return None;
        }
        visit(&path, [&head[MODE], &head[STAT_BYTES..]]);
        rest = match version {
            4 => &tail[length + 1..],
            _ => rest.get((fixed + length + 1).next_multiple_of(8)..)?,
        };
    }
    Some(rest)
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
