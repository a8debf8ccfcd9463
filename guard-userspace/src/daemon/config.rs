//! Finds the daemon's config file, checks it, and keeps runs away from it.

use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{self, Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, anyhow, ensure};
use guard_export::Config;
use guard_host::state;

use crate::layout::Layout;
use crate::say;

pub struct ConfigFile {
    path: PathBuf,
    pub config: Config,
}

/// A daemon under `GUARD_DIR` never takes the system's.
fn usual() -> io::Result<PathBuf> {
    Ok(state::moved()?.map_or(state::DAEMON_CONFIG.into(), |folder| folder.join("daemon.yaml")))
}

impl ConfigFile {
    /// The named file, or else the usual one if it is there.
    pub fn find(named: Option<&Path>) -> Result<Option<Self>> {
        let path = named.map_or_else(usual, path::absolute)?;
        let is_absent =
            path.symlink_metadata().is_err_and(|it| it.kind() == io::ErrorKind::NotFound);
        if named.is_none() && is_absent {
            return Ok(None);
        }
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let config = Config::load(&path, host.trim()).map_err(|mistake| anyhow!(mistake))?;
        if config.has_receivers() && path.metadata()?.mode() & 0o007 != 0 {
            say!(
                "every user can read the secrets in this file. Run `chmod 600 {}`",
                path.display()
            );
        }
        Ok(Some(Self { path, config }))
    }

    /// Leaves the link by which new runs know the file as one that they may not read.
    pub fn publish(&self, layout: &Layout) -> Result<()> {
        let (link, draft) =
            (layout.runtime.join(state::CONFIG_LINK), layout.runtime.join("link.new"));
        let _ = fs::remove_file(&draft);
        let made = symlink(&self.path, &draft).and_then(|()| fs::rename(&draft, &link));
        made.with_context(|| format!("cannot make {}", link.display()))
    }
}

/// `guard daemon --check`, and with `sends` `--test`.
pub fn check(named: Option<&Path>, sends: bool) -> Result<()> {
    let (file, usual) = (ConfigFile::find(named)?, usual()?);
    let ConfigFile { path, config } =
        file.with_context(|| format!("there is no {}", usual.display()))?;
    if !sends {
        let outline = Some(config.outline().join(", ")).filter(|it| !it.is_empty());
        println!("{} is valid: {}", path.display(), outline.as_deref().unwrap_or("no export"));
        return Ok(());
    }
    ensure!(config.has_receivers(), "{} has no `webhooks` and no `otlp`", path.display());
    super::exporter::drop_privileges()?;
    let outcomes = guard_export::test(config)?;
    for (name, outcome) in &outcomes {
        println!("{name}: {}", outcome.as_ref().err().map_or("delivered", String::as_str));
    }
    ensure!(outcomes.iter().all(|it| it.1.is_ok()), "not every test message was delivered");
    Ok(())
}
