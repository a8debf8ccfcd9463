//! Keeps secrets out of what is stored, and cuts that to size.

use std::borrow::Cow;
use std::sync::LazyLock;

use guard_rail::{CommandPasswords, Detectors, Masks, Redactor};

/// How much of a command is kept in the record of its start, and in the records of its work.
pub const STARTED_ARGV_BYTES: usize = 64 << 10;
pub const WORKING_ARGV_BYTES: usize = 2 << 10;
pub const TEXT_BYTES: usize = 8 << 10;

/// Each run has a key of its own that is never stored, so a mask cannot be tested against guesses.
static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    Redactor::new(
        Detectors::from(
            guard_rail::Secrets::new()
                .knowing(guard_host::secrets::of_environment())
                .unwrap_or_default(),
        )
        .and(CommandPasswords),
        Masks::random(),
    )
});

/// Builds the detectors, which the first record would otherwise wait for.
pub fn prepare() {
    bytes(b"--password x /usr/lib/x86_64-linux-gnu/libc.so.6 0123456789abcdefghijklmnopqrstuv");
}

pub fn bytes(text: &[u8]) -> Cow<'_, [u8]> {
    REDACTOR.redact_value("", text, &mut |_| {})
}

pub fn text(text: &mut String) {
    if let Cow::Owned(masked) = REDACTOR.redact(text) {
        *text = masked;
    }
}

/// Masks each line by itself, so that there are as many afterwards.
pub fn lines(lines: &mut String) {
    if let Cow::Owned(_) = REDACTOR.redact(lines) {
        *lines = Vec::from_iter(lines.split('\n').map(|it| REDACTOR.redact(it))).join("\n");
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

/// Bytes as text, with the middle left out if there are more than `limit`. Half a secret would
/// not be known for one later, so what is to be cut is masked first.
pub fn clip(bytes: &[u8], limit: usize) -> String {
    let bytes = if bytes.len() > limit { self::bytes(bytes) } else { bytes.into() };
    match bytes.len() <= limit {
        true => guard_text::text(&bytes),
        false => {
            format!(
                "{}…{}",
                guard_text::text(&bytes[..limit / 2]),
                guard_text::text(&bytes[bytes.len() - limit / 2..])
            )
        }
    }
}

/// Arguments as text, with those in the middle left out if all take more than `limit` bytes. As
/// with [`clip`], they are then masked.
pub fn clip_argv(argv: &[impl AsRef<[u8]>], limit: usize) -> Vec<String> {
    let sizes = argv.iter().map(|word| word.as_ref().len() + 4);
    let may_be_cut = sizes.clone().sum::<usize>() > limit || sizes.max() > Some(limit / 4 + 4);
    may_be_cut.then(|| words(argv)).flatten().map_or_else(|| cut(argv, limit), |it| cut(&it, limit))
}

fn cut(argv: &[impl AsRef<[u8]>], limit: usize) -> Vec<String> {
    let size = |word: &[u8]| word.len().min(limit / 4) + 4;
    let fitting = |words: &mut dyn Iterator<Item = &[u8]>| {
        let mut left = limit / 2;
        words
            .take_while(|word| left.checked_sub(size(word)).map(|rest| left = rest).is_some())
            .count()
    };
    let words = || argv.iter().map(AsRef::as_ref);
    let head = fitting(&mut words());
    let tail = fitting(&mut words().skip(head).rev());
    let mut kept: Vec<String> = words().take(head).map(|word| clip(word, limit / 4)).collect();
    if head + tail < argv.len() {
        kept.push(format!("…{} more…", argv.len() - head - tail));
    }
    kept.extend(words().skip(argv.len() - tail).map(|word| clip(word, limit / 4)));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_command_keeps_both_its_ends() {
        assert_eq!(clip_argv(&["git", "push"], 100), ["git", "push"]);
        let argv: Vec<String> = (0..10_000).map(|n| n.to_string()).collect();
        assert_eq!(clip_argv(&argv, 32), ["0", "1", "2", "…9995 more…", "9998", "9999"]);
        assert_eq!(clip_argv(&["start-of-a-long-word-end"], 32), ["star…-end"]);
    }

    #[test]
    fn passwords_leave_commands() {
        let masked = |command: &str| {
            let mut words: Vec<String> = command.split('§').map(String::from).collect();
            argv(&mut words);
            words.join("§")
        };
        for command in [
            "tool§--db-password§a b hunter2§next",
            "tool§--token=$hunter2§next",
            "tool§--env=DB_PASSWORD=hunter2§next",
            "keytool§-storepass§hunter2§next",
            "sh§-c§A=1;PGPASSWORD=hunter2 psql next",
            "sh§-c§tool --secret  'a hunter2'; next",
            "sh§-c§x=$(/bin/mysql -phunter2) next",
            "curl§-su§dev:hunter2§next",
            "curl§--user=dev:hunter2§next",
            "curl§-u§hunter2:x§next",
            "curl§-u§hunter2§next",
            "curl§-d§a=b&password=hunter2&c=next",
        ] {
            let once = masked(command);
            assert!(!once.contains("hunter2") && once.ends_with("next"), "{once}");
            assert_eq!(masked(&once), once);
        }
        for command in [
            "mkdir§-p§folder",
            "psql§--no-password§table",
            "sh§-c§TOKEN=$OTHER make",
            "sort§--key§1,12",
            "mysql§-p§table",
        ] {
            assert_eq!(masked(command), command);
        }
    }
}
