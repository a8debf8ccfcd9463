//! A row of a class's table, and the run and command that it refers to.
//!
//! It is one record, or up to [`MAX_READS`] allowed reads by one process under one rule. Those have
//! the seqs up to the row's own, and their paths are the lines of its target.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Statement, params};
use serde::{Deserialize, Serialize};

use super::chain::Digest;
use super::class::RetentionClass;
use crate::{Decision, Error, Kind, Operation, Run, Start};

const COLUMNS: &str = "seq, run, command, pid, time, kind, decision, asked, count, rule, target, reason, operation, address, link, detail";
pub const MAX_READS: usize = crate::Event::MAX_READS;

/// What few rows have. A new field needs no new format.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Box<Start>>,
    /// For several reads, how many milliseconds before the row's time each one was.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<i64>,
}

/// One record of a row.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub seq: u64,
    pub time: i64,
    pub target: &'a str,
    pub count: u64,
}

pub struct Row<'a> {
    pub seq: u64,
    pub run: i64,
    pub command: i64,
    pub pid: u32,
    pub time: i64,
    pub kind: Kind,
    pub decision: Decision,
    pub asked: bool,
    pub count: u64,
    pub rule: &'a str,
    pub target: &'a str,
    pub reason: Option<&'a str>,
    pub operation: Option<&'a str>,
    pub address: Option<&'a str>,
    pub link: Digest,
    /// A [`Detail`] as JSON.
    pub detail: Option<&'a str>,
}

impl<'a> Row<'a> {
    /// SQL for the rows of some classes that meet a condition, merged in order as they are read.
    /// In the condition, `{class}` is the class's name.
    pub fn select(classes: &[RetentionClass], condition: &str, order: &str) -> String {
        Self::select_with("NULL", classes, condition, order)
    }

    /// The same with one more column.
    pub fn select_with(
        last: &str,
        classes: &[RetentionClass],
        condition: &str,
        order: &str,
    ) -> String {
        let select = |class: &RetentionClass| {
            format!("SELECT {COLUMNS}, {}, {last} FROM {{class}} WHERE {condition}", *class as u8)
                .replace("{class}", class.name())
        };
        let selects: Vec<_> = classes.iter().map(select).collect();
        format!("{} ORDER BY seq {order}", selects.join(" UNION ALL "))
    }

    /// The seq and class of a selected row, which even a malformed one has.
    pub fn place(row: &rusqlite::Row) -> Result<(u64, RetentionClass), Error> {
        let class = if row.get(16)? { RetentionClass::Notable } else { RetentionClass::Routine };
        Ok((row.get::<_, i64>(0)?.try_into().unwrap_or(0), class))
    }

    /// A selected row, unless it holds something that no writer would store.
    pub fn decode(row: &'a rusqlite::Row) -> Option<Self> {
        let number = |index| row.get_ref(index).ok()?.as_i64().ok();
        let text = |index| row.get_ref(index).ok()?.as_str_or_null().ok();
        Some(Self {
            seq: number(0)?.try_into().ok()?,
            run: number(1)?,
            command: number(2)?,
            pid: number(3)?.try_into().ok()?,
            time: number(4).filter(|&time| time == credible_time(time))?,
            kind: *Kind::ALL.get(usize::try_from(number(5)?).ok()?)?,
            decision: *Decision::ALL.get(usize::try_from(number(6)?).ok()?)?,
            asked: number(7).filter(|asked| matches!(asked, 0 | 1))? == 1,
            count: number(8)?.cast_unsigned(),
            rule: text(9)??,
            target: text(10)??,
            reason: text(11)?,
            operation: text(12)?,
            address: text(13)?,
            link: row.get(14).ok()?,
            detail: text(15)?,
        })
    }

    /// How many records it holds.
    pub fn length(&self) -> u64 {
        if self.kind == Kind::Read && self.detail.is_some_and(|it| it.starts_with(r#"{"earlier""#))
        {
            self.count.clamp(1, self.seq.clamp(1, MAX_READS as u64))
        } else {
            1
        }
    }

    /// Its detail and its records, oldest first. `None` if it is malformed.
    pub fn unpack(&self) -> Option<(Detail, Vec<Member<'a>>)> {
        let mut detail: Detail =
            self.detail.map_or(Ok(Detail::default()), serde_json::from_str).ok()?;
        let Self { seq, time, target, count, .. } = *self;
        // Format 1 had these two in other columns.
        if self.kind == Kind::Exec {
            detail.parent = detail.parent.or_else(|| self.address?.parse().ok());
        } else if self.operation == Some(Operation::Start.as_str()) && detail.start.is_none() {
            detail.start = self.reason.and_then(Start::of_format_1).map(Box::new);
        }
        if detail.earlier.is_empty() {
            return Some((detail, vec![Member { seq, time, target, count }]));
        }
        let reads = (seq + 1 - self.length()..=seq).zip(target.split('\n')).zip(&detail.earlier);
        let member = |((seq, target), earlier): ((u64, &'a str), &i64)| Member {
            seq,
            time: credible_time(time.saturating_sub(*earlier)),
            target,
            count: 1,
        };
        let members: Vec<_> = reads.map(member).collect();
        (members.len() as u64 == count).then_some((detail, members))
    }

    /// SQL for [`insert`](Self::insert).
    pub fn insertion(class: RetentionClass) -> String {
        format!("INSERT INTO {} ({COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", class.name())
    }

    pub fn insert(&self, insertion: &mut Statement) -> Result<(), Error> {
        insertion.execute(params![
            self.seq.cast_signed(),
            self.run,
            self.command,
            self.pid,
            self.time,
            self.kind as u8,
            self.decision as u8,
            self.asked,
            self.count.cast_signed(),
            self.rule,
            self.target,
            self.reason,
            self.operation,
            self.address,
            self.link,
            self.detail,
        ])?;
        Ok(())
    }

    /// The bytes of text that it holds.
    pub fn text_len(&self) -> usize {
        let optional =
            [self.reason, self.operation, self.address, self.detail].into_iter().flatten();
        [self.rule, self.target].into_iter().chain(optional).map(str::len).sum()
    }
}

/// The nearest time that RFC 3339 can show and that is not before 1970.
pub fn credible_time(millis: i64) -> i64 {
    millis.clamp(0, Timestamp::MAX.as_second() * 1000)
}

/// The highest seq in either class, or 0.
pub fn newest_seq(db: &Connection) -> Result<u64, Error> {
    let mut select = db.prepare_cached(
        "SELECT max(0, ifnull((SELECT max(seq) FROM routine), 0),
                       ifnull((SELECT max(seq) FROM notable), 0))",
    )?;
    Ok(select.query_row([], |row| row.get::<_, i64>(0))?.cast_unsigned())
}

/// A seq that no record's is below.
pub fn oldest_seq(db: &Connection) -> Result<u64, Error> {
    let mut select = db.prepare_cached(
        "SELECT max(0, ifnull(min(seq), 0))
         FROM (SELECT min(seq) AS seq FROM routine UNION ALL SELECT min(seq) FROM notable)",
    )?;
    let lowest_row = select.query_row([], |row| row.get::<_, i64>(0))?.cast_unsigned();
    Ok(lowest_row.saturating_sub(MAX_READS as u64))
}

/// The run that [`Row::run`] refers to, unless it is gone or malformed.
pub fn run(db: &Connection, id: i64) -> Result<Option<Run>, Error> {
    let decode = |row: &rusqlite::Row| {
        Some(Run { id: row.get(0).ok()?, name: row.get(1).ok()?, uid: row.get(2).ok()? })
    };
    let mut select = db.prepare_cached("SELECT run_id, name, uid FROM runs WHERE id = ?")?;
    Ok(select.query_row([id], |row| Ok(decode(row))).optional()?.flatten())
}

/// The program and JSON argv that [`Row::command`] refers to, unless they are gone or malformed.
pub fn command(
    db: &Connection,
    class: RetentionClass,
    id: i64,
) -> Result<Option<(String, String)>, Error> {
    let decode = |row: &rusqlite::Row| Some((row.get(0).ok()?, row.get(1).ok()?));
    let sql = format!("SELECT program, argv FROM {}_commands WHERE id = ?", class.name());
    Ok(db.prepare_cached(&sql)?.query_row([id], |row| Ok(decode(row))).optional()?.flatten())
}
