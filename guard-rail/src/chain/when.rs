//! Conditions on a request's context.

use super::Context;

/// Each list that is not empty must have a match. In their entries `*` is any text.
#[derive(Clone, Debug, Default)]
pub struct When {
    /// For the user.
    pub user: Vec<String>,
    /// For any of their roles.
    pub role: Vec<String>,
    /// For the request's path.
    pub path: Vec<String>,
    /// For any of the tools on offer.
    pub tools: Vec<String>,
}

impl When {
    pub(super) fn holds(&self, context: &Context) -> bool {
        [
            (&self.user, context.user.as_slice()),
            (&self.role, &context.roles),
            (&self.path, context.path.as_slice()),
            (&self.tools, &context.tools),
        ]
        .iter()
        .all(|(patterns, values)| {
            patterns.is_empty() || values.iter().any(|it| is_among(it, patterns))
        })
    }
}

/// Whether a name matches any of these patterns.
pub fn is_among(name: &str, patterns: &[String]) -> bool {
    let matches = |pattern: &String| {
        let mut parts = pattern.split('*');
        let rest = name.strip_prefix(parts.next()?)?;
        let Some(last) = parts.next_back() else { return rest.is_empty().then_some(()) };
        let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))?;
        rest.ends_with(last).then_some(())
    };
    patterns.iter().any(|pattern| matches(pattern).is_some())
}

#[cfg(test)]
#[test]
fn a_star_is_any_text() {
    let matches = |pattern: &str, name| is_among(name, &[pattern.to_owned()]);
    assert!(matches("*", "") && matches("a*c*e", "abcde") && matches("a**", "a"));
    assert!(!matches("a", "ab") && !matches("ab*b", "ab") && !matches("*a*b", "ba"));
}
