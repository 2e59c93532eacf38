//! Input assembly: from indices to primitives, and the vertices that they need.

use ash::vk::PrimitiveTopology as Topology;
use rustc_hash::FxHashMap;
use softwarp_memory::View;

/// An index buffer, from the first index of a draw.
#[derive(Clone, Debug)]
pub struct Indices {
    pub range: std::ops::Range<u64>,
    /// Of each: 2 or 4.
    pub bytes: u32,
}

/// A primitive's vertices, with the provoking one first. A line repeats its first at the end, and a point twice.
pub type Corners = [u32; 3];

pub fn corner_count(topology: Topology) -> usize {
    match topology {
        Topology::POINT_LIST => 1,
        Topology::LINE_LIST | Topology::LINE_STRIP => 2,
        _ => 3,
    }
}

/// Gives `None` for a restart. An index past the view's `count` is 0.
pub fn index_at(view: &View, (bytes, count): (u32, u32), restarts: bool, at: u32) -> Option<u32> {
    let index = match bytes {
        _ if at >= count => 0,
        2 => u16::from_le_bytes(view.load(2 * at as usize)).into(),
        _ => u32::from_le_bytes(view.load(4 * at as usize)),
    };
    (!restarts || index != u32::MAX >> (32 - 8 * bytes)).then_some(index)
}

pub fn primitives(topology: Topology, indices: impl Iterator<Item = Option<u32>>) -> impl Iterator<Item = Corners> {
    let (mut count, mut first, mut recent) = (0u64, 0, [0; 3]);
    indices.filter_map(move |index| {
        count = if index.is_some() { count + 1 } else { 0 };
        recent = [recent[1], recent[2], index?];
        let [a, b, c] = recent;
        first = if count == 1 { c } else { first };
        match topology {
            Topology::POINT_LIST => Some([c; 3]),
            Topology::LINE_LIST => (count % 2 == 0).then_some([b, c, b]),
            Topology::LINE_STRIP => (count > 1).then_some([b, c, b]),
            Topology::TRIANGLE_STRIP => (count > 2).then_some(if count % 2 == 1 { [a, b, c] } else { [a, c, b] }),
            Topology::TRIANGLE_FAN => (count > 2).then_some([b, c, first]),
            _ => (count % 3 == 0).then_some([a, b, c]),
        }
    })
}

/// Gives each distinct vertex, in the order of first use, and makes the primitives refer to that list.
pub fn share_vertices(primitives: &mut [Corners]) -> Vec<u32> {
    let (corners, mut vertices) = (primitives.as_flattened_mut(), Vec::new());
    let (least, most) =
        corners.iter().fold((u32::MAX, 0), |(least, most), index| (least.min(*index), most.max(*index)));
    let mut number = |index: &mut u32, known: &mut u32| {
        if *known == 0 {
            vertices.push(*index);
            *known = vertices.len() as u32;
        }
        *index = *known - 1;
    };
    let span = most.saturating_sub(least) as usize;
    if span <= 8 * corners.len() {
        let mut known = vec![0; span + 1];
        corners.iter_mut().for_each(|index| number(index, &mut known[(*index - least) as usize]));
    } else {
        let mut known = FxHashMap::default();
        corners.iter_mut().for_each(|index| number(index, known.entry(*index).or_default()));
    }
    vertices
}

#[test]
fn strips_and_fans_start_again_after_a_restart() {
    let all = |topology| {
        Vec::from_iter(primitives(
            topology,
            [0, 1, 2, 3, 9, 4, 5, 6].into_iter().map(|index| (index != 9).then_some(index)),
        ))
    };
    assert_eq!(all(Topology::TRIANGLE_STRIP), [[0, 1, 2], [1, 3, 2], [4, 5, 6]]);
    assert_eq!(all(Topology::TRIANGLE_FAN), [[1, 2, 0], [2, 3, 0], [5, 6, 4]]);
    assert_eq!(all(Topology::LINE_LIST), [[0, 1, 0], [2, 3, 2], [4, 5, 4]]);
}

#[test]
fn a_vertex_is_shaded_once_however_far_its_index_is() {
    for far in [9, u32::MAX] {
        let mut triangles = [[7, far, 8], [8, far, 3]];
        assert_eq!((share_vertices(&mut triangles), triangles), (vec![7, far, 8, 3], [[0, 1, 2], [2, 1, 3]]));
    }
}
