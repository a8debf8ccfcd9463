//! What reaches the agent.

use serde_json::{Value, json};

use crate::fixture::Part::{self, Call, Say};
use crate::fixture::{
    CHAT, Fixture, MESSAGES, PATHS, RESPONSES, mask_in, read, spell, stream, token, whole,
};

/// The bodies that a client gets of a reply, in each protocol, whole and streamed.
async fn each_way(fixture: &Fixture, parts: &[Part]) -> Vec<String> {
    let mut bodies = Vec::new();
    for path in PATHS {
        let (reply, events) = spell(path, parts);
        for reply in [whole(200, reply), stream(&events)] {
            let (status, body) = fixture.exchange(path, "{}", reply).await;
            assert!(status == 200 && !body.contains("\"error\""), "{body}");
            bodies.push(body);
        }
    }
    bodies
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clean_reply_is_the_same() {
    let fixture = Fixture::new().await;
    let arguments = json!({ "table": "employees", "n": 1.5 });
    for body in
        each_way(&fixture, &[Say("Voilà, 完了".into()), Call("query".into(), arguments.clone())])
            .await
    {
        assert_eq!(read(&body), ("Voilà, 完了".into(), vec![arguments.clone()]), "{body}");
    }
    let odd = r#"{ "output" : [], "n": 1.50 }"#;
    assert_eq!(fixture.exchange(RESPONSES, "{}", whole(200, odd)).await.1, odd);
    assert!(fixture.seen().records.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_is_masked_in_every_copy_of_a_text() {
    let fixture = Fixture::new().await;
    for body in each_way(&fixture, &[Say(format!("é {} 完 {0}", token()))]).await {
        assert_eq!(read(&body).0, format!("é {} 完 {0}", mask_in(&body)));
        assert!(!body.contains("k7Q") && !body.contains("NcY"), "{body}");
    }
    assert_eq!(fixture.seen().records, ["secrets after_model redact"; 6]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_text_stops_there() {
    let fixture = Fixture::new().await;
    for body in each_way(
        &fixture,
        &[
            Say("This is classified, namely plans".into()),
            Call("f".into(), json!({ "a": "plans" })),
        ],
    )
    .await
    {
        assert!(
            read(&body).0.contains("withheld the reply (rail classified)")
                && !body.contains("lans"),
            "{body}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_call_is_removed_and_others_stay() {
    let fixture = Fixture::new().await;
    let query = |table| Call("query".into(), json!({ "table": table }));
    for body in each_way(&fixture, &[query("salaries"), query("employees")]).await {
        let (text, calls) = read(&body);
        assert!(
            text.contains("rail tables") && calls == [json!({ "table": "employees" })],
            "{body}"
        );
        assert!(!body.contains("sala") && !body.contains(r#"{"index":1,"id""#), "{body}");
    }
    for body in each_way(&fixture, &[query("salaries")]).await {
        assert!(
            !body.contains("tool_use")
                && !body.contains("tool_calls")
                && !body.contains("function_call"),
            "{body}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mask_is_restored_only_into_a_file() {
    let fixture = Fixture::new().await;
    let mask = mask_in(&fixture.forwarded(MESSAGES, json!({ "system": token() })).await.unwrap());
    let unknown = "[redacted:email#aaaaaaaaaaaa]";
    let call = |tool: &str, text: &str| [Call(tool.into(), json!({ "a": [format!("t={text}")] }))];
    for body in each_way(&fixture, &call("Write", &mask)).await {
        assert_eq!(read(&body).1, [json!({ "a": [format!("t={}", token())] })]);
    }
    for parts in [call("Bash", &mask), call("mcp__site__write", &mask), call("Write", unknown)] {
        for body in each_way(&fixture, &parts).await {
            assert!(
                read(&body).0.contains("rail masks")
                    && read(&body).1.is_empty()
                    && !body.contains(&token())
            );
        }
    }
    let file = json!({ "messages": [{ "role": "tool", "content": unknown }] });
    let reply = whole(200, spell(MESSAGES, &call("Write", unknown)).0);
    assert_eq!(
        read(&fixture.exchange(MESSAGES, file, reply).await.1).1,
        [json!({ "a": [format!("t={unknown}")] })]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn items_that_overlap_still_start_in_order() {
    let (fixture, mut events) = (
        Fixture::new().await,
        spell(RESPONSES, &[Call("f".into(), json!({})), Say("text".into())]).1,
    );
    let done = events.remove(3);
    events.insert(events.len() - 1, done);
    let body = fixture.exchange(RESPONSES, "{}", stream(&events)).await.1;
    let events = body
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    let (numbers, places): (Vec<_>, Vec<_>) = events
        .map(|it| {
            (it["sequence_number"].as_u64().unwrap(), it["output_index"].as_u64().unwrap_or(9))
        })
        .unzip();
    assert!(places.is_sorted() && numbers == Vec::from_iter(0..numbers.len() as u64), "{body}");
    assert_eq!(read(&body), ("text".into(), vec![json!({})]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_cannot_be_read_or_is_a_servers_gets_no_further() {
    let fixture = Fixture::new().await;
    let mask = mask_in(&fixture.forwarded(MESSAGES, json!({ "system": token() })).await.unwrap());
    let masked = json!({ "a": mask }).to_string();
    for (arguments, key, rail) in [
        (r#"{"a":"b""#, "x", "json"),
        (&masked, "namespace", "masks"),
        (&masked, "server_label", "masks"),
    ] {
        let call = json!({ "type": "function_call", "name": "write_file", "arguments": arguments, key: "far" });
        let body =
            fixture.exchange(RESPONSES, "{}", whole(200, json!({ "output": [call] }))).await.1;
        assert!(
            read(&body).0.contains(&format!("rail {rail}")) && read(&body).1.is_empty(),
            "{body}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_dialects_of_chat_streams_keep_their_meaning() {
    let fixture = Fixture::new().await;
    let chunk = |delta: Value, end: Value| json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": end }] });
    let call = |id| {
        chunk(
            json!({ "tool_calls": [{ "id": id, "function": { "name": id, "arguments": "{}" } }] }),
            Value::Null,
        )
    };
    let usage = chunk(json!({ "content": "" }), Value::Null);
    let events = [call("a"), call("b"), chunk(json!({}), "length".into()), usage, "[DONE]".into()];
    let body = fixture.exchange(CHAT, "{}", stream(&events)).await.1;
    assert!(read(&body).1.len() == 2 && !body.contains("stop"), "{body}");

    let held = chunk(json!({ "content": token()[..20] }), Value::Null);
    for error in [json!({ "error": { "message": "error" } }), chunk(json!({}), "error".into())] {
        let events = [held.clone(), call("a"), error, "[DONE]".into()];
        let body = fixture.exchange(CHAT, "{}", stream(&events)).await.1;
        assert!(read(&body) == Default::default() && body.contains("error"), "{body}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_history_that_the_provider_keeps_outlives_refusals() {
    let fixture = Fixture::new().await;
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let call =
        json!({ "type": "function_call", "call_id": "c1", "name": "query", "arguments": "{}" });
    let reply = whole(200, json!({ "id": "r1", "output": [call] }));
    let first = parse(&fixture.exchange(RESPONSES, "{}", reply).await.1);
    let refused = json!({ "previous_response_id": first["id"], "input": "bluebird" });
    let second = parse(&fixture.exchange(RESPONSES, refused, whole(500, "")).await.1);
    for input in [json!(token()), json!([second["output"][0], { "role": "user" }])] {
        let next = json!({ "previous_response_id": second["id"], "input": input });
        let sent = parse(&fixture.forwarded(RESPONSES, next).await.unwrap());
        assert_eq!(sent["previous_response_id"], "r1");
        let [output, turn] = [&sent["input"][0], &sent["input"][1]];
        assert!(output["type"] == "function_call_output" && output["call_id"] == "c1", "{sent}");
        assert!(turn["role"].is_string() && turn["id"].is_null(), "{sent}");
    }

    let end = json!({ "type": "response.completed", "response": { "id": "r2", "output": [call] } });
    assert!(fixture.exchange(RESPONSES, "{}", stream(&[end])).await.1.contains(r#""id":"r2""#));
    let next = json!({ "previous_response_id": "r2", "input": [] });
    assert_eq!(
        parse(&fixture.forwarded(RESPONSES, next).await.unwrap())["input"][0]["call_id"],
        "c1"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn halves_of_characters_and_long_numbers_come_through_a_changed_reply() {
    let fixture = Fixture::new().await;
    let reply = r#"{"type":"message","role":"assistant","content":[{"type":"tool_use","name":"f","input":{"n":123456789012345678901234}},{"type":"text","text":"\ud83d §"}]}"#;
    let body = fixture.exchange(MESSAGES, "{}", whole(200, reply.replace('§', &token()))).await.1;
    assert_eq!(body, reply.replace('§', &mask_in(&body)));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_gets_a_call_that_fails_and_the_model_hears_why() {
    let fixture = Fixture::new().await;
    fixture.seen().is_in_run = true;
    let call = [Call("query".into(), json!({ "table": "salaries" }))];
    let (name, error) = ("refused_by_guard", "no such tool");
    for (path, history) in [
        (
            CHAT,
            json!({ "messages": [{ "tool_calls": [{ "id": "id0", "function": { "name": name } }] },
            { "role": "tool", "tool_call_id": "id0", "content": error }] }),
        ),
        (
            MESSAGES,
            json!({ "messages": [{ "content": [{ "type": "tool_use", "id": "id0", "name": name }] },
            { "content": [{ "type": "tool_result", "tool_use_id": "id0", "content": error }] }] }),
        ),
        (
            RESPONSES,
            json!({ "input": [{ "type": "function_call", "call_id": "id0", "name": name },
            { "type": "function_call_output", "call_id": "id0", "output": error }] }),
        ),
    ] {
        let (reply, events) = spell(path, &call);
        for reply in [whole(200, reply), stream(&events)] {
            let body = fixture.exchange(path, "{}", reply).await.1;
            assert!(
                body.contains(name) && !body.contains("salaries") && read(&body).1.len() == 1,
                "{body}"
            );
            let sent = fixture.forwarded(path, &history).await.unwrap();
            assert!(sent.contains("salaries") && sent.contains("rail tables"), "{sent}");
            assert!(!sent.contains(name) && !sent.contains(error), "{sent}");
        }
    }
}
