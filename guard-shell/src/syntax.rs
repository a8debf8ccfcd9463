//! A parsed command, with as much detail as it takes to follow it.

use std::cell::OnceCell;
use std::rc::Rc;

#[derive(Debug)]
pub enum Node {
    /// Assignments, then a name and its arguments.
    Simple(Vec<Word>),
    Sequence(Vec<Node>),
    /// The first, then each of the others after `&&` (true) or `||`.
    Chain(Box<Node>, Vec<(bool, Node)>),
    Pipeline(Vec<Node>),
    Not(Box<Node>),
    /// In a shell of its own.
    Apart(Box<Node>),
    /// Tests with their branches: an `if` or a `case`. The last test may be empty.
    Choice(Vec<(Node, Node)>),
    Loop(Box<Node>),
    For(String, Vec<Word>, Box<Node>),
    Function(String, Rc<Node>),
    /// Words that are only expanded, as in `[[ ]]`.
    Test(Vec<Word>),
    Redirected(Box<Node>, Vec<Redirect>),
}

#[derive(Debug)]
pub enum Redirect {
    From(Word),
    To(Word),
    Both(Word),
    /// `>&`, whose word is a descriptor or a file.
    Copy(Word),
    /// A here-document or here-string. A document's body is read after the line that names it.
    Text(Rc<OnceCell<Word>>),
}

pub type Word = Vec<Part>;

#[derive(Debug)]
pub enum Part {
    /// Unquoted text.
    Bare(String),
    Quoted(String),
    /// With whether it is in double quotes.
    Expansion(Expansion, bool),
    /// The `(...)` of an array's assignment.
    Array(Vec<Word>),
}

#[derive(Debug)]
pub enum Expansion {
    /// A name with any subscript, an operator such as `:-`, and the word after that.
    Variable(String, &'static str, Word),
    Output(Node),
    /// `<(...)` or `>(...)`.
    Pipe(Node),
    /// Arithmetic, or a length. The word is there for what it runs.
    Number(Word),
    /// Likewise, but it could give anything.
    Other(Word),
}

/// Whether text can be a variable's name.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

/// The length of the variable's name that text starts with.
pub fn name_length(text: &str) -> usize {
    let is_part = |it: &u8| it.is_ascii_alphanumeric() || *it == b'_';
    let starts_well = !text.starts_with(|it: char| it.is_ascii_digit());
    if starts_well { text.bytes().take_while(is_part).count() } else { 0 }
}
