//! Bash's grammar, by recursive descent.

mod redirects;
mod words;

use std::rc::Rc;

use self::redirects::Pending;
pub use self::words::unescape;
use crate::syntax::{Expansion, Node, Part, Word};
use crate::{Error, MAX_BYTES, MAX_DEPTH, Result, UNKNOWN};

/// The characters that end a word.
const BREAKS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];
/// The words that end a list of commands.
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
const OPENERS: [&str; 8] = ["{", "if", "while", "until", "for", "select", "case", "[["];

/// `depth` is how deeply this text is nested in other commands.
pub fn parse(text: &str, depth: usize) -> Result<Node> {
    if text.len() > MAX_BYTES {
        return Err(Error::TooLong);
    } else if text.contains(UNKNOWN) {
        return Err(Error::Syntax("text with no NUL"));
    }
    let mut parser = Parser::new(text, depth);
    let all = parser.list()?;
    if parser.rest.is_empty() { Ok(all) } else { Err(Error::Syntax("a command")) }
}

fn number(sum: Word) -> Node {
    Node::Test(vec![vec![Part::Expansion(Expansion::Number(sum), true)]])
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    /// The here-documents that start on the next line.
    pending: Vec<Pending>,
    in_substitution: bool,
}

impl<'a> Parser<'a> {
    fn new(rest: &'a str, depth: usize) -> Self {
        Self { rest, depth, pending: Vec::new(), in_substitution: false }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.depth += 1;
        let inner = read(self);
        self.depth -= 1;
        inner
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn eat_any(&mut self, texts: &[&'static str]) -> Option<&'static str> {
        texts.iter().copied().find(|text| self.eat(text))
    }

    fn expect(&mut self, text: &'static str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(Error::Syntax(text)) }
    }

    /// Passes blanks, and a comment.
    fn blanks(&mut self) {
        while self.eat_any(&[" ", "\t", "\\\n"]).is_some() {}
        if self.rest.starts_with('#') {
            self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
        }
    }

    /// Passes line breaks too, with the here-documents that follow them.
    fn lines(&mut self) -> Result<()> {
        self.blanks();
        while self.eat("\n") {
            self.documents()?;
            self.blanks();
        }
        Ok(())
    }

    /// The next word as it is written, which is how reserved words are known.
    fn keyword(&mut self) -> &'a str {
        self.blanks();
        let word = &self.rest[..self.rest.find(BREAKS).unwrap_or(self.rest.len())];
        word.strip_suffix('\\').unwrap_or(word)
    }

    fn eat_keyword(&mut self, word: &str) -> bool {
        self.keyword() == word && self.eat(word)
    }

    fn expect_keyword(&mut self, word: &'static str) -> Result<()> {
        if self.eat_keyword(word) { Ok(()) } else { Err(Error::Syntax(word)) }
    }

    fn ends_branch(&self) -> bool {
        self.rest.starts_with(";;") || self.rest.starts_with(";&")
    }

    fn list(&mut self) -> Result<Node> {
        self.nested(|this| {
            let mut all = Vec::new();
            loop {
                this.lines()?;
                let is_over = this.rest.is_empty() || this.rest.starts_with(')');
                if is_over || this.ends_branch() || CLOSERS.contains(&this.keyword()) {
                    return Ok(Node::Sequence(all));
                }
                let chain = this.chain()?;
                let is_apart = this.eat("&");
                all.push(if is_apart { Node::Apart(chain.into()) } else { chain });
                if !is_apart
                    && !this.rest.starts_with('\n')
                    && (this.ends_branch() || !this.eat(";"))
                {
                    return Ok(Node::Sequence(all));
                }
            }
        })
    }

    fn list_until(&mut self, closer: &'static str) -> Result<Node> {
        let list = self.list()?;
        if closer == ")" { self.expect(closer) } else { self.expect_keyword(closer) }.map(|()| list)
    }

    fn chain(&mut self) -> Result<Node> {
        let (first, mut others) = (self.pipeline()?, Vec::new());
        while let Some(operator) = self.eat_any(&["&&", "||"]) {
            self.lines()?;
            others.push((operator == "&&", self.pipeline()?));
        }
        Ok(if others.is_empty() { first } else { Node::Chain(first.into(), others) })
    }

    fn pipeline(&mut self) -> Result<Node> {
        let mut is_negated = false;
        loop {
            if self.eat_keyword("!") {
                is_negated = !is_negated;
            } else if self.eat_keyword("time") {
                self.eat_keyword("-p");
                self.eat_keyword("--");
            } else {
                break;
            }
        }
        let mut all = vec![self.command()?];
        while !self.rest.starts_with("||") && self.eat_any(&["|&", "|"]).is_some() {
            self.lines()?;
            all.push(self.command()?);
        }
        let node = if all.len() == 1 { all.remove(0) } else { Node::Pipeline(all) };
        Ok(if is_negated { Node::Not(node.into()) } else { node })
    }

    /// With the blanks after it.
    fn command(&mut self) -> Result<Node> {
        let mut redirects = Vec::new();
        let node = match self.compound()? {
            Some(node) => {
                while let Some(redirect) = self.redirect()? {
                    redirects.push(redirect);
                }
                node
            }
            None => {
                let (mut words, start) = (Vec::new(), self.rest.len());
                loop {
                    if let Some(redirect) = self.redirect()? {
                        redirects.push(redirect);
                    } else if let Some(word) = self.word()? {
                        words.push(word);
                    } else {
                        break;
                    }
                }
                if let ([word], true) = (&words[..], self.rest.starts_with('(')) {
                    let [Part::Bare(name)] = &word[..] else { return Err(Error::Syntax("a name")) };
                    return self.function(name);
                } else if self.rest.len() == start {
                    return Err(Error::Syntax("a command"));
                }
                Node::Simple(words)
            }
        };
        Ok(if redirects.is_empty() { node } else { Node::Redirected(node.into(), redirects) })
    }

    fn compound(&mut self) -> Result<Option<Node>> {
        let keyword = self.keyword();
        if let Some(sum) = self.arithmetic()? {
            return Ok(Some(number(sum)));
        } else if self.eat("(") {
            return Ok(Some(Node::Apart(self.list_until(")")?.into())));
        } else if !OPENERS.contains(&keyword) && !["function", "coproc"].contains(&keyword) {
            return Ok(None);
        }
        self.eat(keyword);
        Ok(Some(match keyword {
            "{" => self.list_until("}")?,
            "if" => self.conditional()?,
            "while" | "until" => {
                Node::Loop(Node::Sequence(vec![self.list()?, self.body()?]).into())
            }
            "for" | "select" => self.iteration()?,
            "case" => self.case()?,
            "[[" => self.test()?,
            "function" => {
                let name = self.keyword();
                self.eat(name);
                self.function(name)?
            }
            _ => {
                let (name, before) = (self.keyword(), self.rest);
                self.eat(name);
                if OPENERS.contains(&name)
                    || !(OPENERS.contains(&self.keyword()) || self.rest.starts_with('('))
                {
                    self.rest = before;
                }
                Node::Apart(self.nested(Self::command)?.into())
            }
        }))
    }

    fn function(&mut self, name: &str) -> Result<Node> {
        self.blanks();
        let inside = self.rest.strip_prefix('(').map(|it| it.trim_start_matches([' ', '\t']));
        self.rest = inside.and_then(|it| it.strip_prefix(')')).unwrap_or(self.rest);
        self.lines()?;
        if !OPENERS.contains(&self.keyword()) && !self.rest.starts_with('(') {
            return Err(Error::Syntax("a function's body"));
        }
        Ok(Node::Function(name.into(), Rc::new(self.nested(Self::command)?)))
    }

    fn conditional(&mut self) -> Result<Node> {
        let mut branches = vec![(self.list_until("then")?, self.list()?)];
        while self.eat_keyword("elif") {
            branches.push((self.list_until("then")?, self.list()?));
        }
        if self.eat_keyword("else") {
            branches.push((Node::Sequence(Vec::new()), self.list()?));
        }
        self.expect_keyword("fi").map(|()| Node::Choice(branches))
    }

    fn body(&mut self) -> Result<Node> {
        self.blanks();
        self.eat(";");
        self.lines()?;
        if self.eat_keyword("{") {
            return self.list_until("}");
        }
        self.expect_keyword("do")?;
        self.list_until("done")
    }

    fn iteration(&mut self) -> Result<Node> {
        let name = self.keyword();
        if let Some(sums) = self.arithmetic()? {
            return Ok(Node::Loop(Node::Sequence(vec![number(sums), self.body()?]).into()));
        }
        self.eat(name);
        self.lines()?;
        let all = Expansion::Variable("@".into(), "", Word::new());
        let words = if self.eat_keyword("in") {
            self.words()?
        } else {
            vec![vec![Part::Expansion(all, true)]]
        };
        Ok(Node::For(name.into(), words, self.body()?.into()))
    }

    fn words(&mut self) -> Result<Vec<Word>> {
        std::iter::from_fn(|| self.word().transpose()).collect()
    }

    fn case(&mut self) -> Result<Node> {
        let (mut patterns, mut branches) = (vec![self.needed_word()?], Vec::new());
        self.lines()?;
        self.expect_keyword("in")?;
        self.lines()?;
        while !self.eat_keyword("esac") {
            self.eat("(");
            loop {
                patterns.push(self.needed_word()?);
                self.blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")")?;
            branches.push((Node::Test(std::mem::take(&mut patterns)), self.list()?));
            if self.eat_any(&[";;&", ";;", ";&"]).is_none() && self.keyword() != "esac" {
                return Err(Error::Syntax("esac"));
            }
            self.lines()?;
        }
        Ok(Node::Sequence(vec![Node::Test(patterns), Node::Choice(branches)]))
    }

    /// Only the words of `[[ ]]` matter, and not how its operators join them.
    fn test(&mut self) -> Result<Node> {
        let mut words = Vec::new();
        loop {
            self.lines()?;
            if self.eat_keyword("]]") {
                return Ok(Node::Test(words));
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else {
                self.eat_any(&["&", "|", "(", ")", "<", ">", ";"]).ok_or(Error::Syntax("]]"))?;
                // In a regular expression, this starts no comment.
                while self.eat("#") {}
            }
        }
    }
}
