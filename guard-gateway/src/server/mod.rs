//! Listens, and hands each request to an exchange.

mod body;
mod budget;
mod encoding;
mod exchange;
mod jwt;
mod metrics;
mod upstream;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;

use self::body::Body;
use self::budget::Budget;
pub use self::jwt::Jwt;
use self::metrics::Metrics;
pub use self::upstream::{Inflow, Remote, Upstream};
use crate::judge::Shared;
use crate::{Host, Rails};

/// The tools of common agents that write what they are given into a local file.
const FILE_TOOLS: &str = "write edit multiedit notebookedit apply_patch write_file edit_file \
    create_file write_to_file replace replace_in_file str_replace str_replace_editor str_replace_based_edit_tool";
/// How long a client may take over its headers, or pause in its body.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a stop waits for requests. Kubernetes gives thirty seconds.
const GRACE: Duration = Duration::from_secs(25);

/// How a gateway is set up.
#[derive(Clone)]
pub struct Settings {
    /// The most bytes in a body, once decoded.
    pub max_body: usize,
    /// The most bytes that all bodies together may take.
    pub max_memory: usize,
    /// How long the upstream may be silent.
    pub timeout: Duration,
    /// How long a client is left in silence, or waits for memory.
    pub keep_alive: Duration,
    /// More tools that only write local files.
    pub file_tools: Vec<String>,
    /// What tells who a client is. With this, a request with no valid token is refused.
    pub jwt: Option<Arc<Jwt>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_body: 64 << 20,
            max_memory: 512 << 20,
            timeout: Duration::from_secs(600),
            keep_alive: Duration::from_secs(10),
            file_tools: Vec::new(),
            jwt: None,
        }
    }
}

/// A proxy that applies rails.
pub struct Gateway {
    settings: Settings,
    budget: Budget,
    rails: Arc<Rails>,
    shared: Arc<Shared>,
    metrics: Arc<Metrics>,
}

impl Gateway {
    /// One with these rails.
    pub fn new(settings: Settings, rails: Arc<Rails>, host: Arc<dyn Host>) -> Self {
        let metrics = Arc::new(Metrics::new(host));
        let file_tools = FILE_TOOLS
            .split_whitespace()
            .map(String::from)
            .chain(settings.file_tools.clone())
            .collect();
        let shared = Shared {
            host: metrics.clone(),
            file_tools,
            history: Default::default(),
            authored: Default::default(),
            answers: Default::default(),
        }
        .into();
        let budget = Budget::new(settings.max_memory, settings.max_body, settings.keep_alive);
        Self { budget, settings, rails, shared, metrics }
    }

    /// Answers one request. It needs a runtime with several threads.
    pub async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        upstream: impl Upstream,
    ) -> Response<impl hyper::body::Body<Data = Bytes, Error = io::Error> + Send> {
        exchange::serve(self, request, upstream).await
    }

    async fn route(self: Arc<Self>, request: Request<Incoming>, remote: Remote) -> Response<Body> {
        let (kind, text) = match request.uri().path() {
            "/healthz" => ("text/plain", "ok\n".into()),
            "/metrics" => (metrics::MEDIA_TYPE, self.metrics.render().unwrap_or_default()),
            _ => return exchange::serve(self, request, remote).await,
        };
        let mut reply = Response::new(Body::whole(text));
        reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        reply
    }

    /// Serves until `stop`, and then lets requests finish. It needs a runtime with several threads.
    pub async fn serve(
        self,
        listener: std::net::TcpListener,
        remote: Remote,
        stop: impl Future<Output = ()>,
    ) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let (listener, this) = (TcpListener::from_std(listener)?, Arc::new(self));
        let (connections, mut stop) = (GracefulShutdown::new(), std::pin::pin!(stop));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(CLIENT_TIMEOUT);
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                () = &mut stop => break,
            };
            let Ok((stream, _)) = accepted else {
                // Most likely there is no descriptor left.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let (_, this, remote) = (stream.set_nodelay(true), this.clone(), remote.clone());
            let service = service_fn(move |request| {
                let reply = this.clone().route(request, remote.clone());
                async move { Ok::<_, Infallible>(reply.await) }
            });
            tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service)));
        }
        drop(listener);
        let _ = tokio::time::timeout(GRACE, connections.shutdown()).await;
        Ok(())
    }
}
