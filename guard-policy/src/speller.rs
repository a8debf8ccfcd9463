//! Spells a pattern's literal start in every way that links allow.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::pattern::{PathPattern, Root, Segment};
use crate::{Context, Variable};

/// The spellings of a literal path, or of all a variable's, each as steps down from `/`.
pub(crate) type Spellings = Rc<[Vec<Segment>]>;

/// Asks a context for spellings, and remembers them because each costs system calls.
pub(crate) struct Speller<'a> {
    pub context: &'a Context<'a>,
    known: FxHashMap<OsString, Spellings>,
    values: FxHashMap<Variable, Vec<PathBuf>>,
}

impl<'a> Speller<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, known: FxHashMap::default(), values: FxHashMap::default() }
    }

    /// Splits a pattern into the spellings of its literal leading part, and the steps after it.
    pub fn split<'p>(&mut self, pattern: &'p PathPattern) -> (Spellings, &'p [Segment]) {
        let (mut lead, mut rest) = (PathBuf::new(), pattern.steps.as_slice());
        // Other runs work in the folders above this one's, and may have left links there.
        let follows_links = pattern.root != Root::Variable(Variable::Parents);
        while follows_links && let [Segment::Name(name), after @ ..] = rest {
            // These names come from the policy's text, so nothing is lost.
            lead.push(&*String::from_utf8_lossy(name));
            rest = after;
        }
        let beneath = |folder: &Path| match lead.as_os_str().is_empty() {
            true => folder.components().collect(),
            false => folder.components().as_path().join(&lead),
        };
        let spellings = match &pattern.root {
            Root::Top => self.spell(beneath(Path::new("/"))),
            Root::Home => self.spell(beneath(self.context.home)),
            Root::Workspace => {
                let all = [self.context.workspace.to_owned()]
                    .into_iter()
                    .chain(self.context.machine.worktrees());
                all.flat_map(|folder| self.spell(beneath(&folder)).to_vec()).collect()
            }
            Root::Variable(variable) => {
                let machine = self.context.machine;
                let values = self.values.entry(variable.clone());
                let values = values.or_insert_with_key(|variable| machine.paths(variable)).clone();
                let values = values.iter().filter(|value| value.has_root());
                values.flat_map(|value| self.spell(beneath(value)).to_vec()).collect()
            }
        };
        (spellings, rest)
    }

    /// The spellings of a literal path.
    pub fn spell(&mut self, path: PathBuf) -> Spellings {
        let spellings = self.known.entry(path.into()).or_insert_with_key(|path| {
            let path = Path::new(path);
            let mut all = vec![steps(path)];
            for other in (self.context.spellings)(path)
                .iter()
                .filter(|it| it.as_os_str() != path.as_os_str())
            {
                all.push(steps(other));
            }
            all.into()
        });
        Rc::clone(spellings)
    }
}

/// A `..` is kept as a name that no request holds: only the file system knows where it leads.
fn steps(path: &Path) -> Vec<Segment> {
    path.components()
        .filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir))
        .map(|part| Segment::Name(part.as_os_str().as_encoded_bytes().into()))
        .collect()
}
