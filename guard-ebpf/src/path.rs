//! Walks a file's path, name by name, from the file up to the process's root.

use crate::kernel::{offset, word, words};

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
pub enum Step {
    /// A name, at this address and of this length.
    Name(u64, u64),
    /// The top of a mount. The walk goes on from where it is mounted.
    Crossed,
    /// The root.
    Done,
}

/// A walk under way.
pub struct Walk {
    here: Place,
    root: Place,
}

impl Walk {
    /// Starts at an open file, as a task sees it.
    #[inline(always)]
    pub fn new(task: u64, file: u64) -> Option<Self> {
        let fs = word(task + offset(|o| &o.task_fs))?;
        Some(Self {
            here: Place::at(file + offset(|o| &o.file_path))?,
            root: Place::at(fs + offset(|o| &o.fs_root))?,
        })
    }

    /// Goes one step up, or fails if the kernel's memory cannot be read.
    #[inline(always)]
    pub fn step(&mut self) -> Option<Step> {
        let Place { mount, dentry } = self.here;
        if self.here == self.root {
            return Some(Step::Done);
        }
        if dentry == word(mount + offset(|o| &o.vfsmount_root))? {
            let whole = mount - offset(|o| &o.mount_public);
            let parent = word(whole + offset(|o| &o.mount_parent))?;
            if parent == whole {
                return Some(Step::Done);
            }
            self.here = Place {
                mount: parent + offset(|o| &o.mount_public),
                dentry: word(whole + offset(|o| &o.mount_point))?,
            };
            return Some(Step::Crossed);
        }
        // A `qstr` is a hash and a length in one word, then the name's address.
        let [hash_and_length, name] = words(dentry + offset(|o| &o.dentry_name))?;
        let parent = word(dentry + offset(|o| &o.dentry_parent))?;
        // A file in no folder, such as a memfd, is its own parent.
        self.here = if parent == dentry { self.root } else { Place { mount, dentry: parent } };
        Some(Step::Name(name, hash_and_length >> 32))
    }
}
