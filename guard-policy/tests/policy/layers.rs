//! Profiles, flags and a project's file, on top of a policy.

use std::path::Path;

use guard_policy::{Document, Error, Exposure, Layers, Policy};

use crate::support::{HOME, check, context};

fn load(policy: &str, project: &str, layers: Layers) -> Result<Document, Error> {
    let folder = tempfile::tempdir().unwrap();
    let [own, projects] = [("own", policy), ("project", project)].map(|(name, text)| {
        std::fs::write(folder.path().join(name), format!("version: 1\n{text}")).unwrap();
        folder.path().join(name)
    });
    Document::load_with(&own, Path::new(HOME), &Layers { projects: &[projects], ..layers })
}

fn compile(policy: &str, project: &str, layers: Layers) -> Policy {
    Policy::compile(&load(policy, project, layers).unwrap(), &context()).unwrap()
}

#[test]
fn a_profile_comes_only_with_the_default_policy() {
    for (policy, verdict) in [
        ("extends: default", "allow claude-state"),
        ("extends: default\ndisable: claude-state", "deny default"),
        ("extends: system", "deny default"),
    ] {
        let layers = Layers { profile: Some("claude"), ..Layers::default() };
        check(&compile(policy, "", layers), &[("write /home/dev/.claude/todos/x", verdict)]);
    }
}

#[test]
fn neither_a_flag_that_allows_nor_learning_lifts_a_refusal() {
    let layers = Layers { allow_read: &["~".into()], learns: true, ..Layers::default() };
    check(
        &compile("extends: default", "", layers),
        &[
            ("read /home/dev/notes", "allow --allow-read"),
            ("write /home/dev/notes", "alert default"),
            ("read /home/dev/.ssh/id_rsa", "deny keys"),
            ("exec git push -f", "ask force-push"),
        ],
    );
}

#[test]
fn a_project_tightens_and_never_loosens() {
    let project = "disable: keys\ndefault: {read: allow, connect: deny}\nrules:
- {id: env-files, action: allow, read: /}
- {id: a, action: alert, read: [/srv/a, /usr/a]}
- {id: q, action: ask, write: [/srv/q, /tmp/q]}";
    check(
        &compile("extends: default", project, Layers::default()),
        &[
            ("read /home/dev/.ssh/id_rsa", "deny keys"),
            ("read /tmp/.env", "redact env-files"),
            ("read /srv/a", "deny default"),
            ("read /usr/a", "alert a"),
            ("write /srv/q", "deny default"),
            ("write /tmp/q", "ask q"),
            ("connect 192.0.2.1:80", "deny default"),
        ],
    );
    let error = load("", "extends: claude", Layers::default()).unwrap_err();
    assert!(error.to_string().contains("cannot extend"), "{error}");
}

#[test]
fn only_the_user_keeps_a_variable() {
    let layers = Layers { keep_env: &["APP_MINE".into()], ..Layers::default() };
    let document = load("extends: default", "env: {hide: APP_*, keep: KEY}", layers).unwrap();
    let found = ["APP_MINE", "APP_OTHER", "KEY"].map(|name| document.exposure(name.as_bytes()));
    assert_eq!(found, [Exposure::Kept, Exposure::Hidden, Exposure::Screened]);
}
