//! Files and paths that somebody else may have made.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

/// More than any file of settings holds.
const MAX_BYTES: u64 = 64 << 20;

/// Reads a regular file. It fails at once on a pipe, a device or a huge file.
pub fn read_small(path: &Path) -> io::Result<Vec<u8>> {
    let about = path.metadata()?;
    if !about.is_file() || about.len() > MAX_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let mut bytes = Vec::with_capacity(about.len() as usize + 1);
    file.take(MAX_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}

/// A file of settings as text. It is empty if it cannot be read.
pub fn read_text(file: &Path) -> String {
    guard_text::saved::decode(&read_small(file).unwrap_or_default()).unwrap_or_else(|it| it.text)
}

/// The same as JSON, which may have comments.
pub fn read_json(file: &Path) -> serde_json::Value {
    jsonc_parser::parse_to_serde_value(&read_text(file), &Default::default()).unwrap_or_default()
}

/// The path that these bytes spell.
pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Replaces the file at a real path all at once, keeping its mode and owner. A new one is private.
pub fn replace(real: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = real.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(about) = real.metadata() {
        new.as_file().set_permissions(about.permissions())?;
        let _ = fchown(&new, Some(about.uid()), Some(about.gid()));
    }
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    Ok(new.persist(real).map(drop)?)
}
