//! The geometry of a cubemap: from a direction to a face, and from the edge of one face to the next.

/// For each face: its major axis, and the axes along which its columns and its rows count.
const AXES: [[SignedAxis; 3]; 6] = {
    let [x, y, z] = [SignedAxis(0, 1.0), SignedAxis(1, 1.0), SignedAxis(2, 1.0)];
    let [minus_x, minus_y, minus_z] = [SignedAxis(0, -1.0), SignedAxis(1, -1.0), SignedAxis(2, -1.0)];
    [
        [x, minus_z, minus_y],
        [minus_x, z, minus_y],
        [y, x, z],
        [minus_y, x, minus_z],
        [z, x, minus_y],
        [minus_z, minus_x, minus_y],
    ]
};

/// A component of a direction, and its sign.
#[derive(Clone, Copy)]
struct SignedAxis(usize, f32);

#[derive(Clone, Copy)]
pub struct Face(pub u32);

impl Face {
    /// A tie goes to z, and then to y.
    pub fn towards(direction: [f32; 3]) -> Self {
        let axis = match direction.map(f32::abs) {
            [x, y, z] if z >= x && z >= y => 2,
            [x, y, _] if y >= x => 1,
            _ => 0,
        };
        Self(2 * axis + u32::from(direction[axis as usize] < 0.0))
    }

    /// A vector along the face's own three axes.
    fn components(self, vector: [f32; 3]) -> [f32; 3] {
        AXES[self.0 as usize].map(|SignedAxis(index, sign)| sign * vector[index])
    }

    /// The normalised coordinates at which a direction meets the face.
    pub fn coordinates(self, direction: [f32; 3]) -> [f32; 2] {
        let [major, across, down] = self.components(direction);
        [across, down].map(|minor| (minor / major + 1.0) / 2.0)
    }

    /// The gradient of those coordinates, from the direction's.
    pub fn gradient(self, direction: [f32; 3], gradient: [f32; 3]) -> [f32; 2] {
        let (at, change) = (self.components(direction), self.components(gradient));
        [1, 2].map(|minor| (change[minor] - at[minor] * change[0] / at[0]) / (2.0 * at[0]))
    }

    /// The face, the column and the row of a texel that may lie one step past an edge. `None` past a corner.
    pub fn texel(self, place: [i64; 2], size: i64) -> Option<(Self, [u32; 2])> {
        match place.iter().filter(|index| !(0..size).contains(index)).count() {
            0 => return Some((self, place.map(|index| index as u32))),
            1 => {}
            _ => return None,
        }
        // The texel is folded over the edge. In half texels from the cube's centre, all of this is exact.
        let [across, down] = place.map(|index| (2 * index + 1 - size).clamp(-size, size));
        let mut folded = [0.0; 3];
        for (SignedAxis(index, sign), distance) in AXES[self.0 as usize].into_iter().zip([size - 1, across, down]) {
            folded[index] = sign * distance as f32;
        }
        let neighbour = Self::towards(folded);
        let [_, across, down] = neighbour.components(folded);
        Some((neighbour, [across, down].map(|distance| ((distance as i64 + size - 1) / 2) as u32)))
    }
}
