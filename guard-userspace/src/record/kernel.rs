//! Records the refusals that the kernel programs make themselves.

use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use aya::maps::{Map, MapData, RingBuf};
use guard_audit::{Kind, Process, text};
use guard_common::event::Event;
use guard_common::table::Table;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::{Note, Recorder, builtin};
use crate::sys;

/// A run's ring of events.
pub struct KernelEvents {
    readiness: OwnedFd,
    ring: Mutex<RingBuf<MapData>>,
    table: &'static Table,
}

impl KernelEvents {
    pub fn new(ring: OwnedFd, table: &'static Table) -> anyhow::Result<Self> {
        let readiness = ring.try_clone()?;
        let ring = Mutex::new(Map::RingBuf(MapData::from_fd(ring)?).try_into()?);
        Ok(Self { readiness, ring, table })
    }

    /// Records events as they come, for ever.
    pub fn keep_recording(&self, recorder: &Recorder) -> ! {
        loop {
            let _ = poll(
                &mut [PollFd::new(self.readiness.as_fd(), PollFlags::POLLIN)],
                PollTimeout::NONE,
            );
            self.record(recorder);
        }
    }

    /// Records the events that have come so far.
    pub fn record(&self, recorder: &Recorder) {
        let mut ring = self.ring.lock().unwrap();
        while let Some(event) = ring.next().and_then(|item| sys::table::event(&item)) {
            let name = event.name.split(|byte| *byte == 0).next().unwrap_or_default();
            let process =
                Arc::new(Process { pid: event.pid, program: text(name), argv: Vec::new() });
            let (kind, target, reason) = match event.kind {
                Event::EXEC => (
                    Kind::Exec,
                    name.to_vec(),
                    "The command changed after it was judged, so it was killed before it ran.",
                ),
                _ => (
                    Kind::Connect,
                    SocketAddr::new(event.address.into(), event.port).to_string().into_bytes(),
                    "The kernel's own check of the address rules refused it.",
                ),
            };
            recorder
                .add(&process, Note { kind, verdict: builtin(reason), target, operation: None });
        }
        recorder.lose(self.table.lost.swap(0, Ordering::Relaxed));
    }
}
