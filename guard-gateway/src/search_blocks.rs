//! Edits that a model writes into its reply's text, as aider has it do.
//!
//! The lines to search for must match the file, so a mask in them is restored. One in the lines
//! that replace them is restored when the file is stored.

use std::collections::VecDeque;

use guard_rail::Masks;

use crate::restore::restore;

const START: &str = "<<<<<<< SEARCH";
const END: &str = "=======";
/// A line that is longer names no file, and is not held back.
const MAX_LINE: usize = 64 << 10;

/// Follows one text as it streams.
#[derive(Default)]
pub struct SearchBlocks {
    /// The line so far. Within a block it is held back.
    line: String,
    is_within: bool,
    /// The latest lines, one of which names the file.
    before: VecDeque<String>,
}

impl SearchBlocks {
    /// Takes more of the text, and returns what may go on. `is_home_of` takes a file and a value.
    pub fn feed(
        &mut self,
        text: &str,
        is_last: bool,
        masks: &Masks,
        is_home_of: &dyn Fn(&str, &str) -> bool,
    ) -> String {
        let (mut out, mut parts) = (String::new(), text.split_inclusive('\n').peekable());
        while let Some(part) = parts.next().or((is_last && !self.line.is_empty()).then_some("")) {
            self.line += part;
            if !self.is_within {
                out += part;
            }
            if !(part.ends_with('\n')
                || self.line.len() > MAX_LINE
                || is_last && parts.peek().is_none())
            {
                continue;
            }
            let line = std::mem::take(&mut self.line);
            if self.is_within {
                let is_own =
                    |_: &str, value: &str| self.before.iter().any(|it| is_home_of(it, value));
                out += &restore(masks, &line, &is_own);
                self.is_within = line.trim() != END;
            } else if line.trim() == START {
                self.is_within = true;
            } else if !line.starts_with("```") && line.contains(char::is_alphanumeric) {
                self.before.truncate(2);
                self.before.push_front(line.trim().trim_matches(['`', '*', ':']).into());
            }
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only(file: &str, _: &str) -> bool {
        file == "a.tf"
    }

    #[test]
    fn only_what_is_searched_for_in_its_own_file_is_restored() {
        let masks = Masks::random().reversible();
        let mask = masks.mask("token", b"hunter2-hunter2");
        for (file, searched) in [("a.tf", "hunter2-hunter2"), ("b.tf", &*mask)] {
            let text =
                |it: &str| format!("See {mask}\n{file}\n```\n{START}\nt = {it}\n{END}\nu = {mask}");
            let mut blocks = SearchBlocks::default();
            let mut out = String::from_iter(
                text(&mask).chars().map(|it| blocks.feed(&it.to_string(), false, &masks, &only)),
            );
            out += &blocks.feed("", true, &masks, &only);
            assert_eq!(out, text(searched));
            assert_eq!(SearchBlocks::default().feed(&text(&mask), true, &masks, &only), out);
        }
    }
}
