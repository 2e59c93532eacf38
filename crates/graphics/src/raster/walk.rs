//! The rasteriser. It walks a shape's tiles, and tests each sample of their quads against the edges, in exact integers.

use std::ops::Range;

use softwarp_ir::SAMPLE_POSITIONS;
use wide::f32x4;

use super::setup::{Outline, SUBPIXELS};
use crate::each::Each;

/// In pixels. Quads come tile by tile, so that a warp's are close together.
const TILE: u32 = 8;

/// Pixels, as columns and rows.
#[derive(Clone, Debug)]
pub struct Area(pub [Range<u32>; 2]);

/// Two by two pixels of one primitive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quad {
    pub primitive: u32,
    /// Of its first pixel. Both are even.
    pub x: u16,
    pub y: u16,
    /// Four bits for each sample, one for each pixel.
    pub coverage: u16,
    /// Where the shader runs for each sample: the one that it runs for.
    pub sample: u8,
}

impl Quad {
    /// The first bit of each sample.
    pub const FIRST_PIXEL: u16 = 0x1111;

    /// A bit for each pixel that has a covered sample.
    #[inline(always)]
    pub fn pixels(&self) -> u16 {
        let halves = self.coverage | self.coverage >> 8;
        (halves | halves >> 4) & 0xf
    }

    /// A bit for each of a pixel's covered samples.
    #[inline(always)]
    pub fn samples(&self, pixel: usize) -> u32 {
        let own = u32::from(self.coverage >> pixel & Self::FIRST_PIXEL);
        (own | own >> 3 | own >> 6 | own >> 9) & 0xf
    }

    /// The coverage of all four pixels, for a bit for each sample.
    #[inline(always)]
    pub fn of_samples(samples: u32) -> u16 {
        (0..4).fold(0, |coverage, sample| coverage | (0xf * (samples >> sample & 1) as u16) << (4 * sample))
    }

    #[inline(always)]
    pub fn pixel(&self, pixel: usize) -> [u32; 2] {
        [u32::from(self.x) + (pixel as u32 & 1), u32::from(self.y) + (pixel as u32 >> 1 & 1)]
    }

    /// The columns and the rows of its pixels, at an offset from each one's corner.
    #[inline(always)]
    pub fn places(&self, [dx, dy]: [f32; 2]) -> [f32x4; 2] {
        [
            f32x4::from([0.0, 1.0, 0.0, 1.0]) + (f32::from(self.x) + dx),
            f32x4::from([0.0, 0.0, 1.0, 1.0]) + (f32::from(self.y) + dy),
        ]
    }

    /// Each bit of its coverage, which is four times the sample plus the pixel.
    #[inline(always)]
    pub fn bits(&self) -> impl Iterator<Item = usize> + use<> {
        let mut left = self.coverage;
        std::iter::from_fn(move || {
            let bit = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(bit)
        })
    }
}

impl Area {
    #[inline(always)]
    pub fn within(&self, other: &Self) -> Self {
        Self([0, 1].each(|axis| self.0[axis].start.max(other.0[axis].start)..self.0[axis].end.min(other.0[axis].end)))
    }
}

/// A function of a position, which is no less than 0 inside.
#[derive(Clone, Copy)]
struct Edge {
    /// For a subpixel along each axis, and at the framebuffer's corner.
    steps: [i64; 2],
    start: i64,
}

impl Edge {
    /// A sample on an edge is inside only if that is a top edge or a left one.
    #[inline(always)]
    fn new(from: [i32; 2], to: [i32; 2]) -> Self {
        let steps = [i64::from(from[1] - to[1]), i64::from(to[0] - from[0])];
        let is_top_or_left = steps[0] > 0 || steps[0] == 0 && steps[1] >= 0;
        Self {
            steps,
            start: -steps[0] * i64::from(from[0]) - steps[1] * i64::from(from[1]) - i64::from(!is_top_or_left),
        }
    }

    #[inline(always)]
    fn at(&self, [x, y]: [i64; 2]) -> i64 {
        self.start + self.steps[0] * x + self.steps[1] * y
    }
}

impl Outline {
    /// The pixels of which it may cover a sample.
    #[inline(always)]
    pub fn bounds(&self, samples: u32) -> Area {
        let (first, last) = if samples == 1 { (SUBPIXELS / 2, SUBPIXELS / 2) } else { (0, SUBPIXELS) };
        Area([0, 1].each(|axis| {
            let [a, b, c, d] = self.0.each(|corner| corner[axis]);
            let pixel = |subpixels: i32| (subpixels.max(0) / SUBPIXELS) as u32;
            pixel(a.min(b).min(c).min(d) - last + SUBPIXELS - 1)..pixel(a.max(b).max(c).max(d) - first + SUBPIXELS)
        }))
    }

    /// Gives each quad in the area of which it covers a sample.
    #[inline(always)]
    pub fn walk(&self, area: &Area, samples: u32, found: impl FnMut(Quad)) {
        match (self.0[3] == self.0[0], samples) {
            (true, 1) => self.walk_edges::<3, 1>(area, found),
            (true, _) => self.walk_edges::<3, 4>(area, found),
            (false, 1) => self.walk_edges::<4, 1>(area, found),
            (false, _) => self.walk_edges::<4, 4>(area, found),
        }
    }

    #[inline(always)]
    fn walk_edges<const EDGES: usize, const SAMPLES: usize>(
        &self,
        Area([columns, rows]): &Area,
        mut found: impl FnMut(Quad),
    ) {
        let edges: [Edge; EDGES] = std::array::from_fn(|at| Edge::new(self.0[at], self.0[(at + 1) % EDGES]));
        let pixel = i64::from(SUBPIXELS);
        let sample = |sample: usize| {
            if SAMPLES == 1 {
                [pixel / 2; 2]
            } else {
                SAMPLE_POSITIONS[sample].each(|eighths| i64::from(eighths) * pixel / 8)
            }
        };
        let corner = |x: u32, y: u32| [x, y].each(|at| i64::from(at) * pixel);
        let is_small = columns.len().max(rows.len()) <= TILE as usize;
        let tiles = |range: &Range<u32>| {
            let (start, end, step) = (range.start & !1, range.end, if is_small { 2 * TILE } else { TILE });
            (if is_small { start } else { start / TILE * TILE }..end)
                .step_by(step as usize)
                .map(move |at| at.max(start)..end.min(at + step))
        };
        for (tile_rows, tile_columns) in
            tiles(rows).flat_map(|rows| tiles(columns).map(move |columns| (rows.clone(), columns)))
        {
            let farthest = |edge: &Edge, is_inwards: bool| {
                let [x, y] = [(&tile_columns, 0), (&tile_rows, 1)]
                    .each(|(range, axis)| if (edge.steps[axis] > 0) == is_inwards { range.end } else { range.start });
                edge.at(corner(x, y))
            };
            if !is_small && edges.iter().any(|edge| farthest(edge, true) < 0) {
                continue;
            }
            let is_whole = !is_small && edges.iter().all(|edge| farthest(edge, false) >= 0);
            for y in tile_rows.clone().step_by(2) {
                let in_rows =
                    if y < rows.start { 0b1100 } else { 0b1111 } & if y + 1 == rows.end { 0b0011 } else { 0b1111 };
                for x in tile_columns.clone().step_by(2) {
                    let in_area = in_rows
                        & if x < columns.start { 0b1010 } else { 0b1111 }
                        & if x + 1 == columns.end { 0b0101 } else { 0b1111 };
                    let mut coverage = 0;
                    for number in 0..SAMPLES {
                        let ([left, top], [dx, dy], mut signs) = (corner(x, y), sample(number), [0; 4]);
                        for edge in edges.iter().filter(|_| !is_whole) {
                            let (first, [across, down]) =
                                (edge.at([left + dx, top + dy]), edge.steps.each(|step| step * pixel));
                            signs = [
                                signs[0] | first,
                                signs[1] | (first + across),
                                signs[2] | (first + down),
                                signs[3] | (first + across + down),
                            ];
                        }
                        let inside = (0..4).fold(0, |inside, at| inside | u16::from(signs[at] >= 0) << at);
                        coverage |= (inside & in_area) << (4 * number);
                    }
                    if coverage != 0 {
                        found(Quad { x: x as u16, y: y as u16, coverage, ..Quad::default() });
                    }
                }
            }
        }
    }
}

#[test]
fn triangles_that_share_edges_cover_each_sample_once() {
    let (mut random, area) = (fastrand::Rng::with_seed(1), Area([1..39, 3..40]));
    for samples in [1, 4].repeat(50) {
        // On a coarse grid, many edges pass exactly through samples.
        let centre = [(); 2].map(|()| 32 * random.i32(1..320));
        let (end, mut counts) = (40 * SUBPIXELS, vec![0; 40 * 40 * 4]);
        for pair in [[0, 0], [end, 0], [end, end], [0, end], [0, 0]].windows(2) {
            let outline = Outline([centre, pair[0], pair[1], centre]);
            outline.walk(&outline.bounds(samples).within(&area), samples, |quad| {
                quad.bits()
                    .map(|bit| (quad.pixel(bit), bit / 4))
                    .for_each(|([x, y], sample)| counts[(160 * y + 4 * x) as usize + sample] += 1)
            });
        }
        let expected = |at: u32| {
            i32::from(at % 4 < samples && area.0[0].contains(&(at / 4 % 40)) && area.0[1].contains(&(at / 160)))
        };
        assert!(counts.into_iter().eq((0..6400).map(expected)), "{centre:?}");
    }
}
