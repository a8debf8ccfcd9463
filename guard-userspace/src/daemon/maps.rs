//! A run's own two maps, and their places in the pinned maps of all runs.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use anyhow::Result;
use aya::maps::{HashOfMaps, Map, MapData};
use aya_obj::generated::bpf_map_type::{BPF_MAP_TYPE_ARRAY, BPF_MAP_TYPE_RINGBUF};
use guard_common::event::RING_BYTES;
use guard_common::table::Table;

use super::programs::{RINGS, TABLES};

const MMAPABLE: u32 = 1 << 10;

/// Makes a run's table. Like any change to a map of maps, this waits for an RCU grace period.
pub fn add_table(pins: &Path, cgroup: u64) -> Result<OwnedFd> {
    let size = size_of::<Table>() as u32;
    let shape = aya_obj::Map::new_from_params(BPF_MAP_TYPE_ARRAY as u32, 4, size, 1, MMAPABLE);
    add(&pins.join(TABLES), cgroup, &MapData::create(shape, "guard_table", None)?)
}

/// Makes a run's ring of events.
pub fn add_ring(pins: &Path, cgroup: u64) -> Result<OwnedFd> {
    let shape =
        aya_obj::Map::new_from_params(BPF_MAP_TYPE_RINGBUF as u32, 0, 0, RING_BYTES as u32, 0);
    add(&pins.join(RINGS), cgroup, &MapData::create(shape, "guard_ring", None)?)
}

/// Takes out whatever a run that has no process left has in the pinned maps.
pub fn remove(pins: &Path, cgroup: u64) {
    for name in [TABLES, RINGS] {
        let _ = open(&pins.join(name)).map(|mut all| all.remove(&cgroup));
    }
}

fn add(pin: &Path, cgroup: u64, map: &MapData) -> Result<OwnedFd> {
    open(pin)?.insert(cgroup, map, 0)?;
    Ok(map.fd().as_fd().try_clone_to_owned()?)
}

fn open(pin: &Path) -> Result<HashOfMaps<MapData, u64>> {
    Ok(Map::HashOfMaps(MapData::from_pin(pin)?).try_into()?)
}
