//! Puts placeholders back in the place of real values, in a reply.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Bytes, BytesMut};
use hyper::HeaderMap;
use hyper::body::{Body, Frame, Incoming};
use hyper::header::HeaderValue;
use memchr::memmem::Finder;

/// A shorter value would turn up by chance.
const SHORTEST: usize = 8;

/// Each real value with its placeholder, which is as long. So a reply's length stays true.
#[derive(Clone, Default)]
pub struct Swaps {
    pairs: Vec<(Finder<'static>, Vec<u8>)>,
    /// The end of what has come so far, which could be the start of a real value.
    held: Vec<u8>,
}

impl Swaps {
    /// As it is, as a URL or JSON escapes it, and in base64, where it can start at any byte.
    pub fn add_in_every_form(&mut self, real: &str, placeholder: &str) {
        self.add(real, placeholder);
        let json = serde_json::Value::from(real).to_string();
        let json = &json[1..json.len() - 1];
        let in_url = String::from_iter(url::form_urlencoded::byte_serialize(real.as_bytes()));
        [json, &json.replace('/', "\\/"), &in_url]
            .into_iter()
            .for_each(|it| self.add(it, placeholder));
        for start in 0..3 {
            let whole_groups = |text: &str| {
                let rest = text.as_bytes().get(start..).unwrap_or_default();
                BASE64_STANDARD.encode(rest.as_chunks::<3>().0.as_flattened())
            };
            self.add(&whole_groups(real), &whole_groups(placeholder));
        }
    }

    /// A placeholder of another length is cut or repeated.
    pub fn add(&mut self, real: &str, placeholder: &str) {
        if real.len() < SHORTEST
            || real == placeholder
            || self.pairs.iter().any(|it| it.0.needle() == real.as_bytes())
        {
            return;
        }
        let placeholder =
            placeholder.bytes().filter(u8::is_ascii_graphic).chain([b'0']).cycle().take(real.len());
        self.pairs.push((Finder::new(real).into_owned(), placeholder.collect()));
        // Swapping a part first would leave the rest of the whole as it is.
        self.pairs.sort_by_key(|it| std::cmp::Reverse(it.1.len()));
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    fn apply(&self, bytes: Bytes) -> Bytes {
        self.pairs.iter().fold(bytes, |bytes, (real, placeholder)| {
            let places = Vec::from_iter(real.find_iter(&bytes));
            if places.is_empty() {
                return bytes;
            }
            let mut own = BytesMut::from(bytes);
            for at in places {
                own[at..][..placeholder.len()].copy_from_slice(placeholder);
            }
            own.freeze()
        })
    }

    pub fn in_headers(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut().filter(|_| !self.is_empty()) {
            let swapped = self.apply(Bytes::copy_from_slice(value.as_bytes()));
            *value = HeaderValue::from_maybe_shared(swapped).expect("a placeholder is plain text");
        }
    }

    /// Takes the next piece of a stream, and gives all that is settled.
    pub fn push(&mut self, piece: Bytes) -> Bytes {
        let joined = match self.held.is_empty() {
            true => piece,
            false => [&self.held[..], &piece].concat().into(),
        };
        let mut bytes = self.apply(joined);
        // What is held must not depend on the value, or a pause would tell of a right guess.
        let open = |(real, _): &(Finder, _)| {
            let is_token = real.needle().iter().all(is_in_token);
            let could_be =
                |byte: &&u8| if is_token { is_in_token(byte) } else { !byte.is_ascii_control() };
            bytes.iter().rev().take(real.needle().len() - 1).take_while(could_be).count()
        };
        let settled = bytes.len() - self.pairs.iter().map(open).max().unwrap_or(0);
        self.held = bytes.split_off(settled).into();
        bytes
    }

    /// Gives the rest, once the stream has ended.
    pub fn finish(&mut self) -> Bytes {
        std::mem::take(&mut self.held).into()
    }
}

fn is_in_token(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~+/=".contains(byte)
}

/// A reply's body, as the run gets it.
pub struct Swapped {
    body: Incoming,
    swaps: Swaps,
    /// What follows the last of the data: trailers, or nothing.
    ending: Option<Option<Frame<Bytes>>>,
}

impl Swapped {
    pub fn new(body: Incoming, swaps: Swaps) -> Self {
        Self { body, swaps, ending: None }
    }
}

impl Body for Swapped {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { body, swaps, ending } = self.get_mut();
        if let Some(ending) = ending {
            return Poll::Ready(ending.take().map(Ok));
        }
        let data =
            match ready!(Pin::new(body).poll_frame(context)).transpose()?.map(Frame::into_data) {
                Some(Ok(data)) => swaps.push(data),
                other => {
                    let mut trailers = other.and_then(Result::err);
                    trailers
                        .iter_mut()
                        .filter_map(Frame::trailers_mut)
                        .for_each(|it| swaps.in_headers(it));
                    *ending = Some(trailers);
                    swaps.finish()
                }
            };
        Poll::Ready(Some(Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
            && self.swaps.held.is_empty()
            && !matches!(self.ending, Some(Some(_)))
    }
}

#[cfg(test)]
#[test]
fn a_value_is_swapped_however_the_stream_is_cut() {
    let text = b"real-real-value, real-value and real-val";
    for size in 1..=text.len() {
        let mut swaps = Swaps::default();
        swaps.add("real-value", "0123456789");
        let mut out =
            Vec::from_iter(text.chunks(size).flat_map(|it| swaps.push(Bytes::from_static(it))));
        out.extend(swaps.finish());
        assert_eq!(out, b"real-0123456789, 0123456789 and real-val");
    }
}
