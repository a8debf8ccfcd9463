//! Tells one store from another.

use super::Store;
use crate::Error;

impl Store {
    /// A name that no other store has. It is derived from the key, and reveals nothing of it.
    pub fn identity(&self) -> Result<String, Error> {
        let derived = blake3::derive_key("guard audit store identity", &self.files.key()?.0);
        Ok(blake3::Hash::from(derived).to_hex()[..16].to_owned())
    }
}
