//! Socket calls on raw addresses, and descriptors passed between processes.

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

/// The size of the largest socket address.
pub const ADDRESS_BYTES: usize = size_of::<libc::sockaddr_storage>();

pub fn connect(socket: BorrowedFd, address: &[u8]) -> nix::Result<()> {
    // SAFETY: the kernel copies no more than the length given.
    let status =
        unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) };
    Errno::result(status).map(drop)
}

pub fn bind(socket: BorrowedFd, address: &[u8]) -> nix::Result<()> {
    // SAFETY: the kernel copies no more than the length given.
    let status =
        unsafe { libc::bind(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) };
    Errno::result(status).map(drop)
}

/// `sendmsg`, with the address and the control messages as bytes.
pub fn send(
    socket: BorrowedFd,
    to: &[u8],
    data: &[u8],
    control: &[u8],
    flags: i32,
) -> nix::Result<usize> {
    let mut piece = libc::iovec { iov_base: data.as_ptr().cast_mut().cast(), iov_len: data.len() };
    // SAFETY: all zeros is an empty message.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    if !to.is_empty() {
        (message.msg_name, message.msg_namelen) = (to.as_ptr().cast_mut().cast(), to.len() as u32);
    }
    (message.msg_iov, message.msg_iovlen) = (&mut piece, 1);
    (message.msg_control, message.msg_controllen) =
        (control.as_ptr().cast_mut().cast(), control.len() as _);
    // Without this the kernel could go on reading `data` after the call has returned.
    let flags = flags & !libc::MSG_ZEROCOPY;
    // SAFETY: the kernel only reads the buffers, whose lengths it is given, during the call.
    Errno::result(unsafe { libc::sendmsg(socket.as_raw_fd(), &message, flags) })
        .map(|sent| sent as usize)
}

/// An integer option at the socket level, such as `SO_DOMAIN`.
pub fn option(socket: BorrowedFd, name: i32) -> nix::Result<i32> {
    read_option(socket, name).map(i32::from_ne_bytes)
}

/// Sends bytes with descriptors attached to the first. Returns how many bytes went.
pub fn send_files(socket: BorrowedFd, bytes: &[u8], files: &[OwnedFd]) -> nix::Result<usize> {
    let files: Vec<RawFd> = files.iter().map(AsRawFd::as_raw_fd).collect();
    let control = [ControlMessage::ScmRights(&files)];
    sendmsg::<()>(
        socket.as_raw_fd(),
        &[IoSlice::new(bytes)],
        &control,
        MsgFlags::MSG_NOSIGNAL,
        None,
    )
}

/// Receives bytes and the few descriptors attached to them. Returns how many bytes came.
pub fn receive_files(socket: BorrowedFd, buffer: &mut [u8]) -> nix::Result<(usize, Vec<OwnedFd>)> {
    let mut space = nix::cmsg_space!([RawFd; 8]);
    let mut pieces = [IoSliceMut::new(buffer)];
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut pieces, Some(&mut space), flags)?;
    let mut files = Vec::new();
    for control in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(fds) = control {
            // SAFETY: the kernel has just made these descriptors, and nothing else owns them.
            files.extend(fds.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        }
    }
    Ok((message.bytes, files))
}

fn read_option<const N: usize>(socket: BorrowedFd, name: i32) -> nix::Result<[u8; N]> {
    let (mut value, mut size) = ([0; N], N as u32);
    // SAFETY: the kernel writes no more than `size` bytes.
    let status = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            name,
            value.as_mut_ptr().cast(),
            &mut size,
        )
    };
    Errno::result(status).map(|_| value)
}

/// The number by which the kernel programs know a socket.
pub fn cookie(socket: BorrowedFd) -> nix::Result<u64> {
    read_option(socket, libc::SO_COOKIE).map(u64::from_ne_bytes)
}

/// The first `N` bytes of an IP socket's peer, which no kernel program has had a chance to change.
pub fn real_peer<const N: usize>(socket: BorrowedFd) -> nix::Result<[u8; N]> {
    read_option(socket, libc::SO_PEERNAME)
}

/// Turns off `TCP_FASTOPEN_CONNECT`, with which a connect waits for the first write.
pub fn connect_at_once(socket: BorrowedFd) {
    let off = 0i32;
    // SAFETY: the kernel reads one integer.
    unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_TCP,
            libc::TCP_FASTOPEN_CONNECT,
            (&raw const off).cast(),
            4,
        )
    };
}

/// How much of its send buffer a socket has in use.
pub fn unsent(socket: BorrowedFd) -> nix::Result<i32> {
    let mut bytes = 0;
    // SAFETY: the request writes one integer.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut bytes) })
        .map(|_| bytes)
}

/// What came with a datagram.
pub struct Received {
    /// With `MSG_TRUNC` it can be more than was stored.
    pub length: usize,
    pub from: Vec<u8>,
    pub control: Vec<u8>,
    pub flags: i32,
}

/// `recvmsg`, for a socket that passes no descriptors.
pub fn receive(
    socket: BorrowedFd,
    data: &mut [u8],
    control_bytes: usize,
    flags: i32,
) -> nix::Result<Received> {
    let (mut from, mut control) = (vec![0u8; ADDRESS_BYTES], vec![0u8; control_bytes]);
    let mut piece = libc::iovec { iov_base: data.as_mut_ptr().cast(), iov_len: data.len() };
    // SAFETY: all zeros is an empty message.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    (message.msg_name, message.msg_namelen) = (from.as_mut_ptr().cast(), from.len() as u32);
    (message.msg_iov, message.msg_iovlen) = (&mut piece, 1);
    (message.msg_control, message.msg_controllen) =
        (control.as_mut_ptr().cast(), control.len() as _);
    // SAFETY: the kernel writes only to the buffers, whose lengths it is given, during the call.
    let length = Errno::result(unsafe { libc::recvmsg(socket.as_raw_fd(), &mut message, flags) })?;
    from.truncate(message.msg_namelen as usize);
    control.truncate(message.msg_controllen as _);
    Ok(Received { length: length as usize, from, control, flags: message.msg_flags })
}

/// `accept4`, with the peer's address as bytes.
pub fn accept(socket: BorrowedFd, flags: i32) -> nix::Result<(OwnedFd, Vec<u8>)> {
    let (mut from, mut size) = (vec![0u8; ADDRESS_BYTES], ADDRESS_BYTES as u32);
    let flags = flags | libc::SOCK_CLOEXEC;
    // SAFETY: the kernel writes no more than `size` bytes.
    let fd =
        unsafe { libc::accept4(socket.as_raw_fd(), from.as_mut_ptr().cast(), &mut size, flags) };
    from.truncate(size as usize);
    Ok((crate::process::new_fd(fd.into())?, from))
}
