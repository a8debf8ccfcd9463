//! What `guard allow` has stored.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use guard_policy::Allowance;
use serde::{Deserialize, Serialize};

use crate::files::{read_small, replace};

/// An allowance, and where it holds.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stored {
    /// A real path. With none, it holds in every workspace.
    pub workspace: Option<PathBuf>,
    /// What is allowed.
    #[serde(flatten)]
    pub allowance: Allowance,
}

/// Where they are kept, beside the user's policy.
pub fn file(home: &Path) -> PathBuf {
    home.join(crate::user_state::CONFIG).join("allowed.json")
}

/// All of a user's.
pub fn load(home: &Path) -> Result<Vec<Stored>> {
    let read = || match read_small(&file(home)) {
        Err(error)
            if [ErrorKind::NotFound, ErrorKind::NotADirectory, ErrorKind::PermissionDenied]
                .contains(&error.kind()) =>
        {
            Ok(Vec::new())
        }
        bytes => anyhow::Ok(serde_json::from_slice(&bytes?)?),
    };
    read().with_context(|| format!("cannot read {}. Mend it or remove it", file(home).display()))
}

/// Has `change` edit them, while nobody else does.
pub fn edit<T>(home: &Path, change: impl FnOnce(&mut Vec<Stored>) -> Result<T>) -> Result<T> {
    let file = crate::Links::default().real(&file(home));
    std::fs::create_dir_all(file.with_file_name(""))?;
    let alone = std::fs::File::open(file.with_file_name(""))?;
    alone.lock()?;
    let mut all = load(home)?;
    let result = change(&mut all)?;
    replace(&file, (serde_json::to_string_pretty(&all)? + "\n").as_bytes())?;
    Ok(result)
}
