//! The constant vectors that follow a routine's code.

use rustc_hash::FxHashMap;

use crate::MAX_WIDTH;
use crate::op::{Area, Home};

pub type Words = [u32; MAX_WIDTH];

#[derive(Default)]
pub struct Pool {
    vectors: Vec<Words>,
    numbers: FxHashMap<Words, usize>,
}

impl Pool {
    pub fn add(&mut self, words: Words) -> Home {
        let number = *self.numbers.entry(words).or_insert_with(|| {
            self.vectors.push(words);
            self.vectors.len() - 1
        });
        Home { area: Area::Pool, offset: (number * size_of::<Words>()) as i32 }
    }

    pub fn splat(&mut self, word: u32) -> Home {
        self.add([word; MAX_WIDTH])
    }

    /// Each lane's own bit in a mask.
    pub fn lane_bits(&mut self) -> Home {
        self.add(std::array::from_fn(|lane| 1 << lane))
    }

    pub fn get(&self, home: Home) -> Words {
        self.vectors[home.offset as usize / size_of::<Words>()]
    }

    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        self.vectors.as_flattened().iter().flat_map(|word| word.to_le_bytes())
    }
}
