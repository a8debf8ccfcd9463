//! A gateway with its upstream and its host.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use guard_gateway::{Files, Gateway, Host, Rails, Record, Remote, Settings};
use guard_rail::{Answer, Config, Detectors, Masks, Question};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub const CHAT: &str = "/v1/chat/completions";
pub const RESPONSES: &str = "/v1/responses";
pub const MESSAGES: &str = "/v1/messages";
pub const PATHS: [&str; 3] = [CHAT, RESPONSES, MESSAGES];

/// Put together here, so that no file holds it.
pub fn token() -> String {
    ["glpat", "k7Qzp2Xv9LmR4tWb8NcY"].join("-")
}

pub fn mask_in(text: &str) -> String {
    text[Masks::places(text).next().unwrap_or_else(|| panic!("no mask in {text}"))].to_owned()
}

/// What the upstream sends, and whether it then stays silent instead of hanging up.
pub struct Reply(pub String, pub bool);

pub fn whole(status: u16, body: impl ToString) -> Reply {
    Reply(
        format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-type: application/json\r\nx-own: 1\r\n\r\n{}",
            body.to_string()
        ),
        false,
    )
}

pub fn stream(events: &[Value]) -> Reply {
    let frames = events
        .iter()
        .map(|it| format!("data: {}\r\n\r\n", it.as_str().map_or(it.to_string(), String::from)));
    Reply(
        format!(
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{}",
            frames.collect::<String>()
        ),
        false,
    )
}

#[derive(Default)]
pub struct Seen {
    pub replies: VecDeque<Reply>,
    /// Each one's head and body.
    pub requests: Vec<(String, Vec<u8>)>,
    pub hang_ups: usize,
    pub records: Vec<String>,
    pub answer: Option<Answer>,
    pub questions: usize,
    pub withdrawn: usize,
    pub is_in_run: bool,
}

pub struct Shared(pub Mutex<Seen>);

/// Every value is from the file `own`.
impl Files for Shared {
    fn is_home_of(&self, file: &str, _: &str) -> bool {
        file == "own"
    }
}

impl Host for Shared {
    fn files(&self) -> Option<&dyn Files> {
        self.0.lock().unwrap().is_in_run.then_some(self)
    }

    fn record(&self, Record { rail, point, .. }: &Record) {
        self.0.lock().unwrap().records.push(format!(
            "{} {} {}",
            rail.rail,
            point.name(),
            rail.decision.name()
        ));
    }

    fn ask(&self, _: &Question, is_wanted: &dyn Fn() -> bool) -> Answer {
        self.0.lock().unwrap().questions += 1;
        while is_wanted() {
            if let Some(answer) = self.0.lock().unwrap().answer.take() {
                return answer;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        self.0.lock().unwrap().withdrawn += 1;
        Answer::No
    }
}

pub struct Fixture {
    pub url: String,
    shared: Arc<Shared>,
    pub client: reqwest::Client,
}

fn rails() -> Value {
    let word = |id, at, action| json!({ "id": id, "at": at, "detect": { "keywords": id }, "action": action });
    json!([
        { "id": "secrets", "at": ["before_model", "after_model"], "detect": "secrets", "action": "redact" },
        { "id": "tables", "at": "before_tool", "tool": "query", "action": "deny",
          "require": { "path": "$.table", "in": ["employees"] }, "unless": { "role": "admin" } },
        word("bluebird", "before_model", "deny"),
        word("classified", "after_model", "deny"),
        word("doubtful", "before_model", "ask"),
        { "id": "planted", "at": "after_tool", "tool": "fetch", "detect": { "keywords": "planted" }, "action": "deny" },
    ])
}

impl Fixture {
    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(change: impl FnOnce(&mut Settings)) -> Self {
        let (shared, upstream) =
            (Arc::new(Shared(Mutex::default())), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let mut settings = Settings::default();
        change(&mut settings);
        let remote =
            Remote::new(&format!("http://{}/base/", upstream.local_addr().unwrap()), &settings)
                .unwrap();
        let own = shared.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = upstream.accept().await {
                tokio::spawn(answer(stream, own.clone()));
            }
        });
        let rails = Rails::new(
            Config::read_all(&rails(), ".".as_ref()).unwrap(),
            b"key".into(),
            Detectors::secrets(),
        );
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(Gateway::new(settings, rails.into(), shared.clone()).serve(
            listener,
            remote,
            std::future::pending(),
        ));
        Self { url, shared, client: reqwest::Client::builder().no_proxy().build().unwrap() }
    }

    pub fn seen(&self) -> std::sync::MutexGuard<'_, Seen> {
        self.shared.0.lock().unwrap()
    }

    pub async fn until(&self, condition: impl Fn(&Seen) -> bool) {
        let wait = async {
            while !condition(&self.seen()) {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), wait).await.unwrap();
    }

    pub fn post(&self, path: &str, body: impl ToString) -> reqwest::RequestBuilder {
        self.client
            .post(format!("{}{path}", self.url))
            .header("content-type", "application/json")
            .body(body.to_string())
    }

    /// The status and the body that the client gets.
    pub async fn exchange(&self, path: &str, body: impl ToString, reply: Reply) -> (u16, String) {
        self.seen().replies = [reply].into();
        let reply = self.post(path, body).send().await.unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap())
    }

    /// The body that the upstream gets.
    pub async fn forwarded(&self, path: &str, body: impl ToString) -> Option<String> {
        self.exchange(path, body, whole(200, "{}")).await;
        self.seen().requests.pop().map(|it| String::from_utf8(it.1).unwrap())
    }
}

async fn answer(stream: TcpStream, shared: Arc<Shared>) {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head).await.unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
    stream.read_exact(&mut body).await.unwrap();
    shared.0.lock().unwrap().requests.push((head, body));
    let Reply(text, stalls) =
        shared.0.lock().unwrap().replies.pop_front().unwrap_or(whole(200, "{}"));
    stream.get_mut().set_nodelay(true).unwrap();
    for piece in text.as_bytes().chunks(13) {
        let _ = stream.write_all(piece).await;
    }
    if stalls {
        let _ = stream.read(&mut [0]).await;
        shared.0.lock().unwrap().hang_ups += 1;
    }
}

/// One part of a model's reply: text, or a call with its arguments.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Say(String),
    Call(String, Value),
}

/// A reply in a path's protocol: whole, and as events that each have three characters.
pub fn spell(path: &str, parts: &[Part]) -> (Value, Vec<Value>) {
    let (mut items, mut events, mut said) = (Vec::new(), Vec::new(), String::new());
    let chunk = |delta: Value, end: Value| json!({ "id": "c", "choices": [{ "index": 0, "delta": delta, "finish_reason": end }] });
    for (index, part) in parts.iter().enumerate() {
        let (name, text) = match part {
            Part::Say(text) => (None, text.clone()),
            Part::Call(name, arguments) => (Some(name), arguments.to_string()),
        };
        let characters: Vec<char> = text.chars().collect();
        let (pieces, id) = (characters.chunks(3).map(String::from_iter), format!("id{index}"));
        match (path, name) {
            (CHAT, None) => {
                said += &text;
                events.extend(pieces.map(|it| chunk(json!({ "content": it }), Value::Null)));
            }
            (CHAT, Some(name)) => {
                let call = |call: Value| chunk(json!({ "tool_calls": [call] }), Value::Null);
                events.push(call(json!({ "index": items.len(), "id": id, "function": { "name": name, "arguments": "" } })));
                events.extend(pieces.map(|it| {
                    call(json!({ "index": items.len(), "function": { "arguments": it } }))
                }));
                items.push(json!({ "id": id, "function": { "name": name, "arguments": text } }));
            }
            (MESSAGES, _) => {
                let (mut block, delta, key) = match name {
                    None => (json!({ "type": "text", "text": "" }), "text_delta", "text"),
                    Some(name) => (
                        json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
                        "input_json_delta",
                        "partial_json",
                    ),
                };
                events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
                events.extend(pieces.map(|it| json!({ "type": "content_block_delta", "index": index, "delta": { "type": delta, key: it } })));
                events.push(json!({ "type": "content_block_stop", "index": index }));
                match part {
                    Part::Say(_) => block["text"] = text.into(),
                    Part::Call(_, arguments) => block["input"] = arguments.clone(),
                }
                items.push(block);
            }
            _ => {
                let item = |text: &str| match name {
                    None => {
                        json!({ "type": "message", "id": id, "content": [{ "type": "output_text", "text": text }] })
                    }
                    Some(name) => {
                        json!({ "type": "function_call", "id": id, "name": name, "arguments": text })
                    }
                };
                let event = |kind: &str, key: &str, value: Value| json!({ "type": format!("response.{kind}"), "output_index": index, key: value });
                let (kind, key) = if name.is_some() {
                    ("function_call_arguments", "arguments")
                } else {
                    ("output_text", "text")
                };
                events.push(event("output_item.added", "item", item("")));
                events.extend(pieces.map(|it| event(&format!("{kind}.delta"), "delta", it.into())));
                events.extend([
                    event(&format!("{kind}.done"), key, text.as_str().into()),
                    event("output_item.done", "item", item(&text)),
                ]);
                items.push(item(&text));
            }
        }
    }
    let has_calls = parts.iter().any(|it| matches!(it, Part::Call(..)));
    let whole = match path {
        CHAT => {
            let end = if has_calls { "tool_calls" } else { "stop" };
            events.extend([chunk(json!({}), end.into()), "[DONE]".into()]);
            json!({ "choices": [{ "message": { "content": said, "tool_calls": items }, "finish_reason": end }] })
        }
        MESSAGES => {
            let end = if has_calls { "tool_use" } else { "end_turn" };
            events.extend([
                json!({ "type": "message_delta", "delta": { "stop_reason": end } }),
                json!({ "type": "message_stop" }),
            ]);
            json!({ "type": "message", "role": "assistant", "content": items, "stop_reason": end })
        }
        _ => {
            events.push(json!({ "type": "response.completed", "response": { "output": items } }));
            json!({ "output": items })
        }
    };
    (whole, events)
}

/// The text and the calls that a client makes of a reply, whole or streamed.
pub fn read(body: &str) -> (String, Vec<Value>) {
    let lines = body
        .lines()
        .filter_map(|line| line.strip_prefix("data: ").or(line.starts_with('{').then_some(line)));
    let (mut text, mut calls) = (String::new(), Vec::new());
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    for value in lines.filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let choice = &value["choices"][0];
        let message = choice.get("delta").unwrap_or(&choice["message"]);
        let is_delta = value["type"] == "response.output_text.delta";
        let mut texts = vec![
            message["content"].clone(),
            value["delta"]["text"].clone(),
            if is_delta { value["delta"].clone() } else { Value::Null },
        ];
        let mut arguments =
            vec![value["delta"]["partial_json"].clone(), value["arguments"].clone()];
        for item in
            [list(&value["content"]), list(&value["output"]), list(&message["tool_calls"])].concat()
        {
            texts.extend([item["text"].clone(), item["content"][0]["text"].clone()]);
            let input = item.get("input").map(Value::to_string).into();
            arguments.extend([
                input,
                item["arguments"].clone(),
                item["function"]["arguments"].clone(),
            ]);
        }
        text.extend(texts.iter().filter_map(Value::as_str));
        calls.extend(
            arguments
                .iter()
                .filter_map(Value::as_str)
                .map(|it| serde_json::from_str::<Value>(it).unwrap()),
        );
    }
    (text, calls)
}
