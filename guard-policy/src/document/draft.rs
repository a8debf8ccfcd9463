//! Changes the rules in a policy's text, and keeps its comments and the rest of its layout.

use std::ops::Range;

use serde_json::{Map, Value as Json};

use super::source::Source;
use super::yaml::{self, Node, Value};
use crate::error::{Error, Flaw, line_number};

/// A rule's keys and values as they are written. Every scalar is text.
pub type Fields = Map<String, Json>;

/// The text of one policy file, which need be no more than valid YAML.
pub struct Draft {
    source: Source,
    top: Node,
}

/// What is to stand in place of some bytes.
type Splice = (Range<usize>, String);

impl Draft {
    /// The text's lines end in `\n`.
    pub fn new(text: &str) -> Result<Self, Error> {
        let source = Source { name: "policy".into(), text: text.into() };
        Ok(Self { top: yaml::parse(&source)?, source })
    }

    /// The file's own rules, each with the number of its line.
    pub fn rules(&self) -> Vec<(usize, Json)> {
        let (mut line, mut at) = (1, 0);
        let each = self.items().iter().map(|item| {
            line += line_number(self.text(at..item.span.start), usize::MAX) - 1;
            at = at.max(item.span.start);
            (line, self.json(item))
        });
        each.collect()
    }

    /// The text with these keys of a rule set, or taken out where they are null. With no `index`
    /// it is a new rule.
    pub fn set(&self, index: Option<usize>, changes: &Fields) -> Result<String, Error> {
        let item = index.map(|index| self.items().get(index).ok_or_else(unfit)).transpose()?;
        let mut fields = item.and_then(|it| self.json(it).as_object().cloned()).unwrap_or_default();
        fields.extend(changes.clone());
        fields.retain(|_, value| !value.is_null());
        let splices = match item {
            Some(item) => self.change(item, &fields).ok_or_else(unfit)?,
            None => vec![self.add(&fields)],
        };
        let mut rules: Vec<_> = self.items().iter().map(|it| self.json(it)).collect();
        match index {
            Some(index) => rules[index] = fields.into(),
            None => rules.push(fields.into()),
        }
        self.apply(splices, item, rules)
    }

    /// The text without a rule. Its comments stay.
    pub fn remove(&self, index: usize) -> Result<String, Error> {
        let (items, item) = (self.items(), self.items().get(index).ok_or_else(unfit)?);
        let range = match self.list().is_some_and(|(_, list)| self.is_flow(list)) {
            true => self.with_comma(item.span.start..self.end(item)),
            false => {
                let dash = self.text(0..item.span.start).rfind('-').ok_or_else(unfit)?;
                self.line_start(dash)
                    ..(self.line_end(self.end(item)) + 1).min(self.source.text.len())
            }
        };
        let others = items.iter().enumerate().filter(|it| it.0 != index).map(|it| self.json(it.1));
        self.apply(vec![(range, String::new())], Some(item), others.collect())
    }

    fn text(&self, range: Range<usize>) -> &str {
        self.source.text.get(range).unwrap_or_default()
    }

    fn rest(&self, at: usize) -> &str {
        self.text(at..self.source.text.len())
    }

    fn line_start(&self, at: usize) -> usize {
        self.text(0..at).rfind('\n').map_or(0, |it| it + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        self.rest(at).find('\n').map_or(self.source.text.len(), |it| at + it)
    }

    fn is_flow(&self, node: &Node) -> bool {
        self.rest(node.span.start).starts_with(['[', '{'])
    }

    /// The key `rules`, and its value.
    fn list(&self) -> Option<&(Node, Node)> {
        let Value::Map(entries) = &self.top.value else { return None };
        entries.iter().find(|(key, _)| self.json(key) == "rules")
    }

    fn items(&self) -> &[Node] {
        if let Some((_, Node { value: Value::List(items), .. })) = self.list() {
            items
        } else {
            &[]
        }
    }

    fn json(&self, node: &Node) -> Json {
        match &node.value {
            Value::Null => Json::Null,
            Value::Text(text) => text.as_str().into(),
            Value::Typed => self.text(node.span.clone()).into(),
            Value::List(items) => items.iter().map(|it| self.json(it)).collect(),
            Value::Map(entries) => entries
                .iter()
                .map(|(key, it)| {
                    (self.json(key).as_str().unwrap_or_default().to_owned(), self.json(it))
                })
                .collect(),
        }
    }

    /// Where a value ends, with its closing bracket.
    fn end(&self, node: &Node) -> usize {
        let last = match &node.value {
            _ if node.used_until > node.span.end => return node.used_until,
            Value::List(items) => items.last(),
            Value::Map(entries) => entries.last().map(|it| &it.1),
            _ => return node.span.start + self.text(node.span.clone()).trim_end().len(),
        };
        let mut at = last.map_or(node.span.start, |it| self.end(it));
        while self.is_flow(node)
            && let Some(next) = self.rest(at).chars().next()
        {
            at = if next == '#' { self.line_end(at) } else { at + next.len_utf8() };
            if [']', '}'].contains(&next) {
                break;
            }
        }
        at
    }

    /// An item of a flow collection, with the comma that follows it or else comes before it.
    fn with_comma(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        match (
            self.rest(end).trim_start().strip_prefix(','),
            self.text(0..start).trim_end().strip_suffix(','),
        ) {
            (Some(after), _) => start..self.source.text.len() - after.trim_start_matches(' ').len(),
            (None, Some(before))
                if !self.text(self.line_start(before.len())..start).contains('#') =>
            {
                before.len()..end
            }
            _ => start..end,
        }
    }

    fn change(&self, item: &Node, fields: &Fields) -> Option<Vec<Splice>> {
        let (Value::Map(entries), Json::Object(old)) = (&item.value, self.json(item)) else {
            return None;
        };
        let first = entries.first()?.0.span.start;
        let gap = match self.is_flow(item) {
            true => ", ".into(),
            false => format!("\n{}", " ".repeat(first - self.line_start(first))),
        };
        let (mut splices, mut before) = (Vec::new(), None);
        for (key, value) in entries {
            let (name, end) = (self.json(key), self.end(value).max(key.span.end));
            match fields.get(name.as_str()?) {
                Some(new) if *new == self.json(value) => {}
                Some(new) => splices
                    .push((key.span.start..end, format!("{}: {}", name.as_str()?, written(new)))),
                None if before.is_none() => {
                    splices.push((first..entries.get(1)?.0.span.start, String::new()))
                }
                None if self.is_flow(item) => splices.push((before?..end, String::new())),
                None => splices.push((self.line_end(before?)..self.line_end(end), String::new())),
            }
            before = Some(end);
        }
        let at = if self.is_flow(item) { before? } else { self.line_end(before?) };
        let new = ordered(fields).filter(|(key, _)| !old.contains_key(*key));
        splices
            .push((at..at, new.map(|(key, it)| format!("{gap}{key}: {}", written(it))).collect()));
        Some(splices)
    }

    fn add(&self, fields: &Fields) -> Splice {
        let block = |indent: &str| {
            let lines: Vec<_> =
                ordered(fields).map(|(key, it)| format!("{key}: {}", written(it))).collect();
            format!("\n{indent}- {}", lines.join(&format!("\n{indent}  ")))
        };
        match (self.list(), self.items().last()) {
            (Some((_, list)), Some(last)) if self.is_flow(list) => {
                (self.end(last)..self.end(last), format!(", {}", written(&fields.clone().into())))
            }
            (Some((_, list)), Some(last)) => {
                let line = self.rest(self.line_start(list.span.start));
                let at = self.line_end(self.end(last));
                (at..at, block(&line[..line.len() - line.trim_start_matches(' ').len()]))
            }
            (Some((key, list)), None) => {
                let end = if self.is_flow(list) { self.end(list) } else { key.span.end };
                (key.span.start..self.line_end(end), format!("rules:{}", block("  ")))
            }
            (None, _) => {
                let at = self.source.text.trim_end().len();
                (at..at, format!("\nrules:{}", block("  ")))
            }
        }
    }

    /// Comments among the replaced bytes move to above the `item`. The result is read again, and
    /// must have these `rules` and nothing else changed.
    fn apply(
        &self,
        mut splices: Vec<Splice>,
        item: Option<&Node>,
        rules: Vec<Json>,
    ) -> Result<String, Error> {
        let anchor = item.or(self.list().map(|it| &it.0)).map_or(0, |it| it.span.start);
        let top = self
            .line_start(anchor)
            .min(splices.iter().map(|it| it.0.start).min().unwrap_or(anchor));
        let indent =
            " ".repeat(self.rest(top).len() - self.rest(top).trim_start_matches(' ').len());
        let mut scalars = Vec::new();
        self.list().iter().for_each(|it| spans(&it.1, &mut scalars));
        let mut moved = String::new();
        for (range, _) in &splices {
            let mut at = range.start;
            while let Some(found) = self.text(at..range.end).find('#').map(|it| at + it) {
                let scalar = scalars.iter().find(|it| it.contains(&found));
                at = scalar.map_or_else(|| self.line_end(found), |it| it.end);
                moved.extend(
                    scalar.is_none().then(|| format!("{indent}{}\n", self.text(found..at))),
                );
            }
        }
        splices.insert(0, (top..top, moved));

        let (mut text, mut done) = (String::new(), 0);
        for (range, new) in splices {
            text += self.text(done..range.start);
            text += &new;
            done = range.end;
        }
        text += self.rest(done);
        let whole = |draft: &Self, rules: Vec<Json>| {
            let mut all = draft.json(&draft.top).as_object().cloned().unwrap_or_default();
            all.insert("rules".into(), rules.into());
            all
        };
        let new = Self::new(&text).map_err(|_| unfit())?;
        let found = new.items().iter().map(|it| new.json(it)).collect();
        if whole(&new, found) == whole(self, rules) { Ok(text) } else { Err(unfit()) }
    }
}

fn unfit() -> Error {
    Flaw::new("the form cannot do that to the policy as it is written, so change it in the text")
        .into()
}

fn spans(node: &Node, all: &mut Vec<Range<usize>>) {
    match &node.value {
        Value::List(items) => items.iter().for_each(|it| spans(it, all)),
        Value::Map(entries) => entries.iter().for_each(|it| spans(&it.1, all)),
        _ => all.push(node.span.clone()),
    }
}

/// As people write a rule.
fn ordered(fields: &Fields) -> impl Iterator<Item = (&String, &Json)> {
    let mut all: Vec<_> = fields.iter().collect();
    all.sort_by_key(|(key, _)| {
        ["id", "action", "", "except", "reason"].iter().position(|it| it == key).unwrap_or(2)
    });
    all.into_iter()
}

/// On one line, with quotes only where they may be needed.
fn written(value: &Json) -> String {
    match value {
        Json::Array(items) => {
            format!("[{}]", items.iter().map(written).collect::<Vec<_>>().join(", "))
        }
        Json::Object(fields) => {
            let each = ordered(fields).map(|(key, it)| format!("{key}: {}", written(it)));
            format!("{{ {} }}", each.collect::<Vec<_>>().join(", "))
        }
        Json::String(text)
            if (text.starts_with(|it: char| it.is_alphabetic() || it == '/')
                || text.starts_with("~/"))
                && text.chars().all(|it| it.is_alphanumeric() || " ./~_-".contains(it))
                && !text.ends_with([' ', '-'])
                && !text.eq_ignore_ascii_case("null") =>
        {
            text.clone()
        }
        _ => value.to_string(),
    }
}
