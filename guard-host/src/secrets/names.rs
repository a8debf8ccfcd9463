//! What a setting's name says of its value.
//!
//! A placeholder for what is no secret, such as `JWT_EXPIRES_IN`, would break an application.

use std::path::Path;

use guard_rail::{Detector, Secrets};
use guard_text::{is_listed, words_of};

/// A word that ends so names a secret wherever it stands in a name.
const STRONG_ENDINGS: &str = "secret secrets password passwords passwd passphrase credential credentials token apikey mnemonic pass";
const STRONG: &str = "pwd pw pat salt pepper authident";
/// These do so only as the last word of several, or with a value that looks random.
const WEAK: &str =
    "keys auth authorization dsn jwt creds bearer phrase seed cookie headers webhook kubeconfig";
const ORDINARY: &str = "askpass bypass compass monkey hotkey pubkey signingkey bindkey";
/// A name that ends with such a word is about a secret, and does not hold it.
const ABOUT: &str = "url uri name path file dir directory host port domain ttl expires expiry expiration in at \
    length timeout algorithm alg issuer audience prefix enabled required mode type method provider providers user \
    username email secure samesite age rounds header scope scopes region endpoint version driver size lifetime \
    limit helper command cmd process store backend storage location arn date format policy sock socket \
    encoding hasher subject message template label title text regex pattern symbol decimals address count budget";
/// With one of these before it, a key is what something is looked up by.
const LOOKUPS: &str = "cache partition sort primary foreign hash range routing row lookup index object idempotency project queue";
/// A random value with such a name identifies something.
const IDENTIFIERS: &str = "id ids sid sha hash commit rev revision digest checksum fingerprint uuid guid address bucket \
    tag ref build project tenant account org model";
const SWITCHES: &str = "true false yes no on off null none nil undefined include omit same-origin";
const DATABASES: &str = "db database pg postgres postgresql mysql mariadb redis valkey mongo mongodb mssql sql \
    clickhouse neo rabbitmq elastic elasticsearch opensearch";
const SHORTEST: usize = 3;

fn is_strong(word: &str) -> bool {
    (is_listed(STRONG, word) || STRONG_ENDINGS.split(' ').any(|it| word.ends_with(it)))
        && !is_listed(ORDINARY, word)
}

fn is_weak(word: &str) -> bool {
    (is_listed(WEAK, word) || word.ends_with("key")) && !is_listed(ORDINARY, word)
}

/// A name, in words.
pub struct Name(Vec<String>);

impl Name {
    pub fn new(name: &str) -> Self {
        Self(words_of(name))
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.iter().any(|it| it == word)
    }

    fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// Whether the name ends in a word that leaves no doubt.
    pub fn is_sure(&self) -> bool {
        is_strong(self.last())
    }

    /// Whether its value is meant to be shipped to browsers.
    pub fn is_public(&self) -> bool {
        // git's `signingkey` names a key.
        (self.0 == ["signingkey"] || self.0.iter().any(|it| it.starts_with("publi")))
            && !self.0.iter().any(|it| is_strong(it) && it != "token")
    }

    /// Whether it could be a secret's at all.
    pub fn is_telling(&self) -> bool {
        self.0.iter().any(|it| is_strong(it) || is_weak(it))
    }

    /// Whether this value is a secret, by the name.
    pub fn marks(&self, value: &str) -> bool {
        let last = self.last();
        if !self.is_telling() || is_listed(ABOUT, last) || !could_be_one(value) {
            return false;
        }
        let is_quantity = value.len() <= 10
            && value.starts_with(|it: char| it.is_ascii_digit())
            && value
                .trim_start_matches(|it: char| it.is_ascii_digit())
                .bytes()
                .all(|it| it.is_ascii_lowercase());
        if is_quantity && (self.has("max") || self.has("min")) {
            return false;
        }
        let is_lookup =
            matches!(&self.0[..], [.., kind, key] if key == "key" && is_listed(LOOKUPS, kind));
        let is_own = is_weak(last)
            && (self.0.len() > 1
                || !is_listed(WEAK, last) && last != "key"
                || is_like_password(value))
            && !is_listed("headers seed", last)
            && (last.ends_with("key") || value.len() >= 12);
        let has_strong =
            self.0.iter().any(|it| is_strong(it)) || self.has("api") && self.has("key");
        self.is_sure()
            || !is_quantity && !is_lookup && !is_listed(IDENTIFIERS, last) && (is_own || has_strong)
            || is_random(value)
    }

    /// Whether this value is a secret by its looks, in a file whose job is to hold some.
    pub fn hides(&self, value: &str) -> bool {
        value.len() >= 20
            && !is_listed(IDENTIFIERS, self.last())
            && !is_listed(ABOUT, self.last())
            && could_be_one(value)
            && is_random(value)
    }
}

/// For the name of a database's password, the names that its host would have.
pub fn hosts_of_database(name: &str) -> Vec<String> {
    let upper = name.to_ascii_uppercase();
    let stem = ["PASSWORD", "PASSWD", "PASS", "PWD"].iter().find_map(|it| upper.strip_suffix(it));
    let stem = stem
        .map(|it| it.trim_end_matches("ROOT_"))
        .filter(|it| words_of(it).iter().any(|it| is_listed(DATABASES, it)));
    stem.into_iter()
        .flat_map(|stem| ["HOST", "HOSTNAME", "SERVER"].map(|it| format!("{stem}{it}")))
        .collect()
}

/// The variable that a value only refers to, as `${NAME}` does.
pub fn reference(value: &str) -> Option<&str> {
    let name = value.strip_prefix('$')?;
    let braced = name.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
    let name = braced.map_or(name, |it| it.trim_start_matches("env.").trim_end_matches('?'));
    let is_in_case = |is_letter: fn(&u8) -> bool| {
        name.bytes().all(|it| {
            is_letter(&it)
                || it == b'_'
                || it.is_ascii_digit() && (braced.is_some() || name.contains('_'))
        })
    };
    (!name.is_empty() && (is_in_case(u8::is_ascii_uppercase) || is_in_case(u8::is_ascii_lowercase)))
        .then_some(name)
}

fn is_random(value: &str) -> bool {
    Secrets::new().kind_by_name("token", value.as_bytes()).is_some()
}

fn is_like_password(value: &str) -> bool {
    let kinds = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase];
    value.len() >= 8 && kinds.iter().all(|kind| value.as_bytes().iter().any(kind))
}

/// Not if it is a switch, a place, an example, or code that gets the value from elsewhere.
fn could_be_one(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let starts = |all: &[&str]| all.iter().any(|it| lower.starts_with(it));
    let is_path = starts(&["./", "../", "~/", "$home/"])
        || value.starts_with('/')
            && (Path::new(value).exists() || value[1..].contains('/') && lower == value)
        || [".json", ".pem", ".key", ".p12", ".crt", ".txt", ".pub"]
            .iter()
            .any(|it| lower.ends_with(it));
    let second_part = value.char_indices().skip(1).find(|it| "/-$".contains(it.1));
    let is_code = reference(&value[..second_part.map_or(value.len(), |it| it.0)]).is_some()
        || reference(value).is_some()
        || starts(&["process.env", "import.meta", "os.environ", "`", "!"])
            && (!value.starts_with('!') || value.contains(' ') && !is_like_password(value))
        || value.contains("$(")
        || value.split_once("${").is_some_and(|it| it.1.contains('}'));
    let is_example = starts(&["your_", "your-", "your "])
        || value.starts_with('<') && value.ends_with('>')
        || lower.bytes().all(|it| it == b'x' || !it.is_ascii_alphanumeric()) && value.is_ascii()
        || value.starts_with("[redacted:");
    value.len() >= SHORTEST && !is_listed(SWITCHES, &lower) && !is_path && !is_code && !is_example
}
