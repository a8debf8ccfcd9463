//! Shows a person how the workspace differs from the originals.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem;
use std::time::Duration;

use rustix::fs::OFlags;
use similar::TextDiff;

use crate::compare::{Comparison, Difference};
use crate::meta::{Kind, Meta};
use crate::originals::Original;
use crate::path::{shown, split};

/// The size of the largest file whose text is compared.
const LARGEST: u64 = 4 << 20;

/// One line of a diff.
#[derive(Debug)]
pub struct Changed {
    /// Such as `added` or `moved`.
    pub what: &'static str,
    /// The rest of the line, safe for a terminal.
    pub text: String,
    /// What to undo in order to take it back, from the workspace.
    pub paths: Vec<Vec<u8>>,
    /// The changed lines, if they were asked for.
    pub patch: String,
}

pub fn each(
    state: &mut Comparison,
    patch: bool,
    out: &mut dyn FnMut(Changed) -> io::Result<()>,
) -> io::Result<()> {
    let all = mem::take(&mut state.differences);
    let moves = moves(&all);
    let arrivals: HashMap<_, _> = moves.iter().map(|(&from, to)| (&to.path[..], from)).collect();
    for one in &all {
        let moved = moves.get(&one.path[..]).copied();
        if arrivals.contains_key(&one.path[..]) {
            continue;
        }
        let to = moved.unwrap_or(one);
        let (was, now) = (one.was.as_ref(), to.now.as_ref());
        let name = |path| {
            let is_folder = now.or(was.map(|was| &was.meta)).is_some_and(Meta::is_folder);
            shown(path) + if is_folder { "/" } else { "" }
        };
        let since = if one.edited || to.edited { "  (edited since)" } else { "" };
        let paths: Vec<_> =
            [Some(one), moved].into_iter().flatten().map(|it| it.path.to_vec()).collect();
        let mut say = |what, rest: String, patch| {
            out(Changed { what, text: rest + since, paths: paths.clone(), patch })
        };
        let mut same_contents = one.attributes_only;
        if let (Some(was), Some(now), Some(_)) = (was, now, moved) {
            let ((from_above, from_name), (above, to_name)) = (split(&one.path), split(&to.path));
            if from_name != to_name || arrivals.get(above) != Some(&from_above) {
                say("moved", format!("{} -> {}", name(&one.path), name(&to.path)), String::new())?;
            }
            same_contents = now.kind != Kind::File
                || !state.kept.has_copy(was) && !state.kept.is_spoiled(was)
                || state.same_contents(&to.path, was).unwrap_or(false);
        }
        let (path, mut lines) = (name(&to.path), Vec::new());
        if patch && !same_contents {
            write_patch(state, &mut lines, one, to)?;
        }
        let lines = String::from_utf8_lossy(&lines).into_owned();
        match (was.map(|was| &was.meta), now) {
            (None, _) => say("added", path, lines)?,
            (_, None) => say("deleted", path, lines)?,
            _ if !same_contents => say("modified", path, lines)?,
            (Some(was), Some(now)) if was.mode != now.mode => {
                say("mode", format!("{path}  {:o} -> {:o}", was.mode, now.mode), lines)?;
            }
            _ if moved.is_none() => say("touched", path, lines)?,
            _ => {}
        }
    }
    Ok(())
}

/// For each deleted path whose inode is now at an added path, that path.
fn moves(all: &[Difference]) -> HashMap<&[u8], &Difference> {
    let added = all.iter().filter(|one| one.was.is_none());
    let mut added: HashMap<_, _> =
        added.filter_map(|one| Some((one.now.as_ref()?.inode, one))).collect();
    let deleted = all.iter().filter(|one| one.now.is_none());
    let pairs = deleted.filter_map(|one| {
        let was = &one.was.as_ref()?.meta;
        let to = added.remove(&was.inode)?;
        let now = to.now.as_ref()?;
        ((was.kind, &was.target) == (now.kind, &now.target)).then_some((&one.path[..], to))
    });
    pairs.collect()
}

fn write_patch(
    state: &mut Comparison,
    out: &mut dyn Write,
    from: &Difference,
    to: &Difference,
) -> io::Result<()> {
    let was = from.was.as_ref();
    let old = was.map(|was: &Original| text(&was.meta, || state.kept.open(was)));
    let open = || state.workspace.file(&to.path, OFlags::RDONLY);
    let new = to.now.as_ref().map(|now| text(now, open));
    let label = |side, path, exists| match exists {
        true => format!("{side}/{}", shown(path)),
        false => "/dev/null".to_owned(),
    };
    let labels = (label('a', &from.path, old.is_some()), label('b', &to.path, new.is_some()));
    let or_empty = |text: Option<_>| text.unwrap_or(Some(String::new()));
    let (Some(old), Some(new)) = (or_empty(old), or_empty(new)) else {
        return writeln!(out, "(not shown: binary, large or unreadable)");
    };
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
    let unified = diff.unified_diff().header(&labels.0, &labels.1).to_string();
    for line in unified.split_terminator('\n') {
        let cells: Vec<_> = line.split('\t').map(guard_audit::inert).collect();
        writeln!(out, "{}", cells.join("\t"))?;
    }
    Ok(())
}

/// The text of a file, or the target of a symbolic link.
fn text(meta: &Meta, open: impl FnOnce() -> io::Result<File>) -> Option<String> {
    match meta.kind {
        Kind::File if meta.size > LARGEST => None,
        Kind::File => {
            let mut bytes = Vec::new();
            open().ok()?.take(LARGEST).read_to_end(&mut bytes).ok()?;
            (!bytes.contains(&0)).then(|| guard_audit::text(&bytes))
        }
        Kind::Symlink => Some(format!("-> {}\n", shown(&meta.target))),
        _ => Some(String::new()),
    }
}
