//! What it takes to end a run's TLS, and to lend it credentials.
//!
//! That is done only for hosts that have a credential or an `http` rule, for model APIs and for registries. The
//! run is shown a certificate from an authority that is made for it, and the host's own is checked here.

mod authority;
pub(crate) mod downloads;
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
use self::downloads::Downloads;
pub use self::models::Models;
use self::roots::Roots;
use self::scope::Scopes;
pub use self::trust::Trust;

/// All that a run needs for that. It is settled before the run starts, which can change none of it.
pub struct Interception {
    pub(crate) authority: Authority,
    pub(crate) roots: Roots,
    pub(crate) scopes: Scopes,
    /// Absent if the policy lacks their rule.
    pub(crate) downloads: Option<Downloads>,
    /// The folder of the files that tell of the authority.
    pub(crate) folder: std::path::PathBuf,
    /// Absent with `--no-gateway`.
    pub models: Option<Models>,
}

impl Interception {
    /// Makes the authority, and writes the files through which the run is told of it.
    pub fn new(
        trust: &Trust,
        source: &Source,
        document: &Document,
        has_gateway: bool,
    ) -> Result<Self> {
        let registries = &source.machine.registries;
        let named = || if registries.have_unusual_tls() { Vec::new() } else { registries.hosts() };
        let authority = Authority::new()?;
        let roots = Roots::new(trust.write(authority.pem())?);
        Ok(Self {
            authority,
            roots,
            scopes: Scopes::new(source),
            downloads: document.has_rule(downloads::RULE).then(|| Downloads::new(named())),
            folder: trust.folder.clone(),
            models: has_gateway.then(|| Models::new(document)),
        })
    }
}
