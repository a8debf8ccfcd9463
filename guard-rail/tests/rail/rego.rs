//! Rails in Rego.

use std::time::Duration;

use guard_rail::{Context, Message, Rego, Test};
use serde_json::json;

fn load(rules: &str) -> Result<Rego, guard_rail::Error> {
    Rego::new("rail.rego", &format!("package any.name\n{rules}"), Duration::from_secs(1))
}

fn judge(rules: &str, rows: i32) -> Result<Option<String>, String> {
    let context = Context { roles: vec!["intern".into()], ..Context::default() };
    let call = Message::call("query", json!({ "rows": rows, "note": "private" }));
    load(rules).unwrap().objection(&call, &context).map_err(|it| it.to_string())
}

#[test]
fn deny_objects_and_so_does_the_lack_of_an_allow() {
    let messages = r#"deny contains "Too many." if { input.content.rows > 5; "intern" in input.context.roles }"#;
    assert_eq!(judge(messages, 6), Ok(Some("Too many.".into())));
    for rules in [
        messages,
        "deny if input.content.rows > 5",
        r#"allow if { input.tool == "query"; input.content.rows <= 5 }"#,
    ] {
        assert!(judge(rules, 5) == Ok(None) && judge(rules, 6).unwrap().is_some(), "{rules}");
    }
}

#[test]
fn an_error_or_endless_work_fails_and_quotes_nothing() {
    let endless = "deny if { r := numbers.range(1, 5000); some a in r; some b in r; some c in r; a + b + c < 0 }";
    for rules in
        ["deny if to_number(input.content.note) > 1", "deny if 1 / input.content.rows > 1", endless]
    {
        assert!(!judge(rules, 0).unwrap_err().contains("private"));
    }
}

#[test]
fn a_module_that_cannot_judge_does_not_load() {
    let error = |rules| load(rules).err().unwrap().to_string();
    assert!(error("other := 1").contains("no rule `deny` or `allow`"));
    assert!(error("deny if {").starts_with("rail.rego:"));
}
