//! What the gateway itself says, in each API's own form.

use hyper::{StatusCode, Uri};
use serde_json::{Value, json};

use crate::history::{OWN_ITEM, own_id};

/// What a request says of its reply.
#[derive(Clone, Default)]
pub struct Wish {
    pub model: String,
    pub is_stream: bool,
    /// The id of the response that it continues.
    pub previous: String,
    /// Of Gemini: whether it is wrapped, and whether it is a list of replies.
    pub is_wrapped: bool,
    pub is_list: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Chat,
    Responses,
    Messages,
    Gemini,
    /// Any other path. Its errors suit every vendor's clients.
    Other,
}

/// A failure that the client is told of.
#[derive(Debug)]
pub struct Problem(pub StatusCode, pub String);

impl Problem {
    /// For an upstream that has failed.
    pub fn upstream(what: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_GATEWAY, format!("the upstream {what}"))
    }

    pub(crate) fn body(&self, protocol: Protocol) -> Value {
        let kind = match self.0.as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            413 => "request_too_large",
            503 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let message = format!("guard: {}", self.1);
        if protocol == Protocol::Gemini {
            let status = if self.0.is_server_error() { "UNAVAILABLE" } else { "INVALID_ARGUMENT" };
            return json!({ "error": { "code": self.0.as_u16(), "message": message, "status": status } });
        }
        json!({ "type": "error", "error": { "type": kind, "message": message, "code": null, "param": null } })
    }
}

/// Writes a server-sent event, named by its `type` if it has one.
pub fn write_event(out: &mut Vec<u8>, event: &Value) {
    write_spelled(out, event, &guard_rail::json::spell(event));
}

/// The same, with the JSON that is to be its data.
pub fn write_spelled(out: &mut Vec<u8>, event: &Value, json: &str) {
    if let Some(name) = event["type"].as_str().filter(|name| !name.contains(['\r', '\n'])) {
        out.extend(["event: ", name, "\n"].concat().bytes());
    }
    ["data: ", json, "\n\n"].iter().for_each(|it| out.extend(it.as_bytes()));
}

impl Protocol {
    pub fn of(path: &str) -> Self {
        match path.trim_end_matches('/').rsplit_once('/') {
            Some((before, "completions")) if before.ends_with("chat") => Self::Chat,
            Some((_, "responses")) => Self::Responses,
            Some((before, "messages")) if !before.contains("/threads/") => Self::Messages,
            Some((_, last)) => match last.rsplit(':').next() {
                Some("generateContent" | "streamGenerateContent") => Self::Gemini,
                Some("rawPredict" | "streamRawPredict") if path.contains("/anthropic/") => {
                    Self::Messages
                }
                _ => Self::Other,
            },
            None => Self::Other,
        }
    }

    /// Adds what Gemini has in the URL and not in the body.
    pub fn complete(self, wish: Wish, uri: &Uri) -> Wish {
        if self != Self::Gemini {
            return wish;
        }
        let streams = uri.path().ends_with(":streamGenerateContent");
        let is_stream = streams && uri.query().is_some_and(|it| it.contains("alt=sse"));
        let is_wrapped = uri.path().contains("internal:");
        Wish { is_stream, is_wrapped, is_list: streams && !is_stream, ..wish }
    }

    /// Keeps a client from giving up on a silent stream.
    pub fn ping(self) -> &'static [u8] {
        match self {
            Self::Messages => b"event: ping\ndata: {\"type\":\"ping\"}\n\n",
            // Its SDKs take a comment for an error.
            Self::Gemini => b"\n",
            _ => b": ping\n\n",
        }
    }

    /// Ends a stream with an error, given as the body that it would have had as a whole reply.
    pub fn write_error(self, out: &mut Vec<u8>, body: &Value) {
        let error = &body["error"];
        let event = match self {
            Self::Messages => json!({ "type": "error", "error": error }),
            Self::Chat | Self::Gemini | Self::Other => json!({ "error": error }),
            Self::Responses => {
                let mut response = response(&Wish::default(), &[], "failed");
                response["error"] = json!({ "code": "server_error", "message": error["message"] });
                json!({ "type": "response.failed", "response": response })
            }
        };
        write_event(out, &event);
    }

    /// A reply in which the model seems to say this. Clients print that, while they would retry
    /// an error. `None` where there is no such thing.
    pub fn saying(self, text: &str, wish: &Wish) -> Option<Vec<u8>> {
        let Wish { model, is_stream, .. } = wish;
        let id = format!("{:x}", std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        let (whole, events) = match self {
            Self::Other => return None,
            Self::Gemini => {
                let content = json!({ "role": "model", "parts": [{ "text": text }] });
                let reply = json!({ "candidates": [{ "index": 0, "content": content, "finishReason": "STOP" }] });
                let reply = if wish.is_wrapped { json!({ "response": reply }) } else { reply };
                (if wish.is_list { json!([reply]) } else { reply.clone() }, vec![reply])
            }
            Self::Chat => {
                let shaped = |object: &str, key: &str| {
                    let choice = json!({ "index": 0, key: { "role": "assistant", "content": text }, "finish_reason": "stop" });
                    let usage =
                        json!({ "prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0 });
                    json!({ "id": id, "object": object, "created": 0, "model": model, "choices": [choice], "usage": usage })
                };
                (
                    shaped("chat.completion", "message"),
                    vec![shaped("chat.completion.chunk", "delta")],
                )
            }
            Self::Messages => {
                let usage = json!({ "input_tokens": 0, "output_tokens": 0 });
                let shaped = |content: Value, reason: Value| {
                    json!({ "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model,
                        "content": content, "stop_reason": reason, "stop_sequence": null, "usage": usage })
                };
                let mut events = vec![
                    json!({ "type": "message_start", "message": shaped(json!([]), Value::Null) }),
                ];
                events.extend(block_events(&0.into(), text));
                let delta = json!({ "stop_reason": "end_turn", "stop_sequence": null });
                events.extend([
                    json!({ "type": "message_delta", "delta": delta, "usage": usage }),
                    json!({ "type": "message_stop" }),
                ]);
                (shaped(json!([{ "type": "text", "text": text }]), "end_turn".into()), events)
            }
            Self::Responses => {
                let item = message_item(&id, text);
                let whole = response(wish, std::slice::from_ref(&item), "completed");
                let mut events = vec![
                    json!({ "type": "response.created", "response": response(wish, &[], "in_progress") }),
                ];
                events.extend(item_events(&0.into(), &item));
                events.push(json!({ "type": "response.completed", "response": whole }));
                (0..)
                    .zip(&mut events)
                    .for_each(|(number, event)| event["sequence_number"] = number.into());
                (whole, events)
            }
        };
        if !is_stream {
            return Some(whole.to_string().into());
        }
        let mut out = Vec::new();
        events.iter().for_each(|event| write_event(&mut out, event));
        out.extend(if self == Self::Chat { DONE } else { b"" });
        Some(out)
    }
}

pub const DONE: &[u8] = b"data: [DONE]\n\n";

fn response(wish: &Wish, output: &[Value], status: &str) -> Value {
    let usage = json!({ "input_tokens": 0, "output_tokens": 0, "total_tokens": 0 });
    json!({ "id": own_id(&wish.previous, &[]), "object": "response", "created_at": 0, "model": wish.model, "status": status,
        "output": output, "usage": usage, "tools": [], "tool_choice": "auto", "parallel_tool_calls": true })
}

/// A whole block of text in a stream of Messages.
pub fn block_events(index: &Value, text: &str) -> [Value; 3] {
    [
        json!({ "type": "content_block_start", "index": index, "content_block": { "type": "text", "text": "" } }),
        json!({ "type": "content_block_delta", "index": index, "delta": { "type": "text_delta", "text": text } }),
        json!({ "type": "content_block_stop", "index": index }),
    ]
}

/// An item of Responses in which the model says this.
pub fn message_item(id: &str, text: &str) -> Value {
    let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
    json!({ "id": format!("{OWN_ITEM}{id}"), "type": "message", "role": "assistant", "status": "completed", "content": content })
}

/// A whole item in a stream of Responses: a call, or a [`message_item`].
pub fn item_events(index: &Value, item: &Value) -> Vec<Value> {
    let event = |name: &str, key: &str, value: &Value| {
        let mut event =
            json!({ "type": format!("response.{name}"), "output_index": index, key: value });
        if key != "item" {
            event["item_id"] = item["id"].clone();
        }
        event
    };
    let mut empty = item.clone();
    let middle = match item["type"].as_str().unwrap_or_default() {
        "message" => {
            let part = &empty["content"].take()[0];
            empty["content"] = json!([]);
            let mut events = vec![
                event(
                    "content_part.added",
                    "part",
                    &json!({ "type": "output_text", "text": "", "annotations": [] }),
                ),
                event("output_text.delta", "delta", &part["text"]),
                event("output_text.done", "text", &part["text"]),
                event("content_part.done", "part", part),
            ];
            events.iter_mut().for_each(|it| it["content_index"] = 0.into());
            events[1..3].iter_mut().for_each(|it| it["logprobs"] = json!([]));
            events
        }
        kind @ ("function_call" | "custom_tool_call") => {
            let key = if kind == "function_call" { "arguments" } else { "input" };
            empty[key] = "".into();
            let mut done = event(&format!("{kind}_{key}.done"), key, &item[key]);
            done["name"] = item["name"].clone();
            vec![event(&format!("{kind}_{key}.delta"), "delta", &item[key]), done]
        }
        _ => Vec::new(),
    };
    [
        vec![event("output_item.added", "item", &empty)],
        middle,
        vec![event("output_item.done", "item", item)],
    ]
    .concat()
}
