//! A policy's rails, as a chain for each user.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use guard_rail::{Chain, Config, Detectors, Masks};

/// Beyond this many, all users' remembered values are forgotten. Each request brings its own back.
const MAX_USERS: usize = 1024;

/// The rails in force. Each user has masks of their own, so nobody can restore or test another's.
pub struct Rails {
    key: Vec<u8>,
    secrets: Detectors,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rails: Vec<Config>,
    chains: HashMap<Option<String>, Arc<Chain>>,
}

impl Rails {
    /// `key` makes the masks, and `secrets` is what `detect: secrets` means.
    pub fn new(rails: Vec<Config>, key: Vec<u8>, secrets: Detectors) -> Self {
        Self { key, secrets, state: Mutex::new(State { rails, chains: HashMap::new() }) }
    }

    /// For one user, whose masks these are.
    pub fn with_masks(rails: Vec<Config>, masks: Masks, secrets: Detectors) -> Self {
        let this = Self::new(Vec::new(), Vec::new(), secrets);
        this.state.lock().unwrap().chains.insert(None, Chain::new(masks).into());
        this.replace(rails);
        this
    }

    /// Puts other rails in force, for requests that start from now on.
    pub fn replace(&self, rails: Vec<Config>) {
        let state = &mut *self.state.lock().unwrap();
        for chain in state.chains.values_mut() {
            *chain = self.build(&rails, chain.masks().clone());
        }
        state.rails = rails;
    }

    pub(crate) fn chain(&self, user: &Option<String>) -> Arc<Chain> {
        let State { rails, chains } = &mut *self.state.lock().unwrap();
        if chains.len() >= MAX_USERS && !chains.contains_key(user) {
            chains.clear();
        }
        let build = || {
            let name = user.as_ref().map(|name| [b"\0", name.as_bytes()].concat());
            self.build(
                rails,
                Masks::with_key(&[self.key.clone(), name.unwrap_or_default()].concat())
                    .reversible(),
            )
        };
        chains.entry(user.clone()).or_insert_with(build).clone()
    }

    fn build(&self, rails: &[Config], masks: Masks) -> Arc<Chain> {
        rails.iter().fold(Chain::new(masks), |chain, rail| rail.add_to(chain, &self.secrets)).into()
    }
}
