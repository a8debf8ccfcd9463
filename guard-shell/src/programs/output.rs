//! What programs print, where that becomes an argument or a script.

use std::path::Path;

use super::{Arguments, among, found, is_listing};
use crate::parse::unescape;
use crate::{SOME, UNKNOWN};

/// They print a number, a date or a name.
const PLAIN: &str =
    "date nproc whoami id hostname uname seq wc expr uuidgen pgrep pidof getconf arch tty";
const PLAIN_GIT: &str = "rev-parse rev-list merge-base describe symbolic-ref branch";
/// They pass on some of their lines.
const FILTERS: &str = "sort uniq head tail grep egrep rg shuf tac";
const MOST_NAMES: usize = 200;
/// A longer result of `printf` counts as unknown.
const LONGEST: usize = 1 << 20;

/// `here` is the current folder.
pub fn output(name: &str, args: &[String], input: &str, here: &str) -> String {
    let given = Arguments::new(args, if name == "git" { "-C -c" } else { "-p --tmpdir --suffix" });

    let line = match (name, &given.operands[..]) {
        ("echo", _) => return echo(args),
        ("printf", _) => return printf(args).unwrap_or(UNKNOWN.into()),
        ("cat", [] | ["-"]) | ("tee", _) => return input.into(),
        ("pwd", _) => here.into(),
        ("mktemp", [template]) if !given.has("-t") => template.replace("XXX", &SOME.to_string()),
        ("mktemp", _) => {
            format!("{}/tmp.{SOME}", given.values("-p --tmpdir").next().unwrap_or("/tmp"))
        }
        ("basename", [path, suffix @ ..]) => {
            let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            suffix.first().and_then(|it| name.strip_suffix(it)).unwrap_or(name).into()
        }
        ("dirname", [path]) if !path.starts_with(UNKNOWN) => {
            match path.trim_end_matches('/').rsplit_once('/') {
                Some(("", _)) => "/".into(),
                parts => parts.map_or(".", |it| it.0).into(),
            }
        }
        ("realpath" | "readlink", [path]) if path.starts_with(['/', UNKNOWN]) => path.to_string(),
        ("realpath" | "readlink", [path]) => format!("{here}/{path}"),
        ("which", [program]) => program.to_string(),
        ("find", _) => found(args).join("\n"),
        ("ls", _) if !given.has("-l") => listed(&given, Path::new(here)),
        ("grep" | "rg", _) if given.has("-c --count") => SOME.into(),
        ("git", _) if given.has("--show-toplevel") => top(here),
        ("git", [command, ..]) if among(command, PLAIN_GIT) => SOME.into(),
        _ if among(name, PLAIN) => SOME.into(),
        _ if among(name, FILTERS) && is_listing(input) => return input.into(),
        _ if lists_files(name, &given) => format!("./{SOME}"),
        _ => return UNKNOWN.into(),
    };
    line + "\n"
}

fn lists_files(name: &str, given: &Arguments) -> bool {
    match name {
        "git" if given.operands.first() == Some(&"ls-files") => true,
        "git" | "grep" | "rg" => given.has("-l -L --files --files-with-matches --name-only"),
        _ => among(name, "fd fdfind"),
    }
}

/// Earlier commands may have added to the folder, so some name comes first.
fn listed(given: &Arguments, here: &Path) -> String {
    let mut names = vec![format!("./{SOME}")];
    for path in if given.operands.is_empty() { &["."] } else { &given.operands[..] } {
        match here.join(path).read_dir().ok().filter(|_| !given.has("-d")) {
            Some(entries) => {
                let all = entries.flatten().map(|it| it.file_name().to_string_lossy().into_owned());
                names.extend(
                    all.filter(|it| given.has("-a -A") || !it.starts_with('.')).take(MOST_NAMES),
                );
            }
            None => names.push(path.to_string()),
        }
    }
    names.truncate(MOST_NAMES);
    names[1..].sort();
    names.join("\n")
}

fn top(here: &str) -> String {
    let top = Path::new(here).ancestors().find(|it| it.has_root() && it.join(".git").exists());
    top.map_or(UNKNOWN.into(), |it| it.to_string_lossy().into())
}

fn echo(args: &[String]) -> String {
    let is_flag = |arg: &&String| {
        arg.len() > 1 && arg.starts_with('-') && arg[1..].chars().all(|it| "neE".contains(it))
    };
    let (flags, words) = args.split_at(args.iter().take_while(is_flag).count());
    let (flags, text) = (flags.concat(), words.join(" "));
    let text = if flags.contains('e') { unescape(&text) } else { text };
    if flags.contains('n') { text } else { text + "\n" }
}

/// Nothing for a format with more than `%s`, `%d` and `%%`.
fn printf(args: &[String]) -> Option<String> {
    let (format, values) = args.strip_prefix(&["--".into()]).unwrap_or(args).split_first()?;
    let (format, mut values, mut out) = (unescape(format), values.iter(), String::new());
    loop {
        let (left, mut rest) = (values.len(), format.as_str());
        while let Some((before, after)) = rest.split_once('%') {
            out += before;
            match after.chars().next()? {
                '%' => out.push('%'),
                's' | 'd' => out += values.next().map_or("", String::as_str),
                _ => return None,
            }
            rest = &after[1..];
        }
        out += rest;
        if values.len() == 0 || values.len() == left || out.len() > LONGEST {
            return Some(out).filter(|it| it.len() <= LONGEST);
        }
    }
}
