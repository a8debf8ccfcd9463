//! Asks at the run's own terminal, which the run may have put in any state.
//!
//! The run is frozen first, so it can print and read nothing. What it printed earlier may still
//! make the terminal type a reply, and the person may have been typing to it. So input counts only
//! after the terminal has caught up and a pause has followed, and never next to an escape sequence.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::time::{Duration, Instant, SystemTime};

use guard_protocol::{Answer, Question};
use guard_sys::files::window_size;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::termios::{
    FlushArg, LocalFlags, SetArg, {self},
};
use nix::unistd::{getpgrp, tcgetpgrp, tcsetpgrp};

use super::screen::Screen;
use crate::containment::Contained;

const TOO_TALL: &str =
    "  beware   The start may have scrolled away. `guard approvals` prints this question.";
/// Whoever has not typed for this long is taken to have left.
const IDLE: Duration = Duration::from_secs(5 * 60);
const PAUSE: Duration = Duration::from_millis(500);
const TICK_MILLISECONDS: u8 = 25;
const ESCAPE: u8 = 0x1b;
const CONTROL_C: u8 = 3;

/// When something was last typed at this process's terminal, to within eight seconds.
pub fn last_input() -> Option<SystemTime> {
    let device = guard_sys::procfs::terminal(std::process::id() as i32)?;
    let names =
        [format!("/dev/pts/{}", libc::minor(device)), format!("/dev/tty{}", libc::minor(device))];
    names.iter().flat_map(std::fs::metadata).find(|it| it.rdev() == device)?.accessed().ok()
}

pub struct Terminal(pub(super) File);

impl Terminal {
    /// The controlling terminal, if the run is in its foreground and somebody is there.
    pub fn open(run: &Contained) -> Option<Self> {
        if last_input().and_then(|it| it.elapsed().ok()).is_some_and(|it| it > IDLE) {
            return None;
        }
        let file = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NONBLOCK)
            .open("/dev/tty")
            .ok()?;
        let front = tcgetpgrp(&file).ok()?;
        (front == getpgrp() || run.contains(front.as_raw()) == Some(true)).then_some(Self(file))
    }

    /// `None` if the question stops being open first.
    pub fn ask(
        &self,
        run: &Contained,
        question: &Question,
        is_open: impl Fn() -> bool,
    ) -> Option<Answer> {
        let _frozen = run.freeze()?;
        let (front, modes) = (tcgetpgrp(&self.0).ok()?, termios::tcgetattr(&self.0).ok()?);
        let mut raw = modes.clone();
        termios::cfmakeraw(&mut raw);
        tcsetpgrp(&self.0, getpgrp()).ok()?;
        let _ = (
            termios::tcsetattr(&self.0, SetArg::TCSANOW, &raw),
            termios::tcflow(&self.0, termios::FlowArg::TCOON),
        );
        let screen = Screen::take(self, modes.local_flags.contains(LocalFlags::ICANON));
        let answer = self.show(question).then(|| self.read_answer(is_open)).flatten();
        screen.give_back(self);
        let _ = termios::tcflush(&self.0, FlushArg::TCIFLUSH);
        let _ = (termios::tcsetattr(&self.0, SetArg::TCSANOW, &modes), tcsetpgrp(&self.0, front));
        drop(_frozen);
        screen.redraw(self);
        answer
    }

    /// Returns whether the terminal took all of the question.
    fn show(&self, question: &Question) -> bool {
        let mut lines = question.lines();
        if let Ok([rows @ (1..), columns @ (1..), ..]) = window_size(self.0.as_fd()) {
            // No character takes more columns than bytes.
            let height: usize = lines.iter().map(|it| it.len().div_ceil(columns.into())).sum();
            if height + 2 > rows.into() {
                lines.push(TOO_TALL.to_owned());
            }
        }
        self.write(&format!("\x1b[1;33mguard: allow this?\x1b[0m\r\n{}\r\n", lines.join("\r\n")))
    }

    fn read_answer(&self, is_open: impl Fn() -> bool) -> Option<Answer> {
        // The line so far, which is `None` until a pause has passed.
        let (mut line, mut last_input) = (None::<Vec<u8>>, Instant::now());
        while is_open() {
            let input = self.read()?;
            if input.is_empty() && line.is_none() && last_input.elapsed() >= PAUSE {
                line = Some(Vec::new());
            } else if input.is_empty() {
                continue;
            }
            last_input = Instant::now();
            if input.contains(&ESCAPE) || input.len() > 8 {
                line = None;
            }
            for byte in input {
                let Some(typed) = &mut line else { break };
                match byte {
                    CONTROL_C => return Some(Answer::No),
                    b'\r' | b'\n' if Answer::from_typed(typed).is_some() => {
                        return Answer::from_typed(typed);
                    }
                    // The person was writing something else, and may not have looked up yet.
                    b'\r' | b'\n' => line = None,
                    0x7f | 8 => _ = typed.pop(),
                    _ if byte.is_ascii_graphic() || byte == b' ' => {
                        typed.extend((typed.len() < 12).then_some(byte))
                    }
                    _ => {}
                }
            }
            let prompt = line.as_ref().map_or(String::new(), |typed| {
                format!("{}{}", Answer::CHOICES, typed.escape_ascii())
            });
            self.write(&format!("\r\x1b[K{prompt}"));
        }
        None
    }

    /// What has been typed, after a short wait. `None` if the terminal has gone.
    pub(super) fn read(&self) -> Option<Vec<u8>> {
        let mut buffer = [0; 4096];
        if poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], TICK_MILLISECONDS).ok()? == 0
        {
            return Some(Vec::new());
        }
        match (&self.0).read(&mut buffer) {
            Ok(length @ 1..) => Some(buffer[..length].to_vec()),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Some(Vec::new()),
            _ => None,
        }
    }

    /// Gives up on a terminal that takes nothing for a second. Returns whether it took all.
    pub(super) fn write(&self, text: &str) -> bool {
        let mut rest = text.as_bytes();
        while !rest.is_empty()
            && poll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLOUT)], 1000u16) == Ok(1)
        {
            match (&self.0).write(rest) {
                Ok(length) => rest = &rest[length..],
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    std::thread::yield_now()
                }
                Err(_) => break,
            }
        }
        rest.is_empty()
    }
}
