//! Drives a journal as the supervisor does, in temporary folders and without capabilities.

mod cases;
mod random;
mod scale;
mod scene;
mod store;
