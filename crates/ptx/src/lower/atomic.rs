//! `atom` and `red`.

use softwarp_ir::{Access, Action, Alu, AtomicOp, Dest, Op, Order, Source, Space};

use super::function::Lowering;
use super::memory::SCOPES;
use super::operand::Fit;
use crate::error::{Result, malformed};
use crate::syntax::Ty::{self, *};
use softwarp_ir::build::pair;

const ORDERS: [(&str, Order); 4] = [
    (".relaxed", Order::Relaxed),
    (".release", Order::Release),
    (".acquire", Order::Acquire),
    (".acq_rel", Order::AcquireRelease),
];
const TYPES: [Ty; 14] = [B16, B32, B64, B128, U32, U64, S32, S64, F32, F64, F16, F16x2, Bf16, Bf16x2];

/// The words of one value as the IR takes them: a word, a pair or two pairs.
fn in_pairs(words: &[Source]) -> impl Iterator<Item = Source> {
    words.chunks(2).map(|chunk| chunk.get(1).map_or(chunk[0], |&high| pair(chunk[0], high)))
}

fn operations(ty: Ty) -> [(&'static str, AtomicOp); 10] {
    [
        (".add", AtomicOp::Add(ty.ir())),
        (".min", AtomicOp::Min(ty.ir())),
        (".max", AtomicOp::Max(ty.ir())),
        (".and", AtomicOp::And),
        (".or", AtomicOp::Or),
        (".xor", AtomicOp::Xor),
        (".inc", AtomicOp::Increment),
        (".dec", AtomicOp::Decrement),
        (".exch", AtomicOp::Exchange),
        (".cas", AtomicOp::CompareSwap),
    ]
}

impl Lowering<'_, '_> {
    /// Takes the operation, if there is one.
    pub fn reduction(&mut self, ty: Ty) -> Option<AtomicOp> {
        self.choose(&operations(ty)[..8])
    }

    pub fn atomic_op(&mut self, ty: Ty, lanes: u32) -> Result<AtomicOp> {
        let op = self.must_choose(&operations(ty))?;
        let half = matches!(ty, F16 | F16x2 | Bf16 | Bf16x2);
        if half {
            self.must_have(".noftz")?;
        }
        let integer = matches!(ty, U32 | U64 | S32 | S64);
        self.allow(match op {
            AtomicOp::Add(_) => integer || ty.float().is_some(),
            AtomicOp::Min(_) | AtomicOp::Max(_) => integer || (half && lanes > 1),
            AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => matches!(ty, B32 | B64),
            AtomicOp::Increment | AtomicOp::Decrement => ty == U32,
            AtomicOp::Arrive { .. } => false,
            AtomicOp::Exchange => matches!(ty, B32 | B64 | B128),
            AtomicOp::CompareSwap => matches!(ty, B16 | B32 | B64 | B128),
        })?;
        self.allow(lanes == 1 || ((half || ty == F32) && lanes * ty.bytes() <= 16))?;
        Ok(op)
    }

    /// A vector form is atomic in each element alone.
    pub fn atomic(&mut self) -> Result<()> {
        let returns = self.opcode.text == "atom";
        let (space, lanes, ty) = (self.space(), self.lanes(), self.ty(&TYPES)?);
        let op = self.atomic_op(ty, lanes)?;
        self.allow(returns || !matches!(op, AtomicOp::Exchange | AtomicOp::CompareSwap))?;
        let order = self.choose(if returns { &ORDERS } else { &ORDERS[..2] }).unwrap_or(Order::Relaxed);
        let scope = self.choose(&SCOPES).unwrap_or_default();

        let values = if op == AtomicOp::CompareSwap { 2 } else { 1 };
        let (results, operands) = self.access_operands(usize::from(returns) + 1 + values)?.split_at(returns.into());
        let address = self.address(&operands[0], space)?;
        if !matches!(address.space, Space::Generic | Space::Global | Space::Shared) {
            return malformed(operands[0].at, "an atomic operation needs global or shared memory");
        }
        if lanes > 1 {
            self.check_alignment(address, lanes * ty.bytes(), Action::Atomic);
        }
        let mut sources = vec![vec![address.base]; lanes as usize];
        for operand in &operands[1..] {
            for (sources, element) in sources.iter_mut().zip(self.vector(operand, lanes)?) {
                let mut words = self.source_words(element, ty, Fit::Exact)?;
                if lanes > 1 {
                    // An earlier element's result may go to this one's source.
                    words[0] = self.code.compute(Alu::Copy, 32, &words);
                }
                sources.extend(in_pairs(&words));
            }
        }
        let results = results.first().map(|operand| self.vector(operand, lanes)).transpose()?;
        for (index, sources) in sources.iter().enumerate() {
            let mut dests: Vec<Dest> = Vec::new();
            if let Some(results) = results.as_ref().filter(|results| !results[index].is_sink()) {
                let words: Vec<_> = self.dest_register(results[index], ty, Fit::Exact)?.words().collect();
                dests.extend(words.chunks(2).map(|chunk| Dest { lo: chunk[0], hi: chunk.get(1).copied() }));
            }
            let offset = address.offset.wrapping_add(index as i64 * i64::from(ty.bytes()));
            let access = Access { offset, order, scope, ..Access::plain(address.space, ty.bytes() as u8) };
            self.code.effect(Op::Atomic(access, op), &dests, sources);
        }
        Ok(())
    }
}
