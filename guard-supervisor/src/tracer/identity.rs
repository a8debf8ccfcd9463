//! Has a copy with placeholders pass for its file.
//!
//! `cp` and `install` skip a file whose descriptor has another inode than its name. They ask right
//! after opening it, so the thread is followed through its next few calls, and the answer mended.
//! git asks once it has written a file, and is held until that has been stored.

use std::collections::HashMap;
use std::io::{IoSlice, IoSliceMut};
use std::mem::offset_of;
use std::sync::{Arc, Mutex};

use guard_sys::ptrace;
use libc::{stat, statx};
use nix::sys::stat::FileStat;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

/// A call stops its thread twice.
const STOPS: u32 = 8;

/// Stores a copy, and tells which file has it.
pub type Store = Box<dyn FnOnce() -> Option<FileStat> + Send>;

struct Disguise {
    store: Option<Store>,
    copy: FileStat,
    real: FileStat,
    stops_left: u32,
}

/// By thread.
#[derive(Clone, Default)]
pub struct Disguises(Arc<Mutex<HashMap<i32, Disguise>>>);

/// The fields that tell which file it is, each with its place in the result of `stat` or `statx`.
fn fields(file: &FileStat, is_statx: bool) -> Vec<(usize, Vec<u8>)> {
    match is_statx {
        true => vec![
            (offset_of!(statx, stx_ino), file.st_ino.to_ne_bytes().into()),
            (
                offset_of!(statx, stx_dev_major),
                [libc::major(file.st_dev), libc::minor(file.st_dev)].map(u32::to_ne_bytes).concat(),
            ),
            (offset_of!(statx, stx_nlink), (file.st_nlink as u32).to_ne_bytes().into()),
            (offset_of!(statx, stx_mode), (file.st_mode as u16).to_ne_bytes().into()),
        ],
        false => vec![
            (offset_of!(stat, st_ino), file.st_ino.to_ne_bytes().into()),
            (offset_of!(stat, st_dev), file.st_dev.to_ne_bytes().into()),
            (offset_of!(stat, st_nlink), file.st_nlink.to_ne_bytes().into()),
            (offset_of!(stat, st_mode), file.st_mode.to_ne_bytes().into()),
            (
                offset_of!(stat, st_ctime),
                [file.st_ctime, file.st_ctime_nsec].map(i64::to_ne_bytes).concat(),
            ),
        ],
    }
}

impl Disguises {
    pub fn add(&self, thread: i32, copy: &FileStat, real: &FileStat, store: Option<Store>) {
        let stops_left = if store.is_some() { u32::MAX } else { STOPS };
        self.0
            .lock()
            .unwrap()
            .insert(thread, Disguise { store, copy: *copy, real: *real, stops_left });
    }

    /// What is to be done before a thread goes on, if it has stopped to ask about its copy or to close it.
    pub fn due(&self, thread: i32) -> Option<impl FnOnce() + use<>> {
        let all = &mut *self.0.lock().unwrap();
        let disguise = all.get_mut(&thread).filter(|it| it.store.is_some())?;
        let call = ptrace::registers(thread).ok()?;
        let is_done = [libc::SYS_close, libc::SYS_fstat, libc::SYS_newfstatat, libc::SYS_statx]
            .contains(&(call.orig_rax as _));
        let file = is_done.then(|| {
            nix::sys::stat::stat(&*format!("/proc/{thread}/fd/{}", call.rdi as i32)).ok()
        })??;
        let is_copy = (file.st_dev, file.st_ino) == (disguise.copy.st_dev, disguise.copy.st_ino);
        let (store, this) = (disguise.store.take_if(|_| is_copy)?, self.clone());
        disguise.stops_left = 2;
        Some(move || {
            if let Some((real, disguise)) = store().zip(this.0.lock().unwrap().get_mut(&thread)) {
                disguise.real = real;
            }
        })
    }

    pub fn has(&self, thread: i32) -> bool {
        self.0.lock().unwrap().contains_key(&thread)
    }

    pub fn forget(&self, thread: i32) {
        self.0.lock().unwrap().remove(&thread);
    }

    /// A thread enters a call or leaves it.
    pub fn at_syscall(&self, thread: i32) {
        let all = &mut *self.0.lock().unwrap();
        let Some(disguise) = all.get_mut(&thread) else { return };
        disguise.stops_left -= 1;
        if disguise.mend(thread).is_some() || disguise.stops_left == 0 {
            all.remove(&thread);
        }
    }
}

impl Disguise {
    fn mend(&self, thread: i32) -> Option<()> {
        let call = ptrace::registers(thread).ok().filter(|it| it.rax == 0)?;
        let (base, is_statx) = match call.orig_rax as libc::c_long {
            libc::SYS_fstat => (call.rsi as usize, false),
            libc::SYS_newfstatat => (call.rdx as usize, false),
            libc::SYS_statx => (call.r8 as usize, true),
            _ => return None,
        };
        let (thread, mut result) = (Pid::from_raw(thread), [0; size_of::<stat>()]);
        process_vm_readv(
            thread,
            &mut [IoSliceMut::new(&mut result)],
            &[RemoteIoVec { base, len: size_of::<stat>() }],
        )
        .ok()?;
        fields(&self.copy, is_statx)[..2]
            .iter()
            .all(|(at, value)| result[*at..].starts_with(value))
            .then_some(())?;
        for (at, value) in fields(&self.real, is_statx) {
            process_vm_writev(
                thread,
                &[IoSlice::new(&value)],
                &[RemoteIoVec { base: base + at, len: value.len() }],
            )
            .ok()?;
        }
        Some(())
    }
}
