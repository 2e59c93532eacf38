//! The commonest samples of a shader: filtered floats in two dimensions, from any level, for a whole chunk at once.
//!
//! It gives the bits that the whole sampler does. Its loops have no branches, so that they become vector code.

use softwarp_ir::{AddressMode, Geometry, LevelFrom, SRGB_TO_LINEAR, Sample, Swizzle, Texture};

use super::sampler::{LAYER, LEVEL, OFFSETS};
use super::texels::Texels;
use crate::lanes::CHUNK;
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

    let (details, anisotropic) = levels_of_detail(texture, sample.level, sources);
    let (mut left, mut numbers, mut shares, mut filters) =
        (u64::from(anisotropic) & lanes, [[0; CHUNK]; 2], [0.0; CHUNK], [false; CHUNK]);
    let ([least, most], last) = (texture.level_range, (image.levels - 1) as f32);
    for lane in 0..CHUNK {
        let clamped = details[lane].max(least).min(most);
        let level = clamped.min(last).max(0.0);
        let (first, share) = if texture.filters_levels { split(level) } else { ((level + 0.5).floor(), 0.0) };
        (numbers[0][lane], numbers[1][lane]) = (whole(first) as u32, whole(first) as u32 + u32::from(share > 0.0));
        (shares[lane], filters[lane]) = (share, texture.filters != (texture.minifies_otherwise & (clamped > 0.0)));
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
        let (blended, mut row) = (blend(&colours[0][channel], &colours[1][channel], &shares), Row::ZERO);
        for (word, value) in row.0.iter_mut().zip(blended) {
            *word = value.to_bits();
        }
        results[channel].take((lanes & !left) as u32, &row);
    }
    left
}

/// As [`super::footprint::Footprint`] has them, with the lanes that need several samples.
#[inline(always)]
fn levels_of_detail(texture: &Texture, from: LevelFrom, sources: &[Row]) -> (Floats, u32) {
    let (mut levels, mut anisotropic, sources) = ([0.0; CHUNK], 0, &sources[LEVEL..LEVEL + 7]);
    let float = |row: usize, lane: usize| f32::from_bits(sources[row].0[lane]);
    if from == LevelFrom::Operand {
        (0..CHUNK).for_each(|lane| levels[lane] = float(0, lane) + texture.level_bias);
    }
    if matches!(from, LevelFrom::Base | LevelFrom::Operand) {
        return (levels, 0);
    }
    let (width, height, mut lengths) = (texture.image.size[0] as f32, texture.image.size[1] as f32, [[0.0; CHUNK]; 2]);
    for (lengths, row) in lengths.iter_mut().zip([0, 3]) {
        for (lane, length) in lengths.iter_mut().enumerate() {
            let (across, down) = (float(row, lane) * width, float(row + 1, lane) * height);
            *length = (across * across + down * down).sqrt();
        }
    }
    for lane in 0..CHUNK {
        let (first, second) = (lengths[0][lane], lengths[1][lane]);
        let (major, minor) = if second > first { (second, first) } else { (first, second) };
        anisotropic |= u32::from(major / minor.max(1.0) > 1.0) << lane;
        levels[lane] = major;
    }
    // The lanes of a quad mostly have one length.
    let mut known = (1.0, 0.0);
    for (lane, level) in levels.iter_mut().enumerate() {
        known = if known.0 == *level { known } else { (*level, level.log2()) };
        *level = known.1 + (texture.level_bias + if from == LevelFrom::Quad { float(6, lane) } else { 0.0 });
    }
    (levels, if texture.max_anisotropy > 1 { anisotropic } else { 0 })
}

/// As [`super::sampler::split`], for a value below [`FARTHEST`].
#[inline(always)]
fn split(value: f32) -> (f32, f32) {
    let steps = value * 256.0;
    let steps = steps.floor() + f32::from(steps - steps.floor() >= 0.5);
    let first = (steps / 256.0).floor();
    (first, steps / 256.0 - first)
}

/// Adding 1.5 times 2 to the 23rd leaves a whole number in the low bits.
#[inline(always)]
fn whole(value: f32) -> i32 {
    (value + 12_582_912.0).to_bits() as i32 - 0x4b40_0000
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
            let (first, weight) = split(at - 0.5);
            firsts[lane] = if filters[lane] { first } else { at.floor() };
            weights[axis][lane] = if filters[lane] { weight } else { 0.0 };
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
        into[lane] = whole(index).min(sizes[lane] - 1).max(0) as u32;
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
