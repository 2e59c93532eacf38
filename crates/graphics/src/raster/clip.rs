//! Clipping to the view volume.

/// A triangle gains at most one corner at each of the six planes.
pub const MOST_CORNERS: usize = 9;
/// The bits of the near and the far plane, in an [`outside`] code.
pub const DEPTH_PLANES: u32 = 0b11_0000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ClipVertex {
    pub position: [f32; 4],
    /// The shares of the primitive's second and third vertex in it.
    pub weights: [f32; 2],
}

/// From each plane, towards the inside.
#[inline(always)]
fn distances([x, y, z, w]: [f32; 4]) -> [f32; 6] {
    [w - x, w + x, w - y, w + y, z, w - z]
}

/// A bit for each plane that the position is outside.
#[inline(always)]
pub fn outside(position: [f32; 4]) -> u32 {
    distances(position)
        .into_iter()
        .enumerate()
        .fold(0, |code, (plane, distance)| code | u32::from(distance < 0.0) << plane)
}

/// Where an edge crosses a plane. It starts from the vertex outside, so that two primitives which share the edge agree.
fn crossing(plane: usize, out: ClipVertex, within: ClipVertex) -> ClipVertex {
    let [from, to] = [out, within].map(|vertex| distances(vertex.position)[plane]);
    let mix = |a: f32, b: f32| a + from / (from - to) * (b - a);
    ClipVertex {
        position: std::array::from_fn(|axis| mix(out.position[axis], within.position[axis])),
        weights: std::array::from_fn(|at| mix(out.weights[at], within.weights[at])),
    }
}

fn planes_in(code: u32) -> impl Iterator<Item = usize> {
    (0..6).filter(move |plane| code >> plane & 1 == 1)
}

fn is_inside(plane: usize, vertex: ClipVertex) -> bool {
    distances(vertex.position)[plane] >= 0.0
}

/// Sutherland and Hodgman's algorithm, for the planes in `code`.
pub fn triangle(corners: [ClipVertex; 3], code: u32) -> Vec<ClipVertex> {
    planes_in(code).fold(corners.to_vec(), |polygon, plane| {
        let mut kept = Vec::with_capacity(MOST_CORNERS);
        for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
            match [from, to].map(|vertex| is_inside(plane, vertex)) {
                [true, true] => kept.push(from),
                [true, false] => kept.extend([from, crossing(plane, to, from)]),
                [false, true] => kept.push(crossing(plane, from, to)),
                [false, false] => {}
            }
        }
        kept
    })
}

pub fn line(ends: [ClipVertex; 2], code: u32) -> Option<[ClipVertex; 2]> {
    planes_in(code).try_fold(ends, |ends @ [from, to], plane| match ends.map(|vertex| is_inside(plane, vertex)) {
        [true, true] => Some(ends),
        [true, false] => Some([from, crossing(plane, to, from)]),
        [false, true] => Some([crossing(plane, from, to), to]),
        [false, false] => None,
    })
}

#[test]
fn a_corner_behind_the_near_plane_becomes_two() {
    let vertex = |x, z, weights| ClipVertex { position: [x, 0.0, z, 1.0], weights };
    let corners = [vertex(0.0, -0.5, [0.0, 0.0]), vertex(1.0, 0.5, [1.0, 0.0]), vertex(-1.0, 0.5, [0.0, 1.0])];
    let clipped = triangle(corners, outside(corners[0].position));
    assert_eq!(clipped, [vertex(0.5, 0.0, [0.5, 0.0]), corners[1], corners[2], vertex(-0.5, 0.0, [0.0, 0.5])]);
}
