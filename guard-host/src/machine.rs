//! The values of a policy's variables, here and now.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use guard_policy::Variable;

use super::registries::{Registries, destination};
use super::{Links, installations};
use crate::git::{Repository, UserSettings};

/// What is known of the user's folders and settings.
pub struct Machine {
    /// What `~` means.
    pub home: PathBuf,
    /// Its real path.
    pub workspace: PathBuf,
    /// The one that holds the workspace.
    pub repository: Option<Repository>,
    /// The settings that hold in every repository.
    pub git: UserSettings,
    /// The settings of package managers.
    pub registries: Registries,
    installations: Vec<PathBuf>,
    real_home: PathBuf,
}

impl Machine {
    pub(crate) fn new(home: &Path, workspace: &Path, command: Option<&Path>) -> Self {
        let (git, real_home) = (UserSettings::find(home), Links::default().real(home));
        let mut machine = Self {
            home: home.to_owned(),
            workspace: workspace.to_owned(),
            repository: Repository::find(workspace, &real_home, &git),
            git,
            registries: Registries::find(home),
            installations: Vec::new(),
            real_home,
        };
        // A run may have left a link anywhere in the shared folders, which it can read anyway.
        let is_shared = |path: &Path| {
            [workspace, "/tmp".as_ref(), "/var/tmp".as_ref(), "/dev/shm".as_ref()]
                .iter()
                .any(|shared| path.starts_with(shared))
                && (!path.starts_with(home) || path.starts_with(workspace))
        };
        let found = installations::find(command, &|path| is_shared(path));
        machine.installations = found.into_iter().filter(|it| !machine.holds_home(it)).collect();
        machine
    }

    fn holds_home(&self, path: &Path) -> bool {
        self.home.starts_with(path) || self.real_home.starts_with(Links::default().real(path))
    }

    /// Not those that the work itself fills: the workspace, and its own environments.
    fn path_folders(&self) -> Vec<PathBuf> {
        let is_the_works = |folder: &Path| {
            let real = Links::default().real(folder);
            let has_beside = |name| real.with_file_name(name).exists();
            self.workspace.starts_with(&real)
                || (real.starts_with(&self.workspace)
                    && (real.ends_with("node_modules/.bin")
                        || has_beside("pyvenv.cfg")
                        || has_beside("conda-meta")))
        };
        installations::path().into_iter().filter(|folder| !is_the_works(folder)).collect()
    }

    fn own_home(&self) -> Option<PathBuf> {
        let about = self.real_home.metadata().ok()?;
        let is_own = about.uid() == nix::unistd::getuid().as_raw()
            && about.mode() & libc::S_ISVTX == 0
            && self.real_home.components().count() > 2;
        is_own.then(|| self.home.clone())
    }
}

impl guard_policy::Machine for Machine {
    fn paths(&self, variable: &Variable) -> Vec<PathBuf> {
        let repository = self.repository.iter();
        match variable {
            Variable::OwnHome => self.own_home().into_iter().collect(),
            Variable::Parents => self.workspace.ancestors().skip(1).map(Path::to_owned).collect(),
            Variable::Path => self.path_folders(),
            Variable::Installations => self.installations.clone(),
            Variable::Repository => repository.map(|it| it.top.clone()).collect(),
            Variable::GitFolder => repository.flat_map(|it| it.folder.clone()).collect(),
            Variable::GitHooks => repository.flat_map(|it| it.hooks.clone()).collect(),
            Variable::GitIncludes => repository.flat_map(|it| it.includes.clone()).collect(),
            Variable::GitSettings => {
                self.git.files.iter().filter(|it| !self.holds_home(it)).cloned().collect()
            }
            Variable::GitLogins => {
                let own = repository.flat_map(|it| &it.files_with_logins);
                own.chain(self.git.files_with_logins()).cloned().collect()
            }
            Variable::RegistrySettings => self.registries.files().collect(),
            Variable::RegistryLogins => self.registries.files_with_logins().collect(),
            Variable::Env(name) => {
                let mut value = env::var_os(&**name).unwrap_or_default().into_vec();
                // After its socket come the server's pid and a session.
                if &**name == "TMUX" {
                    value.truncate(value.iter().take_while(|byte| **byte != b',').count());
                }
                let is_fit = |path: &PathBuf| {
                    path.is_absolute() && !self.holds_home(path) && !path.starts_with("/dev/null")
                };
                env::split_paths(OsStr::from_bytes(&value)).filter(is_fit).collect()
            }
            Variable::Registries => Vec::new(),
        }
    }

    fn hosts(&self, variable: &Variable) -> Vec<String> {
        match variable {
            Variable::Registries => self.registries.hosts(),
            Variable::Env(name) => {
                env::var(&**name).ok().and_then(|url| destination(&url)).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }
}
