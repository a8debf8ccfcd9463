//! The policies that are part of the program.

use super::yaml::Node;

/// A name, the text, and the tree that the build has made of that.
type BuiltIn = (&'static str, &'static str, &'static [u8]);

macro_rules! policies {
    ($($name:literal),*) => {
        [$((
            $name,
            include_str!(concat!("../../../policies/", $name, ".yaml")),
            include_bytes!(concat!(env!("OUT_DIR"), "/", $name)),
        )),*]
    };
}

/// The policy of a run that names no other.
pub const DEFAULT: &str = "default";

const PARTS: [BuiltIn; 8] = policies![
    "default",
    "system",
    "tools",
    "git",
    "network",
    "secrets",
    "persistence",
    "disasters"
];
const PROFILES: [BuiltIn; 5] = policies!["claude", "codex", "gemini", "aider", "opencode"];

pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    PARTS.into_iter().chain(PROFILES).map(|(name, text, _)| (name, text))
}

/// The tree of a text, if it is that of a built-in policy.
pub fn tree(text: &str) -> Option<Node> {
    borsh::from_slice(PARTS.iter().chain(&PROFILES).find(|it| it.1 == text)?.2).ok()
}

/// Whether a built-in policy has this name.
pub fn is_built_in(name: &str) -> bool {
    all().any(|(known, _)| known == name)
}

/// The built-in policies that each give one agent what it needs.
pub fn profiles() -> impl Iterator<Item = &'static str> {
    PROFILES.into_iter().map(|(name, ..)| name)
}

/// The ids of the profiles' rules. A file may disable one whether or not a run has that profile.
pub fn ids_in_profiles() -> impl Iterator<Item = &'static str> {
    let lines = PROFILES.into_iter().flat_map(|(_, text, _)| text.lines());
    lines.filter_map(|line| line.strip_prefix("  - id: "))
}

#[cfg(test)]
#[test]
fn each_tree_is_what_a_file_with_that_text_would_give() {
    for (name, text) in all() {
        let source = super::source::Source { name: name.into(), text: text.into() };
        assert!(tree(text) == super::yaml::parse(&source).ok(), "{name}");
        assert!(tree(text).is_some() && tree(&format!("{text} ")).is_none(), "{name}");
    }
}
