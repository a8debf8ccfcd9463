//! What programs print, where that becomes an argument or a script.

use super::{Arguments, among, found};
use crate::parse::unescape;
use crate::{SOME, UNKNOWN};

/// They print a number, a date or a name.
const PLAIN: &str =
    "date nproc whoami id hostname uname seq wc expr uuidgen pgrep pidof getconf arch tty";
const PLAIN_GIT: &str = "rev-parse rev-list merge-base describe symbolic-ref branch";
/// They pass on some of their lines.
const FILTERS: &str = "sort uniq head tail grep egrep rg shuf tac";
/// A longer result of `printf` counts as unknown.
const LONGEST: usize = 1 << 20;

/// `here` is the current folder.
pub fn output(name: &str, args: &[String], input: &str, here: &str) -> String {
    let given = Arguments::new(args, if name == "git" { "-C -c" } else { "-p --tmpdir --suffix" });
    let is_listing = input.contains(SOME) && !input.contains(UNKNOWN);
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
        ("ls", paths @ [first, ..]) if paths.len() > 1 || first.contains('.') => paths.join("\n"),
        ("git", _) if given.has("--show-toplevel") => top(here),
        ("git", [command, ..]) if among(command, PLAIN_GIT) => SOME.into(),
        _ if among(name, PLAIN) => SOME.into(),
        _ if among(name, FILTERS) && is_listing => return input.into(),
        _ if lists_files(name, &given) => format!("./{SOME}"),
        _ => return UNKNOWN.into(),
    };
    line + "\n"
}

fn lists_files(name: &str, given: &Arguments) -> bool {
    match name {
        "git" if given.operands.first() == Some(&"ls-files") => true,
        "git" | "grep" | "rg" => given.has("-l -L --files --files-with-matches --name-only"),
        _ => among(name, "ls fd fdfind"),
    }
}

fn top(here: &str) -> String {
    let top =
        std::path::Path::new(here).ancestors().find(|it| it.has_root() && it.join(".git").exists());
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
