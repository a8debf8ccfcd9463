//! A record as its lane's table holds it, and the run and command that it refers to.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Statement, params};

use super::chain::Digest;
use super::lane::Lane;
use crate::{Decision, Error, Kind, Run};

const COLUMNS: &str = "seq, run, command, pid, time, kind, decision, asked, count, rule, target, reason, operation, address, link";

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
}

impl<'a> Row<'a> {
    /// SQL for the rows of some lanes that meet a condition, merged in order as they are read.
    /// In the condition, `{lane}` is the lane's name.
    pub fn select(lanes: &[Lane], condition: &str, order: &str) -> String {
        let select = |lane: &Lane| {
            let condition = condition.replace("{lane}", lane.name());
            format!("SELECT {COLUMNS}, {} FROM {} WHERE {condition}", *lane as u8, lane.name())
        };
        let selects: Vec<_> = lanes.iter().map(select).collect();
        format!("{} ORDER BY seq {order}", selects.join(" UNION ALL "))
    }

    /// The seq and lane of a selected row, which even a malformed one has.
    pub fn place(row: &rusqlite::Row) -> Result<(u64, Lane), Error> {
        let lane = if row.get(15)? { Lane::Notable } else { Lane::Routine };
        Ok((row.get::<_, i64>(0)?.try_into().unwrap_or(0), lane))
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
            kind: Kind::from_code(number(5)?.try_into().ok()?)?,
            decision: Decision::from_code(number(6)?.try_into().ok()?)?,
            asked: number(7).filter(|asked| matches!(asked, 0 | 1))? == 1,
            count: number(8)?.cast_unsigned(),
            rule: text(9)??,
            target: text(10)??,
            reason: text(11)?,
            operation: text(12)?,
            address: text(13)?,
            link: row.get(14).ok()?,
        })
    }

    /// SQL for [`insert`](Self::insert).
    pub fn insertion(lane: Lane) -> String {
        format!("INSERT INTO {} ({COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", lane.name())
    }

    pub fn insert(&self, insertion: &mut Statement) -> Result<(), Error> {
        insertion.execute(params![
            self.seq.cast_signed(),
            self.run,
            self.command,
            self.pid,
            self.time,
            self.kind.code(),
            self.decision.code(),
            self.asked,
            self.count.cast_signed(),
            self.rule,
            self.target,
            self.reason,
            self.operation,
            self.address,
            self.link,
        ])?;
        Ok(())
    }

    /// The bytes of text that it holds.
    pub fn text_len(&self) -> usize {
        let optional = [self.reason, self.operation, self.address].into_iter().flatten();
        [self.rule, self.target].into_iter().chain(optional).map(str::len).sum()
    }
}

/// The nearest time that RFC 3339 can show and that is not before 1970.
pub fn credible_time(millis: i64) -> i64 {
    millis.clamp(0, Timestamp::MAX.as_second() * 1000)
}

/// The highest seq in either lane, or 0.
pub fn newest_seq(db: &Connection) -> Result<u64, Error> {
    let mut select = db.prepare_cached(
        "SELECT max(0, ifnull((SELECT max(seq) FROM routine), 0),
                       ifnull((SELECT max(seq) FROM notable), 0))",
    )?;
    Ok(select.query_row([], |row| row.get::<_, i64>(0))?.cast_unsigned())
}

/// The lowest seq in either lane, or 0.
pub fn oldest_seq(db: &Connection) -> Result<u64, Error> {
    let mut select = db.prepare_cached(
        "SELECT max(0, ifnull(min(seq), 0))
         FROM (SELECT min(seq) AS seq FROM routine UNION ALL SELECT min(seq) FROM notable)",
    )?;
    Ok(select.query_row([], |row| row.get::<_, i64>(0))?.cast_unsigned())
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
pub fn command(db: &Connection, lane: Lane, id: i64) -> Result<Option<(String, String)>, Error> {
    let decode = |row: &rusqlite::Row| Some((row.get(0).ok()?, row.get(1).ok()?));
    let sql = format!("SELECT program, argv FROM {}_commands WHERE id = ?", lane.name());
    Ok(db.prepare_cached(&sql)?.query_row([id], |row| Ok(decode(row))).optional()?.flatten())
}
