//! What a draw's shaders read from the fixed stages, and where they leave their outputs. The launch's own threads call these.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use softwarp_ir::{Input, SAMPLE_POSITIONS, Sampling};
use softwarp_runtime::device::{FixedStages, Words};
use wide::f32x4;

use crate::each::Each;
use crate::raster::{Planes, Quad};

/// So many words for each invocation. They start as 0.
pub struct OutputWords {
    words: Box<[AtomicU32]>,
    each: usize,
}

impl OutputWords {
    pub fn new(invocations: usize, each: u16) -> Self {
        Self {
            words: std::iter::repeat_with(AtomicU32::default).take(invocations * usize::from(each)).collect(),
            each: each.into(),
        }
    }

    #[inline(always)]
    fn from(&self, invocation: u32, slot: u16) -> &[AtomicU32] {
        &self.words[invocation as usize * self.each + usize::from(slot)..]
    }

    #[inline(always)]
    pub fn get(&self, invocation: u32, slot: u16) -> u32 {
        self.from(invocation, slot)[0].load(Relaxed)
    }

    #[inline(always)]
    pub fn four(&self, invocation: u32, slot: u16) -> [u32; 4] {
        let words = &self.from(invocation, slot)[..4];
        [0, 1, 2, 3].each(|at| words[at].load(Relaxed))
    }

    fn put(&self, slot: u16, first: u32, mut lanes: u32, rows: &[Words]) {
        while lanes != 0 {
            let lane = lanes.trailing_zeros() % 32;
            self.from(first + lane, slot)
                .iter()
                .zip(rows)
                .for_each(|(word, row)| word.store(row[lane as usize], Relaxed));
            lanes &= lanes - 1;
        }
    }
}

pub struct Vertices {
    /// Of each vertex, and of its instance.
    pub indices: Vec<[u32; 2]>,
    pub outputs: OutputWords,
}

impl FixedStages for Vertices {
    fn input(&self, _: Input, first: u32, _: [&Words; 2], into: &mut [Words]) {
        for (row, which) in into.iter_mut().zip(0..2) {
            row.iter_mut()
                .zip(self.indices.iter().skip(first as usize))
                .for_each(|(word, indices)| *word = indices[which]);
        }
    }

    fn output(&self, slot: u16, first: u32, lanes: u32, words: &[Words]) {
        self.outputs.put(slot, first, lanes, words);
    }

    fn is_helper(&self, _: u32) -> bool {
        false
    }

    fn name(&self, invocation: u32) -> String {
        let [vertex, instance] = self.indices.get(invocation as usize).copied().unwrap_or_default();
        format!("vertex {vertex} of instance {instance}")
    }
}

pub struct Fragments {
    pub vertices: Arc<Vertices>,
    pub primitives: Vec<Planes>,
    pub quads: Vec<Quad>,
    pub samples: u32,
    pub is_per_sample: bool,
    pub outputs: OutputWords,
    /// The slot of [`softwarp_spirv::Output::Discarded`].
    pub discarded: Option<u16>,
    /// Under `profile`: for each quad, the instructions that its warp issued, and the launch's cycles.
    pub instructions: Box<[AtomicU32]>,
    pub cycles: AtomicU64,
}

/// From its pixel's corner.
#[inline(always)]
pub fn sample_offset(sample: u32, samples: u32) -> [f32; 2] {
    if samples == 1 { [0.5; 2] } else { SAMPLE_POSITIONS[sample as usize % 4].each(|eighths| f32::from(eighths) / 8.0) }
}

impl Fragments {
    /// The columns and the rows at which a quad's pixels are interpolated. `offsets` start at its first lane.
    #[inline(always)]
    fn places(&self, quad: &Quad, at: Sampling, offsets: [&[u32]; 2]) -> [f32x4; 2] {
        if at == Sampling::Centre {
            return quad.places([0.5; 2]);
        }
        let within = [0, 1, 2, 3].each(|pixel| match (at, quad.samples(pixel)) {
            (Sampling::Offset, _) => offsets.each(|row| 0.5 + f32::from_bits(row[pixel])),
            (Sampling::Sample, _) => sample_offset(quad.sample.into(), self.samples),
            (_, 0 | 0xf) => [0.5; 2],
            (_, covered) => sample_offset(covered.trailing_zeros(), self.samples),
        });
        [0, 1].each(|axis| [0, 1, 2, 3].each(|pixel| quad.pixel(pixel)[axis] as f32 + within[pixel][axis]).into())
    }

    /// Calls `compute` for each quad of a chunk, with its first lane. That gives up to four words for each of its pixels.
    #[inline(always)]
    fn by_quad(&self, first: u32, into: &mut [Words], compute: impl Fn(&Quad, &Planes, usize) -> [[u32; 4]; 4]) {
        for (quad, lane) in self.quads.iter().skip(first as usize / 4).zip((0..32).step_by(4)) {
            let words = compute(quad, &self.primitives[quad.primitive as usize], lane);
            into.iter_mut().zip(words).for_each(|(row, words)| row[lane..lane + 4].copy_from_slice(&words));
        }
    }
}

/// Of the second and the third vertex.
#[inline(always)]
fn weights(planes: &Planes, places: [f32x4; 2], is_perspective: bool) -> [f32x4; 2] {
    let w = if is_perspective { [1.0 / planes.at(planes.inverse_w, places); 2] } else { planes.w.each(f32x4::splat) };
    [planes.at(planes.weights[0], places) * w[0], planes.at(planes.weights[1], places) * w[1]]
}

impl FixedStages for Fragments {
    fn input(&self, input: Input, first: u32, offsets: [&Words; 2], into: &mut [Words]) {
        let (varyings, bits) = (&self.vertices.outputs, |values: f32x4| values.to_array().each(f32::to_bits));
        let own = if self.is_per_sample { Sampling::Sample } else { Sampling::Centre };
        match input {
            Input::Interpolated { slot, is_perspective, at } => self.by_quad(first, into, |quad, planes, lane| {
                let [second, third] =
                    weights(planes, self.places(quad, at, offsets.each(|row| &row[lane..])), is_perspective);
                let [a, b, c] = planes.corners.each(|corner| varyings.four(corner, slot).each(f32::from_bits));
                [0, 1, 2, 3].each(|at| bits(a[at] + second * (b[at] - a[at]) + third * (c[at] - a[at])))
            }),
            Input::Flat(slot) => {
                self.by_quad(first, into, |_, planes, _| varyings.four(planes.corners[0], slot).each(|word| [word; 4]))
            }
            Input::FragCoord => self.by_quad(first, into, |quad, planes, _| {
                let places @ [x, y] = self.places(quad, own, [&[]; 2]);
                [x, y, planes.at(planes.depth, places), planes.at(planes.inverse_w, places)].each(bits)
            }),
            Input::PointCoord => self.by_quad(first, into, |quad, planes, _| {
                let [s, t] = weights(planes, self.places(quad, Sampling::Centre, [&[]; 2]), true);
                [s, t, s, t].each(bits)
            }),
            Input::Coverage => {
                self.by_quad(first, into, |quad, _, _| [[0, 1, 2, 3].each(|pixel| quad.samples(pixel)); 4])
            }
            Input::FrontFacing => self.by_quad(first, into, |_, planes, _| [[planes.is_front.into(); 4]; 4]),
            Input::Sample => self.by_quad(first, into, |quad, _, _| [[quad.sample.into(); 4]; 4]),
            Input::Indices => unreachable!("only a vertex shader reads them"),
        }
    }

    fn output(&self, slot: u16, first: u32, lanes: u32, words: &[Words]) {
        self.outputs.put(slot, first, lanes, words);
    }

    fn is_helper(&self, invocation: u32) -> bool {
        self.quads.get(invocation as usize / 4).is_none_or(|quad| quad.samples(invocation as usize % 4) == 0)
            || self.discarded.is_some_and(|slot| self.outputs.get(invocation, slot) == 1)
    }

    fn name(&self, invocation: u32) -> String {
        let [x, y] = self.quads.get(invocation as usize / 4).copied().unwrap_or_default().pixel(invocation as usize);
        format!("the fragment at ({x},{y})")
    }

    fn note_instructions(&self, invocations: Range<u32>, instructions: u32) {
        let quads = self.instructions.iter().skip(invocations.start as usize / 4).take(invocations.len() / 4);
        quads.for_each(|quad| quad.store(instructions, Relaxed));
    }

    fn note_cycles(&self, cycles: u64) {
        self.cycles.store(cycles, Relaxed);
    }
}
