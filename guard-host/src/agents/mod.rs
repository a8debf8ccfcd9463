//! What agents keep in their own folders.

pub(crate) mod mcp;
pub mod preferences;
pub(crate) mod sessions;

use std::env;
use std::path::{Path, PathBuf};

/// Where the agent with this profile has the user's settings.
pub fn folder(profile: &str, home: &Path) -> PathBuf {
    let named = |name, usual| env::var_os(name).map_or(home.join(usual), PathBuf::from);
    match profile {
        "claude" => named("CLAUDE_CONFIG_DIR", ".claude"),
        "codex" => named("CODEX_HOME", ".codex"),
        "opencode" => named("XDG_CONFIG_HOME", ".config").join("opencode"),
        _ => home.join(format!(".{profile}")),
    }
}
