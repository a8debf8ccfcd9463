//! Expands `{a,b}` into the patterns that it stands for.

use std::str::Chars;

use crate::error::Flaw;
use crate::limits::{ALTERNATIVES, BRACE_NESTING};

/// Every alternative of `text`, with escapes kept. Braces that hold no comma are plain text.
pub fn expand(text: &str) -> Result<Vec<String>, Flaw> {
    if !text.contains('{') {
        return Ok(vec![text.to_owned()]);
    }
    Ok(sequence(&mut text.chars(), 0)?.0)
}

/// Refuses a pattern that would expand in `count` ways, if those are too many.
pub fn check_count(count: usize) -> Result<(), Flaw> {
    if count > ALTERNATIVES {
        return Err(Flaw::new(format!("these braces expand to over {ALTERNATIVES} patterns"))
            .help("use `*` or a class such as `[a-f]` for some of them"));
    }
    Ok(())
}

/// Reads up to the `,` or `}` that ends an alternative, which it returns, or else to the end.
fn sequence(chars: &mut Chars, depth: usize) -> Result<(Vec<String>, Option<char>), Flaw> {
    let mut heads = vec![String::new()];
    while let Some(c) = chars.next() {
        match c {
            ',' | '}' if depth > 0 => return Ok((heads, Some(c))),
            '{' => {
                let tails = group(chars, depth + 1)?;
                check_count(heads.len() * tails.len())?;
                let joined = |head: String| tails.iter().map(move |tail| [&*head, tail].concat());
                heads = heads.into_iter().flat_map(joined).collect();
            }
            _ => {
                let escaped = if c == '\\' { chars.next() } else { None };
                for head in &mut heads {
                    head.push(c);
                    head.extend(escaped);
                }
            }
        }
    }
    Ok((heads, None))
}

/// Reads what follows a `{`.
fn group(chars: &mut Chars, depth: usize) -> Result<Vec<String>, Flaw> {
    if depth > BRACE_NESTING {
        return Err(Flaw::new(format!("braces may be nested at most {BRACE_NESTING} deep")));
    }
    let mut all = Vec::new();
    loop {
        match sequence(chars, depth)? {
            (_, None) => {
                return Err(Flaw::new("this `{` is never closed")
                    .help("add the `}`, or write `\\{` for the character itself"));
            }
            (only, Some('}')) if all.is_empty() => {
                return Ok(only.iter().map(|inner| format!("{{{inner}}}")).collect());
            }
            (more, Some(end)) => {
                all.extend(more);
                check_count(all.len())?;
                if end == '}' {
                    return Ok(all);
                }
            }
        }
    }
}
