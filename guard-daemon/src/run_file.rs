//! What the daemons keep on disk about a run, until its records are stored and its cgroup is gone.
//!
//! The daemon that looks after a run holds a lock on its file. Any other may adopt one that is
//! not locked.

use std::fs::{
    File, {self},
};
use std::io::{
    Write, {self},
};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use guard_protocol::{Layout, LiveRun, SPOOL_RESERVE};
use guard_sys::cgroup::Cgroup;
use guard_sys::files::reserve;
use guard_sys::process::PidFd;
use guard_sys::procfs;
use guard_sys::tag::Tag;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct RunFile {
    format: u32,
    #[serde(flatten)]
    pub run: LiveRun,
    /// With the pid, these tell the supervisor from every other process.
    boot: String,
    supervisor_start: Option<u64>,
    /// A standalone run has a [`Tag`] instead.
    #[serde(flatten)]
    pub kernel: Option<InKernel>,
}

/// What the kernel has of a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct InKernel {
    pub cgroup: Cgroup,
    pub cgroup_id: u64,
    /// The generation of programs that the run is under.
    pub pins: PathBuf,
}

fn boot() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

/// Fails if the disk could not take a run's files.
pub fn check_room(layout: &Layout) -> anyhow::Result<()> {
    let tried = tempfile::tempfile_in(layout.runs()).and_then(|it| reserve(&it, 2 * SPOOL_RESERVE));
    tried.map_err(|it| {
        anyhow::anyhow!("cannot keep a run's records in {}: {it}", layout.state.display())
    })
}

impl RunFile {
    pub fn new(run: LiveRun, kernel: Option<InKernel>) -> Self {
        let supervisor_start = procfs::start_time(run.pid);
        Self { format: FORMAT, run, boot: boot(), supervisor_start, kernel }
    }

    pub fn has_processes(&self) -> bool {
        match &self.kernel {
            Some(kernel) => kernel.cgroup.has_processes(),
            None => Tag::of_run(&self.run.id).processes().next().is_some(),
        }
    }

    pub fn kill(&self) -> io::Result<()> {
        let Some(kernel) = &self.kernel else {
            Tag::of_run(&self.run.id).kill();
            return Ok(());
        };
        kernel.cgroup.kill()
    }

    /// Removes its maps, links and cgroup, which must be empty.
    pub fn remove_from_kernel(&self) {
        // After a reboot its cgroup's id may be another run's.
        if let Some(kernel) = self.kernel.as_ref().filter(|_| self.boot == boot()) {
            let _ = fs::remove_dir(&kernel.cgroup.0);
            crate::kernel::maps::remove(&kernel.pins, kernel.cgroup_id);
            let _ = fs::remove_dir_all(crate::kernel::pins::of_run(&kernel.pins, &self.run.id));
        }
    }

    /// The files of all runs, oldest first.
    pub fn all(layout: &Layout) -> Vec<Self> {
        let paths = fs::read_dir(layout.runs()).into_iter().flatten().flatten().map(|e| e.path());
        let mut all: Vec<Self> = paths
            .filter(|path| path.extension().is_some_and(|ending| ending == "json"))
            .filter_map(|path| serde_json::from_slice::<Self>(&fs::read(path).ok()?).ok())
            .filter(|file| file.format == FORMAT)
            .collect();
        all.sort_by_key(|file| file.run.started);
        all
    }

    /// Writes the file and an empty spool, and returns the lock.
    pub fn create(&self, layout: &Layout) -> io::Result<File> {
        let new = |path| File::options().write(true).create_new(true).mode(0o600).open(path);
        let mut file = new(self.path(layout))?;
        file.lock()?;
        reserve(&new(self.spool(layout))?, SPOOL_RESERVE)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        Ok(file)
    }

    /// Takes the lock, if no daemon holds it.
    pub fn claim(&self, layout: &Layout) -> Option<File> {
        let file = File::open(self.path(layout)).ok()?;
        (file.try_lock().is_ok() && self.path(layout).exists()).then_some(file)
    }

    /// Removes all that there is of a run with no processes.
    pub fn remove(&self, layout: &Layout) {
        self.remove_from_kernel();
        let _ = fs::remove_file(self.spool(layout));
        let _ = fs::remove_file(self.path(layout));
    }

    /// The supervisor, if it lives.
    pub fn supervisor(&self) -> Option<PidFd> {
        let handle = PidFd::of_process(self.run.pid).ok()?;
        let same = self.boot == boot() && self.supervisor_start == procfs::start_time(self.run.pid);
        (same && !handle.has_ended()).then_some(handle)
    }

    pub fn spool(&self, layout: &Layout) -> PathBuf {
        layout.runs().join(format!("{}.spool", self.run.id))
    }

    fn path(&self, layout: &Layout) -> PathBuf {
        layout.runs().join(format!("{}.json", self.run.id))
    }
}
