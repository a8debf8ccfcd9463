//! Turns a run's batches into chained rows.

use std::borrow::Cow;

use rusqlite::{Connection, OptionalExtension, params};

use super::chain::{Digest, Key};
use super::class::RetentionClass;
use super::head::{Head, Position};
use super::prune;
use super::row::{self, Detail, MAX_READS, Row};
use crate::{Batch, Decision, Error, Event, Kind, Operation, Process, Run};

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
    for class in RetentionClass::BOTH {
        if events().any(|event| RetentionClass::of(event) == class) {
            prune::metered(db, head, class, |head| {
                appender.extend(class, &mut head.chain_mut(class).tip)
            })?;
            last[class as usize] = head.chain(class).tip.seq.cast_signed();
        }
    }
    head.seq += events().map(length).sum::<u64>();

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
    /// Stores the events that belong in one class. Their seqs count those of the other class too.
    fn extend(&self, class: RetentionClass, tip: &mut Position) -> Result<(), Error> {
        let mut insertion = self.db.prepare_cached(&Row::insertion(class))?;
        let mut last_seq = self.first_seq - 1;
        for batch in self.batches {
            let numbered = batch.events.iter().map(|event| {
                let length = length(event);
                last_seq += length;
                (last_seq, length, event)
            });
            let events = Vec::from_iter(numbered.filter(|it| RetentionClass::of(it.2) == class));
            let Some((last, ..)) = events.last() else { continue };
            let (command, command_digest) = self.intern(class, &batch.process, *last)?;

            for (seq, length, event) in events {
                let (target, detail) = match length {
                    1 => (cut(&event.target, LONGEST_FIELD), detail_of(event)),
                    _ => {
                        let earlier = event.earlier.clone();
                        ((&event.target).into(), Detail { earlier, ..Detail::default() })
                    }
                };
                let detail = (detail != Detail::default()).then(|| json(&detail));
                let [reason, address] = [&event.reason, &event.address]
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
                    rule: &cut(&event.rule, LONGEST_FIELD),
                    target: &target,
                    reason: reason.as_deref(),
                    operation: event.operation.map(Operation::as_str),
                    address: address.as_deref(),
                    link: Digest::default(),
                    detail: detail.as_deref(),
                };
                row.link = self.key.link(&tip.link, &self.run_digest, &command_digest, &row);
                row.insert(&mut insertion)?;
                *tip = Position { seq, link: row.link };
            }
        }
        Ok(())
    }

    /// The row and digest of the process's command, which is now in use up to `last_seq`.
    fn intern(
        &self,
        class: RetentionClass,
        process: &Process,
        last_seq: u64,
    ) -> Result<(i64, Digest), Error> {
        let (program, argv) = (cut(&process.program, LONGEST_FIELD), argv_json(&process.argv));
        let digest = self.key.command(&program, &argv);
        let (db, class, last_seq) = (self.db, class.name(), last_seq.cast_signed());

        // An upsert with RETURNING would need a statement journal, and takes much longer.
        let mut select =
            db.prepare_cached(&format!("SELECT id FROM {class}_commands WHERE digest = ?"))?;
        let id = match select.query_row([digest], |row| row.get(0)).optional()? {
            Some(id) => {
                let sql = format!("UPDATE {class}_commands SET last_seq = ? WHERE id = ?");
                db.prepare_cached(&sql)?.execute([last_seq, id])?;
                id
            }
            None => {
                let sql = format!("INSERT INTO {class}_commands VALUES (NULL, ?, ?, ?, ?)");
                db.prepare_cached(&sql)?.insert(params![digest, last_seq, program, argv])?
            }
        };
        Ok((id, digest))
    }
}

/// How many records an event makes. Reads that do not add up are one, whatever they claim.
fn length(event: &Event) -> u64 {
    let count = event.earlier.len();
    let is_several = (event.kind, event.decision, event.asked)
        == (Kind::Read, Decision::Allow, false)
        && (2..=MAX_READS).contains(&count)
        && event.count == count as u64
        && event.target.len() <= LONGEST_FIELD
        && memchr::memchr_iter(b'\n', event.target.as_bytes()).count() + 1 == count
        && event.earlier.iter().all(|it| *it >= 0);
    if is_several { event.count } else { 1 }
}

fn detail_of(event: &Event) -> Detail {
    let [folder, caller] = [&event.folder, &event.caller]
        .map(|it| it.as_deref().map(|it| cut(it, LONGEST_FIELD).into_owned()));
    let start = event.start.clone().filter(|it| json(it).len() <= LONGEST_ARGV);
    Detail { parent: event.parent, folder, caller, start, earlier: Vec::new() }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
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
    json(&kept)
}
