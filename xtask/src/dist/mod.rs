//! Builds the Debian package, the tarball and the wheel, from the release binary and `packaging/`.

mod deb;
mod libraries;
mod tree;
mod wheel;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::guest::{self, Clock};
use crate::shell;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Fills `target/dist`. Given a kernel, it then installs the first two in a guest and uses them.
pub fn run(guest: &guest::Choice) -> Result<()> {
    shell::need(&[("dpkg-shlibdeps", "dpkg-dev")])?;
    let (guard, notices) = (shell::guard()?, libraries::notices()?);
    let out = shell::root().join("target/dist");
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    fs::create_dir_all(&out)?;
    let names = [
        deb::build(&guard, &notices, &out)?,
        tarball(&guard, &notices, &out)?,
        wheel::build(&guard, &notices, &out)?,
    ];
    let sums = shell::output(Command::new("sha256sum").args(&names).current_dir(&out))?;
    fs::write(out.join("SHA256SUMS"), sums + "\n")?;
    let packages = names.map(|name| out.join(name).display().to_string());
    println!("{}", packages.join("\n"));

    let Some(kernel) = &guest.kernel else { return Ok(()) };
    shell::need(&[("systemctl", "systemd")])?;
    let test = shell::root().join("packaging/tests/installed").display().to_string();
    let boot = format!("{} {}", guest::UNDER_SYSTEMD, guest.boot);
    guest::run(kernel, &boot, Clock::Real, &[[&[test][..], &packages[..2]].concat()])
}

/// Makes the tarball in `out`, and returns its name.
fn tarball(guard: &Path, notices: &str, out: &Path) -> Result<String> {
    let (scratch, name) = (tempfile::tempdir()?, format!("guard-{VERSION}-x86_64-linux"));
    let (top, archive) = (scratch.path().join(&name), format!("{name}.tar.gz"));
    tree::lay_out(&top, &tree::LOCAL, guard, notices)?;
    fs::write(top.join("INSTALL"), filled("INSTALL", &[("@NAME@", &name)])?)?;
    tree::settle_modes(&top)?;
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=root:0", "--group=root:0", "--file"]);
    shell::run(tar.arg(out.join(&archive)).arg(name).current_dir(&scratch))?;
    Ok(archive)
}

/// A file of `packaging/`, with the version and these replacements in it.
fn filled(name: &str, replacements: &[(&str, &str)]) -> Result<String> {
    let text = fs::read_to_string(shell::root().join("packaging").join(name))?;
    let all = replacements.iter().chain(&[("@VERSION@", VERSION)]);
    Ok(all.fold(text, |text, (from, to)| text.replace(from, to)))
}
