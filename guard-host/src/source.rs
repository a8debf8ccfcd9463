//! Finds the policy that applies, and compiles it for this machine.

use std::env;
use std::io::ErrorKind;
use std::path::{self, Component, Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use guard_policy::{Access, Context, Document, Layers, Policy, Protected};
use nix::unistd::{User, getuid};

use crate::git::Repository;
use crate::{Links, Machine, Rules, allowances, flags, rails, user_state};

const SYSTEM_CONFIG: &str = "/etc/guard";
const POLICY_FILE: &str = "policy.yaml";
/// The name of a project's own policy, which can only tighten.
pub const PROJECT_FILE: &str = ".guard.yaml";

/// The home folder that the password database gives this process's user.
pub fn listed_home() -> Option<PathBuf> {
    User::from_uid(getuid()).ok().flatten().map(|user| user.dir)
}

/// What `~` means.
pub fn home() -> Result<PathBuf> {
    let home = env::home_dir().filter(|home| home.is_absolute());
    home.context("cannot tell what `~` means: set HOME to an absolute path")
}

/// A policy that is there but cannot be read must be an error, not a quiet change of rules.
fn is_there(file: &Path) -> bool {
    let is_absent = |error: std::io::Error| {
        matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    };
    !file.symlink_metadata().is_err_and(is_absent)
}

/// Where the user's own policy is, if they have one.
pub fn own_policy(home: &Path) -> PathBuf {
    home.join(user_state::CONFIG).join(POLICY_FILE)
}

/// The named policy, or else the user's, the system's or the built-in one.
pub fn choose(named: Option<&Path>, home: &Path) -> PathBuf {
    let mut usual = [own_policy(home), Path::new(SYSTEM_CONFIG).join(POLICY_FILE)].into_iter();
    named.map(Path::to_owned).or_else(|| usual.find(|it| is_there(it))).unwrap_or("default".into())
}

/// The profile for a command, by its name.
pub fn profile_of(command: &Path) -> Option<String> {
    let name = command.file_stem()?;
    guard_policy::profiles().find(|profile| name == *profile).map(str::to_owned)
}

fn workspace(rules: &Rules) -> Result<PathBuf> {
    let given = rules.workspace.as_deref().unwrap_or(Path::new("."));
    let real = given
        .canonicalize()
        .with_context(|| format!("cannot find the workspace {}", given.display()))?;
    ensure!(real.is_dir(), "the workspace {} is not a folder", given.display());
    // As it was given where possible, so that the links on the way to it are kept from changing.
    let has_dots = given.components().any(|part| part == Component::ParentDir);
    Ok(if has_dots { real } else { path::absolute(given)? })
}

/// All that a run's policy is made from. It is settled once, so that a reload reads the same
/// files, and nothing that the run has done to its repository meanwhile widens it.
pub struct Source {
    /// A file, or a built-in policy's name.
    pub policy: PathBuf,
    /// The file that `--learn` will write.
    pub learned: Option<PathBuf>,
    /// Text that stands in for the policy's file.
    pub draft: Option<String>,
    /// The folder of the certificates that a run is told to trust, which it may read and not change.
    pub certificates: Option<PathBuf>,
    /// Whether what is changed can be undone, so that `undoable` rules do not apply.
    pub has_undo: bool,
    /// Whether a run is held to it. If not, this process may itself be in a run, which hides the user's state.
    pub is_enforced: bool,
    /// What its variables stand for.
    pub machine: Machine,
    workspace: PathBuf,
    rules: Rules,
}

impl Source {
    /// `command` is the program that the run starts.
    pub fn new(rules: &Rules, home: &Path, command: Option<&Path>) -> Result<Self> {
        Self::in_workspace(rules, home, command, workspace(rules)?)
    }

    /// For a workspace that is given by an absolute path, and may be gone.
    pub fn in_workspace(
        rules: &Rules,
        home: &Path,
        command: Option<&Path>,
        workspace: PathBuf,
    ) -> Result<Self> {
        let profile = rules.profile.clone().or_else(|| profile_of(command?));
        Ok(Self {
            policy: choose(rules.policy.as_deref(), home),
            learned: None,
            draft: None,
            certificates: None,
            has_undo: false,
            is_enforced: false,
            machine: Machine::new(
                home,
                &Links::default().real(&workspace),
                command,
                profile.as_deref().unwrap_or_default(),
            ),
            workspace,
            rules: Rules {
                profile: profile.filter(|name| name != "none"),
                allow_read: flags::patterns(&rules.allow_read)?,
                allow_write: flags::patterns(&rules.allow_write)?,
                ..rules.clone()
            },
        })
    }

    /// What `~` means.
    pub fn home(&self) -> &Path {
        &self.machine.home
    }

    /// The workspace's real path.
    pub fn workspace(&self) -> &Path {
        &self.machine.workspace
    }

    /// The one that holds the workspace.
    pub fn repository(&self) -> Option<&Repository> {
        self.machine.repository.as_ref()
    }

    /// The agent whose needs are added.
    pub fn profile(&self) -> Option<&str> {
        self.rules.profile.as_deref()
    }

    /// Adds to the destinations of `--allow-connect`.
    pub fn allow_connect(&mut self, destinations: impl Iterator<Item = String>) {
        self.rules.allow_connect.extend(destinations);
    }

    /// Its flags, with their paths made absolute.
    pub fn flags(&self) -> &Rules {
        &self.rules
    }

    /// Where a project's file can be: from the workspace up to the top of its repository.
    fn project_places(&self) -> impl Iterator<Item = PathBuf> {
        let top = self.repository().map_or(self.workspace(), |it| &it.top);
        let folders = self.workspace().ancestors().take_while(move |it| it.starts_with(top));
        folders.map(|folder| folder.join(PROJECT_FILE))
    }

    /// Reads the files as they are now.
    pub fn document(&self) -> Result<Document> {
        let projects: Vec<PathBuf> = self.project_places().filter(|it| is_there(it)).collect();
        let stored = allowances::load(self.home())?.into_iter();
        let holding =
            stored.filter(|it| it.workspace.as_ref().is_none_or(|it| it == self.workspace()));
        let layers = Layers {
            allowances: &Vec::from_iter(holding.map(|it| it.allowance)),
            except: &self.rules.except,
            profile: self.rules.profile.as_deref(),
            disable: &self.rules.disable,
            allow_read: &self.rules.allow_read,
            allow_write: &self.rules.allow_write,
            allow_connect: &self.rules.allow_connect,
            certificates: &Vec::from_iter(
                self.certificates
                    .iter()
                    .map(|it| guard_policy::escape(it.as_os_str().as_encoded_bytes())),
            ),
            lend: &self.rules.lend,
            keep_env: &self.rules.keep_env,
            learns: self.learned.is_some(),
            projects: &projects,
            draft: self.draft.as_deref(),
        };
        let mut document = Document::load_with(&self.policy, self.home(), &layers)?;
        if self.has_undo {
            document.rely_on_undo();
        }
        Ok(document)
    }

    /// `labels` are those that a live run knows already.
    pub fn compile(&self, document: &Document, labels: &[guard_policy::Label]) -> Result<Policy> {
        let (protected, links) = (self.protected(document)?, Links::default());
        let context = Context {
            home: self.home(),
            workspace: &self.workspace,
            protected: &protected,
            spellings: &|path| links.spellings(path),
            machine: &self.machine,
            labels,
        };
        let policy = Policy::compile(document, &context)?;
        let may_write = |file: &Path| {
            let place = policy.place(links.real(file).as_os_str().as_encoded_bytes());
            place.bounds(Access::Write, false).iter().any(|verdict| verdict.action.permits())
        };
        let is_stale = self.machine.registries.distrust(may_write);
        Ok(if is_stale { Policy::compile(document, &context)? } else { policy })
    }

    /// The guard's own files.
    fn protected(&self, document: &Document) -> Result<Vec<Protected>> {
        let homes: Vec<PathBuf> = [Some(self.home().to_owned()), listed_home()]
            .into_iter()
            .flatten()
            .filter(|home| home.is_absolute())
            .collect();
        let mut own = Vec::from_iter(homes.iter().flat_map(|home| user_state::places(home)));
        for place in own.clone() {
            match user_state::moved_parts(&place) {
                Err(error) if self.is_enforced => return Err(error),
                links => own.extend(links.into_iter().flatten()),
            }
        }
        let state = guard_common::paths::moved()?
            .into_iter()
            .chain([guard_common::paths::RUNTIME, guard_common::paths::STORE].map(PathBuf::from))
            .chain(own)
            .map(|path| Protected {
                kinds: &[Access::Read, Access::Write, Access::Connect],
                path,
                reason: "A run may not reach the guard's daemon or its state.",
            });
        let runtimes =
            guard_common::paths::moved()?.into_iter().chain([guard_common::paths::RUNTIME.into()]);
        let configs = runtimes
            .map(|runtime| runtime.join(guard_common::paths::CONFIG_LINK))
            .filter(|link| link.is_symlink())
            .chain([guard_common::paths::DAEMON_CONFIG.into()])
            .map(|path| Protected {
                kinds: &[Access::Read, Access::Write],
                path,
                reason: "A run may not read or change the daemon's config.",
            });
        let settings = homes
            .iter()
            .map(|home| home.join(user_state::CONFIG))
            .chain([SYSTEM_CONFIG.into(), env::current_exe()?])
            .chain(document.files().iter().cloned())
            .chain(rails::check(document)?.into_iter().flat_map(path::absolute))
            .chain(self.project_places())
            .chain(self.learned.clone())
            .chain(self.certificates.clone())
            .map(|path| Protected {
                kinds: &[Access::Write],
                path,
                reason: "A run may not change the guard or its policy.",
            });
        Ok(state.chain(configs).chain(settings).collect())
    }
}
