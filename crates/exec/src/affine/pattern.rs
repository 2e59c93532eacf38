//! How a value differs between the lanes of a gang.

use super::Affine;
use crate::lanes::{CHUNK, MAX_CHUNKS};
use crate::registers::Row;

/// The fewest neighbouring lanes that an access moves as one.
pub const GROUP: usize = 8;
/// Deriving a pattern costs several steps, so a step that keeps needing new ones gives up.
const MAX_DERIVATIONS: u8 = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct PatternId(u8);

impl PatternId {
    /// The same in every lane.
    pub const FLAT: Self = Self(0);
}

pub struct Pattern {
    /// Each lane's distance above the lowest lane. It is zero where there is no thread.
    pub rows: Box<[Row]>,
    highest: u32,
    /// The bits that any distance has.
    pub bits: u32,
    /// The distance of each group's first lane.
    pub starts: [[u32; CHUNK / GROUP]; MAX_CHUNKS],
    /// Distances rise by `step` within each `span` lanes: one group, two, or none if there is no such rule.
    pub step: u32,
    pub span: usize,
    /// They do so from the first lane to the last.
    pub is_one_piece: bool,
}

impl Pattern {
    fn new(distances: &[u32]) -> Self {
        let mut rows: Box<[Row]> = vec![Row::ZERO; distances.len().div_ceil(CHUNK)].into();
        rows.iter_mut()
            .zip(distances.chunks(CHUNK))
            .for_each(|(row, words)| row.0[..words.len()].copy_from_slice(words));
        let mut starts = [[0; CHUNK / GROUP]; MAX_CHUNKS];
        starts.as_flattened_mut().iter_mut().zip(distances.chunks(GROUP)).for_each(|(start, group)| *start = group[0]);
        let step = distances.get(1).map_or(0, |second| second.wrapping_sub(distances[0]));
        let rises = |part: &[u32]| part.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(step));
        // A group is accessed whole, so its lanes must all have threads.
        let has_span = |span: usize| distances.len().is_multiple_of(CHUNK) && distances.chunks(span).all(rises);
        let span = [2 * GROUP, GROUP].into_iter().find(|span| has_span(*span)).unwrap_or(0);
        let (highest, bits) = distances.iter().fold((0, 0), |(highest, bits), word| (highest.max(*word), bits | word));
        Self { rows, highest, bits, starts, step, span, is_one_piece: span > 0 && rises(distances) }
    }

    fn distance(&self, lane: usize) -> u32 {
        self.rows[lane / CHUNK].0[lane % CHUNK]
    }
}

/// What a pattern was derived from, by a rule that the step implies.
pub type Derivation = ([PatternId; 2], u64);

#[derive(Clone, Copy, Default)]
struct Memo {
    /// No step asks for the default, as flat patterns need no deriving.
    recipe: Derivation,
    result: Option<Affine>,
    derivations: u8,
}

/// The patterns that a gang has met in a launch.
pub struct Patterns {
    all: Vec<Pattern>,
    memos: Box<[Memo]>,
    threads: usize,
}

impl Patterns {
    pub fn new(memos: usize, threads: usize) -> Self {
        let all = Vec::from_iter((memos > 0).then(|| Pattern::new(&[0; MAX_CHUNKS * CHUNK][..threads])));
        Self { all, memos: vec![Memo::default(); memos].into(), threads }
    }

    #[inline(always)]
    pub fn get(&self, id: PatternId) -> &Pattern {
        &self.all[usize::from(id.0)]
    }

    /// The form of each lane's number, unless they are too far apart or there are too many patterns.
    pub fn find(&mut self, number: impl Fn(u8) -> i64) -> Option<Affine> {
        let numbers: Vec<i64> = (0..self.threads).map(|lane| number(lane as u8)).collect();
        self.number(&numbers)
    }

    fn number(&mut self, numbers: &[i64]) -> Option<Affine> {
        let (lowest, highest) = (*numbers.iter().min()?, *numbers.iter().max()?);
        let highest = u32::try_from(highest.checked_sub(lowest)?).ok()?;
        let distances: Vec<u32> = numbers.iter().map(|number| (number - lowest) as u32).collect();
        let is_same = |known: &Pattern| {
            known.highest == highest && distances.iter().enumerate().all(|(lane, own)| known.distance(lane) == *own)
        };
        let index = self.all.iter().position(is_same).unwrap_or(self.all.len());
        let pattern = PatternId(index.try_into().ok()?);
        if index == self.all.len() {
            self.all.push(Pattern::new(&distances));
        }
        Some(Affine { base: lowest as u64, pattern, highest })
    }

    /// Applies a rule to the distances of two patterns. The recipe's number must cover all else that the rule uses.
    #[inline(always)]
    pub fn derive(
        &mut self,
        memo: usize,
        recipe: Derivation,
        rule: fn(i64, i64, u64) -> Option<i64>,
    ) -> Option<Affine> {
        let known = &self.memos[memo];
        if known.recipe == recipe { known.result } else { self.derive_anew(memo, recipe, rule) }
    }

    #[inline(never)]
    fn derive_anew(
        &mut self,
        memo: usize,
        recipe: Derivation,
        rule: fn(i64, i64, u64) -> Option<i64>,
    ) -> Option<Affine> {
        let derivations = Some(self.memos[memo].derivations + 1).filter(|count| *count <= MAX_DERIVATIONS)?;
        let [a, b] = recipe.0.map(|id| self.get(id));
        let numbers: Option<Vec<i64>> =
            (0..self.threads).map(|lane| rule(a.distance(lane).into(), b.distance(lane).into(), recipe.1)).collect();
        let result = numbers.and_then(|numbers| self.number(&numbers));
        self.memos[memo] = Memo { recipe, result, derivations };
        result
    }
}
