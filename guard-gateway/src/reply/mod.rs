//! Judges what comes from the model. A reply's protocol is known by its shape, so one that is
//! fetched later by its id is judged too.

mod chat;
mod events;
mod gemini;
mod messages;
mod responses;
mod texts;

use guard_rail::json::{Json, Node, Visitor};
use guard_rail::{Content, Message, Point, Refusal};
use serde_json::{Value, json};

use self::events::{Event, Events};
use self::texts::Texts;
use crate::judge::Judge;
use crate::protocol::{DONE, Problem, Protocol, write_event, write_spelled};

/// The most values in one event.
const MAX_EVENT: usize = 1_000_000;

pub fn parse(body: &[u8]) -> Option<Json<'_>> {
    Some(Json::parse(str::from_utf8(body).ok()?).ok()?.keeping_halves())
}

/// Whether a whole reply has to be made a tree. Embeddings, say, have no calls and hardly any text.
pub fn needs_tree(root: Node) -> bool {
    let keys = ["choices", "output", "role", "candidates", "response"];
    root.size() <= guard_rail::json::MAX_TREE
        || root.items().chain([root]).any(|it| keys.iter().any(|key| it.get(key).is_some()))
}

/// A whole reply: `None` if it is to go on as it came.
pub fn judge(judge: Judge, root: Node) -> Result<Option<String>, Problem> {
    let common = &mut Common::new(judge);
    if !needs_tree(root) {
        let mut content = Searched(root.raw().into());
        let checked = common.judge.check_in_place((Point::AfterModel, None), &mut content);
        checked.map_err(|it| {
            Problem::upstream(format_args!("sent what was withheld: {}", it.reason))
        })?;
        return Ok(Some(content.0).filter(|it| it != root.raw()).map(String::from));
    }
    let before = root.to_value();
    let (mut reply, judge) = (before.clone(), &mut common.judge);
    if reply["choices"].is_array() {
        chat::whole(judge, &mut reply);
    } else if reply["output"].is_array() {
        if let Some(own) = responses::whole(judge, &mut reply, &Default::default()) {
            reply["id"] = own.into();
        }
    } else if reply["type"] == "message" && reply["role"] == "assistant" {
        messages::whole(judge, &mut reply);
    } else {
        let chunks = match &mut reply {
            Value::Array(chunks) => &mut chunks[..],
            only => std::slice::from_mut(only),
        };
        let mut stream = gemini::Stream::default();
        for (left, chunk) in (0..chunks.len()).rev().zip(chunks) {
            match gemini::unwrapped(chunk) {
                Some(reply) => _ = stream.chunk(common, reply, left == 0),
                None => strings(&mut common.judge, chunk),
            }
        }
    }
    Ok((reply != before).then(|| root.respell(&reply)))
}

/// JSON that is searched where it lies.
struct Searched<'a>(std::borrow::Cow<'a, str>);

impl Content for Searched<'_> {
    fn rewrite(&mut self, visit: &mut Visitor) {
        let is_number = |text: &str| text.parse::<f64>().is_ok();
        let visit = &mut |name: &str, text: &str| (!is_number(text)).then(|| visit(name, text))?;
        if let Some(new) = Json::parse(&self.0).ok().and_then(|it| it.rewrite(visit)) {
            self.0 = new.into();
        }
    }

    fn to_value(&self) -> Result<Value, String> {
        let mut texts = Vec::new();
        Searched(self.0.as_ref().into()).rewrite(&mut |name, text| {
            texts.extend((!name.is_empty() && !is_kept(name)).then(|| text.to_owned()));
            None
        });
        Ok(texts.join("\n").into())
    }
}

/// Judges a text. If it is withheld, the refusal takes its place.
fn text(judge: &mut Judge, text: &mut Value) {
    if text.as_str().is_some_and(|it| !it.is_empty()) {
        *text = judge
            .check(Message::reply(text.take()))
            .unwrap_or_else(|it| judge.withheld.insert(it).to_string().into());
    }
    if let Value::String(text) = text {
        *text = judge.restore_searched(&mut Default::default(), std::mem::take(text), true);
    }
}

/// Whether a string under this key is an id, a tag, sealed, or a picture.
fn is_kept(key: &str) -> bool {
    const KEPT: &str = "id type object role status model finish_reason finishReason mimeType execution \
                        thoughtSignature fingerprint obfuscation b64_json partial_image_b64";
    key.ends_with("_id") || key.starts_with("encrypted_") || KEPT.split(' ').any(|it| it == key)
}

/// Judges each string in a value, but for ids, tags and what is signed.
fn strings(judge: &mut Judge, value: &mut Value) {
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
            let media = match entries.get("type").and_then(Value::as_str) {
                Some("image_generation_call") => "result",
                Some("response.audio.delta") => "delta",
                Some("base64") => "data",
                _ if ["mimeType", "transcript"].iter().any(|it| entries.contains_key(*it)) => {
                    "data"
                }
                _ => "id",
            };
            for (key, value) in entries {
                match &**key {
                    // They spell the text again, piece by piece.
                    "logprobs" | "logprobsResult" => {
                        *value = if value.is_array() { json!([]) } else { Value::Null }
                    }
                    _ if value.is_string() && (key == media || is_kept(key)) => {}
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
    let Some(written) = arguments.as_str().filter(|_| is_json) else {
        *arguments = judge.call(owner, tool, arguments.clone())?;
        return Ok(());
    };
    // A client may make more of them than a rail could.
    let Some(json) = parse(if written.trim().is_empty() { b"{}" } else { written.as_bytes() })
    else {
        let reason = "Its arguments are cut short, or are not valid JSON. Make the call again.";
        return Err(judge.refuse("json", tool, reason));
    };
    let before = json.root().to_value();
    let after = judge.call(owner, tool, before.clone())?;
    // Of a repeated key, the agent must not see another value than was judged.
    if after != before || size(&before) != json.root().size() {
        *arguments = json.root().respell(&after).into();
    }
    Ok(())
}

/// As [`Node::size`] counts.
fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(entries) => entries.values().map(|it| size(it) + 1).sum(),
        _ => 0,
    }
}

fn word<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

/// The list under a key, or an empty one.
fn list<'a>(value: &'a mut Value, key: &str) -> &'a mut [Value] {
    value.get_mut(key).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// What the protocols' streams have in common.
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

impl Common {
    fn new(judge: Judge) -> Self {
        Self { judge, texts: Texts::default(), out: Vec::new(), has_ended: false, held: 0 }
    }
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
    gemini: gemini::Stream,
    responses: responses::Stream,
}

impl Stream {
    /// The client has the events of Responses that are numbered up to `seen`.
    pub fn new(judge: Judge, limit: usize, seen: Option<u64>) -> Self {
        Self {
            common: Common::new(judge),
            events: Events::default(),
            limit,
            has_failed: false,
            chat: Default::default(),
            messages: Default::default(),
            gemini: Default::default(),
            responses: responses::Stream::after(seen),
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
        let is_fit = |it: &Json| it.root().is_object() && it.root().size() <= MAX_EVENT;
        let json = parse(&event.data).filter(is_fit).ok_or_else(malformed)?;
        let before = json.root().to_value();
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
        } else if kind.starts_with("response.") || kind.starts_with("transcript.text.") {
            self.responses.event(common, value).ok_or_else(malformed)?;
        } else if kind.starts_with("message_") || kind.starts_with("content_block_") {
            self.messages.event(common, value).ok_or_else(malformed)?;
        } else if before["choices"].is_array() {
            self.chat.event(common, value).ok_or_else(malformed)?;
        } else if let Some(reply) = gemini::unwrapped(&mut value) {
            let is_any = self.gemini.chunk(common, reply, false);
            common.out.extend(is_any.then_some(value));
        } else {
            strings(&mut common.judge, &mut value);
            common.out.push(value);
        }
        for value in common.out.drain(..) {
            match value == before {
                true => event.write(out),
                false => write_spelled(out, &value, &json.root().respell(&value)),
            }
        }
        Ok(())
    }
}
