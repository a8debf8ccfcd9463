//! Puts real values in the place of placeholders, in the headers that carry a login.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use guard_run::vault::{Secret, Vault};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::request::Parts;

use super::swap::Swaps;

/// How the names of such headers end, and those of such parameters in a query, without `-` and `_`.
const LOGINS: [&str; 11] = [
    "authorization",
    "apikey",
    "apitoken",
    "authkey",
    "authtoken",
    "accesstoken",
    "privatetoken",
    "jobtoken",
    "vaulttoken",
    "subscriptionkey",
    "clientsecret",
];
/// What services take for a password where the name is a key.
const NO_PASSWORDS: [&str; 5] = ["", "x", "X", "x-oauth-basic", "api_token"];
const STRANGERS: &str = "This host has a credential, and the request carries another login.";
const IN_QUERY: &str =
    "This host has a credential, which is lent only in a header and not in a URL.";

fn is_login(name: &[u8]) -> bool {
    let letters = name.iter().filter(|it| it.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase);
    let name = Vec::from_iter(letters);
    LOGINS.iter().any(|it| name.ends_with(it.as_bytes()))
}

/// The logins that a request carries, with Basic decoded.
pub fn given(headers: &HeaderMap) -> Vec<String> {
    let all =
        headers.iter().filter(|it| is_login(it.0.as_ref())).filter_map(|it| it.1.to_str().ok());
    all.map(|it| it.split_once(' ').and_then(|it| basic(it.0, it.1)).unwrap_or(it.into())).collect()
}

pub fn remove(headers: &mut HeaderMap) {
    let names = Vec::from_iter(headers.keys().filter(|it| is_login(it.as_ref())).cloned());
    names.into_iter().for_each(|name| _ = headers.remove(name));
}

fn basic(scheme: &str, login: &str) -> Option<String> {
    scheme
        .eq_ignore_ascii_case("basic")
        .then(|| String::from_utf8(BASE64_STANDARD.decode(login).ok()?).ok())?
}

/// What a request to a host with a credential has been lent.
#[derive(Default)]
pub struct Loan {
    /// What is to be swapped back in the reply.
    pub swaps: Swaps,
    pub secrets: Vec<Arc<Secret>>,
}

/// `lent` has those that the host may be sent. The error is why the request is refused.
pub fn lend(
    request: &mut Parts,
    host: &str,
    lent: &[Arc<Secret>],
    vault: &Vault,
) -> Result<Loan, &'static str> {
    let query = request.uri.query().unwrap_or_default().replace(';', "&");
    let mut pairs = url::form_urlencoded::parse(query.as_bytes());
    let is_in_query = |name: &str| {
        is_login(name.as_bytes()) || name == "key" && host.ends_with(".googleapis.com")
    };
    if pairs.any(|(name, value)| is_in_query(&name) && !vault.is_kept(&value)) {
        return Err(IN_QUERY);
    }
    let mut loan = Loan::default();
    lent.iter().for_each(|it| loan.swaps.add_in_every_form(&it.real_login, &it.placeholder_login));
    for (name, value) in &mut request.headers {
        if is_login(name.as_ref()) && !value.is_empty() {
            let real =
                value.to_str().ok().and_then(|given| real_login(given, lent, vault, &mut loan));
            *value = HeaderValue::from_str(&real.ok_or(STRANGERS)?).map_err(|_| STRANGERS)?;
            value.set_sensitive(true);
        }
    }
    // A session is a login too, and a reply must be whole and readable to be swapped back.
    request.headers.remove(header::COOKIE);
    request.headers.remove(header::RANGE);
    request.headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
    request.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    Ok(loan)
}

/// The placeholder must be the whole login, or the host could be made to keep and show the rest.
fn real_login(given: &str, lent: &[Arc<Secret>], vault: &Vault, loan: &mut Loan) -> Option<String> {
    let mut real = |text: &str| match lent.iter().find(|it| it.placeholder_login == text) {
        Some(secret) => Some(loan.secrets.push_mut(secret.clone()).real_login.clone()),
        None => vault.is_kept(text).then(|| text.to_owned()),
    };
    // SDKs send a scheme with nothing after it where they have no token.
    let Some((scheme, login)) = given.split_once(' ') else {
        return real(given).or((given == "Bearer").then(|| given.into()));
    };
    scheme.bytes().all(|it| it.is_ascii_alphabetic() || it == b'-').then_some(())?;
    if let Some(real) = real(login.trim_start()) {
        return Some(format!("{scheme} {real}"));
    }
    let pair = basic(scheme, login)?;
    let (user, password) = pair.split_once(':')?;
    let real_pair = match real(password) {
        Some(password) => format!("{}:{password}", real(user).unwrap_or(user.into())),
        // With any other password, the key would be only the name of somebody else's login.
        None => format!("{}:{password}", real(user).filter(|_| NO_PASSWORDS.contains(&password))?),
    };
    let encoded = BASE64_STANDARD.encode(real_pair);
    loan.swaps.add(&encoded, login);
    Some(format!("{scheme} {encoded}"))
}
