//! Order, verdicts, questions and failures.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use fastrand::Rng;
use guard_rail::{
    Answer, Chain, Context, Decision, Entry, Failure, Level, Masks, Message, Point, Question,
    Verdict,
};
use serde_json::{Value, json};

use crate::examples::{BASE62, github, noise};
use crate::{chain_of, denial};

fn own(
    rail: impl Fn(&Message, &Context) -> Result<Verdict, Failure> + Send + Sync + 'static,
) -> Entry {
    Entry::new("own", Point::ALL, rail)
}

fn word(id: &str, action: &str, priority: i32) -> Value {
    let at = Point::ALL.map(Point::name);
    json!({ "id": id, "at": at, "detect": { "keywords": id }, "action": action, "priority": priority })
}

#[test]
fn each_rail_sees_the_last_ones_output_and_a_denial_ends_the_chain() {
    let mut first = word("red", "redact", 9);
    first["replacement"] = "green".into();
    let chain = chain_of(json!([
        word("last", "alert", -1),
        word("stop", "deny", 0),
        word("green", "alert", 0),
        first
    ]));
    let judge = |text: &str| chain.check(Message::prompt(text), &Context::default());
    let rails = |text| Vec::from_iter(judge(text).records.into_iter().map(|it| it.rail));
    assert_eq!(rails("red last"), ["red", "green", "last"]);
    assert_eq!(rails("red stop last"), ["red", "stop"]);
    assert_eq!(judge("red last").content, Ok("green last".into()));
    let decisions = ["plain", "last", "red", "stop"].map(|text| judge(text).decision());
    assert_eq!(
        decisions,
        [Decision::Allow, Decision::Alert(Level::Medium), Decision::Redact, Decision::Deny]
    );
}

#[test]
fn a_denial_skips_the_call_or_withholds_what_came_back() {
    let (chain, context) = (chain_of(word("stop", "deny", 0)), Context::default());
    let skipped = chain.around_tool("tool", json!(["stop"]), &context, |_| unreachable!());
    assert_eq!(skipped.into_content(), "guard: denied the call (rail stop): Found: keyword.");
    let withheld = chain.around_tool("tool", json!({}), &context, |_| "stop, private".into());
    assert!(withheld.content.is_err() && !format!("{withheld:?}").contains("private"));
    let reply = chain.around_model("go", &context, |_| "stop".into());
    assert_eq!(reply.content.unwrap_err().point, Point::AfterModel);
    assert_eq!(chain.around_model("go", &context, |it| it).content, Ok("go".into()));
}

#[test]
fn every_part_of_json_is_read_and_the_rest_is_kept() {
    let mut rng = Rng::with_seed(1);
    let (token, password) = (github(&mut rng), noise(&mut rng, BASE62, 20));
    let chain = chain_of(
        json!({ "id": "a", "at": "after_tool", "detect": ["secrets", "pii"], "action": "redact" }),
    );
    let content = json!({ "a": [null, 1.5, { &token: true }], "db_password": password, "card": 4111111111111111u64 });
    let masked = chain
        .check(Message::result("tool", content.clone()), &Context::default())
        .into_content()
        .to_string();
    assert_eq!(Masks::places(&masked).count(), 3);
    assert_eq!(
        chain.masks().restore(&masked),
        content.to_string().replace("4111111111111111", "\"4111111111111111\"")
    );
    let deep = (0..200).fold(Value::Null, |inner, _| json!([inner]));
    assert!(
        denial(&chain, Message::result("tool", deep), &Context::default())
            .unwrap()
            .contains("128 deep")
    );
}

#[test]
fn a_question_needs_a_yes_and_always_is_for_that_user_and_call() {
    let chain = chain_of(word("risky", "ask", 0));
    let call = |text: &str| Message::call("tool", json!([text]));
    assert!(
        denial(&chain, call("risky"), &Context::default()).unwrap().contains("nobody is there")
    );

    let answers = Arc::new(Mutex::new(vec![Answer::No, Answer::No, Answer::Always, Answer::Once]));
    let left = answers.clone();
    let chain = chain.approver(move |_: &Question| left.lock().unwrap().pop().unwrap());
    let passes = |user: &str, text| {
        denial(&chain, call(text), &Context { user: Some(user.into()), ..Context::default() })
            .is_none()
    };
    assert!(passes("a", "risky") && passes("a", "risky") && passes("a", "risky"));
    assert!(
        !passes("b", "risky") && !passes("a", "risky too") && answers.lock().unwrap().is_empty()
    );
    assert!(!passes("c", "risky"), "the approver has panicked");
}

#[test]
fn a_rail_that_fails_panics_or_hangs_denies() {
    let reason = |entry| {
        denial(&Chain::new(Masks::random()).with(entry), Message::prompt(""), &Context::default())
    };
    assert_eq!(reason(own(|_, _| Ok(Verdict::Allow))), None);
    assert_eq!(
        reason(own(|_, _| Err("no service".into()))).unwrap(),
        "The rail failed: no service"
    );
    assert_eq!(reason(own(|_, _| panic!())).unwrap(), "The rail panicked.");

    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let hangs = own(move |_, _| {
        Ok(released.lock().unwrap().recv().map_or(Verdict::Allow, |()| Verdict::Allow))
    });
    let hangs = hangs.timeout(Duration::from_millis(1));
    for _ in 0..16 {
        assert_eq!(reason(hangs.clone()).unwrap(), "The rail took too long.");
    }
    assert!(reason(hangs.clone()).unwrap().contains("earlier checks"));
    drop(release);
    let patient = hangs.timeout(Entry::TIMEOUT);
    assert!((0..10_000).any(|_| {
        reason(patient.clone()).inspect(|_| std::thread::sleep(Duration::from_millis(5))).is_none()
    }));
}

#[test]
fn conditions_narrow_a_rail() {
    let mut rail = word("stop", "deny", 0);
    rail["when"] = json!({ "user": "*@example.com", "path": "/v1/*", "tools": ["mail", "web_*"] });
    rail["unless"] = json!({ "role": "admin" });
    let chain = chain_of(rail);
    let applies = |change: fn(&mut Context)| {
        let (user, path) = (Some("dev@example.com".into()), Some("/v1/messages".into()));
        let mut context =
            Context { user, path, tools: vec!["web_get".into()], ..Context::default() };
        change(&mut context);
        denial(&chain, Message::prompt("stop"), &context).is_some()
    };
    assert!(applies(|_| {}) && applies(|it| it.roles.push("intern".into())));
    assert!(!applies(|it| it.user = None) && !applies(|it| it.path = Some("/v2/x".into())));
    assert!(!applies(|it| it.tools.clear()) && !applies(|it| it.roles.push("admin".into())));
}
