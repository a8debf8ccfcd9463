//! Keeps a conversation going whose history is with the provider, as Responses allows.
//!
//! The provider has not seen a refused prompt's response, and awaits the output of a refused call.
//! Such a response gets an id of the gateway's, which says all that the next request needs:
//! `resp_guard~ID~TYPE:CALL~TYPE:CALL`. A stream must keep the id with which it began, so there the
//! gateway remembers its own instead.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::json::{Edit, Node};

const PREVIOUS: &str = "previous_response_id";
const OWN_RESPONSE: &str = "resp_guard~";
/// How the id of an item starts that the provider has never seen.
pub const OWN_ITEM: &str = "msg_guard";

const MAX_ALIASES: usize = 100_000;

/// The gateway's ids by the provider's.
#[derive(Default)]
pub struct Aliases(Mutex<HashMap<String, String>>);

impl Aliases {
    pub fn add(&self, id: &str, own: String) {
        let mut all = self.0.lock().unwrap();
        if all.len() >= MAX_ALIASES {
            all.clear();
        }
        all.insert(id.into(), own);
    }

    /// The id of the response that a request continues.
    pub fn previous(&self, root: &Node) -> String {
        let id = root.word(PREVIOUS);
        self.0.lock().unwrap().get(&*id).cloned().unwrap_or(id.into())
    }
}

/// The id of a response that stands for this one, which may be none, with these calls refused.
pub fn own_id(id: &str, refused: &[Value]) -> String {
    let named =
        |call: &Value| Some(format!("~{}:{}", call["type"].as_str()?, call["call_id"].as_str()?));
    let calls: String = refused.iter().filter_map(named).collect();
    format!("{OWN_RESPONSE}{}{calls}", id.trim_start_matches(OWN_RESPONSE))
}

/// Takes the gateway's ids out of a request.
pub fn mend(root: &Node, previous: &str, whole: &str) -> Vec<Edit> {
    let (mut edits, input) = (Vec::new(), root.get("input"));
    for entries in input.map_or(&[][..], Node::items).iter().map(Node::entries) {
        let is_own = |[key, id]: &[Node; 2]| {
            key.raw == "\"id\"" && id.text().is_some_and(|it| it.starts_with(OWN_ITEM))
        };
        let Some(at) = entries.iter().position(is_own).filter(|_| entries.len() > 1) else {
            continue;
        };
        let span = match at {
            0 => entries[0][0].span(whole).start..entries[1][0].span(whole).start,
            _ => entries[at - 1][1].span(whole).end..entries[at][1].span(whole).end,
        };
        edits.push((span, String::new()));
    }
    let (Some(node), Some(own)) = (root.get(PREVIOUS), previous.strip_prefix(OWN_RESPONSE)) else {
        return edits;
    };
    let mut parts = own.split('~');
    edits.push((node.span(whole), json!(parts.next().filter(|it| !it.is_empty())).to_string()));
    let output = |(kind, call): (&str, &str)| {
        json!({ "type": format!("{kind}_output"), "call_id": call, "output": "guard refused this call." })
            .to_string()
    };
    let outputs = Vec::from_iter(parts.filter_map(|it| it.split_once(':')).map(output)).join(",");
    if let Some(input) = input.filter(|_| !outputs.is_empty()) {
        let (start, end) = (input.span(whole).start, input.span(whole).end);
        if input.raw.starts_with('[') {
            let comma = if input.items().is_empty() { "" } else { "," };
            edits.push((start + 1..start + 1, outputs + comma));
        } else {
            edits.push((start..start, format!(r#"[{outputs},{{"role":"user","content":"#)));
            edits.push((end..end, "}]".into()));
        }
    }
    edits
}
