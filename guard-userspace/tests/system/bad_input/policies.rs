//! A bad policy starts nothing, and `guard policy` tells the truth about a good one.

use serde_json::Value;

use crate::harness::{Case, SECRET, User, case};

/// Both `guard run` and `guard policy check` turn the policy down, with these words.
fn rejected_after(
    name: &str,
    prepare: impl Fn(&User) + Send + 'static,
    words: &'static str,
) -> Case {
    case(name, move || {
        let user = User::new();
        prepare(&user);
        let done = user.run("echo ran").exits(125).prints("").mentions(words);
        assert!(done.err.len() < 8192 && !done.err.contains('\x1b'), "{done}");
        user.guard(&["policy", "check", user.policy.to_str().unwrap()]).fails().mentions(words);
        assert!(user.audit(&[]).is_empty());
    })
}

fn rejected(name: &str, text: impl AsRef<[u8]> + Send + 'static, words: &'static str) -> Case {
    rejected_after(name, move |user| drop(user.write(&user.policy, &text)), words)
}

fn bad_rule(name: &str, rule: &'static str, words: &'static str) -> Case {
    rejected_after(name, move |user| user.rules(&[rule]), words)
}

/// The policy file is what this script leaves in its place.
fn odd_file(name: &str, script: &'static str, words: &'static str) -> Case {
    let script = format!("cd ../rules && rm policy.yaml && {script}");
    rejected_after(name, move |user| drop(user.bare(&script).exits(0)), words)
}

fn alias_bomb() -> String {
    let level = |n: usize| format!("  - &a{} [{}]\n", n + 1, format!("*a{n}, ").repeat(9));
    format!("version: 1\ndisable:\n  - &a0 [x]\n{}", (0..12).map(level).collect::<String>())
}

fn explained(
    name: &str,
    question: &'static str,
    decision: &'static str,
    rule: &'static str,
) -> Case {
    case(&format!("explain_{name}"), move || {
        let mut user = User::new();
        user.set("GUARD_DIR", user.path("no-daemon"));
        user.rules(&["id: careful, action: ask, exec: 'rm -rf', connect: '192.0.2.0/24:22'"]);
        user.bare("touch ../.pgpass && ln -s ../.pgpass alias").exits(0);
        let command =
            format!("guard policy explain --policy ../rules/policy.yaml --json {question}");
        let done = user.bare(&command);
        let answer = done.json().remove(0);
        assert_eq!([&answer["decision"], &answer["rule"]], [decision, rule], "{answer}");
    })
}

fn shown_policy_is_the_same_policy() {
    let user = User::new();
    user.write("../.pgpass", SECRET);
    user.rules(&["id: extra, action: deny, write: '**/*.lock'"]);
    let show = || user.guard(&["policy", "show", user.policy.to_str().unwrap()]).exits(0);
    let flat = show().mentions("tokens").mentions("extra").out;
    user.write(&user.policy, &flat);
    user.guard(&["policy", "check", user.policy.to_str().unwrap()]).exits(0);
    user.run("cat ../.pgpass; touch a.lock b; ls").prints("b\n");
}

fn schema_names_the_keys() {
    let done = User::new().guard(&["policy", "schema"]).exits(0);
    let schema: Value = serde_json::from_str(&done.out).unwrap();
    for key in ["version", "extends", "disable", "default", "rules"] {
        assert!(schema["properties"][key].is_object(), "no {key} in {schema}");
    }
}

fn home_policy_is_the_default() {
    let user = User::new();
    let text = "version: 1\nextends: default\nrules: [{ id: own, action: deny, exec: echo }]\n";
    user.write("../.config/guard/policy.yaml", text);
    user.guard(&["run", "--", "echo", "ran"]).exits(126).mentions("own");
    user.guard(&["run", "--policy", "default", "--", "echo", "ran"]).exits(0).prints("ran\n");
    user.write("../.config/guard/policy.yaml", "{");
    user.guard(&["run", "--", "echo", "ran"]).exits(125).prints("");
}

pub fn cases() -> Vec<Case> {
    let file = "policy.yaml";
    let cycle = "echo '{version: 1, extends: b.yaml}' > policy.yaml; \
        echo '{version: 1, extends: policy.yaml}' > b.yaml";
    vec![
        rejected("unclosed", "version: 1\nrules: [{ id: a,\n", file),
        rejected("not_a_mapping", "- version\n", file),
        rejected("later_version", "version: 2\n", "version"),
        rejected("two_documents", "version: 1\n---\nversion: 1\n", file),
        rejected("repeated_key", "version: 1\nrules: []\nrules: []\n", "rules"),
        rejected("not_text", b"\x7fELF\xff\xfe\0\x1b[2J", file),
        rejected("escape_in_a_key", "version: 1\n\"\\e[2J\": 1\n", file),
        rejected("huge", format!("version: 1\n#{}\n", "x".repeat(5 << 20)), file),
        rejected("deeply_nested", format!("version: 1\nrules: {}", "[".repeat(50_000)), file),
        rejected("alias_bomb", alias_bomb(), file),
        rejected(
            "unknown_disabled",
            "version: 1\nextends: default\ndisable: env-fils\n",
            "env-files",
        ),
        bad_rule("misspelt_key", "id: a, action: deny, wirte: /x", "write"),
        bad_rule("repeated_id", "id: probes, action: deny, read: /x", "probes"),
        bad_rule("reserved_id", "id: builtin, action: allow, read: /x", "builtin"),
        bad_rule("bad_range", "id: a, action: deny, connect: 192.0.2.0/40", "192.0.2.0/40"),
        bad_rule("bad_regex", "id: a, action: deny, exec: [{ regex: '(open' }]", "(open"),
        bad_rule("pipeline", "id: a, action: deny, exec: 'cat | sh'", "cat | sh"),
        odd_file("missing", "true", file),
        odd_file("folder", "mkdir policy.yaml", file),
        odd_file("endless", "ln -s /dev/zero policy.yaml", file),
        odd_file("link_loop", "ln -s policy.yaml policy.yaml", file),
        odd_file("cyclic", cycle, "b.yaml"),
        explained("link", "read alias", "deny", "tokens"),
        explained("new_file", "write src/new.rs", "allow", "workspace"),
        explained("unlisted", "write /usr/lib/x", "deny", "default"),
        explained("own_policy", "write ../rules/policy.yaml", "deny", "builtin"),
        explained("command", "exec -- rm -f -r x", "ask", "careful"),
        explained("mapped_address", "connect [::ffff:192.0.2.10]:22", "ask", "careful"),
        case("shown_policy_is_the_same_policy", shown_policy_is_the_same_policy),
        case("schema_names_the_keys", schema_names_the_keys),
        case("home_policy_is_the_default", home_policy_is_the_default),
    ]
}
