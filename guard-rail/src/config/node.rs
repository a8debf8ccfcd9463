//! Reads a configuration by the shape that is expected of it, with errors at the right place.

use serde_json::{Number, Value};

use crate::{Error, Step};

#[derive(Clone)]
pub struct Node<'a> {
    pub value: &'a Value,
    path: Vec<Step>,
}

impl<'a> Node<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { value, path: Vec::new() }
    }

    fn to(&self, step: Step, value: &'a Value) -> Self {
        Self { value, path: self.path.iter().cloned().chain([step]).collect() }
    }

    pub fn blame(&self, error: Error) -> Error {
        Error { path: self.path.clone(), ..error }
    }

    pub fn error(&self, message: impl ToString) -> Error {
        self.blame(Error::new(message))
    }

    /// Checks that it is a mapping with no other keys.
    pub fn only(&self, keys: &[&str]) -> Result<&Self, Error> {
        let Some(entries) = self.value.as_object() else {
            return Err(self
                .error("expected a mapping")
                .help(format!("its keys are `{}`", keys.join("`, `"))));
        };
        match entries.keys().find(|key| !keys.contains(&key.as_str())) {
            Some(key) => {
                Err(self.key_error(key, format!("unknown key `{key}`")).suggest(key, keys))
            }
            None => Ok(self),
        }
    }

    pub fn key_error(&self, key: &str, message: impl ToString) -> Error {
        self.to(Step::Key(key.to_owned()), self.value).error(message)
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        self.value.get(key).map(|value| self.to(Step::Value(key.to_owned()), value))
    }

    pub fn require(&self, key: &str, example: &str) -> Result<Self, Error> {
        let missing = || {
            self.error(format!("`{key}` is missing"))
                .help(format!("add it, as in `{key}: {example}`"))
        };
        self.get(key).ok_or_else(missing)
    }

    /// Reads the value of a key that may be absent.
    pub fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// Reads each item of a list, which may not be empty. One value stands for a list of one.
    pub fn each<T>(
        &self,
        mut read: impl FnMut(&Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        match self.value {
            Value::Array(items) if items.is_empty() => Err(self.error("this list is empty")),
            Value::Array(items) => {
                (0..).zip(items).map(|(index, it)| read(&self.to(Step::Index(index), it))).collect()
            }
            _ => Ok(vec![read(self)?]),
        }
    }

    pub fn text_or_empty(&self) -> Result<String, Error> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(self.value.to_string()),
            Value::Null => Err(self.error("a value is missing here")),
            _ => Err(self.error("expected text").help("quote it if it starts with `[` or `{`")),
        }
    }

    pub fn text(&self) -> Result<String, Error> {
        Some(self.text_or_empty()?)
            .filter(|it| !it.trim().is_empty())
            .ok_or_else(|| self.error("this is empty"))
    }

    pub fn texts(&self) -> Result<Vec<String>, Error> {
        self.each(Self::text)
    }

    pub fn number(&self) -> Result<Number, Error> {
        self.text()?.trim_start_matches('+').parse().map_err(|_| self.error("expected a number"))
    }

    /// In any letter case, and with `-` or `_`.
    pub fn choice<T: Copy>(&self, what: &str, choices: &[(&str, T)]) -> Result<T, Error> {
        let word = self.text()?;
        let plain = |it: &str| it.to_lowercase().replace('-', "_");
        let found = choices.iter().find(|it| plain(it.0) == plain(&word)).map(|it| it.1);
        let names: Vec<&str> = choices.iter().map(|it| it.0).collect();
        found.ok_or_else(|| self.error(format!("`{word}` is not {what}")).suggest(&word, &names))
    }
}
