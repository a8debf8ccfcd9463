//! Has a copy with placeholders pass for its file.
//!
//! `cp` and `install` skip a file whose descriptor has another inode than its name. They ask right
//! after opening it, so the thread is followed through its next few calls, and the answer mended.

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

struct Disguise {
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
        ],
    }
}

impl Disguises {
    pub fn add(&self, thread: i32, copy: &FileStat, real: &FileStat) {
        self.0
            .lock()
            .unwrap()
            .insert(thread, Disguise { copy: *copy, real: *real, stops_left: STOPS });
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
        fields(&self.copy, is_statx)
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
