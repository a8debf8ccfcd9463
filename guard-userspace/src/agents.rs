//! What guard knows of particular agents, beyond their profiles.

use std::ffi::OsString;
use std::path::Path;

/// The profile for a command, by its name.
pub fn profile_of(command: &Path) -> Option<String> {
    let name = command.file_stem()?;
    guard_policy::profiles().find(|profile| name == *profile).map(str::to_owned)
}

/// The variable that stops an agent updating itself, which a run may not do.
pub fn no_updates(profile: &str) -> Option<(&'static str, &'static str)> {
    match profile {
        "claude" => Some(("DISABLE_AUTOUPDATER", "1")),
        "aider" => Some(("AIDER_CHECK_UPDATE", "false")),
        "opencode" => Some(("OPENCODE_DISABLE_AUTOUPDATE", "1")),
        _ => None,
    }
}

/// What to pass to an agent that is about to use a sandbox of its own, which needs mounts or a
/// container engine.
pub fn sandbox_advice(command: &[OsString], home: &Path, workspace: &Path) -> Option<String> {
    let profile = profile_of(command[0].as_ref())?;
    let words: Vec<_> = command[1..].iter().map(|word| word.to_string_lossy()).collect();
    let has = |texts: &[&str]| words.iter().any(|it| texts.iter().any(|text| it.contains(text)));
    let read = |path: &Path| crate::files::read_small(path).unwrap_or_default();
    // The first of these files that has the setting decides.
    let is_set = |files: &[&Path], pointer: &str| {
        let setting = |file: &&Path| {
            serde_json::from_slice::<serde_json::Value>(&read(file)).ok()?.pointer(pointer).cloned()
        };
        files.iter().find_map(setting).is_some_and(|value| value != false)
    };
    let flag = match &*profile {
        "codex" => {
            let folder = std::env::var_os("CODEX_HOME").map_or(home.join(".codex"), Into::into);
            let settings = read(&folder.join("config.toml"));
            let is_off = String::from_utf8_lossy(&settings).lines().any(|line| {
                line.trim_start().starts_with("sandbox_mode") && line.contains("danger-full-access")
            });
            let is_told = has(&["danger-full-access", "--dangerously-bypass-approvals", "--yolo"]);
            let only_asks = words.first().is_some_and(|word| {
                ["login", "logout", "--version", "-V", "--help", "-h"].contains(&&**word)
            });
            (!is_off && !is_told && !only_asks).then_some("--sandbox danger-full-access")
        }
        "claude" => {
            let own = ["settings.local.json", "settings.json"];
            let [local, shared] = own.map(|name| workspace.join(".claude").join(name));
            let files = [&*local, &shared, &home.join(".claude/settings.json")];
            (is_set(&files, "/sandbox/enabled") && !has(&["\"sandbox\""]))
                .then_some(r#"--settings '{"sandbox":{"enabled":false}}'"#)
        }
        "gemini" => {
            let [own, users] = [workspace, home].map(|it| it.join(".gemini/settings.json"));
            let is_on = words.iter().any(|word| word == "-s" || word == "--sandbox")
                || is_set(&[&own, &users], "/tools/sandbox");
            (is_on && !has(&["--sandbox=false", "--no-sandbox"])).then_some("--sandbox=false")
        }
        _ => None,
    }?;
    Some(format!(
        "{profile}'s own sandbox cannot start inside a run, which confines it already. Pass it {flag}"
    ))
}
