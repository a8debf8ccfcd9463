//! The files of a store, and how they first come to be.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::chain::Key;
use super::head::{Damage, Head};
use super::schema;
use super::witness::{Witness, WitnessFile};
use crate::Error;

pub struct Files {
    pub folder: PathBuf,
    pub database: PathBuf,
    pub witness: PathBuf,
    key: PathBuf,
}

impl Files {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            database: folder.join("audit.db"),
            witness: folder.join("audit.witness"),
            key: folder.join("audit.key"),
        }
    }

    /// The database's inode, if there is a database.
    ///
    /// Only SQLite may open that file: closing any descriptor of it drops the process's locks.
    pub fn inode(&self) -> Result<Option<u64>, Error> {
        Ok(existing(&self.database, fs::metadata)?.map(|metadata| metadata.ino()))
    }

    pub fn key(&self) -> Result<Key, Error> {
        let bytes = existing(&self.key, fs::read)?.and_then(|bytes| bytes.try_into().ok());
        bytes.map(Key).ok_or_else(|| Error::NoKey(self.key.clone()))
    }

    /// Given that there is no database: whether there was one, and the last seq it is known to have had.
    pub fn deletion(&self) -> Result<Option<(u64, Damage)>, Error> {
        let has_key = existing(&self.key, fs::metadata)?.is_some();
        Ok(deletion(has_key, &WitnessFile::peek(&self.witness)?))
    }

    /// Creates the store, unless another process gets there first.
    ///
    /// The witness comes first, then the key, then the database, each of them whole or not at all.
    /// So whatever a crash leaves can be completed, and does not look like a deletion.
    pub fn create(&self) -> Result<(), Error> {
        let witness = WitnessFile::lock(&self.witness)?;
        if self.inode()?.is_some() {
            return Ok(());
        }
        let has_key = existing(&self.key, fs::metadata)?.is_some();
        let key =
            if has_key { self.key()? } else { Key::random().map_err(Error::at(&self.key))? };
        let mut head = Head::default();
        if let Some((seq, damage)) = deletion(has_key, &witness.read()?) {
            (head.seq, head.damage) = (seq, Some(damage));
        }

        witness.write(&key, &head)?;
        witness.sync()?;
        if !has_key {
            self.install(&self.key, &key.0)?;
        }
        // What a deleted database left behind must not be applied to the new one.
        for extension in ["db-wal", "db-shm"] {
            existing(&self.database.with_extension(extension), fs::remove_file)?;
        }
        self.install(&self.database, &schema::image(&key, &head)?)
    }

    /// Puts a private file in place, durably and in one step.
    fn install(&self, path: &Path, content: &[u8]) -> Result<(), Error> {
        let draft = self.folder.join("audit.new");
        existing(&draft, fs::remove_file)?;
        let install = || {
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
            file.write_all(content)?;
            file.sync_all()?;
            fs::rename(&draft, path)?;
            File::open(&self.folder)?.sync_all()
        };
        install().map_err(Error::at(path))
    }
}

fn deletion(has_key: bool, witness: &[u8]) -> Option<(u64, Damage)> {
    match Witness::claimed_seq(witness) {
        Some(0) => None,
        Some(seq) => {
            Some((seq, Damage::new(1, format!("the database was deleted after record {seq}"))))
        }
        None => has_key.then(|| (0, Damage::new(1, "the database and its witness were deleted"))),
    }
}

/// Does something to a file, and returns `None` if there is no such file.
pub fn existing<'a, T>(
    path: &'a Path,
    action: impl FnOnce(&'a Path) -> io::Result<T>,
) -> Result<Option<T>, Error> {
    match action(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).map_err(Error::at(path)),
    }
}
