//! A wheel that holds the `guard` binary, for pipx and uv to install with no root.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{VERSION, filled, tree};
use crate::shell;

const NAME: &str = "agent_guard_cli";

/// Makes the wheel in `out`, and returns its name.
pub fn build(guard: &Path, notices: &str, out: &Path) -> Result<String> {
    let (scratch, tag) = (tempfile::tempdir()?, format!("py3-none-{}", platform(guard)?));
    let stem = format!("{NAME}-{}", VERSION.replace('-', ""));
    let (data, info) = (format!("{stem}.data"), format!("{stem}.dist-info"));
    let folder = |path: String| {
        let path = scratch.path().join(path);
        fs::create_dir_all(&path).map(|()| path)
    };
    fs::copy(guard, folder(format!("{data}/scripts"))?.join("guard"))?;
    let licences = folder(format!("{info}/licenses"))?;
    for file in ["LICENSE-APACHE", "LICENSE-MIT", "guard-ebpf/LICENSE-GPL"].map(Path::new) {
        fs::copy(shell::root().join(file), licences.join(file.file_name().unwrap_or_default()))?;
    }
    fs::write(licences.join("LICENSE-LIBRARIES"), notices)?;
    for file in ["METADATA", "WHEEL"] {
        let text = filled(&format!("wheel/{file}"), &[("@TAG@", &tag)])?;
        fs::write(scratch.path().join(&info).join(file), text)?;
    }
    tree::settle_modes(scratch.path())?;
    let (name, pack) = (format!("{stem}-{tag}.whl"), shell::root().join("packaging/wheel/pack.py"));
    shell::run(Command::new("python3").arg(pack).arg(out.join(&name)).current_dir(&scratch))?;
    Ok(name)
}

/// The oldest glibc that has all of the binary's symbols, as a wheel's tag says it.
fn platform(guard: &Path) -> Result<String> {
    let versions = shell::output(Command::new("readelf").arg("--version-info").arg(guard))?;
    let needed = versions.lines().filter(|it| !it.contains("WEAK")).filter_map(|line| {
        line.split_once("Name: GLIBC_2.")?.1.split(['.', ' ']).next()?.parse::<u32>().ok()
    });
    Ok(format!("manylinux_2_{}_x86_64", needed.max().context("the binary names no glibc")?))
}
