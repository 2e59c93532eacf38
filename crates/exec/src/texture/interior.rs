//! The commonest samples: of one level and one layer, in one or two dimensions, with no texel past an edge.

use softwarp_ir::{Geometry, LevelFrom, Sample};

use super::sampler::{OFFSETS, blend, is_missing, split};
use super::texels::Texels;
use crate::lanes::{Bits, CHUNK};
use crate::registers::Row;

/// Gives the lanes that it leaves to the whole sampler.
#[inline(always)]
pub fn sample(texels: &mut Texels, sample: Sample, lanes: u64, sources: &[Row], results: &mut [Row; 4]) -> u64 {
    let (texture, image) = (texels.texture, &texels.texture.image);
    let Geometry::Plain(dimensions @ (1 | 2)) = sample.geometry else { return lanes };
    let has_offsets = sources[OFFSETS..OFFSETS + 2].iter().any(|row| row.0 != [0; CHUNK]);
    let is_plain = sample
        == Sample {
            integer: sample.integer,
            level: sample.level,
            has_sampler: sample.has_sampler,
            ..Sample::of(sample.geometry)
        }
        && matches!(sample.level, LevelFrom::Base | LevelFrom::Operand)
        && !texture.minifies_otherwise
        && !has_offsets;
    if texels.ranges.is_some() || image.levels > 1 || image.layers > 1 || image.first_layer > 0 || !is_plain {
        return lanes;
    }
    let size = [0, 1].map(|axis| image.size[axis].max(1));
    let scale = size.map(|size| if texture.normalized_coordinates { size as f32 } else { 1.0 });
    let filters = texture.filters && texels.are_floats() && !sample.integer;
    let (mut firsts, mut weights, mut inside) = ([[0; CHUNK]; 2], [[0.0; CHUNK]; 2], [true; CHUNK]);
    for axis in 0..dimensions.into() {
        for (lane, &coordinate) in sources[axis].0.iter().enumerate() {
            let at = f32::from_bits(coordinate) * scale[axis];
            let (first, weight) = match (sample.integer, filters) {
                (true, _) => (coordinate.into(), 0.0),
                (false, true) => split(at - 0.5),
                (false, false) => (at.floor() as i64, 0.0),
            };
            inside[lane] &= first >= 0 && first < i64::from(size[axis]) - i64::from(weight > 0.0);
            (firsts[axis][lane], weights[axis][lane]) = (first as u32, weight);
        }
    }
    let mut left = 0;
    for lane in Bits(lanes) {
        let at = lane % CHUNK;
        if !inside[at] || sample.integer && is_missing(texture, sample, |row| sources[row].0[at]) {
            left |= 1 << lane;
            continue;
        }
        let (x, y, across, down) = (firsts[0][at], u64::from(firsts[1][at]), weights[0][at], weights[1][at]);
        let mut words = [0; 4];
        for column in 0..1 + u32::from(across > 0.0) {
            let mut texel = texels.read(image, x + column, y);
            if down > 0.0 {
                texel = blend(texel, texels.read(image, x + column, y + 1), down);
            }
            words = if column == 0 { texel } else { blend(words, texel, across) };
        }
        results.iter_mut().zip(words).for_each(|(row, word)| row.0[at] = word);
    }
    left
}
