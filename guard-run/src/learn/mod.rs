//! `--learn`: what a run did that no rule matched, and the policy that would allow it.

mod paths;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{
    Path, PathBuf, {self},
};

use anyhow::{Context, Result, ensure};
use guard_audit::{Kind, Process};
use guard_host::files::{path_of, read_small};
use guard_host::{Links, Source};
use guard_policy::{DEFAULT_RULE, Document};

pub use self::paths::pattern_for;
use crate::note::Note;
use crate::vault::LENDING_RULE;

const MAX_TARGETS: usize = 200_000;

/// The names of the programs that asked.
type Programs = BTreeSet<String>;

#[derive(Default)]
pub struct Lessons {
    reads: BTreeMap<PathBuf, Programs>,
    writes: BTreeMap<PathBuf, Programs>,
    /// The folders that the run has made.
    made: BTreeSet<PathBuf>,
    programs: BTreeMap<PathBuf, Programs>,
    destinations: BTreeMap<Vec<u8>, Programs>,
    /// Those for which a person has lent a login.
    requests: BTreeMap<Vec<u8>, Programs>,
    /// The secrets that were of no use on a host, each as its name and that host.
    pub unlent: Vec<(String, String)>,
    count: usize,
    /// Whether some requests went unseen.
    pub has_gaps: bool,
}

impl Lessons {
    pub fn add(&mut self, process: &Process, note: &Note) {
        let unmatched = if note.kind == Kind::Http { LENDING_RULE } else { DEFAULT_RULE };
        if note.rule != unmatched || !note.action.permits() || note.is_bytecode() {
            return;
        } else if self.count >= MAX_TARGETS {
            self.has_gaps = true;
            return;
        }
        let path = || path_of(&note.target).to_owned();
        if note.operation == Some(guard_audit::Operation::Mkdir) {
            self.made.insert(path());
        }
        let programs = match note.kind {
            Kind::Read => self.reads.entry(path()).or_default(),
            Kind::Write => self.writes.entry(path()).or_default(),
            Kind::Exec => self.programs.entry(path()).or_default(),
            Kind::Connect => self.destinations.entry(note.target.clone()).or_default(),
            Kind::Http => self.requests.entry(note.target.clone()).or_default(),
            _ => return,
        };
        self.count += usize::from(programs.is_empty());
        if programs.len() < text::NAMED_PROGRAMS {
            programs.insert(process.program.rsplit('/').next().unwrap_or_default().to_owned());
        }
    }

    /// Writes the policy, and returns how many patterns it has.
    pub fn write(&self, file: &Path, source: &Source, document: &Document) -> Result<usize> {
        let (text, count) = text::policy(self, source, document)?;
        let mut new = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
        new.write_all(text.as_bytes())?;
        new.as_file().set_permissions(PermissionsExt::from_mode(0o644))?;
        new.persist(file)?;
        Document::load(file, source.home())?;
        Ok(count)
    }
}

/// The real path of the file to write, if a policy can be written there with nothing lost.
pub fn place(given: &Path, source: &Source) -> Result<PathBuf> {
    let (file, shown) = (Links::default().real(&path::absolute(given)?), given.display());
    let is_in_use = |used: &PathBuf| Links::default().real(used) == file;
    ensure!(
        !source.document()?.files().iter().any(is_in_use),
        "--learn: the new policy will extend {shown}, so it cannot replace it. Name another file"
    );
    let is_ours = |bytes: Vec<u8>| bytes.is_empty() || bytes.starts_with(text::HEADING.as_bytes());
    ensure!(
        !file.exists() || read_small(&file).is_ok_and(is_ours),
        "--learn: {shown} exists, and was not learned. Name another file"
    );
    text::parent(source)?;
    tempfile::tempfile_in(file.with_file_name(""))
        .with_context(|| format!("--learn: cannot write {shown}"))?;
    Ok(file)
}
