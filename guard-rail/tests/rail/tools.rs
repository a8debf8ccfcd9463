//! Allowed tools, and requirements on arguments.

use guard_rail::{Context, Message};
use serde_json::{Value, json};

use crate::{chain_of, denial};

#[test]
fn a_role_has_its_own_tools_and_everybodys() {
    let tools = json!({ "*": "help", "analyst": ["query_*"], "admin": "*" });
    let chain = chain_of(
        json!({ "id": "a", "at": "before_tool", "allowed_tools": tools, "action": "deny" }),
    );
    let may = |role: &str, tool| {
        let context = Context { roles: vec![role.into()], ..Context::default() };
        denial(&chain, Message::call(tool, json!({})), &context).is_none()
    };
    assert!(may("guest", "help") && may("analyst", "query_sales") && may("admin", "drop"));
    assert!(!may("guest", "query_sales") && !may("analyst", "drop") && !may("*", "drop"));
}

#[test]
fn all_that_a_path_selects_must_meet_its_conditions() {
    let mut context = Context { user: Some("7".into()), ..Context::default() };
    context.values.insert("teams".into(), json!(["red", "blue"]));
    let cases = json!([
        [{ "path": "$.a", "in": ["x", 1] }, ["x", 1, 1.0], ["X", "x ", ["x"], null, true]],
        [{ "path": "$.a", "equals": false }, [false], [0, "false", null]],
        [{ "path": "$.a", "equals_context": "user" }, ["7", 7], ["8", "07", null]],
        [{ "path": "$.a", "equals_context": "teams" }, ["red"], ["green"]],
        [{ "path": "$.a", "equals_context": "path" }, [], [null, ""]],
        [{ "path": "$.a", "matches": "a|[0-9]+" }, ["a", "12"], ["ab", "x12", "12\n", 12]],
        [{ "path": "$.a", "min": 1, "max": 9007199254740992u64 }, [1, 2.5], [0.5, "5", 9007199254740993u64]],
        [{ "path": "$.a[*]", "matches": ".*@a" }, [["b@a", "c@a"]], [["b@a", "c@b"], [], "b@a"]],
        [{ "path": "$.a[*].b", "max": 1, "optional": true }, [[], null, [{}]], ["text", [9], [[9]]]],
        [{ "path": "$.a..n", "max": 1, "optional": true }, [{}, [{ "n": 1 }]], [[{ "b": { "n": 2 } }]]],
    ]);
    for case in cases.as_array().unwrap() {
        let rail = json!({ "id": "a", "at": "before_tool", "tool": "query", "require": case[0], "action": "deny" });
        let chain = chain_of(rail);
        let passes = |tool, arguments: Value| {
            denial(&chain, Message::call(tool, arguments), &context).is_none()
        };
        for (values, expected) in [(&case[1], true), (&case[2], false)] {
            for value in values.as_array().unwrap() {
                assert_eq!(
                    passes("query", json!({ "a": value })),
                    expected,
                    "{} on {value}",
                    case[0]
                );
                assert!(passes("other", json!({ "a": value })));
            }
        }
        assert!(!passes("query", "{not parsed".into()));
    }
}
