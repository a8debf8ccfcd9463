//! The files and sites that programs are told to use.

use std::path::{Path, PathBuf};

use super::{Arguments, among, find_roots, found};
use crate::UNKNOWN;
use crate::Usage::{self, Read, Write, WriteTree};

pub enum Use {
    Sure(Usage, String),
    /// An argument of some other program, which names a file that exists.
    Named(String),
    Url(String),
}

/// They read each operand. With each are its flags that take a value.
const READERS: [(&str, &str); 9] = [
    (
        "cat tac less more bat rev wc strings comm cmp md5sum sha1sum sha256sum sha512sum b2sum zcat",
        "",
    ),
    ("head tail", "-n -c --lines --bytes"),
    ("nl", "-b -n -s -v -w -i"),
    ("base64 base32 fold", "-w --wrap"),
    ("cut paste", "-b -c -d -f --delimiter --fields"),
    ("sort", "-k -o -t -S -T --key --output"),
    ("od", "-A -j -N -t -w"),
    ("hexdump", "-e -n -s"),
    ("diff", "-x -I -L -U -C -W --exclude --label"),
];
/// Their first operand is a pattern or a script, unless one of the last flags gives that.
const SEARCHERS: [(&str, &str, &str); 5] = [
    (
        "grep egrep fgrep zgrep",
        "-e -f -m -A -B -C -d --regexp --file --include --exclude --exclude-dir --context --max-count",
        "-e -f --regexp --file",
    ),
    (
        "rg",
        "-e -f -g -t -T -m -A -B -C -M -r -j -d --regexp --file --glob --iglob --type --type-not --replace --max-count --max-depth --context --sort --color --max-columns",
        "-e -f --regexp --file --files",
    ),
    ("sed", "-e -f --expression --file", "-e -f --expression --file"),
    ("awk gawk mawk", "-F -v -f -i", "-f"),
    ("jq yq", "-f -o --indent", "-f"),
];
/// They open no file that they are given, or only to learn what kind it is.
const NAMERS: &str = "echo printf test [ stat realpath readlink basename dirname which fd fdfind df namei getfacl lsattr";
/// After one of these comes a name to leave out, or a message.
const NO_FILE: &str =
    "-m -x --message --exclude --ignore --ignore-pattern --ignore-glob --title --body";

pub fn uses(name: &str, args: &[String], input: &str, folder: &Path) -> Vec<Use> {
    let all = |usage: Usage, paths: &[&str]| -> Vec<Use> {
        paths.iter().filter(|it| **it != "-").map(|it| Use::Sure(usage, it.to_string())).collect()
    };
    let with = |valued| Arguments::new(args, valued);
    let deep = |given: &Arguments| if given.has("-r -R --recursive") { WriteTree } else { Write };
    if let Some((_, valued)) = READERS.iter().find(|it| among(name, it.0)) {
        let given = with(valued);
        let written: Vec<_> = given.values("-o --output").collect();
        return all(Read, &given.operands).into_iter().chain(all(Write, &written)).collect();
    }
    if let Some((_, valued, scripts)) = SEARCHERS.iter().find(|it| among(name, it.0)) {
        // jq's `--arg` and its like take two values.
        let is_value = |at: usize| {
            name == "jq" && args[at.saturating_sub(2)..at].iter().any(|it| it.starts_with("--arg"))
        };
        let args: Vec<_> =
            (0..args.len()).filter(|at| !is_value(*at)).map(|at| args[at].clone()).collect();
        let given = Arguments::new(&args, valued);
        let paths = given.operands.iter().copied().skip(usize::from(!given.has(scripts)));
        // What is not there may be a pattern that follows the value of some other flag.
        let (paths, others): (Vec<_>, Vec<_>) =
            paths.partition(|it| it.contains([UNKNOWN, crate::SOME]) || folder.join(it).exists());
        let edits = given.has("--in-place --inplace")
            || (among(name, "sed yq") && given.has("-i"))
            || given.values("-i").any(|it| it == "inplace");
        let mut found = all(Read, &[paths.clone(), given.values("-f --file").collect()].concat());
        found
            .extend(all(Write, &if edits { [paths, others.clone()].concat() } else { Vec::new() }));
        found.extend(others.iter().map(|it| Use::Named(it.to_string())));
        return found;
    }
    match name {
        "rm" | "unlink" | "rmdir" | "shred" => all(deep(&with("")), &with("-n -s").operands),
        "tee" | "touch" | "truncate" => {
            all(Write, &with("-d -r -s -t --date --reference --size").operands)
        }
        "mkdir" => {
            let mut new = with("-m --mode").operands;
            new.retain(|it| !folder.join(it).exists());
            all(Write, &new)
        }
        "chmod" | "chown" | "chgrp" => {
            let given = with("");
            let has_no_mode = given.has("-r -w -x --reference");
            let usage = if given.has("-R --recursive") { WriteTree } else { Write };
            all(usage, given.operands.get(usize::from(!has_no_mode)..).unwrap_or_default())
        }
        "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => transfer(name, args, folder),
        "dd" => {
            let each = |key| args.iter().filter_map(|it| it.strip_prefix(key)).collect::<Vec<_>>();
            all(Read, &each("if=")).into_iter().chain(all(Write, &each("of="))).collect()
        }
        "ls" | "tree" | "du" => {
            let given = with("-I -L -P -w --ignore --exclude");
            let lists =
                |path: &&str| folder.join(path).is_dir() && !(name == "ls" && given.has("-d"));
            let paths = if given.operands.is_empty() { &["."] } else { &given.operands[..] };
            all(Read, &paths.iter().copied().filter(lists).collect::<Vec<_>>())
        }
        "find" => {
            let deleted = found(args).into_iter().filter(|_| args.contains(&"-delete".into()));
            all(Read, &find_roots(args))
                .into_iter()
                .chain(deleted.map(|it| Use::Sure(Write, it)))
                .collect()
        }
        "curl" | "wget" => download(name, args, folder),
        "apply_patch" | "applypatch" => {
            all(Write, &patched_files(args.first().map_or(input, String::as_str)))
        }
        "perl" if with("-e -E -M").has("-i") => {
            let edited =
                with("-e -E -M").operands.into_iter().filter(|it| folder.join(it).is_file());
            edited.flat_map(|it| [Read, Write].map(|usage| Use::Sure(usage, it.into()))).collect()
        }
        "git" => git(args, folder),
        _ if among(name, NAMERS) => Vec::new(),
        _ => named(args, folder),
    }
}

fn named(args: &[String], folder: &Path) -> Vec<Use> {
    let mut found = Vec::new();
    for (index, arg) in args.iter().enumerate() {
        let (key, value) =
            arg.split_once('=').unwrap_or((if index > 0 { &args[index - 1] } else { "" }, arg));
        let path = value.trim_start_matches(['@', '<']);
        if !among(key, NO_FILE) && folder.join(path).exists() {
            found.push(Use::Named(path.into()));
        }
    }
    found
}

/// Copying, moving and linking.
fn transfer(name: &str, args: &[String], folder: &Path) -> Vec<Use> {
    let valued = match name {
        "rsync" => "-e -f --exclude --include --filter --rsh",
        "scp" => "-i -o -F -J -P",
        _ => "-t -m -o -g -S --target-directory --mode --owner --group --suffix",
    };
    let given = Arguments::new(args, valued);
    let is_remote = |path: &str| {
        among(name, "rsync scp") && path.split('/').next().is_some_and(|it| it.contains(':'))
    };
    let (to, sources) = match (given.values("-t --target-directory").last(), &given.operands[..]) {
        (_, all) if name == "install" && given.has("-d") => {
            return all.iter().map(|it| Use::Sure(Write, it.to_string())).collect();
        }
        (Some(to), all) => (to, all),
        (None, all @ [_]) if name == "ln" => (".", all),
        (None, [all @ .., to]) => (*to, all),
        (None, []) => return Vec::new(),
    };
    let is_into =
        (folder.join(to).is_dir() || to.ends_with('/')) && !given.has("-T --no-target-directory");
    let mut found = Vec::new();
    for from in sources {
        match name {
            _ if is_remote(from) => {}
            "ln" => found.push(Use::Named(from.to_string())),
            "mv" => found.extend([Read, WriteTree].map(|usage| Use::Sure(usage, from.to_string()))),
            _ => found.push(Use::Sure(Read, from.to_string())),
        }
        let last = from.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let path = if is_into { format!("{}/{last}", to.trim_end_matches('/')) } else { to.into() };
        found.extend((!is_remote(to)).then_some(Use::Sure(Write, path)));
    }
    found
}

fn download(name: &str, args: &[String], folder: &Path) -> Vec<Use> {
    let (outputs, others) = if name == "curl" { CURL } else { WGET };
    let given = Arguments::new(args, &format!("{outputs} {others}"));
    let is_site = |word: &&str| {
        let start = word.split('/').next().unwrap_or_default();
        start == "localhost"
            || (start.contains(['.', ':', UNKNOWN])
                && !start.starts_with('.')
                && !folder.join(word).exists())
    };
    let urls: Vec<_> =
        given.operands.iter().copied().chain(given.values("--url")).filter(is_site).collect();
    let mut found: Vec<_> = match given.values("--unix-socket").last() {
        Some(path) => vec![Use::Url(format!("unix:{path}"))],
        None => urls
            .iter()
            .map(|it| {
                Use::Url(if it.contains("://") { it.to_string() } else { format!("http://{it}") })
            })
            .collect(),
    };
    found.extend(
        given.values(outputs).filter(|it| *it != "-").map(|it| Use::Sure(Write, it.into())),
    );
    if if name == "curl" {
        given.has("-O --remote-name")
    } else {
        !given.has("-O --output-document --spider")
    } {
        let into = given.values("-P --directory-prefix --output-dir").last().unwrap_or(".");
        let names = urls.iter().filter_map(|url| url.split(['?', '#']).next()?.rsplit('/').next());
        found.extend(names.map(|name| Use::Sure(Write, format!("{into}/{name}"))));
    }
    let sent = given.values(others).map(|it| it.split(';').next().unwrap_or(it).into());
    found.extend(named(&sent.collect::<Vec<_>>(), folder));
    found
}

/// The flags that name a file to write, and the others that take a value.
const CURL: (&str, &str) = (
    "-o -c -D --output --cookie-jar --dump-header",
    "-A -b -C -d -e -E -F -H -K -m -r -T -u -w -x -X --cacert --cert --config --connect-timeout --cookie --data \
     --data-binary --data-raw --data-urlencode --form --header --json --key --max-time --netrc-file --noproxy \
     --output-dir --proto --proxy --referer --request --resolve --retry --retry-delay --unix-socket --upload-file \
     --url --user --user-agent --write-out",
);
const WGET: (&str, &str) = (
    "-O -o --output-document",
    "-A -i -P -R -t -T -U --body-file --directory-prefix --header --post-data --post-file --referer --timeout --user-agent",
);

/// Only where its arguments say which files it uses.
fn git(args: &[String], folder: &Path) -> Vec<Use> {
    let given = Arguments::leading(args, "-C -c");
    let Some((command, rest)) = given.operands.split_first() else { return Vec::new() };
    let top = given.values("-C").fold(PathBuf::new(), |all, it| all.join(it));
    let own = Arguments::new(&args[args.len() - rest.len()..], "-e");
    let paths = own.operands.iter().skip(usize::from(*command == "grep" && !own.has("-e")));
    let paths = paths
        .map(|it| top.join(it.rsplit(':').next().unwrap_or(it)))
        .filter(|it| folder.join(it).exists());
    let usage = |path: PathBuf| match *command {
        "rm" | "mv" if !own.has("--cached -n --dry-run") => {
            Some(Use::Sure(Write, path.to_str()?.into()))
        }
        "add" | "diff" | "blame" | "apply" | "hash-object" | "show" | "grep" => {
            Some(Use::Named(path.to_str()?.into()))
        }
        _ => None,
    };
    paths.filter_map(usage).collect()
}

/// The files that a patch in Codex's format adds, changes, moves or deletes.
pub fn patched_files(patch: &str) -> Vec<&str> {
    let heads = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
    let path = |line| heads.iter().find_map(|head| str::trim(line).strip_prefix(head));
    patch.lines().filter_map(path).map(str::trim).collect()
}
