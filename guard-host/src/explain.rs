//! Turns a path, a command or a destination as people write it into the request that a run would make.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guard_common::address::Address;
use guard_common::reads::fact;
use guard_policy::{Access, Action, Http, Policy, Request, Verdict};
use guard_text::{escape_for_terminal, text};

use crate::authority::split_authority;
use crate::builtin::{refusal as builtin, refusal_by_path};
use crate::command::{Chain, Formats, HEAD_BYTES, Program};
use crate::files::path_of;
use crate::{Links, find_program};

/// What would be judged, and the verdict.
pub type Answer<'p> = (String, Verdict<'p>);

/// The facts of a program in a run that has these labels.
pub fn facts(policy: &Policy, program: Option<&Path>, labels: &[String]) -> Result<u64> {
    let program = program.map(|path| path.canonicalize().unwrap_or(path.to_owned()));
    let program = program.unwrap_or_default();
    let mut facts = policy.program_facts(Some(program.as_os_str().as_bytes()), false);
    for name in labels {
        let index = policy.all_labels().iter().position(|known| known.name() == name);
        let index = index
            .with_context(|| format!("no rule sets the label `{}`", escape_for_terminal(name)))?;
        facts |= 1 << (fact::LABELS.trailing_zeros() as usize + index);
    }
    Ok(facts)
}

/// Who asks, and from where.
#[derive(Clone, Copy)]
pub struct Asker<'a, 'p> {
    /// What answers.
    pub policy: &'p Policy,
    /// As for [`Policy::decide`].
    pub facts: u64,
    /// Where relative paths start.
    pub folder: &'a Path,
}

impl<'p> Asker<'_, 'p> {
    /// `HOST[:PORT]`, `unix:PATH` or `unix:@NAME`.
    pub fn connect(self, destination: &str) -> Result<Answer<'p>> {
        match destination.strip_prefix("unix:") {
            Some(name) if name.starts_with('@') => {
                Ok((destination.into(), self.decide(Request::Abstract(&name.as_bytes()[1..]))))
            }
            Some(path) => self.file(Access::Connect, Path::new(path)),
            None => self.host(destination),
        }
    }

    /// `METHOD HOST[:PORT]/PATH`, or a method and a URL. Its connection is not judged.
    pub fn http(self, request: &str) -> Result<Answer<'p>> {
        let answer = || {
            let (method, place) = request.trim().split_once(' ')?;
            let (scheme, place) = place.trim().split_once("://").unwrap_or(("https", place.trim()));
            let place = place.split(['?', '#']).next()?;
            let (site, path) = place.find('/').map_or((place, "/"), |at| place.split_at(at));
            let (host, port) = split_authority(site)?;
            let port = port.unwrap_or(if scheme == "http" { 80 } else { 443 });
            let request = Http { method, host: &host, port, path };
            Some((request.to_string(), self.decide(Request::Http(request))))
        };
        answer().with_context(|| {
            format!("`{}` is not METHOD HOST[:PORT]/PATH", escape_for_terminal(request))
        })
    }

    fn decide(self, request: Request) -> Verdict<'p> {
        self.policy.decide(&request, self.facts)
    }

    /// A name is not looked up, so only rules on names and on `*` can match it.
    fn host(self, text: &str) -> Result<Answer<'p>> {
        let (host, port) = split_authority(text).with_context(|| {
            format!("`{}` is not HOST[:PORT], unix:PATH or unix:@NAME", escape_for_terminal(text))
        })?;
        let port = port.unwrap_or(443);
        let local = (host == "localhost").then_some(IpAddr::from(Ipv4Addr::LOCALHOST));
        let Some(address) = host.parse().ok().or(local) else {
            let verdict = self.decide(Request::Host { name: &host, port, address: None });
            return Ok((format!("{host}:{port}"), verdict));
        };
        let address = SocketAddr::new(Address::from(address).into(), port);
        Ok((address.to_string(), self.decide(Request::Address(address))))
    }

    /// Where a path really is, or would be.
    pub fn real(self, path: &Path) -> Result<PathBuf> {
        let absolute = match path.strip_prefix("~") {
            Ok(rest) => crate::home()?.join(rest),
            Err(_) => path::absolute(self.folder.join(path))?,
        };
        let most = libc::PATH_MAX as usize;
        ensure!(absolute.as_os_str().len() < most, "a path is {most} bytes long or more");
        Ok(Links::default().real(&absolute))
    }

    /// A path that need not exist.
    pub fn file(self, access: Access, given: &Path) -> Result<Answer<'p>> {
        let real = self.real(given)?;
        let is_dir = real.is_dir() || given.as_os_str().as_bytes().ends_with(b"/");
        Ok(self.place(access, &real, is_dir))
    }

    /// A real path.
    pub fn place(self, access: Access, real: &Path, is_dir: bool) -> Answer<'p> {
        let path = real.as_os_str().as_bytes();
        let by_rule = self.decide(Request::File { access, path, is_dir });
        (text(path), refusal_by_path(access, path).map(builtin).unwrap_or(by_rule))
    }

    /// A program that is not installed here is judged by the name given.
    pub fn exec(self, command: Vec<OsString>) -> Result<Answer<'p>> {
        ensure!(command.first().is_some_and(|it| !it.is_empty()), "the command names no program");
        let called = self.program(command[0].as_ref()).unwrap_or(command[0].clone().into());
        self.started(&called, command)
    }

    /// The file at this path, with these words as its `argv`.
    pub fn started(self, called: &Path, command: Vec<OsString>) -> Result<Answer<'p>> {
        let chain = self.chain(called.as_os_str().as_bytes().into(), command)?;
        let (path, argv) = chain.first();
        let shown: Vec<String> =
            [path].into_iter().chain(argv[1..].iter().map(Vec::as_slice)).map(text).collect();
        let readable = self.decide(Request::File { access: Access::Read, path, is_dir: false });
        let verdict = chain.decide(self.policy, self.facts, &|word| self.locate(word));
        let is_closed = match readable.action {
            Action::Redact => crate::secrets::are_in_file(path_of(path)),
            action => !action.permits() && path_of(path).exists(),
        };
        let (is_unreadable, action) = (verdict.action.permits() && is_closed, readable.action);
        let readable = Verdict {
            action: if action == Action::Redact { Action::Deny } else { action },
            ..readable
        };
        Ok((shown.join(" "), if is_unreadable { readable } else { verdict }))
    }

    /// The file that a command's first word starts.
    pub fn program(self, name: &Path) -> Option<PathBuf> {
        let is_path = name.as_os_str().as_bytes().contains(&b'/');
        find_program(&if is_path { self.folder.join(name) } else { name.to_owned() })
    }

    fn chain(self, called: Vec<u8>, command: Vec<OsString>) -> Result<Chain> {
        let open = |name: &[u8]| {
            let path = self.real(path_of(name)).map_err(|_| nix::errno::Errno::ENOENT)?;
            let mut head = [0; HEAD_BYTES];
            if path.is_file() {
                let _ = File::open(&path).and_then(|mut file| file.read(&mut head));
            }
            Ok(Program { path: path.into_os_string().into_vec(), head })
        };
        let argv = command.into_iter().map(OsString::into_vec).collect();
        Ok(Chain::follow(&Formats::registered(), open(&called)?, called, argv, open)?)
    }

    fn locate(self, word: &[u8]) -> Option<Vec<u8>> {
        let path = Some(path_of(word)).filter(|_| !word.is_empty())?;
        Some(self.folder.join(path).canonicalize().ok()?.into_os_string().into_vec())
    }
}
