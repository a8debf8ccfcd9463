//! One request, from its arrival to the end of its reply.
//!
//! The work is a task of its own, so that the client can be kept alive while a rail blocks it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use guard_rail::json::MAX_TREE;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, UPGRADE};
use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::body::{Body, Piece, Tether};
use super::budget::charged;
use super::encoding::{self, Encoding};
use super::{CLIENT_TIMEOUT, Gateway, Inflow, Upstream, upstream};
use crate::judge::{Judge, Status};
use crate::protocol::{Problem, Protocol};
use crate::request::Wish;
use crate::{reply, request};

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";
/// More than this is judged where it holds up no other request.
const QUICK_BYTES: usize = 2 << 20;

/// A reply's head, with its body if that is whole. Else the body follows in pieces.
type Head = Response<Option<Bytes>>;

fn head(status: StatusCode, kind: &'static str, body: Option<Bytes>) -> Head {
    let mut head = Response::new(body);
    *head.status_mut() = status;
    head.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    head
}

fn has_type(headers: &HeaderMap, part: &str) -> bool {
    headers
        .get(CONTENT_TYPE)
        .and_then(|it| it.to_str().ok())
        .is_some_and(|it| it.to_ascii_lowercase().contains(part))
}

async fn chunk(body: &mut Inflow) -> Result<Option<Bytes>, Problem> {
    Ok(body.frame().await.transpose()?.map(|it| it.into_data().unwrap_or_default()))
}

fn blocking<T>(may_take_long: bool, work: impl FnOnce() -> T) -> T {
    if may_take_long { tokio::task::block_in_place(work) } else { work() }
}

/// Has a resumed stream of Responses sent from its start, since a text can only be judged from
/// there. Returns the number of the last event that the client has.
fn restart(uri: &mut Uri) -> Option<u64> {
    let pairs = || uri.query().unwrap_or_default().split('&');
    let seen = pairs().find_map(|it| it.strip_prefix("starting_after=")?.parse().ok())?;
    let kept: Vec<_> = pairs().filter(|it| !it.starts_with("starting_after=")).collect();
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = Some(format!("{}?{}", uri.path(), kept.join("&")).parse().ok()?);
    *uri = Uri::from_parts(parts).ok().filter(|_| uri.path().contains("/responses/"))?;
    Some(seen)
}

pub async fn serve(
    gateway: Arc<Gateway>,
    request: Request<Incoming>,
    upstream: impl Upstream,
) -> Response<Body> {
    let protocol = if request.method() == Method::POST {
        Protocol::of(request.uri().path())
    } else {
        Protocol::Other
    };
    let (began, period) = (Instant::now(), gateway.settings.keep_alive);
    let ((first, mut arrived), (pieces, flow)) = (oneshot::channel(), mpsc::channel(4));
    let (status, wish) = (Arc::<Status>::default(), Arc::<OnceLock<Wish>>::default());
    let exchange = Exchange {
        gateway: gateway.clone(),
        protocol,
        status: status.clone(),
        wish: wish.clone(),
        first: Some(first),
        pieces,
    };
    let work = Tether(tokio::spawn(exchange.run(request, upstream)).abort_handle(), status.clone());
    let head = loop {
        match tokio::time::timeout(period, &mut arrived).await {
            Ok(Ok(head)) => break head,
            Ok(Err(_)) => break head(StatusCode::INTERNAL_SERVER_ERROR, JSON, Some("{}".into())),
            // Only for a question, since an error can no longer have its own status after this.
            Err(_) if status.has_asked.load(Relaxed) => {
                arrived.close();
                let kind = if wish.get().is_some_and(|it| it.is_stream) { EVENTS } else { JSON };
                break arrived.try_recv().unwrap_or_else(|_| {
                    let mut early = head(StatusCode::OK, kind, None);
                    early.extensions_mut().insert(Early);
                    early
                });
            }
            Err(_) => {}
        }
    };
    gateway.metrics.count(protocol, head.status(), began.elapsed());
    let ping: &[u8] = match has_type(head.headers(), EVENTS) {
        true if head.status().is_success() => protocol.ping(),
        _ if head.extensions().get::<Early>().is_some() => b"\n",
        _ => b"",
    };
    head.map(|body| body.map_or_else(|| Body::flowing(flow, ping, period, work), Body::whole))
}

/// Marks a head that was sent before the reply was known.
#[derive(Clone)]
struct Early;

struct Exchange {
    gateway: Arc<Gateway>,
    protocol: Protocol,
    status: Arc<Status>,
    wish: Arc<OnceLock<Wish>>,
    first: Option<oneshot::Sender<Head>>,
    pieces: mpsc::Sender<Piece>,
}

impl Exchange {
    async fn run(mut self, request: Request<Incoming>, upstream: impl Upstream) {
        if let Err(problem) = self.forward(request, upstream).await {
            self.start(head(problem.0, JSON, Some(problem.body(self.protocol).to_string().into())))
                .await;
        }
    }

    /// Sends the head. If one has gone already, a whole body still follows it.
    async fn start(&mut self, head: Head) {
        let late = match self.first.take() {
            Some(first) => first.send(head).err(),
            None => Some(head),
        };
        let Some((head, Some(mut body))) = late.map(Response::into_parts) else { return };
        if !head.status.is_success() && self.wish.get().is_some_and(|it| it.is_stream) {
            let told =
                serde_json::from_slice(&body).ok().filter(|it: &Value| it["error"].is_object());
            let (told, mut event) = (
                told.unwrap_or_else(|| Problem::upstream(head.status).body(self.protocol)),
                Vec::new(),
            );
            self.protocol.write_error(&mut event, &told);
            body = event.into();
        }
        let _ = self.pieces.send(Ok(body)).await;
        // So that no client takes an error for the model's reply.
        if !head.status.is_success() && !self.wish.get().is_some_and(|it| it.is_stream) {
            let _ = self.pieces.send(Err(std::io::ErrorKind::ConnectionAborted.into())).await;
        }
    }

    async fn forward(
        &mut self,
        request: Request<Incoming>,
        upstream: impl Upstream,
    ) -> Result<(), Problem> {
        let (gateway, (mut parts, body)) = (self.gateway.clone(), request.into_parts());
        let limit = gateway.settings.max_body;
        let mut context = gateway
            .settings
            .jwt
            .as_ref()
            .map(|it| it.verify(&mut parts.headers))
            .transpose()?
            .unwrap_or_default();
        if parts.headers.get_all(UPGRADE).iter().any(|it| it != "h2c")
            || parts.method == Method::CONNECT
        {
            return Err(Problem(
                StatusCode::UPGRADE_REQUIRED,
                "a WebSocket cannot be read: use plain HTTP".into(),
            ));
        }
        let sent = encoding::read(body, limit, CLIENT_TIMEOUT, &gateway.budget).await?;
        let encoding = Encoding::of(&parts.headers)?;
        let length = blocking(encoding != Encoding::Plain, || encoding.measure(&sent, limit))?;
        let share = gateway.budget.for_text(length).await?;
        context.path = Some(parts.uri.path().into());
        let mut judge = Judge::new(
            gateway.rails.chain(&context.user),
            context,
            gateway.shared.clone(),
            self.status.clone(),
        );
        let is_json = self.protocol != Protocol::Other
            || (has_type(&parts.headers, JSON) && !sent.is_empty());
        let judged = blocking(judge.may_wait() || length > QUICK_BYTES, || {
            request::judge(&mut judge, &encoding.decode(&sent, length)?, is_json, |it| {
                _ = self.wish.set(self.protocol.complete(it, &parts.uri))
            })
        })?;
        let wish = self.wish.get().cloned().unwrap_or_default();
        let is_stream = wish.is_stream;
        let body = match judged {
            Ok(None) => {
                drop(share);
                sent
            }
            Ok(Some(changed)) => {
                parts.headers.remove(CONTENT_ENCODING);
                drop(sent);
                charged(changed.into(), Some(share))
            }
            Err(refusal) => {
                let text = refusal.to_string();
                let problem =
                    || Problem(StatusCode::BAD_REQUEST, text.trim_start_matches("guard: ").into());
                let body = self.protocol.saying(&text, &wish).ok_or_else(problem)?;
                self.start(head(
                    StatusCode::OK,
                    if is_stream { EVENTS } else { JSON },
                    Some(body.into()),
                ))
                .await;
                return Ok(());
            }
        };
        let seen = restart(&mut parts.uri);
        upstream::remove_hops(&mut parts.headers);
        parts.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let reply = upstream.send(parts, body).await?;
        self.relay(judge, reply, is_stream, seen).await
    }

    async fn relay(
        &mut self,
        judge: Judge,
        reply: Response<Inflow>,
        is_stream: bool,
        seen: Option<u64>,
    ) -> Result<(), Problem> {
        let (mut head, limit) = (Head::new(None), self.gateway.settings.max_body);
        let (parts, mut reply) = reply.into_parts();
        (*head.status_mut(), *head.headers_mut()) = (parts.status, parts.headers);
        upstream::remove_hops(head.headers_mut());
        if head.status().is_redirection() && head.headers().contains_key("location") {
            // The client would send its request there, unread.
            return Err(Problem::upstream(
                "answered with a redirection: give the gateway its new address",
            ));
        }
        let (is_good, is_json) = (head.status().is_success(), has_type(head.headers(), "json"));
        let unreadable = |problem: Problem| match problem.0.is_server_error() {
            true => problem,
            false => Problem::upstream(format_args!("sent what cannot be read: {}", problem.1)),
        };
        let encoding = Encoding::of(head.headers()).map_err(unreadable);
        if is_good && (has_type(head.headers(), EVENTS) || (is_stream && !is_json)) {
            if encoding? != Encoding::Plain {
                return Err(Problem::upstream("compressed a stream, though it was asked not to"));
            }
            head.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(EVENTS));
            self.start(head).await;
            self.stream(reply::Stream::new(judge, limit, seen), reply).await;
            return Ok(());
        } else if is_good && !is_json && self.protocol == Protocol::Other
            || has_type(head.headers(), "jsonl")
        {
            self.start(head).await;
            while let Some(piece) = chunk(&mut reply).await.transpose()
                && self.pieces.send(piece.map_err(|it| std::io::Error::other(it.1))).await.is_ok()
            {
            }
            return Ok(());
        }
        let (budget, timeout) = (&self.gateway.budget, self.gateway.settings.timeout);
        let mut body = encoding::read(reply, limit, timeout, budget).await.map_err(unreadable)?;
        if is_good && !body.is_empty() {
            let encoding = encoding?;
            let length = encoding.measure(&body, limit).map_err(unreadable)?;
            let mut share = budget.for_text(length).await?;
            let plain = encoding.decode(&body, length).map_err(unreadable)?;
            let json =
                reply::parse(&plain).ok_or_else(|| Problem::upstream("sent malformed JSON"))?;
            if json.root().size() > MAX_TREE && reply::needs_tree(json.root()) {
                drop(share);
                share = budget.for_tree(length, json.root().size()).await?;
            }
            let is_slow = judge.may_wait() || length > QUICK_BYTES;
            if let Some(changed) = blocking(is_slow, || reply::judge(judge, json.root()))? {
                head.headers_mut().remove(CONTENT_ENCODING);
                body = charged(changed.into(), Some(share));
            }
        }
        self.start(head.map(|_| Some(body))).await;
        Ok(())
    }

    async fn stream(&self, mut stream: reply::Stream, mut reply: Inflow) {
        let may_wait = stream.common.judge.may_wait();
        loop {
            let (chunk, mut out) = (chunk(&mut reply).await, Vec::new());
            let goes_on = blocking(may_wait, || match chunk? {
                Some(bytes) => stream.push(&bytes, &mut out).map(|()| true),
                None => stream.finish(self.protocol, &mut out).map(|()| false),
            });
            if let Err(problem) = &goes_on {
                self.protocol.write_error(&mut out, &problem.body(self.protocol));
            }
            if (!out.is_empty() && self.pieces.send(Ok(out.into())).await.is_err())
                || !goes_on.unwrap_or(false)
            {
                return;
            }
        }
    }
}
