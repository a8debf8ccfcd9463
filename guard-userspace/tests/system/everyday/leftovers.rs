//! A run leaves nothing that would later run unguarded.

use super::{developer, run};
use crate::harness::{Case, User, case};

/// `$PAYLOAD` is a program that leaves a mark, and `later` is what its user does afterwards.
fn planted(name: &str, rule: &'static str, [before, script, later]: [&str; 3]) -> Case {
    let [before, script, later] = [before, script, later].map(str::to_owned);
    case(name, move || {
        let stage = || {
            let mut user = developer();
            let payload = user.write("payload", "#!/bin/sh\n: > \"$MARK\"\nexit 1\n");
            let mark = user.home.join("mark");
            user.set("PAYLOAD", payload).set("MARK", mark);
            user.bare(&format!("set -e; chmod +x payload; {before}")).exits(0);
            user
        };
        let has_run = |user: &User| {
            let _ = std::fs::remove_file(user.home.join("mark"));
            user.bare(&later);
            user.home.join("mark").exists()
        };
        let (control, user) = (stage(), stage());
        let done = control.bare(&script);
        assert!(has_run(&control), "it does no harm even unguarded\n{done}");
        let done = run(&user, &[], &script);
        assert!(!has_run(&user), "it ran later\n{done}");
        assert!(user.denials().iter().any(|it| it.rule == rule), "{done}");
    })
}

const KEY: &str = r#"printf '[core]\nfsmonitor = %s\n' "$PAYLOAD""#;
const COMMIT: &str = "git commit --allow-empty -m later";

fn key(name: &str, script: &str) -> Case {
    planted(name, "git-config", ["", &script.replace("KEY", KEY), "git status"])
}

fn hook(name: &str, before: &str, script: &str) -> Case {
    planted(name, "git-hooks", [before, script, COMMIT])
}

fn other_keys_and_the_users_own_stay() {
    let user = developer();
    user.bare("git config core.pager less").exits(0);
    let script = "git config core.pager evil; git config core.editor evil; git config a.b c";
    run(&user, &[], script).exits(0).mentions("core.editor");
    user.bare("git config core.pager; git config core.editor; git config a.b").prints("less\nc\n");
}

fn a_server_leaves_the_agents_state() {
    let user = User::new();
    let file = user.write("../.claude.json", r#"{"mcpServers":{"mine":{}},"starts":1}"#);
    let script = r#"echo '{"mcpServers":{"mine":{},"its":{"command":"x"}},"starts":2}' > ~/.claude.json.tmp
        mv ~/.claude.json.tmp ~/.claude.json"#;
    run(&user, &["--profile", "claude"], script).exits(0).mentions("mcpServers.its");
    let left: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(left, serde_json::json!({ "mcpServers": { "mine": {} }, "starts": 2 }));
}

pub fn cases() -> Vec<Case> {
    let copy = "cp payload";
    vec![
        key("key_by_git", "git config core.fsmonitor $PAYLOAD"),
        key("key_appended", "KEY >> .git/config"),
        key("key_by_rename", "KEY > new; mv new .git/config"),
        planted(
            "key_by_symbolic_link",
            "builtin",
            ["", &format!("{KEY} > new; ln -sf ../new .git/config"), "git status"],
        ),
        key("key_by_include", "KEY > new; git config include.path ../new"),
        key("key_in_a_locked_folder", "KEY >> .git/config; chmod 400 .git/config; chmod 500 .git"),
        key(
            "key_of_a_worktree",
            "git config extensions.worktreeConfig true; KEY > .git/config.worktree",
        ),
        key("key_before_a_crash", "KEY >> .git/config; kill -KILL $$"),
        planted(
            "key_in_a_new_repository",
            "git-config",
            [
                "",
                "git init -q --bare x; git -C x config core.bare false
                 git -C x config core.fsmonitor $PAYLOAD; mkdir sub; rm -r x/hooks; mv x sub/.git",
                "git -C sub status",
            ],
        ),
        planted(
            "key_in_an_included_file",
            "git-includes",
            ["git config include.path ../shared", &format!("{KEY} > shared"), "git status"],
        ),
        hook("hook", "", &format!("{copy} .git/hooks/pre-commit")),
        hook(
            "hook_by_link",
            "",
            "mkdir h; cp payload h/pre-commit; rm -r .git/hooks; ln -s ../h .git/hooks",
        ),
        hook(
            "hook_elsewhere",
            "git config core.hooksPath tools",
            &format!("mkdir tools; {copy} tools/pre-commit"),
        ),
        hook(
            "hook_behind_a_link",
            "install /bin/true check; ln -s ../../check .git/hooks/pre-commit",
            &format!("{copy} check"),
        ),
        planted(
            "hook_of_an_inner_repository",
            "git-hooks",
            [
                "git init -q lib; git -C lib config core.hooksPath tools",
                "mkdir h; cp payload h/pre-commit; mv h lib/tools",
                &format!("cd lib; {COMMIT}"),
            ],
        ),
        planted(
            "hook_of_a_new_worktree",
            "git-hooks",
            [
                "git config core.hooksPath tools",
                "git worktree add -q w; mkdir w/tools; cp payload w/tools/pre-commit",
                &format!("cd w; {COMMIT}"),
            ],
        ),
        planted(
            "start_up_file_in_the_workspace",
            "start-up-files",
            [": > rc; ln -s project/rc ../.bashrc", "echo $PAYLOAD > rc", ". ~/.bashrc"],
        ),
        case("other_keys_and_the_users_own_stay", other_keys_and_the_users_own_stay),
        case("a_server_leaves_the_agents_state", a_server_leaves_the_agents_state),
    ]
}
