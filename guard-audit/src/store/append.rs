//! Turns a run's batches into chained rows.

use std::borrow::Cow;

use rusqlite::{Connection, OptionalExtension, params};

use super::chain::{Digest, Key};
use super::head::{Head, Position};
use super::lane::Lane;
use super::prune;
use super::row::{self, Row};
use crate::{Batch, Error, Process, Run};

const LONGEST_FIELD: usize = 64 << 10;
const LONGEST_ARGV: usize = 1 << 20;

pub fn append(
    db: &Connection,
    key: &Key,
    head: &mut Head,
    run: &Run,
    batches: &[Batch],
    spool_offset: u64,
) -> Result<(), Error> {
    let first_seq = head.seq + 1;
    let id = register(db, run, first_seq)?;
    let appender = Appender { db, key, run: id, run_digest: key.run(run), batches, first_seq };
    let events = || batches.iter().flat_map(|batch| &batch.events);

    let mut last = [0; 2];
    for lane in Lane::BOTH {
        if events().any(|event| Lane::of(event) == lane) {
            prune::metered(db, head, lane, |head| {
                appender.extend(lane, &mut head.chain_mut(lane).tip)
            })?;
            last[lane as usize] = head.chain(lane).tip.seq.cast_signed();
        }
    }
    head.seq += events().count() as u64;

    let mut update = db.prepare_cached(
        "UPDATE runs SET spool_offset = ?, last_routine = max(last_routine, ?),
                         last_notable = max(last_notable, ?) WHERE id = ?",
    )?;
    update.execute([spool_offset.cast_signed(), last[0], last[1], id])?;
    Ok(())
}

/// The run's row, made if need be.
fn register(db: &Connection, run: &Run, first_seq: u64) -> Result<i64, Error> {
    let mut select =
        db.prepare_cached("SELECT id, name = ?2 AND uid = ?3 FROM runs WHERE run_id = ?1")?;
    let known =
        select.query_row((&run.id, &run.name, run.uid), |row| Ok((row.get(0)?, row.get(1)?)));
    match known.optional()? {
        Some((id, true)) => Ok(id),
        Some((_, false)) => Err(Error::RunChanged(run.id.clone())),
        None => {
            let mut insert =
                db.prepare_cached("INSERT INTO runs VALUES (NULL, ?, ?, ?, 0, ?, 0, 0)")?;
            Ok(insert.insert((&run.id, &run.name, run.uid, first_seq.cast_signed()))?)
        }
    }
}

struct Appender<'a> {
    db: &'a Connection,
    key: &'a Key,
    run: i64,
    run_digest: Digest,
    batches: &'a [Batch],
    first_seq: u64,
}

impl Appender<'_> {
    /// Stores the events that belong in one lane. Their seqs count those of the other lane too.
    fn extend(&self, lane: Lane, tip: &mut Position) -> Result<(), Error> {
        let mut insertion = self.db.prepare_cached(&Row::insertion(lane))?;
        let mut next_seq = self.first_seq;
        for batch in self.batches {
            let seqs = next_seq..next_seq + batch.events.len() as u64;
            next_seq = seqs.end;
            let events = || {
                let numbered = batch.events.iter().enumerate();
                numbered
                    .filter(|(_, it)| Lane::of(it) == lane)
                    .map(|(i, it)| (seqs.start + i as u64, it))
            };
            let Some((last_seq, _)) = events().next_back() else { continue };
            let (command, command_digest) = self.intern(lane, &batch.process, last_seq)?;

            for (seq, event) in events() {
                let [rule, target] = [&event.rule, &event.target].map(|it| cut(it, LONGEST_FIELD));
                let parent = event.parent.map(|pid| pid.to_string());
                let address =
                    if event.kind == crate::Kind::Exec { &parent } else { &event.address };
                let [reason, operation, address] = [&event.reason, &event.operation, address]
                    .map(|it| it.as_deref().map(|it| cut(it, LONGEST_FIELD)));
                let mut row = Row {
                    seq,
                    run: self.run,
                    command,
                    pid: batch.process.pid,
                    time: row::credible_time(event.time),
                    kind: event.kind,
                    decision: event.decision,
                    asked: event.asked,
                    count: event.count,
                    rule: &rule,
                    target: &target,
                    reason: reason.as_deref(),
                    operation: operation.as_deref(),
                    address: address.as_deref(),
                    link: Digest::default(),
                };
                row.link = self.key.link(&tip.link, &self.run_digest, &command_digest, &row);
                row.insert(&mut insertion)?;
                *tip = Position { seq, link: row.link };
            }
        }
        Ok(())
    }

    /// The row and digest of the process's command, which is now in use up to `last_seq`.
    fn intern(&self, lane: Lane, process: &Process, last_seq: u64) -> Result<(i64, Digest), Error> {
        let (program, argv) = (cut(&process.program, LONGEST_FIELD), argv_json(&process.argv));
        let digest = self.key.command(&program, &argv);
        let (db, lane, last_seq) = (self.db, lane.name(), last_seq.cast_signed());

        // An upsert with RETURNING would need a statement journal, and takes much longer.
        let mut select =
            db.prepare_cached(&format!("SELECT id FROM {lane}_commands WHERE digest = ?"))?;
        let id = match select.query_row([digest], |row| row.get(0)).optional()? {
            Some(id) => {
                let sql = format!("UPDATE {lane}_commands SET last_seq = ? WHERE id = ?");
                db.prepare_cached(&sql)?.execute([last_seq, id])?;
                id
            }
            None => {
                let sql = format!("INSERT INTO {lane}_commands VALUES (NULL, ?, ?, ?, ?)");
                db.prepare_cached(&sql)?.insert(params![digest, last_seq, program, argv])?
            }
        };
        Ok((id, digest))
    }
}

fn cut(text: &str, longest: usize) -> Cow<'_, str> {
    match text.split_at(text.floor_char_boundary(longest)) {
        (whole, "") => whole.into(),
        (kept, rest) => format!("{kept}…[{} bytes cut]", rest.len()).into(),
    }
}

fn argv_json(argv: &[String]) -> String {
    let mut room = LONGEST_ARGV;
    let mut kept = Vec::new();
    for (index, word) in argv.iter().enumerate() {
        if room == 0 {
            kept.push(format!("…[{} arguments cut]", argv.len() - index).into());
            break;
        }
        kept.push(cut(word, room));
        // Its quotes and comma count too, so that empty words cannot go on for ever.
        room = room.saturating_sub(word.len() + 3);
    }
    serde_json::to_string(&kept).expect("a list of strings is JSON")
}
