//! The workspace before the run, as far as the log tells.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use crate::format::{Entry, Lines, Name};
use crate::meta::{Kind, Meta};
use crate::path::{ancestors, is_plain};
use crate::tree::Tree;

#[derive(Clone, Debug)]
pub struct Original {
    pub number: u64,
    pub meta: Meta,
}

#[derive(Debug, Default)]
pub struct Originals {
    /// What was at each logged path.
    pub present: BTreeMap<Vec<u8>, Original>,
    /// The paths at which nothing was, end to end, since there may be millions.
    absent: Vec<u8>,
    /// Folders beneath which nothing was but what is in `present`.
    whole: HashSet<Vec<u8>>,
}

impl Originals {
    pub fn read(mut lines: Lines) -> io::Result<Originals> {
        let mut all = Originals::default();
        let mut first_seen = HashMap::new();
        while let Some(entry) = lines.read()? {
            let (Entry::Absent(Name(path)) | Entry::Was(Name(path), ..) | Entry::Whole(Name(path))) =
                &entry;
            if !is_plain(path) {
                return Err(io::Error::other("the journal names a path outside the workspace"));
            }
            match entry {
                Entry::Absent(Name(path)) => all.absent.extend(path.into_iter().chain([0])),
                Entry::Whole(Name(path)) => drop(all.whole.insert(path)),
                Entry::Was(Name(path), number, mut meta) => {
                    // Under a second name, the file may already show the run's changes.
                    if let Some(first) = first_seen.get(&number) {
                        meta = Meta::clone(first);
                    } else if meta.kind == Kind::File && meta.links > 1 {
                        first_seen.insert(number, meta.clone());
                    }
                    all.present.entry(path).or_insert(Original { number, meta });
                }
            }
        }
        all.drop_made();
        Ok(all)
    }

    fn absent(&self) -> impl Iterator<Item = &[u8]> {
        self.absent.split(|&byte| byte == 0).filter(|path| !path.is_empty())
    }

    /// Drops what the run made, but the recorder had forgotten and so took for an original.
    fn drop_made(&mut self) {
        let doubles: HashSet<_> = {
            let logged = self.present.keys().flat_map(|path| ancestors(path).chain([&path[..]]));
            let logged: HashSet<_> = logged.collect();
            self.absent().filter(|path| logged.contains(path)).map(<[u8]>::to_vec).collect()
        };
        self.present.retain(|path, _| {
            !ancestors(path).chain([&path[..]]).any(|path| doubles.contains(path))
        });
    }

    /// Visits all that is now at a logged path, or in a folder that the run made or moved. A
    /// path may be visited twice.
    pub fn survey(
        &self,
        workspace: &mut Tree,
        mut visit: impl FnMut(&[u8], Meta) -> io::Result<()>,
    ) -> io::Result<()> {
        let present = self.present.iter().map(|(path, original)| {
            (&path[..], !original.meta.is_folder() || self.whole.contains(path))
        });
        let mut walked = HashSet::new();
        for (path, whole) in present.chain(self.absent().map(|path| (path, true))) {
            if ancestors(path).any(|above| walked.contains(above)) {
                continue;
            }
            let Some(meta) = workspace.meta(path)? else { continue };
            let descend = whole && meta.is_folder();
            visit(path, meta)?;
            if descend && walked.insert(path) {
                workspace.walk(path, &mut visit)?;
            }
        }
        Ok(())
    }
}
