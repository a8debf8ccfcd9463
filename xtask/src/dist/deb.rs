//! The Debian package.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{VERSION, filled, tree};
use crate::shell;

/// Makes the package in `out`, and returns its name.
pub fn build(guard: &Path, notices: &str, out: &Path) -> Result<String> {
    let scratch = tempfile::tempdir()?;
    let (top, control) = (scratch.path(), scratch.path().join("DEBIAN"));
    tree::lay_out(&top.join("usr"), &tree::SYSTEM, guard, notices)?;
    fs::create_dir(&control)?;
    let libraries = needs(&top.join("usr/bin/guard"))?;
    let ask = |script| shell::output(Command::new("sh").args(["-ec", script]).current_dir(top));
    let sums = ask("find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum")?;
    let size = ask("du --summarize --apparent-size --block-size=1K usr | cut -f1")?;
    // A pre-release comes before its release only with a tilde.
    let version = VERSION.replace('-', "~");
    let fields = [("@VERSION@", &*version), ("@SIZE@", &size), ("@LIBRARIES@", &libraries)];

    fs::write(control.join("control"), filled("debian/control", &fields)?)?;
    fs::write(control.join("md5sums"), sums + "\n")?;
    for script in ["postinst", "prerm", "postrm"] {
        fs::copy(shell::root().join("packaging/debian").join(script), control.join(script))?;
    }
    tree::settle_modes(top)?;
    let name = format!("guard_{version}_amd64.deb");
    let mut dpkg = Command::new("dpkg-deb");
    shell::output(
        dpkg.args(["--root-owner-group", "-Zxz", "--build"]).args([top, &out.join(&name)]),
    )?;
    Ok(name)
}

/// The packages of the binary's shared libraries, at the versions that its symbols call for.
fn needs(guard: &Path) -> Result<String> {
    // The tool works only in what looks like a source package.
    let source = tempfile::tempdir()?;
    fs::create_dir(source.path().join("debian"))?;
    fs::write(source.path().join("debian/control"), "")?;
    let line =
        shell::output(Command::new("dpkg-shlibdeps").arg("-O").arg(guard).current_dir(&source))?;
    Ok(line.trim_start_matches("shlibs:Depends=").to_owned())
}
