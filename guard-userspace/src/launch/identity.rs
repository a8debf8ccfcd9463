//! Who a run belongs to. The supervisor acts for the run, so it may have no more rights than it.

use std::env;
use std::ffi::{CString, OsString};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::unistd::{self, Gid, Uid, User, getegid, geteuid, getgid, getuid};

use crate::sys::process::{clear_capabilities, forgo_capabilities};

pub struct Identity {
    pub home: PathBuf,
    /// Under sudo, the name of the user who called it, if they have one.
    caller: Option<Option<String>>,
}

/// Becomes the user who called sudo, if one did, and gives up all capabilities.
pub fn drop_privileges() -> Result<Identity> {
    ensure!(
        (getuid(), getgid()) == (geteuid(), getegid()),
        "guard must not be installed setuid or setgid"
    );
    let mut identity = Identity { home: PathBuf::new(), caller: None };
    let mut home = guard_host::home();
    if getuid().is_root() {
        forgo_capabilities().context("cannot give up root's capabilities")?;
        if let Some(uid) = sudo_id("SUDO_UID")?.filter(|uid| *uid != 0).map(Uid::from_raw) {
            let gid = Gid::from_raw(
                sudo_id("SUDO_GID")?.context("SUDO_UID is set, but SUDO_GID is not")?,
            );
            let user = User::from_uid(uid)?;
            let has_roots_home = home
                .as_ref()
                .ok()
                .is_none_or(|home| Some(home) == guard_host::listed_home().as_ref());
            if has_roots_home {
                home = user
                    .as_ref()
                    .map(|user| user.dir.clone())
                    .context("the caller of sudo has no home: set HOME");
            }
            match &user {
                Some(user) => unistd::initgroups(&CString::new(&*user.name)?, gid)?,
                None => unistd::setgroups(&[])?,
            }
            unistd::setresgid(gid, gid, gid)?;
            unistd::setresuid(uid, uid, uid)?;
            identity.caller = Some(user.map(|user| user.name));
        }
    }
    clear_capabilities().context("cannot give up capabilities")?;
    Ok(Identity { home: home?, ..identity })
}

fn sudo_id(name: &str) -> Result<Option<u32>> {
    let parse = |id: OsString| id.to_str()?.parse().ok().filter(|id| *id != u32::MAX);
    env::var_os(name)
        .map(|id| parse(id).with_context(|| format!("{name} is not an id")))
        .transpose()
}

impl Identity {
    /// The command, with an environment that no longer speaks of root.
    pub fn command(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if let Some(name) = &self.caller {
            for left_by_sudo in [
                "SUDO_UID",
                "SUDO_GID",
                "SUDO_USER",
                "SUDO_COMMAND",
                "SUDO_HOME",
                "USER",
                "LOGNAME",
                "MAIL",
            ] {
                command.env_remove(left_by_sudo);
            }
            command
                .env("HOME", &self.home)
                .envs(name.iter().flat_map(|name| [("USER", name), ("LOGNAME", name)]));
        }
        command
    }
}
