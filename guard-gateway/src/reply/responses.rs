//! OpenAI's Responses. A stream says each thing several times, and all must agree.

use std::collections::{HashMap, HashSet};

use guard_rail::Refusal;
use serde_json::{Value, json};

use super::{Common, call, list, strings, word};
use crate::history::{OWN_ITEM, own_id};
use crate::judge::Judge;
use crate::protocol::{item_events, message_item};

/// The calls that the provider makes itself. Every other is for the client.
const HOSTED: [&str; 5] = [
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
];
/// The events whose text streams: the list and the index that place it, and its key.
const TEXTS: [(&str, &str, &str); 4] = [
    ("response.output_text", "content", "text"),
    ("response.refusal", "content", "refusal"),
    ("response.reasoning_text", "content", "text"),
    ("response.reasoning_summary_text", "summary", "text"),
];

fn is_call(item: &Value) -> bool {
    let kind = word(item, "type");
    (kind.ends_with("_call") && !HOSTED.contains(&kind)) || kind == "mcp_approval_request"
}

/// `judged` has the items that are known already, by their places. Returns the id by which the
/// conversation can go on, if the provider's will not do.
pub fn whole(
    judge: &mut Judge,
    response: &mut Value,
    judged: &HashMap<u64, Value>,
) -> Option<String> {
    let by_id: HashMap<&str, &Value> = judged.values().map(|it| (word(it, "id"), it)).collect();
    let mut refused = Vec::new();
    for (index, item) in (0..).zip(list(response, "output")) {
        let call =
            is_call(item).then(|| json!({ "type": item["type"], "call_id": item["call_id"] }));
        let id = word(item, "id");
        let known = [id, &format!("{OWN_ITEM}{id}")]
            .iter()
            .find_map(|id| by_id.get(id).copied())
            .filter(|_| !id.is_empty());
        match known.or(judged.get(&index).filter(|_| id.is_empty())) {
            Some(known) => known.clone_into(item),
            None if is_call(item) => {
                let verdict = tool_call(judge, item);
                settle(item, verdict);
            }
            None => strings(judge, item),
        }
        refused.extend(call.filter(|_| !is_call(item)));
    }
    response.get_mut("output_text").into_iter().for_each(|it| strings(judge, it));
    let id =
        response["id"].as_str().filter(|_| !refused.is_empty() && response["store"] != false)?;
    Some(own_id(id, &refused))
}

fn tool_call(judge: &mut Judge, item: &mut Value) -> Result<(), Refusal> {
    let name =
        item["name"].as_str().unwrap_or(word(item, "type").trim_end_matches("_call")).to_owned();
    // `functions` is the namespace of the tools that are in none.
    let owner = item["server_label"]
        .as_str()
        .or(item["namespace"].as_str().filter(|it| *it != "functions"))
        .map(str::to_owned);
    match ["arguments", "input", "action", "actions", "operation"]
        .into_iter()
        .find(|key| item.get(key).is_some())
    {
        Some(key) => call(judge, (owner.as_deref(), &name), &mut item[key], key == "arguments"),
        None => call(judge, (owner.as_deref(), &name), &mut Value::Null, false),
    }
}

fn settle(item: &mut Value, verdict: Result<(), Refusal>) {
    if let Err(refusal) = verdict {
        *item = message_item(word(item, "id"), &refusal.to_string());
    }
}

#[derive(Default)]
pub struct Stream {
    /// The places of the calls that are not whole, and of all calls.
    open_calls: HashSet<u64>,
    calls: HashSet<u64>,
    /// What has come since the first of those. Clients count on items starting in order.
    waiting: Vec<Value>,
    /// Finished items by their places, and texts by theirs, as the client has got them.
    items: HashMap<u64, Value>,
    texts: HashMap<String, String>,
    count: u64,
}

impl Stream {
    pub fn is_holding(&self) -> bool {
        !self.open_calls.is_empty()
    }

    /// `None` if the event makes no sense.
    pub fn event(&mut self, common: &mut Common, mut event: Value) -> Option<()> {
        let (index, kind) = (event["output_index"].as_u64(), word(&event, "type").to_owned());
        if is_call(&event["item"]) {
            let index = index.unwrap_or(self.items.len() as u64);
            if self.calls.insert(index) {
                self.waiting.push(index.into());
            }
            self.open_calls.insert(index);
            if kind == "response.output_item.done" {
                let mut item = event["item"].take();
                let verdict = tool_call(&mut common.judge, &mut item);
                settle(&mut item, verdict);
                self.items.insert(index, item);
                self.open_calls.remove(&index);
            }
        } else if !index.is_some_and(|it| self.calls.contains(&it))
            && !kind.starts_with("response.function_call")
            && !kind.starts_with("response.custom_tool")
        {
            common.has_ended =
                ["response.completed", "response.incomplete", "response.failed"].contains(&&*kind);
            self.waiting.push(event);
        }
        if !self.is_holding() || common.has_ended {
            for waiting in std::mem::take(&mut self.waiting) {
                match waiting.as_u64() {
                    Some(index) => common.out.extend(
                        self.items.get(&index).into_iter().flat_map(|it| item_events(&waiting, it)),
                    ),
                    None => self.other(common, waiting)?,
                }
            }
        }
        for event in &mut common.out {
            event["sequence_number"] = self.count.into();
            self.count += 1;
        }
        Some(())
    }

    /// An event that is not of a call.
    fn other(&mut self, common: &mut Common, mut event: Value) -> Option<()> {
        let kind = word(&event, "type").to_owned();
        let (name, stage) = kind.rsplit_once('.')?;
        let index = event["output_index"].as_u64().unwrap_or(self.items.len() as u64);
        let place = |list: &str, number: u64| format!("{index} {list} {number}");
        let own_place = |event: &Value, list: &str| {
            place(list, event[format!("{list}_index")].as_u64().unwrap_or(0))
        };
        if let Some((_, list, key)) = TEXTS.iter().find(|it| it.0 == name) {
            let place = own_place(&event, list);
            let given = event.as_object_mut()?.shift_remove(if stage == "delta" {
                "delta"
            } else {
                key
            })?;
            strings(&mut common.judge, &mut event);
            let is_new = !self.texts.contains_key(&place);
            let mut more = if stage == "delta" || is_new {
                common.more(&place, given.as_str()?)
            } else {
                String::new()
            };
            more += &if stage == "delta" { String::new() } else { common.rest(&place) };
            let text = self.texts.entry(place).or_default();
            text.push_str(&more);
            let mut delta = event.clone();
            (delta["type"], delta["delta"]) =
                (format!("{name}.delta").into(), more.as_str().into());
            common.out.extend((!more.is_empty()).then_some(delta));
            if stage == "delta" {
                return Some(());
            }
            event[key] = text.as_str().into();
        } else if let Some(response) = event.get_mut("response") {
            if let Some(own) = whole(&mut common.judge, response, &self.items) {
                common.judge.aliases().add(word(response, "id"), own);
            }
        } else if event["part"].is_object() && stage == "done" {
            let place =
                own_place(&event, if name.contains("summary") { "summary" } else { "content" });
            self.part(common, &place, &mut event["part"]);
        } else if event["item"].is_object() && stage == "done" {
            let mut lists = ["content", "summary"]
                .map(|name| (name, event["item"].get_mut(name).map(Value::take)));
            strings(&mut common.judge, &mut event["item"]);
            for (name, parts) in
                lists.iter_mut().filter_map(|(name, parts)| Some((*name, parts.as_mut()?)))
            {
                match parts.as_array_mut() {
                    Some(parts) => (0..)
                        .zip(parts)
                        .for_each(|(number, part)| self.part(common, &place(name, number), part)),
                    None => strings(&mut common.judge, parts),
                }
                event["item"][name] = parts.take();
            }
            self.items.insert(index, event["item"].clone());
        } else {
            strings(&mut common.judge, &mut event);
        }
        common.out.push(event);
        Some(())
    }

    /// Gives a finished part the text that has streamed for it.
    fn part(&mut self, common: &mut Common, place: &str, part: &mut Value) {
        let key = if part["refusal"].is_string() { "refusal" } else { "text" };
        let streamed = self.texts.get_mut(place).filter(|_| part[key].is_string());
        if streamed.is_some() {
            part[key] = "".into();
        }
        strings(&mut common.judge, part);
        if let Some(text) = streamed {
            text.push_str(&common.rest(place));
            part[key] = text.as_str().into();
        }
    }
}
