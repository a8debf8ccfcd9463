//! Where git keeps a repository's history, settings and hooks. git itself is never run.

pub mod config;
mod index;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub use self::index::{Index, object_name};
use crate::files::read_small;

/// As in git.
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_INCLUDES: usize = 256;
const ROOTS: &[u8] = b"http.sslcainfo";
const SIGNING_KEY: &[u8] = b"user.signingkey";
/// The keys whose value is a file that git reads.
const FILE_KEYS: [&[u8]; 13] = [
    ROOTS,
    b"http.sslcapath",
    b"gpg.ssh.allowedsignersfile",
    b"gpg.ssh.revocationfile",
    b"blame.ignorerevsfile",
    b"diff.orderfile",
    b"fsck.skiplist",
    b"mailmap.file",
    b"core.excludesfile",
    b"core.attributesfile",
    b"core.hookspath",
    b"commit.template",
    b"init.templatedir",
];
/// For a folder of hooks that holds the workspace, and so cannot be closed as a whole.
const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit \
    prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push \
    pre-receive update proc-receive post-receive post-update reference-transaction \
    push-to-checkout pre-auto-gc post-rewrite sendemail-validate post-index-change";

/// Whether git could take a file with this name for a hook.
pub fn is_hook_name(name: &OsStr) -> bool {
    (name == "update" || name.as_bytes().contains(&b'-')) && HOOKS.split(' ').any(|it| name == it)
}

/// Whether git would take a folder for a repository's, or for the part that worktrees share.
pub fn is_git_folder(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    (has("objects") && has("refs")) || (has("commondir") && has("HEAD"))
}

/// Files of settings, with all that they include under any condition.
#[derive(Default)]
struct Settings {
    includes: Vec<PathBuf>,
    /// The values of [`FILE_KEYS`] and of `core.worktree`, with `~` expanded.
    paths: Vec<(Vec<u8>, PathBuf)>,
    /// The keys that name a remote, or a credential helper, with their values.
    texts: Vec<(String, String)>,
    /// The files that may hold a login.
    with_logins: Vec<PathBuf>,
}

impl Settings {
    fn read(&mut self, file: &Path, home: &Path, depth: usize) {
        for entry in config::entries(&read_small(file).unwrap_or_default()) {
            let path = Path::new(OsStr::from_bytes(
                entry.value.strip_prefix(b":(optional)").unwrap_or(&entry.value),
            ));
            let path = path.strip_prefix("~").map_or(path.to_owned(), |rest| home.join(rest));
            let (key, value) = (entry.key, guard_text::text(&entry.value));
            let name = key.rsplit(|it| *it == b'.').next().unwrap_or_default();
            if [&b"url"[..], b"pushurl", b"insteadof", b"helper"].contains(&name) {
                self.texts.push((guard_text::text(&key), value.clone()));
            }
            let has_login = |text: &str| {
                text.split_once("://")
                    .is_some_and(|it| it.1.split('/').next().is_some_and(|it| it.contains('@')))
                    && text.contains("http")
            };
            if [&b"extraheader"[..], b"token", b"password", b"smtppass"]
                .iter()
                .any(|it| name.ends_with(it))
                || has_login(&value)
                || has_login(&guard_text::text(&key))
            {
                self.with_logins.push(file.into());
            }
            let key = if name == b"sslcainfo" { ROOTS.to_vec() } else { key };
            if entry.value.is_empty() {
                continue;
            } else if FILE_KEYS.contains(&&*key)
                || key == b"core.worktree"
                || key == SIGNING_KEY && value.ends_with(".pub")
            {
                self.paths.push((key, path));
            } else if key.starts_with(b"include") && key.ends_with(b".path") {
                let path = file.with_file_name("").join(path);
                if depth < MAX_INCLUDE_DEPTH && self.includes.len() < MAX_INCLUDES {
                    self.includes.push(path.clone());
                    self.read(&path, home, depth + 1);
                }
            }
        }
    }

    fn of(&self, key: &[u8]) -> impl DoubleEndedIterator<Item = &PathBuf> {
        self.paths.iter().filter(move |it| it.0 == key).map(|it| &it.1)
    }
}

/// The settings that hold in every repository.
pub struct UserSettings {
    /// They, and the files and folders that they name. These need not exist.
    pub files: Vec<PathBuf>,
    settings: Settings,
}

impl UserSettings {
    /// Reads them.
    pub fn find(home: &Path) -> Self {
        let named = |name| env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
        let folder = named("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("git");
        let mut files =
            vec!["/etc/gitconfig".into(), folder.join("config"), home.join(".gitconfig")];
        files.extend(["GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"].into_iter().filter_map(named));
        let mut settings = Settings::default();
        files.iter().for_each(|file| settings.read(file, home, 0));
        files.extend(["ignore", "attributes"].map(|name| folder.join(name)));
        files.extend(settings.includes.iter().cloned());
        files.extend(
            FILE_KEYS.iter().chain([&SIGNING_KEY]).flat_map(|key| settings.of(key)).cloned(),
        );
        files.retain(|file| file.is_absolute() && !file.starts_with("/dev/null"));
        Self { files, settings }
    }

    /// The files of the authorities that git is told to trust.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.settings.of(ROOTS)
    }

    /// The keys that name a credential helper, with their values.
    pub fn helpers(&self) -> impl Iterator<Item = &(String, String)> {
        self.settings.texts.iter().filter(|it| it.0.starts_with("credential."))
    }

    /// Those that hold a login.
    pub fn files_with_logins(&self) -> &[PathBuf] {
        &self.settings.with_logins
    }

    /// Whether git would copy live hooks into each new repository.
    pub fn has_hooks_in_template(&self) -> bool {
        let template = self.settings.of(b"init.templatedir").next_back();
        template.is_some_and(|folder| live_hooks(&folder.join("hooks")).next().is_some())
    }
}

fn live_hooks(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension() != Some("sample".as_ref()))
}

/// The repository that holds a workspace.
pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// Where its history is, unless only a file that a run could have written says so.
    pub folder: Option<PathBuf>,
    /// The places of its hooks, and the files that lead git to them.
    pub hooks: Vec<PathBuf>,
    /// The files that its settings include.
    pub includes: Vec<PathBuf>,
    /// Those of its files of settings that hold a login.
    pub files_with_logins: Vec<PathBuf>,
    /// The URLs of its remotes and submodules, also as `insteadOf` rewrites them.
    pub remotes: Vec<String>,
}

impl Repository {
    /// The paths are real. A repository that holds the whole home folder is no project's.
    pub fn find(workspace: &Path, home: &Path, user: &UserSettings) -> Option<Self> {
        let above = workspace.ancestors().skip(1).take_while(|it| !home.starts_with(it));
        let is_top =
            |folder: &&Path| folder.join(".git").is_file() || is_git_folder(&folder.join(".git"));
        let top = [workspace].into_iter().chain(above).find(is_top)?;
        let dot_git = top.join(".git");
        let own = points_at(&dot_git, "gitdir:").or_else(|| dot_git.canonicalize().ok())?;
        let common = points_at(&own.join("commondir"), "").unwrap_or(own.clone());
        let configs = [common.join("config"), own.join("config.worktree")];
        let mut settings = Settings::default();
        configs.iter().for_each(|file| settings.read(file, home, 0));

        let is_worktree = own.parent() == Some(&common.join("worktrees"))
            && points_at(&own.join("gitdir"), "").is_some_and(|back| back == dot_git);
        let is_submodule = own == common
            && (settings.of(b"core.worktree").next_back())
                .is_some_and(|tree| own.join(tree).canonicalize().is_ok_and(|tree| tree == top));
        let is_confirmed = common == dot_git || is_worktree || is_submodule;

        let named = settings.of(b"core.hookspath").chain(user.settings.of(b"core.hookspath"));
        let folders = named.map(|path| top.join(path)).chain([common.join("hooks")]);
        let mut hooks = vec![own.join("commondir")];
        hooks.extend(dot_git.is_file().then_some(dot_git));
        for folder in folders.filter(|folder| !folder.starts_with("/dev/null")) {
            if folder.canonicalize().is_ok_and(|real| workspace.starts_with(real)) {
                hooks.extend(HOOKS.split(' ').map(|name| folder.join(name)));
                continue;
            }
            hooks.extend(live_hooks(&folder).filter(|hook| hook.is_symlink() && hook.is_file()));
            // husky's hooks are beside the folder that git is given.
            hooks.extend(folder.ends_with(".husky/_").then(|| folder.with_file_name("")));
            hooks.push(folder);
        }
        let is_url = |key: &str| {
            ["remote.", "submodule."].iter().any(|it| key.starts_with(it)) && key.ends_with("url")
        };
        let mut remotes =
            Vec::from_iter(settings.texts.iter().filter(|it| is_url(&it.0)).map(|it| it.1.clone()));
        for (key, start) in user.settings.texts.iter().chain(&settings.texts) {
            let base = key.strip_prefix("url.").and_then(|it| it.strip_suffix(".insteadof"));
            remotes.extend(Vec::from_iter(
                remotes
                    .iter()
                    .filter_map(|url| Some([base?, url.strip_prefix(start)?].concat()))
                    .take(MAX_INCLUDES),
            ));
        }
        let mut includes = settings.includes;
        includes.extend(configs.iter().filter(|it| it.is_symlink()).flat_map(fs::canonicalize));
        let folder = is_confirmed.then_some(common);
        Some(Self {
            top: top.to_owned(),
            folder,
            hooks,
            includes,
            files_with_logins: settings.with_logins,
            remotes,
        })
    }
}

/// The real path that a file names after `prefix`.
pub fn points_at(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = read_small(file).ok()?;
    let path = OsStr::from_bytes(text.strip_prefix(prefix.as_bytes())?.trim_ascii());
    file.with_file_name("").join(path).canonicalize().ok()
}
