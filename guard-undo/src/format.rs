//! The files of a journal. `docs/undo.md` describes them.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::meta::{Meta, Time};
use crate::path::{escaped, shown};

pub const VERSION: u32 = 1;

/// A [`Header`], then [`Entry`] lines. It is locked while the run lives, and its mtime is the
/// run's last sign of life.
pub const LOG: &str = "log";
/// The [`Time`] at which the run ended, then [`Left`] lines.
pub const FINAL: &str = "final";
/// A [`Name`] line for each path that has been put back.
pub const UNDONE: &str = "undone";
/// The contents of originals, under [`copy_name`] and [`link_name`].
pub const KEPT: &str = "kept";
/// What each undo took out of the workspace.
pub const REPLACED: &str = "replaced";
/// The journal's size in bytes, to spare pruning a walk.
pub const SIZE: &str = "size";

pub fn copy_name(original: u64) -> Vec<u8> {
    original.to_string().into_bytes()
}

pub fn link_name(original: u64) -> Vec<u8> {
    format!("{original}.link").into_bytes()
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Name(#[serde(with = "escaped")] pub Vec<u8>);

#[derive(Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub id: String,
    pub name: String,
    pub workspace: Name,
    pub started: Time,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    /// Nothing was at this path.
    Absent(Name),
    /// The original with this number was at this path. Hard links share a number.
    Was(Name, u64, Meta),
    /// All that was beneath this folder has been logged.
    Whole(Name),
}

/// What the run left at a path. `None` if it changed after a crash, so that nobody knows.
#[derive(Serialize, Deserialize)]
pub struct Left(pub Name, pub Option<Meta>);

pub fn line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// Reads a file of JSON lines. A last line without its newline was torn, and does not count.
pub struct Lines(BufReader<File>);

impl Lines {
    pub fn open(path: &Path) -> io::Result<Option<Lines>> {
        match File::open(path) {
            Ok(file) => Ok(Some(Lines(BufReader::new(file)))),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
                _ => Err(error),
            },
        }
    }

    pub fn read<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line)?;
        let Some(line) = line.strip_suffix(b"\n") else { return Ok(None) };
        serde_json::from_slice(line).map_err(|error| {
            let error = shown(error.to_string().as_bytes());
            io::Error::other(format!("the journal is damaged: {error}"))
        })
    }
}

/// The first line of a journal's log, whatever its format, and the lines after it.
pub fn first_line(folder: &Path) -> io::Result<Option<(serde_json::Value, Lines)>> {
    let Some(mut lines) = Lines::open(&folder.join(LOG))? else { return Ok(None) };
    Ok(lines.read()?.map(|first| (first, lines)))
}

/// Opens a journal's log, if it has one, and checks the format.
pub fn open_log(folder: &Path) -> Result<Option<(Header, Lines)>, Error> {
    let Some((first, lines)) = first_line(folder).map_err(Error::at(folder))? else {
        return Ok(None);
    };
    let version = u32::deserialize(&first["format"]).unwrap_or_default();
    if version > VERSION {
        return Err(Error::Newer { path: shown(folder.as_os_str().as_bytes()), version });
    }
    let header = Header::deserialize(first).map_err(|error| Error::at(folder)(error.into()))?;
    Ok(Some((header, lines)))
}

/// Makes a folder, and any that are missing above it, for the owner alone whatever the umask.
pub fn private_folder(path: &Path) -> io::Result<()> {
    if let Some(above) = path.parent().filter(|above| !above.is_dir()) {
        match private_folder(above) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    DirBuilder::new().mode(0o700).create(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

/// Makes or empties a file, for the owner alone whatever the umask.
pub fn private_file(path: &Path) -> io::Result<File> {
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
    file.set_permissions(Permissions::from_mode(0o600))?;
    Ok(file)
}

/// Writes a file that appears whole or not at all.
pub fn publish(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_extension("draft");
    let mut out = io::BufWriter::new(private_file(&draft)?);
    fill(&mut out)?;
    out.flush()?;
    fs::rename(draft, path)
}
