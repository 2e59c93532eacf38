//! `wmma` on f16, with the fragment layout of sm_80 and later.
//!
//! A fragment is a list of 8x8 tiles. In each, lane `l` holds two neighbours: line `l / 4`, places
//! `l % 4 * 2` and the next. Lines run along M in A, along N in B, and along M in an accumulator,
//! except in m8n32k16, which a card computes as its transpose.

use softwarp_ir::{Access, FloatType, IntOp, IntType, Op, Source, Space, Special, Type, WarpOp};

use super::address::Address;
use super::builder::imm;
use super::function::Lowering;
use super::operand::Fit;
use crate::error::{Result, malformed};
use crate::syntax::Operand;
use crate::syntax::Ty::{self, *};

const K: u32 = 16;
const SHAPES: [(&str, (u32, u32)); 3] = [(".m16n16k16", (16, 16)), (".m32n8k16", (32, 8)), (".m8n32k16", (8, 32))];
const LAYOUTS: [(&str, bool); 2] = [(".row", true), (".col", false)];
/// A and B always take this many registers, and repeat their tiles to fill them.
const FACTOR_WORDS: u32 = 8;

const HALF: Type = Type::Float(FloatType::F16);
const SINGLE: Type = Type::Float(FloatType::F32);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Matrix {
    A,
    B,
    Accumulator,
}

struct Fragment {
    /// The first line and first place of each tile.
    tiles: &'static [(u32, u32)],
    ty: Ty,
    /// Whether a line's elements are neighbours in memory.
    lines_are_contiguous: bool,
    default_stride: u32,
}

impl Fragment {
    fn new(matrix: Matrix, (m, n): (u32, u32), row_major: bool, ty: Ty) -> Self {
        const LEFT_FACTOR: [(u32, u32); 8] = [(0, 0), (8, 0), (0, 8), (8, 8), (16, 0), (24, 0), (16, 8), (24, 8)];
        let (tiles, lines_are_rows, rows, columns): (&[_], _, _, _) = match matrix {
            Matrix::A => (if m == 8 { &[(0, 0), (0, 8)] } else { &LEFT_FACTOR[..m as usize / 4] }, true, m, K),
            Matrix::B if n == 32 => (&LEFT_FACTOR, false, K, n),
            Matrix::B => (&[(0, 0), (0, 8), (8, 0), (8, 8)][..n as usize / 4], false, K, n),
            Matrix::Accumulator if m == 16 => (&LEFT_FACTOR[..4], true, m, n),
            Matrix::Accumulator => (&[(0, 0), (8, 0), (16, 0), (24, 0)], m == 32, m, n),
        };
        let default_stride = if row_major { columns } else { rows };
        Self { tiles, ty, lines_are_contiguous: lines_are_rows == row_major, default_stride }
    }

    /// The type of the registers that hold it.
    fn word(&self) -> Ty {
        if self.ty == F16 { F16x2 } else { self.ty }
    }

    fn words(&self) -> u32 {
        self.tiles.len() as u32 * self.ty.bytes() / 2
    }
}

impl<'a> Lowering<'a, '_> {
    pub fn wmma(&mut self) -> Result<()> {
        let stores = self.must_choose(&[(".load", Some(false)), (".store", Some(true)), (".mma", None)])?;
        self.must_have(".sync")?;
        self.has(".aligned");
        let shape = self.must_choose(&SHAPES)?;
        let Some(stores) = stores else { return self.wmma_multiply(shape) };
        let loadable = [(".a", Matrix::A), (".b", Matrix::B), (".c", Matrix::Accumulator)];
        let matrix = self.must_choose(if stores { &[(".d", Matrix::Accumulator)] } else { &loadable })?;
        let ty = self.ty(if matrix == Matrix::Accumulator { &[F16, F32] } else { &[F16] })?;
        let fragment = Fragment::new(matrix, shape, self.must_choose(&LAYOUTS)?, ty);
        let space = self.space();
        let ([first, second], stride) = self.operands_and_optional()?;
        let (pointer, registers) = if stores { (first, second) } else { (second, first) };
        let address = self.address(pointer, space)?;
        if !matches!(address.space, Space::Generic | Space::Global | Space::Shared) {
            return malformed(pointer.at, "a matrix must be in global or shared memory");
        }
        let stride = stride.map_or(Ok(imm(fragment.default_stride)), |stride| self.source(stride, U32))?;
        let accesses = self.fragment_accesses(&fragment, address, stride);
        if stores {
            return self.store_fragment(&fragment, registers, &accesses);
        }
        let count = if matrix == Matrix::Accumulator { fragment.words() } else { FACTOR_WORDS };
        self.load_fragment(&fragment, registers, count, &accesses)
    }

    /// This lane's accesses in order: one for each tile, or two if its elements lie apart.
    fn fragment_accesses(&mut self, fragment: &Fragment, matrix: Address, stride: Source) -> Vec<(Access, Source)> {
        let (code, size) = (&mut self.code, fragment.ty.bytes());
        let lane = code.special(Special::LaneId);
        let line = code.word(IntOp::Shr, &[lane, imm(2)]);
        let pair = code.word(IntOp::And, &[lane, imm(3)]);
        let place = code.word(IntOp::Shl, &[pair, imm(1)]);
        let (strided, adjacent) = if fragment.lines_are_contiguous { (line, place) } else { (place, line) };
        let first = code.word(IntOp::MadLow, &[strided, stride, adjacent]);

        let (bytes, steps): (u32, Vec<(u32, u32)>) = if fragment.lines_are_contiguous {
            (2 * size, fragment.tiles.to_vec())
        } else {
            (size, fragment.tiles.iter().flat_map(|&(line, place)| [(place, line), (place + 1, line)]).collect())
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
        count: u32,
        accesses: &[(Access, Source)],
    ) -> Result<()> {
        let elements = self.vector(registers, count)?;
        let mut words = Vec::new();
        for &(access, base) in accesses {
            let load = Op::Load { access, signed: false };
            words.extend(self.code.effect_into_words(load, u32::from(access.bytes).div_ceil(4), &[base]));
        }
        if words.len() > fragment.words() as usize {
            words = words.chunks(2).map(|halves| self.code.pack(halves, 16)).collect();
        }
        let repeated: Vec<_> = words.into_iter().cycle().take(elements.len()).collect();
        self.scatter(&elements, fragment.word(), Fit::Exact, &repeated)
    }

    fn store_fragment(
        &mut self,
        fragment: &Fragment,
        registers: &'a Operand<'a>,
        accesses: &[(Access, Source)],
    ) -> Result<()> {
        let mut words = self.fragment_words(registers, fragment.word(), fragment.words())?;
        if accesses.len() > words.len() {
            words = words.into_iter().flat_map(|word| self.code.halves(word, 16)).collect();
        }
        for (&(access, base), words) in accesses.iter().zip(words.chunks(words.len() / accesses.len())) {
            self.code.effect(Op::Store(access), &[], &[&[base], words].concat());
        }
        Ok(())
    }

    fn fragment_words(&mut self, operand: &'a Operand<'a>, ty: Ty, count: u32) -> Result<Vec<Source>> {
        let elements = self.vector(operand, count)?;
        Ok(self.gather(&elements, ty, Fit::Exact)?.into_vec())
    }

    fn wmma_multiply(&mut self, (m, _): (u32, u32)) -> Result<()> {
        // Loads have already put the factors in one layout.
        self.must_choose(&LAYOUTS)?;
        self.must_choose(&LAYOUTS)?;
        let (result, addend) = (self.ty(&[F16, F32])?, self.ty(&[F16, F32])?);
        let [d, a, b, c] = self.operands()?;
        let (a, b) = (self.fragment_words(a, F16x2, FACTOR_WORDS)?, self.fragment_words(b, F16x2, FACTOR_WORDS)?);
        let c = if addend == F32 {
            self.fragment_words(c, F32, 8)?
        } else {
            let pairs = self.fragment_words(c, F16x2, 4)?;
            let halves: Vec<_> = pairs.into_iter().flat_map(|word| self.code.halves(word, 16)).collect();
            halves.into_iter().map(|half| self.code.convert(half, HALF, SINGLE)).collect()
        };
        let factors = match m {
            16 => [(&a[..4], &b[..2]), (&a[..4], &b[2..4])],
            32 => [(&a[..4], &b[..2]), (&a[4..], &b[..2])],
            _ => [(&b[..4], &a[..2]), (&b[4..], &a[..2])],
        };
        let mut sums = Vec::new();
        for ((left, right), c) in factors.into_iter().zip(c.chunks(4)) {
            let sources = [&[imm(u32::MAX)], left, right, c].concat();
            sums.extend(self.code.effect_into_words(Op::Warp(WarpOp::Mma16x8x16), 4, &sources));
        }
        if result == F16 {
            let halves: Vec<_> = sums.iter().map(|&sum| self.code.convert(sum, SINGLE, HALF)).collect();
            sums = halves.chunks(2).map(|halves| self.code.pack(halves, 16)).collect();
        }
        let elements = self.vector(d, sums.len() as u32)?;
        self.scatter(&elements, B32, Fit::Exact, &sums)
    }
}
