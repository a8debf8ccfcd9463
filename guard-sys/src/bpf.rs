//! The commands of `bpf` that aya does not offer.

use std::ffi::CString;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aya_obj::generated::{bpf_attach_type, bpf_attr, bpf_cmd, bpf_prog_type};
use aya_obj::{Function, Program};
use nix::errno::Errno;

use crate::process::new_fd;

const BPF_F_ALLOW_MULTI: u32 = 2;

/// # Safety
///
/// The fields must be the first of the command's structure, for the rest of which the kernel takes
/// zeros. Any address among them must be valid for the command.
unsafe fn bpf<T>(command: bpf_cmd, fields: &T) -> libc::c_long {
    // SAFETY: the size is the value's, and the caller vouches for the rest.
    unsafe { libc::syscall(libc::SYS_bpf, command as u32, fields, size_of::<T>()) }
}

/// Attaches a program with no link. The kernel detaches it once the cgroup has been removed and
/// its last socket is gone, which may be minutes after its last process.
pub fn attach_egress_for_good(program: BorrowedFd, cgroup: BorrowedFd) -> nix::Result<()> {
    let hook = bpf_attach_type::BPF_CGROUP_INET_EGRESS as u32;
    let fields = [cgroup.as_raw_fd() as u32, program.as_raw_fd() as u32, hook, BPF_F_ALLOW_MULTI];
    // SAFETY: these are the command's first four fields, and none is an address.
    Errno::result(unsafe { bpf(bpf_cmd::BPF_PROG_ATTACH, &fields) }).map(drop)
}

/// Loads relocated code as a modify-return program, attaches it and pins the link.
///
/// `types` is the id of the code's loaded BTF, and `hook` that of a function in the kernel's.
pub fn attach_modify_return(
    (program, code): (&Program, &Function),
    types: u32,
    hook: u32,
    pin: &Path,
) -> nix::Result<()> {
    // SAFETY: the command's first field is an id.
    let types = new_fd(unsafe { bpf(bpf_cmd::BPF_BTF_GET_FD_BY_ID, &types) })?;
    let functions = code.func_info.func_info_bytes();
    // SAFETY: all zeros is a valid value of this union of integers, and only one member is used.
    // The addresses are of buffers which have the given lengths, and outlive the call.
    let loaded = new_fd(unsafe {
        let mut all: bpf_attr = std::mem::zeroed();
        let fields = &mut all.__bindgen_anon_3;
        fields.prog_type = bpf_prog_type::BPF_PROG_TYPE_TRACING as u32;
        fields.expected_attach_type = bpf_attach_type::BPF_MODIFY_RETURN as u32;
        (fields.attach_btf_id, fields.prog_btf_fd) = (hook, types.as_raw_fd() as u32);
        fields.license = program.license.as_ptr() as u64;
        fields.insns = code.instructions.as_ptr() as u64;
        fields.insn_cnt = code.instructions.len() as u32;
        fields.func_info = functions.as_ptr() as u64;
        fields.func_info_cnt = code.func_info.len() as u32;
        fields.func_info_rec_size = code.func_info_rec_size as u32;
        bpf(bpf_cmd::BPF_PROG_LOAD, &all)
    })?;
    // SAFETY: the fields are a null name, since the program says where it belongs, and the program.
    let link: OwnedFd =
        new_fd(unsafe { bpf(bpf_cmd::BPF_RAW_TRACEPOINT_OPEN, &[0, loaded.as_raw_fd() as u64]) })?;
    let pin = CString::new(pin.as_os_str().as_bytes()).map_err(|_| Errno::EINVAL)?;
    let fields = [pin.as_ptr() as u64, link.as_raw_fd() as u64];
    // SAFETY: the fields are a path, which outlives the call, and a descriptor with no flags.
    Errno::result(unsafe { bpf(bpf_cmd::BPF_OBJ_PIN, &fields) }).map(drop)
}

/// Whether this process has root's full rights over eBPF, which root in a container lacks.
pub fn is_permitted() -> bool {
    // SAFETY: the fields are an id to start after, and room for the next, of which there is none.
    let status = unsafe { bpf(bpf_cmd::BPF_PROG_GET_NEXT_ID, &[i32::MAX as u32 - 1, 0]) };
    Errno::result(status) == Err(Errno::ENOENT)
}
