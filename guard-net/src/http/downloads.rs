//! The hosts that a run may download from though no rule names them: a tool's usual registry, and
//! wherever a registry sends it for a file.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use guard_host::authority::{destination, is_same_host, split_authority};
use guard_host::files::read_text;
use guard_host::registries::usual;
use guard_host::user_state;
use guard_policy::Access;
use guard_run::Run;
use hyper::header::{self, HeaderMap};
use serde_json::Value;

/// Without the rule that has this id, there are none.
pub const RULE: &str = "registries";
/// Where each line has a registry and a host that it has named, since a lock file skips the index.
const FILE: &str = "download-hosts";
/// Of the latest indexes as they came, and of one once it is unpacked.
const MAX_BYTES: usize = 32 << 20;

/// What has come so far of a registry's reply.
pub type Tap = Arc<Mutex<Vec<u8>>>;

#[derive(Default)]
pub struct Downloads {
    /// Each site is `HOST:PORT`. These are in the user's settings, and a rule allows them.
    named: Vec<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The programs whose usual registries have been looked up, and what that found.
    examined: HashSet<PathBuf>,
    usual: HashSet<String>,
    /// Those that the run has been let reach for downloads.
    in_use: HashSet<String>,
    /// With their registries. They are searched only once a host would be a question.
    indexes: VecDeque<(String, Tap)>,
    /// By site, the newest index that has been searched for it in vain, with its length then.
    misses: HashMap<String, (usize, usize)>,
    count: usize,
    kept_bytes: usize,
}

impl Downloads {
    pub fn new(named: Vec<String>) -> Self {
        Self { named, state: Mutex::default() }
    }

    /// Whether the user's settings name a registry on this host and port.
    pub fn is_named(&self, host: &str, port: u16) -> bool {
        let is_it = |it: (String, Option<u16>)| is_same_host(&it.0, host) && it.1 == Some(port);
        self.named.iter().filter_map(|it| split_authority(it)).any(is_it)
    }

    /// Whether the run has been let reach a site only for downloads.
    pub fn is_in_use(&self, site: &str) -> bool {
        self.state.lock().unwrap().in_use.contains(site)
    }

    pub fn is_usual(&self, site: &str) -> bool {
        self.state.lock().unwrap().usual.contains(site)
    }

    /// Whether a program may download from a site that no rule speaks of.
    pub fn allow(&self, run: &Run, program: &Path, site: &str) -> bool {
        let state = &mut *self.state.lock().unwrap();
        if state.in_use.contains(site) {
            return true;
        }
        let is_trusted = |file: &Path| {
            let (policy, real) = (run.policy(), guard_host::Links::default().real(file));
            !policy
                .place(real.as_os_str().as_encoded_bytes())
                .decide(Access::Write, false, 0)
                .action
                .permits()
        };
        if state.examined.is_empty() {
            state.usual.extend(usual::of_installed_tools(run.source().home(), &is_trusted));
        }
        if state.examined.insert(program.into()) {
            state.usual.extend(usual::of_program(program, &is_trusted));
        }
        let is_registry =
            |it: &str| state.usual.contains(it) || self.named.iter().any(|named| named == it);
        let is_known = state.usual.contains(site)
            || stored(run)
                .lines()
                .filter_map(|it| it.split_once(' '))
                .any(|it| it.1 == site && is_registry(it.0));
        let is_allowed =
            is_known || state.search(site).inspect(|registry| store(run, registry, site)).is_some();
        state.in_use.extend(is_allowed.then(|| site.into()));
        is_allowed
    }

    /// Takes note of a registry's reply. If that may be an index, its body is to be added to the result.
    pub fn observe(&self, run: &Run, registry: &str, headers: &HeaderMap) -> Option<Tap> {
        let text = |name| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
        if let Some(site) = destination(text(header::LOCATION)).filter(|it| it != registry) {
            store(run, registry, &site);
        }
        ["html", "json"].iter().any(|it| text(header::CONTENT_TYPE).contains(it)).then_some(())?;
        let (state, tap) = (&mut *self.state.lock().unwrap(), Tap::default());
        state.count += 1;
        state.indexes.push_back((registry.into(), tap.clone()));
        Some(tap)
    }

    /// Adds to an index, at the cost of the oldest.
    pub fn add(&self, tap: &Tap, bytes: &Bytes) {
        let state = &mut *self.state.lock().unwrap();
        if Arc::strong_count(tap) > 1 {
            tap.lock().unwrap().extend(&**bytes);
            state.kept_bytes += bytes.len();
        }
        while (state.kept_bytes > MAX_BYTES || state.indexes.len() > 4096)
            && let Some((_, oldest)) = state.indexes.pop_front()
        {
            state.kept_bytes -= std::mem::take(&mut *oldest.lock().unwrap()).len();
        }
    }
}

impl State {
    /// The registry that has named a site in an index.
    fn search(&mut self, site: &str) -> Option<String> {
        let (now, host) = ((self.count, self.kept_bytes), site.rsplit_once(':')?.0);
        (self.misses.insert(site.into(), now) != Some(now)).then_some(())?;
        let names_it = |tap: &Tap| {
            let text = unpacked(&tap.lock().unwrap());
            text.contains(host)
                && links(&text).iter().any(|it| destination(it).as_deref() == Some(site))
        };
        self.indexes.iter().rev().find(|it| names_it(&it.1)).map(|it| it.0.clone())
    }
}

fn unpacked(bytes: &[u8]) -> String {
    let mut plain = Vec::new();
    let _ = flate2::bufread::GzDecoder::new(bytes).take(MAX_BYTES as u64).read_to_end(&mut plain);
    String::from_utf8_lossy(if plain.is_empty() { bytes } else { &plain }).into()
}

/// Where an index has its files. A package's own text, which anybody can write, is left out.
fn links(index: &str) -> Vec<String> {
    let Ok(json) = serde_json::from_str::<Value>(index) else {
        let is_bare = !["<script", "<link", "<img"].iter().any(|it| index.contains(it));
        let anchors = index.split("href=").skip(1).filter_map(|it| it.split(['"', '\'']).nth(1));
        return anchors.filter(|_| is_bare).map(Into::into).collect();
    };
    let of_python = ["files", "urls"]
        .into_iter()
        .flat_map(|it| json[it].as_array())
        .flatten()
        .map(|it| &it["url"]);
    let versions =
        json["versions"].as_object().into_iter().flat_map(|it| it.values()).chain([&json]);
    let all = of_python.chain(versions.map(|it| &it["dist"]["tarball"])).chain([&json["dl"]]);
    all.filter_map(Value::as_str).map(Into::into).collect()
}

fn stored(run: &Run) -> String {
    user_state::state(run.source().home()).map(|it| read_text(&it.join(FILE))).unwrap_or_default()
}

fn store(run: &Run, registry: &str, site: &str) {
    let line = format!("{registry} {site}");
    if let Some(folder) = stored(run)
        .lines()
        .all(|it| it != line)
        .then(|| user_state::private_folder(run.source().home()))
    {
        let file = folder.ok().and_then(|it| {
            std::fs::File::options().create(true).append(true).open(it.join(FILE)).ok()
        });
        let _ = file.map(|mut it| it.write_all((line + "\n").as_bytes()));
    }
}

#[cfg(test)]
#[test]
fn only_the_registrys_own_links_count() {
    for (index, expected) in [
        (r#"<a href="https://a.test/x.whl">x</a>"#, &["https://a.test/x.whl"][..]),
        (r#"<link rel="x"><a href="https://b.test/x.whl">a description</a>"#, &[]),
        (
            r#"{"files": [{"url": "https://a.test/x"}], "info": {"url": "https://b.test"}}"#,
            &["https://a.test/x"],
        ),
        (
            r#"{"versions": {"1": {"tarball": "https://b.test", "dist": {"tarball": "https://a.test/x"}}}}"#,
            &["https://a.test/x"],
        ),
    ] {
        assert_eq!(links(index), expected);
    }
}
