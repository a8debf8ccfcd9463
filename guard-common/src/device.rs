//! Devices that no policy opens to a run.
//!
//! The numbers are in the kernel's `Documentation/admin-guide/devices.txt`.

const TYPE: u32 = 0o170_000;
const CHARACTER: u32 = 0o020_000;
const BLOCK: u32 = 0o060_000;

/// Why a device is dangerous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Danger {
    /// A disk or memory, which holds files under no name.
    Raw,
    /// A terminal, which is safe only if it is the run's own.
    Terminal,
    /// A screen, keyboard or mouse.
    Console,
}

/// The danger of a file with this mode and these device numbers.
#[inline(always)]
pub fn danger(mode: u32, major: u32, minor: u32) -> Option<Danger> {
    match (mode & TYPE, major, minor) {
        (BLOCK, ..) | (CHARACTER, 1, 1 | 2 | 4) | (CHARACTER, 21, _) => Some(Danger::Raw),
        (CHARACTER, 4, 0..64) | (CHARACTER, 5, 1) | (CHARACTER, 136..=143, _) => {
            Some(Danger::Terminal)
        }
        (CHARACTER, 7 | 13, _) | (CHARACTER, 10, 223 | 239) => Some(Danger::Console),
        _ => None,
    }
}
