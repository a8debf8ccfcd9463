//! Looks for logins in their usual files, so that a host has its credential from the first
//! connection on. git, for one, connects before it reads its password.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use guard_host::secrets::{Role, Text};
use guard_host::{Links, Source};
use guard_policy::{Access, Action, Policy};
use guard_rail::Detectors;

use super::{Vault, add_new, read_real};

const IN_HOME: &str = ".netrc .git-credentials .config/git/credentials .config/gh/hosts.yml .pypirc \
    .cargo/credentials.toml .cargo/credentials .m2/settings.xml .bashrc .bash_profile .profile .zshrc .zshenv";
const MAX_NAMES: usize = 4096;

pub fn login_files(source: &Source) -> Vec<PathBuf> {
    let elsewhere = [
        ("GH_CONFIG_DIR", "hosts.yml"),
        ("XDG_CONFIG_HOME", "gh/hosts.yml"),
        ("XDG_CONFIG_HOME", "git/credentials"),
    ];
    let elsewhere = elsewhere
        .into_iter()
        .filter_map(|(folder, name)| Some(PathBuf::from(env::var_os(folder)?).join(name)));
    let of_git = source
        .repository()
        .into_iter()
        .flat_map(|it| &it.files_with_logins)
        .chain(source.machine.git.files_with_logins());
    (IN_HOME.split_ascii_whitespace().map(|it| source.home().join(it)))
        .chain(elsewhere.chain(env::var_os("NETRC").map(Into::into)))
        .chain(of_git.cloned().chain(source.machine.registries.files()))
        .collect()
}

impl Vault {
    /// Only the first call does anything. It also looks at the top of the workspace.
    pub fn survey(&self, policy: &Policy) {
        self.surveyed.call_once(|| {
            let entries = self.workspace.read_dir().into_iter().flatten().flatten().take(MAX_NAMES);
            let links = Links::default();
            let files = self.login_files.iter().filter(|it| it.exists()).map(|it| links.real(it));
            for file in files.chain(entries.map(|it| it.path())).filter(|_| policy.redacts()) {
                let place = policy.place(file.as_os_str().as_encoded_bytes());
                let is_redacted = place.decide(Access::Read, false, 0).action == Action::Redact;
                let Some(Ok(bytes)) = is_redacted.then(|| read_real(&file)) else { continue };
                let _ = self.take_in(&file, &bytes, false);
                if place.bounds(Access::Write, false).iter().all(|it| it.action >= Action::Deny) {
                    self.follow_references(&bytes);
                }
            }
        });
    }

    /// Lends each variable to the hosts for which a file names it, as `.npmrc` can.
    fn follow_references(&self, bytes: &[u8]) {
        let found =
            Text::decode(bytes).and_then(|it| self.finder.in_text(&it.text, &Detectors::default()));
        for reference in found.iter().flatten().filter(|it| it.role == Role::Reference) {
            for secret in self
                .state()
                .secrets
                .iter_mut()
                .filter(|it| it.is_variable && it.names.contains(&reference.name))
            {
                add_new(&mut Arc::make_mut(secret).bindings, &reference.bindings);
            }
        }
    }
}
