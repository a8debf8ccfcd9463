//! Checks hosts against the authorities that the user trusts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use super::authority::provider;

pub struct Roots {
    pems: Vec<Vec<u8>>,
    store: OnceLock<Arc<RootCertStore>>,
    /// By the protocols that each offers. They hold the sessions that can be resumed.
    clients: Mutex<HashMap<Vec<Vec<u8>>, Arc<ClientConfig>>>,
}

impl Roots {
    pub fn new(pems: Vec<Vec<u8>>) -> Self {
        Self { pems, store: OnceLock::new(), clients: Mutex::default() }
    }

    /// What checks a host, and offers these protocols.
    pub fn client(&self, mut protocols: Vec<Vec<u8>>) -> Result<Arc<ClientConfig>> {
        protocols.sort_unstable();
        protocols.dedup();
        let clients = &mut *self.clients.lock().unwrap();
        if let Some(known) = clients.get(&protocols) {
            return Ok(known.clone());
        }
        let store = self.store.get_or_init(|| {
            let mut store = RootCertStore::empty();
            let all = self.pems.iter().flat_map(|it| CertificateDer::pem_slice_iter(it));
            store.add_parsable_certificates(all.flatten());
            store.into()
        });
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(store.clone())
            .with_no_client_auth();
        config.alpn_protocols.clone_from(&protocols);
        Ok(clients.entry(protocols).or_insert(config.into()).clone())
    }
}
