//! The files of a journal. `docs/reference/undo.md` describes them.

pub mod v1;

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use crate::path::Bytes;
use crate::path::{beneath, bytes, is_plain, join, path_of, shown};
use crate::state::{Millis, State, Time, millis};
use crate::{Error, Step, VERSION};

/// A [`Header`], then [`LogEntry`] lines. It is locked while the run lives or is being undone.
pub const LOG: &str = "log";
/// The contents of files, under [`copy_name`] and [`link_name`].
pub const KEPT: &str = "kept";
/// What each undo took away.
pub const REPLACED: &str = "replaced";
/// The extension of a mark beside a folder in there that holds edits of the user's.
pub const YOURS: &str = "yours";

pub fn copy_name(contents: u64) -> Vec<u8> {
    contents.to_string().into_bytes()
}

pub fn link_name(contents: u64) -> Vec<u8> {
    format!("{contents}.link").into_bytes()
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub format: u32,
    pub id: String,
    pub name: String,
    pub command: String,
    pub workspace: Bytes,
    pub started: Time,
    pub no_undo: bool,
}

/// The run that a journal belongs to.
#[derive(Clone, Debug)]
pub struct About {
    /// The run's id, which names the journal's folder.
    pub id: String,
    /// The run's name.
    pub name: String,
    /// Its command, with no secret in it.
    pub command: String,
    /// The real path of its workspace.
    pub workspace: PathBuf,
    /// When it started, in milliseconds since 1970.
    pub started: Millis,
    /// Whether the journal has only its steps and refusals.
    pub no_undo: bool,
}

impl About {
    pub(crate) fn header(&self) -> Header {
        Header {
            format: VERSION,
            id: self.id.clone(),
            name: self.name.clone(),
            command: self.command.clone(),
            workspace: Bytes(bytes(&self.workspace).to_vec()),
            started: (self.started / 1000, self.started % 1000 * 1_000_000),
            no_undo: self.no_undo,
        }
    }

    /// A path as the log has it: from the workspace, if it is in there.
    pub(crate) fn shorten(&self, path: &[u8]) -> Bytes {
        Bytes(beneath(bytes(&self.workspace), path).unwrap_or(path).to_vec())
    }

    pub(crate) fn expand(&self, Bytes(path): Bytes) -> io::Result<Vec<u8>> {
        let path = if path.starts_with(b"/") { path } else { join(bytes(&self.workspace), &path) };
        let damaged = || io::Error::other("the journal is damaged: a path is not a real one");
        is_plain(&path).then_some(path).ok_or_else(damaged)
    }
}

/// What a change puts at risk, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    /// The path is only noted, since it gives meaning to a change in its repository.
    Nothing,
    /// The mode and times.
    Attributes,
    /// The name, while the inode gets another.
    Move,
    /// The name, and perhaps the inode with it.
    Name,
    /// The contents.
    Contents,
}

/// A request that a step was refused. The texts are safe on a terminal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// Such as `read /home/dev/.ssh/id_ed25519`.
    pub request: String,
    /// The rule's id.
    pub rule: String,
    /// Its reason.
    pub reason: Option<String>,
    /// For a question that nobody answered, the command that allows the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogEntry {
    /// A step has begun or got a better name, and whether it is the agent's own edits.
    Step(Step, String, bool),
    Refused(Step, Refusal),
    /// A checkpoint: what was at a path when a step was about to change it.
    Before(Step, Millis, Bytes, Risk, Option<State>),
    /// What the path's latest checkpoint led to.
    After(Millis, Bytes, Option<State>),
    /// The path changed after a crash, so nobody knows what the run left there.
    Unknown(Bytes),
    /// Checkpoints up to this step have been dropped to make room.
    Dropped(Step),
    /// When and how the run ended.
    Ended(Millis, String),
    /// An undo is about to rewrite a file in place.
    Rewriting(Bytes),
    /// An undo has taken a path back to the checkpoint with this number. They count from 0.
    Undone(Bytes, usize),
    /// All else has been removed.
    Pruned,
}

/// Appends a line of JSON.
pub fn push_line(lines: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *lines, value).expect("a line is plain data");
    lines.push(b'\n');
}

/// Reads a file of JSON lines.
pub struct Lines {
    file: BufReader<File>,
    line: Vec<u8>,
    /// Where the last whole line ends.
    pub end: u64,
}

impl Lines {
    pub fn open(path: &Path) -> io::Result<Option<Lines>> {
        match File::open(path) {
            Ok(file) => Ok(Some(Lines { file: BufReader::new(file), line: Vec::new(), end: 0 })),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
                _ => Err(error),
            },
        }
    }

    /// The file ends at a line that a crash has torn, or in which a power cut has left zeros.
    pub fn read<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.line.clear();
        self.file.read_until(b'\n', &mut self.line)?;
        if !self.line.ends_with(b"\n") || self.line.contains(&0) {
            return Ok(None);
        }
        self.end += self.line.len() as u64;
        serde_json::from_slice(&self.line).map(Some).map_err(|error| {
            let error = shown(error.to_string().as_bytes());
            io::Error::other(format!("the journal is damaged: {error}"))
        })
    }
}

/// A journal's log, read as far as its header.
pub struct Opened {
    pub about: About,
    pub format: u32,
    pub lines: Lines,
}

impl Opened {
    /// Opens it whatever its format. `None` if the folder holds no journal.
    pub fn any(folder: &Path) -> io::Result<Option<Opened>> {
        let Some(mut lines) = Lines::open(&folder.join(LOG))? else { return Ok(None) };
        Ok(lines.read()?.map(
            |Header { format, id, name, command, workspace, started, no_undo }| {
                let (workspace, started) = (path_of(&workspace.0).to_owned(), millis(started));
                Opened {
                    about: About { id, name, command, workspace, started, no_undo },
                    format,
                    lines,
                }
            },
        ))
    }

    /// Opens it if this version can read it.
    pub fn known(folder: &Path) -> Result<Opened, Error> {
        let opened = Opened::any(folder).and_then(|it| it.ok_or(ErrorKind::NotFound.into()));
        match opened.map_err(Error::at(folder))? {
            Opened { format: version, .. } if version > VERSION => {
                Err(Error::Newer { path: shown(bytes(folder)), version })
            }
            opened => Ok(opened),
        }
    }
}

/// When a journal's log was last written, or its run gave its last sign of life.
pub fn last_written(folder: &Path) -> io::Result<Millis> {
    folder.join(LOG).metadata().map(|log| millis((log.mtime(), log.mtime_nsec())))
}
