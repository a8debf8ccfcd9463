//! A run's gateway, through which its requests to model APIs pass.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use guard_gateway::{Files, Gateway, Host, Rails, Record, Settings};
use guard_host::{Links, rails};
use guard_policy::{Access, Action, Document};
use guard_rail::{Answer, Question};
use guard_run::vault::read_real;
use guard_run::{Run, rails as verdicts};

/// It is set up for the first request, since a classifier takes long to load.
pub struct Models(Mutex<(Document, Option<Started>)>);

type Started = (Arc<Rails>, Arc<Gateway>);

impl Models {
    pub(super) fn new(document: &Document) -> Self {
        Self((document.clone(), None).into())
    }

    pub(crate) fn have_rails(&self) -> bool {
        !self.0.lock().unwrap().0.rails().is_empty()
    }

    /// Whether the run has sent it a request.
    pub fn is_in_use(&self) -> bool {
        self.0.lock().unwrap().1.is_some()
    }

    pub(crate) fn gateway(&self, run: &Arc<Run>) -> Result<Arc<Gateway>> {
        let (document, started) = &mut *self.0.lock().unwrap();
        if let Some((_, gateway)) = started {
            return Ok(gateway.clone());
        }
        let vault = run.vault();
        let rails = Arc::new(Rails::with_masks(
            rails::load(document)?,
            vault.masks().clone(),
            vault.detectors(),
        ));
        let host = InRun { run: run.clone(), folder: std::env::current_dir().unwrap_or_default() };
        let gateway = Gateway::new(Settings::default(), rails.clone(), Arc::new(host));
        Ok(started.insert((rails, gateway.into())).1.clone())
    }

    /// Returns what puts a new policy's rails in force.
    pub fn prepare(&self, document: &Document) -> Result<impl FnOnce()> {
        let loaded = rails::load(document)?;
        Ok(move || {
            let (own, started) = &mut *self.0.lock().unwrap();
            own.clone_from(document);
            started.iter().zip([loaded]).for_each(|(it, loaded)| it.0.replace(loaded));
        })
    }
}

struct InRun {
    run: Arc<Run>,
    /// Where the agent started.
    folder: PathBuf,
}

impl Host for InRun {
    fn record(&self, Record { rail, point, tool, .. }: &Record) {
        verdicts::record(&self.run, self.run.own_process(), rail, *point, *tool);
    }

    fn ask(&self, question: &Question, is_wanted: &dyn Fn() -> bool) -> Answer {
        verdicts::ask(&self.run, self.run.own_process(), question, is_wanted)
    }

    fn files(&self) -> Option<&dyn Files> {
        Some(self)
    }
}

impl Files for InRun {
    fn is_home_of(&self, file: &str, value: &str) -> bool {
        let file = Links::default().real(&self.folder.join(Path::new(file)));
        let policy = self.run.policy();
        match policy
            .place(file.as_os_str().as_encoded_bytes())
            .decide(Access::Read, false, self.run.facts(0))
            .action
        {
            Action::Redact => true,
            action => {
                action.permits()
                    && read_real(&file)
                        .is_ok_and(|it| memchr::memmem::find(&it, value.as_bytes()).is_some())
            }
        }
    }
}
