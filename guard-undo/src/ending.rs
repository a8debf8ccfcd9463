//! The state that a run left, by which later edits are told from its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use rustix::time::ClockId;

use crate::format::{self, FINAL, LOG, Left, Lines, Name};
use crate::meta::{Meta, Time, clock};
use crate::originals::Originals;
use crate::path::split;
use crate::tree::Tree;

/// For how many nanoseconds after its last heartbeat a crashed run may have gone on writing.
const GRACE: i64 = 500_000_000;
const SECOND: i64 = 1_000_000_000;

pub struct Ending {
    pub time: Time,
    /// Nothing was at a path that is missing here. `None` means that nobody knows.
    pub left: HashMap<Vec<u8>, Option<Meta>>,
}

/// Writes down the state of a run that has just ended, and returns how many bytes that took.
pub fn note(folder: &Path, originals: &Originals, workspace: &mut Tree) -> io::Result<u64> {
    let time = clock(ClockId::Realtime);
    let mut newest = (0, 0);
    format::publish(&folder.join(FINAL), |out| {
        out.write_all(&format::line(&time)?)?;
        originals.survey(workspace, |path, meta| {
            newest = newest.max(meta.mtime.min(time));
            out.write_all(&format::line(&Left(Name(path.to_vec()), Some(meta)))?)
        })
    })?;
    // Times on files move in ticks. An edit within the tick of the run's last one would not show.
    for _ in 0..10 {
        if clock(ClockId::RealtimeCoarse) > newest {
            break;
        }
        sleep(Duration::from_millis(1));
    }
    Ok(folder.join(FINAL).metadata()?.len())
}

impl Ending {
    pub fn read(folder: &Path) -> io::Result<Option<Ending>> {
        let Some(mut lines) = Lines::open(&folder.join(FINAL))? else { return Ok(None) };
        let Some(time) = lines.read()? else { return Ok(None) };
        let mut left = HashMap::new();
        while let Some(Left(Name(path), meta)) = lines.read()? {
            left.insert(path, meta);
        }
        Ok(Some(Ending { time, left }))
    }

    /// Works the state out from the last heartbeat, for a run that has not noted it.
    pub fn infer(folder: &Path, now: &BTreeMap<Vec<u8>, Meta>) -> io::Result<Ending> {
        let log = folder.join(LOG).metadata()?;
        let nanos = log.mtime_nsec() + GRACE;
        let time = (log.mtime() + nanos / SECOND, nanos % SECOND);
        let mut arrived = HashSet::new();
        let mut left = HashMap::new();
        for (path, meta) in now {
            // Adding to a folder sets both its times, and is no edit of the folder itself.
            let only_entries = meta.is_folder() && meta.ctime == meta.mtime && meta.inode.1 <= time;
            let later = meta.ctime > time && !only_entries || arrived.contains(split(path).0);
            if later && meta.is_folder() && !path.is_empty() {
                arrived.insert(&path[..]);
            }
            left.insert(path.clone(), (!later).then(|| meta.clone()));
        }
        Ok(Ending { time, left })
    }

    /// Writes down an inferred state, before undo's own changes blur it.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        format::publish(&folder.join(FINAL), |out| {
            out.write_all(&format::line(&self.time)?)?;
            self.left.iter().try_for_each(|(path, meta)| {
                out.write_all(&format::line(&Left(Name(path.clone()), meta.clone()))?)
            })
        })
    }
}
