//! What an undo did.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::path::shown;

/// How many paths that were not undone are listed.
const LISTED: usize = 50;

#[derive(Debug)]
pub enum Outcome {
    Restored,
    Removed,
    Edited,
    /// A folder that had to go still holds something.
    Occupied,
    Failed(io::Error),
}

/// What an undo did. Displays as lines for a person, without a final newline.
#[derive(Debug, Default)]
pub struct Undone {
    restored: usize,
    removed: usize,
    remaining: Vec<String>,
    force_would_help: bool,
    pub(crate) replaced: Option<PathBuf>,
}

impl Undone {
    /// False if anything was left alone, or failed.
    pub fn is_complete(&self) -> bool {
        self.remaining.is_empty()
    }

    /// The folder that holds what was replaced or removed, if anything was.
    pub fn replaced(&self) -> Option<&Path> {
        self.replaced.as_deref()
    }

    pub(crate) fn add(&mut self, path: &[u8], outcome: Outcome) {
        let mut remains = |what, why: &str| {
            self.remaining.push(format!("{what} {}: {why}", shown(path)));
        };
        match outcome {
            Outcome::Restored => self.restored += 1,
            Outcome::Removed => self.removed += 1,
            Outcome::Edited => {
                remains("left alone", "it was edited or added after the run");
                self.force_would_help = true;
            }
            Outcome::Occupied => remains("left alone", "the folder is not empty"),
            Outcome::Failed(error) => remains("could not undo", &error.to_string()),
        }
    }
}

impl fmt::Display for Undone {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for line in self.remaining.iter().take(LISTED) {
            writeln!(out, "{line}")?;
        }
        if self.remaining.len() > LISTED {
            writeln!(out, "and {} more, which `guard diff` lists", self.remaining.len() - LISTED)?;
        }
        match (self.restored, self.removed, self.remaining.len()) {
            (0, 0, 0) => write!(out, "Nothing to undo.")?,
            (restored, removed, 0) => write!(out, "Restored {restored}, removed {removed}.")?,
            (restored, removed, left) => {
                write!(out, "Restored {restored}, removed {removed}, not undone {left}.")?;
            }
        }
        if let Some(folder) = &self.replaced {
            let folder = shown(folder.as_os_str().as_bytes());
            write!(out, "\nWhat was replaced or removed is kept in {folder}")?;
        }
        if self.force_would_help {
            write!(out, "\nWith --force, later edits are replaced too, and kept in the journal.")?;
        }
        Ok(())
    }
}
