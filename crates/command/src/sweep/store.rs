//! A sweep's folder.
//!
//! ```text
//! points/ID.json          a finished point; it appears in one step, and last
//! points/ID.report.json   its report from `profile --json`
//! points/ID.log           what it printed
//! points/DIGEST.inputs    a list of inputs, which points share: paths and digests, each ended by NUL
//! .softwarp-work/         points that are running, and the job that Slurm has
//! ```
//!
//! The folder may hold the user's own files too, even in `points`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use softwarp_files::{folder_of, follow_links, replace_durably};

use super::digests::digest;
use super::inputs::{DigestList, Inputs};
use super::plan::Point;
use crate::cache::lock_file;
use crate::error::{Error, IoContext, Result, USAGE};

/// Fields may be added under the same number, and never changed or removed.
pub const FORMAT: u32 = 1;
const POINTS: &str = "points";
const WORK: &str = ".softwarp-work";

#[derive(Serialize, Deserialize)]
pub struct PointResult {
    pub format: u32,
    pub options: Vec<String>,
    pub command: Vec<String>,
    pub gpu: Option<String>,
    /// As in the report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<String>,
    /// Of `softwarp profile`.
    pub status: i32,
    /// Present if it failed.
    pub error: Option<String>,
    /// Cells by column, for each kernel and shape.
    pub kernels: Vec<Map<String, Value>>,
    /// The first release stored none.
    #[serde(default)]
    pub inputs: Option<Inputs>,
}

pub struct Store {
    pub folder: PathBuf,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let made = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
        made.map(|folder| Self { folder }).cannot_write(folder).map_err(|error| error.with_status(USAGE))
    }

    /// Keeps a second sweep out until the result is dropped. A cluster's file system may have no locks.
    pub fn lock(&self) -> Result<File> {
        let file = lock_file(&self.folder).cannot_write(&self.folder)?;
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => {
                Err(Error::new(USAGE, format!("another sweep is using {}", self.folder.display())))
            }
            _ => Ok(file),
        }
    }

    pub fn work(&self) -> PathBuf {
        self.folder.join(WORK)
    }

    /// Removes what killed points have left. A failure does no harm.
    pub fn remove_work(&self) {
        let _ = fs::remove_dir_all(self.work());
    }

    /// Makes the folders that points need, with an empty one to work in.
    pub fn prepare(&self) -> Result<()> {
        self.remove_work();
        [POINTS, WORK].iter().try_for_each(|part| fs::create_dir_all(self.folder.join(part))).cannot_write(&self.folder)
    }

    /// Whether a write to `path` would land among the points.
    pub fn holds(&self, path: &Path) -> bool {
        let own = [POINTS, WORK].map(|part| self.folder.join(part).canonicalize());
        folder_of(&follow_links(path))
            .canonicalize()
            .is_ok_and(|folder| own.iter().flatten().any(|own| folder.starts_with(own)))
    }

    pub fn file(&self, point: &Point, extension: &str) -> PathBuf {
        self.folder.join(POINTS).join(format!("{}.{extension}", point.id))
    }

    pub fn has(&self, point: &Point) -> bool {
        self.file(point, "json").exists()
    }

    /// A damaged file counts as none, so that its point runs again.
    pub fn load(&self, point: &Point) -> Result<Option<PointResult>> {
        let path = self.file(point, "json");
        let Some(value) = read_json::<Value>(&path) else { return Ok(None) };
        if value["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            return Err(Error::new(USAGE, format!("{} is from a later release of softwarp", path.display())));
        }
        Ok(serde_json::from_value(value).ok())
    }

    /// Removes a point's result. One whose inputs are unknown cannot be reproduced, so it is renamed instead.
    pub fn forget(&self, point: &Point) -> Result<()> {
        let path = self.file(point, "json");
        let removed = match self.load(point)? {
            Some(PointResult { inputs: None, .. }) => fs::read(&path)
                .and_then(|bytes| fs::rename(&path, self.file(point, &format!("{}.json", digest(bytes))))),
            _ => fs::remove_file(&path),
        };
        removed.or_else(|error| if path.exists() { Err(error) } else { Ok(()) }).cannot_write(&path)
    }

    pub fn save(&self, point: &Point, finished: &PointResult) -> Result<()> {
        let path = self.file(point, "json");
        write(&path, &serde_json::to_vec_pretty(finished).cannot_write(&path)?)
    }

    pub fn list_file(&self, name: &str) -> PathBuf {
        self.folder.join(POINTS).join(format!("{name}.inputs"))
    }

    /// Gives the list's name in the store.
    pub fn save_list(&self, list: &DigestList) -> Result<String> {
        let fields =
            list.iter().flat_map(|(path, digest)| [path.as_os_str().as_bytes(), b"\0", digest.as_bytes(), b"\0"]);
        let bytes = Vec::from_iter(fields).concat();
        let name = digest(&bytes);
        if !fs::read(self.list_file(&name)).is_ok_and(|stored| stored == bytes) {
            write(&self.list_file(&name), &bytes)?;
        }
        Ok(name)
    }

    /// `None` if it is missing or damaged.
    pub fn load_list(&self, name: &str) -> Option<DigestList> {
        let bytes = fs::read(self.list_file(name)).ok().filter(|bytes| digest(bytes) == name)?;
        let fields = Vec::from_iter(bytes.split(|&byte| byte == 0));
        let entry =
            |[path, digest]: &[&[u8]; 2]| (OsStr::from_bytes(path).into(), String::from_utf8_lossy(digest).into());
        Some(fields.as_chunks().0.iter().map(entry).collect())
    }
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_durably(path, |file| file.write_all(bytes)).cannot_write(path)
}

/// `None` if the file is missing or damaged.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

#[test]
fn a_point_of_the_first_release_is_read_whole() {
    let frozen = include_str!("../../../cli/tests/frozen/sweep-point-1.json");
    let mut read = serde_json::to_value(serde_json::from_str::<PointResult>(frozen).unwrap()).unwrap();
    assert_eq!(read.as_object_mut().unwrap().remove("inputs"), Some(Value::Null));
    assert_eq!(read, serde_json::from_str::<Value>(frozen).unwrap());
}
