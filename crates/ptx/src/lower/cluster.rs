//! A cluster's barrier, and addresses in its other blocks.

use softwarp_ir::{Guard, IntOp, IntType, Op, Relation, Source, Space, Special, Terminator, window};

use super::builder::{imm, low};
use super::function::Lowering;
use crate::error::Result;
use crate::syntax::Ty::{self, *};

impl Lowering<'_, '_> {
    pub fn cluster_barrier(&mut self) -> Result<()> {
        let waits = self.must_choose(&[(".arrive", false), (".wait", true)])?;
        self.has_any(if waits { &[".acquire"] } else { &[".release", ".relaxed"] });
        self.has(".aligned");
        self.operands::<0>()?;
        if !waits {
            self.code.effect(Op::ClusterArrive, &[], &[]);
            return Ok(());
        }
        let (taken, otherwise) = (self.code.ahead(1), self.code.ahead(2));
        let guard = self.code.guard.take();
        self.code.end_block(guard.map_or(Terminator::Jump(taken), |condition| Terminator::Branch {
            condition,
            taken,
            otherwise,
        }));
        let (complete, mask) = (self.code.effect_into_words(Op::ClusterTest, 1, &[])[0], self.code.mask());
        let incomplete = softwarp_ir::Alu::Compare { relation: Relation::EQ, ty: U32.ir(), flush: false };
        self.code.compute_into(mask, incomplete, &[complete, imm(0)]);
        self.code.end_block(Terminator::Branch {
            condition: Guard { mask: mask.lo, negated: false },
            taken,
            otherwise,
        });
        self.code.block();
        Ok(())
    }

    fn cluster_address_type(&mut self) -> Result<Ty> {
        let space = self.space();
        self.allow(matches!(space, Space::Shared | Space::Generic))?;
        self.ty(&[U32, U64])
    }

    /// An address in the block itself stays plain, so that it takes the fast paths.
    pub fn map_to_block(&mut self) -> Result<()> {
        let ty = self.cluster_address_type()?;
        let (dest, [address, rank]) = self.typed_operands(ty, [ty, U32])?;
        let code = &mut self.code;
        let (own, next) = (code.special(Special::ClusterRank), code.offset(rank, 1));
        let is_own = code.compare(Relation::EQ, IntType::U32, rank, own);
        let tag = code.select(is_own, imm(0), next);
        let field = [imm(window::RANK_SHIFT), imm(32 - window::RANK_SHIFT)];
        let mapped = code.word(IntOp::Insert, &[tag, low(address), field[0], field[1]]);
        code.assign(dest, Source { lo: mapped.lo, ..address });
        Ok(())
    }

    pub fn block_rank(&mut self) -> Result<()> {
        let ty = self.cluster_address_type()?;
        let (dest, [address]) = self.typed_operands(U32, [ty])?;
        let code = &mut self.code;
        let tag = code.word(IntOp::Shr, &[low(address), imm(window::RANK_SHIFT)]);
        let (own, other) = (code.special(Special::ClusterRank), code.offset(tag, -1));
        let is_own = code.compare(Relation::EQ, IntType::U32, tag, imm(0));
        let rank = code.select(is_own, own, other);
        code.assign(dest, rank);
        Ok(())
    }
}
