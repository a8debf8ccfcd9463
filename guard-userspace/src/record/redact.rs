//! Keeps secrets out of what is stored.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use guard_rail::{Detector, Detectors, Finding, Masks, Redactor, Secrets};

/// A shorter value of a variable would be found in ordinary paths.
const SHORTEST_KNOWN: usize = 8;
/// How the name of a flag or a variable ends whose value is a secret, however plain that looks.
const NAMES: [&str; 10] = [
    "password",
    "passwd",
    "passphrase",
    "-pass",
    "_pass",
    "_pwd",
    "secret",
    "token",
    "api-key",
    "api_key",
];
/// Commands that have a short flag for one.
const FLAGS: [(&str, &str); 5] =
    [("sshpass", "-p"), ("login", "-p"), ("redis-cli", "-a"), ("curl", "-u"), ("curl", "--user")];

/// Each run has a key of its own that is never stored, so a mask cannot be tested against guesses.
static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    let settings = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let known = settings.filter(|(name, value)| {
        (SHORTEST_KNOWN..=*Secrets::KNOWN_LENGTHS.end()).contains(&value.len())
            && crate::secrets::is_in(name, value)
    });
    let secrets = Secrets::new().knowing(known).unwrap_or_default();
    Redactor::new(Detectors::from(secrets).and(Passwords), Masks::random())
});

pub fn bytes(text: &[u8]) -> Cow<'_, [u8]> {
    REDACTOR.redact_value("", text, &mut |_| {})
}

pub fn text(text: &mut String) {
    if let Cow::Owned(masked) = REDACTOR.redact(text) {
        *text = masked;
    }
}

/// A command's words, if any of them has a secret. One may be known only by the word before it.
pub fn words(argv: &[impl AsRef<[u8]>]) -> Option<Vec<Vec<u8>>> {
    let joined = argv.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(&0);
    let Cow::Owned(masked) = bytes(&joined) else { return None };
    Some(masked.split(|byte| *byte == 0).map(<[u8]>::to_vec).collect())
}

pub fn argv(argv: &mut Vec<String>) {
    if let Some(masked) = words(argv) {
        *argv = masked.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect();
    }
}

/// Finds passwords on a command line, whose words are parted by zeros or, in a script, by blanks.
struct Passwords;

impl Detector for Passwords {
    fn find(&self, text: &[u8], starts: Range<usize>, found: &mut Vec<Finding>) -> usize {
        let (mut at, mut flags, mut is_mysql) = (starts.start, Vec::new(), false);
        for word in text[starts.clone()].split(|byte| b"\0 \n".contains(byte)) {
            let (start, end) = (at, at + word.len());
            at = end + 1;
            let program = word.rsplit(|byte| *byte == b'/').next().unwrap_or(word);
            let value = match word.iter().position(|byte| *byte == b'=') {
                Some(sign) if is_a_secrets(&word[..sign]) => start + sign + 1,
                None if word.starts_with(b"--") && is_a_secrets(word) || flags.contains(&word) => {
                    at
                }
                _ if is_mysql && word.starts_with(b"-p") => start + 2,
                _ => {
                    if FLAGS.iter().any(|it| it.0.as_bytes() == program) {
                        flags = FLAGS
                            .iter()
                            .filter(|it| it.0.as_bytes() == program)
                            .map(|it| it.1.as_bytes())
                            .collect();
                    }
                    is_mysql |= program.starts_with(b"mysql") || program.starts_with(b"mariadb");
                    continue;
                }
            };
            let is_argument =
                start > 0 && text[start - 1] == 0 && (value <= end || text.get(end) == Some(&0));
            found.extend(
                value_at(text, value, is_argument).map(|it| Finding::new("generic-password", it)),
            );
        }
        starts.end
    }
}

fn is_a_secrets(name: &[u8]) -> bool {
    let ends_with = |end: &&str| {
        name.len() >= end.len()
            && name[name.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
    };
    NAMES.iter().any(ends_with) && !name.starts_with(b"--no-") && !name.starts_with(b"--ask-")
}

fn value_at(text: &[u8], start: usize, is_argument: bool) -> Option<Range<usize>> {
    const LONGEST: usize = 256;
    let (start, ends): (_, &[u8]) = match text.get(start)? {
        b'-' | b'$' | b'[' => return None,
        b'"' if !is_argument => (start + 1, b"\0\"$"),
        b'\'' if !is_argument => (start + 1, b"\0'"),
        // With a blank in it, an argument is more likely a script.
        _ => (start, if is_argument { b"\0 " } else { b"\0 \n;&|)\"'" }),
    };
    let length = text[start..].iter().take(LONGEST).take_while(|byte| !ends.contains(byte)).count();
    (length >= 4 && !text[start..].starts_with(b"[redacted:")).then_some(start..start + length)
}

#[cfg(test)]
#[test]
fn passwords_leave_commands() {
    let masked = |command: &str| {
        let mut words: Vec<String> = command.split('|').map(String::from).collect();
        argv(&mut words);
        words.join("|")
    };
    for command in [
        "tool|--db-password|hunter2|next",
        "tool|--token=hunter2|next",
        "sh|-c|PGPASSWORD=hunter2 psql next",
        "sh|-c|tool --secret 'a hunter2'; next",
        "/bin/mysql|-phunter2|next",
        "curl|-u|dev:hunter2|next",
    ] {
        let once = masked(command);
        assert!(!once.contains("hunter2") && once.ends_with("next"), "{once}");
        assert_eq!(masked(&once), once);
    }
    for command in [
        "mkdir|-p|folder",
        "psql|--no-password|table",
        "sh|-c|TOKEN=$OTHER make",
        "sort|--key|1,12",
    ] {
        assert_eq!(masked(command), command);
    }
}
