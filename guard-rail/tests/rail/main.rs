//! The crate as its callers see it. Every secret here is made up as the tests run, from a seed.

mod chain;
#[cfg(feature = "model")]
mod classifier;
mod config;
mod examples;
mod injection;
mod pii;
#[cfg(feature = "rego")]
mod rego;
mod secrets;
mod streams;
mod tools;

use guard_rail::{Chain, Context, Detectors, Masks, Message};
use serde_json::Value;

/// The kind and the text of each finding.
fn found(detectors: &Detectors, text: &str) -> Vec<(String, String)> {
    let all = detectors.find(text.as_bytes()).into_iter();
    all.map(|it| (it.kind.into_owned(), text[it.span].to_owned())).collect()
}

#[track_caller]
fn chain_of(rails: Value) -> Chain {
    Chain::from_config(&rails, ".".as_ref(), Masks::with_key(b"key").reversible()).unwrap()
}

/// The reason, if the chain denies the message.
fn denial(chain: &Chain, message: Message, context: &Context) -> Option<String> {
    chain.check(message, context).content.err().map(|refusal| refusal.reason)
}
