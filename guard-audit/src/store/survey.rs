//! Searches and counts over much of the store, in steps of bounded work.

use std::collections::HashMap;

use rusqlite::named_params;

use super::Store;
use super::class::RetentionClass;
use super::query::{PAGE_BYTES, PAGE_RECORDS, Search, malformed};
use super::row::{self, MAX_READS, Member, Row};
use crate::{Count, Decision, Error, Filter, Found, Kind, Query, Tally};

/// How many seqs one step covers.
const WINDOW: u64 = 200_000;
const MAX_COUNTS: usize = 20_000;
const MINUTE: i64 = 60_000;

impl Store {
    /// The newest records that match, from the newest on.
    ///
    /// It is bounded as a [`page`](Self::page) is, but looks at up to 200,000 rows.
    pub fn search(&self, query: &Query) -> Result<Found, Error> {
        let snapshot = self.db.unchecked_transaction()?;
        let newest = row::newest_seq(&snapshot)?;
        let Filter { uid, run, decision, kind, since, .. } = &query.filter;
        let classes = Search::new(&snapshot, &query.filter).classes();
        let any_decision = Filter { decision: None, ..query.filter.clone() };
        let mut search = Search::new(&snapshot, &any_decision);
        let top = query.before.map_or(newest, |it| it.saturating_sub(1).min(newest));
        let [first, last] = search.range(query.after.min(top), top)?;
        let (bottom, top) = (
            first.cast_unsigned().max(row::oldest_seq(&snapshot)?.saturating_sub(1)),
            last.cast_unsigned().min(top),
        );
        let low = bottom.max(top.saturating_sub(WINDOW));

        let outside_target = ":text IS NULL OR rule LIKE :text ESCAPE '!'
            OR ifnull(reason LIKE :text ESCAPE '!' OR target || ' ' || operation LIKE :text ESCAPE '!', false)
            OR run IN (SELECT id FROM runs WHERE name LIKE :text ESCAPE '!') OR command IN
            (SELECT id FROM {class}_commands WHERE last_seq > :low AND (program LIKE :text ESCAPE '!' OR argv LIKE :words ESCAPE '!'))";
        let condition = format!("seq > :low AND seq < :top + {MAX_READS}
            AND ifnull(kind = :kind, true) AND ifnull(decision BETWEEN :decision AND :strictest, true)
            AND ifnull(time >= :since, true) AND ifnull(rule = :rule, true)
            AND (:uid IS NULL AND :run IS NULL OR run IN
                (SELECT id FROM runs WHERE ifnull(uid = :uid, true) AND ifnull(:run IN (run_id, name), true)))
            AND (target LIKE :text ESCAPE '!' OR {outside_target})");
        let mut select = snapshot.prepare_cached(&Row::select_with(
            outside_target,
            classes,
            &condition,
            "DESC",
        ))?;
        let text = Some(query.text.trim()).filter(|it| !it.is_empty());
        // A command is stored as a JSON list, so each space of the text may be any gap in that.
        let in_json = |word: &str| {
            let json = serde_json::Value::from(word).to_string();
            json[1..json.len() - 1].to_owned()
        };
        let pieces = between_escapes(text.unwrap_or_default());
        let words =
            pieces.iter().flat_map(|it| it.split([' ', '\'', '\\'])).filter(|it| !it.is_empty());
        let mut rows = select.query(named_params! {
            ":low": low.cast_signed(),
            ":top": top.cast_signed(),
            ":kind": kind.map(|it| it as u8),
            ":decision": decision.map(|it| it as u8),
            ":strictest": decision.map(|it| if query.or_stricter { Decision::Kill } else { it } as u8),
            ":since": since,
            ":rule": query.rule,
            ":uid": uid,
            ":run": run,
            ":text": text.map(|_| pattern(pieces.iter().map(|it| it.to_string()))),
            ":words": text.map(|_| pattern(words.map(in_json))),
        })?;

        let mut found =
            Found { records: Vec::new(), newest, before: (low > bottom).then_some(low + 1) };
        let (mut bytes, sought) =
            (0, Vec::from_iter(pieces.iter().map(|it| it.to_ascii_lowercase())));
        let has_sought = |text: &str| {
            sought.iter().try_fold(text, |rest, it| Some(rest.split_once(it.as_str())?.1)).is_some()
        };
        'step: while let Some(raw) = rows.next()? {
            let ((seq, class), all_match) = (Row::place(raw)?, raw.get::<_, bool>(17)?);
            let row = Row::decode(raw).ok_or_else(|| malformed(seq))?;
            let is_wanted = |it: &Member| {
                (low + 1..=top).contains(&it.seq)
                    && (all_match || has_sought(&it.target.to_ascii_lowercase()))
            };
            for (record, size) in search.records(&row, class, is_wanted)?.into_iter().rev() {
                if found.records.len() >= query.limit.clamp(1, PAGE_RECORDS) || bytes > PAGE_BYTES {
                    found.before = Some(record.seq + 1);
                    break 'step;
                }
                found.records.push(record);
                bytes += size;
            }
        }
        Ok(found)
    }

    /// Adds up the next records after the seq `after`, of one user or of all.
    pub fn tally(&self, uid: Option<u32>, after: u64) -> Result<Tally, Error> {
        let snapshot = self.db.unchecked_transaction()?;
        let newest = row::newest_seq(&snapshot)?;
        let low = after.max(row::oldest_seq(&snapshot)?.saturating_sub(1));
        let mut tally =
            Tally { next: newest.min(low.saturating_add(WINDOW)), newest, ..Tally::default() };
        let select = |class: RetentionClass| {
            format!(
                "SELECT seq, run, time, kind, decision, count, rule FROM {} WHERE seq > ?1 AND seq <= ?2",
                class.name()
            )
        };
        let mut select = snapshot.prepare_cached(
            &(RetentionClass::BOTH.map(select).join(" UNION ALL ") + " ORDER BY seq"),
        )?;
        let mut rows = select.query([low.cast_signed(), tally.next.cast_signed()])?;

        // For each run its place in the tally, unless it is another user's.
        let mut runs: HashMap<i64, Option<usize>> = HashMap::new();
        let mut groups: HashMap<(usize, i64, Kind, Decision), HashMap<String, usize>> =
            HashMap::new();
        while let Some(raw) = rows.next()? {
            let (seq, id, time) =
                (raw.get::<_, i64>(0)?.cast_unsigned(), raw.get(1)?, raw.get::<_, i64>(2)?);
            if tally.counts.len() >= MAX_COUNTS {
                tally.next = seq - 1;
                break;
            }
            if let std::collections::hash_map::Entry::Vacant(slot) = runs.entry(id) {
                let run = row::run(&snapshot, id)?.ok_or_else(|| malformed(seq))?;
                let is_wanted = uid.is_none_or(|uid| uid == run.uid);
                slot.insert(is_wanted.then_some(tally.runs.len()));
                tally.runs.extend(is_wanted.then_some(run));
            }
            let Some(run) = runs[&id] else { continue };
            let codes = Kind::ALL
                .get(usize::from(raw.get::<_, u8>(3)?))
                .zip(Decision::ALL.get(usize::from(raw.get::<_, u8>(4)?)));
            let ((&kind, &decision), rule) =
                codes.zip(raw.get_ref(6)?.as_str().ok()).ok_or_else(|| malformed(seq))?;
            let rules = groups.entry((run, time / MINUTE, kind, decision)).or_default();
            let index = rules.get(rule).copied().unwrap_or_else(|| {
                let short = rule[..rule.floor_char_boundary(128)].to_owned();
                tally.counts.push(Count { run, time, kind, decision, rule: short, count: 0 });
                rules.insert(rule.to_owned(), tally.counts.len() - 1);
                tally.counts.len() - 1
            });
            let count = &mut tally.counts[index].count;
            *count = count.saturating_add(raw.get::<_, i64>(5)?.cast_unsigned());
        }
        Ok(tally)
    }
}

/// The text around each `\n`, `\t` and `\u{...}`, with which a display shows what cannot be seen.
fn between_escapes(text: &str) -> Vec<&str> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, _) in text.match_indices('\\') {
        let length = match &text[at..] {
            rest if rest.starts_with("\\n") || rest.starts_with("\\t") => Some(2),
            rest => rest.find('}').filter(|_| rest.starts_with("\\u{")).map(|end| end + 1),
        };
        if let Some(length) = length.filter(|_| at >= start) {
            pieces.push(&text[start..at]);
            start = at + length;
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// For `LIKE`: these pieces in order, with anything around them.
fn pattern(pieces: impl Iterator<Item = String>) -> String {
    pieces.fold("%".into(), |all, it| {
        all + &it.replace('!', "!!").replace('%', "!%").replace('_', "!_") + "%"
    })
}
