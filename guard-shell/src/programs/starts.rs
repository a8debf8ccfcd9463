//! Programs that start other commands.

use super::{Arguments, among, found};
use crate::UNKNOWN;

const EXECUTING: &str = "npm pnpm yarn bun bundle";
const SHELLS: &str = "sh bash dash zsh ksh mksh ash rbash fish";

/// Each with its flags that take a value, and the number of its own operands before the command.
const WRAPPERS: [(&str, &str, usize); 22] = [
    ("busybox chronic nohup setsid unbuffer catchsegv torsocks", "", 0),
    (
        "sudo doas",
        "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir --chroot",
        0,
    ),
    ("pkexec run0 runuser", "-u -g -c --user --group --command", 0),
    ("env", "-u -C -S -a --unset --chdir --split-string --argv0", 0),
    ("nice", "-n --adjustment", 0),
    ("ionice", "-c -n --class --classdata", 0),
    ("stdbuf", "-i -o -e --input --output --error", 0),
    ("time", "-f -o --format --output", 0),
    ("timeout", "-k -s --kill-after --signal", 1),
    ("chrt taskset chroot faketime", "", 1),
    ("flock", "-w -E --timeout --conflict-exit-code", 1),
    ("strace ltrace", "-e -o -p -s -u -E -P", 0),
    ("valgrind fakeroot prlimit unshare setpriv xvfb-run dbus-run-session cross-env", "", 0),
    ("watch", "-n --interval", 0),
    ("xargs", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
    ("parallel", "-j -n -N -P --jobs", 0),
    ("npx bunx pnpx", "-p -c --package --call", 0),
    ("uvx", "-p --from --with --python", 0),
    (EXECUTING, "-p -c -C -w -F --package --call --workspace --filter", 0),
    (
        "uv poetry pipenv pdm hatch pipx",
        "-p --with --python --project --directory --package --extra --group --spec",
        0,
    ),
    ("conda mamba micromamba", "-n -p --name --prefix", 0),
    (
        "guard",
        "--policy --workspace --name --engine --profile --disable --allow-read --allow-write --allow-connect",
        0,
    ),
];
/// The wrappers that are such only with one of these subcommands.
const SUBCOMMANDS: [(&str, &str); 2] = [
    (EXECUTING, "exec dlx x"),
    ("uv poetry pipenv pdm hatch pipx conda mamba micromamba guard", "run"),
];

pub enum What {
    Program(Vec<String>),
    /// Commands for a shell, with its `$0` and arguments.
    Script(String, Vec<String>),
    /// The path of a file of those.
    File(String),
}

pub struct Start {
    pub what: What,
    pub folder: Option<String>,
    pub variables: Vec<(String, String)>,
    /// Whether it reads the same standard input.
    pub keeps_input: bool,
    /// Whether it is only another way to read the arguments.
    pub is_guess: bool,
}

impl From<What> for Start {
    fn from(what: What) -> Self {
        Self { what, folder: None, variables: Vec::new(), keeps_input: true, is_guess: false }
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|it| it.to_string()).collect()
}

fn script(text: &str) -> Vec<Start> {
    vec![What::Script(text.into(), Vec::new()).into()]
}

pub fn starts(name: &str, args: &[String], input: &str) -> Vec<Start> {
    match name {
        "find" => by_find(args),
        "su" | "script" | "sg" => {
            Arguments::new(args, "-c --command").values("-c --command").flat_map(script).collect()
        }
        _ if among(name, SHELLS) => by_shell(args, input).into_iter().collect(),
        _ => {
            let (mut all, mut args) =
                (by_wrapper(name, args, input).unwrap_or_default(), args.to_vec());
            // A long flag that is not listed may take the word after it.
            while let Some(Start { what: What::Program(words), .. }) =
                all.last().filter(|_| all.len() < 8 && name != "xargs")
                && let Some(at) = args.len().checked_sub(words.len() + 1)
                && args[at].len() > 2
                && args[at].starts_with("--")
                && !args[at].contains('=')
            {
                args.drain(at..at + 2);
                let Some(other) = by_wrapper(name, &args, input).and_then(|mut it| it.pop()) else {
                    break;
                };
                all.push(Start { is_guess: true, ..other });
            }
            all
        }
    }
}

fn by_shell(args: &[String], input: &str) -> Option<Start> {
    // `+o name` unsets what `-o name` sets.
    let flags: Vec<String> = args
        .iter()
        .map(|it| it.strip_prefix('+').map_or(it.clone(), |it| format!("-{it}")))
        .collect();
    let given = Arguments::leading(&flags, "-o -O --rcfile --init-file");
    let operands = &args[args.len() - given.operands.len()..];
    Some(match operands.split_first() {
        _ if given.has("-n --version --help") => return None,
        Some((text, rest)) if given.has("-c") => What::Script(text.clone(), rest.to_vec()).into(),
        Some((path, _)) if !given.has("-s") && path != "-" => What::File(path.clone()).into(),
        _ => Start {
            keeps_input: false,
            ..What::Script(input.into(), [&[String::new()], operands].concat()).into()
        },
    })
}

fn by_find(args: &[String]) -> Vec<Start> {
    let commands = args.split(|it| among(it, "-exec -execdir -ok -okdir")).skip(1);
    let names = found(args);
    let each = commands.flat_map(|rest| {
        let words = rest.split(|it| among(it, "; +")).next().unwrap_or_default();
        names.iter().map(|name| {
            What::Program(words.iter().map(|it| it.replace("{}", name)).collect()).into()
        })
    });
    each.take(MOST).collect()
}

/// The most commands that one program is followed into.
const MOST: usize = 256;

fn by_wrapper(name: &str, mut args: &[String], input: &str) -> Option<Vec<Start>> {
    let (_, valued, skipped) = WRAPPERS.iter().find(|it| among(name, it.0))?;
    if let Some((_, subcommands)) = SUBCOMMANDS.iter().find(|it| among(name, it.0)) {
        let operands = Arguments::leading(args, valued).operands;
        let operands = operands.strip_prefix(&["tool"]).unwrap_or(&operands);
        operands.first().filter(|it| among(it, subcommands))?;
        args = &args[args.len() - operands.len() + 1..];
    }
    let given = Arguments::leading(args, valued);
    let mut words = given.operands.get(*skipped..)?;
    let text = given
        .values(if name == "env" { "-S --split-string" } else { "-c --call --command" })
        .next();
    match (name, words) {
        ("xargs" | "parallel", _) => return Some(fed(name, &given, input)),
        ("watch", _) => return Some(script(&words.join(" "))),
        ("flock", ["-c" | "--command", text, ..]) => return Some(script(text)),
        ("sudo" | "doas", []) if given.has("-s -i") => {
            return Some(by_shell(&[], input).into_iter().collect());
        }
        ("env", _) if text.is_some() => {
            return Some(script(&format!("env {} {}", text?, words.join(" "))));
        }
        _ if text.is_some() && name != "ionice" => return Some(script(text?)),
        _ => {}
    }
    let mut variables = Vec::new();
    while let [first, rest @ ..] = words
        && (first.contains('=') || among(first, "- --"))
    {
        variables.extend(first.split_once('=').map(|(name, value)| (name.into(), value.into())));
        words = rest;
    }
    let mut words = Some(owned(words)).filter(|it| !it.is_empty())?;
    // `npx name@version`
    if let Some((package, _)) =
        words[0].split_once('@').filter(|it| !it.0.is_empty() && !it.0.contains('/'))
    {
        words[0] = package.into();
    }
    let folder =
        given.values(if name == "env" { "-C --chdir" } else { "-C -D --chdir --directory" }).last();
    Some(vec![Start { folder: folder.map(Into::into), variables, ..What::Program(words).into() }])
}

/// The commands that `xargs` and `parallel` make of their input.
fn fed(name: &str, given: &Arguments, input: &str) -> Vec<Start> {
    let mut lists = given.operands.splitn(2, |it| *it == ":::");
    let (command, listed) =
        (lists.next().unwrap_or_default(), lists.next().map(|it| it.join("\n")));
    let unknown = format!("{UNKNOWN}\n{UNKNOWN}");
    let input = listed.as_deref().unwrap_or(input);
    let is_unknown = input.starts_with(UNKNOWN)
        || given.has("-a --arg-file -d --delimiter") && !input.contains(crate::SOME);
    let input = if is_unknown || input.lines().count() > MOST { &unknown } else { input };
    let implied = (name == "parallel" || given.has("-i --replace"))
        && command.iter().any(|it| it.contains("{}"));
    let lines: Vec<Vec<String>> =
        match given.values("-I --replace").next().or(implied.then_some("{}")) {
            Some(mark) => {
                let items = input.lines().chain(input.is_empty().then_some(""));
                items
                    .map(|item| command.iter().map(|it| it.replace(mark, item)).collect())
                    .collect()
            }
            None => {
                let items = input.split_whitespace().map(|it| it.replace(['\'', '"'], ""));
                vec![
                    owned(if command.is_empty() && name == "xargs" { &["echo"] } else { command })
                        .into_iter()
                        .chain(items)
                        .collect(),
                ]
            }
        };
    let what = |words: Vec<String>| match name == "xargs"
        || words.first().is_some_and(|it| !it.contains(' '))
    {
        true => What::Program(words),
        false => What::Script(words.join(" "), Vec::new()),
    };
    lines.into_iter().map(|words| Start { keeps_input: false, ..what(words).into() }).collect()
}
