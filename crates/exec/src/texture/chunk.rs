//! The commonest samples, for a whole chunk at once: from any level of any texture but a cubemap.
//!
//! It gives the bits that the whole sampler does. Its loops have no branches, so that they become vector code.

use softwarp_ir::{AddressMode, ChannelKind, Geometry, LevelFrom, Packing, SRGB_TO_LINEAR, Sample, Swizzle, Texture};

use super::sampler::{LAYER, LEVEL, OFFSETS};
use super::texels::Texels;
use crate::lanes::CHUNK;
use crate::registers::Row;
use crate::shader::Words;

/// Integers pass through as their bits.
type Floats = [f32; CHUNK];
type Colours = [Floats; 4];

const MOST_LEVELS: usize = 16;
/// In texels. Past it, a coordinate in 256ths of a texel would not be exact.
const FARTHEST: f32 = 32_000.0;

/// Where each lane's level is.
struct Levels {
    size: [[i32; CHUNK]; 3],
    start: Words,
    row_bytes: Words,
}

/// Gives the lanes that it leaves to the whole sampler.
#[inline(always)]
pub fn sample(texels: &Texels, sample: Sample, lanes: u64, sources: &[Row], results: &mut [Row; 4]) -> u64 {
    let (texture, image) = (texels.texture, &texels.texture.image);
    let Geometry::Plain(dimensions @ 1..=3) = sample.geometry else { return lanes };
    let (Sample { integer, level, has_sampler, .. }, dimensions) = (sample, usize::from(dimensions));
    let is_plain = sample == Sample { integer, level, has_sampler, ..Sample::of(sample.geometry) }
        && sources[OFFSETS..OFFSETS + dimensions].iter().all(|row| row.0 == [0; CHUNK])
        && texture.swizzle == Swizzle::default()
        && (!integer || texture.is_bounded || image.levels == 1);
    let is_small = image.levels as usize <= MOST_LEVELS && !texels.memory.holds(0, i32::MAX as u64);
    if texels.ranges.is_some() || !is_plain || !is_small || image.size[0] == 0 {
        return lanes;
    }

    let (mut left, mut numbers, mut shares, mut filters) = (0, [[0; CHUNK]; 2], [0.0; CHUNK], [false; CHUNK]);
    if integer {
        for (lane, number) in numbers[0].iter_mut().enumerate() {
            let named = if level == LevelFrom::Operand { sources[LEVEL].0[lane] } else { 0 };
            left |= u32::from((named >= image.levels) | (sources[LAYER].0[lane] >= image.layers.max(1))) << lane;
            *number = named.min(image.levels - 1);
        }
        numbers[1] = numbers[0];
    } else {
        let (details, anisotropic) = levels_of_detail(texture, level, dimensions, sources);
        let ([least, most], last) = (texture.level_range, (image.levels - 1) as f32);
        let are_floats = texels.are_floats();
        left = anisotropic;
        for lane in 0..CHUNK {
            let clamped = details[lane].max(least).min(most);
            let level = clamped.min(last).max(0.0);
            let (first, share) =
                if texture.filters_levels & are_floats { split(level) } else { ((level + 0.5).floor(), 0.0) };
            (numbers[0][lane], numbers[1][lane]) = (whole(first) as u32, whole(first) as u32 + u32::from(share > 0.0));
            shares[lane] = share;
            filters[lane] = are_floats & (texture.filters != (texture.minifies_otherwise & (clamped > 0.0)));
        }
    }
    if lanes & !u64::from(left) == 0 {
        return lanes;
    }

    let (mut table, mut level) = ([[0; 5]; MOST_LEVELS], *image);
    for entry in &mut table[..=numbers[1].into_iter().fold(0, u32::max) as usize] {
        let [width, height, depth] = level.size;
        *entry = [width, height.max(1), depth.max(1), (level.address - image.address) as u32, level.row_bytes() as u32];
        level = level.level(1);
    }
    let mut colours = [[[0.0; CHUNK]; 4]; 2];
    for (pass, colours) in colours.iter_mut().enumerate().take(1 + usize::from(shares != [0.0; CHUNK])) {
        let mut levels = Levels { size: [[0; CHUNK]; 3], start: [0; CHUNK], row_bytes: [0; CHUNK] };
        for lane in 0..CHUNK {
            let [width, height, depth, start, row_bytes] = table[numbers[pass][lane] as usize % MOST_LEVELS];
            let layer = image.first_layer + sources[LAYER].0[lane].min(image.layers.saturating_sub(1));
            (levels.size[0][lane], levels.size[1][lane], levels.size[2][lane]) =
                (width as i32, height as i32, depth as i32);
            (levels.start[lane], levels.row_bytes[lane]) = (start + layer * depth * height * row_bytes, row_bytes);
        }
        left |= in_level(texels, &levels, &sources[..dimensions], Some(&filters).filter(|_| !integer), colours);
    }
    for channel in 0..4 {
        let (blended, mut row) = (blend(&colours[0][channel], &colours[1][channel], &shares), Row::ZERO);
        for (word, value) in row.0.iter_mut().zip(blended) {
            *word = value.to_bits();
        }
        results[channel].take(lanes as u32 & !left, &row);
    }
    lanes & u64::from(left)
}

/// As [`super::footprint::Footprint`] has them, with the lanes that need several samples.
#[inline(always)]
fn levels_of_detail(texture: &Texture, from: LevelFrom, dimensions: usize, sources: &[Row]) -> (Floats, u32) {
    let (mut levels, mut anisotropic, sources) = ([0.0; CHUNK], 0, &sources[LEVEL..LEVEL + 7]);
    let float = |row: usize, lane: usize| f32::from_bits(sources[row].0[lane]);
    if from == LevelFrom::Operand {
        (0..CHUNK).for_each(|lane| levels[lane] = float(0, lane) + texture.level_bias);
    }
    if matches!(from, LevelFrom::Base | LevelFrom::Operand) {
        return (levels, 0);
    }
    let mut squares = [[0.0; CHUNK]; 2];
    for (squares, first_row) in squares.iter_mut().zip([0, 3]) {
        for (row, size) in (first_row..first_row + dimensions).zip(texture.image.size) {
            for (lane, square) in squares.iter_mut().enumerate() {
                let step = in_texels(texture, float(row, lane), size as i32);
                *square += step * step;
            }
        }
    }
    for lane in 0..CHUNK {
        let (first, second) = (f32::sqrt(squares[0][lane]), f32::sqrt(squares[1][lane]));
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

#[inline(always)]
fn in_texels(texture: &Texture, length: f32, size: i32) -> f32 {
    length * if texture.normalized_coordinates { size as f32 } else { 1.0 }
}

/// As the whole sampler's, for a value below [`FARTHEST`].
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

/// With no `filters` the coordinates are integers. Gives the lanes whose coordinates are too far away, or outside.
#[inline(always)]
fn in_level(
    texels: &Texels,
    levels: &Levels,
    coordinates: &[Row],
    filters: Option<&[bool; CHUNK]>,
    into: &mut Colours,
) -> u32 {
    let (mut indices, mut weights, mut far) = ([[[0; CHUNK]; 2]; 3], [[0.0; CHUNK]; 3], 0);
    for (axis, Row(coordinates)) in coordinates.iter().enumerate().take(3) {
        let (size, mut firsts) = (&levels.size[axis], [0.0; CHUNK]);
        let Some(filters) = filters else {
            for lane in 0..CHUNK {
                far |= u32::from(coordinates[lane] >= size[lane] as u32) << lane;
                indices[axis][0][lane] = coordinates[lane].min(size[lane] as u32 - 1);
            }
            continue;
        };
        for lane in 0..CHUNK {
            let at = in_texels(texels.texture, f32::from_bits(coordinates[lane]), size[lane]);
            let is_near = at.abs() < FARTHEST;
            let at = if is_near { at } else { 0.0 };
            let (first, weight) = split(at - 0.5);
            firsts[lane] = if filters[lane] { first } else { at.floor() };
            weights[axis][lane] = if filters[lane] { weight } else { 0.0 };
            far |= u32::from(!is_near) << lane;
        }
        if texels.texture.modes[axis] == AddressMode::Border {
            for lane in 0..CHUNK {
                let is_inside = (firsts[lane] >= 0.0) & (firsts[lane] + weights[axis][lane].ceil() < size[lane] as f32);
                far |= u32::from(!is_inside) << lane;
            }
        }
        for (next, indices) in indices[axis].iter_mut().enumerate() {
            address(texels.texture.modes[axis], &firsts, next as f32, size, indices);
        }
    }
    let count = |axis: usize| 1 + usize::from(weights[axis] != [0.0; CHUNK]);
    let ([across, down, deep], bytes) = ([count(0), count(1), count(2)], texels.format.bytes());
    // The second of each pair is blended into the first, as soon as it is whole.
    let mut others = [[[0.0; CHUNK]; 4]; 3];
    let [other_column, other_row, other_slice] = &mut others;
    for x in 0..across {
        let column = if x == 0 { &mut *into } else { &mut *other_column };
        for y in 0..down {
            let row = if y == 0 { &mut *column } else { &mut *other_row };
            for z in 0..deep {
                let mut offsets = [0; CHUNK];
                for (lane, offset) in offsets.iter_mut().enumerate() {
                    let rows = indices[2][z][lane] * levels.size[1][lane] as u32 + indices[1][y][lane];
                    *offset = levels.start[lane] + rows * levels.row_bytes[lane] + indices[0][x][lane] * bytes;
                }
                fetch(texels, &offsets, if z == 0 { row } else { other_slice });
            }
            blend_into(row, other_slice, &weights[2], deep);
        }
        blend_into(column, other_row, &weights[1], down);
    }
    blend_into(into, other_column, &weights[0], across);
    far
}

#[inline(always)]
fn blend_into(first: &mut Colours, second: &Colours, weights: &Floats, count: usize) {
    for (first, second) in first.iter_mut().zip(second).take(if count > 1 { 4 } else { 0 }) {
        *first = blend(first, second, weights);
    }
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
fn fetch(texels: &Texels, offsets: &Words, into: &mut Colours) {
    let (format, last) = (texels.format, offsets.iter().copied().fold(0, u32::max));
    let is_plain = matches!(format.packing, Packing::InOrder | Packing::BlueFirst)
        && (format.kind != ChannelKind::Signed || format.channel_bytes == 4);
    // A whole word is read, even for a smaller texel.
    if !is_plain || !texels.memory.holds(last.into(), format.bytes().max(4).into()) {
        return fetch_any(texels, offsets, into);
    }
    let first_words = texels.memory.gather(offsets);
    if (format.channels, format.channel_bytes, format.is_normalized, format.is_srgb) == (4, 1, true, false) {
        for (into, (first, _)) in into.iter_mut().zip(format.fields()) {
            (0..CHUNK).for_each(|lane| into[lane] = (first_words[lane] >> (first % 32) & 0xff) as i32 as f32 / 255.0);
        }
        return;
    }
    for (channel, (first, bits)) in format.fields().into_iter().enumerate() {
        let (into, mut words) = (&mut into[channel], first_words);
        if bits == 0 {
            into.fill(f32::from_bits(if channel == 3 && texels.texture.opaque { format.one() } else { 0 }));
            continue;
        }
        if first >= 32 {
            (0..CHUNK).for_each(|lane| words[lane] = offsets[lane] + first / 32 * 4);
            words = texels.memory.gather(&words);
        }
        let (most, table) = (u32::MAX >> (32 - bits), &*SRGB_TO_LINEAR);
        let field = |lane: usize| words[lane] >> (first % 32) & most;
        match format.kind {
            _ if bits == 32 || !format.has_floats() => {
                (0..CHUNK).for_each(|lane| into[lane] = f32::from_bits(field(lane)))
            }
            ChannelKind::Float => {
                (0..CHUNK).for_each(|lane| into[lane] = f32::from_bits(softwarp_ir::half_as_single(field(lane))))
            }
            _ if format.is_srgb_channel(channel) => {
                (0..CHUNK).for_each(|lane| into[lane] = table[field(lane) as usize % 256])
            }
            _ => (0..CHUNK).for_each(|lane| into[lane] = field(lane) as i32 as f32 / most as f32),
        }
    }
}

#[inline(never)]
fn fetch_any(texels: &Texels, offsets: &Words, into: &mut Colours) {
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
