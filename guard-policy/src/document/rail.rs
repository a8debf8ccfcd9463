//! A policy's rails. What they say is the rail library's business, so they are kept as data.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::cursor::Cursor;
use super::load::Loader;
use super::source::Source;
use super::yaml::Node;
use crate::error::{Error, Flaw};
use crate::limits::RAILS;

/// One item of `rails`.
#[derive(Clone)]
pub struct Rail {
    /// A later rail with the same id replaces it.
    pub id: String,
    /// All that it says.
    pub value: Value,
    /// Where the paths in it start from.
    pub folder: PathBuf,
    source: Arc<Source>,
    node: Arc<Node>,
}

/// One step into a [`Rail`].
#[derive(Clone, Copy)]
pub enum Step<'a> {
    /// To an item of a list.
    Index(usize),
    /// To the value of a key.
    Value(&'a str),
    /// To a key itself.
    Key(&'a str),
}

impl fmt::Debug for Rail {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl Rail {
    /// An error that underlines a part of it in its file.
    pub fn error<'a>(
        &self,
        path: impl IntoIterator<Item = Step<'a>>,
        message: &str,
        help: Option<&str>,
    ) -> Error {
        let at = path.into_iter().fold(Cursor::new(&self.source, &self.node), |at, step| {
            let next = match step {
                Step::Index(index) => at.items().get(index).copied(),
                Step::Value(key) => at.entry(key).map(|it| it.1),
                Step::Key(key) => at.entry(key).map(|it| it.0),
            };
            next.unwrap_or(at)
        });
        at.error(help.into_iter().fold(Flaw::new(message), Flaw::help))
    }
}

impl Loader {
    /// Reads the rails of one file.
    pub(super) fn parse_rails(
        &self,
        items: &[Cursor],
        source: &Source,
        folder: PathBuf,
    ) -> Result<Vec<Rail>, Error> {
        let Some(first) = items.first() else { return Ok(Vec::new()) };
        if self.rails.len() + items.len() > RAILS {
            return Err(first.error(Flaw::new(format!("a policy may hold at most {RAILS} rails"))));
        }
        let (source, mut rails) = (Arc::new(source.clone()), Vec::<Rail>::new());
        for item in items {
            let lacking = || {
                item.error(
                    Flaw::new("a rail is a mapping with an `id`")
                        .help("add one, as in `id: secrets`"),
                )
            };
            let at = item.entry("id").ok_or_else(lacking)?.1;
            let id = at.text()?.to_owned();
            if rails.iter().any(|earlier| earlier.id == id) {
                return Err(
                    at.error(Flaw::new(format!("two rails have the id `{id}`")).help("rename one"))
                );
            }
            let (folder, source, node) =
                (folder.clone(), source.clone(), item.node().clone().into());
            rails.push(Rail { id, value: item.to_json()?, folder, source, node });
        }
        Ok(rails)
    }
}
