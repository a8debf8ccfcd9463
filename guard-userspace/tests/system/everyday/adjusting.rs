//! Advice, learning, a project's own file, and tests of a policy.

use super::run;
use crate::harness::network::{Echo, FAR};
use crate::harness::{Case, SECRET, User, case};

/// The script fails, and succeeds with the flags that the summary gives, as a shell reads them.
fn advised(name: &str, script: &'static str) -> Case {
    case(name, move || {
        let (mut user, echo) = (User::new(), Echo::start());
        for file in ["../it's [a] $note", "../.aws/config"] {
            user.write(file, SECRET);
        }
        user.set("SCRIPT", script).set("SERVER", format!("/dev/tcp/{FAR}/{}", echo.port));
        let done = run(&user, &[], script).fails();
        let advice = done.err.lines().find_map(|line| line.split_once("to allow it: "));
        let flags = advice.unwrap_or_else(|| panic!("no advice\n{done}")).1;
        user.bare(&format!("guard run {flags} -- bash -c \"$SCRIPT\"")).exits(0);
    })
}

fn what_is_learned_is_enough_and_no_more() {
    let (user, echo) = (User::new(), Echo::start());
    for file in
        (0..20).map(|n| format!("../data/{n}")).chain(["../other/x".into(), "../.aws/a".into()])
    {
        user.write(file, "");
    }
    let script = format!(
        "set -e; cat ~/data/*; mkdir -p ~/out; : > ~/out/$RANDOM; : > ~/$'odd\\n- *'
         head -1 < /dev/tcp/{FAR}/{}; ! cat ~/.aws/a",
        echo.port
    );
    run(&user, &[], &script).fails();
    run(&user, &["--learn", "learned.yaml"], &script).exits(0).mentions("--policy");
    let text = std::fs::read_to_string(user.path("learned.yaml")).unwrap();
    assert!(text.lines().count() < 25 && text.contains("\"~/data\"  # 21 paths"), "{text}");
    let learned = ["--policy", "learned.yaml"];
    run(&user, &learned, &script).exits(0).prints("hello\n");
    for beyond in ["cat ~/other/x", ": > ~/data/0", ": > ~/odd"] {
        run(&user, &learned, beyond).fails();
    }
}

fn learning_replaces_no_other_file() {
    let user = User::new();
    let file = user.write("notes", "mine");
    run(&user, &["--learn", "notes"], "true").exits(125).mentions("was not learned");
    assert_eq!(std::fs::read(file).unwrap(), b"mine");
}

fn a_projects_file_only_tightens() {
    let user = User::new();
    for file in ["private", "../.aws/a", "../a", "../b", "../c"] {
        user.write(file, SECRET);
    }
    run(&user, &[], "cat private").prints(SECRET);
    user.write(
        ".guard.yaml",
        "version: 1\ndisable: [cloud-credentials]\ndefault: { read: allow }\nrules:
  - { id: workspace, action: deny, read: '${workspace}/private' }
  - { id: cloud-credentials, action: allow, read: [~/.aws, ~/a] }
  - { id: flagged, action: alert, read: ~/b }
  - { id: marked, action: allow, read: ~/c, label: mark }\n",
    );
    run(&user, &[], "cat private ~/{.aws/a,a,b,c}; rm .guard.yaml; : > new")
        .exits(0)
        .prints("")
        .mentions(".guard.yaml:2 and later lines would loosen");
    assert!(user.path(".guard.yaml").exists());
}

fn a_projects_file_holds_in_its_subfolders() {
    let mut user = super::developer();
    user.write("db/private", SECRET);
    user.write(
        ".guard.yaml",
        "version: 1\nrules: [{ id: a, action: deny, read: '${workspace}/db/private' }]",
    );
    user.project.push("db");
    user.bare("cat private").prints(SECRET);
    run(&user, &[], "cat private; : > ../new").prints("").mentions("to allow it: --workspace");
}

fn a_test_of_a_policy_names_what_differs() {
    let user = User::new();
    user.write("team/policy.yaml", "version: 1\nextends: default\ndisable: force-push\n");
    let tests = "policy: policy.yaml\ntests:\n- { expect: redact, read: .env }\n\
                 - { expect: ask, exec: git push -f }\n";
    user.write("team/tests.yaml", tests);
    user.guard(&["policy", "test", "team/tests.yaml"])
        .exits(1)
        .mentions("tests.yaml:4: exec git push -f: expected ask, got allow (rule programs)");
    user.guard(&["policy", "test", "--policy", "default", "team/tests.yaml"])
        .exits(0)
        .prints("2 passed, 0 failed.\n");
}

pub fn cases() -> Vec<Case> {
    vec![
        advised("advice_on_a_read", r"cat ~/it\'s\ \[a\]\ \$note"),
        advised("advice_on_a_write", ": > ~/new"),
        advised("advice_on_a_temporary_name", "mktemp -p ~"),
        advised("advice_on_a_rule", ": > .mcp.json"),
        advised("advice_on_a_rule_and_the_default", "cat ~/.aws/config"),
        advised("advice_on_a_connection", "head -1 < $SERVER"),
        advised("advice_on_a_command", "find . -type p -delete"),
        case("what_is_learned_is_enough_and_no_more", what_is_learned_is_enough_and_no_more),
        case("learning_replaces_no_other_file", learning_replaces_no_other_file),
        case("a_projects_file_only_tightens", a_projects_file_only_tightens),
        case("a_projects_file_holds_in_its_subfolders", a_projects_file_holds_in_its_subfolders),
        case("a_test_of_a_policy_names_what_differs", a_test_of_a_policy_names_what_differs),
    ]
}
