//! Bounds on a policy, so that a hostile or broken one is refused quickly.

use guard_common::reads::fact;

use crate::error::Flaw;

/// Bytes in all the files of one policy.
pub const SOURCE_BYTES: usize = 4 << 20;
/// Files in one policy, built-in ones included.
pub const FILES: usize = 64;
/// Rails in all files.
pub const RAILS: usize = 256;
/// Lists and mappings within each other.
pub const NESTING: usize = 16;
/// YAML values in one file.
pub const VALUES: usize = 250_000;
/// YAML aliases in one file.
pub const ALIASES: usize = 10_000;
/// Rules in all the files of one policy.
pub const RULES: usize = 10_000;
/// Characters in an id.
pub const ID_LENGTH: usize = 100;
/// Characters in a reason.
pub const REASON_LENGTH: usize = 1_000;
/// Bytes in one pattern.
pub const PATTERN_BYTES: usize = 4_096;
/// What the braces of one pattern may expand to.
pub const ALTERNATIVES: usize = 256;
/// Braces within each other.
pub const BRACE_NESTING: usize = 8;
/// Patterns in one policy, with braces expanded.
pub const PATTERNS: usize = 50_000;
/// Bytes in those patterns.
pub const EXPANDED_BYTES: usize = 2 << 20;
/// Regular expressions in one policy.
pub const REGEXES: usize = 1_000;
/// Bytes in one compiled regular expression.
pub const REGEX_BYTES: usize = 128 << 10;
/// The values of a variable that stands for destinations. Further ones are left out.
pub const VARIABLE_HOSTS: usize = 64;
/// Labels in one run.
pub const LABELS: usize = fact::LABELS.count_ones() as usize;
/// Different conditions on programs in one policy.
pub const PROGRAM_CONDITIONS: usize = fact::PROGRAMS.count_ones() as usize;

/// What the files read so far have used of the limits that they share.
#[derive(Default)]
pub struct Budget {
    rules: usize,
    patterns: usize,
    pattern_bytes: usize,
    regexes: usize,
}

impl Budget {
    /// Counts one rule.
    pub fn rule(&mut self) -> Result<(), Flaw> {
        spend(&mut self.rules, 1, RULES, "rules")
    }

    /// Counts a pattern of `length` bytes whose braces expand in `count` ways.
    pub fn patterns(&mut self, count: usize, length: usize) -> Result<(), Flaw> {
        spend(&mut self.patterns, count, PATTERNS, "patterns, with braces expanded")?;
        let what = "bytes of patterns, with braces expanded";
        spend(&mut self.pattern_bytes, count * length, EXPANDED_BYTES, what)
    }

    /// Counts one regular expression.
    pub fn regex(&mut self) -> Result<(), Flaw> {
        spend(&mut self.regexes, 1, REGEXES, "regular expressions")
    }
}

fn spend(used: &mut usize, amount: usize, limit: usize, what: &str) -> Result<(), Flaw> {
    *used += amount;
    if *used > limit {
        return Err(Flaw::new(format!("a policy may hold at most {limit} {what}"))
            .help("cover more with each pattern: name a folder, or use `*`"));
    }
    Ok(())
}
