//! A proxy that puts rails on traffic to OpenAI's, Anthropic's and Gemini's APIs, streams included.
//!
//! A [`Gateway`] answers requests by way of an [`Upstream`]. Its [`Host`] takes its records and answers its questions.
//! `request` and `reply` do the judging and no I/O, and `server` does the rest.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod history;
mod judge;
mod protocol;
mod rails;
mod reply;
mod request;
mod restore;
mod search_blocks;
mod server;

pub use judge::{Files, Host, Record};
pub use protocol::Problem;
pub use rails::Rails;
pub use server::{Gateway, Inflow, Jwt, Remote, Settings, Upstream};
