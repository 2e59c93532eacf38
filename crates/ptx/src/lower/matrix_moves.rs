//! `ldmatrix`, `stmatrix` and `movmatrix`.

use softwarp_ir::{Access, Dest, IntType, Op, Relation, Role, Space, Special, TileShuffle, WarpOp};

use super::builder::imm;
use super::function::Lowering;
use crate::error::Result;
use crate::syntax::Ty::*;

const LINE_WORDS: u32 = 4;

impl Lowering<'_, '_> {
    fn tile_of_halves(&mut self) -> Result<()> {
        self.sync_aligned()?;
        self.must_have(".m8n8")?;
        self.ty(&[B16]).map(drop)
    }

    /// Eight lanes give the addresses of each tile's lines.
    pub fn move_lines(&mut self) -> Result<()> {
        self.tile_of_halves()?;
        let (tiles, transposed) = (self.must_choose(&[(".x1", 1), (".x2", 2), (".x4", 4)])?, self.has(".trans"));
        let (space, stores, [first, second]) = (self.space(), self.opcode.text == "stmatrix", self.operands()?);
        let (registers, address) = if stores { (second, first) } else { (first, second) };
        let address = self.shared_operand(address, space)?;
        let access = address.access(Access { role: Role::TileRows, ..Access::plain(Space::Shared, 16) });
        let on_lines = |this: &mut Self, op, results, sources: &[_]| {
            if tiles == 4 {
                return this.code.effect_into_words(op, results, sources);
            }
            let lane = this.code.special(Special::LaneId);
            let has_line = this.code.compare(Relation::LT, IntType::U32, lane, imm(8 * tiles));
            this.code.effect_where(has_line, op, results, sources)
        };
        if stores {
            let sources = [vec![imm(!0)], self.values(registers, tiles, B32)?].concat();
            let regroup = Op::Warp(WarpOp::TileShuffle(TileShuffle::TilesToRows { transposed }));
            let words = self.code.effect_into_words(regroup, LINE_WORDS, &sources);
            on_lines(self, Op::Store(access), 0, &[vec![address.base], words].concat());
        } else {
            let dests: Vec<Dest> = self.dests(registers, tiles, B32)?;
            let words = on_lines(self, Op::Load { access, signed: false }, LINE_WORDS, &[address.base]);
            let regroup = Op::Warp(WarpOp::TileShuffle(TileShuffle::RowsToTiles { transposed }));
            self.code.effect(regroup, &dests, &[vec![imm(!0)], words].concat());
        }
        Ok(())
    }

    pub fn transpose_tile(&mut self) -> Result<()> {
        self.tile_of_halves()?;
        self.must_have(".trans")?;
        let (dest, [tile]) = self.typed_operands(B32, [B32])?;
        self.code.effect(Op::Warp(WarpOp::TileShuffle(TileShuffle::Transpose)), &[dest], &[imm(!0), tile]);
        Ok(())
    }
}
