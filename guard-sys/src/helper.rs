//! Starts the helper programs of a process that holds other processes' files.
//!
//! An ordinary child has a copy of every descriptor until its exec is over. For that long, a file
//! that a run has written and closed cannot be started, and a lock on it stays.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::thread;

use nix::errno::Errno;

/// Held while a thread of [`start`] has copies of this process's descriptors.
static COPYING: Mutex<()> = Mutex::new(());

/// Returns the helper, and the other end of its input and output. Its errors are discarded.
///
/// Name the program by its path. If it has to be searched for and is missing, the standard library
/// insists on reaping the child, which another thread may have done.
pub fn start(mut command: Command) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let (socket, number) = (&theirs, theirs.as_raw_fd() as u32);
    let spawn = move || {
        let copying = COPYING.lock().unwrap();
        // SAFETY: the first call gives this thread descriptors of its own, so no other loses any.
        // It keeps the socket and the standard streams, and `command` holds no descriptor.
        unsafe {
            close_range(number + 1, u32::MAX, libc::CLOSE_RANGE_UNSHARE)?;
            (3..number).last().map_or(Ok(()), |last| close_range(3, last, 0))?;
        }
        drop(copying);
        let end = || socket.try_clone().map(OwnedFd::from);
        command.stdin(end()?).stdout(end()?).spawn()
    };
    let child = thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, spawn)?.join().expect("it does not panic")
    })?;
    Ok((child, ours))
}

/// Returns once no file that this process has closed is still open for the sake of a helper.
pub fn wait_for_copies() {
    drop(COPYING.lock());
}

/// # Safety
///
/// This thread must not use those descriptors again, nor share them after the call.
unsafe fn close_range(first: u32, last: u32, flags: u32) -> nix::Result<()> {
    // SAFETY: the call takes plain numbers.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) }).map(drop)
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::{Read, Write};

    use nix::fcntl::{FcntlArg, FdFlag, fcntl};

    use super::*;

    #[test]
    fn a_helper_has_its_socket_and_nothing_else() {
        let file = File::open("/dev/null").unwrap();
        fcntl(&file, FcntlArg::F_SETFD(FdFlag::empty())).unwrap();
        let mut command = Command::new("sh");
        let script = "read fd; test -e /proc/self/fd/$fd && echo open || echo closed";
        command.args(["-c", script]);
        let (mut ordinary, mut text) = (Command::new("sh"), String::new());
        ordinary.args(["-c", &format!("test -e /proc/self/fd/{}", file.as_raw_fd())]);
        assert!(ordinary.status().unwrap().success());

        let (mut child, mut socket) = start(command).unwrap();
        writeln!(socket, "{}", file.as_raw_fd()).unwrap();
        socket.read_to_string(&mut text).unwrap();
        assert_eq!(text, "closed\n");
        assert!(child.wait().unwrap().success());
        assert!(file.metadata().is_ok());
    }

    #[test]
    fn a_missing_program_is_an_error() {
        let error = start(Command::new("/no/such/program")).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::NotFound);
    }
}
