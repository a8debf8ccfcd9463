//! The licences of the crates in the binary, which ask to be passed on with it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::{cargo, output};

const LICENCE_FILES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

/// Each crate with its licence, and then each distinct text under the crates that carry it.
pub fn notices() -> Result<String> {
    let tree =
        ["tree", "--locked", "-p=guard-userspace", "-e=normal,no-proc-macro", "--prefix=none"];
    let linked = output(cargo().args(tree))?;
    let metadata = ["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"];
    let metadata: Value = serde_json::from_str(&output(cargo().args(metadata))?)?;
    let (mut notices, mut texts) = (String::new(), BTreeMap::<_, Vec<_>>::new());
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if package["source"].is_null() || !linked.lines().any(|line| line == name) {
            continue;
        }
        writeln!(notices, "{name}: {}", field("license"))?;
        for entry in fs::read_dir(Path::new(field("manifest_path")).with_file_name(""))? {
            let entry = entry?;
            let file = entry.file_name().to_string_lossy().to_uppercase();
            if entry.path().is_file() && LICENCE_FILES.iter().any(|it| file.starts_with(it)) {
                texts.entry(fs::read(entry.path())?).or_default().push(name.clone());
            }
        }
    }
    for (text, names) in texts {
        write!(notices, "\n==== {}\n\n{}", names.join(", "), String::from_utf8_lossy(&text))?;
    }
    Ok(notices)
}
