//! Values that the page holds once, however many launches refer to them.

use std::collections::HashMap;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::encoded;

#[derive(Default)]
pub struct InternTable {
    indices: HashMap<String, usize>,
    values: Vec<Box<RawValue>>,
    pub bytes: usize,
}

impl InternTable {
    /// Gives the value's index, or `None` if it is new and the pool already has `most_bytes`.
    pub fn add(&mut self, value: &Value, most_bytes: usize) -> Option<usize> {
        let text = encoded(value);
        if let Some(index) = self.indices.get(text.get()) {
            return Some(*index);
        }
        (self.bytes < most_bytes).then(|| {
            self.bytes += text.get().len();
            self.indices.insert(text.get().to_owned(), self.values.len());
            self.values.push(text);
            self.values.len() - 1
        })
    }
}

impl Serialize for InternTable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.values.serialize(serializer)
    }
}
