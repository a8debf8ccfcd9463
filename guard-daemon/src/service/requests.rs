//! What each request does. A user sees and stops only their own runs; root, all.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use guard_audit::{Filter, Query, Store};
use guard_protocol::{About, LiveRun, Request};
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::server::{Peer, Reply};
use super::{BUILD, Daemon, start, watch};
use crate::kernel::proof;
use crate::run_file::RunFile;
use crate::spool;

const MAX_TAIL: usize = 10_000;

pub async fn answer(daemon: &Arc<Daemon>, peer: Peer, request: Request) -> Result<Reply> {
    let shared = daemon.clone();
    match request {
        Request::Start { build, name, command, lsm, limits } => {
            ensure!(
                build == BUILD,
                "the daemon is guard {BUILD} and this is {build}: restart the daemon"
            );
            let new =
                spawn_blocking(move || start::start(&shared, peer, &name, command, lsm, &limits))
                    .await??;
            watch::begin(daemon, new.file, new.lock, new.entrance);
            let (started, files) = new.started.detach();
            Ok((reply(&started)?.0, files))
        }
        Request::Finish { id } => reply(&daemon.watches.finish(peer, &id).await?),
        Request::Enter { id } => {
            let (client, parent) = start::first_process(peer)?;
            let mut turn = daemon.watches.entrance(parent, &id)?.lock_owned().await;
            let entrance = turn.take().context("that run has its first process")?;
            spawn_blocking(move || (entrance.admit(peer.pid, &client), drop(turn)));
            reply(&())
        }
        Request::About => {
            let prove = move || shared.proof.get_or_init(|| proof::prove(shared.pins()?)).clone();
            let lsm = spawn_blocking(prove).await?;
            let trouble = crate::check_room(&daemon.layout).err().map(|it| format!("{it:#}"));
            reply(&About { build: BUILD.to_owned(), lsm, trouble })
        }
        Request::Runs => {
            spawn_blocking(move || {
                reply(&live(&shared, peer).map(|file| file.run).collect::<Vec<_>>())
            })
            .await?
        }
        Request::Stop { run } => spawn_blocking(move || reply(&stop(&shared, peer, &run)?)).await?,
        Request::Reload { run } => {
            daemon.questions.note_act(peer.uid);
            match spawn_blocking(move || find(&shared, peer, &run)).await?? {
                Some(file) => reply(&daemon.watches.reload(&file).await?.then_some(file.run)),
                None => reply(&None::<LiveRun>),
            }
        }
        Request::Reloaded { run, outcome } => reply(&daemon.watches.reloaded(peer, &run, outcome)?),
        Request::Ask { run, mut question, mut masked, is_patient } => {
            question.run =
                run.map_or(Ok("gateway".into()), |it| daemon.watches.name_of(peer, &it))?;
            masked.run.clone_from(&question.run);
            reply(&daemon.questions.ask(peer.uid, question, *masked, is_patient).await?)
        }
        Request::Remember { run, mut question } => {
            question.run = daemon.watches.name_of(peer, &run)?;
            reply(&daemon.questions.remember(peer.uid, question)?)
        }
        Request::Questions { is_watching } => reply(&daemon.questions.list(peer.uid, is_watching)),
        Request::Answer { id, answer } => reply(&daemon.questions.answer(peer.uid, &id, answer)?),
        Request::Recall { key } => reply(&daemon.questions.recall(peer.uid, &key)?),
        Request::LastAct => reply(&daemon.questions.last_act(peer.uid)),
        Request::Remembered => {
            spawn_blocking(move || reply(&shared.questions.remembered(peer.uid))).await?
        }
        Request::Forget { id } => {
            spawn_blocking(move || reply(&shared.questions.forget(peer.uid, id.as_deref())?))
                .await?
        }
        Request::Tail { filter, latest } => {
            let filter = own(filter, peer);
            spawn_blocking(move || {
                reply(&reader(&shared)?.tail_start(&filter, latest.min(MAX_TAIL))?)
            })
            .await?
        }
        Request::Search(query) => {
            let query = Query { filter: own(query.filter, peer), ..query };
            spawn_blocking(move || reply(&reader(&shared)?.search(&query)?)).await?
        }
        Request::Tally { after } => {
            let uid = own(Filter::default(), peer).uid;
            spawn_blocking(move || reply(&reader(&shared)?.tally(uid, after)?)).await?
        }
        Request::Page { filter, after } => {
            spawn_blocking(move || reply(&reader(&shared)?.page(&own(filter, peer), after)?))
                .await?
        }
    }
}

fn reply<T: Serialize>(value: &T) -> Result<Reply> {
    Ok((serde_json::to_string(&Ok::<&T, ()>(value))? + "\n", Vec::new()))
}

fn own(filter: Filter, peer: Peer) -> Filter {
    Filter { uid: (peer.uid != 0).then_some(peer.uid), ..filter }
}

/// A connection of its own, so that no reader holds up a writer.
fn reader(daemon: &Daemon) -> Result<Store> {
    Store::read(&daemon.layout.state)?.context("the audit store has been removed")
}

fn live(daemon: &Daemon, peer: Peer) -> impl Iterator<Item = RunFile> {
    let is_visible = move |file: &RunFile| peer.uid == 0 || peer.uid == file.run.uid;
    RunFile::all(&daemon.layout).into_iter().filter(is_visible).filter(|file| file.has_processes())
}

fn find(daemon: &Daemon, peer: Peer, wanted: &str) -> Result<Option<RunFile>> {
    let (mut found, named): (Vec<_>, Vec<_>) = live(daemon, peer)
        .filter(|file| file.run.id == wanted || file.run.name == wanted)
        .partition(|file| file.run.id == wanted);
    if found.is_empty() {
        found = named;
    }
    let wanted = guard_text::escape_for_terminal(wanted);
    let ids = Vec::from_iter(found.iter().map(|file| &*file.run.id));
    ensure!(
        ids.len() < 2,
        "{} runs are called {wanted}. Give one's id: {}",
        ids.len(),
        ids.join(", ")
    );
    Ok(found.pop())
}

fn stop(daemon: &Daemon, peer: Peer, wanted: &str) -> Result<LiveRun> {
    let file = find(daemon, peer, wanted)?.with_context(|| guard_protocol::no_such_run(wanted))?;
    // A full disk must not keep a run from being stopped.
    let reason = format!("Stopped by uid {}.", peer.uid);
    let _ = spool::note_kill(
        &file.spool(&daemon.layout),
        &file.run,
        guard_audit::Operation::Stop,
        reason,
    );
    file.kill()?;
    Ok(file.run.clone())
}
