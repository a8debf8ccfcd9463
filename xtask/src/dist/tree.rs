//! The files that both packages install.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::filled;
use crate::shell;

/// Where the files end up.
pub struct Prefix {
    path: &'static str,
    /// The folder that zsh searches there.
    zsh: &'static str,
}

pub const SYSTEM: Prefix = Prefix { path: "/usr/", zsh: "vendor-completions" };
pub const LOCAL: Prefix = Prefix { path: "/usr/local/", zsh: "site-functions" };

const UNITS: [&str; 4] =
    ["guard.service", "guard-export.socket", "guard-export@.service", "run-guard-pins.mount"];

/// They keep their paths, so that the links among them hold.
const DOCUMENTS: [&str; 8] = [
    "README.md",
    "CONTRIBUTING.md",
    "SECURITY.md",
    "CHANGELOG.md",
    "docs",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "guard-ebpf/LICENSE-GPL",
];

/// Fills `top` with what belongs under the prefix.
pub fn lay_out(top: &Path, prefix: &Prefix, guard: &Path, notices: &str) -> Result<()> {
    let folder = |path: &str| fs::create_dir_all(top.join(path)).map(|()| top.join(path));
    fs::copy(guard, folder("bin")?.join("guard"))?;
    for unit in UNITS {
        let text = filled(unit, &[("/usr/", prefix.path)])?;
        fs::write(folder("lib/systemd/system")?.join(unit), text)?;
    }

    for (name, place, file) in [
        ("bash", "share/bash-completion/completions", "guard"),
        ("fish", "share/fish/vendor_completions.d", "guard.fish"),
        ("zsh", &format!("share/zsh/{}", prefix.zsh), "_guard"),
    ] {
        let script = shell::output(Command::new(guard).args(["completions", name]))?;
        fs::write(folder(place)?.join(file), script + "\n")?;
    }
    let pages = folder("share/man/man1")?;
    shell::run(Command::new(guard).arg("man-pages").arg(&pages))?;
    shell::run(Command::new("gzip").args(["--best", "--no-name", "--recursive"]).arg(pages))?;

    let documents = folder("share/doc/guard")?;
    copy(&DOCUMENTS, &documents)?;
    fs::write(documents.join("copyright"), filled("copyright", &[])?)?;
    fs::write(documents.join("LICENSE-LIBRARIES"), notices)?;
    copy(&["policies"], &folder("share/guard")?)?;
    Ok(symlink("../../guard/policies", documents.join("policies"))?)
}

/// Makes every mode 755 or 644, whatever the umask of the checkout and of this process.
pub fn settle_modes(top: &Path) -> Result<()> {
    shell::run(Command::new("chmod").args(["--recursive", "u=rwX,go=rX,a-s"]).arg(top))
}

fn copy(paths: &[&str], folder: &Path) -> Result<()> {
    let mut cp = Command::new("cp");
    shell::run(cp.args(["-r", "--parents"]).args(paths).arg(folder).current_dir(shell::root()))
}
