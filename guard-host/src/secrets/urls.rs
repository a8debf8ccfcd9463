//! The logins in URLs.

use guard_text::is_loopback;

use super::lines::offset;
use super::names::reference;

const MAX_AUTHORITY: usize = 4096;

/// A password in a URL, or a token that stands where the user's name does.
pub struct Login<'a> {
    pub secret: &'a str,
    pub is_https: bool,
    /// With the port, if there is one.
    pub host: &'a str,
}

impl Login<'_> {
    pub fn is_local(&self) -> bool {
        let host = self
            .host
            .rsplit_once(':')
            .filter(|it| !it.1.ends_with(']'))
            .map_or(self.host, |it| it.0);
        is_loopback(host)
    }
}

pub fn logins(text: &str) -> impl Iterator<Item = Login<'_>> {
    let urls = text.match_indices("://").filter_map(|(at, _)| {
        let (is_https, rest) = (text[..at].ends_with("https"), &text[at + 3..]);
        let is_web = is_https || text[..at].ends_with("http");
        // A database's clients take a password with a bare slash.
        let ends = |(at, it): &(usize, char)| {
            it.is_whitespace()
                || "\"'<>`".contains(*it)
                || is_web && "/?#".contains(*it)
                || rest[*at..].starts_with("://")
                || *at > MAX_AUTHORITY
        };
        let end = rest.char_indices().find(ends).map_or(rest.len(), |it| it.0);
        let query =
            rest[..end].rsplit_once('?').filter(|it| it.0.contains('/') && it.1.contains('='));
        let (login, after) = query.map_or(&rest[..end], |it| it.0).rsplit_once('@')?;
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let is_token = is_web && user.len() >= 16 && ["", "x", "x-oauth-basic"].contains(&password);
        let host = after.split(['/', '?']).next()?;
        Some(Login { secret: if is_token { user } else { password }, is_https, host })
    });
    // Go's driver for MySQL has no scheme.
    let others = text.match_indices("@tcp(").filter_map(|(at, _)| {
        let before = &text[text.ceil_char_boundary(at.saturating_sub(256))..at];
        let login = before.rsplit(|it: char| it.is_whitespace() || "\"'=".contains(it)).next()?;
        let after = &text[at + "@tcp(".len()..text.floor_char_boundary(at + 256)];
        Some(Login {
            secret: login.split_once(':')?.1,
            is_https: false,
            host: after.split_once(')')?.0,
        })
    });
    // Nor has Oracle's `user/password@host:1521`.
    let of_oracle = text.match_indices(":1521").filter_map(|(at, _)| {
        let before = &text[text.ceil_char_boundary(at.saturating_sub(256))..at];
        let word = before.rsplit(|it: char| it.is_whitespace() || "\"'=".contains(it)).next()?;
        let (login, host) = word.rsplit_once('@').filter(|it| !it.0.contains("://"))?;
        Some(Login {
            secret: login.split_once('/')?.1,
            is_https: false,
            host: host.trim_start_matches('/'),
        })
    });
    let is_value = |it: &str| {
        it.len() >= 3 && (reference(it).is_some() || !it.contains("${") && !it.starts_with('['))
    };
    urls.chain(others).chain(of_oracle).filter(move |it| is_value(it.secret))
}

/// For a URL that is itself a secret, the part that is: all after the host, or of a webhook only
/// the last name.
pub fn private_part(url: &str, is_webhook: bool) -> Option<&str> {
    let (authority, path) = url.split_once("://")?.1.split_once('/')?;
    let last = path.split('?').next()?.trim_end_matches('/').rsplit('/').next()?;
    let part = if is_webhook { &url[offset(url, last)..] } else { path };
    let is_word = part.bytes().all(|it| it.is_ascii_lowercase() || b"-_/".contains(&it));
    (!authority.contains('@') && part.len() >= 8 && !is_word).then_some(part)
}
