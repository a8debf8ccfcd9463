//! git's config and index, which a run can fill with anything.

#![no_main]

#[path = "../../guard-undo/src/git/index.rs"]
mod index;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = guard_host::git::config::entries(bytes);
    if bytes.len() as u64 <= index::MAX_BYTES {
        index::paths(bytes, |_| {});
        index::digest(bytes);
        index::object(bytes, b"a");
    }
});
