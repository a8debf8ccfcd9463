//! Tells a run's tools of one more authority, in files that keep the roots which they had.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use guard_host::Source;
use guard_host::files::read_small;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// Each names a file that takes the place of the system's roots.
const REPLACING: [&str; 12] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "NIX_SSL_CERT_FILE",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "HTTPLIB2_CA_CERTS",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "npm_config_cafile",
];
/// Each names one that adds to a tool's own.
const ADDING: [&str; 3] = ["NODE_EXTRA_CA_CERTS", "DENO_CERT", "CODEX_CA_CERTIFICATE"];
const WGET: &str = "wgetrc";
const JAVA: &str = "roots.jks";

pub struct Trust {
    pub(super) folder: PathBuf,
    /// The files that make up each bundle, and the variables that are to name it. The first is `SSL_CERT_FILE`'s.
    bundles: Vec<(Vec<PathBuf>, Vec<&'static str>)>,
    /// Whether Maven has settings, and so may have a login.
    is_for_maven: bool,
}

impl Trust {
    /// Nothing is written yet.
    pub fn plan(folder: &Path, source: &Source) -> Self {
        let own = |name| env::var_os(name).map(PathBuf::from).filter(|it| it.is_file());
        // This heeds `SSL_CERT_FILE`.
        let system = openssl_probe::probe().cert_file;
        // The variables outrank what a tool's settings name.
        let mut named = Vec::from_iter(
            source.machine.git.roots().cloned().chain(source.machine.registries.roots()),
        );
        let folders = env::var_os("SSL_CERT_DIR").unwrap_or_default();
        let folders = env::split_paths(&folders)
            .filter(|it| system.as_ref().is_none_or(|file| !file.starts_with(it)));
        named.extend(folders.flat_map(fs::read_dir).flatten().flatten().map(|it| it.path()));
        named.retain(|it| it.is_absolute() && it.is_file() && !it.starts_with(source.workspace()));
        // Settings often name the system's own file, and more than once.
        let mut seen = BTreeSet::from_iter(system.iter().flat_map(fs::canonicalize));
        named.retain(|it| it.canonicalize().is_ok_and(|real| seen.insert(real)));
        let mut bundles = BTreeMap::<_, Vec<_>>::new();
        for name in REPLACING.into_iter().chain(ADDING) {
            let files = match own(name) {
                Some(file) if name != REPLACING[0] => vec![file],
                _ if ADDING.contains(&name) => Vec::new(),
                // A tool with roots of its own must not be left with none.
                _ if system.is_none() && name != REPLACING[0] => continue,
                _ => system.iter().chain(&named).cloned().collect(),
            };
            bundles.entry(files).or_default().push(name);
        }
        let mut bundles = Vec::from_iter(bundles);
        bundles.sort_by_key(|it| it.1[0] != REPLACING[0]);
        let is_for_maven = source.home().join(".m2/settings.xml").exists()
            && !maven_options().contains("trustStore");
        Self { folder: folder.into(), bundles, is_for_maven }
    }

    fn bundle(&self, index: usize) -> PathBuf {
        self.folder.join(format!("roots-{index}.pem"))
    }

    /// For the run's environment.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let named = self.bundles.iter().enumerate().flat_map(|(index, it)| {
            it.1.iter().map(move |name| (*name, self.bundle(index).into()))
        });
        let store = format!(
            "{} -Djavax.net.ssl.trustStore={}",
            maven_options(),
            self.folder.join(JAVA).display()
        );
        named
            .chain([("SYSTEM_WGETRC", self.folder.join(WGET).into())])
            .chain(self.is_for_maven.then(|| ("MAVEN_OPTS", store.trim_start().into())))
            .collect()
    }

    /// Returns the texts of all the roots that the user had.
    pub(super) fn write(&self, authority: &str) -> Result<Vec<Vec<u8>>> {
        let mut all = Vec::new();
        for (index, (files, _)) in self.bundles.iter().enumerate() {
            let read = |file: &PathBuf| {
                read_small(file).with_context(|| format!("cannot read {}", file.display()))
            };
            let pems = files.iter().map(read).collect::<Result<Vec<_>>>()?;
            let pieces =
                || pems.iter().flat_map(|it| [it, &b"\n"[..]]).chain([authority.as_bytes()]);
            let mut bundle = File::create(self.bundle(index))?;
            pieces().try_for_each(|it| bundle.write_all(it))?;
            if index == 0 && self.is_for_maven {
                fs::write(self.folder.join(JAVA), key_store(&Vec::from_iter(pieces()).concat()))?;
            }
            all.extend(pems);
        }
        let settings =
            read_small(&env::var_os("SYSTEM_WGETRC").map_or("/etc/wgetrc".into(), PathBuf::from))
                .unwrap_or_default();
        fs::write(
            self.folder.join(WGET),
            [format!("ca_certificate = {}\n", self.bundle(0).display()).into(), settings].concat(),
        )?;
        Ok(all)
    }
}

fn maven_options() -> String {
    env::var("MAVEN_OPTS").unwrap_or_default()
}

/// In Java's format JKS. Its closing digest is read only by one who gives a password, and is left out.
fn key_store(pem: &[u8]) -> Vec<u8> {
    const HEAD: [u32; 2] = [0xfeed_feed, 2];
    const TRUSTED_CERTIFICATE: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let all = Vec::from_iter(CertificateDer::pem_slice_iter(pem).flatten());
    let mut store =
        Vec::from_iter(HEAD.into_iter().chain([all.len() as u32]).flat_map(u32::to_be_bytes));
    for (index, certificate) in all.iter().enumerate() {
        let (alias, date, length) =
            (text(&index.to_string()), [0; 8], (certificate.len() as u32).to_be_bytes());
        store.extend(
            [
                &TRUSTED_CERTIFICATE.to_be_bytes()[..],
                &alias,
                &date,
                &text("X.509"),
                &length,
                certificate,
            ]
            .concat(),
        );
    }
    store
}
