//! A cluster's barrier, addresses in its other blocks, and cluster launch control.

use softwarp_ir::{BulkCopy, Guard, IntOp, IntType, Op, Relation, Route, Source, Space, Special, Terminator, window};

use super::function::Lowering;
use super::mbarrier::COUNTS_BYTES;
use super::operand::Fit;
use crate::error::Result;
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::{Builder, imm, low};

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
        self.repeat_until(Op::ClusterTest, &[]);
        Ok(())
    }

    /// Repeats an operation until the word that it gives is not zero.
    pub fn repeat_until(&mut self, op: Op, sources: &[Source]) {
        self.repeat(|code| {
            let done = code.effect_into_words(op, 1, sources)[0];
            code.compare(Relation::EQ, IntType::U32, done, imm(0))
        });
    }

    /// A loop for the lanes of the instruction's guard, whose body gives the mask of those that go round again.
    pub fn repeat(&mut self, body: impl FnOnce(&mut Builder) -> Source) {
        let (taken, otherwise) = (self.code.ahead(1), self.code.ahead(2));
        let guard = self.code.guard.take();
        self.code.end_block(guard.map_or(Terminator::Jump(taken), |condition| Terminator::Branch {
            condition,
            taken,
            otherwise,
        }));
        let mask = body(&mut self.code).lo.reg().expect("a comparison gives a register");
        self.code.end_block(Terminator::Branch { condition: Guard { mask, negated: false }, taken, otherwise });
        self.code.block();
        self.code.guard = guard;
    }

    pub fn cluster_launch_control(&mut self) -> Result<()> {
        if self.must_choose(&[(".try_cancel", false), (".query_cancel", true)])? {
            return self.query_cancellation();
        }
        [".async", COUNTS_BYTES, ".b128"].into_iter().try_for_each(|modifier| self.must_have(modifier))?;
        let (space, multicast, [response, barrier]) =
            (self.space(), self.has(".multicast::cluster::all"), self.operands()?);
        let [response, barrier] = [self.shared_operand(response, space)?, self.shared_operand(barrier, space)?];
        let sources = [self.whole(response), Source::imm64(0), imm(16), self.whole(barrier), imm(0)];
        self.code.effect(Op::BulkCopy(BulkCopy { multicast, ..BulkCopy::plain(Route::Cancel) }), &[], &sources);
        Ok(())
    }

    /// The response is that of [`Route::Cancel`].
    fn query_cancellation(&mut self) -> Result<()> {
        let parts = [(".get_first_ctaid::x", 0), (".get_first_ctaid::y", 1), (".get_first_ctaid::z", 2)];
        let first = self.must_choose(&[&parts[..], &[(".get_first_ctaid", 0), (".is_canceled", 3)]].concat())?;
        let (lanes, ty, _) = (self.lanes(), self.ty(if first == 3 { &[Pred] } else { &[B32] })?, self.ty(&[B128])?);
        self.allow(first + lanes as usize <= 4)?;
        let [dests, response] = self.operands()?;
        let (dests, words) = (self.dests(dests, lanes, ty)?, self.source_words(response, B128, Fit::Exact)?);
        for (dest, &word) in dests.into_iter().zip(&words[first..]) {
            let value = if ty == Pred { self.code.compare(Relation::NE, IntType::U32, word, imm(0)) } else { word };
            self.code.assign(dest, value);
        }
        Ok(())
    }

    /// Code for pairs of blocks reaches the even one by clearing a bit of an address, since a card's shared addresses all
    /// have their block's rank. So in such a module, registers hold a card's addresses. This gives one of a variable.
    pub fn with_own_rank(&mut self, offset: Source) -> Source {
        if !self.context.module.has_pairs {
            return offset;
        }
        let rank = self.code.special(Special::ClusterRank);
        self.code.word(IntOp::MadLow, &[rank, imm(1 << window::RANK_SHIFT), offset])
    }

    /// The IR's form of a shared address in a register, for an instruction that may reach other blocks or not.
    pub fn without_own_rank(&mut self, address: Source, may_be_remote: bool) -> Source {
        match self.context.module.has_pairs {
            false => address,
            true if !may_be_remote => self.code.extract(address, 0, window::RANK_SHIFT, true),
            true => {
                let rank = self.code.word(IntOp::Shr, &[address, imm(window::RANK_SHIFT)]);
                self.in_block(address, rank)
            }
        }
    }

    /// The inverse.
    pub fn as_on_a_card(&mut self, address: Source) -> Source {
        if !self.context.module.has_pairs {
            return address;
        }
        let rank = self.rank_of(address);
        self.with_top_byte(address, rank)
    }

    fn with_top_byte(&mut self, address: Source, byte: Source) -> Source {
        self.code.word(IntOp::Insert, &[byte, low(address), imm(window::RANK_SHIFT), imm(32 - window::RANK_SHIFT)])
    }

    /// An address in the block itself stays plain, so that it takes the fast paths.
    fn in_block(&mut self, address: Source, rank: Source) -> Source {
        let code = &mut self.code;
        let (own, next) = (code.special(Special::ClusterRank), code.offset(rank, 1));
        let is_own = code.compare(Relation::EQ, IntType::U32, rank, own);
        let tag = code.select(is_own, imm(0), next);
        self.with_top_byte(address, tag)
    }

    fn rank_of(&mut self, address: Source) -> Source {
        let code = &mut self.code;
        let tag = code.word(IntOp::Shr, &[low(address), imm(window::RANK_SHIFT)]);
        let (own, other) = (code.special(Special::ClusterRank), code.offset(tag, -1));
        let is_own = code.compare(Relation::EQ, IntType::U32, tag, imm(0));
        code.select(is_own, own, other)
    }

    /// Says too whether the address is in a card's form.
    fn cluster_address_type(&mut self) -> Result<(Ty, bool)> {
        let space = self.space();
        self.allow(matches!(space, Space::Shared | Space::Generic))?;
        Ok((self.ty(&[U32, U64])?, space == Space::Shared && self.context.module.has_pairs))
    }

    pub fn map_to_block(&mut self) -> Result<()> {
        let (ty, has_rank) = self.cluster_address_type()?;
        let (dest, [address, rank]) = self.typed_operands(ty, [ty, U32])?;
        let mapped = if has_rank { self.with_top_byte(address, rank) } else { self.in_block(address, rank) };
        self.code.assign(dest, Source { lo: mapped.lo, ..address });
        Ok(())
    }

    pub fn block_rank(&mut self) -> Result<()> {
        let (ty, has_rank) = self.cluster_address_type()?;
        let (dest, [address]) = self.typed_operands(U32, [ty])?;
        let rank = match has_rank {
            true => self.code.word(IntOp::Shr, &[low(address), imm(window::RANK_SHIFT)]),
            false => self.rank_of(address),
        };
        self.code.assign(dest, rank);
        Ok(())
    }
}
