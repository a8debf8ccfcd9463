//! `guard run`: sets a run up, becomes its supervisor, and ends as its command ends.

mod child;
mod embedded;
mod engine;
pub mod identity;
mod job;
pub mod reload;
mod supervise;
pub mod witness;

use anyhow::{Result, bail};

use self::embedded::Embedded;
use self::supervise::Launch;
use crate::cli::{self, Rules};
use crate::control::client::Client;
use crate::layout::Layout;
use crate::supervisor::Inherited;
use crate::{policy, requirements, say};

/// The exit status for a failure of guard's own.
pub const FAILED: u8 = 125;

pub fn run(layout: &Layout, options: &cli::Run) -> Result<u8> {
    let inherited = Inherited::list()?;
    if let Some(lack) = requirements::of_the_kernel().into_iter().find(|check| !check.ok) {
        bail!(
            "cannot guard a run here. {}: {}\n{}",
            lack.name,
            lack.found,
            lack.fix.unwrap_or_default()
        );
    }
    let needs_own_daemon =
        nix::unistd::geteuid().is_root() && Client::connect(&layout.socket()).is_err();
    let mut embedded = needs_own_daemon.then(|| Embedded::start(layout, &inherited)).transpose()?;
    let identity = identity::drop_privileges()?;
    let home = identity.home.clone();
    // Settled now, so that a reload reads the same file for the same workspace.
    let given = policy::workspace(&options.rules)?;
    let workspace = given.canonicalize()?;
    let rules = Rules {
        policy: Some(policy::choose(options.rules.policy.as_deref(), &home)),
        workspace: Some(given),
    };
    let (policy, limits) = policy::load(&rules, &home, layout, &[])?;
    if home.canonicalize().is_ok_and(|home| home.starts_with(&workspace)) {
        say!(
            "the workspace holds your whole home folder. Start in a project's folder, or pass --workspace"
        );
    }
    let socket = embedded.as_mut().map_or(Ok(layout.socket()), Embedded::socket)?;
    let source = reload::Source { rules, home, layout: layout.clone() };
    let launch = Launch {
        options,
        identity,
        source,
        policy: Box::leak(Box::new(policy)),
        limits,
        workspace,
        socket,
    };
    let ending = launch.supervise(inherited);
    drop(embedded);
    Ok(ending?.imitate())
}
