//! Turns a question on the command line into the request that a run would make.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path};

use anyhow::{Context, Result};
use guard_audit::text;
use guard_common::address::Address;
use guard_policy::{Access, Policy, Request, Verdict};
use nix::unistd::{AccessFlags, access};

use crate::cli::Question;
use crate::command::{Chain, Formats, HEAD_BYTES, Program};
use crate::policy::Links;
use crate::record::builtin;
use crate::supervisor::refusal_by_path;

/// What would be judged, and the verdict.
pub fn answer(policy: &Policy, question: Question) -> Result<(String, Verdict<'_>)> {
    match question {
        Question::Read { path } => file(policy, Access::Read, &path),
        Question::Write { path } => file(policy, Access::Write, &path),
        Question::Exec { command } => exec(policy, command),
        Question::Connect { destination } => match destination.strip_prefix("unix:") {
            Some(name) if name.starts_with('@') => {
                Ok((destination.clone(), policy.decide(&Request::Abstract(&name.as_bytes()[1..]))))
            }
            Some(path) => file(policy, Access::Connect, Path::new(path)),
            None => {
                let address = address(&destination).with_context(|| {
                    format!(
                        "`{}` is not ADDRESS:PORT, localhost:PORT, unix:PATH or unix:@NAME. This version has no host names",
                        guard_audit::inert(&destination)
                    )
                })?;
                Ok((address.to_string(), policy.decide(&Request::Address(address))))
            }
        },
    }
}

fn address(text: &str) -> Option<SocketAddr> {
    let given = match text.to_ascii_lowercase().strip_prefix("localhost:") {
        Some(port) => (Ipv4Addr::LOCALHOST, port.parse().ok()?).into(),
        None => text.parse::<SocketAddr>().ok()?,
    };
    Some((IpAddr::from(Address::from(given.ip())), given.port()).into())
}

/// Where a path really is, or would be.
fn real(path: &Path) -> Result<Vec<u8>> {
    let in_home =
        path.strip_prefix("~").ok().map(|rest| crate::policy::home().map(|home| home.join(rest)));
    let absolute = in_home.unwrap_or_else(|| Ok(path::absolute(path)?))?;
    Ok(Links::default().spellings(&absolute).pop().unwrap_or(absolute).into_os_string().into_vec())
}

fn file<'p>(policy: &'p Policy, access: Access, given: &Path) -> Result<(String, Verdict<'p>)> {
    let path = real(given)?;
    let is_dir = Path::new(OsStr::from_bytes(&path)).is_dir()
        || given.as_os_str().as_bytes().ends_with(b"/");
    let by_rule = policy.decide(&Request::File { access, path: &path, is_dir });
    Ok((text(&path), refusal_by_path(access, &path).map(builtin).unwrap_or(by_rule)))
}

/// A program that is not installed here is judged by the name given.
fn exec(policy: &Policy, command: Vec<OsString>) -> Result<(String, Verdict<'_>)> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let is_program =
        |path: &path::PathBuf| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    let called = match command[0].as_bytes().contains(&b'/') {
        true => None,
        false => env::split_paths(&folders).map(|folder| folder.join(&command[0])).find(is_program),
    };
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
    let readable = policy.decide(&Request::File { access: Access::Read, path, is_dir: false });
    let verdict = chain.decide(policy, &locate);
    let is_unreadable = verdict.action.permits()
        && !readable.action.permits()
        && Path::new(OsStr::from_bytes(path)).exists();
    Ok((shown.join(" "), if is_unreadable { readable } else { verdict }))
}
