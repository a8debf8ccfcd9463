//! What a supervisor can find out about a write or a command, beyond its path and its words.

use schemars::JsonSchema;
use serde::Serialize;

/// The value of a `change` condition. With no supervisor, none holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// The file gets contents that somebody else has committed, or only a preference in it changes.
    Harmless,
    /// It is to a file, a folder or a database that the run has made itself.
    Own,
    /// The same for a file or a folder, which is then removed when the run ends.
    Scratch,
}

impl Change {
    pub(crate) const NAMES: [(&str, Self); 3] =
        [("harmless", Self::Harmless), ("own", Self::Own), ("scratch", Self::Scratch)];

    /// Its bit among the facts of a request. No label, program or kernel program uses these.
    pub const fn fact(self) -> u64 {
        1 << (4 + self as u32)
    }
}
