//! What some programs do as a matter of course, and that changes how a person is asked.

use guard_audit::{Kind, Process};
use guard_policy::DEFAULT_RULE;
use guard_text::is_listed;

use crate::note::Note;

const BROWSERS: [&str; 6] = ["chrom", "headless_shell", "msedge", "firefox", "electron", "brave"];
/// The domains at which browsers look for updates, sign in and report, with no page having asked.
const BACKGROUND: &str = "accounts.google.com www.google.com mtalk.google.com dl.google.com clients.google.com \
    clients1.google.com clients2.google.com clients4.google.com clients2.googleusercontent.com gvt1.com gvt2.com \
    update.googleapis.com safebrowsing.googleapis.com content-autofill.googleapis.com clientservices.googleapis.com \
    optimizationguide-pa.googleapis.com passwordsleakcheck-pa.googleapis.com www.gstatic.com csp.withgoogle.com \
    duckduckgo.com edge.microsoft.com services.mozilla.com telemetry.mozilla.org cdn.mozilla.net aus5.mozilla.org \
    detectportal.firefox.com";
/// Where agents report how they are used. They work without.
const TELEMETRY: &str = "datadoghq.com ingest.sentry.io ingest.us.sentry.io statsigapi.net api.statsig.com \
    featuregates.org featureassets.org cdn.growthbook.io i.posthog.com api.mixpanel.com";
const PACKAGE_MANAGERS: &str = "npm npx pnpm yarn bun corepack pip pip3 uv uvx poetry pdm pipx conda mamba micromamba \
    pixi cargo go gem bundle composer dotnet mix deno mise";

fn is_unknown_host(note: &Note) -> bool {
    note.rule == DEFAULT_RULE && [Kind::Connect, Kind::Dns].contains(&note.kind)
}

/// Whether this is traffic that nobody has asked for, and that is refused without a word.
pub fn is_background(process: &Process, note: &Note) -> bool {
    let is_in = |list: &str| {
        let host = note.target.split(|it| *it == b':').next().unwrap_or_default();
        list.split_ascii_whitespace().any(|it| {
            host.strip_suffix(it.as_bytes()).is_some_and(|it| matches!(it, [] | [.., b'.']))
        })
    };
    let name = process.program.rsplit('/').next().unwrap_or_default();
    let is_browser = BROWSERS.iter().any(|it| name.starts_with(it));
    // It also looks for its own profile, for devices, and for a route to this address.
    let is_probe = note.rule == "browsers"
        || [&b"socket family 16"[..], b"[2001:4860:4860::8888]", b"8.8.8.8:", b"unix:/run/dbus/"]
            .iter()
            .any(|it| note.target.starts_with(it));
    let is_agent =
        || process.argv.iter().take(2).any(|it| guard_host::profile_of(it.as_ref()).is_some());
    is_browser && is_probe
        || is_unknown_host(note)
            && (is_browser && is_in(BACKGROUND) || is_in(TELEMETRY) && is_agent())
}

/// Whether a package manager wants a host, which it will want in every other workspace too.
pub fn is_for_packages(process: &Process, note: &Note) -> bool {
    let words = process.argv.iter().flat_map(|it| it.split(' ')).take(3);
    let mut names = words.filter_map(|it| it.rsplit('/').next()?.split('.').next());
    let is_build =
        |it: &String| it.contains("gradle") || it.contains("maven") || it.contains("classworlds");
    is_unknown_host(note)
        && (names.any(|name| is_listed(PACKAGE_MANAGERS, name))
            || process.program.ends_with("/java")
                && (process.argv.iter().any(is_build)
                    || process.argv.iter().any(|it| it.starts_with("--add-opens"))))
}
