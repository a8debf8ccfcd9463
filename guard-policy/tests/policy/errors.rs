//! What a bad policy is told: the line, the underlined text, and the fix.

use crate::support::{load, rules};

#[track_caller]
fn check(text: impl AsRef<[u8]>, line: usize, underlined: &str, says: &str) {
    let error = load(text).expect_err(says);
    let shown = error.to_string();
    assert_eq!((error.line(), error.underlined()), (Some(line), Some(underlined)), "\n{shown}");
    assert!(shown.contains(says) && shown.contains(&format!("policy.yaml:{line}:")), "\n{shown}");
}

#[test]
fn an_error_reads_like_a_compilers() {
    let error = load("version: 1\nrules:\n  - id: a\n    action: deny\n    raed: ['/x']\n");
    let error = error.unwrap_err();
    let shown = error.to_string();
    let lines: Vec<&str> = shown.lines().filter(|line| !line.contains("-->")).collect();
    let expected = [
        "error: unknown key `raed` in a rule",
        "  |",
        "5 |     raed: ['/x']",
        "  |     ^^^^",
        "  |",
        "  = help: did you mean `read`?",
    ];
    assert_eq!(lines, expected);
    assert!(error.styled().contains('\x1b'));
}

#[test]
fn a_bad_file_is_underlined() {
    for (text, line, underlined, says) in [
        ("rules: []", 1, "rules", "`version: 1`"),
        ("version: 2", 1, "2", "not supported by this version"),
        ("hello", 1, "hello", "must be a mapping"),
        ("# é\nversion: 1\nrule: []", 3, "rule", "did you mean `rules`?"),
        ("version: 1\nversion: 1", 2, "version", "appears twice"),
        ("version: 1\nlimits: {time: 90}", 2, "90", "with its unit"),
        ("version: 1\nlimits: {time: 0s}", 2, "0s", "above zero"),
        ("version: 1\nlimits: {time: -1h}", 2, "-1h", "above zero"),
        ("version: 1\nlimits: {memory: 8X}", 2, "8X", "`512MiB`"),
        ("version: 1\nlimits: {processes: 1.5}", 2, "1.5", "whole number"),
        ("version: 1\nlimits: {cpus: nan}", 2, "nan", "at least 0.01"),
        ("version: 1\nlimits: {cpu: 1}", 2, "cpu", "`cpus`?"),
        ("version: 1\nrails: [{id: a}, {id: a}]", 2, "a", "two rails have the id"),
        ("version: 1\nextends: [nosuch]", 2, "nosuch", "a built-in policy: `default`"),
        ("version: 1\nextends: /dev/null", 2, "/dev/null", "not a regular file"),
        ("version: 1\nextends: default\ndisable: env-file", 3, "env-file", "`env-files`?"),
        ("version: 1\ndisable: x", 2, "x", "`extends`"),
        ("version: 1\ndefault: allow", 2, "allow", "its keys are `read`"),
        ("version: 1\ndefault: {conect: ask}", 2, "conect", "`connect`?"),
        ("version: 1\nrules:\n- id: a\n  read: **/.env\n", 4, "*", "quote a pattern"),
        ("version: 1\nrules:\n- id: a\n  action: deny\n  read:\n", 5, "read", "no patterns"),
        ("version: 1\n---\nversion: 1", 3, "v", "one YAML document"),
    ] {
        check(text, line, underlined, says);
    }
}

#[test]
fn a_bad_rule_is_underlined() {
    for (rule, underlined, says) in [
        ("action: deny, read: /a", "action", "`id` is missing"),
        ("id: a, read: /a", "id", "`action` is missing"),
        ("id: a, action: deny", "id", "applies to nothing"),
        (
            "id: a, action: forbid, read: /a",
            "forbid",
            "`allow`, `alert`, `redact`, `ask`, `deny`, `kill`",
        ),
        ("id: a, action: Dney, read: /a", "Dney", "did you mean `deny`?"),
        ("id: builtin, action: deny, read: /a", "builtin", "reserved"),
        ("id: default, action: deny, read: /a", "default", "reserved"),
        ("id: a, action: deny, read: /a, label: x", "label", "`when: {label: NAME}`"),
        ("id: a, action: allow, read: /a, label: a b", "a b", "one word"),
        ("id: a, action: deny, read: /a, when: {}", "when", "no condition"),
        ("id: a, action: deny, read: /a, when: {label: []}", "label", "is empty"),
        ("id: a, action: deny, read: /a, when: {label: x}", "x", "add `label: x`"),
        (
            "id: a, action: ask, read: /a, label: private, when: {label: privat}",
            "privat",
            "`private`?",
        ),
        ("id: a, action: deny, read: /a, unless: {programs: x}", "programs", "`program`?"),
        ("id: a, action: deny, read: /a, unless: {program: git push}", "git push", "write `git`"),
        ("id: a, action: deny, read: /a, unless: {program: ./x}", "./x", "`${workspace}/x`"),
        ("id: a, action: deny, read: []", "read", "no patterns"),
        ("id: a, action: deny, read: /a, read: /b", "read", "appears twice"),
        ("id: a, action: deny, read: /a, except: ~", "~", "with the quotes"),
        ("id: a, action: deny, read: [${workspace}/a]", "{", "quote a pattern"),
        ("id: a, action: deny, read: {regex: a}", "regex", "found a mapping"),
        ("id: a, action: deny, read: /a, exec: a, except: /b", "except", "split it"),
        ("id: a, action: deny, exec: {regex: 'a('}", "'a('", "unclosed group"),
        ("id: a, action: deny, exec: {regex: '(a{999}){999}'}", "'(a{999}){999}'", "size limit"),
        ("id: a, action: deny, read: /a, reason: \"\\e[2J\"", "\"\\e[2J\"", "printable"),
    ] {
        check(rules(&[rule]), 3, underlined, says);
    }
    check(rules(&["id: twin, action: deny, read: /a"; 2]), 4, "twin", "the one on line 3");
}

#[test]
fn a_pattern_that_cannot_match_is_underlined() {
    for (kind, pattern, says) in [
        ("read", "secrets/**", "`${workspace}/secrets/**`"),
        ("read", "*.pem", "`**/*.pem`"),
        ("read", "~root/a", "full path"),
        ("read", "", "empty"),
        ("read", "/a/../b", "without `..`"),
        ("read", "$HOME/x", "write `~`"),
        ("read", "/home/${USER}", "not expanded"),
        ("read", "/home/$USER", "not expanded"),
        ("read", "/a/${workspace}", "only at the start"),
        ("read", "/a/**.pem", "`**/*.pem`"),
        ("read", "/a/[bc", "never closed"),
        ("read", "/a/{b,c", "never closed"),
        ("read", "/[z-a]", "`a-z`"),
        ("read", "/a\\", "nothing to escape"),
        ("read", "/a, /b", "write a list"),
        ("read", "/a ", "white space"),
        ("read", &"/{a,b}".repeat(9), "over 256"),
        ("read", &"/{".repeat(20), "at most 8 deep"),
        ("exec", "curl | sh", "judged alone"),
        ("exec", "echo \"a", "never closed"),
        ("exec", "./deploy", "`${workspace}/deploy`"),
        ("exec", "--force", "start with a program"),
        ("exec", "A=1 make", "sets a variable"),
        ("exec", "rm $HOME", "not expanded"),
        ("connect", "example.com/api", "write `example.com`"),
        ("connect", "example.com:443/api", "path of a URL"),
        ("connect", "bücher.example", "xn--"),
        ("connect", "example.443", "end in a number"),
        ("connect", ".example.com", "`*.example.com`"),
        ("connect", "example..com", "extra dot"),
        ("connect", "me@example.com", "remove the `@`"),
        ("connect", "10.0.0.*", "not an address"),
        ("connect", "http://localhost", "not a URL"),
        ("connect", "localhost:0", "not a port"),
        ("connect", "localhost:65536", "not a port"),
        ("connect", "10.0.0.1/8", "`10.0.0.0/8`"),
        ("connect", "10.0.0.0/33", "not an address"),
        ("connect", "010.0.0.1", "not an address"),
        ("connect", "0.0.0.0:80", "`localhost`"),
        ("connect", "/run/a.sock", "`unix:/run/a.sock`"),
        ("connect", "unix:a.sock", "does not start with"),
    ] {
        let quoted = format!("'{pattern}'");
        check(rules(&[&format!("id: a, action: deny, {kind}: [{quoted}]")]), 3, &quoted, says);
    }
}

#[test]
fn text_that_is_not_utf8_is_underlined() {
    check(b"version: 1\n# R\xe8gles\n", 2, "\u{fffd}", "save the file as UTF-8");
}

#[test]
fn an_empty_file_is_named() {
    for text in ["", "\n# Nothing yet.\n", "\u{feff}", "---\n"] {
        let shown = load(text).unwrap_err().to_string();
        assert!(shown.contains("policy.yaml` is empty"), "{shown}");
    }
}

#[test]
fn control_characters_are_shown_inert() {
    for text in ["version: 1\nx\x1b[2J\u{9b}: 1 # \u{202e}\x07", "version: 1\n\"\\e[2J\\r\": 1"] {
        let shown = load(text).unwrap_err().to_string();
        assert!(shown.chars().all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()), "{shown:?}");
    }
}

#[test]
fn a_policy_past_a_limit_gets_a_short_error() {
    let many = |count, rule: &str| {
        let all: Vec<_> = (0..count).map(|n| format!("id: r{n}, action: deny, {rule}")).collect();
        rules(&all.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let laughs = (1..12).fold("a0: &a0 [x]\n".to_owned(), |text, n| {
        text + &format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))
    });
    let braces = "{1,2,3,4}".repeat(4);
    for (text, says) in [
        ("#".repeat(5 << 20), "4 MiB"),
        (format!("rules: {}{}", "[".repeat(100), "]".repeat(100)), "at most 16 deep"),
        (format!("rules: {}", "[".repeat(100_000)), "at most 16 deep"),
        (laughs, "aliases expanded"),
        (format!("a: &a x\nb: [{}]", "*a,".repeat(10_001)), "10000 aliases"),
        (many(10_001, "read: /a"), "10000 rules"),
        (many(200, &format!("read: '/{braces}'")), "50000 patterns"),
        (many(64, &format!("connect: '*:{braces}'")), "16383 addresses"),
        (many(1, &format!("read: /{}", "a".repeat(5000))), "4096 bytes"),
    ] {
        let shown = load(text).expect_err(says).to_string();
        assert!(shown.contains(says) && shown.len() < 1000, "{shown}");
    }
}
