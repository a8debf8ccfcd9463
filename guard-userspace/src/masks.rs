//! The key with which the gateway and the hooks make masks.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::journals;

const SHORTEST_KEY: usize = 16;

/// `GUARD_MASK_KEY`, or else one that is made once and kept where no run can read it.
pub fn key(home: &Path) -> Result<Vec<u8>> {
    if let Some(key) = std::env::var_os("GUARD_MASK_KEY").filter(|key| !key.is_empty()) {
        ensure!(
            key.len() >= SHORTEST_KEY,
            "GUARD_MASK_KEY must have at least {SHORTEST_KEY} random characters"
        );
        return Ok(key.as_encoded_bytes().trim_ascii().into());
    }
    let kept = || {
        let file = journals::private_folder(home)?.join("mask-key");
        if !file.exists() {
            let (mut new, mut key) =
                (tempfile::NamedTempFile::new_in(file.with_file_name(""))?, [0; 32]);
            getrandom::fill(&mut key)?;
            new.write_all(blake3::Hash::from(key).to_hex().as_bytes())?;
            new.as_file().sync_all()?;
            // Another gateway may have been quicker.
            new.persist_noclobber(&file).map(drop).or_else(|it| {
                if it.error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(it) }
            })?;
        }
        let key = std::fs::read(&file)?.trim_ascii().to_vec();
        ensure!(key.len() >= SHORTEST_KEY, "{} is damaged: remove it", file.display());
        Ok(key)
    };
    kept().context("cannot keep a key for the masks. Set GUARD_MASK_KEY")
}
