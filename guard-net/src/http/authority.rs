//! The authority that is made for one run. Its key never leaves the supervisor's memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use time::{Duration, OffsetDateTime};

/// With a wildcard in a rule, the run chooses the names.
const MAX_SITES: usize = 1024;

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pem: String,
    sites: Mutex<HashMap<String, Arc<CertifiedKey>>>,
}

pub fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "it has no post-quantum key exchange, but needs no long C build")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The library's default curve takes ten times as long, at each launch and each handshake.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

/// Strict clients want key identifiers, key usage, and a life of at most 398 days.
fn parameters(
    name: &str,
    hosts: Vec<String>,
    is_ca: IsCa,
    usage: KeyUsagePurpose,
) -> Result<CertificateParams> {
    let (mut made, now) = (CertificateParams::new(hosts)?, OffsetDateTime::now_utc());
    made.distinguished_name.push(DnType::CommonName, name);
    (made.not_before, made.not_after) = (now - Duration::days(1), now + Duration::days(365));
    (made.is_ca, made.key_usages) = (is_ca, vec![usage]);
    made.use_authority_key_identifier_extension = true;
    Ok(made)
}

impl Authority {
    pub fn new() -> Result<Self> {
        let (key, is_ca) = (new_key()?, IsCa::Ca(BasicConstraints::Constrained(0)));
        // Clients look an authority up by its name.
        let name = format!("guard run {}", std::process::id());
        let own = parameters(&name, Vec::new(), is_ca, KeyUsagePurpose::KeyCertSign)?;
        let pem = own.self_signed(&key)?.pem();
        Ok(Self { issuer: Issuer::new(own, key), pem, sites: Mutex::default() })
    }

    pub fn pem(&self) -> &str {
        &self.pem
    }

    /// What stands for this host, and speaks this protocol.
    pub fn server(&self, host: &str, protocol: Option<&[u8]>) -> Result<Arc<ServerConfig>> {
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(self.key_of(host)?)));
        config.alpn_protocols = protocol.into_iter().map(Vec::from).collect();
        config.send_tls13_tickets = 0;
        Ok(config.into())
    }

    fn key_of(&self, host: &str) -> Result<Arc<CertifiedKey>> {
        let mut sites = self.sites.lock().unwrap();
        if let Some(known) = sites.get(host) {
            return Ok(known.clone());
        } else if sites.len() == MAX_SITES {
            sites.clear();
        }
        let key = new_key()?;
        let mut site = parameters(
            "guard",
            vec![host.into()],
            IsCa::ExplicitNoCa,
            KeyUsagePurpose::DigitalSignature,
        )?;
        site.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let chain = vec![site.signed_by(&key, &self.issuer)?.into()];
        let made = Arc::new(CertifiedKey::from_der(chain, key.into(), &provider())?);
        sites.insert(host.into(), made.clone());
        Ok(made)
    }
}
