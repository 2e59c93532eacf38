//! Which bytes of a tensor a box holds.

use softwarp_ir::tensor_map::{self as map, MAX_RANK, Swizzle, TensorMap};
use softwarp_ir::{AtomicOp, BulkCopy, FloatType, Route, TensorMode, Type};

use crate::fault::FaultKind;

/// Those of `im2col::w::128`.
const FIXED_PIXELS: u64 = 128;

pub struct Tensor {
    map: TensorMap,
    element: Type,
    /// Of an element in global memory, and in shared memory.
    bits: (u32, u32),
    rank: usize,
    mode: TensorMode,
    start: [i64; MAX_RANK],
    /// Added to the coordinates of `im2col`'s pixels.
    offsets: [i64; MAX_RANK],
    /// The rows of `gather4` and `scatter4`.
    four_rows: [i64; 4],
    halo: u64,
    pub swizzle: Swizzle,
    /// The halves of each granule change places in every second 128 bytes.
    flips: bool,
    /// What the box has outside the tensor.
    pub filler: [u8; 2],
}

impl Tensor {
    /// `operands` are the [coordinates](BulkCopy::coordinates).
    pub fn new(bytes: [u8; map::BYTES], bulk: BulkCopy, operands: &[u64]) -> Result<Self, FaultKind> {
        const NOT_A_MAP: FaultKind =
            FaultKind::BadDescriptor("the tensor map was not made for this kind of copy, or with this many dimensions");
        let (map, rank, number) =
            (TensorMap(bytes), usize::from(bulk.dimensions), |index: usize| operands[index] as i32);
        let further = |index: usize| operands[rank + index] as u16;
        let (kind, halo, offsets) = match bulk.mode {
            TensorMode::Tile | TensorMode::FourRows => (0, 0, [0; 3]),
            TensorMode::Im2col => (1, 0, std::array::from_fn(|axis| if axis + 2 < rank { further(axis) } else { 0 })),
            TensorMode::Im2colWide { .. } => (2, further(0), [further(1), 0, 0]),
        };
        let (atomicity, element) = (map.get(map::ATOMICITY, 0), map.get(map::ELEMENT, 0));
        let swizzle = match (map.get(map::SWIZZLE, 0), atomicity) {
            (3, 1 | 2) => Swizzle { bits: 2, atom: 1 },
            (3, 3) => Swizzle { bits: 1, atom: 2 },
            (bits @ 0..=3, _) => Swizzle::of_rows(bits as u8),
            _ => return Err(NOT_A_MAP),
        };
        let tensor = Self {
            map,
            element: map::element_type(element).ok_or(NOT_A_MAP)?,
            bits: map::element_bits(element).ok_or(NOT_A_MAP)?,
            rank,
            mode: bulk.mode,
            start: std::array::from_fn(|axis| if axis < rank { number(axis).into() } else { 0 }),
            offsets: [0, offsets[0], offsets[1], offsets[2], 0].map(i64::from),
            four_rows: std::array::from_fn(|row| number(1 + row).into()),
            halo: halo.into(),
            swizzle,
            flips: swizzle.atom == 1 && atomicity == 2,
            filler: if map.get(map::FILL, 0) == 0 { [0; 2] } else { map::NAN_FILLER.to_le_bytes() },
        };
        let row_bytes = tensor.row_bytes(tensor.bits.1);
        if map.get(map::RANK, 0) + 1 != rank as u64
            || map.get(map::IM2COL, 0) != kind
            || bulk.mode == TensorMode::FourRows && map.get(map::BOX, 1) != 1
            || tensor.box_bytes() == 0
            || !row_bytes.is_multiple_of(16)
        {
            Err(NOT_A_MAP)
        } else if map.get(map::INTERLEAVE, 0) != 0 {
            Err(FaultKind::Unsupported("an interleaved tensor map"))
        } else if swizzle.bits > 0 && row_bytes > swizzle.row_bytes().into() {
            Err(FaultKind::BadCopy("its box has rows that are longer than its swizzle's span"))
        } else if bulk.mode == (TensorMode::Im2colWide { fixed: true }) && halo > 0 {
            Err(FaultKind::Unsupported("a halo with `.im2col::w::128`"))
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
        } else if self.start[0] * i64::from(self.bits.0) % 128 != 0 {
            Some("its first coordinate times the element's size is not a multiple of 16 bytes")
        } else if route != Route::Store {
            None
        } else if self.start.iter().any(|coordinate| *coordinate < 0) {
            Some("a store's coordinates cannot be negative")
        } else {
            (self.mode == TensorMode::Im2col && (1..self.rank - 1).any(leaves_tensor))
                .then_some("an im2col store's box leaves its tensor")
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

    fn row_bytes(&self, element_bits: u32) -> u64 {
        self.map.get(map::BOX, 0) * u64::from(element_bits) / 8
    }

    fn rows(&self) -> u64 {
        let along = |axis| self.map.get(map::BOX, axis).div_ceil(self.step(axis));
        match self.mode {
            TensorMode::Tile => (1..self.rank).map(along).fold(1, u64::saturating_mul),
            TensorMode::FourRows => 4,
            TensorMode::Im2colWide { fixed: true } => FIXED_PIXELS,
            TensorMode::Im2col | TensorMode::Im2colWide { .. } => self.map.get(map::BOX, 1) + self.halo,
        }
    }

    /// In shared memory.
    pub fn box_bytes(&self) -> u64 {
        self.rows().saturating_mul(self.row_bytes(self.bits.1))
    }

    /// In shared memory, where a row that is shorter than the swizzle's span takes up all of it.
    pub fn row_and_pitch(&self) -> (u32, u32) {
        let row_bytes = self.row_bytes(self.bits.1) as u32;
        (row_bytes, if self.swizzle.bits > 0 { self.swizzle.row_bytes() } else { row_bytes })
    }

    /// In shared memory, with the gaps between its rows.
    pub fn spanned_bytes(&self) -> u64 {
        self.rows().saturating_mul(self.row_and_pitch().1.into())
    }

    /// With elements as they are in global memory, which is what a barrier counts.
    pub fn packed_bytes(&self) -> u64 {
        self.rows().saturating_mul(self.row_bytes(self.bits.0))
    }

    /// For an offset among the packed bytes.
    pub fn shared_offset(&self, offset: usize) -> usize {
        offset * self.bits.1 as usize / self.bits.0 as usize
    }

    /// Where the box starts again along an axis, and where it ends.
    fn bounds(&self, axis: usize) -> (i64, i64) {
        let corner = |field| i64::from(self.map.get(field, axis - 1) as i16);
        match self.mode {
            TensorMode::Tile | TensorMode::FourRows => {
                (self.start[axis], self.start[axis] + self.map.get(map::BOX, axis) as i64)
            }
            _ if axis == self.rank - 1 => (0, i64::MAX),
            TensorMode::Im2colWide { .. } if axis > 1 => (self.start[axis], self.start[axis] + 1),
            _ => (corner(map::LOWER), self.size(axis) + corner(map::UPPER)),
        }
    }

    /// For each row that meets the tensor: that part's offset among the packed bytes, its address and its bytes.
    pub fn parts(&self) -> Vec<(usize, u64, usize)> {
        let (bytes, row_bytes) = (|elements: i64| elements * i64::from(self.bits.0) / 8, self.row_bytes(self.bits.0));
        let first = self.start[0].max(0);
        let end = (self.start[0] + self.map.get(map::BOX, 0) as i64).min(self.size(0));
        let (mut place, mut parts) = (self.start, Vec::new());
        for row in (0..self.rows()).take_while(|_| first < end) {
            if self.mode == TensorMode::FourRows {
                place[1] = self.four_rows[row as usize];
            }
            let at = |axis: usize| place[axis] + self.offsets[axis];
            if (1..self.rank).all(|axis| (0..self.size(axis)).contains(&at(axis))) {
                let distances =
                    (1..self.rank).map(|axis| self.map.get(map::STRIDES, axis - 1).wrapping_mul(at(axis) as u64));
                let start = self.map.get(map::ADDRESS, 0).wrapping_add(bytes(first) as u64);
                let offset = (row * row_bytes) as usize + bytes(first - self.start[0]) as usize;
                parts.push((offset, distances.fold(start, u64::wrapping_add), bytes(end - first) as usize));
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

    /// Gives packed bytes the form that they have in a box at `address`, but for the swizzle. `F32` elements are rounded
    /// to `Tf32`, and each 16 narrow ones are padded to a granule.
    pub fn unpack(&self, data: &mut Vec<u8>, address: u32) {
        for word in data.as_chunks_mut().0.iter_mut().take_while(|_| self.element == Type::Float(FloatType::Tf32)) {
            let bits = u32::from_le_bytes(*word);
            if !f32::from_bits(bits).is_nan() {
                *word = ((bits + 0xfff + (bits >> 13 & 1)) & !0x1fff).to_le_bytes();
            }
        }
        if self.bits.0 != self.bits.1 {
            let padded = |packed: &[u8]| std::array::from_fn::<_, 16, _>(|at| packed.get(at).copied().unwrap_or(0));
            *data = data.chunks(2 * self.bits.0 as usize).flat_map(padded).collect();
        }
        self.flip(data, address);
    }

    /// The other way, in which narrow elements have a byte each.
    pub fn pack(&self, data: &mut Vec<u8>, address: u32) {
        self.flip(data, address);
        if let (bits, 8) = self.bits
            && bits < 8
        {
            let joined =
                |bytes: &[u8]| bytes.iter().rev().fold(0, |all, byte| all << bits | u128::from(byte % (1 << bits)));
            *data =
                data.chunks(16).flat_map(|it| joined(it).to_le_bytes().into_iter().take(2 * bits as usize)).collect();
        }
    }

    fn flip(&self, data: &mut [u8], address: u32) {
        let (row_bytes, pitch) = self.row_and_pitch();
        let granules =
            super::granules(address, row_bytes, pitch).zip(data.as_chunks_mut::<16>().0).take_while(|_| self.flips);
        granules.filter(|(address, _)| address & 128 != 0).for_each(|(_, granule)| granule.rotate_left(8));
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
