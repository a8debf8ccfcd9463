//! `guard doctor`.

use std::io::Write;

use anstyle::AnsiColor;
use anyhow::Result;

use crate::control::client::Client;
use crate::control::{BUILD, Request};
use crate::daemon::programs;
use crate::layout::Layout;
use crate::requirements::{self, Check};

const ENGINE: &str = "supervisor";

pub fn run(layout: &Layout, json: bool) -> Result<u8> {
    let mut checks = requirements::of_the_kernel();
    checks.extend([daemon(layout), policy(layout)]);
    let ready = checks.iter().all(|check| check.ok);
    let mut out = anstream::stdout().lock();
    if json {
        let report = serde_json::json!({ "engine": ENGINE, "ready": ready, "checks": checks });
        writeln!(out, "{}", guard_audit::json_line(&report))?;
        return Ok(u8::from(!ready));
    }
    for Check { name, ok, found, fix } in &checks {
        let (word, colour) =
            if *ok { ("ok", AnsiColor::Green) } else { ("missing", AnsiColor::Red) };
        let style = colour.on_default();
        writeln!(out, "{style}{word:<8}{style:#}{name:<14}{found}")?;
        fix.map_or(Ok(()), |fix| writeln!(out, "{:22}{fix}", ""))?;
    }
    match ready {
        true => writeln!(out, "\nA run can start now. Reads are judged by the {ENGINE} engine.")?,
        false => writeln!(out, "\nNo run can start until this is fixed.")?,
    }
    Ok(u8::from(!ready))
}

fn daemon(layout: &Layout) -> Check {
    let socket = layout.socket();
    let check = |ok, found: String, fix| Check::new("daemon", ok, found, fix);
    match Client::connect(&socket).and_then(|daemon| daemon.ask::<String>(&Request::Build)) {
        Ok(build) if build == BUILD => check(true, format!("answers at {}", socket.display()), ""),
        Ok(build) => {
            check(false, format!("it is guard {build}, and this is {BUILD}"), "Restart the daemon.")
        }
        Err(_) if !nix::unistd::geteuid().is_root() => check(
            false,
            format!("none answers at {}", socket.display()),
            "Start one with `sudo guard daemon`, or use `sudo guard run`, which needs none.",
        ),
        Err(_) => match layout.create().and_then(|()| programs::load()) {
            Ok(_) => check(
                true,
                "none runs, so each run gets its own; the eBPF programs load".to_owned(),
                "",
            ),
            Err(error) => check(
                false,
                format!("{error:#}"),
                "It needs Linux 6.1 or later with CONFIG_CGROUP_BPF and CONFIG_BPF_EVENTS, and in a container all of root's capabilities.",
            ),
        },
    }
}

fn policy(layout: &Layout) -> Check {
    let loaded = crate::policy::home().and_then(|home| {
        crate::policy::load(&Default::default(), &home, layout)?;
        Ok(crate::policy::choose(None, &home).display().to_string())
    });
    let first_line =
        |error: anyhow::Error| error.to_string().lines().next().unwrap_or_default().to_owned();
    Check::new(
        "policy",
        loaded.is_ok(),
        loaded.unwrap_or_else(first_line),
        "`guard policy check` shows the place.",
    )
}
