//! A run's own maps, and their places in the pinned maps of all runs.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use aya::maps::{HashOfMaps, Map, MapData};
use aya_obj::generated::bpf_map_type::{
    self, BPF_MAP_TYPE_ARRAY, BPF_MAP_TYPE_PERCPU_ARRAY, BPF_MAP_TYPE_RINGBUF,
};
use guard_common::event;
use guard_common::reads::{self, Reads, Scratch};
use guard_common::table::Table;

use super::programs::{MAPS, READS, RINGS, SCRATCHES, TABLES};

const MMAPABLE: u32 = 1 << 10;

/// A new map on its way into a map of maps.
///
/// The kernel makes such a change at once, and then waits for an RCU grace period, which is only
/// of use to someone who replaces a map. A thread sits that out.
pub struct NewMap {
    map: OwnedFd,
    all: HashOfMaps<MapData, u64>,
    cgroup: u64,
    insertion: JoinHandle<Result<()>>,
}

impl NewMap {
    /// A run's table and ring, and if the kernel is to judge its reads, its rules and its scratch.
    pub fn all(pins: &Path, cgroup: u64, judges_reads: bool) -> Result<Vec<Self>> {
        let ring = if judges_reads { reads::RING_BYTES } else { event::RING_BYTES };
        let shapes = [
            (TABLES, BPF_MAP_TYPE_ARRAY, [4, size_of::<Table>() as u32, 1, MMAPABLE]),
            (RINGS, BPF_MAP_TYPE_RINGBUF, [0, 0, ring as u32, 0]),
            (READS, BPF_MAP_TYPE_ARRAY, [4, size_of::<Reads>() as u32, 1, MMAPABLE]),
            (SCRATCHES, BPF_MAP_TYPE_PERCPU_ARRAY, [4, size_of::<Scratch>() as u32, 1, 0]),
        ];
        let wanted = shapes.into_iter().take(if judges_reads { 4 } else { 2 });
        wanted
            .map(|(name, kind, shape)| Self::insert(&pins.join(name), cgroup, create(kind, shape)?))
            .collect()
    }

    fn insert(pin: &Path, cgroup: u64, map: MapData) -> Result<Self> {
        let (copy, mut all) = (map.fd().as_fd().try_clone_to_owned()?, open(pin)?);
        let insertion = thread::Builder::new().spawn(move || Ok(all.insert(cgroup, &map, 0)?))?;
        Ok(Self { map: copy, all: open(pin)?, cgroup, insertion })
    }

    /// Waits until the kernel programs can find the map.
    pub fn in_place(self) -> Result<OwnedFd> {
        if self.all.get(&self.cgroup, 0).is_err() {
            self.insertion.join().expect("an insertion does not panic")?;
        }
        Ok(self.map)
    }
}

/// Takes out whatever a run that has no process left has in the pinned maps.
pub fn remove(pins: &Path, cgroup: u64) {
    for name in MAPS {
        let _ = open(&pins.join(name)).map(|mut all| all.remove(&cgroup));
    }
}

fn create(kind: bpf_map_type, [key, value, entries, flags]: [u32; 4]) -> Result<MapData> {
    let shape = aya_obj::Map::new_from_params(kind as u32, key, value, entries, flags);
    Ok(MapData::create(shape, "guard_run", None)?)
}

fn open(pin: &Path) -> Result<HashOfMaps<MapData, u64>> {
    Ok(Map::HashOfMaps(MapData::from_pin(pin)?).try_into()?)
}
