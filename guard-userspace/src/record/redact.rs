//! Keeps secrets out of what is stored.

use std::borrow::Cow;
use std::sync::LazyLock;

use guard_rail::{Detectors, Masks, Redactor};

use super::passwords::Passwords;

/// Each run has a key of its own that is never stored, so a mask cannot be tested against guesses.
static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    Redactor::new(
        Detectors::from(
            guard_rail::Secrets::new()
                .knowing(guard_host::secrets::of_environment(|_| true))
                .unwrap_or_default(),
        )
        .and(Passwords),
        Masks::random(),
    )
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
