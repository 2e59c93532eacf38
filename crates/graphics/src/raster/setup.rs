//! Primitive setup: clipping, the viewport, culling, and the planes that the attributes lie in.

use ash::vk;
use softwarp_ir::{ChannelKind, TexelFormat};
use wide::f32x4;

use super::clip::{self, ClipVertex, DEPTH_PLANES};
use crate::assembly::Corners;
use crate::each::Each;
use crate::{DynamicState, FixedState};

/// The steps of a pixel that positions are snapped to.
pub const SUBPIXELS: i32 = 256;
/// Of a point or a line, in pixels.
pub const MOST_WIDTH: f32 = 256.0;
/// In pixels. No viewport reaches so far, and the rasteriser's products fit 64 bits.
const FARTHEST: f32 = 131_072.0;

/// A convex shape, clockwise as y grows downwards, in subpixels. A triangle repeats its first corner at the end.
#[derive(Clone, Copy, Debug)]
pub struct Outline(pub [[i32; 2]; 4]);

/// What varies across a primitive, as functions of the distance from `origin`: the slope along x and y, and the value there.
#[derive(Clone, Copy, Debug, Default)]
pub struct Planes {
    pub origin: [f32; 2],
    /// The weights of the second and third vertex, divided by w. For a point they are its coordinates.
    pub weights: [[f32; 3]; 2],
    pub inverse_w: [f32; 3],
    pub depth: [f32; 3],
    pub corners: Corners,
    /// Of the second and third vertex.
    pub w: [f32; 2],
    pub is_front: bool,
    /// It is in `depth` already. A polygon's edges and corners get the polygon's.
    depth_bias: f32,
}

#[derive(Clone, Copy)]
struct WindowVertex {
    at: [f32; 2],
    /// In the order of the planes: the two weights over w, 1 / w, and the depth.
    values: [f32; 4],
}

pub struct Setup<'a> {
    state: &'a FixedState,
    dynamic: &'a DynamicState,
    depth_format: Option<TexelFormat>,
    scale: [f32; 3],
    centre: [f32; 3],
}

/// To the nearest, and a tie to the even one.
#[inline(always)]
fn snap(at: [f32; 2]) -> [i32; 2] {
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    at.each(|value| (f64::from(value * SUBPIXELS as f32) + ROUNDER).to_bits() as i32)
}

/// Twice the area, which is positive if the corners are clockwise.
#[inline(always)]
fn area([a, b, c]: [[i32; 2]; 3]) -> i64 {
    i64::from(b[0] - a[0]) * i64::from(c[1] - a[1]) - i64::from(c[0] - a[0]) * i64::from(b[1] - a[1])
}

impl<'a> Setup<'a> {
    pub fn new(state: &'a FixedState, dynamic: &'a DynamicState, depth_format: Option<TexelFormat>) -> Self {
        let vk::Viewport { x, y, width, height, min_depth, max_depth } = dynamic.viewport;
        let scale = [width / 2.0, height / 2.0, max_depth - min_depth];
        Self { state, dynamic, depth_format, scale, centre: [x + scale[0], y + scale[1], min_depth] }
    }

    /// `None` if it is nowhere, as at w = 0.
    #[inline(always)]
    fn project(&self, ClipVertex { position, weights }: ClipVertex) -> Option<WindowVertex> {
        let inverse = 1.0 / position[3];
        let [x, y, z] = [0, 1, 2].each(|axis| position[axis] * inverse * self.scale[axis] + self.centre[axis]);
        let values = [weights[0] * inverse, weights[1] * inverse, inverse, z];
        (x.abs() < FARTHEST && y.abs() < FARTHEST && z.is_finite()).then_some(WindowVertex { at: [x, y], values })
    }

    /// Gives each part of a primitive of so many corners that may be seen. `point_size` is that of a vertex.
    #[inline(always)]
    pub fn run(
        &self,
        (corners, count): (Corners, usize),
        positions: [[f32; 4]; 3],
        point_size: impl Fn(u32) -> f32,
        parts: &mut Vec<(Outline, Planes)>,
    ) {
        let codes = positions
            .each(|position| clip::outside(position) & if self.state.clamps_depth { !DEPTH_PLANES } else { u32::MAX });
        if codes[0] & codes[1] & codes[2] != 0 {
            return;
        }
        let (code, weights) = (codes[0] | codes[1] | codes[2], [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]);
        let vertices = [0, 1, 2].each(|at| ClipVertex { position: positions[at], weights: weights[at] });
        let whole = Planes { corners, w: [positions[1][3], positions[2][3]], is_front: true, ..Planes::default() };
        let is_filled = self.state.polygon_mode == vk::PolygonMode::FILL;
        match count {
            1 => parts.extend(self.point(vertices[0], point_size(corners[0]), whole)),
            2 => parts.extend(self.line([vertices[0], vertices[1]], code, whole)),
            _ if code == 0 && is_filled => parts.extend(self.triangle(vertices, whole)),
            _ => {
                let polygon = clip::triangle(vertices, code);
                let mut fan = (2..polygon.len())
                    .filter_map(|last| self.triangle([polygon[0], polygon[last - 1], polygon[last]], whole));
                if is_filled {
                    return parts.extend(fan);
                }
                let Some((_, Planes { is_front, depth_bias, .. })) = fan.next() else { return };
                let whole = Planes { is_front, depth_bias, ..whole };
                parts.extend((0..3).filter_map(|at| match self.state.polygon_mode {
                    vk::PolygonMode::LINE => self.line([vertices[at], vertices[(at + 1) % 3]], code, whole),
                    _ if codes[at] != 0 => None,
                    _ => {
                        self.point(vertices[at], point_size(corners[at]), Planes { corners: [corners[at]; 3], ..whole })
                    }
                }));
            }
        }
    }

    #[inline(always)]
    fn triangle(&self, vertices: [ClipVertex; 3], whole: Planes) -> Option<(Outline, Planes)> {
        let window = [self.project(vertices[0])?, self.project(vertices[1])?, self.project(vertices[2])?];
        let snapped @ [a, b, c] = window.each(|vertex| snap(vertex.at));
        let area = area(snapped);
        let is_front = (area < 0) == (self.state.front_face == vk::FrontFace::COUNTER_CLOCKWISE);
        if area == 0
            || self.state.cull_mode.contains(if is_front { vk::CullModeFlags::FRONT } else { vk::CullModeFlags::BACK })
        {
            return None;
        }
        let ([first, second], per_area) =
            ([b, c].each(|to| [0, 1].each(|axis| (to[axis] - a[axis]) as f64)), f64::from(SUBPIXELS) / area as f64);
        let planes @ [.., depth] = [0, 1, 2, 3].each(|value| {
            let start = window[0].values[value];
            let [one, other] = [1, 2].each(|at| f64::from(window[at].values[value]) - f64::from(start));
            [
                ((one * second[1] - other * first[1]) * per_area) as f32,
                ((other * first[0] - one * second[0]) * per_area) as f32,
                start,
            ]
        });
        let depth_bias = match self.state.has_depth_bias {
            true => self.depth_bias(depth[0].abs().max(depth[1].abs()), window.each(|vertex| vertex.values[3])),
            false => 0.0,
        };
        let outline = Outline(if area > 0 { [a, b, c, a] } else { [a, c, b, a] });
        Some((
            outline,
            Planes { is_front, depth_bias, ..whole }.with(a.each(|at| at as f32 / SUBPIXELS as f32), planes),
        ))
    }

    fn depth_bias(&self, slope: f32, depths: [f32; 3]) -> f32 {
        let [constant, clamp, by_slope] = self.dynamic.depth_bias;
        let step = match self.depth_format {
            Some(format) if format.kind != ChannelKind::Float => 0.5f32.powi(format.fields()[0].1 as i32),
            _ => f32::from_bits(depths.into_iter().fold(0.0, f32::max).to_bits() & 0x7f80_0000) * f32::EPSILON,
        };
        let bias = slope * by_slope + step * constant;
        match clamp {
            0.0 => bias,
            ..0.0 => bias.max(clamp),
            _ => bias.min(clamp),
        }
    }

    /// A strict line: the rectangle around the segment.
    fn line(&self, ends: [ClipVertex; 2], code: u32, whole: Planes) -> Option<(Outline, Planes)> {
        let [from, to] = clip::line(ends, code)?.each(|vertex| self.project(vertex));
        let (from, to) = (from?, to?);
        let [dx, dy] = [0, 1].each(|axis| to.at[axis] - from.at[axis]);
        let square = Some(dx * dx + dy * dy).filter(|square| *square > 0.0)?;
        let half = self.dynamic.line_width.clamp(0.0, MOST_WIDTH) / 2.0 / square.sqrt();
        let ([x, y], [a, b]) = (snap([dy * half, -dx * half]), [from.at, to.at].each(snap));
        let outline = Outline([[a[0] + x, a[1] + y], [b[0] + x, b[1] + y], [b[0] - x, b[1] - y], [a[0] - x, a[1] - y]]);
        let planes = [0, 1, 2, 3].each(|value| {
            let change = (to.values[value] - from.values[value]) / square;
            [change * dx, change * dy, from.values[value]]
        });
        (a != b && [x, y] != [0, 0]).then(|| (outline, whole.with(from.at, planes)))
    }

    fn point(&self, vertex: ClipVertex, size: f32, whole: Planes) -> Option<(Outline, Planes)> {
        let WindowVertex { at: centre @ [x, y], values: [_, _, inverse_w, depth] } = self.project(vertex)?;
        let size = if size > 1.0 { size.min(MOST_WIDTH) } else { 1.0 };
        let [[left, top], [right, bottom]] = [-0.5, 0.5].each(|side| snap([x + side * size, y + side * size]));
        let (slope, middle) = (inverse_w / size, inverse_w / 2.0);
        let planes = [[slope, 0.0, middle], [0.0, slope, middle], [0.0, 0.0, inverse_w], [0.0, 0.0, depth]];
        Some((Outline([[left, top], [right, top], [right, bottom], [left, bottom]]), whole.with(centre, planes)))
    }
}

impl Planes {
    #[inline(always)]
    fn with(self, origin: [f32; 2], [first, second, inverse_w, mut depth]: [[f32; 3]; 4]) -> Self {
        depth[2] += self.depth_bias;
        Self { origin, weights: [first, second], inverse_w, depth, ..self }
    }

    /// A plane's value at four places in the framebuffer.
    #[inline(always)]
    pub fn at(&self, [by_x, by_y, value]: [f32; 3], [x, y]: [f32x4; 2]) -> f32x4 {
        value + by_x * (x - self.origin[0]) + by_y * (y - self.origin[1])
    }
}
