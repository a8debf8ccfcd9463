//! The databases that a run has made, as far as its commands tell.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use guard_text::is_listed;

/// The flags of PostgreSQL's and MySQL's clients that take a value, and those of them that pick a server.
const WITH_VALUE: &str = "-h -p -P -U -u -S -d -D -c -e -f -v -O -T -E -l -F -o --host --port --username --user --socket \
    --dbname --database --command --execute --file --owner --template --encoding --maintenance-db";
const OF_SERVER: &str = "-h -p -P -S --host --port --socket";

/// A server as a command names it, and a database on it.
type Database = (Vec<String>, String);

pub struct Databases {
    began: SystemTime,
    made: Mutex<HashSet<Database>>,
    /// By process, the one that counts once it has ended well.
    making: Mutex<HashMap<u32, Database>>,
}

impl Default for Databases {
    fn default() -> Self {
        Self { began: SystemTime::now(), made: Mutex::default(), making: Mutex::default() }
    }
}

/// The parts of a client's command.
#[derive(Default)]
struct Client {
    name: String,
    server: Vec<String>,
    database: Option<String>,
    operands: Vec<String>,
    /// Each statement, in words.
    statements: Vec<Vec<String>>,
}

impl Client {
    fn read(argv: &[Vec<u8>]) -> Option<Self> {
        let name = str::from_utf8(argv.first()?.rsplit(|it| *it == b'/').next()?).ok()?;
        ["createdb", "dropdb", "psql", "mysql", "mariadb", "mysqladmin", "sqlite3", "duckdb"]
            .contains(&name)
            .then_some(())?;
        let (mut client, mut words) = (
            Self { name: name.into(), ..Self::default() },
            argv[1..].iter().map(|it| guard_text::text(it)),
        );
        while let Some(word) = words.next() {
            let (flag, value) = match word.split_once('=').filter(|_| word.starts_with("--")) {
                Some((flag, value)) => (flag, value.into()),
                None if is_listed(WITH_VALUE, &word) => (&*word, words.next()?),
                None if word.get(..2).is_some_and(|it| is_listed(WITH_VALUE, it)) => {
                    (&word[..2], word[2..].into())
                }
                None if word.starts_with('-') => continue,
                None => ("", word.clone()),
            };
            match flag {
                "" => client.operands.push(value),
                "-d" | "-D" | "--dbname" | "--database" => client.database = Some(value),
                "-c" | "-e" | "--command" | "--execute" => {
                    client.statements.extend(value.split(';').map(words_of))
                }
                _ if is_listed(OF_SERVER, flag) => client.server.push(value),
                _ => {}
            }
        }
        client.server.sort();
        Some(client)
    }

    fn on_server(&self, name: &str) -> Database {
        (self.server.clone(), name.into())
    }
}

fn words_of(statement: &str) -> Vec<String> {
    statement.split_whitespace().map(|it| it.trim_matches(['"', '`']).to_lowercase()).collect()
}

impl Databases {
    /// A process starts a command.
    pub fn starting(&self, pid: u32, argv: &[Vec<u8>]) {
        let Some(client) = Client::read(argv) else { return };
        let name = match (&*client.name, &client.operands[..], &client.statements[..]) {
            ("createdb", [name, ..], _) => name,
            ("mysqladmin", [verb, name], _) if verb == "create" => name,
            // Only the last statement is sure to have worked if the command has.
            (_, _, all) => match all.iter().rfind(|it| !it.is_empty()).map(Vec::as_slice) {
                Some([verb, kind, name, ..])
                    if verb == "create" && kind == "database" && name != "if" =>
                {
                    name
                }
                _ => return,
            },
        };
        self.making.lock().unwrap().insert(pid, client.on_server(name));
    }

    /// A process has ended.
    pub fn ended(&self, pid: u32, went_well: bool) {
        let made = self.making.lock().unwrap().remove(&pid).filter(|_| went_well);
        self.made.lock().unwrap().extend(made);
    }

    /// Whether a command that starts in a folder can harm only what the run has made.
    pub fn are_own(&self, argv: &[Vec<u8>], folder: &Path) -> bool {
        let Some(client) = Client::read(argv) else { return false };
        let is_own = |name: &String| self.made.lock().unwrap().contains(&client.on_server(name));
        match (&*client.name, &client.operands[..]) {
            ("sqlite3" | "duckdb", [file, rest @ ..]) => {
                let is_new = |it: std::fs::Metadata| it.created().is_ok_and(|it| it > self.began);
                let reaches_others = rest
                    .iter()
                    .any(|it| it.to_lowercase().contains("attach") || it.contains(".open"));
                !reaches_others
                    && !file.contains(':')
                    && !argv[1].starts_with(b"-")
                    && folder
                        .join(file)
                        .metadata()
                        .map_or_else(|it| it.kind() == std::io::ErrorKind::NotFound, is_new)
            }
            ("dropdb", [name]) => is_own(name),
            ("mysqladmin", [verb, name]) => verb == "drop" && is_own(name),
            ("psql" | "mysql" | "mariadb", operands) => {
                let is_in_own = client.database.as_ref().or(operands.first()).is_some_and(is_own);
                let is_harmless = |words: &Vec<String>| match &Vec::from_iter(
                    words.iter().map(String::as_str),
                )[..]
                {
                    [] | ["create", "database", ..] => true,
                    ["drop", "database", "if", "exists", name, ..]
                    | ["drop", "database", name, ..] => is_own(&name.to_string()),
                    words => {
                        is_in_own
                            && words.iter().all(|it| {
                                !["use", "\\c", "\\connect"].contains(it)
                                    && (client.name == "psql" || !it.contains('.'))
                            })
                    }
                };
                !client.statements.is_empty() && client.statements.iter().all(is_harmless)
            }
            _ => false,
        }
    }
}

#[cfg(test)]
#[test]
fn only_what_was_made_on_that_server_is_the_runs() {
    let argv = |line: &str| Vec::from_iter(line.split('|').map(Vec::from));
    let all = Databases::default();
    for (pid, line, went_well) in [
        (1, "createdb|-h|a|one", true),
        (2, "createdb|two", false),
        (3, "psql|-c|CREATE DATABASE three;", true),
    ] {
        all.starting(pid, &argv(line));
        all.ended(pid, went_well);
    }
    for (line, expected) in [
        ("dropdb|--host=a|--if-exists|one", true),
        ("dropdb|one", false),
        ("dropdb|two", false),
        ("psql|-c|drop database if exists three", true),
        ("psql|three|-c|drop table t", true),
        ("psql|-d|three|-c|drop database two", false),
        ("psql|-c|drop table t", false),
        ("sqlite3|/nowhere/new.db|drop table t", true),
        ("sqlite3|/bin/sh|drop table t", false),
    ] {
        assert_eq!(all.are_own(&argv(line), "/".as_ref()), expected, "{line}");
    }
}
