//! A real store, a feed and an exporter, against receivers on loopback.

mod otlp;
mod scene;
mod webhooks;
