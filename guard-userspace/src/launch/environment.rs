//! The environment that a run's command starts with.

use std::env;
use std::process::Command;

use anyhow::Result;
use guard_host::git::UserSettings;
use guard_policy::{Access, Action, Policy};

use super::{Launch, agents, caches};

pub fn prepare(
    command: &mut Command,
    Launch { source, document, vault, .. }: &Launch,
    policy: &Policy,
) -> Result<()> {
    for (name, value) in vault.take_environment(policy)? {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let links = guard_host::Links::default();
    let verdict = |access, path: std::path::PathBuf| {
        let path = links.real(&path);
        policy.place(path.as_os_str().as_encoded_bytes()).decide(access, false, 0).action
    };
    command
        .envs(caches::variables(source.home(), |it| verdict(Access::Write, it.into()).permits()));
    let git = &source.machine.git;
    // git would fail to make a repository, since it could not copy them.
    if git.has_hooks_in_template()
        && !verdict(Access::Write, source.workspace().join("new/.git/hooks/pre-commit")).permits()
    {
        command.env("GIT_TEMPLATE_DIR", "");
    }
    if git.helpers().any(|it| is_store(&it.1))
        && verdict(Access::Read, source.home().join(".git-credentials")) == Action::Redact
    {
        only_read_logins(command, git);
    }
    let updates = document.profile().into_iter().flat_map(agents::no_updates).copied();
    command.envs(updates.filter(|(name, _)| env::var_os(name).is_none()));
    Ok(())
}

fn is_store(helper: &str) -> bool {
    helper.split(' ').next() == Some("store")
}

/// git has its helpers save a login after each use, and erase it after a failure.
fn only_read_logins(command: &mut Command, git: &UserSettings) {
    let wrap = |(key, helper): &(String, String)| match is_store(helper) {
        true => (
            key.clone(),
            format!("!f() {{ test \"$1\" != get || git credential-{helper} get; }}; f"),
        ),
        false => (key.clone(), helper.clone()),
    };
    let mut count =
        env::var("GIT_CONFIG_COUNT").ok().and_then(|it| it.parse().ok()).unwrap_or(0_usize);
    // An empty helper clears the list.
    for (key, helper) in
        [("credential.helper".into(), String::new())].into_iter().chain(git.helpers().map(wrap))
    {
        command
            .env(format!("GIT_CONFIG_KEY_{count}"), key)
            .env(format!("GIT_CONFIG_VALUE_{count}"), helper);
        count += 1;
    }
    command.env("GIT_CONFIG_COUNT", count.to_string());
}
