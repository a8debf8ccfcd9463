//! The repositories that a workspace had as remotes when its run started.

use guard_host::secrets::Binding;
use percent_encoding::percent_decode_str;

/// Each with its host, and the names of its path in lower case.
pub struct Remotes(Vec<(String, Vec<String>)>);

/// The names in a path, unless servers could differ on where it leads.
pub fn names(path: &str) -> Option<Vec<String>> {
    let path = percent_decode_str(path).decode_utf8().ok()?.to_lowercase();
    let names = Vec::from_iter(path.trim_end_matches('/').split('/').skip(1).map(String::from));
    let is_odd = |it: &String| {
        ["", ".", ".."].contains(&&**it)
            || it.contains(['\\', ';', '%'])
            || it.contains(char::is_control)
    };
    (!names.iter().any(is_odd)).then_some(names)
}

/// A code host's API and its ssh server have names of their own.
fn service(host: &str) -> &str {
    ["api.", "uploads.", "ssh.", "www."].iter().find_map(|it| host.strip_prefix(it)).unwrap_or(host)
}

impl Remotes {
    pub fn parse<'a>(urls: impl Iterator<Item = &'a String>) -> Self {
        let parse = |url: &String| {
            let (authority, path) =
                url.split_once("://").map_or(url.split_once(':'), |it| it.1.split_once('/'))?;
            let host = Binding::parse(authority, Default::default())?.host;
            let names = names(&format!("/{}", path.trim_matches('/').trim_end_matches(".git")))?;
            (!names.is_empty()).then(|| (service(&host).to_owned(), names))
        };
        Self(urls.filter_map(parse).collect())
    }

    pub fn has_host(&self, host: &str) -> bool {
        self.0.iter().any(|it| it.0 == service(host))
    }

    /// If a path starts with that of a remote, the rest of it.
    pub fn beneath<'a>(&self, host: &str, names: &'a [&'a str]) -> Option<&'a [&'a str]> {
        self.0.iter().filter(|it| it.0 == service(host)).find_map(|(_, own)| {
            let (start, rest) = names.split_at_checked(own.len())?;
            (start.join("/").trim_end_matches(".git") == own.join("/")).then_some(rest)
        })
    }
}
