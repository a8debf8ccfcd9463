//! The program behind a connection.

use std::sync::Arc;

use guard_policy::Policy;

/// What a policy's conditions on programs ask about.
///
/// Facts are bits that mean something else to each policy, so this is kept by what outlives a reload.
#[derive(Clone)]
pub struct Program {
    /// Its real path, if that is known.
    pub path: Option<Arc<[u8]>>,
    pub is_tampered: bool,
}

impl Program {
    /// The conditions of this policy that it meets.
    pub fn facts(&self, policy: &Policy) -> u64 {
        policy.program_facts(self.path.as_deref(), self.is_tampered)
    }
}
