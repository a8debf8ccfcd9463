//! What it takes to end a run's TLS, and to lend it credentials.
//!
//! That is done only for hosts that have a credential or an `http` rule, and for model APIs. The
//! run is shown a certificate from an authority that is made for it, and the host's own is checked here.

mod authority;
pub(crate) mod logins;
mod models;
pub(crate) mod renewal;
mod roots;
pub(crate) mod scope;
pub(crate) mod swap;
mod trust;

use anyhow::Result;
use guard_host::Source;
use guard_policy::Document;

use self::authority::Authority;
pub use self::models::Models;
use self::roots::Roots;
use self::scope::Scopes;
pub use self::trust::Trust;

/// All that a run needs for that. It is settled before the run starts, which can change none of it.
pub struct Interception {
    pub(crate) authority: Authority,
    pub(crate) roots: Roots,
    pub(crate) scopes: Scopes,
    /// Absent with `--no-gateway`.
    pub models: Option<Models>,
}

impl Interception {
    /// Makes the authority, and writes the files through which the run is told of it.
    pub fn new(trust: &Trust, source: &Source, for_models: Option<&Document>) -> Result<Self> {
        let authority = Authority::new()?;
        let roots = Roots::new(trust.write(authority.pem())?);
        Ok(Self {
            authority,
            roots,
            scopes: Scopes::new(source),
            models: for_models.map(Models::new),
        })
    }
}
