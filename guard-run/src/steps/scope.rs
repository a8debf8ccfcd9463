//! Where originals are kept: everywhere but in temporary folders and caches.

use std::env;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use guard_host::files::path_of;
use guard_host::{Links, Source};
use guard_policy::{Access, Policy, Request};

const TEMPORARY: [&str; 5] = ["/tmp", "/var/tmp", "/dev", "/proc", "/run/user"];
/// The ids of the rules that allow caches, and the folders that hold them.
const CACHE_RULES: [&str; 6] =
    ["caches", "standard-folders", "unpacked-code", "downloaded-code", "agent-scripts", "signing"];

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Kept,
    /// Kept, and where an agent has its sessions and its login.
    AgentState,
    Disposable,
}

pub struct Scope {
    workspace: PathBuf,
    /// Each folder with whether it is temporary. The nearest above a path decides.
    folders: Vec<(PathBuf, bool)>,
}

impl Scope {
    pub fn new(source: &Source) -> Self {
        let links = Links::default();
        let home = links.real(source.home());
        let own = env::var_os("TMPDIR")
            .map(|it| links.real(it.as_ref()))
            .filter(|it| !home.starts_with(it));
        let temporary = TEMPORARY.into_iter().map(PathBuf::from).chain(own);
        let repository =
            source.repository().into_iter().flat_map(|it| it.folder.iter().chain([&it.top]));
        let opened = source.flags().allow_write.iter().map(|it| links.real(it.as_ref()));
        let kept = repository.cloned().chain(opened).chain([home]);
        let mut folders: Vec<_> =
            temporary.map(|it| (it, true)).chain(kept.map(|it| (it, false))).collect();
        folders.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.as_os_str().len()));
        Self { workspace: source.workspace().to_owned(), folders }
    }

    pub fn place(&self, policy: &Policy, path: &[u8]) -> Place {
        let holds = |folder: &Path| path_of(path).starts_with(folder);
        // Most changes are in the workspace, and bytes compare faster than paths.
        let rest = path.strip_prefix(self.workspace.as_os_str().as_bytes());
        if rest.is_some_and(|it| it.starts_with(b"/")) || holds(&self.workspace) {
            return Place::Kept;
        }
        let nearest = self.folders.iter().find(|it| holds(&it.0));
        if nearest.is_some_and(|it| it.1) {
            return Place::Disposable;
        }
        let rule_at = |path| {
            policy.decide(&Request::File { access: Access::Write, path, is_dir: true }, 0).rule
        };
        let is_an_agents = |name: &str| guard_policy::profiles().any(|it| it == name);
        // A folder that the user named is kept, even in a cache.
        let is_named = || {
            nearest.is_some_and(|it| CACHE_RULES.contains(&rule_at(it.0.as_os_str().as_bytes())))
        };
        match rule_at(path) {
            rule if CACHE_RULES.contains(&rule) && !is_named() => Place::Disposable,
            rule if rule.strip_suffix("-state").is_some_and(is_an_agents) => Place::AgentState,
            _ => Place::Kept,
        }
    }
}
