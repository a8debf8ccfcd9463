//! What holds of every policy, checked on generated ones. The alphabets are small so that
//! patterns and requests meet often.

use std::net::SocketAddr;

use guard_common::address::{Address, Match};
use guard_policy::{Access, Action, Policy, Request, Verdict};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::reference::{self, Answer, Caller, Condition, Rule};
use crate::support::{judge_with, load, policy};

const NAMES: &[&str] = &["a", "b", "ab", "ba", "aba", "c"];
const STEPS: &[&str] =
    &["a", "a", "b", "ab", "*", "**", "a*", "*a", "*b*", "?", "[ac]", "a*a", "?b*", "*ab*"];
const HOSTS: &[&str] = &[
    "*",
    "localhost",
    "0.0.0.0/0",
    "0.0.0.0/2",
    "10.0.0.0/8",
    "10.0.0.1/32",
    "[::/0]",
    "[fd00::/8]",
    "[fd00::/127]",
    "a.test",
    "A.Test.",
    "*.test",
    "*.a.test",
    "?.test",
    "a.*",
    "b*.a.test",
];
const SITES: &[&str] =
    &["a.test", "b.test", "b.a.test", "b.b.a.test", "aa.test", "test", "a.other"];
const LABELS: &[&str] = &["x", "y", "z"];
const ADDRESSES: &[&str] = &[
    "0.0.0.0",
    "127.0.0.1",
    "10.0.0.1",
    "10.0.0.2",
    "192.0.2.1",
    "[::]",
    "[::1]",
    "[::ffff:10.0.0.1]",
    "[fd00::1]",
    "[fd00::2]",
    "169.254.0.1",
    "[fe80::1]",
    "[::ffff:127.0.0.1]",
];

pub fn path() -> impl Strategy<Value = String> {
    vec(select(NAMES), 1..5).prop_map(|names| format!("/{}", names.join("/")))
}

fn address() -> impl Strategy<Value = String> {
    (select(ADDRESSES), 1..4).prop_map(|(host, port)| format!("{host}:{port}"))
}

fn line(programs: &'static [&str], words: &'static [&str]) -> BoxedStrategy<String> {
    let parts = (select(programs), vec(select(words), 0..4));
    parts.prop_map(|(program, words)| [vec![program], words].concat().join(" ")).boxed()
}

fn pattern(key: &str) -> BoxedStrategy<String> {
    match key {
        "exec" => line(&["*", "git", "sh", "g*"], &["a", "b", "a*", "-f", "-n", "--force"]),
        "connect" => (select(HOSTS), select(&["*", "1", "2"]))
            .prop_map(|(host, port)| format!("{host}:{port}"))
            .boxed(),
        _ => (select(&["*", "a", "**", "**"]), vec(select(STEPS), 0..3), select(&["", "", "/"]))
            .prop_map(|(first, rest, end)| {
                let mut steps = [vec![first], rest].concat();
                steps.dedup_by(|a, b| (*a, *b) == ("**", "**"));
                format!("/{}{end}", steps.join("/"))
            })
            .boxed(),
    }
}

fn condition() -> impl Strategy<Value = Option<Condition>> {
    let parts = (vec(select(&["git", "/usr/bin/*", "c*"]), 0..2), subsequence(LABELS, 0..3));
    option::weighted(0.3, parts).prop_map(|parts| {
        let (program, label) = parts?;
        (program.len() + label.len() > 0).then_some(Condition { program, label })
    })
}

pub fn caller() -> impl Strategy<Value = Caller> {
    let program = option::weighted(0.8, select(&["/usr/bin/git", "/usr/bin/cat", "/tmp/git"]));
    (program, any::<bool>(), subsequence(LABELS, 0..=3))
        .prop_map(|(program, is_tampered, labels)| Caller { program, is_tampered, labels })
}

pub fn facts(policy: &Policy, caller: &Caller) -> u64 {
    let is_set = |bit: &u64| policy.label_names(*bit).iter().any(|it| caller.labels.contains(it));
    (0..64).map(|index| 1 << index).filter(is_set).sum::<u64>()
        | policy.program_facts(caller.program.map(str::as_bytes), caller.is_tampered)
}

pub fn answer<'p>(policy: &'p Policy, verdict: Verdict<'p>) -> Answer<'p> {
    (verdict.action, verdict.rule, policy.label_names(verdict.labels).into_iter().collect())
}

fn ask<'p>(policy: &'p Policy, request: &str, caller: &Caller) -> Answer<'p> {
    answer(policy, judge_with(policy, request, facts(policy, caller)))
}

const ON_ANY_KEY: [Action; 5] =
    [Action::Allow, Action::Alert, Action::Ask, Action::Deny, Action::Kill];

fn rule() -> impl Strategy<Value = Rule> {
    select(&["read", "write", "files", "exec", "connect"]).prop_flat_map(|key| {
        let lists = (vec(pattern(key), 1..3), vec(pattern(key), 0..3));
        let terms = (option::of(select(LABELS)), condition(), condition());
        let actions = if key == "read" { &Action::ALL[..] } else { &ON_ANY_KEY };
        (select(actions), lists, 0..4, terms).prop_map(
            move |(action, (patterns, mut except), roll, (label, when, unless))| {
                if roll == 0 && key == "files" && !patterns[0].ends_with('/') {
                    except.push(format!("{}/", patterns[0]));
                }
                Rule { id: String::new(), action, key, patterns, except, label, when, unless }
            },
        )
    })
}

pub fn rules() -> impl Strategy<Value = Vec<Rule>> {
    let named = |(number, rule)| Rule { id: format!("r{number}"), ..rule };
    vec(rule(), 0..12).prop_map(move |rules| rules.into_iter().enumerate().map(named).collect())
}

fn requests() -> impl Strategy<Value = Vec<(String, Caller)>> {
    let words = &["a", "b", "ab", "-f", "-nf", "--force", "--fo", "--"];
    let file = (select(&["read", "write"]), path(), select(&["", "/"]));
    let request = prop_oneof![
            3 => file.prop_map(|(kind, path, end)| format!("{kind} {path}{end}")),
            2 => line(&["git", "ls", "sh git"], words).prop_map(|line| format!("exec {line}")),
            1 => address().prop_map(|address| format!("connect {address}")),
    1 => (select(SITES), address()).prop_map(|(name, at)| format!("connect {name}={at}")),
    1 => (select(SITES), 1..4).prop_map(|(name, port)| format!("connect {name}:{port}")),
    1 => select(SITES).prop_map(|name| format!("lookup {name}")),
        ];
    vec((request, caller()), 90)
}

pub fn text(rules: &[Rule], default: Action) -> String {
    let written = |r: &Rule| {
        let mut rule =
            json!({"id": r.id, "action": r.action, r.key: r.patterns, "except": r.except});
        let label = r.label.filter(|_| r.action < Action::Deny);
        for (key, value) in
            [("label", json!(label)), ("when", json!(r.when)), ("unless", json!(r.unless))]
        {
            if !value.is_null() {
                rule[key] = value;
            }
        }
        rule
    };
    // Every label must be set somewhere. No request comes near these rules.
    let setter = |it| json!({"id": it, "action": "allow", "connect": "unix:@far", "label": it});
    let rules: Vec<_> = rules.iter().map(written).chain(LABELS.iter().map(setter)).collect();
    let default = json!({"files": default, "exec": default, "connect": default});
    json!({"version": 1, "default": default, "rules": rules}).to_string()
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_matcher_agrees_with_the_reference(
        rules in rules(), default in select(&ON_ANY_KEY), requests in requests(),
    ) {
        let policy = policy(&text(&rules, default));
        for (request, caller) in &requests {
            let expected = reference::decide(&rules, default, request, caller);
            prop_assert_eq!(ask(&policy, request, caller), expected, "{}", request);
        }
    }

    #[test]
    fn order_does_not_matter(
        (rules, shuffled) in rules().prop_flat_map(|r| (Just(r.clone()), Just(r).prop_shuffle())),
        default in select(&ON_ANY_KEY),
        requests in requests(),
    ) {
        let (one, other) = (policy(&text(&rules, default)), policy(&text(&shuffled, default)));
        for (request, caller) in &requests {
            let (one, other) = (ask(&one, request, caller), ask(&other, request, caller));
            prop_assert_eq!((one.0, one.2), (other.0, other.2));
        }
    }

    #[test]
    fn adding_a_deny_never_grants(
        mut rules in rules(), new in rule(), default in select(&ON_ANY_KEY), requests in requests(),
    ) {
        let before = policy(&text(&rules, default));
        rules.insert(rules.len() / 2, Rule { id: "new".into(), action: Action::Deny, ..new });
        let after = policy(&text(&rules, default));
        for (request, caller) in &requests {
            let (before, after) = (ask(&before, request, caller), ask(&after, request, caller));
            // A lookup may fall back on another port, and so on another rule.
            let falls_back = request.starts_with("lookup") && after.0 >= before.0.min(Action::Deny);
            prop_assert!(after == before || (after.0, after.1) == (Action::Deny, "new") || falls_back);
        }
    }

    #[test]
    fn flattening_keeps_every_verdict(
        rules in rules(), default in select(&ON_ANY_KEY), requests in requests(),
    ) {
        let text = text(&rules, default).replacen('{', r#"{"extends": "default", "#, 1);
        let (original, flat) = (policy(&text), policy(&load(&text).unwrap().to_yaml()));
        for (request, caller) in &requests {
            prop_assert_eq!(ask(&original, request, caller), ask(&flat, request, caller));
        }
    }

    #[test]
    fn the_address_list_agrees_with_decide(
        rules in rules(), default in select(&ON_ANY_KEY), addresses in vec(address(), 30),
        caller in caller(),
    ) {
        let policy = policy(&text(&rules, default));
        let (entries, facts) = (policy.address_entries(), facts(&policy, &caller));
        for destination in addresses.iter().map(|text| text.parse::<SocketAddr>().unwrap()) {
            let address = Address::from(destination.ip());
            let mut step = Match::Next(0);
            while let Match::Next(index) = step {
                step = entries[index as usize].step(index, &address, destination.port(), facts);
            }
            let verdict = policy.decide(&Request::Address(destination), facts);
            prop_assert_eq!(step == Match::Allow, verdict.action.permits(), "{}", destination);
        }
    }

    #[test]
    fn folders_that_are_the_same_beneath_hold_the_same_verdicts(
        rules in rules(), folders in vec(path(), 10), tails in vec(path(), 10), caller in caller(),
    ) {
        let policy = policy(&text(&rules, Action::Deny));
        let facts = facts(&policy, &caller);
        let place = |path: &str| policy.place(path.as_bytes());
        let pairs = folders.iter().flat_map(|one| folders.iter().map(move |other| (one, other)));
        for (one, other) in pairs.filter(|(one, other)| place(one).same_beneath(&place(other))) {
            for tail in &tails {
                let names = tail[1..].split('/').map(str::as_bytes);
                let here = names.fold(place(one), |at, name| at.child(name));
                let there = place(&format!("{other}{tail}"));
                prop_assert_eq!(here.pinned(), there.pinned());
                for access in [Access::Read, Access::Write] {
                    for is_dir in [false, true] {
                        let verdict = here.decide(access, is_dir, facts);
                        prop_assert_eq!(verdict, there.decide(access, is_dir, facts));
                        prop_assert_eq!(here.bounds(access, is_dir), there.bounds(access, is_dir));
                    }
                }
            }
        }
    }
}
