//! What a login that was found, and that no policy speaks of, is lent for with no question.

mod graphql;
mod remotes;

use std::collections::HashSet;
use std::sync::Mutex;

use guard_host::Source;
use guard_host::secrets::Scope;
use guard_run::vault::Secret;
use hyper::Method;
use hyper::http::request::Parts;

pub use self::graphql::Operation;
use self::remotes::Remotes;
use crate::inspect::METHOD_OVERRIDES;

pub const ELSEWHERE: &str =
    "Your login is lent for this workspace's remotes, and this is about something else.";
const BEYOND_WORK: &str =
    "Your login is lent to fetch, to push, and for pull requests and issues. This does more.";
const PUBLISHES: &str =
    "Your login is lent for downloads, and this could publish or change a package.";

/// What a request needs before it may have the login.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Nothing,
    /// A look at its body.
    GraphQl,
    /// It only reads, so it is tried with no login, and is a question if that is refused.
    AnonymousTry,
    Consent(&'static str),
}

pub struct Scopes {
    remotes: Remotes,
    /// Each as `HOST:PORT`.
    registries: Vec<String>,
    /// The ids by which GraphQL knows the remotes, and their pull requests and issues.
    ids: Mutex<HashSet<String>>,
    /// The other repositories that a person has let git fetch from or push to.
    approved: Mutex<HashSet<String>>,
}

impl Scopes {
    pub fn new(source: &Source) -> Self {
        let remotes = Remotes::parse(source.repository().iter().flat_map(|it| &it.remotes));
        Self {
            remotes,
            registries: source.machine.registries.hosts(),
            ids: Mutex::default(),
            approved: Mutex::default(),
        }
    }

    pub fn need(&self, secret: &Secret, (host, port): (&str, u16), request: &Parts) -> Need {
        let Some(mut scopes) = secret.limits(host, port) else { return Need::Nothing };
        // `.netrc` does not say what kind of host it is.
        scopes.retain(|it| *it != Scope::Any);
        if scopes.is_empty() {
            scopes.extend(
                self.registries.contains(&format!("{host}:{port}")).then_some(Scope::Registry),
            );
            scopes.extend(
                (self.remotes.has_host(host) || git_service(request).is_some())
                    .then_some(Scope::Code),
            );
        }
        let query = request.uri.query().unwrap_or_default();
        let is_disguised = METHOD_OVERRIDES.iter().any(|it| request.headers.contains_key(*it))
            || url::form_urlencoded::parse(query.as_bytes()).any(|it| it.0 == "_method");
        let only_reads = [Method::GET, Method::HEAD].contains(&request.method);
        let of_scope = |scope: Scope| match (
            scope,
            remotes::names(request.uri.path()).filter(|_| !is_disguised),
        ) {
            (Scope::Any | Scope::Model, _) => Need::Nothing,
            (Scope::Registry, Some(names)) => {
                let is_audit = names.windows(4).any(|it| it == ["-", "npm", "v1", "security"])
                    && request.method == Method::POST;
                if only_reads && git_service(request).is_none() || is_audit {
                    Need::Nothing
                } else {
                    Need::Consent(PUBLISHES)
                }
            }
            (Scope::Code, Some(_))
                if self
                    .approved
                    .lock()
                    .unwrap()
                    .contains(&git_key(host, request).unwrap_or_default()) =>
            {
                Need::Nothing
            }
            (Scope::Code, Some(names)) => self.on_code_host(host, request, &names),
            (Scope::Code | Scope::Registry, None) => {
                Need::Consent("A server could read this request in more than one way.")
            }
        };
        scopes.into_iter().map(of_scope).min().unwrap_or(Need::Nothing)
    }

    fn on_code_host(&self, host: &str, request: &Parts, names: &[String]) -> Need {
        let (names, method) = (Vec::from_iter(names.iter().map(String::as_str)), &request.method);
        let only_reads = [Method::GET, Method::HEAD].contains(method);
        let in_api = [&["api", "v1"][..], &["api", "v3"], &["api", "v4"], &["api"], &["2.0"]]
            .into_iter()
            .find_map(|it| names.strip_prefix(it));
        match in_api
            .or(Some(&names[..])
                .filter(|_| host.starts_with("api.") || host.starts_with("uploads.")))
        {
            Some(["graphql"]) if request.uri.query().is_none() && *method == Method::POST => {
                Need::GraphQl
            }
            Some([] | ["user" | "meta" | "rate_limit" | "version"] | ["search", "issues"])
                if only_reads =>
            {
                Need::Nothing
            }
            Some(["repos" | "projects" | "repositories", rest @ ..])
                if let Some(rest) = self.remotes.beneath(host, rest) =>
            {
                let is_work =
                    matches!(rest, ["pulls" | "issues" | "merge_requests" | "pullrequests", ..])
                        && [Method::POST, Method::PUT, Method::PATCH].contains(method)
                        && !rest.iter().any(|it| {
                            it.starts_with("merge") && *it != "merge_requests"
                                || ["transfer", "move", "clone"].contains(it)
                        });
                if only_reads || is_work { Need::Nothing } else { Need::Consent(BEYOND_WORK) }
            }
            None if let Some(rest) = self.remotes.beneath(host, &names) => match rest {
                ["git-upload-pack" | "git-receive-pack"]
                | ["info", "lfs", ..]
                | ["gitlab-lfs", ..] => Need::Nothing,
                _ if only_reads => Need::Nothing,
                _ => Need::Consent(BEYOND_WORK),
            },
            _ => match git_service(request) {
                Some("git-upload-pack") => Need::AnonymousTry,
                None if only_reads => Need::AnonymousTry,
                _ => Need::Consent(ELSEWHERE),
            },
        }
    }

    /// git makes several requests for one fetch or push, and a yes to the first holds for the rest.
    pub fn approve(&self, host: &str, request: &Parts) {
        self.approved.lock().unwrap().extend(git_key(host, request));
    }
}

fn git_service(request: &Parts) -> Option<&str> {
    let asked = request
        .uri
        .query()
        .and_then(|it| it.strip_prefix("service="))
        .filter(|_| request.uri.path().ends_with("/info/refs"));
    asked
        .or(request.uri.path().rsplit('/').next())
        .filter(|it| ["git-upload-pack", "git-receive-pack"].contains(it))
}

fn git_key(host: &str, request: &Parts) -> Option<String> {
    let (service, path) = (git_service(request)?, request.uri.path());
    let repository = path
        .strip_suffix("info/refs")
        .filter(|_| request.method == Method::GET)
        .or(path.strip_suffix(service))?;
    Some(format!("{service} {host}{repository}"))
}
