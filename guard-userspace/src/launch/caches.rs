//! Gives a run its own caches, where the user's hold code that would later run unguarded.

use std::env;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// Each variable, the folder that its tool uses without it, and a path in that which holds code.
/// A folder starts from the one for caches, unless it starts from home.
const CACHES: [(&str, &str, &str); 13] = [
    ("npm_config_cache", "~/.npm", "_npx/0"),
    ("PRE_COMMIT_HOME", "pre-commit", "0"),
    ("PREK_HOME", "prek", "0"),
    ("UV_CACHE_DIR", "uv", "0"),
    ("UV_TOOL_DIR", "~/.local/share/uv/tools", "0"),
    ("PIP_CACHE_DIR", "pip", "0"),
    ("GOCACHE", "go-build", "0"),
    ("DENO_DIR", "deno", "0"),
    ("MISE_CACHE_DIR", "mise", "0"),
    ("CCACHE_DIR", "ccache", "0"),
    ("SCCACHE_DIR", "sccache", "0"),
    ("BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache", "0"),
    ("GRADLE_USER_HOME", "~/.gradle", "caches/0"),
];
/// What an own cache shares with the user's: settings, and downloads that are verified or protected.
const SHARED: [(&str, &[&str]); 2] = [
    ("npm_config_cache", &["_cacache"]),
    (
        "GRADLE_USER_HOME",
        &["gradle.properties", "init.gradle", "init.gradle.kts", "init.d", "wrapper", "jdks"],
    ),
];

/// For each cache that the policy closes to a run, its variable and the run's own.
pub fn variables(home: &Path, may_write: impl Fn(&Path) -> bool) -> Vec<(&'static str, PathBuf)> {
    let named = |name: &str| env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    let (all, mut variables) = (named("XDG_CACHE_HOME").unwrap_or(home.join(".cache")), Vec::new());
    let own = all.join("guard-runs");
    for (name, usual, code) in CACHES.into_iter().filter(|_| may_write(&own.join("0"))) {
        let usual = usual.strip_prefix("~/").map_or_else(|| all.join(usual), |it| home.join(it));
        let users = named(name).or(named(&name.to_uppercase())).unwrap_or(usual);
        let runs = own.join(name.to_lowercase());
        if may_write(&users.join(code)) {
            continue;
        }
        let shared = SHARED.iter().filter(|it| it.0 == name).flat_map(|it| it.1);
        for entry in shared.filter(|it| users.join(it).exists() && !runs.join(it).exists()) {
            // An earlier run may have left a link in the place of its folder.
            let is_real = || {
                runs.canonicalize().ok()
                    == all
                        .canonicalize()
                        .ok()
                        .map(|it| it.join("guard-runs").join(name.to_lowercase()))
            };
            if !own.is_symlink() && fs::create_dir_all(&runs).is_ok() && is_real() {
                let _ = symlink(users.join(entry), runs.join(entry));
            }
        }
        match name {
            // Through hard links, an edit in one project would reach all that share a package.
            "UV_CACHE_DIR" if env::var_os("UV_LINK_MODE").is_none() => {
                variables.push(("UV_LINK_MODE", "copy".into()))
            }
            "npm_config_cache" if named("NPM_CONFIG_CACHE").is_some() => {
                variables.push(("NPM_CONFIG_CACHE", runs.clone()))
            }
            "GRADLE_USER_HOME" if users.join("caches/modules-2").is_dir() => {
                variables.push(("GRADLE_RO_DEP_CACHE", users.join("caches")))
            }
            _ => {}
        }
        variables.push((name, runs));
    }
    variables
}
