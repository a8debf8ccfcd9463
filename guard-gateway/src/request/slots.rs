//! The places in a request where text travels. That is all of them, but for a few that are named.

use std::collections::HashSet;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::json::{Edit, Node};

/// A key with one of these tells what its value is.
const TELLING: [&str; 7] = ["key", "token", "secret", "pass", "pwd", "auth", "credential"];
/// A shorter number is no card's or phone's, and a shorter name no token.
const LONG_NUMBER: usize = 10;
const LONG_KEY: usize = 16;
/// The blocks that cannot hold a note, each with the type of one that can.
const ATTACHMENTS: [(&str, &str); 7] = [
    ("image", "text"),
    ("document", "text"),
    ("image_url", "text"),
    ("input_audio", "text"),
    ("file", "text"),
    ("input_image", "input_text"),
    ("input_file", "input_text"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Text,
    /// Judged together with its key.
    Named,
    /// A string that holds JSON, whose escapes would hide its text.
    Nested,
    /// A text file in a `data:` URL.
    Base64,
}

#[derive(Default)]
pub struct Slots<'a> {
    /// Each with whether it is an id or a name, which a conversation cannot do without.
    places: Vec<(&'a Node<'a>, Form, bool)>,
    values: Vec<Value>,
    /// The addresses of the nodes that are judged apart.
    left_out: HashSet<usize>,
    /// Each with its places, and the type of the block that can stand in for it.
    attachments: Vec<(&'a Node<'a>, Range<usize>, &'static str)>,
}

impl<'a> Slots<'a> {
    /// Adds all that is in a node, which is under this key.
    pub fn add(&mut self, key: &str, node: &'a Node<'a>) {
        if self.left_out.contains(&node.raw.as_ptr().addr()) {
            return;
        }
        node.items().iter().for_each(|item| self.add(key, item));
        let (first, attachments) = (self.places.len(), self.attachments.len());
        self.add_entries(key, node);
        if ["content", "output"].contains(&key)
            && let Some((_, kind)) = ATTACHMENTS.iter().find(|it| it.0 == node.word("type"))
        {
            self.attachments.truncate(attachments);
            self.attachments.push((node, first..self.places.len(), kind));
        }
        let Some(text) = node.text() else {
            if node.raw.len() >= LONG_NUMBER && node.raw.bytes().all(|byte| byte.is_ascii_digit()) {
                self.push(node, Form::Text, false, node.raw.into());
            }
            return;
        };
        let is_tag = ["type", "role"].contains(&key) && text.len() < 48 && is_name(&text);
        if is_tag || text.is_empty() || is_media_url(&text) {
            return;
        }
        if let Some(file) = text_file(&text) {
            return self.push(node, Form::Base64, false, file.into());
        }
        let is_structure = key.ends_with("id")
            || ["name", "status", "phase", "media_type", "ttl", "detail"].contains(&key);
        let nested =
            (key == "arguments").then(|| serde_json::from_str::<Value>(&text).ok()).flatten();
        let lower = key.to_lowercase();
        match nested.filter(Value::is_object) {
            Some(arguments) => self.push(node, Form::Nested, false, arguments),
            None if TELLING.iter().any(|it| lower.contains(it)) => {
                self.push(node, Form::Named, is_structure, json!({ key: text }))
            }
            None => self.push(node, Form::Text, is_structure, text.into_owned().into()),
        }
    }

    pub fn leave_out(&mut self, node: &Node) {
        self.left_out.insert(node.raw.as_ptr().addr());
    }

    fn add_entries(&mut self, key: &str, object: &'a Node<'a>) {
        let (kind, media) = (object.word("type"), object.word("media_type"));
        let is_media = match key {
            "input_audio" => ["wav", "mp3"].contains(&&*object.word("format")),
            _ => {
                kind == "base64"
                    && ["image/", "audio/", "application/pdf"]
                        .iter()
                        .any(|it| media.starts_with(it))
            }
        };
        let is_signed = kind == "thinking" && object.get("signature").is_some();
        for [name, value] in object.entries() {
            let key = name.text().unwrap_or_default();
            // What the provider has signed or sealed must come back as it was.
            let is_opaque = match &*key {
                "thinking" | "signature" => is_signed,
                "data" => kind == "redacted_thinking" || is_media,
                "encrypted_content" | "encrypted_index" => !kind.is_empty(),
                _ => false,
            };
            if !is_opaque || !value.raw.starts_with('"') {
                self.add_entry(name, value);
            }
        }
    }

    pub fn add_entry(&mut self, name: &'a Node<'a>, value: &'a Node<'a>) {
        let key = name.text().unwrap_or_default();
        if key.len() >= LONG_KEY || !is_name(&key) {
            self.push(name, Form::Text, true, key.as_ref().into());
        }
        // Each item of a list would repeat the work on a long key.
        self.add(if key.len() <= 64 { &key } else { "" }, value);
    }

    fn push(&mut self, node: &'a Node<'a>, form: Form, is_structure: bool, value: Value) {
        self.places.push((node, form, is_structure));
        self.values.push(value);
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.values.iter().filter_map(Value::as_str)
    }

    /// For the rails: the one value, or a list of them.
    pub fn content(&self) -> Value {
        if let [only] = &self.values[..] { only.clone() } else { self.values.clone().into() }
    }

    /// What must change for the slots to hold this content.
    pub fn edits(&self, content: Value, whole: &str) -> Vec<Edit> {
        let new = match content {
            Value::Array(values) if values.len() == self.values.len() => values,
            only => vec![only; self.values.len()],
        };
        let changed =
            self.places.iter().zip(new).zip(&self.values).filter(|((_, new), old)| new != *old);
        changed
            .map(|(((node, form, _), new), _)| (node.span(whole), spell(node, *form, new)))
            .collect()
    }

    /// What must change for only this note to be left of their text. Ids and names stay, unless
    /// `is_clean` objects to them.
    pub fn withheld(
        &self,
        note: &str,
        whole: &str,
        mut is_clean: impl FnMut(&Value) -> Option<Value>,
    ) -> Vec<Edit> {
        let edit = |((node, form, is_structure), value): (&(&Node, Form, bool), &Value)| {
            let new = match form {
                _ if *is_structure => is_clean(value).unwrap_or("withheld".into()),
                Form::Nested => json!({}),
                _ => note.into(),
            };
            (new != *value).then(|| (node.span(whole), spell(node, *form, new)))
        };
        let gone: HashSet<usize> = self.attachments.iter().flat_map(|it| it.1.clone()).collect();
        let slots = self.places.iter().zip(&self.values).enumerate();
        let blocks = self.attachments.iter().map(|(node, _, kind)| {
            (node.span(whole), json!({ "type": kind, "text": note }).to_string())
        });
        slots
            .filter(|it| !gone.contains(&it.0))
            .map(|it| it.1)
            .filter_map(edit)
            .chain(blocks)
            .collect()
    }
}

fn spell(node: &Node, form: Form, value: Value) -> String {
    match (form, value) {
        (Form::Base64, Value::String(file)) => {
            let url = node.text().unwrap_or_default();
            let head = url.split(',').next().unwrap_or_default();
            Value::from(format!("{head},{}", BASE64_STANDARD.encode(file))).to_string()
        }
        (Form::Named, Value::Object(entry)) => {
            entry.into_values().next().unwrap_or_default().to_string()
        }
        (_, text @ Value::String(_)) => text.to_string(),
        (_, other) => Value::from(other.to_string()).to_string(),
    }
}

fn is_name(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn text_file(url: &str) -> Option<String> {
    let (head, data) = url.strip_prefix("data:")?.split_once(',')?;
    head.strip_suffix(";base64").filter(|kind| kind.len() < 32)?;
    String::from_utf8(BASE64_STANDARD.decode(data).ok()?).ok()
}

/// A mask in a picture would only break it.
fn is_media_url(text: &str) -> bool {
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    ["data:image/", "data:audio/", "data:application/pdf"].iter().any(|it| text.starts_with(it))
        && text.split_once(";base64,").is_some_and(|(kind, data)| {
            kind.len() < 24 && !kind.contains("svg") && data.bytes().all(is_digit)
        })
}
