//! The compiled form of a policy's patterns, for each kind of request.

mod commands;
mod interpreters;
mod place;
mod sockets;
mod trie;
mod wildcards;

pub(crate) use commands::Commands;
pub use place::Place;
pub(crate) use sockets::Sockets;
pub(crate) use trie::{NodeId, ROOT, Role, Trie};

/// A rule's position when rules are sorted strictest first. Of those that match, the lowest wins.
///
/// Rules are added to every matcher in this order.
pub(crate) type Rank = u32;

/// The names in a path, from the top down.
fn names(path: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    path.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
}
