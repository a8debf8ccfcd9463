//! Where the running kernel keeps the fields that the programs read.
//!
//! Rust emits no CO-RE relocations, so the daemon looks these up in the kernel's BTF and hands
//! them to the programs as one constant.

macro_rules! offsets {
    ($($field:ident = $structure:literal . $member:literal,)*) => {
        /// Byte offsets of members of kernel structures.
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        pub struct Offsets {
            $(#[doc = concat!("`", $structure, ".", $member, "`")] pub $field: u32,)*
        }

        impl Offsets {
            /// The value in the object file, which the loader replaces.
            pub const UNSET: Self = Self { $($field: 0,)* };

            /// Fills every field from `find(structure, member)`.
            pub fn look_up<E>(
                find: impl Fn(&'static str, &'static str) -> Result<u32, E>,
            ) -> Result<Self, E> {
                Ok(Self { $($field: find($structure, $member)?,)* })
            }
        }
    };
}

offsets! {
    task_mm = "task_struct"."mm",
    task_fs = "task_struct"."fs",
    mm_arg_start = "mm_struct"."arg_start",
    mm_arg_end = "mm_struct"."arg_end",
    fs_root = "fs_struct"."root",
    binprm_file = "linux_binprm"."file",
    file_path = "file"."f_path",
    dentry_parent = "dentry"."d_parent",
    dentry_name = "dentry"."d_name",
    mount_public = "mount"."mnt",
    mount_parent = "mount"."mnt_parent",
    mount_point = "mount"."mnt_mountpoint",
    vfsmount_root = "vfsmount"."mnt_root",
}
