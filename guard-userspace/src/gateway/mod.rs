//! The model gateway, as a service and as part of a run.

mod agents;
pub mod in_run;
pub mod service;

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use guard_gateway::Rails;
use guard_host::rails;
use guard_host::secrets;
use guard_policy::Document;
use guard_rail::Point;
use tokio::runtime::{Builder, Runtime};

use crate::{journals, say};

const SHORTEST_KEY: usize = 16;

/// With the policy's rails, and the secrets of this process's environment.
fn rails(document: &Document, home: &Path) -> Result<Arc<Rails>> {
    if document.rails().is_empty() {
        say!(
            "the policy has no rails, so the gateway changes nothing. `extends: [default]` masks secrets"
        );
    }
    // A short plain word, such as a test database's password, would be masked all over a prompt.
    let is_rare =
        |value: &str| value.len() >= 12 || !value.bytes().all(|it| it.is_ascii_lowercase());
    Ok(Rails::new(
        rails::load(document)?,
        mask_key(home)?,
        secrets::with_environment(is_rare).into(),
    )
    .into())
}

/// `GUARD_MASK_KEY`, or else one that is made once and kept where no run can read it.
fn mask_key(home: &Path) -> Result<Vec<u8>> {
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

fn runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().thread_name("gateway").enable_all().build()
}

/// Where a rail has acted, such as `before_tool query`.
fn place(point: Point, tool: Option<&str>) -> String {
    let tool = tool.map(|name| format!(" {}", crate::record::clip(name.as_bytes(), 128)));
    format!("{}{}", point.name(), tool.unwrap_or_default())
}

/// What a person is asked about.
fn subject(question: &guard_rail::Question) -> String {
    format!(
        "{} {}",
        place(question.message.point, question.message.tool.as_deref()),
        question.message.content
    )
}
