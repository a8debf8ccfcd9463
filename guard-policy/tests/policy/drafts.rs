//! Changing a policy's rules as text.

use guard_policy::Draft;
use serde_json::{Value, json};

const TEXT: &str = "\
# Ours.
version: 1
rules:
  # Keys.
  - id: keys # Ask Sam.
    action: deny
    read:
      - /a # The first.
      # The second.
      - '/b #c'
    reason: >
      Long
      text.
  - { id: web, action: allow, connect: [a.test, b.test] } # Both.
# The end.
limits: { time: 2h }
";

fn set(text: &str, index: Option<usize>, changes: Value) -> String {
    Draft::new(text).unwrap().set(index, changes.as_object().unwrap()).unwrap()
}

#[test]
fn only_what_changes_is_rewritten() {
    assert_eq!(
        set(TEXT, Some(0), json!({ "action": "ask", "id": "keys" })),
        TEXT.replace("deny", "ask")
    );
    assert_eq!(
        set(TEXT, Some(1), json!({ "connect": null, "exec": "a *" })),
        TEXT.replace("connect: [a.test, b.test]", "exec: \"a *\"")
    );
    assert_eq!(
        set(TEXT, None, json!({ "exec": ["a", "b"], "action": "deny", "id": "new" })),
        TEXT.replace("# The end", "  - id: new\n    action: deny\n    exec: [a, b]\n# The end")
    );
    assert_eq!(
        Draft::new(TEXT).unwrap().rules().iter().map(|it| it.0).collect::<Vec<_>>(),
        [5, 14]
    );
}

#[test]
fn every_comment_stays_in_every_layout() {
    let layouts = [
        TEXT,
        "version: 1 # é\nrules: [ # a\n  { id: a, read: /a }, # b\n  { id: b, read: [/b, # c\n /c] } ]",
        "rules:\n- id: a\n  read: /a # a\n-\n  id: b\n  read: /b",
        "version: 1\nrules: [] # a\n",
        "rules: # a\nversion: 1\n",
        "version: 1\n# a",
        "rules:\n  - read: /a # a\n    id: a\n",
    ];
    let comments = |text: &str| {
        let mut all: Vec<_> =
            text.lines().filter_map(|it| Some(it.split_once("# ")?.1.to_owned())).collect();
        all.sort();
        all
    };
    for text in layouts {
        let draft = Draft::new(text).unwrap();
        let count = draft.rules().len();
        let mut results =
            vec![(set(text, None, json!({ "id": "null", "read": "it's: #1" })), count + 1)];
        for index in 0..count {
            results.push((draft.remove(index).unwrap(), count - 1));
            for changes in [
                json!({ "read": ["/x", "**/y"] }),
                json!({ "read": null, "reason": "Now.", "except": "/z" }),
            ] {
                results.push((set(text, Some(index), changes), count));
            }
        }
        for (result, count) in results {
            assert_eq!(comments(&result), comments(text), "{result}");
            assert_eq!(Draft::new(&result).unwrap().rules().len(), count, "{result}");
        }
    }
}

#[test]
fn a_change_that_would_reach_another_rule_is_refused() {
    let draft =
        Draft::new("rules:\n  - { id: a, read: &both [/a] }\n  - id: b\n    read: *both").unwrap();
    let error = draft.set(Some(0), json!({ "read": "/b" }).as_object().unwrap()).unwrap_err();
    assert!(error.to_string().contains("change it in the text"));
    assert!(draft.set(None, json!({ "id": "c" }).as_object().unwrap()).is_ok());
}
