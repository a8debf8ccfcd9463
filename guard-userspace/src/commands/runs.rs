//! `guard ps`, `stop` and `reload`.

use std::io::{Write, stdout};

use anyhow::{Context, Result, bail, ensure};
use guard_protocol::Silent;
use guard_protocol::{Client, Layout, LiveRun, Request};
use guard_sys::tag::Tag;
use guard_sys::{procfs, signal};
use guard_text::{count, say};
use guard_text::{escape_for_terminal, json_line};
use guard_undo::About;
use nix::unistd::{Uid, User};

pub fn list(layout: &Layout, json: bool) -> Result<()> {
    let runs = Vec::from_iter(Client::runs(layout)?.into_iter().map(|it| it.0));
    let mut out = stdout().lock();
    if json {
        return Ok(runs.iter().try_for_each(|run| writeln!(out, "{}", json_line(run)))?);
    }
    let header = ["ID", "NAME", "USER", "PID", "AGE", "COMMAND"].map(str::to_owned);
    let rows: Vec<[String; 6]> = [header].into_iter().chain(runs.iter().map(row)).collect();
    let widths = [0, 1, 2, 3, 4]
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in &rows {
        row.iter().zip(widths).try_for_each(|(cell, width)| write!(out, "{cell:width$}  "))?;
        writeln!(out, "{}", row[5])?;
    }
    Ok(())
}

fn row(run: &LiveRun) -> [String; 6] {
    let user = User::from_uid(Uid::from_raw(run.uid))
        .ok()
        .flatten()
        .map_or(run.uid.to_string(), |user| user.name);
    let age = jiff::SignedDuration::from_secs(
        jiff::Timestamp::now().duration_since(run.started).as_secs(),
    );
    [
        run.id.clone(),
        escape_for_terminal(&run.name).into(),
        user,
        run.pid.to_string(),
        format!("{age:#}"),
        escape_for_terminal(&run.command).into(),
    ]
}

pub fn stop(layout: &Layout, run: String) -> Result<()> {
    let asked = Client::runs(layout).and_then(|all| {
        let keeper = all.into_iter().find(|it| it.0.id == run || it.0.name == run);
        keeper.map_or_else(|| Client::any(layout), |it| Client::connect(&it.1))
    });
    let asked = asked.map(|it| it.ask::<LiveRun>(&Request::Stop { run: run.clone() }));
    let (name, id) = match asked {
        Ok(Ok(stopped)) => (stopped.name, stopped.id),
        Ok(Err(error)) if !error.is::<Silent>() => return Err(error),
        Ok(Err(error)) | Err(error) => {
            say!("{error:#}");
            stop_directly(&run)?
        }
    };
    Ok(writeln!(stdout(), "Stopped {} ({id}).", escape_for_terminal(&name))?)
}

/// With no daemon to ask, the user's journals tell which runs are live. Returns the name and the id.
fn stop_directly(wanted: &str) -> Result<(String, String)> {
    guard_sys::privileges::leave_sudo()?;
    let mut all = guard_undo::list(&guard_host::user_state::journals(&guard_host::home()?)?)?;
    all.retain(|it| {
        [&it.about().id, &it.about().name].iter().any(|it| *it == wanted) && it.is_live()
    });
    let ([saved], wanted) = (&all[..], escape_for_terminal(wanted)) else {
        bail!(
            "you have {} called {}. Give the id of one",
            count(all.len() as u64, "live run"),
            escape_for_terminal(wanted)
        );
    };
    let (About { id, name, .. }, cgroup) =
        (saved.about(), format!("/guard-run-{}", saved.about().id));
    // Once its first process is gone, its supervisor ends the rest.
    let in_cgroup = |pid: &i32| procfs::cgroup(*pid).is_some_and(|it| it.ends_with(&cgroup));
    let members = procfs::numbers("/proc").filter(in_cgroup).chain(Tag::of_run(id).processes());
    let killed = members.filter(|pid| signal::to_process(*pid, libc::SIGKILL).is_ok()).count();
    ensure!(killed > 0, "no process of {wanted} is left");
    Ok((name.clone(), id.clone()))
}

pub fn reload(layout: &Layout, run: String) -> Result<()> {
    let replies: Vec<Option<LiveRun>> =
        Client::ask_all(layout, &Request::Reload { run: run.clone() })?;
    let run =
        replies.into_iter().flatten().next().with_context(|| guard_protocol::no_such_run(&run))?;
    Ok(writeln!(
        stdout(),
        "Reloaded the policy of {} ({}).",
        escape_for_terminal(&run.name),
        run.id
    )?)
}
