//! From one lane's coordinates to its sample, as CUDA's programming guide and Vulkan define it.

use softwarp_ir::{AddressMode, Geometry, Image, LevelFrom, Relation, Sample, Texture};

use super::cube::Face;
use super::footprint::Footprint;
use super::texels::Texels;

/// A filter's weights have eight fractional bits.
const STEPS: f32 = 256.0;
pub const LAYER: usize = 3;
pub const OFFSETS: usize = 4;
pub const LEVEL: usize = 7;
/// After six gradients and a bias.
pub const DEPTH: usize = LEVEL + 7;

pub struct Sampler<'a, 'b> {
    pub texels: &'a mut Texels<'b>,
    pub sample: Sample,
    /// What texels are compared with.
    pub depth: Option<f32>,
    /// At the level of detail in hand.
    pub filters: bool,
}

#[derive(Clone, Copy)]
struct SamplePoint {
    /// The bits of floats, or integers.
    coordinates: [u32; 3],
    offsets: [i32; 3],
    dimensions: usize,
    /// In a cubemap, that of the cube's first face.
    layer: u32,
    face: Option<Face>,
    normalized: bool,
}

impl Sampler<'_, '_> {
    #[inline(always)]
    pub fn run(&mut self, source: impl Fn(usize) -> u32) -> [u32; 4] {
        let texture = self.texels.texture;
        if self.sample.integer && is_missing(texture, self.sample, &source) {
            return self.texels.outside();
        }
        let level = match self.sample.level {
            LevelFrom::Gradients | LevelFrom::Quad => return self.by_gradients(&source),
            _ if texture.image.levels == 1 && !texture.minifies_otherwise || self.sample.gather.is_some() => None,
            LevelFrom::Base => Some(0.0),
            LevelFrom::Operand if self.sample.integer => Some(source(LEVEL) as i32 as f32 + texture.level_bias),
            LevelFrom::Operand => Some(f32::from_bits(source(LEVEL)) + texture.level_bias),
        };
        let point = self.point([0, 1, 2].map(&source), &source);
        match level {
            Some(level) => self.between_levels(level, &point),
            None => self.in_level(&texture.image, &point),
        }
    }

    #[inline(always)]
    fn point(&self, coordinates: [u32; 3], source: impl Fn(usize) -> u32) -> SamplePoint {
        let texture = self.texels.texture;
        let mut point = SamplePoint {
            coordinates,
            offsets: [0, 1, 2].map(|axis| source(OFFSETS + axis) as i32),
            dimensions: 2,
            layer: source(LAYER),
            face: None,
            normalized: texture.normalized_coordinates && !self.sample.integer,
        };
        match self.sample.geometry {
            Geometry::Plain(dimensions) => point.dimensions = dimensions.into(),
            Geometry::Described => {
                point.dimensions = texture.image.size.iter().filter(|size| **size > 0).count();
                point.layer = f32::from_bits(source(point.dimensions)).round_ties_even() as u32;
            }
            Geometry::Cube => {
                let direction = coordinates.map(f32::from_bits);
                let face = Face::towards(direction);
                point.layer = point.layer.min((texture.image.layers / 6).saturating_sub(1)) * 6;
                point.coordinates[..2].copy_from_slice(&face.coordinates(direction).map(f32::to_bits));
                (point.face, point.normalized) = (Some(face), true);
            }
        }
        point
    }

    fn by_gradients(&mut self, source: &dyn Fn(usize) -> u32) -> [u32; 4] {
        let (texture, centre) = (self.texels.texture, self.point([0, 1, 2].map(source), source));
        let vector = |first: usize| [0, 1, 2].map(|axis| f32::from_bits(source(first + axis)));
        let (coordinates, gradients) = (vector(0), [vector(LEVEL), vector(LEVEL + 3)]);
        let size = texture.image.size.map(|size| if centre.normalized { size as f32 } else { 1.0 });
        let in_texels = gradients.map(|gradient| {
            let on_face = centre.face.map(|face| face.gradient(coordinates, gradient));
            let gradient = on_face.map_or(gradient, |[across, down]| [across, down, 0.0]);
            [0, 1, 2].map(|axis| gradient[axis] * size[axis])
        });
        let averages = self.texels.are_floats() && !self.sample.integer && centre.dimensions > 1;
        let footprint = Footprint::of(in_texels, if averages { texture.max_anisotropy } else { 1 });
        let bias = if self.sample.level == LevelFrom::Quad { f32::from_bits(source(LEVEL + 6)) } else { 0.0 };
        let level = footprint.level + (texture.level_bias + bias);
        if self.sample.gives_level {
            let (first, weight) = levels_at(texture, level);
            return [first as f32 + weight, level, 0.0, 0.0].map(f32::to_bits);
        }
        if footprint.samples == 1 {
            return self.between_levels(level, &centre);
        }
        (0..footprint.samples).fold([0; 4], |mean, sample| {
            let moved = |axis: usize| coordinates[axis] + footprint.offset(sample) * gradients[footprint.major][axis];
            let point = self.point([0, 1, 2].map(moved).map(f32::to_bits), source);
            blend(mean, self.between_levels(level, &point), 1.0 / (sample + 1) as f32)
        })
    }

    fn between_levels(&mut self, level: f32, point: &SamplePoint) -> [u32; 4] {
        let texture = self.texels.texture;
        let (image, (first, weight)) = (&texture.image, levels_at(texture, level));
        self.filters = texture.filters != (texture.minifies_otherwise && minifies(texture, level));
        let finer = self.in_level(&image.level(first), point);
        if weight == 0.0 { finer } else { blend(finer, self.in_level(&image.level(first + 1), point), weight) }
    }

    #[inline(always)]
    fn in_level(&mut self, level: &Image, point: &SamplePoint) -> [u32; 4] {
        let texture = self.texels.texture;
        let filters = self.filters && self.texels.are_floats() && !self.sample.integer;
        let takes_neighbours = filters || self.sample.gather.is_some();
        // For each axis: the two texels, where they are no border, and the weight of the second.
        let (mut indices, mut weights, mut firsts) = ([[Some(0); 2]; 3], [0.0; 3], [0; 3]);
        for axis in 0..point.dimensions {
            let size = i64::from(level.size[axis].max(1));
            let at = f32::from_bits(point.coordinates[axis]) * if point.normalized { size as f32 } else { 1.0 };
            let first;
            (first, weights[axis]) = match self.sample.integer {
                true => ((point.coordinates[axis] as i32).into(), 0.0),
                false if takes_neighbours => split(at - 0.5),
                false => (at.floor() as i32 as i64, 0.0),
            };
            let mode = match texture.modes[axis] {
                _ if self.sample.integer => AddressMode::Border,
                _ if point.face.is_some() && (texture.seamless || !takes_neighbours) => AddressMode::Clamp,
                mode => mode,
            };
            let first = first + i64::from(point.offsets[axis]);
            firsts[axis] = first;
            indices[axis] =
                [address(mode, first, size), if takes_neighbours { address(mode, first + 1, size) } else { None }];
        }
        if let Some(ranges) = &mut self.texels.ranges {
            ranges.filtered_samples += level.texel_bytes().div_ceil(4) << u32::from(filters && point.dimensions == 3);
        }
        let [rows, slices] = [1, 2].map(|axis| u64::from(level.size[axis].max(1)));
        let layer = point.layer + point.face.map_or(0, |face| face.0);
        let layer = u64::from(layer.min(level.layers.saturating_sub(1)) + level.first_layer);
        macro_rules! texel {
            ($x:expr, $y:expr, $z:expr) => {
                match (indices[0][$x], indices[1][$y], indices[2][$z]) {
                    (Some(x), Some(y), Some(z)) => {
                        self.texels.read(level, x, (layer * slices + u64::from(z)) * rows + u64::from(y))
                    }
                    // A texel that integers name is there or not, whatever the address mode and the border.
                    _ if self.sample.integer => self.texels.outside(),
                    _ => self.texels.border(),
                }
            };
        }
        if !takes_neighbours {
            let texel = texel!(0, 0, 0);
            return self.compared(texel);
        }
        // A texel with no weight is not read, so that its NaN does not spread.
        let counts = weights.map(|weight| 1 + usize::from(weight > 0.0 || self.sample.gather.is_some()));
        let mut corners = [[0; 4]; 8];
        if let Some(face) = point.face.filter(|_| texture.seamless) {
            corners[..4].copy_from_slice(&self.across_faces(level, point.layer, face, [firsts[0], firsts[1]]));
        } else {
            for z in 0..if point.dimensions == 3 { counts[2] } else { 1 } {
                for y in 0..counts[1] {
                    for x in 0..counts[0] {
                        corners[4 * z + 2 * y + x] = texel!(x, y, z);
                    }
                }
            }
        }
        if self.depth.is_some() {
            corners = corners.map(|texel| self.compared(texel));
        }
        if let Some(channel) = self.sample.gather {
            return [2, 3, 1, 0].map(|corner| corners[corner][usize::from(channel)]);
        }
        for axis in (0..3).rev().filter(|axis| weights[*axis] > 0.0) {
            for corner in 0..1 << axis {
                corners[corner] = blend(corners[corner], corners[corner + (1 << axis)], weights[axis]);
            }
        }
        corners[0]
    }

    #[inline(always)]
    fn compared(&self, texel: [u32; 4]) -> [u32; 4] {
        let Some(depth) = self.depth else { return texel };
        let depth = if self.texels.format.is_normalized { depth.clamp(0.0, 1.0) } else { depth };
        let outcome = match depth.partial_cmp(&f32::from_bits(texel[0])) {
            Some(std::cmp::Ordering::Less) => Relation::LT,
            Some(std::cmp::Ordering::Equal) => Relation::EQ,
            Some(std::cmp::Ordering::Greater) => Relation::GT,
            None => Relation::UNORDERED,
        };
        [f32::from(self.texels.texture.depth_test.unwrap_or(Relation::LE).includes(outcome)).to_bits(); 4]
    }

    /// Two rows of two texels of a seamless cubemap. Only three meet at a corner, and their mean is the fourth.
    fn across_faces(&mut self, level: &Image, first_layer: u32, face: Face, first: [i64; 2]) -> [[u32; 4]; 4] {
        let size = i64::from(level.size[0]);
        // A direction that is not finite may have led anywhere.
        let [x, y] = first.map(|index| index.clamp(-1, size - 1));
        let texels = [[x, y], [x + 1, y], [x, y + 1], [x + 1, y + 1]].map(|point| {
            let (face, [column, row]) = face.texel(point, size)?;
            Some(self.texels.read(
                level,
                column,
                u64::from(level.first_layer + first_layer + face.0) * size as u64 + u64::from(row),
            ))
        });
        let mean = || {
            let mut present = texels.into_iter().flatten();
            let [a, b, c] = [(); 3].map(|()| present.next().unwrap_or_default());
            if self.texels.are_floats() { blend(blend(a, b, 0.5), c, 1.0 / 3.0) } else { a }
        };
        texels.map(|texel| texel.unwrap_or_else(mean))
    }
}

/// Whether integers name a layer or a level that reads as 0.
#[inline(always)]
fn is_missing(texture: &Texture, sample: Sample, source: impl Fn(usize) -> u32) -> bool {
    let level = if sample.level == LevelFrom::Operand { source(LEVEL) } else { 0 };
    texture.is_bounded && (source(LAYER) >= texture.image.layers || level >= texture.image.levels)
}

/// For a level of detail: the finer level that is read, and the weight of the next.
#[inline(always)]
fn levels_at(texture: &Texture, level: f32) -> (u32, f32) {
    let [least, most] = texture.level_range;
    let level = level.max(least).min(most).min((texture.image.levels - 1) as f32).max(0.0);
    if !texture.filters_levels || !texture.format().has_floats() {
        return ((level + 0.5) as u32, 0.0);
    }
    let (first, weight) = split(level);
    (first as u32, weight)
}

#[inline(always)]
fn minifies(texture: &Texture, level: f32) -> bool {
    level.max(texture.level_range[0]).min(texture.level_range[1]) > 0.0
}

/// The whole part, and the fraction as a filter has it.
#[inline(always)]
fn split(value: f32) -> (i64, f32) {
    let steps = (f64::from(value) * f64::from(STEPS) + 0.5).floor().clamp(-1e15, 1e15) as i64;
    (steps >> 8, (steps & 255) as f32 / STEPS)
}

#[inline(always)]
fn blend(first: [u32; 4], second: [u32; 4], weight: f32) -> [u32; 4] {
    let mix = |a: u32, b: u32| f32::from_bits(b).mul_add(weight, f32::from_bits(a) * (1.0 - weight)).to_bits();
    std::array::from_fn(|channel| mix(first[channel], second[channel]))
}

/// `None` for the border.
#[inline(always)]
fn address(mode: AddressMode, index: i64, size: i64) -> Option<u32> {
    Some(match mode {
        _ if (0..size).contains(&index) => index,
        AddressMode::Clamp => index.clamp(0, size - 1),
        AddressMode::Wrap => index.rem_euclid(size),
        AddressMode::Mirror => index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size)),
        AddressMode::Border => return None,
    } as u32)
}
