//! The questions that wait for an answer, and the answers that hold for always.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use guard_protocol::{Answer, Layout, Question};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

/// A watcher looks several times in this long.
const PRESENCE: Duration = Duration::from_millis(1500);
/// The time that a watcher needs to find a daemon that has just started.
const DISCOVERY: Duration = Duration::from_millis(400);
const MAX_REMEMBERED: usize = 1000;
const FORMAT: u32 = 1;
const ID_LENGTH: usize = 8;

/// Whose it is, what is shown, where the answer goes, and what is stored.
type Pending = (u32, Question, oneshot::Sender<Answer>, Question);

pub struct Questions {
    pending: Mutex<Vec<Pending>>,
    /// By uid, when a watcher last looked.
    watchers: Mutex<HashMap<u32, Instant>>,
    /// By uid, when a person last did something here.
    acts: Mutex<HashMap<u32, SystemTime>>,
    began: Instant,
    folder: PathBuf,
}

/// One file for each, named by its key, in a folder for each user.
#[derive(Serialize, Deserialize)]
struct Remembered {
    format: u32,
    #[serde(flatten)]
    question: Question,
}

impl Questions {
    pub fn new(layout: &Layout) -> Self {
        Self {
            pending: Mutex::default(),
            watchers: Mutex::default(),
            acts: Mutex::default(),
            began: Instant::now(),
            folder: layout.state.join("answers"),
        }
    }

    /// `None` if nobody is there. Dropping the future withdraws the question.
    pub async fn ask(
        &self,
        uid: u32,
        mut question: Question,
        masked: Question,
        is_patient: bool,
    ) -> Result<Option<Answer>> {
        let is_watched = || {
            let watchers = self.watchers.lock().unwrap();
            [uid, 0]
                .iter()
                .filter_map(|uid| watchers.get(uid))
                .any(|seen| seen.elapsed() < PRESENCE)
        };
        if !is_patient && !is_watched() {
            tokio::time::sleep(DISCOVERY.saturating_sub(self.began.elapsed())).await;
        }
        question.id = format!("{:08x}", getrandom::u32()?);
        let (sender, mut answer) = oneshot::channel();
        self.pending.lock().unwrap().retain(|it| !it.2.is_closed());
        self.pending.lock().unwrap().push((uid, question, sender, masked));
        while is_patient || is_watched() {
            if let Ok(answer) = tokio::time::timeout(PRESENCE, &mut answer).await {
                return Ok(answer.ok());
            }
        }
        Ok(None)
    }

    pub fn note_act(&self, uid: u32) {
        self.acts.lock().unwrap().insert(uid, SystemTime::now());
    }

    pub fn last_act(&self, uid: u32) -> Option<SystemTime> {
        let acts = self.acts.lock().unwrap();
        [uid, 0].iter().filter_map(|it| acts.get(it)).max().copied()
    }

    pub fn list(&self, uid: u32, is_watching: bool) -> Vec<Question> {
        let before = is_watching.then(|| self.watchers.lock().unwrap().insert(uid, Instant::now()));
        // A watcher that has been left open is nobody's act.
        if before.flatten().is_none_or(|it| it.elapsed() > PRESENCE) {
            self.note_act(uid);
        }
        let pending = self.pending.lock().unwrap();
        pending
            .iter()
            .filter(|it| [it.0, 0].contains(&uid) && !it.2.is_closed())
            .map(|it| it.1.clone())
            .collect()
    }

    /// `None` if the user has no such question here.
    pub fn answer(&self, uid: u32, id: &str, answer: Answer) -> Result<Option<Question>> {
        self.note_act(uid);
        let mut pending = self.pending.lock().unwrap();
        let Some(index) = pending
            .iter()
            .position(|it| it.1.id == id && [it.0, 0].contains(&uid) && !it.2.is_closed())
        else {
            return Ok(None);
        };
        if answer == Answer::Always {
            self.remember(pending[index].0, pending[index].3.clone())?;
        }
        let (_, question, sender, _) = pending.remove(index);
        Ok(sender.send(answer).ok().map(|()| question))
    }

    /// The key is checked to be a digest, so a client names no path.
    fn file(&self, uid: u32, key: &str) -> Result<PathBuf> {
        Ok(self.folder.join(uid.to_string()).join(format!("{}.json", blake3::Hash::from_hex(key)?)))
    }

    pub fn recall(&self, uid: u32, key: &str) -> Result<bool> {
        Ok(read(self.file(uid, key)?).is_some())
    }

    pub fn remember(&self, uid: u32, mut question: Question) -> Result<()> {
        let file = self.file(uid, &question.key)?;
        fs::create_dir_all(file.with_file_name(""))?;
        let count = fs::read_dir(file.with_file_name(""))?.count();
        ensure!(
            count < MAX_REMEMBERED,
            "{MAX_REMEMBERED} answers are remembered, which is the limit. See `guard forget`"
        );
        question.id = question.key[..ID_LENGTH].to_owned();
        let unfinished = file.with_extension("new");
        fs::write(&unfinished, serde_json::to_vec(&Remembered { format: FORMAT, question })?)?;
        fs::File::open(&unfinished)?.sync_data()?;
        fs::rename(unfinished, file).context("cannot remember the answer")
    }

    pub fn remembered(&self, uid: u32) -> Vec<Question> {
        let entries =
            fs::read_dir(self.folder.join(uid.to_string())).into_iter().flatten().flatten();
        let mut all: Vec<Question> = entries
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|it| it == "json"))
            .filter_map(read)
            .collect();
        all.sort_by(|a, b| {
            (&a.workspace, &a.rule, &a.target).cmp(&(&b.workspace, &b.rule, &b.target))
        });
        all
    }

    /// Forgets the answer with this id, or all. Returns how many that was.
    pub fn forget(&self, uid: u32, id: Option<&str>) -> Result<usize> {
        let meant = self.remembered(uid).into_iter().filter(|it| id.is_none_or(|id| it.id == id));
        meant.map(|it| Ok(fs::remove_file(self.file(uid, &it.key)?).map(|()| 1)?)).sum()
    }
}

fn read(file: PathBuf) -> Option<Question> {
    serde_json::from_slice::<Remembered>(&fs::read(file).ok()?)
        .ok()
        .filter(|it| it.format == FORMAT)
        .map(|it| it.question)
}

#[cfg(test)]
#[test]
fn an_answer_of_format_1_is_recalled() {
    let folder = tempfile::tempdir().unwrap();
    let questions = Questions::new(&Layout {
        state: folder.path().into(),
        ..Layout::standalone(folder.path())
    });
    let key = "ab".repeat(32);
    let stored = format!(
        r#"{{"format":1,"id":"abababab","run":"r","kind":"exec","target":"/bin/x","argv":["x"],"rule":"q","reason":null,
        "operation":null,"folder":"/w","parents":[],"workspace":"/w","key":"{key}"}}"#
    );
    fs::create_dir_all(folder.path().join("answers/7")).unwrap();
    fs::write(folder.path().join(format!("answers/7/{key}.json")), stored).unwrap();
    assert!(questions.recall(7, &key).unwrap() && !questions.recall(8, &key).unwrap());
    assert!(questions.recall(7, "../7/x").is_err());
    assert_eq!(questions.forget(7, Some("abababab")).unwrap(), 1);
}
