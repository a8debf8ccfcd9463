//! YAML as a tree that knows where each value is written.

use std::fmt;
use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Location, Spanned};

/// A value with its place.
#[derive(Clone, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct Node {
    /// What it holds.
    pub value: Value,
    /// The bytes of the source where it is written.
    pub span: Range<usize>,
    /// Where it is used ends here, which for an alias is elsewhere.
    pub used_until: usize,
    /// The line where it is written.
    pub line: u64,
}

/// YAML's data, less the distinctions that guard's files do not make.
#[derive(Clone, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum Value {
    /// Nothing.
    Null,
    /// A string.
    Text(String),
    /// What YAML takes for a number or a boolean. A file means the text: `true` is a program.
    Typed,
    /// A sequence.
    List(Vec<Node>),
    /// A mapping, in the order in which it is written.
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// Its text as it is written in `source`, unless it is nothing, a list or a mapping.
    pub fn text<'a>(&'a self, source: &'a str) -> Option<&'a str> {
        match &self.value {
            Value::Text(text) => Some(text),
            Value::Typed => source.get(self.span.clone()),
            _ => None,
        }
    }
}

/// The bytes of the source at a location.
pub fn span(location: Location) -> Range<usize> {
    let span = location.span();
    let start = span.byte_offset().unwrap_or(span.offset()) as usize;
    start..start + span.byte_len().unwrap_or(0) as usize
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, referenced } = Spanned::deserialize(deserializer)?;
        Ok(Self {
            value,
            span: span(defined),
            used_until: span(referenced).end,
            line: defined.line(),
        })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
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

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a list or a mapping")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    typed!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64);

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
