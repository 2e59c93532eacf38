//! The generators' bits, in the order that cuRAND documents: several subsequences that take turns.
//!
//! XORWOW is from Marsaglia's "Xorshift RNGs" (2003), and Philox from Salmon and others' "Parallel random numbers: as
//! easy as 1, 2, 3" (2011).

use std::sync::LazyLock;

const XORWOW_SEQUENCES: usize = 4096;
/// They start 2 to this power apart.
const XORWOW_SPACING: usize = 67;
const WEYL_STEP: u32 = 362_437;
const PHILOX_SEQUENCES: usize = 65_536;
const PHILOX_WORDS: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    Xorwow,
    Philox,
}

pub struct Sequences {
    /// The sequence whose turn it is, and how many values it has given in this turn.
    turn: (usize, u64),
    states: States,
}

enum States {
    Xorwow(Vec<(Shifter, u32)>),
    /// The key, how many words each sequence has given, and the last block with its sequence and number.
    Philox([u32; 2], Vec<u64>, Option<((usize, u64), [u32; 4])>),
}

/// The part of XORWOW's state that is linear over GF(2).
type Shifter = [u32; 5];
/// What a number of steps makes of each of its bits.
type Jump = [Shifter; 160];

fn step([first, b, c, d, last]: Shifter) -> Shifter {
    let mixed = first ^ (first >> 2);
    [b, c, d, last, last ^ (last << 4) ^ mixed ^ (mixed << 1)]
}

fn jump(by: &Jump, state: Shifter) -> Shifter {
    let set = by.iter().enumerate().filter(|(bit, _)| state[bit / 32] >> (bit % 32) & 1 == 1);
    set.fold([0; 5], |sum, (_, image)| std::array::from_fn(|word| sum[word] ^ image[word]))
}

/// By each power of two up to the spacing.
static JUMPS: LazyLock<Vec<Jump>> = LazyLock::new(|| {
    let once = std::array::from_fn(|bit| step(std::array::from_fn(|word| u32::from(word == bit / 32) << (bit % 32))));
    std::iter::successors(Some(once), |by: &Jump| Some(by.map(|image| jump(by, image))))
        .take(XORWOW_SPACING + 1)
        .collect()
});

fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let [a, b] = [u64::from(counter[0]) * 0xD251_1F53, u64::from(counter[2]) * 0xCD9E_8D57];
        counter = [(b >> 32) as u32 ^ counter[1] ^ key[0], b as u32, (a >> 32) as u32 ^ counter[3] ^ key[1], a as u32];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    counter
}

fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

impl Sequences {
    /// `offset` is in 32-bit values.
    pub fn new(algorithm: Algorithm, seed: u64, offset: u64) -> Self {
        match algorithm {
            Algorithm::Xorwow => Self::xorwow(seed, offset),
            Algorithm::Philox => {
                let (turns, given) = (offset / PHILOX_WORDS, offset % PHILOX_WORDS);
                let (rounds, current) = (turns / PHILOX_SEQUENCES as u64, turns as usize % PHILOX_SEQUENCES);
                let mut words = vec![rounds * PHILOX_WORDS; PHILOX_SEQUENCES];
                words[..current].fill((rounds + 1) * PHILOX_WORDS);
                words[current] += given;
                Self { turn: (current, given), states: States::Philox(halves(seed), words, None) }
            }
        }
    }

    fn xorwow(seed: u64, offset: u64) -> Self {
        // The seed is spread over Marsaglia's state as `curand_init` does it.
        let [low, high] = halves(seed);
        let (low, high) =
            ((low ^ 0xaad2_6b49).wrapping_mul(1_099_087_573), (high ^ 0xf7dc_efdd).wrapping_mul(2_591_861_531));
        let shifter = [
            low.wrapping_add(123_456_789),
            low ^ 362_436_069,
            high.wrapping_add(521_288_629),
            high ^ 88_675_123,
            low.wrapping_add(5_783_321),
        ];
        let (rounds, current) = (offset / XORWOW_SEQUENCES as u64, offset as usize % XORWOW_SEQUENCES);
        let weyl = low.wrapping_add(high).wrapping_add(6_615_241).wrapping_add((rounds as u32).wrapping_mul(WEYL_STEP));
        let first =
            (0..64).filter(|power| rounds >> power & 1 == 1).fold(shifter, |state, power| jump(&JUMPS[power], state));
        let starts = std::iter::successors(Some(first), |state| Some(jump(&JUMPS[XORWOW_SPACING], *state)))
            .take(XORWOW_SEQUENCES);
        let state =
            |(index, start)| if index < current { (step(start), weyl.wrapping_add(WEYL_STEP)) } else { (start, weyl) };
        Self { turn: (current, 0), states: States::Xorwow(starts.enumerate().map(state).collect()) }
    }

    /// The next word of the sequence whose turn it is.
    pub fn word(&mut self) -> u32 {
        let current = self.turn.0;
        match &mut self.states {
            States::Xorwow(states) => {
                let (shifter, weyl) = &mut states[current];
                (*shifter, *weyl) = (step(*shifter), weyl.wrapping_add(WEYL_STEP));
                shifter[4].wrapping_add(*weyl)
            }
            States::Philox(key, words, last) => {
                let (number, within) = (words[current] / PHILOX_WORDS, words[current] % PHILOX_WORDS);
                words[current] += 1;
                last.take_if(|(block, _)| *block != (current, number));
                let [low, high] = halves(number);
                last.get_or_insert_with(|| ((current, number), philox([low, high, current as u32, 0], *key))).1
                    [within as usize]
            }
        }
    }

    /// Ends one draw of so many values. XORWOW's sequences give one draw in a turn, and Philox's four values.
    pub fn end_draw(&mut self, values: u64) {
        let (current, given) = (self.turn.0, self.turn.1 + values);
        self.turn = match self.states {
            States::Xorwow(_) => ((current + 1) % XORWOW_SEQUENCES, 0),
            States::Philox(..) if given >= PHILOX_WORDS => ((current + 1) % PHILOX_SEQUENCES, 0),
            States::Philox(..) => (current, given),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the known answers that come with Random123.
    #[test]
    fn philox_gives_its_authors_values() {
        assert_eq!(philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    }

    #[test]
    fn an_offset_skips_as_many_values() {
        let values = |algorithm, offset, count| {
            let mut sequences = Sequences::new(algorithm, 7, offset);
            Vec::from_iter((0..count).map(|_| (sequences.word(), sequences.end_draw(1)).0))
        };
        for algorithm in [Algorithm::Xorwow, Algorithm::Philox] {
            assert_eq!(values(algorithm, 300_003, 270_000), values(algorithm, 0, 570_003)[300_003..]);
        }
    }
}
