//! What starting a file really starts: the file, and the interpreters that the kernel puts in front.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use guard_common::digest::Digest;
use guard_policy::{Command, Invocation, Policy, Request, Verdict};
use nix::errno::Errno;

/// How much of a file the kernel looks at to tell its format.
pub const HEAD_BYTES: usize = 256;
const MAX_INTERPRETERS: usize = 5;

/// A file to be started.
pub struct Program {
    /// Where it really is.
    pub path: Vec<u8>,
    /// Its first bytes, padded with zeros.
    pub head: [u8; HEAD_BYTES],
}

struct Stage {
    path: Vec<u8>,
    called: Vec<u8>,
    /// Never empty.
    argv: Vec<Vec<u8>>,
}

/// A file with its arguments, then its interpreter with its own, and so on.
pub struct Chain(Vec<Stage>);

impl Chain {
    /// Does what the kernel will do. `open` finds an interpreter by the name that a file gives.
    pub fn follow(
        formats: &Formats,
        mut program: Program,
        mut called: Vec<u8>,
        mut argv: Vec<Vec<u8>>,
        open: impl Fn(&[u8]) -> nix::Result<Program>,
    ) -> nix::Result<Self> {
        if argv.is_empty() {
            argv.push(Vec::new());
        }
        let mut stages = Vec::new();
        for _ in 0..=MAX_INTERPRETERS {
            let front = formats.front(&program.head, &called, &argv[0]).or_else(|| {
                let (interpreter, argument) = shebang(&program.head)?;
                Some(
                    [Some(interpreter), argument, Some(&called)]
                        .into_iter()
                        .flatten()
                        .map(Vec::from)
                        .collect(),
                )
            });
            let next: Option<Vec<_>> = front.map(|front| [&front, &argv[1..]].concat());
            stages.push(Stage { path: program.path, called, argv });
            let Some(next) = next else { return Ok(Self(stages)) };
            (program, called, argv) = (open(&next[0])?, next[0].clone(), next);
        }
        Err(Errno::ELOOP)
    }

    /// The file that was asked for, and its arguments.
    pub fn first(&self) -> (&[u8], &[Vec<u8>]) {
        (&self.0[0].path, &self.0[0].argv)
    }

    /// The file that will really run, and its arguments.
    pub fn last(&self) -> (&[u8], &[Vec<u8>]) {
        let Stage { path, argv, .. } = &self.0[self.0.len() - 1];
        (path, argv)
    }

    /// Judges the command under all its names. `locate` finds a file that an argument names.
    pub fn decide<'p>(
        &self,
        policy: &'p Policy,
        facts: u64,
        locate: &dyn Fn(&[u8]) -> Option<Vec<u8>>,
    ) -> Verdict<'p> {
        let mut names = self.0.iter().flat_map(|stage| {
            let mut names = vec![&stage.path, &stage.called, &stage.argv[0]];
            names.dedup();
            names.into_iter().map(|program| Invocation { program, args: &stage.argv[1..] })
        });
        let resolved = names.next().expect("a chain has a first stage");
        policy
            .decide(&Request::Exec(&Command { resolved, aliases: names.collect(), locate }), facts)
    }

    /// The digest that the kernel will compute if exactly this starts.
    pub fn digest(&self, key: [u64; 2]) -> u64 {
        let (path, argv) = self.last();
        let mut arguments = argv.join(&0);
        arguments.push(0);
        digest(key, path, &arguments)
    }
}

/// The digest of a program's path and its arguments, each of which is ended by a zero byte.
pub fn digest(key: [u64; 2], path: &[u8], arguments: &[u8]) -> u64 {
    let mut digest = Digest::new(key);
    digest.string(arguments);
    if path.starts_with(b"/memfd:") {
        // One name, whatever slashes it holds.
        digest.string(&path[1..]);
    } else {
        path.rsplit(|byte| *byte == b'/')
            .filter(|name| !name.is_empty())
            .for_each(|name| digest.string(name));
    }
    digest.finish()
}

/// The interpreter and its one argument, read as the kernel's `binfmt_script.c` reads them.
fn shebang(head: &[u8; HEAD_BYTES]) -> Option<(&[u8], Option<&[u8]>)> {
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let ends_name = |byte: &u8| is_blank(byte) || *byte == 0;
    let rest = head.strip_prefix(b"#!")?;
    let rest = &rest[rest.iter().position(|byte| !is_blank(byte))?..];
    let line = match rest.iter().take_while(|byte| **byte != 0).position(|byte| *byte == b'\n') {
        Some(end) => &rest[..end],
        // A name that may have been cut short is not tried.
        None => rest.iter().any(ends_name).then(|| &rest[..rest.len() - 1])?,
    };
    let line = &line[..=line.iter().rposition(|byte| !is_blank(byte))?];
    let (name, after) = line.split_at(line.iter().position(ends_name).unwrap_or(line.len()));
    let start = after.iter().position(|byte| !is_blank(byte)).filter(|start| *start > 0);
    Some((name, start.and_then(|start| after[start..].split(|byte| *byte == 0).next())))
}

/// The formats registered with `binfmt_misc`, such as other machines' programs.
#[derive(Default)]
pub struct Formats(Vec<Format>);

#[derive(Default)]
struct Format {
    interpreter: Vec<u8>,
    keeps_argv0: bool,
    extension: Option<Vec<u8>>,
    offset: usize,
    magic: Vec<u8>,
    mask: Vec<u8>,
}

impl Formats {
    /// Those that are enabled now.
    pub fn registered() -> Self {
        let folder = std::path::Path::new("/proc/sys/fs/binfmt_misc");
        if !fs::read(folder.join("status")).is_ok_and(|status| status.starts_with(b"enabled")) {
            return Self::default();
        }
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let entries = entries.filter(|entry| entry.file_name().as_bytes() != b"status");
        Self(
            entries
                .filter_map(|entry| Format::parse(&fs::read_to_string(entry.path()).ok()?))
                .collect(),
        )
    }

    /// What replaces the first argument, if the file is of a registered format.
    fn front(&self, head: &[u8], called: &[u8], argv0: &[u8]) -> Option<Vec<Vec<u8>>> {
        let format = self.0.iter().find(|format| format.matches(head, called))?;
        let words = [Some(&*format.interpreter), Some(called), format.keeps_argv0.then_some(argv0)];
        Some(words.into_iter().flatten().map(Vec::from).collect())
    }
}

impl Format {
    fn parse(text: &str) -> Option<Self> {
        let hex = |digits: &str| -> Option<Vec<u8>> {
            (0..digits.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok())
                .collect()
        };
        let mut format = Self::default();
        for (key, value) in
            text.strip_prefix("enabled\n")?.lines().filter_map(|line| line.split_once(' '))
        {
            match key {
                "interpreter" => format.interpreter = value.into(),
                "flags:" => format.keeps_argv0 = value.contains('P'),
                "extension" => format.extension = Some(value.into()),
                "offset" => format.offset = value.parse().ok()?,
                "magic" => format.magic = hex(value)?,
                "mask" => format.mask = hex(value)?,
                _ => {}
            }
        }
        Some(format)
    }

    fn matches(&self, head: &[u8], called: &[u8]) -> bool {
        if let Some(extension) = &self.extension {
            return called.ends_with(extension);
        }
        let masks = self.mask.iter().chain(std::iter::repeat(&0xff));
        let mut bytes = head.iter().skip(self.offset).zip(&self.magic).zip(masks);
        bytes.all(|((byte, magic), mask)| (byte ^ magic) & mask == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(path: &str, text: &[u8]) -> Program {
        let mut head = [0; HEAD_BYTES];
        head[..text.len()].copy_from_slice(text);
        Program { path: path.into(), head }
    }

    #[test]
    fn a_registered_format_puts_its_interpreter_in_front() {
        let entry =
            "enabled\ninterpreter /usr/bin/emu\nflags: PF\noffset 1\nmagic 4540\nmask fff0\n";
        let formats = Formats(vec![Format::parse(entry).unwrap()]);
        let last_argv = |text: &[u8]| {
            let open = |_: &[u8]| Ok(program("/usr/bin/emu", b""));
            let argv = vec![b"app".to_vec(), b"x".to_vec()];
            let chain =
                Chain::follow(&formats, program("/a/app", text), b"./app".to_vec(), argv, open);
            String::from_utf8(chain.unwrap().0.pop().unwrap().argv.join(&b' ')).unwrap()
        };
        assert_eq!(last_argv(b"\x7fELF"), "/usr/bin/emu ./app app x");
        assert_eq!(last_argv(b"\x7fEXF"), "app x");
        assert!(Format::parse(&entry.replace("enabled", "disabled")).is_none());
    }
}
