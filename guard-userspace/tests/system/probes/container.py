"""Starts a command under a filter that refuses what Docker's default one does, given no capabilities.

With --listener, it holds a seccomp listener instead, as WSL2's mirrored networking does.
"""

import ctypes
import errno
import os
import signal
import struct
import sys

REFUSED = """
    syslog 103 uselib 134 ustat 136 sysfs 139 vhangup 153 pivot_root 155 _sysctl 156 chroot 161
    acct 163 settimeofday 164 mount 165 umount2 166 swapon 167 swapoff 168 reboot 169
    sethostname 170 setdomainname 171 iopl 172 ioperm 173 init_module 175 delete_module 176
    quotactl 179 lookup_dcookie 212 clock_settime 227 mbind 237 set_mempolicy 238
    get_mempolicy 239 kexec_load 246 add_key 248 request_key 249 keyctl 250 migrate_pages 256
    unshare 272 move_pages 279 perf_event_open 298 fanotify_init 300 open_by_handle_at 304
    setns 308 kcmp 312 finit_module 313 kexec_file_load 320 bpf 321 userfaultfd 323
    io_uring_setup 425 io_uring_enter 426 io_uring_register 427 open_tree 428 move_mount 429
    fsopen 430 fsconfig 431 fsmount 432 fspick 433 pidfd_getfd 438 process_madvise 440
    mount_setattr 442 quotactl_fd 443 set_mempolicy_home_node 450
"""
CLONE, CLONE3, SECCOMP, NAMESPACES = 56, 435, 317, 0x7E020000
LOAD, EQUALS, HAS, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, FAIL, NEW_LISTENER = 0x7FFF0000, 0x50000, 8


def install(program, flags):
    libc = ctypes.CDLL(None, use_errno=True)
    code = ctypes.create_string_buffer(
        b"".join(struct.pack("HBBI", *it) for it in program)
    )
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    assert libc.prctl(38, *map(ctypes.c_long, (1, 0, 0, 0))) == 0
    result = libc.syscall(*map(ctypes.c_long, (SECCOMP, 1, flags)), header)
    assert result >= 0
    return result


def dockers():
    errors = dict.fromkeys(map(int, REFUSED.split()[1::2]), errno.EPERM) | {
        CLONE3: errno.ENOSYS
    }
    program = [(LOAD, 0, 0, 0)]
    for number, error in errors.items():
        program += [(EQUALS, 0, 1, number), (RETURN, 0, 0, FAIL | error)]
    program += [(EQUALS, 0, 3, CLONE), (LOAD, 0, 0, 16), (HAS, 0, 1, NAMESPACES)]
    return [*program, (RETURN, 0, 0, FAIL | errno.EPERM), (RETURN, 0, 0, ALLOW)]


command = sys.argv[1:]
if command[0] == "--listener":
    os.set_inheritable(install([(RETURN, 0, 0, ALLOW)], NEW_LISTENER), False)
    if child := os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    del command[0]
else:
    install(dockers(), 0)
# Python has changed these for itself.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
with open("/proc/self/environ", "rb") as file:
    environment = dict(it.split(b"=", 1) for it in file.read().split(b"\0") if it)
os.execvpe(command[0], command, environment)
