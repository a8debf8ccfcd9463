//! A chain over a text that comes in pieces.

use std::collections::HashSet;

use super::{Chain, Context, Decision, Message, Point, Record, Refusal};
use crate::{Action, Detect, Piece, Scanner};

/// Judges a text as it comes. Rails that search it pass it on at once. The first that needs all of
/// it, or that may ask, holds it back until its end.
pub struct TextStream {
    point: Point,
    stages: Vec<Stage>,
    /// The rails from that one on, and what they will get.
    later: Option<(Chain, String)>,
    records: Vec<Record>,
}

struct Stage {
    id: String,
    rail: Detect,
    /// `None` once the text has ended.
    scanner: Option<Scanner>,
    recorded: HashSet<String>,
}

impl Chain {
    /// Starts on a text at one of the model's two points.
    pub fn stream(&self, point: Point, context: &Context) -> TextStream {
        let about = Message { point, tool: None, content: Default::default() };
        let mut entries = self.entries.iter().filter(|it| it.applies(&about, context)).peekable();
        let mut stages = Vec::new();
        while let Some(rail) =
            entries.peek().and_then(|it| it.rail.as_detect()).filter(|it| it.action != Action::Ask)
        {
            let (id, scanner) = (
                entries.next().map(|it| it.id.clone()).unwrap_or_default(),
                Some(rail.redactor.scanner()),
            );
            stages.push(Stage { id, rail: rail.clone(), scanner, recorded: HashSet::new() });
        }
        let entries: Vec<_> = entries.cloned().collect();
        let later = (!entries.is_empty()).then(|| Self {
            entries,
            masks: self.masks.clone(),
            approvals: self.approvals.clone(),
        });
        TextStream {
            point,
            stages,
            later: later.map(|it| (it, String::new())),
            records: Vec::new(),
        }
    }
}

impl TextStream {
    /// Takes more text, and returns what may go on. After a refusal the stream is of no more use.
    pub fn push(&mut self, text: &str) -> Result<String, Refusal> {
        self.pass(text, false)
    }

    /// Returns the rest.
    pub fn finish(&mut self, context: &Context) -> Result<String, Refusal> {
        let rest = self.pass("", true)?;
        let Some((chain, text)) = self.later.take() else { return Ok(rest) };
        let outcome =
            chain.check(Message { point: self.point, tool: None, content: text.into() }, context);
        self.records.extend(outcome.records);
        outcome.content.map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))
    }

    /// What the rails have done since this was last called.
    pub fn take_records(&mut self) -> Vec<Record> {
        std::mem::take(&mut self.records)
    }

    /// Whether nothing goes on before the end.
    pub fn is_holding_all(&self) -> bool {
        self.later.is_some()
    }

    fn pass(&mut self, text: &str, is_last: bool) -> Result<String, Refusal> {
        let mut bytes = Vec::from(text);
        for stage in &mut self.stages {
            let before = self.records.len();
            bytes = stage.pass(bytes, is_last, &mut self.records);
            if let Some(Record { rail, reason, .. }) =
                self.records[before..].iter().find(|it| it.decision == Decision::Deny)
            {
                return Err(Refusal {
                    point: self.point,
                    rail: rail.clone(),
                    reason: reason.clone(),
                });
            }
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let Some((_, held)) = &mut self.later else { return Ok(text) };
        held.push_str(&text);
        Ok(String::new())
    }
}

impl Stage {
    fn pass(&mut self, input: Vec<u8>, is_last: bool, records: &mut Vec<Record>) -> Vec<u8> {
        let (mut out, rail) = (Vec::new(), &self.rail);
        let decision = match rail.action {
            Action::Alert(level) => Decision::Alert(level),
            Action::Redact => Decision::Redact,
            Action::Ask | Action::Deny => Decision::Deny,
        };
        let mut take = |piece: Piece| {
            rail.redactor.write(piece, &mut out);
            if let Some(kind) = piece.kind.filter(|kind| self.recorded.insert((*kind).to_owned())) {
                records.push(Record {
                    rail: self.id.clone(),
                    decision,
                    reason: rail.explain(&[kind]),
                    asked: false,
                });
            }
        };
        self.scanner.iter_mut().for_each(|scanner| scanner.push(&input, &mut take));
        self.scanner.take_if(|_| is_last).into_iter().for_each(|scanner| scanner.finish(&mut take));
        if matches!(decision, Decision::Alert(_)) { input } else { out }
    }
}
