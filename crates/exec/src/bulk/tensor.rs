//! Which bytes of a tensor a box holds.

use softwarp_ir::tensor_map::{self as map, MAX_RANK, TensorMap};
use softwarp_ir::{AtomicOp, BulkCopy, FloatType, Route, Type};

use crate::fault::FaultKind;

/// A NaN in every floating-point type.
const NAN_FILLER: [u8; 2] = 0x7ff7u16.to_le_bytes();

pub struct Tensor {
    map: TensorMap,
    element: Type,
    rank: usize,
    im2col: bool,
    start: [i64; MAX_RANK],
    /// Added to the coordinates of `im2col`'s pixels.
    offsets: [i64; MAX_RANK],
    pub swizzle_bits: u32,
    /// What the box has outside the tensor.
    pub filler: [u8; 2],
}

impl Tensor {
    /// `operands` are the coordinates, and then any offsets.
    pub fn new(bytes: [u8; map::BYTES], bulk: BulkCopy, operands: &[u64]) -> Result<Self, FaultKind> {
        const NOT_A_MAP: FaultKind =
            FaultKind::BadDescriptor("the tensor map was not made for this kind of copy, or with this many dimensions");
        let (map, rank) = (TensorMap(bytes), usize::from(bulk.dimensions));
        let offset = |axis: usize| if (1..rank - 1).contains(&axis) { operands[rank + axis - 1] as u16 } else { 0 };
        let tensor = Self {
            map,
            element: map::element_type(map.get(map::ELEMENT, 0)).ok_or(NOT_A_MAP)?,
            rank,
            im2col: bulk.im2col,
            start: std::array::from_fn(|axis| if axis < rank { (operands[axis] as i32).into() } else { 0 }),
            offsets: std::array::from_fn(|axis| offset(axis).into()),
            swizzle_bits: map.get(map::SWIZZLE, 0) as u32,
            filler: if map.get(map::FILL, 0) == 0 { [0; 2] } else { NAN_FILLER },
        };
        let row_bytes = tensor.row_bytes();
        if map.get(map::RANK, 0) + 1 != rank as u64
            || (map.get(map::IM2COL, 0) != 0) != bulk.im2col
            || tensor.box_bytes() == 0
            || !row_bytes.is_multiple_of(16)
            || tensor.swizzle_bits > 3
        {
            Err(NOT_A_MAP)
        } else if map.get(map::INTERLEAVE, 0) != 0 {
            Err(FaultKind::Unsupported("an interleaved tensor map"))
        } else if tensor.swizzle_bits > 0 && row_bytes != 16 << tensor.swizzle_bits {
            Err(FaultKind::Unsupported("a tensor map whose box has rows that differ in size from its swizzle"))
        } else {
            tensor.broken_rule(bulk.route).map_or(Ok(tensor), |rule| Err(FaultKind::BadCopy(rule)))
        }
    }

    /// Kernels can change a map, so this does not rely on the host's checks.
    fn broken_rule(&self, route: Route) -> Option<&'static str> {
        let strides = (1..self.rank).map(|axis| self.map.get(map::STRIDES, axis - 1));
        let leaves_tensor = |axis| self.bounds(axis).0 < 0 || self.bounds(axis).1 > self.size(axis);
        if strides.chain([self.map.get(map::ADDRESS, 0)]).any(|bytes| bytes % 16 != 0) {
            Some("its tensor's address or a stride is not a multiple of 16 bytes")
        } else if self.start[0] * self.element_bytes() as i64 % 16 != 0 {
            Some("its first coordinate times the element's size is not a multiple of 16 bytes")
        } else if route != Route::Store {
            None
        } else if self.start.iter().any(|coordinate| *coordinate < 0) {
            Some("a store's coordinates cannot be negative")
        } else {
            (self.im2col && (1..self.rank - 1).any(leaves_tensor)).then_some("an im2col store's box leaves its tensor")
        }
    }

    pub fn element_bytes(&self) -> u64 {
        u64::from(self.element.bits() / 8)
    }

    fn size(&self, axis: usize) -> i64 {
        i64::from((self.map.get(map::SIZES, axis) as u32).wrapping_sub(1)) + 1
    }

    fn step(&self, axis: usize) -> u64 {
        self.map.get(map::STEPS, axis).max(1)
    }

    fn row_bytes(&self) -> u64 {
        self.map.get(map::BOX, 0) * self.element_bytes()
    }

    fn rows(&self) -> u64 {
        let along = |axis| self.map.get(map::BOX, axis).div_ceil(self.step(axis));
        if self.im2col { self.map.get(map::BOX, 1) } else { (1..self.rank).map(along).fold(1, u64::saturating_mul) }
    }

    pub fn box_bytes(&self) -> u64 {
        self.rows().saturating_mul(self.row_bytes())
    }

    /// Where the box starts again along an axis, and where it ends.
    fn bounds(&self, axis: usize) -> (i64, i64) {
        let corner = |field| i64::from(self.map.get(field, axis - 1) as i16);
        match self.im2col {
            true if axis == self.rank - 1 => (0, i64::MAX),
            true => (corner(map::LOWER), self.size(axis) + corner(map::UPPER)),
            false => (self.start[axis], self.start[axis] + self.map.get(map::BOX, axis) as i64),
        }
    }

    /// For each row that meets the tensor: that part's offset in the box, its address and its bytes.
    pub fn parts(&self) -> Vec<(usize, u64, usize)> {
        let (element_bytes, row_bytes) = (self.element_bytes() as i64, self.row_bytes() as i64);
        let (first, end) = (self.start[0].max(0), (self.start[0] + row_bytes / element_bytes).min(self.size(0)));
        let (mut place, mut parts) = (self.start, Vec::new());
        for row in (0..self.rows() as i64).take_while(|_| first < end) {
            let at = |axis: usize| place[axis] + self.offsets[axis];
            if (1..self.rank).all(|axis| (0..self.size(axis)).contains(&at(axis))) {
                let distances =
                    (1..self.rank).map(|axis| self.map.get(map::STRIDES, axis - 1).wrapping_mul(at(axis) as u64));
                let start = self.map.get(map::ADDRESS, 0).wrapping_add((first * element_bytes) as u64);
                let offset = row * row_bytes + (first - self.start[0]) * element_bytes;
                parts.push((
                    offset as usize,
                    distances.fold(start, u64::wrapping_add),
                    ((end - first) * element_bytes) as usize,
                ));
            }
            for axis in 1..self.rank {
                let (restart, end) = self.bounds(axis);
                place[axis] += self.step(axis) as i64;
                if place[axis] < end {
                    break;
                }
                place[axis] = restart;
            }
        }
        parts
    }

    /// `F32` elements are rounded to `Tf32` on their way to shared memory.
    pub fn round(&self, data: &mut [u8]) {
        for word in data.as_chunks_mut().0.iter_mut().take_while(|_| self.element == Type::Float(FloatType::Tf32)) {
            let bits = u32::from_le_bytes(*word);
            if !f32::from_bits(bits).is_nan() {
                *word = ((bits + 0xfff + (bits >> 13 & 1)) & !0x1fff).to_le_bytes();
            }
        }
    }

    /// The operation on its elements, and their bytes.
    pub fn reduction(&self, op: AtomicOp) -> (AtomicOp, u8) {
        let ty = if self.element == Type::Float(FloatType::Tf32) { Type::Float(FloatType::F32) } else { self.element };
        let op = match op {
            AtomicOp::Add(_) => AtomicOp::Add(ty),
            AtomicOp::Min(_) => AtomicOp::Min(ty),
            AtomicOp::Max(_) => AtomicOp::Max(ty),
            _ => op,
        };
        (op, self.element_bytes() as u8)
    }
}
