//! What looks like a secret, in the environment or in a line of settings.

use std::path::Path;

use guard_rail::Secrets;

/// Anywhere in a name.
const PARTS: [&str; 11] = [
    "MNEMONIC",
    "SEED_PHRASE",
    "KUBECONFIG_",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "APIKEY",
    "WEBHOOK",
    "AUTHIDENT",
];
/// As a whole word of a name.
const WORDS: [&str; 14] = [
    "KEY",
    "KEYS",
    "PASS",
    "PWD",
    "PW",
    "PAT",
    "AUTH",
    "AUTHORIZATION",
    "DSN",
    "COOKIE",
    "JWT",
    "CREDS",
    "BEARER",
    "HEADERS",
];
/// As the end of a word, unless that is one of the next.
const ENDINGS: [&str; 3] = ["TOKEN", "PASS", "KEY"];
const ORDINARY: [&str; 6] = ["ASKPASS", "BYPASS", "COMPASS", "MONKEY", "HOTKEY", "PUBKEY"];
/// A name that ends with such a word is about a secret, and does not hold it.
const ABOUT: [&str; 4] = ["PROVIDER", "PROVIDERS", "TYPE", "METHOD"];
/// In a value, in lower case.
const SIGNS: &str = "password= pwd= accountkey= \"password\": authorization: token= api_key= apikey= secret= ?sig= &sig= @tcp(";

/// Whether a variable or a setting holds a secret, other than the login of a URL.
pub fn is_in(name: &str, value: &str) -> bool {
    // A URL only loses its login.
    let found = guard_rail::Detectors::secrets().find(value.as_bytes());
    let is_token = found.iter().any(|it| it.kind != "generic-url-password");
    let lower = value.to_lowercase();
    let has_password =
        SIGNS.split(' ').chain(["private key-----"]).any(|sign| lower.contains(sign));
    is_token || has_password || (names_one(name) && could_be_one(value))
}

/// A shorter value of a variable would be found in ordinary paths.
const SHORTEST_KNOWN: usize = 8;

/// The secrets of this process's environment that are wanted, by name.
pub fn of_environment(is_wanted: fn(&str) -> bool) -> Vec<(String, String)> {
    let is_distinct = |value: &str| {
        (SHORTEST_KNOWN..=*Secrets::KNOWN_LENGTHS.end()).contains(&value.len()) && is_wanted(value)
    };
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.filter(|(name, value)| is_distinct(value) && is_in(name, value)).collect()
}

/// Those that rails look for.
pub fn for_rails() -> Vec<(String, String)> {
    // A short plain word, such as a test database's password, would be masked all over a prompt.
    of_environment(|value| value.len() >= 12 || !value.bytes().all(|it| it.is_ascii_lowercase()))
}

fn names_one(name: &str) -> bool {
    let name = name.to_uppercase();
    let words: Vec<&str> =
        name.split(|c: char| !c.is_alphabetic()).filter(|it| !it.is_empty()).collect();
    let is_secret = |word: &&str| {
        WORDS.contains(word)
            || (ENDINGS.iter().any(|it| word.ends_with(it)) && !ORDINARY.contains(word))
    };
    let is_harmless = words.last().is_some_and(|last| ABOUT.contains(last))
        || words.iter().any(|it| it.starts_with("PUBLI"));
    PARTS.iter().any(|part| name.contains(part) && !name.contains("CREDENTIAL-PROVIDER"))
        || name.ends_with("API_TOKENS")
        || (words.iter().any(is_secret) && !is_harmless)
}

fn could_be_one(value: &str) -> bool {
    let is_switch = ["", "0", "1", "true", "false"].contains(&&*value.to_lowercase());
    let is_place = value.starts_with('/') && Path::new(value).exists();
    !is_switch && !is_place
}

/// Whether a line of INI, TOML or YAML holds a secret, even in a comment.
pub fn is_in_setting(line: &str) -> bool {
    let pair = line.split_once('=').or_else(|| line.split_once(": "));
    // npm puts a registry before the key.
    let is_secret = |(key, value): (&str, &str)| {
        is_in(key.rsplit(':').next().unwrap_or(key), value.trim().trim_matches(['"', '\'']))
    };
    pair.is_some_and(is_secret) || without_logins(line) != line
}

/// The text with the password taken out of each URL, and the name too, which may be a token.
pub fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_web = kept.ends_with("http") || kept.ends_with("https");
        // A database's clients take a password with a bare slash.
        let end =
            part.find(|c: char| (c == '/' && is_web) || c.is_whitespace()).unwrap_or(part.len());
        let login = part[..end].rfind('@').filter(|at| is_web || part[..*at].contains(':'));
        kept.push_str("://");
        kept.push_str(&part[login.map_or(0, |at| at + 1)..]);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_or_by_value() {
        let names = "DEPLOY_TOKEN PGPASSWORD MYSQL_PWD AWS_ACCESS_KEY_ID npm_config__authToken \
                     SENTRY_DSN stripe_secret GH_PAT SSHPASS MASTERKEY GITHUBTOKEN1 GIT_PROVIDER_TOKEN SLACK_WEBHOOK_URL";
        for name in names.split(' ') {
            assert!(is_in(name, "/hunter2"), "{name}");
        }
        assert!(is_in("X", &["glpat", "k7Qzp2Xv9LmR4tWb8NcY"].join("-")));
        assert!(is_in("DB", "Server=db;Password=hunter2"));
        for (name, value) in [
            ("PWD", "/"),
            ("SSH_AUTH_SOCK", "/dev/null"),
            ("GIT_AUTHOR_NAME", "Dev"),
            ("TOKENIZERS_PARALLELISM", "yes"),
            ("MAX_THINKING_TOKENS", "8000"),
            ("USE_AUTH", "true"),
            ("KEYBOARD", "us"),
            ("GIT_ASKPASS", "helper"),
            ("STRIPE_PUBLISHABLE_KEY", "x"),
        ] {
            assert!(!is_in(name, value), "{name}");
        }
    }

    #[test]
    fn logins_leave_urls() {
        for (given, kept) in [
            ("postgres://me:p@ss@db:5432/x", "postgres://db:5432/x"),
            ("https://token@a.test/ https://u:p@b.test", "https://a.test/ https://b.test"),
            ("ssh://git@a.test/x", "ssh://git@a.test/x"),
            ("https://a.test/@scope", "https://a.test/@scope"),
        ] {
            assert_eq!(without_logins(given), kept);
        }
        assert!(is_in_setting("//a.test/:_authToken=abc") && is_in_setting("token = \"abc\""));
        assert!(!is_in_setting("@auth:registry=https://a.test") && !is_in_setting("jobs = 4"));
    }
}
