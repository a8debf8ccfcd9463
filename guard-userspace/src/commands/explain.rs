//! Turns a question on the command line into the request that a run would make.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path};

use anyhow::{Context, Result};
use guard_audit::{inert, text};
use guard_common::address::Address;
use guard_common::reads::fact;
use guard_policy::{Access, Policy, Request, Verdict};

use crate::broker::split_authority;
use crate::cli::Question;
use crate::command::{Chain, Formats, HEAD_BYTES, Program};
use crate::policy::{Links, find_program};
use crate::record::builtin;
use crate::supervisor::refusal_by_path;

/// The facts of a program in a run that has these labels.
pub fn facts(policy: &Policy, program: Option<&Path>, labels: &[String]) -> Result<u64> {
    let program = program.map(|path| path.canonicalize().unwrap_or(path.to_owned()));
    let program = program.unwrap_or_default();
    let mut facts = policy.program_facts(Some(program.as_os_str().as_bytes()), false);
    for name in labels {
        let index = policy.all_labels().iter().position(|known| known == name);
        let index = index.with_context(|| format!("no rule sets the label `{}`", inert(name)))?;
        facts |= 1 << (fact::LABELS.trailing_zeros() as usize + index);
    }
    Ok(facts)
}

/// What would be judged, and the verdict.
pub fn answer(policy: &Policy, facts: u64, question: Question) -> Result<(String, Verdict<'_>)> {
    match question {
        Question::Read { path } => file(policy, facts, Access::Read, &path),
        Question::Write { path } => file(policy, facts, Access::Write, &path),
        Question::Exec { command } => exec(policy, facts, command),
        Question::Connect { destination } => match destination.strip_prefix("unix:") {
            Some(name) if name.starts_with('@') => Ok((
                destination.clone(),
                policy.decide(&Request::Abstract(&name.as_bytes()[1..]), facts),
            )),
            Some(path) => file(policy, facts, Access::Connect, Path::new(path)),
            None => host(policy, facts, &destination),
        },
    }
}

/// A name is not looked up, so only rules on names and on `*` can match it.
fn host<'p>(policy: &'p Policy, facts: u64, text: &str) -> Result<(String, Verdict<'p>)> {
    let (host, port) = split_authority(text).with_context(|| {
        format!("`{}` is not HOST[:PORT], unix:PATH or unix:@NAME", inert(text))
    })?;
    let port = port.unwrap_or(443);
    let Some(address) =
        host.parse().ok().or((host == "localhost").then_some(IpAddr::from(Ipv4Addr::LOCALHOST)))
    else {
        return Ok((
            format!("{host}:{port}"),
            policy.decide(&Request::Host { name: &host, port, address: None }, facts),
        ));
    };
    let address = SocketAddr::new(Address::from(address).into(), port);
    Ok((address.to_string(), policy.decide(&Request::Address(address), facts)))
}

/// Where a path really is, or would be.
fn real(path: &Path) -> Result<Vec<u8>> {
    let in_home =
        path.strip_prefix("~").ok().map(|rest| crate::policy::home().map(|home| home.join(rest)));
    let absolute = in_home.unwrap_or_else(|| Ok(path::absolute(path)?))?;
    Ok(Links::default().real(&absolute).into_os_string().into_vec())
}

fn file<'p>(
    policy: &'p Policy,
    facts: u64,
    access: Access,
    given: &Path,
) -> Result<(String, Verdict<'p>)> {
    let path = real(given)?;
    let is_dir = Path::new(OsStr::from_bytes(&path)).is_dir()
        || given.as_os_str().as_bytes().ends_with(b"/");
    let by_rule = policy.decide(&Request::File { access, path: &path, is_dir }, facts);
    Ok((text(&path), refusal_by_path(access, &path).map(builtin).unwrap_or(by_rule)))
}

/// A program that is not installed here is judged by the name given.
fn exec(policy: &Policy, facts: u64, command: Vec<OsString>) -> Result<(String, Verdict<'_>)> {
    let called = find_program(command[0].as_ref());
    let called = called.map_or(command[0].clone(), OsString::from).into_vec();
    let open = |name: &[u8]| {
        let (name, mut head) = (Path::new(OsStr::from_bytes(name)), [0; HEAD_BYTES]);
        if name.is_file() {
            let _ = File::open(name).and_then(|mut file| file.read(&mut head));
        }
        Ok(Program { path: real(name).map_err(|_| nix::errno::Errno::ENOENT)?, head })
    };
    let argv = command.into_iter().map(OsString::into_vec).collect();
    let chain = Chain::follow(&Formats::registered(), open(&called)?, called, argv, open)?;
    let locate = |word: &[u8]| {
        Some(Path::new(OsStr::from_bytes(word)).canonicalize().ok()?.into_os_string().into_vec())
    };
    let (path, argv) = chain.first();
    let shown: Vec<String> =
        [path].into_iter().chain(argv[1..].iter().map(Vec::as_slice)).map(text).collect();
    let readable =
        policy.decide(&Request::File { access: Access::Read, path, is_dir: false }, facts);
    let verdict = chain.decide(policy, facts, &locate);
    let is_unreadable = verdict.action.permits()
        && !readable.action.permits()
        && Path::new(OsStr::from_bytes(path)).exists();
    Ok((shown.join(" "), if is_unreadable { readable } else { verdict }))
}
