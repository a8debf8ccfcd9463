//! Where guard keeps its own state, and what else no policy opens.

use std::path::{self, Path, PathBuf};
use std::{env, io};

use guard_policy::{Access, Action, BUILTIN_RULE, Verdict};
use nix::unistd::getuid;

/// The daemon's sockets, locks and pins.
pub const RUNTIME: &str = "/run/guard";
/// The daemon's store.
pub const STORE: &str = "/var/lib/guard";
/// The daemon's config, which holds the secrets of webhooks.
pub const DAEMON_CONFIG: &str = "/etc/guard/daemon.yaml";
/// In the daemon's runtime folder, a link to the config that it was started with.
pub const CONFIG_LINK: &str = "config-in-use";
/// How the name of every control socket ends, so that no run reaches one under any `GUARD_DIR`.
pub const SOCKET_NAME: &str = "guard-control.sock";
/// Why `/sys` and its like cannot be written.
pub const KERNEL_SETTINGS: &str = "A run may not change the kernel's settings.";

/// The folder that `GUARD_DIR` moves all of the daemon's files to.
pub fn moved() -> io::Result<Option<PathBuf>> {
    env::var_os("GUARD_DIR").filter(|folder| !folder.is_empty()).map(path::absolute).transpose()
}

/// Where the user's own state is: in the home folder, or elsewhere if that cannot be written.
pub fn of_user(home: &Path) -> [PathBuf; 2] {
    [home.join(".local/state/guard"), format!("/var/tmp/guard-undo-{}", getuid()).into()]
}

/// A refusal that no policy can lift.
pub const fn builtin(reason: &'static str) -> Verdict<'static> {
    Verdict { action: Action::Deny, rule: BUILTIN_RULE, reason: Some(reason), labels: 0 }
}

/// Why a path is out of bounds, as far as its text tells.
pub fn refusal_by_path(access: Access, path: &[u8]) -> Option<&'static str> {
    if path.ends_with(SOCKET_NAME.as_bytes()) {
        return Some("A run may not reach the guard's control socket.");
    }
    let is_setting = path.starts_with(b"/sys/") || path.starts_with(b"/proc/sys/");
    (access == Access::Write && is_setting).then_some(KERNEL_SETTINGS)
}
