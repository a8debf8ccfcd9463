//! Trying a policy out: `guard policy explain` and `check`, and the console's trials and replays.

use serde_json::{Value, json};

use crate::console::Api;
use crate::harness::{Case, User, case, py};

const RULES: [&str; 5] = [
    "id: db, action: alert, write: '${workspace}/db'",
    "id: make, action: ask, exec: 'make deploy*'",
    "id: keep, action: deny, exec: 'rm -f ${file}'",
    "id: mark, action: allow, read: '${workspace}/private', label: private",
    "id: seal, action: deny, write: '${workspace}/out', when: { label: private }",
];

fn user() -> User {
    let user = User::new();
    user.rules(&RULES);
    for file in
        ["db/1.sql", "src/a.py", "private", "../data/list", "../.ssh/id_ed25519", "../.pgpass"]
    {
        user.write(file, "text\n");
    }
    user.write(".env", "SMTP_PASSWORD=correct-horse-battery\n");
    user
}

/// Runs a script with these flags, and replays that under the policy with `more` rules.
fn replay(user: &User, flags: &[&str], script: &str, more: &str) -> Value {
    let prefix = user.prefix();
    user.spawn(&[&prefix[..6], flags, &["--", "bash", "-c", script]].concat()).wait();
    let text = std::fs::read_to_string(&user.policy).unwrap() + more;
    let start = user.guard(&["audit", "--json", "--run", &user.run_name]).json().remove(0);
    Api::start(user).post("policy/replay", json!({ "text": text, "run": start["run_id"] }))
}

/// `left_out` is how many verdicts only the run itself could have given.
fn unchanged(name: &str, flags: &'static [&str], script: impl Into<String>, left_out: u64) -> Case {
    let script = script.into();
    case(&format!("own_policy_{name}"), move || {
        let replayed = replay(&user(), flags, &script, "");
        assert_eq!((&replayed["changes"], &replayed["left_out"]), (&json!([]), &json!(left_out)));
        assert!(replayed["judged"].as_u64().unwrap() > 5, "{replayed}");
    })
}

/// The rule changes one verdict, in the replay as in a real run.
fn changed(name: &str, flags: &'static [&str], script: &'static str, rule: &'static str) -> Case {
    case(&format!("an_edit_{name}"), move || {
        let rule = format!("id: edit, action: deny, {rule}");
        let replayed = replay(&user(), flags, script, &format!("  - {{ {rule} }}\n"));
        assert_eq!(
            (&replayed["changed"], &replayed["changes"][0][0]["rule"]),
            (&json!(1), &json!("edit")),
            "{replayed}"
        );
        let real = user();
        real.rules(&[&RULES[..], &[&*rule]].concat());
        replay(&real, flags, script, "");
        assert_eq!(real.denials().iter().filter(|it| it.rule == "edit").count(), 1);
    })
}

/// The rule refuses the script, for something that its records do not hold.
fn unknown(name: &str, script: &'static str, rule: &'static str) -> Case {
    case(&format!("unknown_{name}"), move || {
        let rule = format!("id: edit, action: deny, {rule}");
        let replayed = replay(&user(), &[], script, &format!("  - {{ {rule} }}\n"));
        assert!(replayed["changed"] == 0 && replayed["left_out"] != 0, "{replayed}");
        let real = user();
        real.run(script).exits(0);
        real.guard(&["undo"]).exits(0);
        real.rules(&[&rule]);
        real.run(script).fails();
    })
}

fn the_console_and_explain_agree_with_a_run() {
    let mut user = user();
    let (policy, project) = (user.policy.display().to_string(), user.project.clone());
    let text = std::fs::read_to_string(&policy).unwrap();
    user.run("touch ~/.bashrc || mkdir -p ~/x/build/ || touch ~/notes").fails();
    for folder in [project, user.home.clone()] {
        user.project = folder;
        let console = Api::start(&user);
        for (path, action) in [
            ("$HOME/.bashrc", "deny"),
            ("${HOME}/notes", "deny"),
            ("~/x/build/", "deny"),
            ("${workspace}/db/2.sql", "alert"),
            ("${workspace}/src/a.py", "allow"),
        ] {
            let told = user.guard(&["policy", "explain", "--policy", &policy, "write", path]);
            let request = json!({ "text": text, "kind": "write", "target": path, "workspace": "" });
            let shown = console.post("policy/explain", request);
            assert!(
                told.out.starts_with(action) && shown["edited"]["action"] == action,
                "{told} {shown}"
            );
        }
    }
}

fn check_names_replaced_and_idle_rules() {
    let user = user();
    let check = || user.guard(&["policy", "check", user.policy.to_str().unwrap()]).exits(0);
    assert!(!check().to_string().contains("warning"));
    user.rules(&[
        "id: tokens, action: deny, read: ~/work",
        "id: my-key, action: allow, read: ~/.ssh/id_ed25519",
        "id: partly, action: allow, read: [~/.aws/config, ~/data]",
        "id: wider, action: allow, read: ~/d, connect: '*.a.test'",
        "id: closed, action: deny, read: ~/d, except: '**/public'",
        "id: far, action: deny, connect: '*.a.test', except: api.a.test",
    ]);
    let told = check().mentions("`tokens` replaces").mentions("`my-key` can never take effect");
    let told = told.mentions("`partly` can never take effect on `read ~/.aws/config`");
    assert!(!told.to_string().contains("wider"), "{told}");
}

pub fn cases() -> Vec<Case> {
    let git =
        "git init -q . && git add src && git -c user.name=a -c user.email=a@a.test commit -qm a";
    vec![
        unchanged(
            "files",
            &[],
            "cat .env ~/.pgpass ~/data/list; echo >db/2.sql; mv src lib; ls ~ /",
            0,
        ),
        unchanged(
            "folders",
            &[],
            "cd db; rm -f 1.sql; rm -f none; mkdir -p a/b; cd a; rm -r b; rm -rf ../../src",
            0,
        ),
        unchanged("questions", &[], "make deploy; git push --force; : </dev/tcp/paste.test/443", 0),
        unchanged("labels", &[], "echo >out; cat private; echo >out", 0),
        unchanged(
            "git",
            &[],
            format!("{git}; git reset --hard; git clean -fd; touch .git/hooks/pre-commit"),
            0,
        ),
        unchanged(
            "python",
            &[],
            py(
                "import socket, tempfile; tempfile.mkdtemp(); socket.create_server(('localhost', 0))",
            ),
            0,
        ),
        unchanged(
            "allowing_flags",
            &["--allow-read", "../data", "--allow-write=~/more"],
            "cat ../data/list; touch ~/more",
            0,
        ),
        unchanged(
            "lifting_flags",
            &["--disable=db", "--except=make=make deploy-a"],
            "echo >db/2.sql; make deploy-a",
            0,
        ),
        unchanged(
            "a_profile",
            &["--profile=claude", "--no-undo"],
            "mkdir -p ~/.claude/todos; rm -rf src",
            0,
        ),
        unchanged("built_in_rules", &[], "unshare --user true", 1),
        changed("by_folder", &[], "cat a.py; cd src; cat a.py", "exec: 'cat ${file}'"),
        changed(
            "by_caller",
            &[],
            "/bin/true; env /bin/true; :",
            "exec: 'true', when: { program: env }",
        ),
        changed(
            "by_reader",
            &[],
            "cat src/a.py; head src/a.py",
            "read: '**/a.py', when: { program: head }",
        ),
        changed("under_a_flag", &["--allow-read=../data"], "cat ../data/list", "read: ~/data/list"),
        unknown("contents", "mv src lib", "files: '${workspace}/src/a.py'"),
        unknown("new_name", "ln src/a.py b.py", "read: '${workspace}/src/a.py'"),
        unknown("keys", "git init -q && git config user.name a", "settings: 'git:user.name'"),
        case("the_console_and_explain_agree_with_a_run", the_console_and_explain_agree_with_a_run),
        case("check_names_replaced_and_idle_rules", check_names_replaced_and_idle_rules),
    ]
}
