//! Compiled kernels on disk.
//!
//! An entry is a file that is named by its key. It holds a checksum of the key and the zebin, and
//! then the zebin. It is written under another name and renamed, so no lock is needed.

use std::any::TypeId;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::{Error, lock};

/// Only files that end so are ever removed.
const SUFFIX: &str = ".genlift";
/// The folder is looked over each time that this share of its limit has been written.
const SWEEPS_A_FILL: u64 = 8;

/// A digest of all that decides some code.
#[derive(Clone)]
pub(super) struct Fingerprint(Sha256);

impl Fingerprint {
    pub fn new() -> Self {
        // Cargo derives a type's id from the versions and features of a crate and of all below it.
        let build = format!("{:?} {}", TypeId::of::<Cache>(), env!("GENLIFT_SOURCES"));
        Self(Sha256::new()).with(build.as_bytes())
    }

    pub fn add(&mut self, part: &[u8]) {
        self.0.update((part.len() as u64).to_le_bytes());
        self.0.update(part);
    }

    pub fn with(&self, part: &[u8]) -> Self {
        let mut longer = self.clone();
        longer.add(part);
        longer
    }

    fn bytes(&self) -> [u8; 32] {
        self.0.clone().finalize().into()
    }
}

/// A folder of compiled kernels, for [`Program::cached`]. Threads and processes can share it.
///
/// An entry that is damaged, or cannot be read or written, only costs a compilation.
///
/// [`Program::cached`]: super::Program::cached
#[derive(Clone, Debug)]
pub struct Cache(Arc<Folder>);

#[derive(Debug)]
struct Folder {
    path: PathBuf,
    max_bytes: u64,
    /// What can be written before the folder is looked over again.
    room: Mutex<u64>,
}

impl Cache {
    /// Makes the folder if need be. Past `max_bytes`, the entries that were used longest ago go.
    pub fn open(folder: impl Into<PathBuf>, max_bytes: u64) -> Result<Self, Error> {
        let folder = folder.into();
        let made = fs::create_dir_all(&folder).and_then(|()| std::path::absolute(&folder));
        let path = made.map_err(|error| Error::Cache(format!("{}: {error}", folder.display())))?;
        Ok(Self(Arc::new(Folder { path, max_bytes, room: Mutex::new(0) })))
    }

    fn path(&self, key: &Fingerprint) -> PathBuf {
        self.0.path.join(hex::encode(key.bytes()) + SUFFIX)
    }

    pub(super) fn get(&self, key: &Fingerprint) -> Option<Vec<u8>> {
        let (path, now) = (self.path(key), SystemTime::now());
        let entry = fs::read(&path).ok()?;
        let (&checksum, zebin) = entry.split_first_chunk()?;
        // A cache that cannot be written still serves.
        let _ = File::options().write(true).open(path).and_then(|file| file.set_modified(now));
        (checksum == key.with(zebin).bytes()).then(|| zebin.into())
    }

    pub(super) fn put(&self, key: &Fingerprint, zebin: &[u8]) -> io::Result<()> {
        let entry = [&key.with(zebin).bytes(), zebin].concat();
        let (size, mut room) = (entry.len() as u64, lock(&self.0.room));
        if size > *room {
            let Some(most) = self.0.max_bytes.checked_sub(size) else { return Ok(()) };
            let spare = most.min(self.0.max_bytes / SWEEPS_A_FILL);
            self.shrink_to(most - spare)?;
            *room = size + spare;
        }
        *room -= size;
        // What a kill leaves of this is counted and removed like any entry.
        let mut file = tempfile::Builder::new()
            .suffix(SUFFIX)
            .make_in(&self.0.path, |it| File::create_new(it))?;
        file.write_all(&entry)?;
        file.as_file().set_modified(SystemTime::now())?;
        Ok(file.persist(self.path(key)).map(drop)?)
    }

    fn shrink_to(&self, bytes: u64) -> io::Result<()> {
        let describe = |file: io::Result<fs::DirEntry>| {
            let file = file
                .ok()
                .filter(|it| it.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes()))?;
            let metadata = file.metadata().ok().filter(|it| it.is_file())?;
            Some((metadata.modified().ok()?, metadata.len(), file.path()))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.0.path)?.filter_map(describe).collect();
        entries.sort_unstable();
        let mut total = 0u64;
        for (_, size, path) in entries.into_iter().rev() {
            total = total.saturating_add(size);
            if total > bytes {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
