//! Judges what comes from the model. A reply's protocol is known by its shape, so one that is
//! fetched later by its id is judged too.

mod chat;
mod events;
mod messages;
mod responses;
mod texts;

use guard_rail::{Message, Point, Refusal};
use serde_json::{Value, json};

use self::events::{Event, Events};
use self::texts::Texts;
use crate::judge::Judge;
use crate::protocol::{DONE, Problem, Protocol, write_event};

/// A whole reply: `None` if it is to go on as it came.
pub fn judge(judge: &mut Judge, body: &[u8]) -> Result<Option<Vec<u8>>, Problem> {
    let before: Value =
        serde_json::from_slice(body).map_err(|_| Problem::upstream("sent malformed JSON"))?;
    let mut reply = before.clone();
    if reply["choices"].is_array() {
        chat::whole(judge, &mut reply);
    } else if reply["output"].is_array() {
        if let Some(own) = responses::whole(judge, &mut reply, &Default::default()) {
            reply["id"] = own.into();
        }
    } else if reply["type"] == "message" && reply["role"] == "assistant" {
        messages::whole(judge, &mut reply);
    } else {
        strings(judge, &mut reply);
    }
    Ok((reply != before).then(|| reply.to_string().into()))
}

/// Judges a text. If it is withheld, the refusal takes its place.
fn text(judge: &mut Judge, text: &mut Value) {
    if text.as_str().is_some_and(|it| !it.is_empty()) {
        *text = judge
            .check(Message::reply(text.take()))
            .unwrap_or_else(|it| judge.withheld.insert(it).to_string().into());
    }
}

/// Judges each string in a value, but for ids, tags and what is signed.
fn strings(judge: &mut Judge, value: &mut Value) {
    const KEPT: [&str; 9] = [
        "type",
        "object",
        "role",
        "status",
        "model",
        "finish_reason",
        "encrypted_content",
        "encrypted_index",
        "b64_json",
    ];
    match value {
        _ if !judge.has_rails_at(Point::AfterModel) => {}
        Value::Array(items) => items.iter_mut().for_each(|item| strings(judge, item)),
        Value::Object(entries)
            if entries.get("type").and_then(Value::as_str).is_some_and(|kind| {
                let is_thought = kind == "thinking" || kind.starts_with("reasoning.");
                kind == "redacted_thinking"
                    || (is_thought && entries.get("signature").is_some_and(Value::is_string))
            }) => {}
        Value::Object(entries) => {
            for (key, value) in entries {
                match &**key {
                    // They spell the text again, piece by piece.
                    "logprobs" => *value = if value.is_array() { json!([]) } else { Value::Null },
                    _ if value.is_string()
                        && (key == "id" || key.ends_with("_id") || KEPT.contains(&&**key)) => {}
                    _ => strings(judge, value),
                }
            }
        }
        _ => text(judge, value),
    }
}

/// Judges a call's arguments in place. `is_json` is whether they are JSON written in a string.
fn call(
    judge: &mut Judge,
    (owner, tool): (Option<&str>, &str),
    arguments: &mut Value,
    is_json: bool,
) -> Result<(), Refusal> {
    let written = arguments.as_str().filter(|_| is_json);
    let parse =
        |it: &str| serde_json::from_str::<Value>(if it.trim().is_empty() { "{}" } else { it });
    // A client may make more of them than a rail could.
    let parsed = written.map(parse).transpose().map_err(|_| {
        judge.refuse(
            "json",
            tool,
            "Its arguments are cut short, or are not valid JSON. Make the call again.",
        )
    })?;
    let before = parsed.as_ref().unwrap_or(arguments);
    let after = judge.call(owner, tool, before.clone())?;
    // Of a repeated key, the agent must not see another value than was judged.
    if after != *before
        || written
            .is_some_and(|it| it.matches("\":").count() != after.to_string().matches("\":").count())
    {
        *arguments = if parsed.is_some() { after.to_string().into() } else { after };
    }
    Ok(())
}

fn word<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

/// The list under a key, or an empty one.
fn list<'a>(value: &'a mut Value, key: &str) -> &'a mut [Value] {
    value.get_mut(key).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// What the three protocols' streams have in common.
pub struct Common {
    pub judge: Judge,
    texts: Texts,
    /// The events that may go on.
    out: Vec<Value>,
    /// Whether the upstream has said its last.
    has_ended: bool,
    /// How many bytes have come since nothing was held back.
    held: usize,
}

/// A reply as it streams. Text goes on at once, and a call once it is whole and judged.
pub struct Stream {
    pub common: Common,
    events: Events,
    limit: usize,
    /// Whether the upstream has sent an error. What was held back then stays so.
    has_failed: bool,
    chat: chat::Stream,
    messages: messages::Stream,
    responses: responses::Stream,
}

impl Stream {
    pub fn new(judge: Judge, limit: usize) -> Self {
        let common =
            Common { judge, texts: Texts::default(), out: Vec::new(), has_ended: false, held: 0 };
        Self {
            common,
            events: Events::default(),
            limit,
            has_failed: false,
            chat: Default::default(),
            messages: Default::default(),
            responses: Default::default(),
        }
    }

    /// Takes more of the upstream's bytes, and adds to `out` what may go on.
    pub fn push(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Problem> {
        self.events.push(bytes);
        while let Some(event) = self.events.next() {
            self.event(&event, out)?;
        }
        let is_holding = self.is_holding();
        self.common.held = if is_holding { self.common.held + bytes.len() } else { 0 };
        // Events are mostly framing.
        match self.common.held > 4 * self.limit || self.events.len() > self.limit {
            true => Err(Problem::upstream("sent more than can be held back")),
            false => Ok(()),
        }
    }

    /// Fails if the reply was cut short. What was held back is then dropped.
    pub fn finish(&mut self, protocol: Protocol, out: &mut Vec<u8>) -> Result<(), Problem> {
        // A last event may lack its empty line.
        let last = self.push(b"\n\n", out);
        match self.common.has_ended
            || (protocol == Protocol::Other && last.is_ok() && !self.is_holding())
        {
            true => Ok(()),
            false => Err(Problem::upstream("ended its stream early")),
        }
    }

    fn is_holding(&self) -> bool {
        self.chat.is_holding()
            || self.messages.is_holding()
            || self.responses.is_holding()
            || self.common.texts.is_holding()
    }

    fn event(&mut self, event: &Event, out: &mut Vec<u8>) -> Result<(), Problem> {
        let common = &mut self.common;
        if event.data.is_empty() {
            out.extend(b": ping\n\n");
            return Ok(());
        } else if event.data == b"[DONE]" {
            if !self.has_failed {
                self.chat.end(common);
            }
            common.out.drain(..).for_each(|it| write_event(out, &it));
            out.extend(DONE);
            return Ok(());
        } else if self.has_failed {
            return Ok(());
        }
        let malformed = || Problem::upstream("sent a malformed event");
        let before = serde_json::from_slice(&event.data)
            .ok()
            .filter(Value::is_object)
            .ok_or_else(malformed)?;
        let (mut value, kind) = (before.clone(), word(&before, "type"));
        let is_broken = |choice: &Value| choice["finish_reason"] == "error";
        if kind == "error"
            || before["error"].is_object()
            || before["choices"].as_array().is_some_and(|it| it.iter().any(is_broken))
        {
            (self.has_failed, common.has_ended) = (true, true);
            for choice in list(&mut value, "choices") {
                *choice = json!({ "index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"], "error": choice["error"] });
            }
            common.out.push(value);
        } else if kind.starts_with("response.") {
            self.responses.event(common, value).ok_or_else(malformed)?;
        } else if kind.starts_with("message_") || kind.starts_with("content_block_") {
            self.messages.event(common, value).ok_or_else(malformed)?;
        } else if before["choices"].is_array() {
            self.chat.event(common, value).ok_or_else(malformed)?;
        } else {
            strings(&mut common.judge, &mut value);
            common.out.push(value);
        }
        for value in common.out.drain(..) {
            if value == before { event.write(out) } else { write_event(out, &value) }
        }
        Ok(())
    }
}
