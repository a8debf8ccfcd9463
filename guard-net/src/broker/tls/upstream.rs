//! The host's side of a connection whose TLS is ended.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::client::conn::{http1, http2};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio_rustls::TlsConnector;

use super::exchange::Exchange;
use super::{HANDSHAKE, HTTP1, HTTP2, MAX_HEAD_BYTES};
use crate::Interception;

/// With more than hyper's own 100, each reply's head takes an allocation.
const MAX_HEADERS: usize = 256;

/// A request's body, of which nothing goes on once its connection is no longer allowed.
pub struct Upload(Either<Incoming, Full<Bytes>>, Arc<Exchange>);

impl Upload {
    pub fn new(body: Either<Incoming, Full<Bytes>>, exchange: Arc<Exchange>) -> Self {
        Self(body, exchange)
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = anyhow::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.0).poll_frame(context))
            .transpose()
            .map_err(|it| anyhow::anyhow!(it))?;
        self.1.link.check_again()?;
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

pub enum Upstream {
    Http1(Mutex<http1::SendRequest<Upload>>),
    Http2(http2::SendRequest<Upload>),
    /// Each request is told why.
    Failed(String),
}

impl Upstream {
    /// `tls` has the host, whose certificate is checked, and the protocols to offer it. The task
    /// ends when the connection does.
    pub async fn connect(
        tls: Option<(&Interception, &str, Vec<Vec<u8>>)>,
        far: TcpStream,
    ) -> Result<(Self, JoinHandle<hyper::Result<()>>)> {
        let _ = far.set_nodelay(true);
        let Some((interception, host, protocols)) = tls else {
            return Self::greet(far, false).await;
        };
        let connector = TlsConnector::from(interception.roots.client(protocols)?);
        let shaking = connector.connect(host.to_owned().try_into()?, far);
        let far = tokio::time::timeout(HANDSHAKE, shaking).await??;
        let is_http2 = far.get_ref().1.alpn_protocol() == Some(HTTP2);
        Self::greet(far, is_http2).await
    }

    async fn greet(
        far: impl AsyncRead + AsyncWrite + Send + 'static,
        is_http2: bool,
    ) -> Result<(Self, JoinHandle<hyper::Result<()>>)> {
        let (inlet, outlet) = tokio::io::split(far);
        let far = TokioIo::new(tokio::io::join(AbruptEnd(inlet), outlet));
        Ok(if is_http2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.adaptive_window(true).max_header_list_size(MAX_HEAD_BYTES);
            let (sender, connection) = builder.handshake(far).await?;
            (Self::Http2(sender), tokio::spawn(connection))
        } else {
            let mut builder = http1::Builder::new();
            builder.preserve_header_case(true).max_headers(MAX_HEADERS);
            builder.allow_obsolete_multiline_headers_in_responses(true);
            let (sender, connection) = builder.handshake(far).await?;
            (Self::Http1(sender.into()), tokio::spawn(connection.with_upgrades()))
        })
    }

    /// The protocol that it spoke, if the host has hung up.
    pub async fn closed(&self) -> Option<&'static [u8]> {
        match self {
            Self::Http1(sender) => sender.lock().await.is_closed().then_some(HTTP1),
            Self::Http2(sender) => sender.is_closed().then_some(HTTP2),
            Self::Failed(_) => None,
        }
    }

    pub async fn send(&self, request: Request<Upload>) -> Result<Response<Incoming>> {
        match self {
            Self::Http1(sender) => {
                let mut sender = sender.lock().await;
                sender.ready().await?;
                Ok(sender.send_request(request).await?)
            }
            Self::Http2(sender) => Ok(sender.clone().send_request(request).await?),
            Self::Failed(why) => anyhow::bail!("{why}"),
        }
    }
}

/// Many servers hang up without ending their TLS, and clients take that for the end. A body that
/// has a length and is cut short is still an error.
struct AbruptEnd<R>(R);

impl<R: AsyncRead + Unpin> AsyncRead for AbruptEnd<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.0).poll_read(context, buffer) {
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Poll::Ready(Ok(()))
            }
            other => other,
        }
    }
}
