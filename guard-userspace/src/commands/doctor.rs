//! `guard doctor`.

use std::io::Write;

use anstyle::AnsiColor;
use anyhow::Result;
use guard_daemon::{BUILD, proof};
use guard_protocol::{About, Client, Layout, Request, Silent};

use crate::requirements::{
    Check, {self},
};

const WITH_A_DAEMON: &str = "\
Runs are standalone: they need no root and no daemon. A daemon (`sudo guard daemon`) would add:
  - the lsm engine, which makes reads faster
  - the kernel's own second check of commands and addresses
  - an audit store that you cannot rewrite
  - limits on processes, memory and CPUs
  - alerts, OTLP export and metrics";

pub fn run(layout: &Layout, json: bool) -> Result<u8> {
    let mut checks = requirements::of_a_run();
    checks.push(requirements::of_the_listener());
    if !layout.is_standalone {
        checks.extend(requirements::of_a_daemon());
    }
    let (keeper, by_kernel) = if layout.is_standalone { store(layout) } else { daemon(layout) };
    let (policy, by_policy) = policy();
    checks.extend([keeper, policy]);
    let (engine, why) = match by_kernel.and(by_policy) {
        Ok(()) => ("lsm", "a program in the kernel refused a real read".to_owned()),
        Err(why) => ("supervisor", why),
    };
    let advice = why.starts_with(proof::NOT_IN_FORCE).then(requirements::how_to_enable_lsm);
    let ready = checks.iter().all(|check| check.ok);
    let mut out = anstream::stdout().lock();
    if json {
        let report = serde_json::json!({ "engine": engine, "why": why, "advice": advice, "ready": ready, "standalone": layout.is_standalone, "checks": checks });
        writeln!(out, "{}", guard_text::json_line(&report))?;
        return Ok(u8::from(!ready));
    }
    for Check { name, ok, found, fix } in &checks {
        let (word, colour) =
            if *ok { ("ok", AnsiColor::Green) } else { ("missing", AnsiColor::Red) };
        let style = colour.on_default();
        writeln!(out, "{style}{word:<8}{style:#}{name:<14}{found}")?;
        fix.map_or(Ok(()), |fix| writeln!(out, "{:22}{fix}", ""))?;
    }
    writeln!(out, "\nReads are judged by the {engine} engine, as {why}.")?;
    advice.map_or(Ok(()), |advice| writeln!(out, "{advice}"))?;
    if layout.is_standalone {
        writeln!(out, "{WITH_A_DAEMON}")?;
    }
    writeln!(
        out,
        "{}",
        if ready {
            "A run can start now."
        } else {
            "No run can start until what is missing is fixed."
        }
    )?;
    Ok(u8::from(!ready))
}

/// A check, and whether what it checked lets the kernel judge reads.
type Finding = (Check, Result<(), String>);

fn store(layout: &Layout) -> Finding {
    let has_room = layout.create().and_then(|()| guard_daemon::check_room(layout));
    let opened = has_room.and_then(|()| Ok(guard_audit::Store::read(&layout.state)?));
    let found = opened
        .as_ref()
        .map_or_else(|it| format!("{it:#}"), |_| format!("in {}", layout.state.display()));
    let check = Check::new(
        "store",
        opened.is_ok(),
        found,
        "Make room on that disk, and see that the folder is yours to write.",
    );
    (check, Err(guard_daemon::NO_PROGRAMS.to_owned()))
}

fn daemon(layout: &Layout) -> Finding {
    let socket = layout.socket();
    let works = |found: String, lsm| (Check::new("daemon", true, found, ""), lsm);
    let fails = |found: String, fix| {
        (Check::new("daemon", false, found, fix), Err("no daemon can try the other".to_owned()))
    };
    match Client::connect(&socket).and_then(|daemon| daemon.ask(&Request::About)) {
        Ok(About { trouble: Some(trouble), .. }) => fails(trouble, "Make room on that disk."),
        Err(error) if error.is::<Silent>() => {
            fails(error.to_string(), "No run can start until it answers.")
        }
        Ok(About { build, lsm, .. }) if build == BUILD => {
            works(format!("answers at {}", socket.display()), lsm)
        }
        Ok(About { build, .. }) => {
            fails(format!("it is guard {build}, and this is {BUILD}"), "Restart the daemon.")
        }
        Err(_) if !nix::unistd::geteuid().is_root() => fails(
            format!("none answers at {}", socket.display()),
            "Start one with `sudo guard daemon`, or do without by passing --standalone.",
        ),
        Err(_) => match guard_daemon::rehearse(layout) {
            Ok(lsm) => {
                works("none runs, so each run gets its own; the eBPF programs load".to_owned(), lsm)
            }
            Err(error) => fails(
                format!("{error:#}"),
                "It needs Linux 6.1 or later with CONFIG_CGROUP_BPF and CONFIG_BPF_EVENTS, and in a container all of root's capabilities.",
            ),
        },
    }
}

fn policy() -> Finding {
    let mut fits = Err("the policy does not load".to_owned());
    let loaded = guard_host::home().and_then(|home| {
        let source = guard_host::Source::new(&Default::default(), &home, None)?;
        let policy = source.compile(&source.document()?, &[])?;
        fits = policy.read_tables(&[]).map(drop).map_err(|unfit| unfit.to_string());
        Ok(source.policy.display().to_string())
    });
    let first_line =
        |error: anyhow::Error| error.to_string().lines().next().unwrap_or_default().to_owned();
    (
        Check::new(
            "policy",
            loaded.is_ok(),
            loaded.unwrap_or_else(first_line),
            "`guard policy check` shows the place.",
        ),
        fits,
    )
}
