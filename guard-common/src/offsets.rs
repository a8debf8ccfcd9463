//! Where the running kernel keeps the fields that the programs read.
//!
//! Rust emits no CO-RE relocations, so the daemon looks these up in the kernel's BTF and hands
//! them to the programs as constants.

macro_rules! offsets {
    ($(#[$doc:meta])* $name:ident { $($field:ident = $structure:literal . $member:literal,)* }) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug)]
        pub struct $name {
            $(#[doc = concat!("`", $structure, ".", $member, "`")] pub $field: u32,)*
        }

        impl $name {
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
    /// The byte offsets that every run needs.
    Offsets {
        task_mm = "task_struct"."mm",
        task_fs = "task_struct"."fs",
        mm_arg_start = "mm_struct"."arg_start",
        mm_arg_end = "mm_struct"."arg_end",
        mm_environment = "mm_struct"."env_start",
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
}

offsets! {
    /// Those that only the program for reads needs. A kernel that lacks one has the other engine.
    ReadOffsets {
        task_flags = "task_struct"."atomic_flags",
        task_tracing = "task_struct"."ptrace",
        task_cred = "task_struct"."cred",
        task_real_cred = "task_struct"."real_cred",
        task_preemptions = "task_struct"."nivcsw",
        task_execs = "task_struct"."self_exec_id",
        task_pid = "task_struct"."tgid",
        task_signal = "task_struct"."signal",
        task_cgroups = "task_struct"."cgroups",
        task_pid_links = "task_struct"."pid_links",
        signal_terminal = "signal_struct"."tty",
        cgroups_unified = "css_set"."dfl_cgrp",
        cgroup_node = "cgroup"."kn",
        node_id = "kernfs_node"."id",
        mm_program = "mm_struct"."exe_file",
        file_inode = "file"."f_inode",
        file_mode = "file"."f_mode",
        file_flags = "file"."f_flags",
        vfsmount_flags = "vfsmount"."mnt_flags",
        dentry_changes = "dentry"."d_seq",
        dentry_private = "dentry"."d_fsdata",
        inode_mode = "inode"."i_mode",
        inode_number = "inode"."i_ino",
        inode_device = "inode"."i_rdev",
        inode_system = "inode"."i_sb",
        system_magic = "super_block"."s_magic",
        proc_inode_public = "proc_inode"."vfs_inode",
        proc_inode_pid = "proc_inode"."pid",
        pid_tasks = "pid"."tasks",
    }
}
