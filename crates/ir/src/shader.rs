//! What a shader has that another kernel has not: inputs from the fixed stage before it, and outputs to the next.
//!
//! Its invocations are numbered through the grid. Each four of a fragment shader's are a quad of 2 by 2 pixels, row by row.

use crate::Axis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shader {
    pub stage: Stage,
    /// An access outside its [binding](crate::Access::binding) is no fault: it gives zero, and writes nothing.
    pub is_robust: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Compute,
    Vertex,
    Fragment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StageOp {
    /// Gives so many words, up to four.
    Input(Input, u8),
    /// Sources: so many words, up to four, for the slots from this one on.
    Output { slot: u16, words: u8 },
    /// Source: a float. Gives its change from one pixel of the quad to the next. Where the lane's own row or column has an
    /// inactive lane, it takes the other, and otherwise gives 0.
    Derivative { axis: Axis, is_fine: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// Of a vertex, and of its instance.
    Indices,
    /// The vertex shader's outputs from this slot on, at the provoking vertex.
    Flat(u16),
    Interpolated {
        slot: u16,
        is_perspective: bool,
        at: Sampling,
    },
    /// x, y, z and 1 / w.
    FragCoord,
    PointCoord,
    /// The samples that the fragment covers. It is 0 in a helper lane.
    Coverage,
    /// 1 if the primitive is front-facing.
    FrontFacing,
    /// The invocation's own sample.
    Sample,
}

/// Where in a pixel an input is interpolated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sampling {
    Centre,
    Centroid,
    Sample,
    /// Sources: two floats, in pixels from the centre.
    Offset,
}

/// Vulkan's standard positions of four samples, in eighths of a pixel.
pub const SAMPLE_POSITIONS: [[u8; 2]; 4] = [[3, 1], [7, 3], [1, 5], [5, 7]];

/// For a lane of a quad: the two lanes whose difference is its derivative. `active` has a bit for each lane.
#[inline(always)]
pub fn derivative_lanes(axis: Axis, lane: usize, active: u32) -> Option<[usize; 2]> {
    let (step, across) = if axis == Axis::X { (1, 2) } else { (2, 1) };
    let pairs = [lane & across, !lane & across].map(|first| [first, first + step]);
    pairs.into_iter().find(|[first, second]| active >> first & active >> second & 1 == 1)
}

#[test]
fn a_derivative_avoids_inactive_lanes() {
    assert_eq!(derivative_lanes(Axis::X, 3, 0b1111), Some([2, 3]));
    assert_eq!(derivative_lanes(Axis::Y, 1, 0b1111), Some([1, 3]));
    assert_eq!(derivative_lanes(Axis::X, 0, 0b1101), Some([2, 3]));
    assert_eq!(derivative_lanes(Axis::Y, 0, 0b1001), None);
}
