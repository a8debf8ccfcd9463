//! The small languages inside a rule, parsed into forms that hold no more syntax.

mod braces;
mod command;
mod destination;
mod flag;
mod glob;
mod host;
mod http;
mod operand;
mod path;
mod setting;
mod words;

pub use braces::expand as expand_braces;
pub use command::{Arguments, CommandPattern, Program};
pub use destination::{Destination, Network};
pub use glob::{Anchor, Atom, Glob, escape};
pub use host::HostPattern;
pub use http::{HttpPattern, named_hosts};
pub use operand::Locate;
pub use path::{PathPattern, Root, Segment};
pub use setting::SettingPattern;

/// How readily a command or a request matches a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// Flags are spelled as in the pattern. Whatever grants is read this way.
    Narrow,
    /// Flags may also be bundled or abbreviated. Whatever restricts is read this way.
    Wide,
}
