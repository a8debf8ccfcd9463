//! What well-known programs do with their arguments.

mod files;
mod output;
mod starts;

pub use self::files::{Use, patched_files, uses};
pub use self::output::output;
pub use self::starts::{Start, What, starts};
use crate::{SOME, UNKNOWN};

/// Whether a word is in a list with spaces between.
fn among(word: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// A command line as `getopt` reads it.
pub struct Arguments<'a> {
    flags: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    /// `valued` lists the flags that take a value.
    pub fn new(args: &'a [String], valued: &str) -> Self {
        Self::read(args, valued, false)
    }

    /// The first operand ends the flags.
    pub fn leading(args: &'a [String], valued: &str) -> Self {
        Self::read(args, valued, true)
    }

    fn read(args: &'a [String], valued: &str, stops: bool) -> Self {
        let (mut flags, mut operands) = (Vec::new(), Vec::new());
        let mut rest = args.iter().map(String::as_str);
        while let Some(arg) = rest.next() {
            if arg == "--" {
                break;
            } else if arg.starts_with("--") {
                let (name, value) =
                    arg.split_once('=').map_or((arg, None), |it| (it.0, Some(it.1)));
                flags.push((
                    name.into(),
                    value.or_else(|| among(name, valued).then(|| rest.next())?),
                ));
            } else if arg.len() > 1 && arg.starts_with('-') {
                for (at, letter) in arg.char_indices().skip(1) {
                    let name = format!("-{letter}");
                    if among(&name, valued) {
                        let attached = Some(&arg[at + 1..]).filter(|it| !it.is_empty());
                        flags.push((name, attached.or_else(|| rest.next())));
                        break;
                    }
                    flags.push((name, None));
                }
            } else {
                operands.push(arg);
                if stops {
                    break;
                }
            }
        }
        operands.extend(rest);
        Self { flags, operands }
    }

    /// Whether any of these flags is given.
    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|(name, _)| among(name, names))
    }

    /// The values of these flags.
    pub fn values(&self, names: &str) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter(move |it| among(&it.0, names)).filter_map(|it| it.1)
    }
}

/// The folders at which `find` starts.
fn find_roots(args: &[String]) -> Vec<&str> {
    let all = args.iter().map(String::as_str).skip_while(|it| among(it, "-H -L -P"));
    let roots: Vec<_> = all.take_while(|it| !it.starts_with(['-', '(', '!'])).collect();
    if roots.is_empty() { vec!["."] } else { roots }
}

/// What `find` finds: some file beneath each folder, named as far as its `-name` tells.
fn found(args: &[String]) -> Vec<String> {
    let is_plain = !args.iter().any(|it| among(it, "! -not -prune"));
    let named =
        args.windows(2).find(|it| is_plain && it[0] == "-name" && !it[1].contains(['?', '[']));
    let name =
        named.map(|it| format!("/{}", it[1].trim_end_matches('*').replace('*', &SOME.to_string())));
    let name = name.unwrap_or_default();
    find_roots(args)
        .iter()
        .map(|root| format!("{}/{SOME}{name}", root.trim_end_matches('/')))
        .collect()
}

/// Whether a text is lines of names, of which some are not known.
pub fn is_listing(text: &str) -> bool {
    text.contains(SOME) && !text.contains(UNKNOWN)
}
