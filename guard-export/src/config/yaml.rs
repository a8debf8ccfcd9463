//! YAML as a tree that knows its lines. No mistake quotes a value, since any may be a secret.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

pub struct Mistake {
    pub line: u64,
    pub message: String,
}

pub struct Node {
    value: Value,
    line: u64,
    span: Range<usize>,
}

enum Value {
    Null,
    Text(String),
    /// What YAML takes for a number or a boolean, until [`Node::spell`] makes it text again.
    Typed,
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

pub fn parse(text: &str) -> Result<Node, Mistake> {
    let text = text.trim_start_matches('\u{feff}');
    let options = serde_saphyr::options! { with_snippet: false, reject_unsupported_tags: true };
    let mut top: Node = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let message = match error.original_error() {
            serde_saphyr::Error::DuplicateMappingKey { .. } => "this key appears twice",
            serde_saphyr::Error::MultipleDocuments { .. } => "the file holds one YAML document",
            _ => "this is not valid YAML: indent with spaces, close each bracket and quote",
        };
        Mistake { line: error.location().map_or(1, |it| it.line()), message: message.into() }
    })?;
    top.spell(text);
    Ok(top)
}

/// A mapping whose keys are all known.
pub struct Fields<'a> {
    node: &'a Node,
    entries: Vec<(&'a str, &'a Node)>,
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.entries.iter().find(|it| it.0 == key).map(|it| it.1)
    }

    pub fn need(&self, key: &str) -> Result<&'a Node, Mistake> {
        self.get(key).ok_or_else(|| self.node.mistake(format!("`{key}` is missing here")))
    }

    /// Reads a key's text, if the key is there. `expected` completes "`key` must be".
    pub fn read<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Mistake> {
        self.get(key).map(|node| node.read(key, expected, read)).transpose()
    }
}

impl Node {
    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake { line: self.line.max(1), message: message.into() }
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn read<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<T, Mistake> {
        self.text()
            .and_then(read)
            .ok_or_else(|| self.mistake(format!("`{key}` must be {expected}")))
    }

    /// One value stands for a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entries(&self, what: &str) -> Result<&[(Node, Node)], Mistake> {
        match &self.value {
            Value::Null => Ok(&[]),
            Value::Map(entries) => Ok(entries),
            _ => Err(self.mistake(format!("{what} must be a mapping, with `key: value` entries"))),
        }
    }

    pub fn fields(&self, what: &str, known: &[&str]) -> Result<Fields<'_>, Mistake> {
        let mut entries = Vec::new();
        for (key, value) in self.entries(what)? {
            let name = key.text().unwrap_or_default();
            if !known.contains(&name) {
                return Err(key.mistake(unknown(name, what, known)));
            }
            entries.push((name, value));
        }
        Ok(Fields { node: self, entries })
    }

    fn spell(&mut self, source: &str) {
        match &mut self.value {
            Value::Typed => {
                self.value = Value::Text(source.get(self.span.clone()).unwrap_or_default().into())
            }
            Value::List(items) => items.iter_mut().for_each(|item| item.spell(source)),
            Value::Map(entries) => entries
                .iter_mut()
                .flat_map(|(key, value)| [key, value])
                .for_each(|it| it.spell(source)),
            Value::Null | Value::Text(_) => {}
        }
    }
}

fn unknown(key: &str, what: &str, known: &[&str]) -> String {
    // A slip can make a key of a URL or a token.
    let is_word =
        key.len() <= 16 && key.bytes().all(|it| it.is_ascii_alphabetic() || b"_-".contains(&it));
    let shown = if is_word { format!("the key `{key}`") } else { "this key".into() };
    match known.iter().find(|it| strsim::damerau_levenshtein(it, key) <= it.len().div_ceil(4)) {
        Some(meant) => format!("{shown} is unknown in {what}: did you mean `{meant}`?"),
        None => format!("{shown} is unknown in {what}, which takes {}", known.join(", ")),
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, .. } = Spanned::deserialize(from)?;
        let span = defined.span();
        let start = span.byte_offset().unwrap_or(span.offset()) as usize;
        let span = start..start + span.byte_len().unwrap_or(0) as usize;
        Ok(Self { value, line: defined.line(), span })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! typed {
    ($($method:ident $type:ty),*) => {
        $(fn $method<E>(self, _: $type) -> Result<Value, E> { Ok(Value::Typed) })*
    };
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    typed!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a list or a mapping")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| access.next_element().transpose());
        items.collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| access.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Value::Map)
    }
}
