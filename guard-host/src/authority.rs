//! Hosts and ports, as rules know them.

use std::net::IpAddr;

use url::Url;

/// A host's name as rules know it, if it is one. What ends in a number is some way to write an address.
pub fn host_name(text: &str) -> Option<String> {
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    let last = name.rsplit('.').next()?;
    let is_number = last.bytes().all(|b| b.is_ascii_digit()) || last.starts_with("0x");
    (name.len() < 254 && name.split('.').all(is_label) && !is_number).then_some(name)
}

/// The host, as a name or an address, and the port in `HOST[:PORT]`.
pub fn split_authority(text: &str) -> Option<(String, Option<u16>)> {
    let (host, port) =
        text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((text, ""));
    let address = host
        .strip_prefix('[')
        .and_then(|it| it.strip_suffix(']'))
        .map_or_else(|| host.parse().ok().map(IpAddr::V4), |it| it.parse().ok().map(IpAddr::V6));
    let port = if port.is_empty() { None } else { Some(port.parse().ok()?) };
    Some((address.map(|it| it.to_string()).or_else(|| host_name(host))?, port))
}

/// The `HOST:PORT` of a URL, which may have a prefix such as `sparse+`.
pub fn destination(url: &str) -> Option<String> {
    let (scheme, rest) = url.trim().split_once("://")?;
    let url = Url::parse(&format!("{}://{rest}", scheme.rsplit('+').next()?)).ok()?;
    let port = url.port_or_known_default().or((url.scheme() == "ssh").then_some(22))?;
    Some(format!("{}:{port}", url.host_str()?))
}

/// Whether two hosts are the same, as all the names of this machine are.
pub fn is_same_host(one: &str, other: &str) -> bool {
    one == other || [one, other].iter().all(|it| guard_text::is_loopback(it) || *it == "0.0.0.0")
}

#[cfg(test)]
#[test]
fn only_plain_names_are_host_names() {
    assert_eq!(host_name("_srv.Pkg-1.Test.").as_deref(), Some("_srv.pkg-1.test"));
    for text in [
        "",
        ".",
        "a..b",
        "a\\.b.test",
        "a b",
        "127.1",
        "2130706433",
        "a.0x7f",
        "é.test",
        "a/b.test",
    ] {
        assert_eq!(host_name(text), None, "{text}");
    }
}
