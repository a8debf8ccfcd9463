//! Finds the program behind an interpreter, a loader or a multi-call binary.

use crate::Invocation;

/// How a family of programs reads the options before the name of what it runs.
struct Family {
    /// Its names, less any version: `python` stands for `python3.12` too.
    names: &'static [&'static str],
    /// Letters after which no file is run: the code is in an argument, or on standard input.
    inline: &'static [u8],
    /// Letters that take the rest of the word as their value, or else the next word.
    valued: &'static [u8],
    /// Letters that take the rest of the word as their value, even if that is empty.
    attached: &'static [u8],
    /// The letter whose value is a module to run.
    module: Option<u8>,
    /// Long options after which no file is run.
    long_inline: &'static [&'static str],
    /// Words that the next word belongs to.
    long_valued: &'static [&'static str],
    /// Words that may come before the file, as in `deno run FILE`.
    verbs: &'static [&'static str],
}

const PLAIN: Family = Family {
    names: &["busybox", "toybox", "tclsh", "Rscript"],
    inline: b"",
    valued: b"",
    attached: b"",
    module: None,
    long_inline: &[],
    long_valued: &[],
    verbs: &[],
};

const LOADER: Family = Family {
    long_inline: &["--list", "--verify"],
    long_valued: &[
        "--library-path",
        "--preload",
        "--audit",
        "--argv0",
        "--inhibit-rpath",
        "--glibc-hwcaps-prepend",
        "--glibc-hwcaps-mask",
    ],
    ..PLAIN
};

const FAMILIES: [Family; 9] = [
    PLAIN,
    Family {
        names: &["sh", "bash", "rbash", "dash", "ash", "zsh", "ksh", "mksh", "csh", "tcsh", "fish"],
        inline: b"cs",
        valued: b"oO",
        long_inline: &["--command"],
        long_valued: &["--rcfile", "--init-file", "+o", "+O"],
        ..PLAIN
    },
    Family {
        names: &["python", "pypy"],
        inline: b"c",
        valued: b"WX",
        module: Some(b'm'),
        long_valued: &["--check-hash-based-pycs"],
        ..PLAIN
    },
    Family {
        names: &["node", "nodejs"],
        inline: b"ep",
        valued: b"rC",
        long_inline: &["--eval", "--print"],
        long_valued: &[
            "--require",
            "--import",
            "--loader",
            "--experimental-loader",
            "--conditions",
            "--env-file",
            "--title",
        ],
        ..PLAIN
    },
    Family {
        names: &["deno", "bun"],
        inline: b"e",
        valued: b"cr",
        long_valued: &["--config", "--preload"],
        verbs: &["run"],
        ..PLAIN
    },
    Family { names: &["perl"], inline: b"eE", valued: b"I", attached: b"CDFMdimx", ..PLAIN },
    Family { names: &["ruby"], inline: b"e", valued: b"CEIr", attached: b"FKWix", ..PLAIN },
    Family { names: &["php"], inline: b"r", valued: b"cdz", ..PLAIN },
    Family { names: &["lua", "luajit"], valued: b"el", ..PLAIN },
];

/// What the program `name` would run in its own process, if it is one that does so.
pub fn behind<'a>(name: &[u8], args: &'a [Vec<u8>]) -> Option<Invocation<'a>> {
    let family = family(name)?;
    let mut rest = args;
    while let [word, after @ ..] = rest {
        rest = after;
        let name = word.split(|&byte| byte == b'=').next().unwrap_or_default();
        match word.as_slice() {
            b"--" => return first_of(rest),
            _ if lists(family.long_inline, name) => return None,
            _ if lists(family.long_valued, word) => rest = rest.get(1..)?,
            _ if lists(family.verbs, word) => {}
            [b'-', b'-', ..] | [b'+', ..] => {}
            [b'-', letters @ ..] => {
                let Some(at) = letters.iter().position(|letter| family.ends_bundle(letter)) else {
                    continue;
                };
                match (letters[at], &letters[at + 1..]) {
                    (letter, _) if family.inline.contains(&letter) => return None,
                    (letter, []) if family.module == Some(letter) => return first_of(rest),
                    (letter, program) if family.module == Some(letter) => {
                        return Some(Invocation { program, args: rest });
                    }
                    (letter, []) if family.valued.contains(&letter) => rest = rest.get(1..)?,
                    _ => {}
                }
            }
            program => return Some(Invocation { program, args: rest }),
        }
    }
    None
}

impl Family {
    fn ends_bundle(&self, letter: &u8) -> bool {
        self.module == Some(*letter)
            || [self.inline, self.valued, self.attached].iter().any(|set| set.contains(letter))
    }
}

fn family(name: &[u8]) -> Option<&'static Family> {
    let is_loader = [&b"ld-"[..], b"ld.", b"ld64."].iter().any(|start| name.starts_with(start))
        && name.windows(3).any(|part| part == b".so");
    if is_loader {
        return Some(&LOADER);
    }
    let stem = name.split(|byte| !byte.is_ascii_alphabetic()).next()?;
    let is_versioned = name.get(stem.len()).is_none_or(u8::is_ascii_digit);
    FAMILIES.iter().find(|family| is_versioned && lists(family.names, stem))
}

fn first_of(words: &[Vec<u8>]) -> Option<Invocation<'_>> {
    words.split_first().map(|(program, args)| Invocation { program, args })
}

fn lists(list: &[&str], word: &[u8]) -> bool {
    list.iter().any(|listed| listed.as_bytes() == word)
}
