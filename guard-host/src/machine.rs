//! The values of a policy's variables, here and now.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use guard_policy::Variable;

use super::authority::destination;
use super::registries::Registries;
use super::{Links, installations};
use crate::agents::mcp::Servers;
use crate::agents::sessions;
use crate::git::{Repository, UserSettings};

/// Tools look for code in a folder with one of these names, above a project or in home.
const SEARCHED: [&str; 10] = [
    "node_modules",
    "bower_components",
    "vendor",
    "bin",
    "lib",
    "go",
    "perl5",
    "R",
    "texmf",
    "public_html",
];
const MAX_ADDED: usize = 64;

fn add_once(list: &Mutex<Vec<PathBuf>>, folder: &Path) -> bool {
    let list = &mut *list.lock().unwrap();
    let is_new = list.len() < MAX_ADDED && !list.iter().any(|it| it == folder);
    list.extend(is_new.then(|| folder.to_owned()));
    is_new
}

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
    servers: Servers,
    /// The folders by which the agent knows the project.
    projects: Vec<PathBuf>,
    /// These two can grow while a run goes on.
    own_sessions: Mutex<Vec<PathBuf>>,
    worktrees: Mutex<Vec<PathBuf>>,
    real_home: PathBuf,
}

impl Machine {
    pub(crate) fn new(
        home: &Path,
        workspace: &Path,
        command: Option<&Path>,
        profile: &str,
    ) -> Self {
        let (git, real_home) = (UserSettings::find(home), Links::default().real(home));
        let repository = Repository::find(workspace, &real_home, &git);
        let projects =
            sessions::projects(workspace, repository.as_ref().and_then(|it| it.folder.as_deref()));
        let mut machine = Self {
            home: home.to_owned(),
            workspace: workspace.to_owned(),
            repository,
            servers: Servers::find(profile, home, &projects),
            own_sessions: sessions::own(profile, home, &projects).into(),
            projects,
            worktrees: Mutex::default(),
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

    /// Lets a new folder join the workspace, if it is beside it and nothing would look for code there.
    pub fn add_worktree(&self, folder: &Path) -> bool {
        let (Some(repository), Some(name)) = (&self.repository, folder.file_name()) else {
            return false;
        };
        let main = repository.folder.as_deref().and_then(Path::parent);
        let is_beside =
            main.into_iter().chain([&*repository.top]).any(|it| it.parent() == folder.parent());
        let is_plain = !name.as_bytes().starts_with(b".") && !SEARCHED.iter().any(|it| name == *it);
        is_beside && is_plain && add_once(&self.worktrees, folder)
    }

    /// Lets a new folder join those of the agent's sessions, if it is named after the project.
    pub fn add_session(&self, folder: &Path) -> bool {
        sessions::is_claudes_own(folder, &self.home, &self.projects)
            && add_once(&self.own_sessions, folder)
    }

    /// Whether a real path is in the workspace, its repository or a worktree that has joined it.
    pub fn is_in_working_tree(&self, path: &Path) -> bool {
        let top = self.repository.as_ref().map_or(&self.workspace, |it| &it.top);
        let is_within = path.starts_with(top)
            || self.worktrees.lock().unwrap().iter().any(|it| path.starts_with(it));
        let is_gits = |it: &Path| it.ends_with(".git") || crate::git::is_git_folder(it);
        is_within && !path.ancestors().take_while(|it| !top.starts_with(it)).any(is_gits)
    }

    /// Whether a folder is the home folder, or above it.
    pub fn holds_home(&self, path: &Path) -> bool {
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
            Variable::OwnSessions => self.own_sessions.lock().unwrap().clone(),
            Variable::McpServers => self.servers.paths.clone(),
            Variable::Registries => Vec::new(),
        }
    }

    fn worktrees(&self) -> Vec<PathBuf> {
        self.worktrees.lock().unwrap().clone()
    }

    fn hosts(&self, variable: &Variable) -> Vec<String> {
        match variable {
            Variable::Registries => self.registries.hosts(),
            Variable::McpServers => self.servers.hosts.clone(),
            Variable::Env(name) => {
                env::var(&**name).ok().and_then(|url| destination(&url)).into_iter().collect()
            }
            _ => Vec::new(),
        }
    }
}
