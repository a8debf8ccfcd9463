//! The questions that wait, and the answers that hold for always.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Json;
use axum::extract::{Query, State};
use guard_protocol::{Answer, Client, Question, Request};
use serde::Deserialize;

use super::{Console, Shared, blocking};

/// The daemon counts a watcher as present for several times this long.
const LOOK: Duration = Duration::from_millis(200);
const LOOKS_A_REQUEST: usize = 100;

#[derive(Deserialize)]
pub struct Known {
    /// The `state` of the last reply.
    known: Option<String>,
}

/// Waits for a change. Only while a page waits here does the daemon take somebody to be there.
pub async fn watch(
    State(console): Shared,
    Query(Known { known }): Query<Known>,
) -> Json<serde_json::Value> {
    let list = |console: &Console| {
        Ok(Client::ask_all::<Vec<Question>>(
            &console.layout,
            &Request::Questions { is_watching: true },
        )?
        .concat())
    };
    let mut looks = 1..LOOKS_A_REQUEST;
    loop {
        // A run under `sudo` brings its own daemon, so the looking goes on while there is none.
        let listed = blocking(console.clone(), list).await;
        let state = listed
            .as_ref()
            .map_or("cut off".into(), |all| all.iter().map(|it| &*it.id).collect::<String>());
        if known.as_ref() != Some(&state) || looks.next().is_none() {
            let trouble = listed.as_ref().err().map(|it| format!("{it:#}"));
            return Json(
                serde_json::json!({ "state": state, "trouble": trouble, "questions": listed.unwrap_or_default() }),
            );
        }
        tokio::time::sleep(LOOK).await;
    }
}

#[derive(Deserialize)]
pub struct Given {
    answer: Answer,
}

pub fn answer(console: &Console, id: String, Given { answer }: Given) -> Result<Question> {
    let replies: Vec<Option<Question>> =
        Client::ask_all(&console.layout, &Request::Answer { id, answer })?;
    replies.into_iter().flatten().next().context("that question is no longer waiting")
}

pub fn remembered(console: &Console) -> Result<Vec<Question>> {
    Client::any(&console.layout)?.ask(&Request::Remembered)
}

#[derive(Deserialize)]
pub struct Forget {
    id: String,
}

pub fn forget(console: &Console, Forget { id }: Forget) -> Result<Vec<Question>> {
    let count: usize = Client::any(&console.layout)?.ask(&Request::Forget { id: Some(id) })?;
    ensure!(count > 0, "that answer is no longer remembered");
    remembered(console)
}
