//! Turns words into arguments, as far as their values are known.

use std::rc::Rc;

use super::Walker;
use super::braces::{Atom, atoms};
use super::patterns::{plain, replace, trim};
use super::world::World;
use crate::syntax::{Expansion, Node, Part, Word, name_length};
use crate::{Result, SOME, UNKNOWN};

/// What stands for `<(...)`.
pub const PIPE: &str = "/dev/fd/63";
/// The shell's own variables that hold a number or a plain name.
const NUMBERS: &str =
    "? $ ! # - RANDOM SRANDOM SECONDS LINENO UID EUID PPID BASHPID EPOCHSECONDS HOSTNAME";

/// The arguments that one word has made so far. The last may still grow.
#[derive(Default)]
struct Fields {
    done: Vec<Vec<(char, bool)>>,
    last: Option<Vec<(char, bool)>>,
}

impl Fields {
    fn push(&mut self, text: &str, is_bare: bool) {
        self.last.get_or_insert_default().extend(text.chars().map(|it| (it, is_bare)));
    }

    fn cut(&mut self) {
        self.done.extend(self.last.take());
    }

    fn push_split(&mut self, text: &str, separators: &str) {
        // Twice the mark shows that it may be several arguments.
        if text == UNKNOWN.to_string() && self.last.is_none() {
            self.push(text, false);
        }
        for next in text.chars() {
            match separators.contains(next) && next != UNKNOWN {
                true => self.cut(),
                false => self.last.get_or_insert_default().push((next, true)),
            }
        }
    }
}

/// The command in a word that is only `<(...)` or `>(...)`.
pub fn lone_pipe(word: &Word) -> Option<&Node> {
    if let [Part::Expansion(Expansion::Pipe(node), _)] = &word[..] { Some(node) } else { None }
}

impl Walker<'_> {
    /// The arguments that words become.
    pub(super) fn fields(&mut self, words: &[Word], world: &mut World) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for word in words {
            for choice in self.alternatives(word)? {
                for field in self.expand(&choice, world, true)? {
                    all.extend(self.matching(&field, &world.folder)?);
                }
            }
        }
        Ok(all)
    }

    /// A word's value where it is not split, as in an assignment.
    pub(super) fn text(&mut self, word: &[Part], world: &mut World) -> Result<String> {
        if let [Part::Quoted(text)] = word {
            return self.spend(text.len()).map(|()| text.clone());
        }
        Ok(plain(&self.expand(&atoms(word), world, false)?.concat()))
    }

    fn expand(
        &mut self,
        word: &[Atom],
        world: &mut World,
        splits: bool,
    ) -> Result<Vec<Vec<(char, bool)>>> {
        self.spend(word.len())?;
        let (mut fields, mut rest) = (Fields::default(), word);
        let start: String = word.iter().map_while(Atom::bare).collect();
        let name = name_length(&start);
        let tilde = if name > 0 && start[name..].starts_with('=') { name + 1 } else { 0 };
        if let Some(after) = start[tilde..].strip_prefix('~')
            && (after.contains('/') || start.chars().count() == word.len())
        {
            let user = after.split('/').next().unwrap_or_default();
            fields.push(&start[..tilde], true);
            fields.push(&self.home_of(user, world), false);
            rest = &word[tilde + 1 + user.chars().count()..];
        }
        for atom in rest {
            match atom {
                Atom::Bare(next) => fields.last.get_or_insert_default().push((*next, true)),
                Atom::Part(Part::Bare(text) | Part::Quoted(text)) => {
                    self.spend(text.len())?;
                    fields.push(text, false);
                }
                Atom::Part(Part::Array(words)) => {
                    fields.push(&self.fields(words, world)?.join(" "), false)
                }
                Atom::Part(Part::Expansion(expansion, is_quoted)) => {
                    let values = self.deeper(|this| this.values(expansion, world))?;
                    let separators = world.get("IFS").map_or(" \t\n".into(), |it| it.concat());
                    for (index, value) in values.iter().enumerate() {
                        self.spend(value.len() * 8 + 8)?;
                        match (index, splits) {
                            (0, _) => {}
                            (_, true) => fields.cut(),
                            (_, false) => fields.push(" ", false),
                        }
                        match splits && !is_quoted {
                            true => fields.push_split(value, &separators),
                            false => fields.push(value, false),
                        }
                    }
                }
            }
        }
        fields.cut();
        Ok(fields.done)
    }

    fn home_of(&self, user: &str, world: &World) -> String {
        let value = |name| self.variable(name, world).map(|it| it.concat());
        let name = match user {
            "+" => "PWD",
            "-" => "OLDPWD",
            _ if user.is_empty() || value("USER").is_some_and(|it| it == user) => "HOME",
            _ => return format!("{UNKNOWN}~{user}"),
        };
        value(name).unwrap_or(UNKNOWN.into())
    }

    /// Nothing if neither the command nor the environment sets it.
    pub(super) fn variable(&self, name: &str, world: &World) -> Option<Rc<[String]>> {
        let one = |text: String| Some(Rc::from([text]));
        match (name, name.parse::<usize>()) {
            ("PWD", _) => one(world.here()),
            ("@" | "*", _) => world.get("@").or(Some(Rc::from([]))),
            (_, Ok(number @ 1..)) => {
                let all = world.get("@").unwrap_or_default();
                let unknown = all.last().filter(|it| it.starts_with(UNKNOWN));
                one(all.get(number - 1).or(unknown).cloned().unwrap_or_default())
            }
            _ if NUMBERS.split(' ').any(|it| it == name) => one(SOME.into()),
            _ => world.get(name).or_else(|| one((self.environment)(name)?)),
        }
    }

    fn values(&mut self, expansion: &Expansion, world: &mut World) -> Result<Vec<String>> {
        let one = |text: &str| Ok(vec![text.to_owned()]);
        match expansion {
            Expansion::Number(word) => {
                let text = self.text(word, world)?;
                self.count(&text, world);
                one(&SOME.to_string())
            }
            Expansion::Other(word) => {
                self.text(word, world).and_then(|_| one(&UNKNOWN.to_string()))
            }
            Expansion::Pipe(node) => {
                self.run(node, vec![world.clone()], &UNKNOWN.to_string()).and_then(|_| one(PIPE))
            }
            Expansion::Output(node) => {
                one(self.run(node, vec![world.clone()], "")?.output.trim_end_matches('\n'))
            }
            Expansion::Variable(written, operator, word) => {
                let name = written.split('[').next().unwrap_or_default();
                let known = self.variable(name, world);
                let values = match (&known, written.trim_end_matches(']').chars().last()) {
                    (None, _) => vec![UNKNOWN.into()],
                    (Some(all), Some('@')) => all.to_vec(),
                    (Some(all), Some('*')) => vec![all.join(" ")],
                    (Some(all), _) => {
                        let index = written.split(['[', ']']).nth(1).and_then(|it| it.parse().ok());
                        vec![all.get(index.unwrap_or(0)).cloned().unwrap_or(if index.is_some() {
                            UNKNOWN.into()
                        } else {
                            String::new()
                        })]
                    }
                };
                let other = self.expand(&atoms(word), world, false)?.concat();
                let is_unset = known.is_none() || values.iter().all(String::is_empty);
                match operator.chars().last() {
                    Some('#' | '%') => {
                        Ok(values.iter().map(|it| trim(it, operator, &other)).collect())
                    }
                    Some('/') => {
                        Ok(values.iter().map(|it| replace(it, operator, &other)).collect())
                    }
                    Some('=') if is_unset => {
                        world.set(name, [plain(&other)]);
                        one(&plain(&other))
                    }
                    Some('-') if is_unset => one(&plain(&other)),
                    Some('+') => one(&if is_unset { String::new() } else { plain(&other) }),
                    _ => Ok(values),
                }
            }
        }
    }

    /// Makes numbers of the variables that arithmetic may assign to.
    pub(super) fn count(&mut self, sum: &str, world: &mut World) {
        let assigns = sum.contains("++") || sum.contains("--") || sum.contains('=');
        for name in sum.split(|it: char| !it.is_ascii_alphanumeric() && it != '_') {
            if assigns && crate::syntax::is_name(name) {
                world.set(name, [SOME.into()]);
            }
        }
    }
}
