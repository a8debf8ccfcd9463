//! The tables for the kernel, walked by the very code that the kernel runs.

use std::cell::Cell;

use guard_common::reads::{Bank, bank, fact};
use guard_policy::kernel::{Files, Override, ReadTables, Unfit, walk_with_labels};
use guard_policy::{Access, Action, Policy, Request, Verdict};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::laws;
use crate::reference::{self, Rule};
use crate::support::{policy, rules};

thread_local!(static BANK: Bank = const { Bank([const { Cell::new(0) }; bank::BYTES as usize / 4]) });

/// The verdict on each path, which is a folder if it ends in a slash.
fn verdicts<'p>(
    tables: &'p ReadTables,
    paths: &[impl AsRef<[u8]>],
    facts: u64,
) -> Vec<Option<Verdict<'p>>> {
    BANK.with(|bank| tables.write(bank));
    let paths = paths.iter().map(AsRef::as_ref);
    paths
        .map(|path| BANK.with(|bank| walk_with_labels(bank, path, path.ends_with(b"/"), facts)))
        .map(|(word, labels)| Some(Verdict { labels, ..tables.verdict(word)? }))
        .collect()
}

fn assert_same(policy: &Policy, paths: &[impl AsRef<[u8]>]) {
    for (path, found) in paths.iter().zip(verdicts(&policy.read_tables(&[]).unwrap(), paths, 0)) {
        let path = path.as_ref();
        let expected = policy
            .decide(&Request::File { access: Access::Read, path, is_dir: path.ends_with(b"/") }, 0);
        assert_eq!(found, Some(expected), "{}", path.escape_ascii());
    }
}

fn name() -> impl Strategy<Value = Vec<u8>> {
    let text = ["a", "b", "abcdefg", "é", "語", "🔑", "\n"].map(str::as_bytes);
    let pieces = [&text[..], &[b"\xe8", b"\xaa"]].concat();
    vec(select(pieces), 1..5).prop_map(|pieces| pieces.concat())
}

fn glob() -> impl Strategy<Value = String> {
    let pieces =
        &["a", "b", "abcdefg", "é", "語", "🔑", "*", "*", "?", "[a-é]", "[!a語]", "[é-🔑]"];
    vec(select(pieces), 1..5).prop_map(|mut pieces| {
        pieces.dedup_by(|a, b| (*a, *b) == ("*", "*"));
        pieces.concat()
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_tables_agree_with_the_reference(
        rules in laws::rules(),
        default in select(&[Action::Allow, Action::Alert, Action::Deny, Action::Kill]),
        paths in vec((laws::path(), select(&["", "/"])).prop_map(|(path, end)| path + end), 60),
        caller in laws::caller(),
    ) {
        let rules: Vec<Rule> = rules.into_iter().filter(|rule| rule.action != Action::Ask).collect();
        let policy = policy(&laws::text(&rules, default));
        let (tables, facts) = (policy.read_tables(&[]).unwrap(), laws::facts(&policy, &caller));
        for (path, found) in paths.iter().zip(verdicts(&tables, &paths, facts)) {
            let expected = reference::decide(&rules, default, &format!("read {path}"), &caller);
            // The kernel leaves such a read to the supervisor, which judges it anew.
            if found.is_some_and(|it| it.action == Action::Redact) && expected.0 >= Action::Redact {
                continue;
            }
            prop_assert_eq!(found.map(|it| laws::answer(&policy, it)), Some(expected), "{}", path);
        }
    }

    #[test]
    fn globs_treat_any_bytes_alike_in_both_matchers(globs in vec(glob(), 1..6), names in vec(name(), 60)) {
        let lines: Vec<String> = globs.iter().enumerate().map(|(n, glob)| format!("id: r{n}, action: deny, read: '/{glob}'")).collect();
        let paths: Vec<Vec<u8>> = names.iter().map(|name| [b"/", &name[..]].concat()).collect();
        assert_same(&policy(&rules(&lines.iter().map(String::as_str).collect::<Vec<_>>())), &paths);
    }
}

#[test]
fn the_default_policy_and_a_thousand_rules_fit() {
    let mut text = "version: 1\nextends: default\nrules:\n".to_owned();
    for n in 0..1000 {
        let pattern = [
            format!("**/*.s{n}"),
            format!("~/part{n}/**/key*"),
            format!("**/*word{n}x*"),
            format!("/srv/{n}"),
        ];
        text += &format!("- {{id: r{n}, action: deny, read: '{}'}}\n", pattern[n % 4]);
    }
    let deep = "/home/dev/app".to_owned() + &format!("/{}", "d".repeat(255)).repeat(100);
    let paths = [
        "/",
        "/home/",
        "/home/dev/",
        "/home/dev/x",
        "/usr/a.s4",
        "/usr/a.s5",
        "/home/dev/part1/a/keys/x",
        "/tmp/aword6xz",
    ];
    let more = [
        "/srv/7/x",
        "/tmp/.env",
        "/tmp/.env/",
        "/tmp/.env/x",
        "/tmp/.env.example",
        "/etc/shadow-",
        &deep,
        &(deep.clone() + "/.env"),
    ];
    assert_same(&policy(&text), &[paths, more].concat());
}

#[test]
fn a_folder_alone_is_the_same_in_the_tables() {
    let policy = policy(&rules(&["id: a, action: allow, read: ['/.', '/a/*/.']"]));
    assert_same(&policy, &["/", "/a/", "/a/b", "/a/b/", "/a/b/c", "/a/b/c/"]);
}

#[test]
fn an_override_goes_first_where_its_facts_are_true() {
    let verdict = |action, rule| Verdict { action, rule, reason: None, labels: 0 };
    let policy =
        policy(&rules(&["id: all, action: allow, read: /", "id: env, action: kill, read: /a/env"]));
    let all_but = Files::AllBut { files: &["stat"], folders: &["[0-9]*"] };
    let overrides = [
        Override {
            facts: fact::HANDED,
            files: Files::Only(b"/a/env"),
            verdict: verdict(Action::Allow, "handed"),
        },
        Override {
            facts: fact::OTHER_PROCESS,
            files: all_but,
            verdict: verdict(Action::Deny, "other"),
        },
    ];
    let tables = policy.read_tables(&overrides).unwrap();
    let paths = ["/a/env", "/a/env/x", "/p/1/", "/p/1/stat", "/p/1/stat/", "/p/1/mem", "/p/1/fd/3"];
    let rules = |facts| {
        verdicts(&tables, &paths, facts)
            .iter()
            .map(|it| it.unwrap().rule)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(rules(0), "env env all all all all all");
    assert_eq!(rules(fact::HANDED), "handed env all all all all all");
    assert_eq!(rules(fact::OTHER_PROCESS), "other other all all other other other");
}

#[test]
fn what_the_kernel_cannot_do_is_named() {
    let unfit = |rule| policy(&rules(&[rule])).read_tables(&[]).err();
    assert_eq!(unfit("id: q, action: ask, read: /a"), Some(Unfit::Asks("q".to_owned())));
    assert_eq!(unfit("id: q, action: ask, write: /a"), None);
    let sockets = "id: s, action: deny, connect: 'unix:@*', when: {label: x}";
    let beside = |setter| policy(&rules(&[sockets, setter])).read_tables(&[]).err();
    assert_eq!(beside("id: l, action: allow, read: /a, label: x"), Some(Unfit::LabelsSockets));
    assert_eq!(beside("id: l, action: allow, write: /a, label: x"), None);
    assert_eq!(
        unfit("id: q, action: deny, read: '/*a??????????????????????'"),
        Some(Unfit::TooLarge)
    );
}

#[test]
fn a_path_that_keeps_too_many_patterns_in_play_fails() {
    let lines: Vec<String> =
        (0..300).map(|n| format!("id: r{n}, action: deny, read: '**/{n}'")).collect();
    let policy = policy(&rules(&lines.iter().map(String::as_str).collect::<Vec<_>>()));
    let path = |names: usize| (0..names).map(|n| format!("/{n}")).collect::<String>();
    let tables = policy.read_tables(&[]).unwrap();
    let found = verdicts(&tables, &[path(200), path(300)], 0);
    assert_eq!(found.iter().map(|it| it.map(|it| it.rule)).collect::<Vec<_>>(), [Some("r0"), None]);
}
