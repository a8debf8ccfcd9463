//! Rules on the keys that a run sets.

use super::{Found, Rank};
use crate::Settings;
use crate::document::Rule;
use crate::pattern::SettingPattern;

/// Each rule's patterns and exceptions.
#[derive(Debug, Default)]
pub struct SettingRules(Vec<(Rank, [Vec<SettingPattern>; 2])>);

impl SettingRules {
    pub fn add(&mut self, rank: Rank, rule: &Rule) {
        if !rule.targets.settings.is_empty() {
            self.0.push((rank, [&rule.targets, &rule.except].map(|it| it.settings.clone())));
        }
    }

    pub fn strictest_on(&self, file: Settings) -> Option<Rank> {
        let rule = self.0.iter().find(|(_, [own, _])| own.iter().any(|it| it.file == file));
        rule.map(|(rank, _)| *rank)
    }

    pub fn decide(&self, file: Settings, key: &[u8], value: &[u8]) -> Found {
        let (key, value) = (key.to_ascii_lowercase(), value.to_ascii_lowercase());
        let matches = |all: &[SettingPattern]| all.iter().any(|it| it.matches(file, &key, &value));
        let rule = self.0.iter().find(|(_, [own, except])| matches(own) && !matches(except));
        Found { rank: rule.map(|(rank, _)| *rank), ..Found::default() }
    }
}
