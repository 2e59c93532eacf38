//! `ldmatrix`, `stmatrix` and `movmatrix`. Tiles of bytes are moved as tiles of halves, with their bytes rearranged.

use softwarp_ir::tensor_memory::Packing;
use softwarp_ir::{Access, Dest, IntOp, IntType, Op, Relation, Role, Source, Space, Special, TileShuffle, WarpOp};

use super::address::Address;
use super::function::Lowering;
use super::tcgen05::PACKINGS;
use crate::error::Result;
use crate::syntax::Ty::*;
use softwarp_ir::build::imm;

const LINE_WORDS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Halves,
    /// `m8n16`, which is laid out as halves are.
    Bytes,
    /// `m16n16` and `m16n8`.
    TransposedBytes,
}

impl Lowering<'_, '_> {
    /// Eight lanes give the addresses of each tile's lines.
    pub fn move_lines(&mut self) -> Result<()> {
        self.sync_aligned()?;
        let stores = self.opcode.text == "stmatrix";
        let shapes = [
            (".m8n8", Shape::Halves),
            (if stores { ".m16n8" } else { ".m16n16" }, Shape::TransposedBytes),
            (".m8n16", Shape::Bytes),
        ];
        let shape = self.must_choose(&shapes[..3 - usize::from(stores)])?;
        let packing = match shape != Shape::Halves && !stores && self.has(".b8x16") {
            true => self.must_choose(&PACKINGS)?,
            false => self.ty(&[if shape == Shape::Halves { B16 } else { B8 }]).map(|_| Packing::BYTES)?,
        };
        let (count, transposed) = (self.must_choose(&[(".x1", 1), (".x2", 2), (".x4", 4)])?, self.has(".trans"));
        let of_bytes = shape == Shape::TransposedBytes;
        let tiles = count << u32::from(of_bytes && !stores);
        self.allow(tiles <= 4 && (shape == Shape::Halves || transposed == of_bytes))?;
        let (space, [first, second]) = (self.space(), self.operands()?);
        let (registers, address) = if stores { (second, first) } else { (first, second) };
        let mut address = self.shared_operand(address, space)?;
        if stores {
            let mut words = self.values(registers, tiles, B32)?;
            words.iter_mut().filter(|_| of_bytes).for_each(|word| *word = self.permute([*word; 2], 0x3120));
            let regroup = Op::Warp(WarpOp::TileShuffle(TileShuffle::TilesToRows { transposed }));
            let mut line = self.code.effect_into_words(regroup, LINE_WORDS, &[vec![imm(!0)], words].concat());
            if of_bytes {
                let parts = [(0, 0x6420), (2, 0x6420), (0, 0x7531), (2, 0x7531)];
                line = parts.map(|(word, bytes)| self.permute([line[word], line[word + 1]], bytes)).into();
            }
            self.on_lines(address, tiles, &line);
            return Ok(());
        }
        let dests: Vec<Dest> = self.dests(registers, tiles, B32)?;
        if of_bytes {
            address.base = self.line_of_bytes(address.base);
        }
        let mut line = self.on_lines(address, tiles, &[]);
        if packing != Packing::BYTES {
            line = (0..LINE_WORDS).map(|word| self.unpack_word(&line, word, packing.0.into())).collect();
        }
        let regroup = Op::Warp(WarpOp::TileShuffle(TileShuffle::RowsToTiles { transposed }));
        if !of_bytes {
            self.code.effect(regroup, &dests, &[vec![imm(!0)], line].concat());
            return Ok(());
        }
        // Columns `c` and `c + 8` make a half.
        let parts = [(0, 0x5140), (0, 0x7362), (1, 0x5140), (1, 0x7362)];
        let line = parts.map(|(word, bytes)| self.permute([line[word], line[word + 2]], bytes));
        let halves = self.code.effect_into_words(regroup, tiles, &[&[imm(!0)], &line[..]].concat());
        for (index, dest) in dests.into_iter().enumerate() {
            let word = self.permute([halves[index & !1], halves[index | 1]], [0x6420, 0x7531][index % 2]);
            self.code.assign(dest, word);
        }
        Ok(())
    }

    /// Stores a line in each lane that has one, or else loads it.
    fn on_lines(&mut self, address: Address, tiles: u32, stored: &[Source]) -> Vec<Source> {
        let access = address.access(Access { role: Role::TileRows, ..Access::plain(Space::Shared, 16) });
        let (op, results) =
            if stored.is_empty() { (Op::Load { access, signed: false }, LINE_WORDS) } else { (Op::Store(access), 0) };
        let sources = &[&[address.base], stored].concat();
        if tiles == 4 {
            return self.code.effect_into_words(op, results, sources);
        }
        let lane = self.code.special(Special::LaneId);
        let has_line = self.code.compare(Relation::LT, IntType::U32, lane, imm(8 * tiles));
        self.code.effect_where(has_line, op, results, sources)
    }

    fn permute(&mut self, [low, high]: [Source; 2], bytes: u32) -> Source {
        self.code.word(IntOp::PermuteBytes, &[low, high, imm(bytes)])
    }

    /// Of each four rows of a matrix of bytes, the first two go to one tile of halves, and the others to the next.
    fn line_of_bytes(&mut self, address: Source) -> Source {
        let lane = self.code.special(Special::LaneId);
        let (pair, tile) = (self.code.extract(lane, 1, 2, false), self.code.extract(lane, 3, 1, false));
        let middle = self.code.word(IntOp::MadLow, &[pair, imm(2), tile]);
        let from = self.code.word(IntOp::Insert, &[middle, lane, imm(1), imm(3)]);
        self.code.effect_into_words(Op::Warp(WarpOp::Permute), 1, &[imm(!0), address, from])[0]
    }

    /// Four narrow elements of a line, each in the low bits of a byte.
    fn unpack_word(&mut self, line: &[Source], word: u32, bits: u32) -> Source {
        let (first, shift) = ((4 * bits * word / 32) as usize, 4 * bits * word % 32);
        let packed =
            self.code.word(IntOp::Funnel { left: false, clamp: false }, &[line[first], line[first + 1], imm(shift)]);
        let elements = [0, 1, 2, 3].map(|index| self.code.extract(packed, index * bits, bits, false));
        self.code.pack(&elements, 8)
    }

    pub fn transpose_tile(&mut self) -> Result<()> {
        self.sync_aligned()?;
        [".m8n8", ".b16", ".trans"].into_iter().try_for_each(|modifier| self.must_have(modifier))?;
        let (dest, [tile]) = self.typed_operands(B32, [B32])?;
        self.code.effect(Op::Warp(WarpOp::TileShuffle(TileShuffle::Transpose)), &[dest], &[imm(!0), tile]);
        Ok(())
    }
}
