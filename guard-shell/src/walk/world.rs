//! The states that the shell may be in at one point of a command.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::rc::Rc;

use crate::UNKNOWN;

/// Beyond this many states, what they disagree on becomes unknown.
const MAX_WORLDS: usize = 6;
const LONGEST_PATH: usize = 4096;

#[derive(Clone)]
pub struct World {
    pub folder: Rc<Path>,
    /// Whether a `cd` has left that folder for an unknown one.
    pub is_lost: bool,
    /// Whether only a failure leads here, while another state goes on.
    pub is_unlikely: bool,
    /// Each is a list. `@` holds the arguments.
    variables: Rc<BTreeMap<String, Rc<[String]>>>,
}

impl World {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), is_lost: false, is_unlikely: false, variables: Rc::default() }
    }

    pub fn get(&self, name: &str) -> Option<Rc<[String]>> {
        self.variables.get(name).cloned()
    }

    pub fn set(&mut self, name: &str, values: impl Into<Rc<[String]>>) {
        Rc::make_mut(&mut self.variables).insert(name.into(), values.into());
    }

    pub fn forget(&mut self, name: &str) {
        self.set(name, [UNKNOWN.into()]);
    }

    /// Gives a variable the value that it has in another state.
    pub fn restore(&mut self, name: &str, from: &Self) {
        match from.get(name) {
            Some(values) => self.set(name, values),
            None => drop(Rc::make_mut(&mut self.variables).remove(name)),
        }
    }

    /// As `cd` does, it takes `..` off the path and follows no link for that.
    pub fn enter(&mut self, path: &str) {
        if path.contains(UNKNOWN) || path.len() + self.folder.as_os_str().len() > LONGEST_PATH {
            self.is_lost = true;
            return;
        }
        let mut folder = self.folder.to_path_buf();
        for part in Path::new(path).components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(folder.pop()),
                _ => folder.push(part),
            }
        }
        self.folder = folder.into();
        self.is_lost &= !path.starts_with('/');
    }

    /// The folder, as `pwd` prints it.
    pub fn here(&self) -> String {
        if self.is_lost { UNKNOWN.into() } else { self.folder.to_string_lossy().into() }
    }

    fn merged(mut self, other: Self) -> Self {
        self.is_unlikely &= other.is_unlikely;
        self.is_lost |= other.is_lost || self.folder != other.folder;
        for name in self.variables.clone().keys().chain(other.variables.keys()) {
            if self.get(name) != other.get(name) {
                self.forget(name);
            }
        }
        self
    }
}

pub fn join(mut worlds: Vec<World>, more: Vec<World>) -> Vec<World> {
    for world in more {
        let is_same = |it: &&mut World| {
            (&it.folder, it.is_lost, &it.variables)
                == (&world.folder, world.is_lost, &world.variables)
        };
        match worlds.iter_mut().find(is_same) {
            Some(same) => same.is_unlikely &= world.is_unlikely,
            None => worlds.push(world),
        }
    }
    if worlds.len() <= MAX_WORLDS {
        return worlds;
    }
    let mut by_folder: Vec<World> = Vec::new();
    for world in worlds {
        let alike = by_folder.iter().position(|it| it.folder == world.folder);
        match alike.or((by_folder.len() == MAX_WORLDS).then_some(0)) {
            Some(at) => by_folder[at] = by_folder[at].clone().merged(world),
            None => by_folder.push(world),
        }
    }
    by_folder
}

/// How a command may end. After `exit` it does so in no state.
#[derive(Default)]
pub struct End {
    pub passed: Vec<World>,
    pub failed: Vec<World>,
    /// What it prints.
    pub output: String,
}

impl End {
    pub fn either(worlds: Vec<World>, output: impl Into<String>) -> Self {
        Self { passed: worlds.clone(), failed: worlds, output: output.into() }
    }

    pub fn worlds(&self) -> Vec<World> {
        join(self.passed.clone(), self.failed.clone())
    }

    /// It ends in one of the two ways.
    pub fn or(self, other: Self) -> Self {
        let is_unreached = self.passed.is_empty() && self.failed.is_empty();
        let output =
            if is_unreached || self.output == other.output { other.output } else { UNKNOWN.into() };
        Self {
            passed: join(self.passed, other.passed),
            failed: join(self.failed, other.failed),
            output,
        }
    }
}
