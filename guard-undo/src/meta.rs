//! What is noted about a file, folder, link or node.

use std::io;
use std::os::fd::BorrowedFd;

use rustix::fs::{self, AtFlags, FileType, StatxFlags, StatxTimestamp};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::path::escaped;

/// Seconds and nanoseconds since 1970.
pub type Time = (i64, i64);

/// An inode's number and its time of birth, since numbers are used again. Where births are not
/// recorded, the device stands in.
pub type Inode = (u64, Time);

pub fn clock(id: ClockId) -> Time {
    let now = clock_gettime(id);
    (now.tv_sec, now.tv_nsec)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Folder,
    Symlink,
    Fifo,
    Socket,
    Device,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Meta {
    pub kind: Kind,
    pub mode: u32,
    pub size: u64,
    pub mtime: Time,
    pub inode: Inode,
    pub links: u32,
    #[serde(default, with = "escaped", skip_serializing_if = "Vec::is_empty")]
    pub target: Vec<u8>,
    #[serde(skip)]
    pub ctime: Time,
    #[serde(skip)]
    pub device: u64,
}

impl Meta {
    /// Looks at a name in a folder, or with an empty name at the descriptor. Follows no link.
    pub fn read(folder: BorrowedFd, name: &[u8]) -> io::Result<Meta> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
        let stat = fs::statx(folder, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME)?;
        let time = |time: StatxTimestamp| (time.tv_sec, i64::from(time.tv_nsec));
        let kind = match FileType::from_raw_mode(stat.stx_mode.into()) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            FileType::Symlink => Kind::Symlink,
            FileType::Fifo => Kind::Fifo,
            FileType::Socket => Kind::Socket,
            _ => Kind::Device,
        };
        let device = fs::makedev(stat.stx_dev_major, stat.stx_dev_minor);
        let has_birth = stat.stx_mask & StatxFlags::BTIME.bits() != 0;
        let birth = if has_birth { time(stat.stx_btime) } else { (0, device.cast_signed()) };
        Ok(Meta {
            kind,
            mode: u32::from(stat.stx_mode) & 0o7777,
            size: stat.stx_size,
            mtime: time(stat.stx_mtime),
            inode: (stat.stx_ino, birth),
            links: stat.stx_nlink,
            target: match kind {
                Kind::Symlink => fs::readlinkat(folder, name, Vec::new())?.into_bytes(),
                _ => Vec::new(),
            },
            ctime: time(stat.stx_ctime),
            device,
        })
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    /// Whether the two look alike. The inode and ctime do not count, so that a file that the
    /// undoing of a later run has put back is not taken for an edit.
    pub fn resembles(&self, other: &Meta) -> bool {
        (self.kind, self.mode, &self.target) == (other.kind, other.mode, &other.target)
            && (self.kind != Kind::File || (self.size, self.mtime) == (other.size, other.mtime))
    }
}

/// [`Meta::resembles`], where either may be absent.
pub fn alike(one: Option<&Meta>, other: Option<&Meta>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.resembles(other),
        (one, other) => one.is_none() && other.is_none(),
    }
}
