//! Each input as this sweep first saw it. The table holds only points that agree with that, so it never mixes two
//! versions of a program.

use std::collections::{HashMap, HashSet};
use std::path::{self, Path, PathBuf};

use super::digests::{ABSENT, Digests};
use super::inputs::{ExpectedInputs, Inputs};
use super::store::Store;

pub struct Snapshot<'a> {
    pub digests: &'a Digests,
    files: HashMap<PathBuf, String>,
    /// By the name of a list of inputs: its files that differ.
    differences: HashMap<String, Vec<PathBuf>>,
    /// The files that the points build for themselves. They may differ from one point to the next.
    built: HashSet<PathBuf>,
}

impl<'a> Snapshot<'a> {
    pub fn new(digests: &'a Digests) -> Self {
        Self { digests, files: HashMap::new(), differences: HashMap::new(), built: HashSet::new() }
    }

    pub fn digest_of(&mut self, path: &Path) -> String {
        let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
        self.files.get(&path).cloned().unwrap_or_else(|| {
            let digest = self.digests.of(&path);
            // A point may yet make a file that is missing.
            self.files.extend((digest != ABSENT).then(|| (path, digest.clone())));
            digest
        })
    }

    /// Those that have been seen so far.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    /// Whether a point that an earlier sweep stored would give the same result now.
    pub fn can_reuse(&mut self, inputs: &Inputs, expected: &ExpectedInputs, store: &Store) -> bool {
        let is_known = inputs.is_complete && inputs.written.is_empty() && inputs.built.is_empty();
        is_known
            && inputs.folder == expected.folder
            && inputs.lists.iter().all(|name| self.differences(name, store).is_some_and(|files| files.is_empty()))
    }

    /// A file that was not the same for a point of this sweep as for the others.
    pub fn changed_file(&mut self, inputs: &Inputs, store: &Store) -> Option<PathBuf> {
        self.built.extend(inputs.built.iter().map(PathBuf::from));
        inputs.lists.iter().find_map(|name| {
            let files = self.differences(name, store).cloned().unwrap_or_else(|| vec![store.list_file(name)]);
            files.into_iter().find(|file| !self.built.contains(file))
        })
    }

    /// `None` if the list is missing or damaged.
    fn differences(&mut self, name: &str, store: &Store) -> Option<&Vec<PathBuf>> {
        if !self.differences.contains_key(name) {
            let differing = store.load_list(name)?.into_iter().filter(|(path, digest)| self.digest_of(path) != *digest);
            let files = differing.map(|(path, _)| path).collect();
            self.differences.insert(name.to_owned(), files);
        }
        self.differences.get(name)
    }
}
