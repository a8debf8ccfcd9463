//! ssh's settings as a run gets them.

use std::path::Path;

/// A file of ssh's settings with connection sharing off, if it had that on.
///
/// Through the socket of a connection that is already open, a run would reach a host unjudged.
/// Through one that it opened itself, it would get the user's later sessions.
pub fn without_sharing(path: &Path, text: &[u8]) -> Option<Vec<u8>> {
    const KEY: &[u8] = b"controlpath";
    let shares = |line: &[u8]| {
        line.trim_ascii_start().get(..KEY.len()).is_some_and(|it| it.eq_ignore_ascii_case(KEY))
    };
    let lines = || text.split_inclusive(|it| *it == b'\n');
    (path.iter().any(|it| it == ".ssh" || it == "ssh") && lines().any(shares)).then(|| {
        lines()
            .flat_map(|it| if shares(it) { b"ControlPath none\n" } else { it })
            .copied()
            .collect()
    })
}
