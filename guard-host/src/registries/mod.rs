//! The package registries that the user's own settings name.

pub mod usual;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::authority::destination;
use crate::secrets::{self, Binding, Scope};

/// How the names of package managers' environment variables start.
const VARIABLES: [&str; 9] = [
    "pip_",
    "uv_",
    "npm_config_",
    "pnpm_",
    "yarn_",
    "corepack_",
    "bun_config_",
    "cargo_",
    "goproxy",
];
/// A URL is a registry's if one of these is in the key before it.
const KEYS: [&str; 7] =
    ["registr", "index", "find-links", "find_links", "goproxy", "url", "server"];
const UNUSUAL_TLS: [&str; 5] =
    ["clientcert", ":certfile", "trustedhost", "strictssl", "insecurehost"];
const OTHER_KEYS: [&str; 3] = ["author", "init", "publish"];

/// A file of settings, which need not exist.
struct File {
    path: PathBuf,
    text: String,
    is_trusted: AtomicBool,
}

/// For each tool, the files that count for most come last.
pub struct Registries(Vec<File>);

impl Registries {
    /// Reads the files.
    pub fn find(home: &Path) -> Self {
        let named = |name| env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
        let config = named("XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
        let cargo = named("CARGO_HOME").unwrap_or(home.join(".cargo"));
        let npm = named("npm_config_userconfig").or(named("NPM_CONFIG_USERCONFIG"));
        let pip = [home.join(".pip/pip.conf"), config.join("pip/pip.conf")];
        let pip = pip.into_iter().chain(named("PIP_CONFIG_FILE"));
        let system = [
            "/etc/pip.conf",
            "/etc/xdg/pip/pip.conf",
            "/etc/uv/uv.toml",
            "/etc/npmrc",
            "/usr/etc/npmrc",
            "/usr/local/etc/npmrc",
        ];
        let others = (system.into_iter().map(PathBuf::from))
            .chain(["uv/uv.toml", "pnpm/rc", "go/env"].map(|name| config.join(name)))
            .chain(
                [".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".m2/settings.xml"]
                    .map(|name| home.join(name)),
            )
            .chain(["config", "config.toml"].map(|name| cargo.join(name)))
            .chain(["UV_CONFIG_FILE", "NPM_CONFIG_GLOBALCONFIG"].into_iter().filter_map(named));
        let files = (others.chain(pip).chain([npm.unwrap_or(home.join(".npmrc"))]))
            .filter(|path| !path.starts_with("/dev/null"));
        let read = |path: PathBuf| {
            let text = crate::files::read_text(&path);
            File { path, text, is_trusted: true.into() }
        };
        Self(files.map(read).collect())
    }

    /// Their paths.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.0.iter().map(|file| file.path.clone())
    }

    /// Those that hold a password or a token.
    pub fn files_with_logins(&self) -> impl Iterator<Item = PathBuf> {
        let has_login = |file: &&File| !file.text.is_empty() && secrets::are_in_text(&file.text);
        self.0.iter().filter(has_login).map(|file| file.path.clone())
    }

    /// Each as `HOST:PORT`.
    pub fn hosts(&self) -> Vec<String> {
        let settings = env::vars_os()
            .map(|(name, value)| format!("{}={}", name.display(), value.display()).to_lowercase())
            .filter(|setting| VARIABLES.iter().any(|start| setting.starts_with(start)));
        let trusted = self.0.iter().filter(|file| file.is_trusted.load(Relaxed));
        let texts = trusted.map(|file| file.text.clone()).chain(settings);
        let mut hosts: Vec<String> = texts.flat_map(|text| hosts_in(&text)).collect();
        hosts.sort_unstable();
        hosts.dedup();
        hosts
    }

    /// Stops heeding the files that a run could write. Returns whether that changes anything.
    pub fn distrust(&self, may_write: impl Fn(&Path) -> bool) -> bool {
        let writable = self.0.iter().filter(|file| !file.text.is_empty() && may_write(&file.path));
        writable.filter(|file| file.is_trusted.swap(false, Relaxed)).count() > 0
    }

    /// The files of the authorities that they tell a tool to trust.
    pub fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let roots = self.settings().filter(|it| ["cert", "cafile", "cainfo"].contains(&it.1));
        roots.map(|it| PathBuf::from(it.2)).filter(|it| it.is_absolute())
    }

    /// Whether a tool signs in with a certificate, or is told to check none. Ending its TLS would break that.
    pub fn have_unusual_tls(&self) -> bool {
        let is_one = |key: &str| {
            UNUSUAL_TLS.iter().any(|it| key.to_lowercase().replace(['-', '_'], "").ends_with(it))
        };
        self.settings().any(|it| is_one(it.1) || it.1 == "key")
            || env::vars_os().any(|it| is_one(&it.0.to_string_lossy()))
    }

    /// cargo's registries, each with the variable that would have its token.
    pub fn of_cargo(&self) -> impl Iterator<Item = (String, Binding)> {
        self.settings().filter_map(|(section, key, value)| {
            let (name, url) = match section.strip_prefix("registries.") {
                Some(name) => (name, Some(value).filter(|_| key == "index")?),
                None => (key, value.split(['"', '\'']).nth(1).filter(|_| section == "registries")?),
            };
            let variable =
                format!("CARGO_REGISTRIES_{name}_TOKEN").to_uppercase().replace('-', "_");
            Some((variable, Binding::parse(url.strip_prefix("sparse+")?, Scope::Registry)?))
        })
    }

    /// Each key of the trusted files, after its section and before its value.
    fn settings(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.0.iter().filter(|file| file.is_trusted.load(Relaxed)).flat_map(|file| {
            let mut section = "";
            file.text.lines().filter(|line| !is_comment(line)).filter_map(move |line| {
                section =
                    line.trim().strip_prefix('[').map_or(section, |it| it.trim_end_matches(']'));
                let (key, value) = line.split_once('=')?;
                Some((section, key.trim(), value.trim().trim_matches(['"', '\''])))
            })
        })
    }
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

/// Maven's file is XML. The others are INI, TOML or YAML, in which a value follows its key, on that line or below.
fn hosts_in(text: &str) -> Vec<String> {
    if let Some(Ok(maven)) =
        text.trim_start().starts_with('<').then(|| roxmltree::Document::parse(text))
    {
        let urls = maven.descendants().filter(|it| it.has_tag_name("url"));
        return urls.filter_map(|it| destination(it.text()?)).collect();
    }
    let (mut hosts, mut key) = (Vec::new(), String::new());
    for line in text.lines().filter(|line| !is_comment(line)) {
        let line = line.split(" #").next().unwrap_or(line).to_lowercase();
        let words = line.split(|c: char| c.is_whitespace() || "\"',|=".contains(c));
        let before: String = words.clone().take_while(|word| !word.contains("://")).collect();
        if before.contains(char::is_alphabetic) {
            key = before;
        }
        let has = |names: &[&str]| names.iter().any(|name| key.contains(name));
        if has(&KEYS) && !has(&OTHER_KEYS) && (key.contains("goproxy") || !key.contains("proxy")) {
            hosts.extend(words.filter_map(destination));
        }
    }
    hosts
}

#[cfg(test)]
#[test]
fn registries_are_found_in_each_tools_syntax() {
    let text = "[global]\r\nindex-url = https://me:pw@A.test/simple # https://no.test\r\n\
        extra-index-url =\n    http://b.test:8080/\n    https://c.test\n\
        proxy = http://proxy.test:3128\n; registry=https://no.test\n\
        @corp:registry=https://d.test/\ninit-author-url=https://no.test\n\
        mirror = { index = \"sparse+https://e.test/index/\" }\nindex = 'ssh://git@f.test/x'\n\
        GOPROXY=https://g.test,https://[::1]:81|direct\nfind-links = file:///opt/wheels\n";
    let expected =
        "a.test:443 b.test:8080 c.test:443 d.test:443 e.test:443 f.test:22 g.test:443 [::1]:81";
    assert_eq!(hosts_in(text).join(" "), expected);
}
