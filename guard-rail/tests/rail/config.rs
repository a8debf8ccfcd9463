//! Mistakes in a configuration.

use guard_rail::{Config, SCHEMA};
use serde_json::{Value, json};

fn mistake(changes: Value) -> String {
    let mut rail = json!({ "id": "a", "at": "Before-Tool", "detect": "secrets", "action": "DENY" });
    rail.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    Config::read_all(&json!([rail]), ".".as_ref()).err().map_or("none".into(), |it| it.to_string())
}

#[test]
fn each_has_its_place_and_a_way_out() {
    let cases = json!([
        [{}, "none"],
        [{ "priorty": 1 }, "rails[0].priorty: unknown key `priorty` (did you mean `priority`?)"],
        [{ "at": ["after_tool", "before_modle"] }, "at[1]: `before_modle` is not a point (did you mean"],
        [{ "at": [] }, "at: this list is empty"],
        [{ "action": "allow" }, "the choices are `alert`, `redact`, `ask`, `deny`"],
        [{ "detect": "secret" }, "did you mean `secrets`?"],
        [{ "detect": "regex" }, "write `{regex: ...}`"],
        [{ "detect": { "regex": ["a", "("] } }, "regex[1]: this is not a regular expression: unclosed group"],
        [{ "detect": { "regex": "a*" } }, "matches empty text"],
        [{ "detect": { "regex": "\\w{1000}{1000}" } }, "too large"],
        [{ "detect": { "keywords": [" "] } }, "keywords[0]: this is empty"],
        [{ "detect": { "pii": "emails" } }, "did you mean `email`?"],
        [{ "detect": { "model": "m", "threshold": 50 } }, "threshold: a threshold is above 0"],
        [{ "require": { "path": "table" } }, "require.path: this is not a JSONPath"],
        [{ "require": { "path": "$.a", "min": 2, "max": 1 } }, "`min` is above `max`"],
        [{ "require": { "path": "$.a", "matches": "a)|(b" } }, "matches: this is not a regular"],
        [{ "require": { "path": "$.a" }, "action": "redact" }, "finds nothing to mask"],
        [{ "detect": { "regex": "(a)" }, "action": "redact", "replacement": "$1_x" }, "no group `1_x`"],
        [{ "detect": { "regex": "\u{8}a" } }, "holds a backspace"],
        [{ "replacement": "x" }, "`replacement` needs `action: redact`"],
        [{ "tool": "x", "at": "before_model" }, "`tool` needs `at: before_tool`"],
        [{ "when": {} }, "this condition is empty"],
        [{ "when": { "roles": "a" } }, "did you mean `role`?"],
        [{ "timeout": 5 }, "such as `500ms`"],
    ]);
    for case in cases.as_array().unwrap() {
        let shown = mistake(case[0].clone());
        assert!(shown.contains(case[1].as_str().unwrap()), "{shown}");
    }
}

#[test]
fn the_schema_lists_the_keys_that_load() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let unknown = json!({ "zzzzzzzz": 1 });
    for (name, rail) in [
        ("Rail", unknown.clone()),
        ("RailCondition", json!({ "when": unknown })),
        ("RailRequirement", json!({ "require": unknown })),
    ] {
        let shown = mistake(rail);
        let mut keys: Vec<_> = shown.split('`').skip(3).step_by(2).collect();
        let mut listed: Vec<_> = schema[name]["properties"].as_object().unwrap().keys().collect();
        keys.sort_unstable();
        listed.sort_unstable();
        assert_eq!(keys, listed);
    }
}
