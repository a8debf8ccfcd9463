//! Folds the paths that a run used into a few patterns that allow little more.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use guard_policy::escape;

use super::Programs;

/// A folder stands for its entries once this many of them are used, or all.
const MANY: usize = 8;
/// Under home, these hold the files of many programs, or of many affairs.
const SHARED: &str = ".config .cache .local .local/share .local/state .var Desktop Documents Downloads Dropbox Pictures";

#[derive(Default)]
pub struct Pattern {
    /// Whether it covers all that is beneath it.
    is_whole: bool,
    /// How many of the run's paths it stands for.
    pub count: usize,
    pub programs: Programs,
}

impl Pattern {
    pub fn by(programs: &Programs) -> Self {
        Self { is_whole: true, count: 1, programs: programs.clone() }
    }
}

pub struct Folding<'a> {
    /// The real paths.
    pub home: &'a Path,
    pub workspace: &'a Path,
    /// The folders that the run has made.
    pub made: &'a BTreeSet<PathBuf>,
}

impl Folding<'_> {
    pub fn fold(&self, used: &BTreeMap<PathBuf, Programs>) -> BTreeMap<String, Pattern> {
        let mut by_depth: BTreeMap<usize, BTreeMap<PathBuf, Pattern>> = BTreeMap::new();
        for (path, programs) in used {
            let is_whole =
                !path.is_dir() || (self.made.contains(path) && !is_shared(path, self.home));
            let pattern = Pattern { is_whole, ..Pattern::by(programs) };
            by_depth.entry(path.components().count()).or_default().insert(path.clone(), pattern);
        }
        let mut kept = BTreeMap::new();
        while let Some((depth, level)) = by_depth.pop_last() {
            let mut entries: BTreeMap<&Path, usize> = BTreeMap::new();
            for parent in level.iter().filter(|it| it.1.is_whole).filter_map(|it| it.0.parent()) {
                *entries.entry(parent).or_default() += 1;
            }
            for (folder, count) in entries {
                // One entry is all only of a folder that the run has looked into.
                let is_all = || {
                    (count > 1 || used.contains_key(folder))
                        && fs::read_dir(folder).is_ok_and(|all| all.take(MANY).count() == count)
                };
                if !is_shared(folder, self.home) && (count >= MANY || is_all()) {
                    let above = by_depth.entry(depth - 1).or_default();
                    above.entry(folder.to_owned()).or_default().is_whole = true;
                }
            }
            kept.extend(level);
        }

        // Sorted, a folder comes just before all that is in it.
        let mut patterns: BTreeMap<String, Pattern> = BTreeMap::new();
        let mut covering: Option<(PathBuf, String)> = None;
        for (path, own) in kept {
            covering = covering.filter(|(folder, _)| path.starts_with(folder));
            let text = covering.clone().map_or_else(|| self.spell(&path, &own), |it| it.1);
            covering = covering.or(own.is_whole.then(|| (path, text.clone())));
            let pattern = patterns.entry(text).or_default();
            pattern.count += own.count;
            pattern.programs.extend(own.programs);
        }
        patterns
    }

    fn spell(&self, path: &Path, pattern: &Pattern) -> String {
        let is_number = |name: &[u8]| name.iter().all(u8::is_ascii_digit);
        let roots = [(self.workspace, "${workspace}"), (self.home, "~")];
        let within =
            roots.iter().find_map(|(root, text)| Some((*text, path.strip_prefix(root).ok()?)));
        let (root, rest) = within.unwrap_or(("", path.strip_prefix("/").unwrap_or(path)));
        let mut names: Vec<String> = rest.iter().map(|name| escape(name.as_bytes())).collect();
        if path.starts_with("/proc") || path.starts_with("/dev/pts") {
            names.iter_mut().filter(|it| is_number(it.as_bytes())).for_each(|it| *it = "*".into());
        } else if let Some(name) = names.last_mut().filter(|_| path.symlink_metadata().is_err()) {
            *name = without_chance(name);
        }
        let ending = (!pattern.is_whole).then(|| ".".to_owned());
        [root.to_owned()].into_iter().chain(names).chain(ending).collect::<Vec<_>>().join("/")
    }
}

fn is_shared(folder: &Path, home: &Path) -> bool {
    home.starts_with(folder)
        || folder.components().count() <= 2
        || folder.parent() == Some("/home".as_ref())
        || SHARED.split(' ').any(|name| folder == home.join(name))
}

/// A pattern for what one refused request will be next time, and for little else.
///
/// A temporary name stands for the file that it is made for, or else, if that is not protected, for its folder.
pub fn pattern_for(path: &Path, home: &Path, is_protected: bool) -> String {
    let text = escape(path.as_os_str().as_bytes());
    match text.rsplit_once('/') {
        Some((folder, name)) if path.symlink_metadata().is_err() => match stem_of_temporary(name) {
            None => text.clone(),
            Some("")
                if !is_protected
                    && name.len() > ".tmp".len()
                    && path.parent().is_some_and(|it| !is_shared(it, home)) =>
            {
                folder.into()
            }
            Some("") => format!("{folder}/{}", without_chance(name)),
            Some(stem) => format!("{folder}/{{.,}}{stem}*"),
        },
        _ if path.is_dir() && is_shared(path, home) => format!("{}/.", text.trim_end_matches('/')),
        _ => text,
    }
}

/// If a name is a temporary one, what is left of the final name in it, without a leading dot.
fn stem_of_temporary(name: &str) -> Option<&str> {
    let (name, mut at) = (name.trim_start_matches('.'), 0_usize);
    for part in name.split(['.', '-', '_']) {
        let has = |test: fn(&u8) -> bool| part.as_bytes().iter().any(test);
        let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
            || part.bytes().skip(1).filter(u8::is_ascii_uppercase).count() > 1
                && has(u8::is_ascii_lowercase);
        let is_marked =
            part.starts_with("tmp") || at > 0 && ["temp", "lock", "part", "swp"].contains(&part);
        if is_marked || part.len() >= 6 && is_mixed || without_chance(part).starts_with("sed?") {
            return Some(
                Some(&name[..at.saturating_sub(1)]).filter(|it| it.len() >= 3).unwrap_or_default(),
            );
        }
        at += part.len() + 1;
    }
    None
}

/// A temporary name, with a `*` for each part that will be different next time. Enough of the
/// name must be left to tell it from others.
fn without_chance(name: &str) -> String {
    if name.len() == 9 && name.starts_with("sed") && name.chars().all(char::is_alphanumeric) {
        return "sed??????".to_owned();
    } else if name.starts_with("tmp.") {
        return "tmp.*".to_owned();
    }
    let is_random = |part: &str| {
        let is_mixed = part.contains(char::is_uppercase) && part.contains(char::is_lowercase);
        part.contains(|c: char| c.is_ascii_digit()) || (is_mixed && part.len() == 6)
    };
    let mut pattern = String::new();
    for piece in name.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let part = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        pattern += match is_random(part) {
            true if part.starts_with("tmp") => "tmp*",
            true => "*",
            false => part,
        };
        pattern += &piece[part.len()..];
    }
    let stem = pattern.rsplit_once('.').filter(|it| it.1 != "tmp").map_or(&*pattern, |it| it.0);
    if stem.chars().filter(|c| c.is_alphabetic()).count() >= 3 { pattern } else { name.to_owned() }
}

#[cfg(test)]
#[test]
fn only_what_is_random_in_a_name_is_left_open() {
    for (name, pattern) in [
        (".app.json.tmp.4242.9f3a", ".app.json.tmp.*.*"),
        ("tmpk2j4h_x", "tmp*_x"),
        ("sedyWbhdn", "sed??????"),
        ("notes.lock", "notes.lock"),
        ("2026.json", "2026.json"),
    ] {
        assert_eq!(without_chance(name), pattern);
    }
    for (name, pattern) in [
        (".app.json.tmp.42.9f3a", "/{.,}app.json*"),
        ("a8f3c2d1", ""),
        ("sedyWbhdn", ""),
        ("2026.json", "/2026.json"),
    ] {
        assert_eq!(
            pattern_for(&Path::new("/no/such/place").join(name), "/home/dev".as_ref(), false),
            format!("/no/such/place{pattern}")
        );
    }
}
