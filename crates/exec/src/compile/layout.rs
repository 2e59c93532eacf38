//! How the elements of a strip's access lie in memory, and the vectors that cover them.

use std::ops::Range;

use smallvec::SmallVec;
use softwarp_codegen::MAX_WIDTH;
use softwarp_ir::Action;

/// Each lane's address, less that of lane 0. Those past a strip's width are 0.
pub type Offsets = [i32; MAX_WIDTH];

#[derive(Clone, PartialEq)]
pub struct Layout {
    pub offsets: Offsets,
    pub shape: Shape,
    /// The bytes that the code may touch.
    pub reach: Range<i32>,
}

#[derive(Clone, PartialEq)]
pub enum Shape {
    Uniform,
    /// Of elements of up to four bytes.
    Consecutive,
    /// Each element lies wholly in one of these.
    Covered(SmallVec<[Cover; 4]>),
}

/// A vector's worth of memory.
#[derive(Clone, Copy, PartialEq)]
pub struct Cover {
    pub start: i32,
    /// The lanes whose elements it holds.
    pub lanes: u32,
    /// They have one element, of up to four bytes, and only that is read.
    pub is_single: bool,
}

impl Layout {
    /// Gives `None` where going lane by lane is as quick.
    pub fn new(offsets: Offsets, width: usize, bytes: u32, action: Action) -> Option<Self> {
        let (own, bytes, vector) = (&offsets[..width], bytes as i32, 4 * width as i32);
        let mut reach = *own.iter().min()?..own.iter().max()? + bytes;
        if own.iter().all(|offset| *offset == 0) {
            return Some(Self { offsets, shape: Shape::Uniform, reach });
        }
        if bytes <= 4 && own.iter().zip(0..).all(|(offset, lane)| *offset == lane * bytes) {
            return Some(Self { offsets, shape: Shape::Consecutive, reach });
        }
        let mut sorted: SmallVec<[(i32, usize); MAX_WIDTH]> = own.iter().copied().zip(0..).collect();
        sorted.sort_unstable();
        let (is_store, mut covers, mut left) = (action != Action::Read, SmallVec::<[Cover; 4]>::new(), &sorted[..]);
        if is_store && (bytes < 4 || sorted.windows(2).any(|pair| pair[0].0 + bytes > pair[1].0)) {
            return None;
        }
        while let Some(&(first, _)) = left.first() {
            let held = left.split_off(..left.partition_point(|(offset, _)| offset + bytes <= first + vector))?;
            let is_single = !is_store && bytes <= 4 && held.last()?.0 == first;
            // A store is masked, but a load reads its whole vector, which had better end with the last element.
            let start = if is_store || is_single { first } else { first.min(reach.end - vector).max(reach.start) };
            if !is_store && !is_single {
                reach.end = reach.end.max(start + vector);
            }
            covers.push(Cover { start, lanes: held.iter().map(|(_, lane)| 1 << lane).sum(), is_single });
        }
        let pays = !is_store && bytes <= 4 || covers.len() <= (width / 2).max(bytes as usize / 4);
        pays.then_some(Self { offsets, shape: Shape::Covered(covers), reach })
    }
}
