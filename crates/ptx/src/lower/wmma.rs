//! `wmma`, with the fragment layout of sm_80 and later.
//!
//! A fragment is a list of the IR's tiles. Lines run along M in A, along N in B, and along M in an accumulator, except
//! in m8n32k16, which a card computes as its transpose.

use softwarp_ir::{Access, Accumulator, IntOp, IntType, Mma, Multiplicand, Op, Source, Space, Special, WarpOp};

use super::address::Address;
use super::function::Lowering;
use super::mma::{FACTORS, LAYOUTS, SUMS, register_type};
use super::operand::Fit;
use crate::error::{Result, malformed};
use crate::syntax::Operand;
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::imm;

/// Factors of halves always take this many registers, and repeat their tiles to fill them.
const HALF_FACTOR_WORDS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Matrix {
    A,
    B,
    Accumulator,
}

struct Fragment {
    /// The first line and first place of each tile.
    tiles: Vec<(u32, u32)>,
    element_bits: u32,
    /// The neighbours along a line that a lane has in each tile.
    per_lane: u32,
    /// How many registers the instructions name, and their type.
    registers: (u32, Ty),
    lines_are_rows: bool,
    /// Rows and columns.
    size: (u32, u32),
}

/// In the order in which products take them: `group` lines at a time, and within those by place and then by line.
fn tiles(lines: u32, group: u32, places: u32, width: u32) -> Vec<(u32, u32)> {
    let within = |first: u32| {
        (0..places)
            .step_by(width as usize)
            .flat_map(move |place| (first..first + group).step_by(8).map(move |line| (line, place)))
    };
    (0..lines).step_by(group as usize).flat_map(within).collect()
}

fn has_shape(factor: Multiplicand, shape: [u32; 3]) -> bool {
    match factor {
        Multiplicand::F16 | Multiplicand::Bf16 | Multiplicand::U8 | Multiplicand::S8 => {
            matches!(shape, [16, 16, 16] | [32, 8, 16] | [8, 32, 16])
        }
        Multiplicand::Tf32 => shape == [16, 16, 8],
        Multiplicand::E4m3 | Multiplicand::E5m2 => false,
        _ => shape == [8, 8, 4 * factor.per_lane()],
    }
}

impl Fragment {
    fn of_factor(matrix: Matrix, [m, n, k]: [u32; 3], factor: Multiplicand) -> Self {
        let (lines, size) = if matrix == Matrix::A { (m, (m, k)) } else { (n, (k, n)) };
        let is_left = (matrix == Matrix::A) == (m >= n);
        let tiles = tiles(lines, if is_left { lines.min(16) } else { 8 }, k, 4 * factor.per_lane());
        let count = if factor == Multiplicand::F16 { HALF_FACTOR_WORDS } else { tiles.len() as u32 };
        let (registers, lines_are_rows) =
            ((count, if factor == Multiplicand::F64 { F64 } else { B32 }), matrix == Matrix::A);
        Self { tiles, element_bits: factor.bits(), per_lane: factor.per_lane(), registers, lines_are_rows, size }
    }

    fn of_sums([m, n, _]: [u32; 3], sum: Accumulator) -> Self {
        let (tiles, ty) = (tiles(m.max(n), m.max(n).min(16), m.min(n), 8), register_type(sum));
        let (registers, element_bits) =
            (((tiles.len() * sum.per_tile()) as u32, ty), ty.bits() * sum.per_tile() as u32 / 2);
        Self { tiles, element_bits, per_lane: 2, registers, lines_are_rows: m >= n, size: (m, n) }
    }
}

impl<'a> Lowering<'a, '_> {
    pub fn wmma(&mut self) -> Result<()> {
        let stores = self.must_choose(&[(".load", Some(false)), (".store", Some(true)), (".mma", None)])?;
        self.sync_aligned()?;
        let shape = self.matrix_shape()?;
        let Some(stores) = stores else { return self.wmma_multiply(shape) };
        let loadable = [(".a", Matrix::A), (".b", Matrix::B), (".c", Matrix::Accumulator)];
        let matrix = self.must_choose(if stores { &[(".d", Matrix::Accumulator)] } else { &loadable })?;
        let fragment = if matrix == Matrix::Accumulator {
            self.allow(FACTORS.iter().any(|(_, factor)| has_shape(*factor, shape)))?;
            Fragment::of_sums(shape, self.must_choose(&SUMS)?)
        } else {
            let factor = self.must_choose(&FACTORS)?;
            self.allow(has_shape(factor, shape))?;
            Fragment::of_factor(matrix, shape, factor)
        };
        let (row_major, space) = (self.must_choose(&LAYOUTS)?, self.space());
        let lines_are_contiguous = fragment.lines_are_rows == row_major;
        self.allow(lines_are_contiguous || fragment.element_bits >= 8)?;
        let ([first, second], stride) = self.operands_and_optional()?;
        let (pointer, registers) = if stores { (first, second) } else { (second, first) };
        let address = self.address(pointer, space)?;
        if !matches!(address.space, Space::Generic | Space::Global | Space::Shared) {
            return malformed(pointer.at, "a matrix must be in global or shared memory");
        }
        let default_stride = if row_major { fragment.size.1 } else { fragment.size.0 };
        let stride = stride.map_or(Ok(imm(default_stride)), |stride| self.source(stride, U32))?;
        let bits = fragment.element_bits;
        if address.space == Space::Shared
            && matrix != Matrix::Accumulator
            && (bits == 16 || bits < 16 && lines_are_contiguous)
        {
            self.align_matrix_rows(address, stride, bits);
        }
        let accesses = self.fragment_accesses(&fragment, lines_are_contiguous, address, stride);
        if stores {
            self.store_fragment(&fragment, registers, &accesses)
        } else {
            self.load_fragment(&fragment, registers, &accesses)
        }
    }

    /// This lane's accesses in order: one for each tile, or one for each element if those lie apart.
    fn fragment_accesses(
        &mut self,
        fragment: &Fragment,
        contiguous: bool,
        matrix: Address,
        stride: Source,
    ) -> Vec<(Access, Source)> {
        // Elements of under a byte are counted in bytes.
        let (code, size, shift) =
            (&mut self.code, fragment.element_bits.div_ceil(8), (8 / fragment.element_bits).max(1).ilog2());
        let stride = stride
            .constant()
            .map_or_else(|| code.extract(stride, shift, 32 - shift, false), |stride| imm(stride as u32 >> shift));
        let (lane, per_lane) = (code.special(Special::LaneId), fragment.per_lane >> shift);
        let line = code.word(IntOp::Shr, &[lane, imm(2)]);
        let quarter = code.word(IntOp::And, &[lane, imm(3)]);
        let place = code.word(IntOp::Shl, &[quarter, imm(per_lane.ilog2())]);
        let (strided, adjacent) = if contiguous { (line, place) } else { (place, line) };
        let first = code.word(IntOp::MadLow, &[strided, stride, adjacent]);

        let (bytes, steps): (u32, Vec<(u32, u32)>) = if contiguous {
            (per_lane * size, fragment.tiles.clone())
        } else {
            let elements = |&(line, place): &(u32, u32)| (place..place + per_lane).map(move |place| (place, line));
            (size, fragment.tiles.iter().flat_map(elements).collect())
        };
        let mut bases = [None; 32];
        let access = |(strides, elements): (u32, u32)| {
            let (strides, elements) = match stride.constant() {
                Some(stride) => (0, u64::from(strides) * stride + u64::from(elements)),
                None => (strides, elements.into()),
            };
            let base = *bases[strides as usize].get_or_insert_with(|| {
                let index = if strides == 0 { first } else { code.word(IntOp::MadLow, &[imm(strides), stride, first]) };
                let (scale, ty) = match matrix.base.hi {
                    Some(_) => (IntOp::MulWide, IntType::U64),
                    None => (IntOp::MulLow, IntType::U32),
                };
                let distance = code.word(scale, &[index, imm(size)]);
                code.int(IntOp::Add, ty, &[matrix.base, distance])
            });
            let offset = matrix.offset.wrapping_add_unsigned(elements * u64::from(size));
            (Access { offset, ..Access::plain(matrix.space, bytes as u8) }, base)
        };
        steps.into_iter().map(access).collect()
    }

    fn load_fragment(
        &mut self,
        fragment: &Fragment,
        registers: &'a Operand<'a>,
        accesses: &[(Access, Source)],
    ) -> Result<()> {
        let ((count, ty), bytes) = (fragment.registers, u32::from(accesses[0].0.bytes));
        let (elements, mut words) = (self.vector(registers, count)?, Vec::new());
        for &(access, base) in accesses {
            words.extend(self.code.effect_into_words(Op::Load { access, signed: false }, bytes.div_ceil(4), &[base]));
        }
        let words: Vec<_> =
            words.chunks((4 / bytes).max(1) as usize).map(|parts| self.code.pack(parts, 8 * bytes)).collect();
        let repeated: Vec<_> = words.into_iter().cycle().take((count * ty.words()) as usize).collect();
        self.scatter(&elements, ty, Fit::Exact, &repeated)
    }

    fn store_fragment(
        &mut self,
        fragment: &Fragment,
        registers: &'a Operand<'a>,
        accesses: &[(Access, Source)],
    ) -> Result<()> {
        let elements = self.vector(registers, fragment.registers.0)?;
        let mut words = self.gather(&elements, fragment.registers.1, Fit::Exact)?.into_vec();
        if accesses.len() > words.len() {
            words = words.into_iter().flat_map(|word| self.code.halves(word, 16)).collect();
        }
        for (&(access, base), words) in accesses.iter().zip(words.chunks(words.len() / accesses.len())) {
            self.code.effect(Op::Store(access), &[], &[&[base], words].concat());
        }
        Ok(())
    }

    fn wmma_multiply(&mut self, shape @ [m, n, k]: [u32; 3]) -> Result<()> {
        // Loads have already put the factors in one layout.
        self.must_choose(&LAYOUTS)?;
        self.must_choose(&LAYOUTS)?;
        let types = self.modifiers.iter().filter(|each| FACTORS.iter().any(|(name, _)| *name == each.text));
        let names_factors = types.clone().count() > 2 || types.clone().any(|each| each.text != ".f16");
        let mut product = self.product_types(names_factors, true)?;
        let Mma { factors, addend, result, .. } = product;
        self.allow(has_shape(factors[0], shape))?;
        // `ptxas` makes two m16n8k4 of `tf32`'s depth, which round apart.
        let steps = if factors[0] == Multiplicand::Tf32 { 2 } else { 1 };
        let depth = (k / 4 / factors[0].per_lane()) as usize;
        (product.rows, product.depth) = ((m.max(n).min(16) / 8) as u8, (depth / steps) as u8);

        let [d, a, b, c] = self.operands()?;
        let mut read = |operand, Fragment { registers: (count, ty), .. }| self.values(operand, count, ty);
        let mut left = read(a, Fragment::of_factor(Matrix::A, shape, factors[0]))?;
        let mut right = read(b, Fragment::of_factor(Matrix::B, shape, factors[1]))?;
        let c = read(c, Fragment::of_sums(shape, addend))?;
        if m < n {
            (left, right, product.factors) = (right, left, [factors[1], factors[0]]);
        }
        let (count, ty) = Fragment::of_sums(shape, result).registers;
        let (elements, rows) = (self.vector(d, count)?, usize::from(product.rows));
        // Through temporaries, as D may be in the registers of a later part's sources.
        let sums: Vec<_> = (0..count).map(|_| self.code.temp(ty.bits())).collect();
        let parts = c.chunks(rows * addend.per_tile()).zip(sums.chunks(rows * result.per_tile()));
        for (part, (c, d)) in parts.enumerate() {
            let (across, down) = if m == n { (part, 0) } else { (0, part) };
            let left = left[down * rows * depth..][..rows * depth].chunks(rows * depth / steps);
            let mut addends = c.to_vec();
            for (a, b) in left.zip(right[across * depth..][..depth].chunks(depth / steps)) {
                self.code.effect(Op::Warp(WarpOp::Mma(product)), d, &[&[imm(!0)], a, b, &addends].concat());
                addends = d.iter().map(|sum| Source::from(*sum)).collect();
            }
        }
        let words: Vec<Source> = sums.iter().flat_map(|sum| sum.words()).map(Source::from).collect();
        self.scatter(&elements, ty, Fit::Exact, &words)
    }
}
