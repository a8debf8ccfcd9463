//! Runs git on a repository's objects, heeding none of its settings or hooks.
//!
//! git is given a folder of our own, out of any run's reach, with links to the real objects and
//! with refs that are either links to the real ones or copies from the journal.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, thread};

use rustix::fs::{Access, access};
use rustix::io::Errno;

use tempfile::TempDir;

use crate::contents;
use crate::path::path_of;

/// What git must know of a repository, and where it may be run.
pub struct Site<'a> {
    /// The git folder.
    pub folder: &'a Path,
    pub journal: &'a Path,
    pub workspace: &'a Path,
    pub is_sha256: bool,
}

pub struct Scratch {
    folder: TempDir,
    search_path: Vec<PathBuf>,
}

impl Scratch {
    /// One with these files, given by their paths in a git folder.
    pub fn with(site: &Site, files: Vec<(&[u8], File)>) -> io::Result<Scratch> {
        let is_reftable = files.iter().any(|file| file.0.starts_with(b"reftable/"));
        let scratch = Scratch::new(site, is_reftable)?;
        for (name, file) in files {
            let path = scratch.folder.path().join(path_of(name));
            fs::create_dir_all(path.with_file_name(""))?;
            contents::copy(&file, &File::create(path)?)?;
        }
        fs::create_dir_all(scratch.folder.path().join("refs"))?;
        let shared =
            fs::read_dir(site.folder).into_iter().flatten().flatten().map(|it| it.file_name());
        for name in shared.filter(|name| name.as_encoded_bytes().starts_with(b"sharedindex.")) {
            scratch.link(site, name);
        }
        scratch.link(site, "shallow");
        Ok(scratch)
    }

    /// One that reads and changes the real refs.
    pub fn live(site: &Site) -> io::Result<Scratch> {
        let scratch = Scratch::new(site, site.folder.join("reftable").is_dir())?;
        let _ = fs::create_dir(site.folder.join("logs"));
        for name in ["refs", "packed-refs", "logs", "reftable", "shallow"] {
            scratch.link(site, name);
        }
        Ok(scratch)
    }

    fn new(site: &Site, is_reftable: bool) -> io::Result<Scratch> {
        let folder = tempfile::Builder::new().prefix("git-").tempdir_in(site.journal)?;
        let mut config = "[core]\nrepositoryformatversion = 1\nbare = true\n[user]\nname = guard\n\
                          email = guard@localhost\n[extensions]\n"
            .to_owned();
        config.extend(site.is_sha256.then_some("objectformat = sha256\n"));
        config.extend(is_reftable.then_some("refstorage = reftable\n"));
        // Objects that a partial clone lacks are not missing. With no URL, none is fetched.
        let mut packs =
            fs::read_dir(site.folder.join("objects/pack")).into_iter().flatten().flatten();
        let is_partial = packs.any(|it| it.path().extension() == Some("promisor".as_ref()));
        config.extend(is_partial.then_some("[remote \"none\"]\npromisor = true\n"));
        fs::write(folder.path().join("config"), config)?;
        fs::write(folder.path().join("HEAD"), "ref: refs/heads/.invalid\n")?;
        let mut search_path: Vec<_> =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        search_path.retain(|it| it.is_absolute() && !it.starts_with(site.workspace));
        let scratch = Scratch { folder, search_path };
        scratch.link(site, "objects");
        Ok(scratch)
    }

    /// A file of that name that is here already stays.
    fn link(&self, site: &Site, name: impl AsRef<Path>) {
        let real = site.folder.join(&name);
        if real.exists() {
            let _ = symlink(real, self.folder.path().join(name));
        }
    }

    pub fn command(&self, arguments: &[&str]) -> io::Result<Command> {
        let is_program = |it: &PathBuf| it.is_file() && access(it, Access::EXEC_OK).is_ok();
        let program = self.search_path.iter().map(|it| it.join("git")).find(is_program);
        let mut git = Command::new(program.ok_or(Errno::NOENT)?);
        git.args(["--no-replace-objects", "--no-pager"])
            .args(arguments)
            .env_clear()
            .env("PATH", env::join_paths(&self.search_path).map_err(io::Error::other)?)
            .env("GIT_DIR", self.folder.path())
            .envs([
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("GIT_NO_LAZY_FETCH", "1"),
                ("GIT_ALLOW_PROTOCOL", ""),
            ])
            .current_dir(self.folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Ok(git)
    }

    /// Fails only if git cannot be started.
    pub fn run(&self, arguments: &[&str], input: &str) -> io::Result<Output> {
        let mut git = self.command(arguments)?.spawn()?;
        let mut stdin = git.stdin.take().expect("it is piped");
        thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            git.wait_with_output()
        })
    }

    /// What git prints, if it succeeds.
    pub fn ask(&self, arguments: &[&str], input: &str) -> Option<String> {
        let output = self.run(arguments, input).ok().filter(|it| it.status.success())?;
        Some(String::from_utf8_lossy(output.stdout.trim_ascii_end()).into_owned())
    }
}
