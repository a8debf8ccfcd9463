//! The patterns of `settings`.

use super::{Glob, braces};
use crate::Settings;
use crate::error::Flaw;

/// `FILE:KEY` or `FILE:KEY=VALUE`, in lower case.
#[derive(Clone, Debug)]
pub struct SettingPattern {
    pub file: Settings,
    key: Glob,
    value: Option<Glob>,
}

impl SettingPattern {
    /// Parses a pattern into one for each alternative of its braces.
    pub fn parse(text: &str) -> Result<Vec<Self>, Flaw> {
        let parse = |text: &String| {
            let (file, rest) = Settings::split(text).ok_or_else(|| {
                Flaw::new("a setting is `git:KEY` or `claude:KEY`")
                    .help("write one such as `git:core.pager` or `git:alias.*=!*`")
            })?;
            let (key, value) = rest.split_once('=').map_or((rest, None), |(a, b)| (a, Some(b)));
            Ok(Self { file, key: Glob::parse(key)?, value: value.map(Glob::parse).transpose()? })
        };
        braces::expand(&text.to_ascii_lowercase())?.iter().map(parse).collect()
    }

    /// The key and the value are in lower case.
    pub fn matches(&self, file: Settings, key: &[u8], value: &[u8]) -> bool {
        self.file == file
            && self.key.matches(key)
            && self.value.as_ref().is_none_or(|glob| glob.matches(value))
    }
}
