//! The routes under `/api/`. A failure is a status of 400 or more, with its cause as plain text.

mod changes;
mod editor;
mod overview;
mod processes;
mod questions;
mod replay;
mod steps;
mod timeline;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use guard_audit::{Decision, Filter, Found};
use guard_protocol::{Client, Layout, LiveRun, Records};
use serde::{Deserialize, Serialize};

/// A policy of the largest size, as JSON.
const MAX_BODY_BYTES: usize = 16 << 20;

/// How long one request reads records before it answers with what it has.
const TURN: Duration = Duration::from_millis(700);

pub struct Console {
    layout: Layout,
    home: PathBuf,
    editor: editor::Editor,
    overview: Mutex<overview::Overview>,
    /// Of the run that was looked at last.
    timeline: Mutex<timeline::Timeline>,
    /// By run, how many of how many paths an undo has dealt with.
    undoing: Mutex<HashMap<String, [usize; 2]>>,
}

impl Console {
    pub fn new(
        layout: Layout,
        home: &std::path::Path,
        policy: Option<&std::path::Path>,
    ) -> Result<Self> {
        let (editor, (overview, timeline, undoing)) =
            (editor::Editor::new(policy, home)?, Default::default());
        Ok(Self { layout, home: home.into(), editor, overview, timeline, undoing })
    }

    fn records(&self) -> Records<'_> {
        Records(&self.layout)
    }

    /// With no daemon, none are known.
    fn live_runs(&self) -> Vec<LiveRun> {
        Client::runs(&self.layout).into_iter().flatten().map(|it| it.0).collect()
    }
}

/// Repeats a step until it says that it was the last, or the turn is over. Returns which.
fn in_a_turn(mut step: impl FnMut() -> Result<bool>) -> Result<bool> {
    let began = Instant::now();
    loop {
        let is_done = step()?;
        if is_done || began.elapsed() > TURN {
            return Ok(is_done);
        }
    }
}

type Shared = State<Arc<Console>>;

pub fn routes() -> Router<Arc<Console>> {
    let run = |read: fn(&Console, &str) -> Result<serde_json::Value>| {
        get(move |it: Shared, Path(id): Path<String>| reply(it, move |console| read(console, &id)))
    };
    Router::new()
        .route(
            "/api/records",
            get(|it: Shared, Query(search)| reply(it, |console| records(console, search))),
        )
        .route(
            "/api/overview",
            get(|it: Shared, Query(span)| reply(it, |console| overview::show(console, span))),
        )
        .route("/api/runs/{id}", run(timeline::show))
        .route("/api/runs/{id}/steps", run(steps::show))
        .route("/api/runs/{id}/progress", run(changes::progress))
        .route(
            "/api/runs/{id}/diff",
            get(|it: Shared, Path(id): Path<String>, Query(of)| {
                reply(it, move |console| changes::diff(console, &id, of))
            }),
        )
        .route(
            "/api/runs/{id}/undo",
            post(|it: Shared, Path(id): Path<String>, Json(what)| {
                reply(it, move |console| changes::undo(console, &id, what))
            }),
        )
        .route("/api/questions", get(questions::watch))
        .route("/api/remembered", get(|it: Shared| reply(it, questions::remembered)))
        .route("/api/remembered/forget", post(with(questions::forget)))
        .route(
            "/api/questions/{id}",
            post(|it: Shared, Path(id), Json(given)| {
                reply(it, move |console| questions::answer(console, id, given))
            }),
        )
        .route(
            "/api/policy",
            get(|it: Shared| reply(it, |console| console.editor.load())).put(with(editor::save)),
        )
        .route("/api/policy/check", post(with(editor::check)))
        .route("/api/policy/rule", post(with(editor::change_rule)))
        .route("/api/policy/explain", post(with(editor::explain)))
        .route("/api/policy/replay", post(with(replay::replay)))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

type Reply = std::pin::Pin<Box<dyn Future<Output = Response> + Send>>;

/// A handler for work that takes a JSON body.
fn with<T: Send + 'static, R: Serialize + Send + 'static>(
    work: fn(&Console, T) -> Result<R>,
) -> impl Fn(Shared, Json<T>) -> Reply + Clone {
    move |console, Json(body)| Box::pin(reply(console, move |it| work(it, body)))
}

async fn blocking<T: Send + 'static>(
    console: Arc<Console>,
    work: impl FnOnce(&Console) -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(move || work(&console)).await?
}

async fn reply<T: Serialize + Send + 'static>(
    State(console): Shared,
    work: impl FnOnce(&Console) -> Result<T> + Send + 'static,
) -> Response {
    blocking(console, work).await.map(Json).map_err(failure).into_response()
}

fn failure(error: anyhow::Error) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, format!("{error:#}"))
}

#[derive(Deserialize)]
struct Search {
    q: Option<String>,
    run: Option<String>,
    rule: Option<String>,
    /// A decision, or `refused` for both `deny` and `kill`.
    decision: Option<String>,
    kind: Option<guard_audit::Kind>,
    since: Option<String>,
    after: Option<u64>,
    before: Option<u64>,
    limit: Option<usize>,
}

fn records(
    console: &Console,
    Search { q, run, rule, decision, kind, since, after, before, limit }: Search,
) -> Result<Found> {
    let since = since.map(|it| guard_audit::parse_since(&it, jiff::Timestamp::now())).transpose();
    let or_stricter = decision.as_deref() == Some("refused");
    let decision = decision.map(|it| if or_stricter { Ok(Decision::Deny) } else { it.parse() });
    let decision = decision.transpose().map_err(|it| anyhow!("{it}"))?;
    let filter = Filter {
        uid: None,
        run,
        decision,
        kind,
        since: since.map_err(|it| anyhow!(it))?,
        is_brief: false,
    };
    let (text, after, limit) = (q.unwrap_or_default(), after.unwrap_or(0), limit.unwrap_or(200));
    ensure!(
        text.len() <= 1000 && !text.contains('\0'),
        "search for plain text of at most 1,000 bytes"
    );
    let mut query = guard_audit::Query { filter, text, or_stricter, rule, after, before, limit };
    let mut first = None;
    let mut all = Found::default();
    in_a_turn(|| {
        let Found { records, newest, before } = console.records().search(&query)?;
        (query.before, query.limit) = (before, query.limit.saturating_sub(records.len()));
        (all.before, all.newest) = (before, *first.get_or_insert(newest));
        all.records.extend(records);
        Ok(before.is_none() || query.limit == 0)
    })?;
    Ok(all)
}
