//! The commonest samples of a shader: filtered floats in two dimensions, from any level, for a whole chunk at once.
//!
//! It gives the bits that the whole sampler does. Its loops have no branches, so that they become vector code.

use softwarp_ir::{AddressMode, Geometry, LevelFrom, SRGB_TO_LINEAR, Sample, Swizzle};

use super::footprint::Footprint;
use super::sampler::{LAYER, LEVEL, OFFSETS, levels_at, minifies};
use super::texels::Texels;
use crate::lanes::{Bits, CHUNK};
use crate::registers::Row;

type Floats = [f32; CHUNK];
type Words = [u32; CHUNK];

const MOST_LEVELS: usize = 16;
/// In texels. Past it, a coordinate in 256ths of a texel would not be exact.
const FARTHEST: f32 = 32_000.0;

/// Where each lane's level is.
struct Levels {
    size: [[i32; CHUNK]; 2],
    start: Words,
    row_bytes: Words,
}

/// Gives the lanes that it leaves to the whole sampler.
#[inline(always)]
pub fn sample(texels: &mut Texels, sample: Sample, lanes: u64, sources: &[Row], results: &mut [Row; 4]) -> u64 {
    let (texture, image) = (texels.texture, &texels.texture.image);
    let is_plain = sample
        == Sample { level: sample.level, has_sampler: sample.has_sampler, ..Sample::of(Geometry::Plain(2)) }
        && sources[OFFSETS..OFFSETS + 2].iter().all(|row| row.0 == [0; CHUNK])
        && texture.normalized_coordinates
        && texture.swizzle == Swizzle::default()
        && !texture.modes[..2].contains(&AddressMode::Border);
    let is_small = image.levels as usize <= MOST_LEVELS && !texels.memory.holds(0, i32::MAX as u64);
    if lanes == 0 || texels.ranges.is_some() || !is_plain || !is_small || !texels.format.has_floats() {
        return lanes;
    }

    let (mut left, mut numbers, mut shares, mut filters) = (0, [[0; CHUNK]; 2], [0.0; CHUNK], [false; CHUNK]);
    let (float, mut last) = (|row: usize, lane: usize| f32::from_bits(sources[row].0[lane % CHUNK]), None);
    for lane in Bits(lanes).map(|lane| lane % CHUNK) {
        let key = [0, 1, 3, 4, 6].map(|at| sources[LEVEL + at].0[lane]);
        let found = last.filter(|(known, _)| *known == key).map(|(_, found)| found).unwrap_or_else(|| {
            let gradient = |at| [0, 1].map(|axis| float(LEVEL + at + axis, lane) * image.size[axis] as f32);
            let (level, samples) = match sample.level {
                LevelFrom::Base => (0.0, 1),
                LevelFrom::Operand => (float(LEVEL, lane) + texture.level_bias, 1),
                LevelFrom::Gradients | LevelFrom::Quad => {
                    let footprint =
                        Footprint::of([0, 3].map(gradient).map(|[x, y]| [x, y, 0.0]), texture.max_anisotropy);
                    let bias = if sample.level == LevelFrom::Quad { float(LEVEL + 6, lane) } else { 0.0 };
                    (footprint.level + (texture.level_bias + bias), footprint.samples)
                }
            };
            (
                levels_at(texture, level),
                texture.filters != (texture.minifies_otherwise && minifies(texture, level)),
                samples,
            )
        });
        last = Some((key, found));
        let ((first, share), is_linear, samples) = found;
        left |= u64::from(samples > 1) << lane;
        (numbers[0][lane], numbers[1][lane]) = (first, first + u32::from(share > 0.0));
        (shares[lane], filters[lane]) = (share, is_linear);
    }
    if left == lanes {
        return lanes;
    }

    let (mut table, mut level) = ([[0; 5]; MOST_LEVELS], *image);
    for entry in &mut table[..=numbers[1].into_iter().fold(0, u32::max) as usize] {
        let ([width, height, _], row_bytes) = (level.size.map(|size| size.max(1)), level.row_bytes() as u32);
        let start = (level.address - image.address) as u32 + image.first_layer * height * row_bytes;
        (*entry, level) = ([width, height, start, row_bytes, height * row_bytes], level.level(1));
    }
    let mut colours = [[[0.0; CHUNK]; 4]; 2];
    for (pass, colours) in colours.iter_mut().enumerate().take(1 + usize::from(shares != [0.0; CHUNK])) {
        let mut levels = Levels { size: [[0; CHUNK]; 2], start: [0; CHUNK], row_bytes: [0; CHUNK] };
        for lane in 0..CHUNK {
            let [width, height, start, row_bytes, layer_bytes] = table[numbers[pass][lane] as usize % MOST_LEVELS];
            (levels.size[0][lane], levels.size[1][lane], levels.row_bytes[lane]) =
                (width as i32, height as i32, row_bytes);
            levels.start[lane] = start + sources[LAYER].0[lane].min(image.layers.saturating_sub(1)) * layer_bytes;
        }
        left |= u64::from(in_level(texels, &levels, sources, &filters, colours)) & lanes;
    }
    for channel in 0..4 {
        let blended = blend(&colours[0][channel], &colours[1][channel], &shares);
        results[channel].take((lanes & !left) as u32, &Row(blended.map(f32::to_bits)));
    }
    left
}

/// Gives the lanes whose coordinates are too far away.
#[inline(always)]
fn in_level(texels: &Texels, levels: &Levels, sources: &[Row], filters: &[bool; CHUNK], into: &mut [Floats; 4]) -> u32 {
    let (mut indices, mut weights, mut far) = ([[[0; CHUNK]; 2]; 2], [[0.0; CHUNK]; 2], 0);
    for axis in 0..2 {
        let (size, mut firsts) = (&levels.size[axis], [0.0; CHUNK]);
        for lane in 0..CHUNK {
            let at = f32::from_bits(sources[axis].0[lane]) * size[lane] as f32;
            let is_near = at.abs() < FARTHEST;
            let at = if is_near { at } else { 0.0 };
            let steps = (at - 0.5) * 256.0;
            let steps = steps.floor() + f32::from(steps - steps.floor() >= 0.5);
            let first = (steps / 256.0).floor();
            firsts[lane] = if filters[lane] { first } else { at.floor() };
            weights[axis][lane] = if filters[lane] { steps / 256.0 - first } else { 0.0 };
            far |= u32::from(!is_near) << lane;
        }
        for (next, indices) in indices[axis].iter_mut().enumerate() {
            address(texels.texture.modes[axis], &firsts, next as f32, size, indices);
        }
    }
    let (mut columns, bytes) = ([[[0.0; CHUNK]; 4]; 2], texels.format.bytes());
    for (x, column) in columns.iter_mut().enumerate().take(1 + usize::from(weights[0] != [0.0; CHUNK])) {
        for y in 0..1 + usize::from(weights[1] != [0.0; CHUNK]) {
            let (mut offsets, mut texel) = ([0; CHUNK], [[0.0; CHUNK]; 4]);
            for lane in 0..CHUNK {
                offsets[lane] =
                    levels.start[lane] + indices[1][y][lane] * levels.row_bytes[lane] + indices[0][x][lane] * bytes;
            }
            fetch(texels, &offsets, &mut texel);
            for channel in 0..4 {
                column[channel] =
                    if y == 0 { texel[channel] } else { blend(&column[channel], &texel[channel], &weights[1]) };
            }
        }
    }
    for channel in 0..4 {
        into[channel] = blend(&columns[0][channel], &columns[1][channel], &weights[0]);
    }
    far
}

/// The indices are whole numbers, small enough for all of this to be exact.
#[inline(always)]
fn address(mode: AddressMode, firsts: &Floats, next: f32, sizes: &[i32; CHUNK], into: &mut Words) {
    for lane in 0..CHUNK {
        let (index, size) = (firsts[lane] + next, sizes[lane] as f32);
        let period = if mode == AddressMode::Mirror { 2.0 * size } else { size };
        let wrapped = index - (index / period).floor() * period;
        let mirrored = if wrapped < size { wrapped } else { period - 1.0 - wrapped };
        let index = if mode == AddressMode::Clamp { index } else { mirrored };
        // Adding 1.5 times 2 to the 23rd leaves a whole number in the low bits.
        let whole = (index + 12_582_912.0).to_bits() as i32 - 0x4b40_0000;
        into[lane] = whole.min(sizes[lane] - 1).max(0) as u32;
    }
}

#[inline(always)]
fn fetch(texels: &Texels, offsets: &Words, into: &mut [Floats; 4]) {
    let format = texels.format;
    if (format.channels, format.channel_bytes, format.kind) != (4, 1, softwarp_ir::ChannelKind::Unsigned) {
        return fetch_any(texels, offsets, into);
    }
    let words = texels.memory.gather(offsets);
    for (channel, (first, _)) in format.fields().into_iter().enumerate() {
        let byte = |lane: usize| words[lane] >> (first % 32) & 0xff;
        if format.is_srgb_channel(channel) {
            let table = &*SRGB_TO_LINEAR;
            (0..CHUNK).for_each(|lane| into[channel][lane] = table[byte(lane) as usize]);
        } else {
            (0..CHUNK).for_each(|lane| into[channel][lane] = byte(lane) as i32 as f32 / 255.0);
        }
    }
}

#[inline(never)]
fn fetch_any(texels: &Texels, offsets: &Words, into: &mut [Floats; 4]) {
    for lane in 0..CHUNK {
        into.iter_mut().zip(texels.at(offsets[lane].into())).for_each(|(row, word)| row[lane] = f32::from_bits(word));
    }
}

/// A texel with no weight has no effect, even if it is a NaN.
#[inline(always)]
fn blend(first: &Floats, second: &Floats, weights: &Floats) -> Floats {
    let mut blended = [0.0; CHUNK];
    for lane in 0..CHUNK {
        let mixed = second[lane].mul_add(weights[lane], first[lane] * (1.0 - weights[lane]));
        blended[lane] = if weights[lane] > 0.0 { mixed } else { first[lane] };
    }
    blended
}
