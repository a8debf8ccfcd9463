//! The body of a reply, and the work that lasts as long as it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use tokio::sync::mpsc::Receiver;
use tokio::task::AbortHandle;
use tokio::time::{Instant, Sleep};

use crate::judge::Status;

/// A piece of a body. An error breaks the connection, where there is no better way to tell of one.
pub type Piece = std::io::Result<Bytes>;

/// Ends a request's work, and withdraws its question, when the client has gone.
pub struct Tether(pub AbortHandle, pub Arc<Status>);

impl Drop for Tether {
    fn drop(&mut self) {
        self.1.is_abandoned.store(true, Relaxed);
        self.0.abort();
    }
}

pub enum Body {
    Whole(Option<Bytes>),
    Flowing(Box<Flow>),
}

pub struct Flow {
    pieces: Receiver<Piece>,
    /// What is sent after a silence, if anything.
    ping: &'static [u8],
    period: Duration,
    due: Pin<Box<Sleep>>,
    _work: Tether,
}

impl Body {
    pub fn whole(bytes: impl Into<Bytes>) -> Self {
        Self::Whole(Some(bytes.into()))
    }

    pub fn flowing(
        pieces: Receiver<Piece>,
        ping: &'static [u8],
        period: Duration,
        work: Tether,
    ) -> Self {
        let due = Box::pin(tokio::time::sleep(period));
        Self::Flowing(Flow { pieces, ping, period, due, _work: work }.into())
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = std::io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<std::io::Result<Frame<Bytes>>>> {
        let flow = match self.get_mut() {
            Self::Whole(bytes) => return Poll::Ready(bytes.take().map(|it| Ok(Frame::data(it)))),
            Self::Flowing(flow) => flow,
        };
        let piece = match flow.pieces.poll_recv(context) {
            Poll::Ready(piece) => piece,
            Poll::Pending if flow.ping.is_empty() => return Poll::Pending,
            Poll::Pending => {
                ready!(flow.due.as_mut().poll(context));
                Some(Ok(flow.ping.into()))
            }
        };
        flow.due.as_mut().reset(Instant::now() + flow.period);
        Poll::Ready(piece.map(|it| it.map(Frame::data)))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64),
            Self::Flowing(_) => SizeHint::default(),
        }
    }
}
