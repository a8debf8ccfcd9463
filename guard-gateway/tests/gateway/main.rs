//! A gateway on loopback, between a plain client and a scripted upstream.

mod faults;
mod replies;
mod requests;
mod scene;
mod service;
