//! Walks a file's path, name by name, from the file up to the process's root.

use crate::kernel::{Typed, fill, offset, opaque, untyped, word, words};

/// How far after its parent a dentry has room for a name of under 32 bytes.
pub const SHORT_NAME: u64 = 32;

/// A place in the tree of mounts: the two addresses of a kernel `path`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    mount: u64,
    dentry: u64,
}

impl Place {
    #[inline(always)]
    fn at(address: u64) -> Option<Self> {
        words(address).map(|[mount, dentry]| Self { mount, dentry })
    }
}

/// What one step of a walk found.
pub enum Hop {
    /// A name, at this address and of this length.
    Name(u64, u64),
    /// The top of a mount. The walk goes on from where it is mounted.
    Crossed,
    /// The root.
    Done,
    /// The top of something that is not under the root, such as a memfd or a detached mount.
    Adrift,
}

/// A walk under way.
pub struct Walk {
    here: Place,
    /// The dentry at the top of this mount.
    top: u64,
    root: Place,
}

impl Walk {
    /// Starts at an open file, as it is seen with a task's `fs_struct`.
    #[inline(always)]
    pub fn new(fs: u64, file: u64) -> Option<Self> {
        let here = Place::at(file + offset(|o| &o.file_path))?;
        let top = word(here.mount + offset(|o| &o.vfsmount_root))?;
        Some(Self { here, top, root: Place::at(fs + offset(|o| &o.fs_root))? })
    }

    /// The same without a helper call, given a word of a map's value to pass addresses through.
    #[inline(always)]
    pub fn typed(fs: Typed, file: Typed, through: &mut u64) -> Self {
        let (path, root) = (offset(|o| &o.file_path), offset(|o| &o.fs_root));
        let mut plain = |pointer| untyped(pointer, through);
        Self {
            here: Place { mount: plain(file.follow(path)), dentry: plain(file.follow(path + 8)) },
            top: plain(file.follow(path).follow(offset(|o| &o.vfsmount_root))),
            root: Place { mount: plain(fs.follow(root)), dentry: plain(fs.follow(root + 8)) },
        }
    }

    /// The dentry that the next step reads.
    #[inline(always)]
    pub fn dentry(&self) -> u64 {
        self.here.dentry
    }

    /// The same as [`Self::step`] for a short name, and nothing for all else. `dentry` is the one that
    /// the next step reads.
    #[inline(always)]
    pub fn stride(&mut self, dentry: &mut Typed, through: &mut u64) -> Option<([u64; 4], u32)> {
        let (here, start, from) = (self.here.dentry, offset(|o| &o.dentry_parent), *dentry);
        let (parent, length) = (from.follow(start), from.get::<u32>(start + 12));
        let (above, name) = (untyped(parent, through), untyped(from.follow(start + 16), through));
        let is_plain = here != self.top && here != self.root.dentry && here != above;
        if !is_plain || name != here + start + SHORT_NAME || length >= 32 {
            return None;
        }
        // VERIFIER: Linux 6.1 has lost the bound by the time it is used.
        let length = opaque(length.into()) as u32 % 32;
        let word = |index: u64| from.get::<u64>(start + SHORT_NAME + 8 * index);
        (self.here.dentry, *dentry) = (above, parent);
        Some((
            if length < 8 { [word(0), 0, 0, 0] } else { [word(0), word(1), word(2), word(3)] },
            length,
        ))
    }

    /// Goes one step up, or fails if the kernel's memory cannot be read. A dentry is read into
    /// `part`, from its parent on, which is at least three words.
    #[inline(always)]
    pub fn step<const N: usize>(&mut self, part: &mut [u64; N]) -> Option<Hop> {
        let Place { mount, dentry } = self.here;
        if self.here == self.root {
            return Some(Hop::Done);
        } else if mount == 0 {
            return Some(Hop::Adrift);
        } else if dentry == self.top {
            let whole = mount - offset(|o| &o.mount_public);
            let [parent, dentry] = words(whole + offset(|o| &o.mount_parent))?;
            if parent == whole {
                return Some(Hop::Adrift);
            }
            self.here = Place { mount: parent + offset(|o| &o.mount_public), dentry };
            // On the root's own mount, the root comes before the top.
            let is_last = self.here.mount == self.root.mount;
            self.top =
                if is_last { 0 } else { word(self.here.mount + offset(|o| &o.vfsmount_root))? };
            return Some(Hop::Crossed);
        }
        // The daemon has checked that the name follows the parent. It is a hash and a length in
        // one word, then an address.
        fill(part, dentry + offset(|o| &o.dentry_parent))?;
        let [parent, hash_and_length, name] = *part.first_chunk()?;
        self.here = Place { mount: if parent == dentry { 0 } else { mount }, dentry: parent };
        Some(Hop::Name(name, hash_and_length >> 32))
    }
}
