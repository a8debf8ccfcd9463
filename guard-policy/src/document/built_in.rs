//! The policies that are part of the program.

macro_rules! policies {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../policies/", $name, ".yaml")))),*]
    };
}

/// The policy of a run that names no other.
pub const DEFAULT: &str = "default";

const PARTS: [(&str, &str); 8] = policies![
    "default",
    "system",
    "tools",
    "git",
    "network",
    "secrets",
    "persistence",
    "disasters"
];
const PROFILES: [(&str, &str); 5] = policies!["claude", "codex", "gemini", "aider", "opencode"];

pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    PARTS.into_iter().chain(PROFILES)
}

/// Whether a built-in policy has this name.
pub fn is_built_in(name: &str) -> bool {
    all().any(|(known, _)| known == name)
}

/// The built-in policies that each give one agent what it needs.
pub fn profiles() -> impl Iterator<Item = &'static str> {
    PROFILES.into_iter().map(|(name, _)| name)
}

/// The ids of the profiles' rules. A file may disable one whether or not a run has that profile.
pub fn ids_in_profiles() -> impl Iterator<Item = &'static str> {
    let lines = PROFILES.into_iter().flat_map(|(_, text)| text.lines());
    lines.filter_map(|line| line.strip_prefix("  - id: "))
}
