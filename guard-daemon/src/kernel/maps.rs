//! A run's own maps, and their places in the pinned maps of all runs.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::thread::{
    JoinHandle, {self},
};
use std::time::Duration;

use anyhow::Result;
use aya::maps::{HashOfMaps, Map, MapData};
use aya_obj::generated::bpf_map_type::{
    BPF_MAP_TYPE_ARRAY, BPF_MAP_TYPE_RINGBUF, {self},
};
use guard_common::event;
use guard_common::reads::{
    Reads, {self},
};
use guard_common::table::Table;

use super::programs::{MAPS, READS, RINGS, TABLES};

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

pub struct RunMaps<M> {
    pub table: M,
    pub ring: M,
    /// If the kernel is to judge its reads, its rules.
    pub reads: Option<M>,
}

impl RunMaps<NewMap> {
    pub fn new(pins: &Path, cgroup: u64, judges_reads: bool) -> Result<Self> {
        let new =
            |name, kind, shape| NewMap::insert(&pins.join(name), cgroup, create(kind, shape)?);
        let array =
            |name, size: usize| new(name, BPF_MAP_TYPE_ARRAY, [4, size as u32, 1, MMAPABLE]);
        let ring = if judges_reads { reads::RING_BYTES } else { event::RING_BYTES };
        let reads = || array(READS, size_of::<Reads>());
        Ok(Self {
            table: array(TABLES, size_of::<Table>())?,
            ring: new(RINGS, BPF_MAP_TYPE_RINGBUF, [0, 0, ring as u32, 0])?,
            reads: judges_reads.then(reads).transpose()?,
        })
    }

    /// Waits until the kernel programs can find them.
    pub fn in_place(self) -> Result<RunMaps<OwnedFd>> {
        let reads = self.reads.map(NewMap::in_place).transpose()?;
        Ok(RunMaps { table: self.table.in_place()?, ring: self.ring.in_place()?, reads })
    }
}

impl NewMap {
    fn insert(pin: &Path, cgroup: u64, map: MapData) -> Result<Self> {
        let (copy, mut all) = (map.fd().as_fd().try_clone_to_owned()?, open(pin)?);
        let insertion = thread::Builder::new().spawn(move || Ok(all.insert(cgroup, &map, 0)?))?;
        Ok(Self { map: copy, all: open(pin)?, cgroup, insertion })
    }

    fn in_place(self) -> Result<OwnedFd> {
        while self.all.get(&self.cgroup, 0).is_err() {
            if self.insertion.is_finished() {
                self.insertion.join().expect("an insertion does not panic")?;
                break;
            }
            thread::sleep(Duration::from_micros(50));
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
