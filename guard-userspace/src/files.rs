//! Files of the user's that guard rewrites.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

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
