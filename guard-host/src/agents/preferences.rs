//! The keys in an agent's settings that start nothing and grant nothing.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

/// Each profile's files, and its keys. One that ends in a dot stands for all beneath it.
const PREFERENCES: [(&str, &str, &str); 4] = [
    (
        "claude",
        "settings.json",
        "$schema model effortLevel fastMode theme language verbose editorMode alwaysThinkingEnabled \
         spinnerTipsEnabled skipDangerousModePermissionPrompt skipAutoPermissionPrompt feedbackSurveyState.",
    ),
    (
        "codex",
        "config.toml",
        "model model_reasoning_effort model_verbosity plan_mode_reasoning_effort personality service_tier \
         notice. tui.screen_reader_detection_done tui.theme tui.model_availability_nux.",
    ),
    (
        "gemini",
        "settings.json",
        "$schema model.name ui.theme general.vimMode general.previewFeatures ide.hasSeenNudge security.auth.selectedType",
    ),
    ("opencode", "opencode.json opencode.jsonc", "$schema model small_model theme"),
];

/// A file of an agent's that has such keys.
#[derive(Clone, Copy)]
pub struct Preferences {
    keys: &'static str,
    is_toml: bool,
}

impl Preferences {
    /// Those of the file at a real path.
    pub fn at(path: &Path, home: &Path) -> Option<Self> {
        let is_it = |profile, name: &str| {
            crate::Links::default().real(&super::folder(profile, home).join(name)) == path
        };
        let (_, names, keys) =
            PREFERENCES.into_iter().find(|it| it.1.split(' ').any(|name| is_it(it.0, name)))?;
        Some(Self { keys, is_toml: names.ends_with(".toml") })
    }

    /// Whether two versions of the file differ in nothing else.
    pub fn are_all_that_differ(self, before: &[u8], after: &[u8]) -> bool {
        let rest = |bytes: &[u8]| {
            let tree = match str::from_utf8(bytes).ok()?.trim() {
                "" => Value::Object(Default::default()),
                text if self.is_toml => toml::from_str(text).ok()?,
                text => serde_json::from_str(text).ok()?,
            };
            let mut leaves = BTreeMap::new();
            self.add_others(&tree, Vec::new(), &mut leaves);
            Some(leaves)
        };
        rest(after).is_some_and(|after| rest(before) == Some(after))
    }

    fn add_others(
        self,
        value: &Value,
        path: Vec<String>,
        leaves: &mut BTreeMap<Vec<String>, Value>,
    ) {
        let Some(entries) = value.as_object() else {
            let key = path.join(".");
            let fits = |it: &str| key == it || it.ends_with('.') && key.starts_with(it);
            let is_preference = self.keys.split_ascii_whitespace().any(fits);
            return leaves.extend((!is_preference).then(|| (path, value.clone())));
        };
        for (name, value) in entries {
            self.add_others(value, [&path[..], std::slice::from_ref(name)].concat(), leaves);
        }
    }
}

#[cfg(test)]
#[test]
fn only_listed_keys_may_differ() {
    let at =
        |name| Preferences::at(&Path::new("/nowhere").join(name), "/nowhere".as_ref()).unwrap();
    let (gemini, hooks) = (at(".gemini/settings.json"), r#"{"hooks": {"a": ["b"]}}"#);
    for (before, after, expected) in [
        ("", r#"{"model": {"name": "m"}}"#, true),
        (hooks, r#"{"ui": {"theme": "t"}, "hooks": {"a": ["b"]}}"#, true),
        (hooks, r#"{"hooks": {"a": ["c"]}}"#, false),
        (hooks, "", false),
        ("", "{", false),
    ] {
        assert_eq!(
            gemini.are_all_that_differ(before.as_bytes(), after.as_bytes()),
            expected,
            "{after}"
        );
    }
}
