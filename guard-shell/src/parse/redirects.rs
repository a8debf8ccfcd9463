//! Redirections, and the bodies of here-documents.

use std::cell::OnceCell;
use std::rc::Rc;

use super::Parser;
use crate::Result;
use crate::syntax::{Part, Redirect, Word, name_length};

const OPERATORS: [&str; 12] =
    ["<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">"];

/// A here-document whose body is still to come.
pub struct Pending {
    end: String,
    is_literal: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl Parser<'_> {
    /// A redirection, if one comes next.
    pub(super) fn redirect(&mut self) -> Result<Option<Redirect>> {
        self.blanks();
        let before = self.rest;
        let named = before.strip_prefix('{').and_then(|it| it[name_length(it)..].strip_prefix('}'));
        let after = named.unwrap_or(before.trim_start_matches(|it: char| it.is_ascii_digit()));
        if after.starts_with(['<', '>']) {
            self.rest = after;
        }
        let is_pipe = self.rest.starts_with("<(") || self.rest.starts_with(">(");
        let Some(operator) = self.eat_any(&OPERATORS).filter(|_| !is_pipe) else {
            self.rest = before;
            return Ok(None);
        };
        self.blanks();
        let start = self.rest;
        let mut word = self.needed_word()?;
        let written = &start[..start.len() - self.rest.len()];
        Ok(Some(match operator {
            "<<<" => {
                word.push(Part::Quoted("\n".into()));
                Redirect::Text(Rc::new(word.into()))
            }
            "<<" | "<<-" => self.document(&word, written, operator == "<<-"),
            "<>" => Redirect::Both(word),
            "<" => Redirect::From(word),
            "<&" | ">&" => Redirect::Copy(word),
            _ => Redirect::To(word),
        }))
    }

    /// Nothing is expanded in the word that ends it.
    fn document(&mut self, word: &Word, written: &str, strips_tabs: bool) -> Redirect {
        let texts = word.iter().map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
            _ => None,
        });
        let quotes = ['\'', '"', '\\'];
        let end = texts.collect::<Option<String>>().unwrap_or_else(|| written.replace(quotes, ""));
        let (is_literal, body) = (written.replace("\\\n", "").contains(quotes), Rc::default());
        self.pending.push(Pending { end, is_literal, strips_tabs, body: Rc::clone(&body) });
        Redirect::Text(body)
    }

    /// Reads the bodies that start here. As in bash, the end of the text ends one too.
    pub(super) fn documents(&mut self) -> Result<()> {
        for Pending { end, is_literal, strips_tabs, body } in std::mem::take(&mut self.pending) {
            let (mut text, mut line) = (String::new(), String::new());
            while !self.rest.is_empty() {
                if strips_tabs && line.is_empty() {
                    self.rest = self.rest.trim_start_matches('\t');
                }
                // `$(cat <<END ... END)` closes both.
                if self.in_substitution
                    && self.rest.strip_prefix(&end).is_some_and(|it| it.starts_with(')'))
                {
                    self.eat(&end);
                    break;
                }
                let piece = self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
                self.eat("\n");
                line += piece;
                if !is_literal && (piece.len() - piece.trim_end_matches('\\').len()) % 2 == 1 {
                    line.pop();
                } else if line == end {
                    break;
                } else {
                    text += &(std::mem::take(&mut line) + "\n");
                }
            }
            let word = if is_literal { vec![Part::Quoted(text)] } else { self.expanded(&text)? };
            body.get_or_init(|| word);
        }
        Ok(())
    }
}
