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
        let (mut text, old) =
            (String::from_utf8_lossy(&shown).into_owned(), &*self.earlier.placeholder);
        let json = serde_json::from_str(&text).unwrap_or_default();
        let account = holder(&json, old);
        for names in TOKENS {
            let before = names.iter().find_map(|name| account?.get(*name)?.as_str());
            let before = before.or((names == TOKENS[1]).then_some(old)).filter(|it| !it.is_empty());
            if let Some((before, after)) = before.zip(new.get(names[0]).and_then(Value::as_str)) {
                text = text.replace(before, after);
            }
        }
        let Some(restored) =
            vault.restore(file, text.as_bytes(), false)?.filter(|_| text.as_bytes() != shown)
        else {
            return Ok(());
        };
        replace_file(file, &restored, file.metadata()?.mode(), SystemTime::now()).map(drop)
    }
}

/// The object that has this text as a value.
fn holder<'a>(json: &'a Value, text: &str) -> Option<&'a Map<String, Value>> {
    let object = json.as_object()?;
    object.values().find_map(|it| if it == text { Some(object) } else { holder(it, text) })
}
