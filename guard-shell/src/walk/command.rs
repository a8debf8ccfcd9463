//! One command with its arguments: a function, a builtin or a program, and all that it starts.

use super::expand::PIPE;
use super::world::{End, World};
use super::{NODES_A_LEVEL, Walker, is_stream};
use crate::parse::parse;
use crate::programs::{self, Start, Use};
use crate::syntax::{Part, Word, name_length};
use crate::{Effect, MAX_DEPTH, Result, UNKNOWN, Usage};

/// The builtins whose arguments can be assignments.
const DECLARING: [&str; 5] = ["export", "local", "declare", "typeset", "readonly"];

/// The variable that a word assigns to, and what follows its name.
fn assigned(word: &Word) -> Option<(&str, &str)> {
    let Some(Part::Bare(text)) = word.first() else { return None };
    let (name, rest) = text.split_at(name_length(text));
    let closes =
        |part: &Part| matches!(part, Part::Bare(it) if it.contains("]=") || it.contains("]+="));
    let is_item = rest.starts_with('[') && word.iter().any(closes);
    (!name.is_empty() && (rest.starts_with('=') || rest.starts_with("+=") || is_item))
        .then_some((name, rest))
}

impl Walker<'_> {
    pub(super) fn simple(&mut self, words: &[Word], mut world: World, input: &str) -> Result<End> {
        let (assignments, words) =
            words.split_at(words.iter().take_while(|it| assigned(it).is_some()).count());
        if let Some([Part::Bare(name)]) = words.first().map(Vec::as_slice)
            && DECLARING.contains(&name.as_str())
        {
            words[1..]
                .iter()
                .chain(assignments)
                .try_for_each(|word| self.assign(word, &mut world))?;
            let is_local = !["export", "readonly"].contains(&name.as_str());
            self.locals.extend(
                words.iter().filter_map(assigned).filter(|_| is_local).map(|it| it.0.to_owned()),
            );
            return Ok(End::either(vec![world], ""));
        }
        let words = self.fields(words, &mut world)?;
        let before = world.clone();
        assignments.iter().try_for_each(|word| self.assign(word, &mut world))?;
        let Some((name, args)) = words.split_first() else {
            return Ok(End::either(vec![world], ""));
        };
        let mut end = match self.call(name, args, world.clone(), input)? {
            Some(end) => end,
            None => self.command(&words, world, input)?,
        };
        // What is assigned before a command holds only for it.
        for (name, _) in assignments.iter().filter_map(assigned) {
            for world in end.passed.iter_mut().chain(&mut end.failed) {
                world.restore(name, &before);
            }
        }
        Ok(end)
    }

    fn assign(&mut self, word: &Word, world: &mut World) -> Result<()> {
        let values = match word.last() {
            Some(Part::Array(items)) if word.len() == 2 => self.fields(items, world)?,
            _ => vec![self.text(word, world)?.split_once('=').map_or("", |it| it.1).to_owned()],
        };
        let Some((name, operator)) = assigned(word) else { return Ok(()) };
        let earlier = self.variable(name, world).unwrap_or_default();
        match (operator.chars().next(), word.last()) {
            (Some('='), _) => world.set(name, values),
            (Some('+'), Some(Part::Array(_))) => world.set(name, [&earlier[..], &values].concat()),
            (Some('+'), _) => world.set(name, [earlier.concat() + &values.concat()]),
            _ => world.forget(name),
        }
        self.spend(if operator.starts_with('+') {
            earlier.iter().map(|it| it.len() + 24).sum()
        } else {
            0
        })
    }

    /// Runs a function, if there is one of this name. One that calls itself is followed once.
    pub(super) fn call(
        &mut self,
        name: &str,
        args: &[String],
        world: World,
        input: &str,
    ) -> Result<Option<End>> {
        let Some(function) = self.functions.get_mut(name) else { return Ok(None) };
        if std::mem::replace(&mut function.is_running, true) {
            return Ok(Some(End::either(vec![world], UNKNOWN)));
        }
        function.is_called = true;
        let (body, mut inner) = (function.body.clone(), world.clone());
        inner.set("@", args);
        let outer = std::mem::replace(&mut self.locals, vec!["@".into()]);
        let end = self.run(&body, vec![inner], input)?;
        self.functions.entry(name.into()).and_modify(|it| it.is_running = false);
        // Its definition may be in a branch that is not taken.
        self.note(Effect::Exec([&[name.to_owned()], args].concat()), &world, true);
        let mut worlds =
            Some(end.worlds()).filter(|it| !it.is_empty()).unwrap_or(vec![world.clone()]);
        for name in std::mem::replace(&mut self.locals, outer) {
            worlds.iter_mut().for_each(|it| it.restore(&name, &world));
        }
        Ok(Some(End::either(worlds, end.output)))
    }

    /// A builtin or a program.
    pub(super) fn command(&mut self, words: &[String], world: World, input: &str) -> Result<End> {
        match self.deeper(|this| this.builtin(words, world.clone(), input))? {
            Some(end) => {
                if !words.is_empty() {
                    self.note(Effect::Exec(words.to_vec()), &world, true);
                }
                Ok(end)
            }
            None => Ok(End::either(vec![world.clone()], self.program(words, &world, input)?)),
        }
    }

    /// Returns what it prints.
    pub(super) fn program(
        &mut self,
        words: &[String],
        world: &World,
        input: &str,
    ) -> Result<String> {
        let Some((called, args)) = words.split_first() else { return Ok(String::new()) };
        self.spend(words.iter().map(|it| it.len() + 24).sum::<usize>() + input.len())?;
        self.note(Effect::Exec(words.to_vec()), world, false);
        let name = called.rsplit('/').next().unwrap_or_default();
        let starts = programs::starts(name, args, input);
        if starts.is_empty() || name == "find" {
            self.uses(called, name, args, world, input);
        }
        let mut output = programs::output(name, args, input, &world.here());
        self.made.extend((name == "mktemp").then(|| world.folder.join(output.trim_end())));
        for Start { what, folder, variables, keeps_input, is_guess } in starts {
            let mut inner = world.clone();
            inner.enter(folder.as_deref().unwrap_or("."));
            variables.into_iter().for_each(|(name, value)| inner.set(&name, [value]));
            let input = if keeps_input { input } else { "" };
            let was_guessing = self.is_guessing;
            self.is_guessing |= is_guess;
            let printed = self.deeper(|this| match what {
                programs::What::Program(words) => this.program(&words, &inner, input),
                programs::What::File(path) => {
                    this.script_file(&path, inner, input).map(|it| it.output)
                }
                programs::What::Script(text, arguments) => {
                    inner.set("0", &arguments[..arguments.len().min(1)]);
                    inner.set("@", arguments.get(1..).unwrap_or_default());
                    inner.set("IFS", [" \t\n".into()]);
                    this.script(&text, inner, input).map(|it| it.output)
                }
            })?;
            self.is_guessing = was_guessing;
            output = if is_guess { output } else { printed };
        }
        Ok(output)
    }

    fn uses(&mut self, called: &str, name: &str, args: &[String], world: &World, input: &str) {
        for it in programs::uses(name, args, input, &world.folder) {
            match it {
                Use::Sure(usage, path) => {
                    let folder = world.folder.join(&path);
                    self.made.extend(
                        folder
                            .ancestors()
                            .take(if name == "mkdir" { MAX_DEPTH } else { 0 })
                            .map(Into::into),
                    );
                    self.file(&path, usage, Some(called), world, false);
                }
                Use::Named(path) => self.file(&path, Usage::Read, Some(called), world, true),
                Use::Url(url) => self.note(Effect::Connect(url), world, false),
            }
        }
    }

    /// Commands that are given as text.
    pub(super) fn script(&mut self, text: &str, world: World, input: &str) -> Result<End> {
        self.spend(text.len() * 8)?;
        if text.contains(UNKNOWN) {
            self.note(Effect::Hidden(text.into()), &world, false);
            return Ok(End::either(vec![world], UNKNOWN));
        }
        self.run(&parse(text, self.depth / NODES_A_LEVEL)?, vec![world], input)
    }

    /// What a script on the disk does is not followed.
    pub(super) fn script_file(&mut self, path: &str, world: World, input: &str) -> Result<End> {
        if is_stream(path) {
            return self.script(
                &if path == PIPE { UNKNOWN.into() } else { input.to_owned() },
                world,
                "",
            );
        }
        self.file(path, Usage::Read, None, &world, false);
        Ok(End::either(vec![world], UNKNOWN))
    }
}
