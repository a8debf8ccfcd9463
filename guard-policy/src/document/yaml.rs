//! The only module that knows the YAML library: text to a tree with spans, and values to text.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Location, Options, Spanned, UserMessageFormatter};

use super::source::Source;
use crate::error::{Error, Flaw};
use crate::limits::{ALIASES, NESTING, SOURCE_BYTES, VALUES};

/// A value, and the bytes of the source where it is written.
#[derive(Clone)]
pub struct Node {
    pub value: Value,
    pub span: Range<usize>,
    /// Where it is used ends here, which for an alias is elsewhere.
    pub used_until: usize,
}

/// YAML's data, less the distinctions that a policy does not make.
#[derive(Clone)]
pub enum Value {
    Null,
    Text(String),
    /// What YAML takes for a number or a boolean. A policy means the text: `true` is a program.
    Typed,
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

/// Parses one YAML document.
pub fn parse(source: &Source) -> Result<Node, Error> {
    serde_saphyr::from_str_with_options(&source.text, options()).map_err(|error| {
        let span = error.location().map_or(0..0, span);
        let written = source.text.get(span.start..).unwrap_or_default();
        source.error(span, explain(error.original_error(), written))
    })
}

/// Writes a value as YAML.
pub fn write(value: &impl serde::Serialize) -> String {
    let options =
        serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: false };
    serde_saphyr::to_string_with_options(value, options).expect("text and lists can be written")
}

fn options() -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        emit_comments: false,
        reject_unsupported_tags: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::PassThrough,
        budget: serde_saphyr::budget! {
            max_depth: NESTING,
            max_nodes: VALUES,
            max_aliases: ALIASES,
            max_anchors: ALIASES,
            max_total_scalar_bytes: SOURCE_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// Puts the library's error in a policy author's terms. `written` is the source from there on.
fn explain(error: &serde_saphyr::Error, written: &str) -> Flaw {
    use serde_saphyr::Error::{Budget, DuplicateMappingKey, MultipleDocuments};
    let too_deep = || format!("values may be nested at most {NESTING} deep");
    match error {
        DuplicateMappingKey { key, .. } => {
            Flaw::new(format!("the key `{}` appears twice", key.as_deref().unwrap_or_default()))
                .help("keep one of them, with a list if it has several values")
        }
        MultipleDocuments { .. } => Flaw::new("a policy file holds one YAML document")
            .help("move the rest to a file of its own, and name that in `extends`"),
        Budget { breach, .. } => Flaw::new(match breach {
            BudgetBreach::Depth { .. } => too_deep(),
            BudgetBreach::Aliases { .. } | BudgetBreach::Anchors { .. } => {
                format!("a file may hold at most {ALIASES} aliases and as many anchors")
            }
            _ => format!(
                "a file may hold at most {VALUES} values and {} MiB, with aliases expanded",
                SOURCE_BYTES >> 20
            ),
        }),
        _ => {
            let text = error.render_with_formatter(&UserMessageFormatter);
            let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
            let flaw = Flaw::new(format!("this is not valid YAML: {cause}"));
            if cause.contains("recursion limit") {
                Flaw::new(too_deep())
            } else if written.starts_with(['*', '{', '[', '@', '!']) {
                flaw.help("close each bracket, and quote a pattern that holds `*`, `{` or `[`")
            } else if cause.contains("escape") {
                flaw.help("use single quotes around text that holds a `\\`")
            } else {
                flaw.help("indent with plain spaces, and quote text that holds `: ` or a bracket")
            }
        }
    }
}

fn span(location: Location) -> Range<usize> {
    let span = location.span();
    let start = span.byte_offset().unwrap_or(span.offset()) as usize;
    start..start + span.byte_len().unwrap_or(0) as usize
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, referenced } = Spanned::deserialize(deserializer)?;
        Ok(Self { value, span: span(defined), used_until: span(referenced).end })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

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

    fn visit_bool<E>(self, _: bool) -> Result<Value, E> {
        Ok(Value::Typed)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Value, E> {
        Ok(Value::Typed)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Value, E> {
        Ok(Value::Typed)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Value, E> {
        Ok(Value::Typed)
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
