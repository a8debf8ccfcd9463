//! A made-up machine, and requests written as text.

use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use guard_policy::{
    Access, Command, Context, Document, Error, Invocation, Policy, Request, Verdict,
};

pub const HOME: &str = "/home/dev";
pub const WORKSPACE: &str = "/home/dev/app";

/// The machine's symbolic links, in the order in which they are met.
const LINKS: [(&str, &str); 5] = [
    ("/bin", "/usr/bin"),
    ("/usr/bin/python3", "/usr/bin/python3.12"),
    ("/var/run", "/run"),
    ("/home/dev/.bashrc", "/home/dev/dotfiles/bashrc"),
    ("/home/dev/app/shortcut", "/home/dev/app/migrate"),
];

fn spellings(path: &Path) -> Vec<PathBuf> {
    let mut all = vec![path.to_owned()];
    for (link, target) in LINKS {
        if let Ok(rest) = all[all.len() - 1].strip_prefix(link) {
            all.push(Path::new(target).components().chain(rest.components()).collect());
        }
    }
    all
}

pub fn context() -> Context<'static> {
    let (home, workspace) = (Path::new(HOME), Path::new(WORKSPACE));
    Context { home, workspace, protected: &[], labels: &[], spellings: &spellings, machine: &() }
}

pub fn load(text: impl AsRef<[u8]>) -> Result<Document, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("policy.yaml");
    fs::write(&path, text).unwrap();
    Document::load(&path, Path::new(HOME))
}

/// A document of the given rules, each the inside of a flow mapping. The first is on line 3.
pub fn rules(rules: &[&str]) -> String {
    rules.iter().fold("version: 1\nrules:\n".to_owned(), |text, rule| text + "- {" + rule + "}\n")
}

pub fn policy(text: &str) -> Policy {
    let document = load(text).unwrap_or_else(|error| panic!("{error}"));
    Policy::compile(&document, &context()).unwrap()
}

/// Judges `read PATH`, `write PATH`, `connect ADDRESS|PATH|@NAME` or `exec WORDS`.
///
/// Names are in `connect NAME:PORT`, `connect NAME=ADDRESS:PORT` and `lookup NAME`.
/// A path that ends in `/` is a folder. A program without a slash is in `/usr/bin`.
pub fn judge<'p>(policy: &'p Policy, request: &str) -> Verdict<'p> {
    judge_with(policy, request, 0)
}

pub fn judge_with<'p>(policy: &'p Policy, request: &str, facts: u64) -> Verdict<'p> {
    let decide = |request: &Request| policy.decide(request, facts);
    let (kind, target) = request.split_once(' ').unwrap();
    let file =
        |access| Request::File { access, path: target.as_bytes(), is_dir: target.ends_with('/') };
    match kind {
        "read" => decide(&file(Access::Read)),
        "write" => decide(&file(Access::Write)),
        "connect" if target.starts_with('/') => decide(&file(Access::Connect)),
        "connect" => match target.strip_prefix('@') {
            Some(name) => decide(&Request::Abstract(name.as_bytes())),
            None => decide(&match endpoint(target) {
                (Some(name), address, port) => Request::Host { name, port, address },
                (None, ..) => Request::Address(target.parse().unwrap()),
            }),
        },
        "lookup" => decide(&Request::Lookup(target)),
        "exec" => exec_with(policy, &target.split(' ').collect::<Vec<_>>(), facts),
        _ => panic!("`{kind}` is no kind of request"),
    }
}

pub fn exec<'p>(policy: &'p Policy, words: &[&str]) -> Verdict<'p> {
    exec_with(policy, words, 0)
}

fn exec_with<'p>(policy: &'p Policy, words: &[&str], facts: u64) -> Verdict<'p> {
    let real = |folder: &str, name: &str| {
        let real = spellings(&Path::new(folder).join(name)).pop().unwrap();
        real.into_os_string().into_encoded_bytes()
    };
    let args: Vec<Vec<u8>> = words[1..].iter().map(|word| word.as_bytes().to_vec()).collect();
    policy.decide(
        &Request::Exec(&Command {
            resolved: Invocation { program: &real("/usr/bin", words[0]), args: &args },
            aliases: vec![Invocation { program: words[0].as_bytes(), args: &args }],
            locate: &|word| Some(real(WORKSPACE, str::from_utf8(word).ok()?)),
        }),
        facts,
    )
}

/// The name, address and port of a `connect` request.
pub fn endpoint(target: &str) -> (Option<&str>, Option<IpAddr>, u16) {
    let (host, port) = target.rsplit_once(':').unwrap();
    let address = |text: &str| text.trim_matches(['[', ']']).parse().ok();
    let (name, address) = match host.split_once('=') {
        Some((name, text)) => (Some(name), address(text)),
        None => (address(host).is_none().then_some(host), address(host)),
    };
    (name, address, port.parse().unwrap())
}

/// Asserts each request's verdict, written as `ACTION RULE`.
#[track_caller]
pub fn check(policy: &Policy, cases: &[(&str, &str)]) {
    for (request, expected) in cases {
        let Verdict { action, rule, .. } = judge(policy, request);
        assert_eq!(format!("{action} {rule}"), *expected, "{request}");
    }
}

/// Asserts which targets a rule of one pattern matches, and which it does not.
#[track_caller]
pub fn check_pattern(action: &str, kind: &str, pattern: &str, hits: &[&str], misses: &[&str]) {
    let quoted = serde_json::to_string(pattern).unwrap();
    let policy = policy(&rules(&[&format!("id: it, action: {action}, {kind}: {quoted}")]));
    for (targets, rule) in [(hits, "it"), (misses, "default")] {
        for target in targets {
            let verdict = judge(&policy, &format!("{kind} {target}"));
            assert_eq!(verdict.rule, rule, "{action} `{pattern}` on `{target}`");
        }
    }
}
