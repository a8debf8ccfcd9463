//! The words of a command pattern that are not flags.

use std::path::Path;

use super::Glob;
use crate::Context;
use crate::error::Flaw;

/// The real path of the file that an argument names.
pub type Locate<'a> = &'a dyn Fn(&[u8]) -> Option<Vec<u8>>;

#[derive(Clone, Debug)]
pub enum Operand {
    Text(Glob),
    /// `^word`: a subcommand, before which come only flags and their values.
    First(Glob),
    /// `${file}`: the name of anything that exists.
    File,
    /// `${vital_folder}`: a name for one of these real paths, or for a folder above one.
    Vital(Vec<Vec<u8>>),
}

impl Operand {
    pub fn parse(word: &str) -> Result<Self, Flaw> {
        Ok(match (word, word.strip_prefix('^')) {
            ("${file}", _) => Self::File,
            ("${vital_folder}", _) => Self::Vital(Vec::new()),
            (_, Some(rest)) if !rest.is_empty() => Self::First(Glob::parse_argument(rest)?),
            _ => Self::Text(Glob::parse_argument(word)?),
        })
    }

    pub fn bind(&self, context: &Context) -> Self {
        let real = |path: &Path| {
            let real = (context.spellings)(path).pop().unwrap_or_else(|| path.to_owned());
            real.into_os_string().into_encoded_bytes()
        };
        match self {
            Self::Text(glob) => Self::Text(glob.bind(context)),
            Self::First(glob) => Self::First(glob.bind(context)),
            Self::File => Self::File,
            Self::Vital(_) => {
                Self::Vital(vec![real(context.home), real(&context.workspace.join(".git"))])
            }
        }
    }

    /// What follows the first of `args` that matches.
    pub fn find<'a>(&self, args: &'a [Vec<u8>], locate: Locate) -> Option<&'a [Vec<u8>]> {
        let located = |arg: &[u8]| (!arg.starts_with(b"-")).then(|| locate(arg)).flatten();
        self.after(args, |arg, _| match self {
            Self::Text(glob) | Self::First(glob) => glob.matches(arg),
            Self::File => located(arg).is_some(),
            Self::Vital(vital) => {
                located(arg).is_some_and(|real| vital.iter().any(|it| holds(&real, it)))
            }
        })
    }

    /// What follows the first of `args` that may turn out to match.
    pub fn find_unknown<'a>(&self, args: &'a [Vec<u8>]) -> Option<&'a [Vec<u8>]> {
        self.after(args, |arg, may_be_a_value| {
            is_unknown(arg) && !(may_be_a_value && matches!(self, Self::First(_)))
        })
    }

    fn after<'a>(
        &self,
        args: &'a [Vec<u8>],
        matches: impl Fn(&[u8], bool) -> bool,
    ) -> Option<&'a [Vec<u8>]> {
        let is_flag = |arg: &[u8]| arg.starts_with(b"-") || arg.starts_with(b"+");
        let mut may_be_a_value = false;
        for (index, arg) in args.iter().enumerate() {
            if matches(arg, may_be_a_value) {
                return Some(&args[index + 1..]);
            }
            if matches!(self, Self::First(_)) && !is_flag(arg) && !may_be_a_value {
                return None;
            }
            may_be_a_value = arg.starts_with(b"-") && !arg.contains(&b'=');
        }
        None
    }
}

pub fn is_unknown(arg: &[u8]) -> bool {
    arg == crate::Command::UNKNOWN
}

fn holds(folder: &[u8], path: &[u8]) -> bool {
    let rest = path.strip_prefix(folder.strip_suffix(b"/").unwrap_or(folder));
    rest.is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
}
