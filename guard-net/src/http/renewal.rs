//! Renews a login with OAuth. This is the one place where a real value goes into a body.
//!
//! A host takes a refresh token only once. So the new tokens are in the login's file before the
//! run hears of them, and a run that ends at any moment leaves a login that works.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use bytes::Bytes;
use guard_rail::json::{Json, Node, Splice};
use guard_run::Run;
use guard_run::vault::{Secret, read_real, replace_file};
use guard_text::escape_for_terminal;
use serde_json::{Map, Value};

/// The tokens in a reply, each with the names that agents keep it under.
const TOKENS: [&[&str]; 3] = [
    &["access_token", "accessToken", "access"],
    &["refresh_token", "refreshToken", "refresh"],
    &["id_token", "idToken"],
];
/// The names under which they keep the end of an access token's life, in milliseconds.
const EXPIRY: &[&str] = &["expiresAt", "expires", "expiry_date"];

/// A request for tokens.
pub struct Grant {
    /// What is sent.
    pub body: Vec<u8>,
    /// Whether it signs in anew, as whoever the run has a code for.
    pub is_new: bool,
    /// The refresh token that is replaced.
    earlier: Arc<Secret>,
}

fn is_refresh_token(secret: &Secret) -> bool {
    secret.names.iter().any(|it| it.to_ascii_lowercase().contains("refresh"))
}

/// Whether a POST to this path could renew one of these.
pub fn may_be_at(path: &str, lent: &[Arc<Secret>]) -> bool {
    path.ends_with("/token") && lent.iter().any(|it| is_refresh_token(it))
}

/// For a host that compresses though it was asked not to. What cannot be decoded stays as it is.
pub fn unzipped(reply: &Bytes, limit: usize) -> Bytes {
    let mut plain = Vec::new();
    let read =
        flate2::bufread::MultiGzDecoder::new(&reply[..]).take(limit as u64).read_to_end(&mut plain);
    read.map_or(reply.clone(), |_| plain.into())
}

impl Grant {
    /// From a body in JSON or as a form. `None` if it has nothing to do with these secrets.
    pub fn read(body: &[u8], lent: &[Arc<Secret>]) -> Option<Self> {
        let json = serde_json::from_slice::<Map<_, _>>(body).ok();
        let form = || {
            url::form_urlencoded::parse(body)
                .map(|(name, value)| (name.into(), Value::from(value)))
                .collect()
        };
        let (is_json, mut fields) = (json.is_some(), json.unwrap_or_else(form));
        let mut own = lent.iter().filter(|it| is_refresh_token(it));
        match fields.get("grant_type")?.as_str()? {
            "refresh_token" => {}
            "authorization_code" => {
                return Some(Self {
                    body: body.into(),
                    is_new: true,
                    earlier: own.next()?.clone(),
                });
            }
            _ => return None,
        }
        let token = fields.get_mut("refresh_token")?;
        let earlier = own.find(|it| *token == *it.placeholder_login)?.clone();
        *token = earlier.real_login.clone().into();
        let pairs = fields.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
        let body = match is_json {
            true => serde_json::to_vec(&fields).ok()?,
            false => url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs)
                .finish()
                .into(),
        };
        Some(Self { body, is_new: false, earlier })
    }

    /// Stores the tokens of a good reply, and returns it with placeholders.
    pub fn conclude(&self, run: &Run, reply: &[u8]) -> Result<Vec<u8>> {
        let vault = run.vault();
        let mut fields: Map<_, _> = serde_json::from_slice(reply)
            .context("its tokens cannot be read")
            .inspect_err(|_| {
                vault.rescue("a host has renewed a login with a reply that cannot be read", reply);
            })?;
        for names in TOKENS {
            if let Some(Value::String(token)) = fields.get_mut(names[0]).filter(|it| *it != "") {
                *token = vault.succeed(&self.earlier, names, token);
            }
        }
        for file in vault.files_of(&self.earlier).iter().filter(|_| !self.is_new) {
            if let Err(error) = self.store(run, file, &fields) {
                let file = escape_for_terminal(&file.to_string_lossy()).into_owned();
                vault.rescue(
                    &format!("a renewed login could not be stored in {file} ({error})"),
                    reply,
                );
            }
        }
        Ok(serde_json::to_vec(&fields)?)
    }

    /// `new` has placeholders.
    fn store(&self, run: &Run, file: &Path, new: &Map<String, Value>) -> std::io::Result<()> {
        let (_alone, vault) = (run.tree().write().unwrap(), run.vault());
        let Some(shown) = read_real(file).ok().and_then(|it| vault.show(file, &it).ok()?) else {
            return Ok(());
        };
        let text = renewed(&String::from_utf8_lossy(&shown), &self.earlier.placeholder, new);
        let Some(restored) =
            vault.restore(file, text.as_bytes(), false)?.filter(|_| text.as_bytes() != shown)
        else {
            return Ok(());
        };
        replace_file(file, &restored, file.metadata()?.mode(), SystemTime::now()).map(drop)
    }
}

/// A login's file as its agent would write it. An agent that finds its file changed takes that for
/// the work of another session, and adds nothing. So the times are set too.
fn renewed(text: &str, refresh_token: &str, new: &Map<String, Value>) -> String {
    let json = Json::parse(text).ok();
    let Some((json, account)) =
        json.as_ref().and_then(|it| Some((it, holder(it.root(), refresh_token)?)))
    else {
        let after = new.get("refresh_token").and_then(Value::as_str).filter(|it| !it.is_empty());
        return text.replace(refresh_token, after.unwrap_or(refresh_token));
    };
    let (now, mut changes) = (jiff::Timestamp::now(), Vec::new());
    let lifetime = new.get("expires_in").and_then(Value::as_i64);
    let expiry =
        lifetime.map(|it| now.as_millisecond().saturating_add(it.saturating_mul(1000)).into());
    let tokens = TOKENS.map(|names| (names, new.get(names[0]).filter(|it| *it != "").cloned()));
    for (names, value) in tokens.into_iter().chain([(EXPIRY, expiry)]) {
        changes.extend(names.iter().find_map(|it| account.get(it)).map(Node::span).zip(value));
    }
    changes.extend(json.root().get("last_refresh").map(|it| (it.span(), now.to_string().into())));
    changes.sort_by_key(|it| it.0.start);
    let mut splice = Splice::new(text);
    changes.into_iter().for_each(|(span, value)| splice.replace(span, &value.to_string()));
    splice.finish().unwrap_or(text.into())
}

/// The object that has this text as a value.
fn holder<'a>(object: Node<'a>, text: &str) -> Option<Node<'a>> {
    object.entries().find_map(|(_, it)| {
        if it.text().is_some_and(|it| it == text) { Some(object) } else { holder(it, text) }
    })
}
