//! Stands between a run and the hosts that its policy knows by name.
//!
//! The run's DNS is answered here. A name that the policy speaks of gets a stand-in address, so a
//! later connection says which name it is for. The supervisor leads that connection to the broker,
//! which looks the name up, judges the answer, and relays while it reads which site is asked for.

#![forbid(unsafe_code)]

mod broker;
mod hosts;
mod http;
pub mod inspect;
mod proxies;
mod resolver;
mod stand_ins;

pub use broker::{Broker, Client, Dialled, Target};
pub use http::{Interception, Trust};
