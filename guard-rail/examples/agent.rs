//! An agent's loop with a chain that is built in code. The model is a script.
//!
//!     cargo run -p guard-rail --example agent

use guard_rail::{
    Action, Answer, Chain, Context, Detect, Detectors, Enforce, Entry, Failure, Level, Masks,
    Message, Pii, Point, Question, Redactor, Requirement, Verdict,
};
use serde_json::json;

fn main() -> Result<(), Failure> {
    let masks = Masks::random().reversible();
    let people = Redactor::new(Detectors::secrets().and(Detectors::pii(Pii::ALL)), masks.clone());
    let own_rows = Requirement::at("$.user")?.equals_context("user");
    let few_rows = Requirement::at("$.rows")?.max(100);
    let note_calls = |message: &Message, _: &Context| {
        Ok(Verdict::Alert { level: Level::Low, reason: format!("Calls {:?}.", message.tool) })
    };
    let chain = Chain::new(masks)
        .with(Entry::new("people", [Point::AfterTool], Detect::new(people, Action::Redact)))
        .with(Entry::new("own", [Point::BeforeTool], Enforce::new(own_rows, Action::Deny)))
        .with(Entry::new("few", [Point::BeforeTool], Enforce::new(few_rows, Action::Ask)))
        .with(Entry::new("calls", [Point::BeforeTool], note_calls).priority(10))
        .approver(|question: &Question| {
            println!("asked: {}", question.reason);
            Answer::Always
        });

    let context = Context { user: Some("dev".into()), ..Context::default() };
    for (user, rows) in [("admin", 1), ("dev", 500), ("dev", 500)] {
        let query = |_| json!({ "email": "dev@example.com" });
        let outcome =
            chain.around_tool("query", json!({ "user": user, "rows": rows }), &context, query);
        let seen = outcome.into_content().to_string();
        println!("the model sees: {seen}\n  the user sees: {}", chain.masks().restore(&seen));
    }
    Ok(())
}
