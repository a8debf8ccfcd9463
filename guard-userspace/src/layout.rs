//! Picks between root's daemon and a standalone run, for every command alike.

use anyhow::Result;
use guard_host::user_state;
use guard_protocol::Layout;
use nix::unistd::{AccessFlags, access, geteuid};

use crate::requirements;

pub struct Choice {
    roots: Layout,
    way: Way,
}

#[derive(PartialEq)]
enum Way {
    Daemon,
    Standalone,
    /// For root, who could have had a daemon of its own on another machine.
    StandaloneAsRoot,
}

impl Choice {
    /// To be made before any privilege is given up.
    pub fn new(by_flag: bool) -> Result<Self> {
        let roots = Layout::from_environment()?;
        let variable = std::env::var_os("GUARD_STANDALONE").unwrap_or_default();
        let way = match geteuid().is_root() {
            _ if by_flag || !variable.is_empty() && variable != "0" => Way::Standalone,
            _ if roots.is_set_up() => Way::Daemon,
            true if could_be_a_daemon() => Way::Daemon,
            true => Way::StandaloneAsRoot,
            false => Way::Standalone,
        };
        Ok(Self { roots, way })
    }

    pub fn is_standalone(&self) -> bool {
        self.way != Way::Daemon
    }

    /// What a run is to say of it.
    pub fn note(&self) -> Option<&'static str> {
        (self.way == Way::StandaloneAsRoot).then_some(
            "root cannot load eBPF programs here, so this run is standalone. See `guard doctor`, or pass --standalone to leave this note out",
        )
    }

    /// To be asked once this process is the user that it will stay.
    pub fn layout(&self) -> Result<Layout> {
        let (roots, home) = (self.roots.clone(), guard_host::home());
        if self.is_standalone() {
            let own = Layout::standalone(&user_state::state(&home.unwrap_or("/".into()))?);
            return Ok(Layout { beside: Some(roots.runtime), ..own });
        }
        let own = home.and_then(|it| user_state::state(&it)).map(|it| Layout::standalone(&it));
        Ok(Layout { beside: own.ok().map(|it| it.runtime), ..roots })
    }
}

fn could_be_a_daemon() -> bool {
    guard_sys::bpf::is_permitted()
        && requirements::of_a_daemon().iter().all(|check| check.ok)
        && guard_sys::cgroup::tree().is_ok_and(|it| access(it, AccessFlags::W_OK).is_ok())
}
