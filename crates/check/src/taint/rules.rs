//! Which bits of an operation's results depend on the undefined bits of its sources.

use softwarp_ir::scalar::evaluate;
use softwarp_ir::{Alu, Clamp, Conversion, FloatOp, FloatType, IntOp, IntType, MaskOp, Relation, Type};

const ALL: u64 = u64::MAX;

fn low(bits: u32) -> u64 {
    ALL >> (64 - bits)
}

fn all_if(any: u64) -> u64 {
    if any == 0 { 0 } else { ALL }
}

/// A carry goes upwards.
fn upwards(bits: u64) -> u64 {
    bits | bits.wrapping_neg()
}

/// Also says whether the bits are new ones, and not merely moved.
pub fn undefined_bits(alu: Alu, values: [u64; 4], undefined: [u64; 4]) -> ([u64; 2], bool) {
    let [a, b, c, d] = undefined;
    let computed = |bits: u64| ([bits, all_if(bits)], true);
    // The operation moves the undefined bits of its first operands as it moves theirs, as the others direct.
    let moved = |data: usize| match undefined[data..].iter().any(|bits| *bits != 0) {
        true => computed(ALL),
        false => (
            evaluate(alu, std::array::from_fn(|index| if index < data { undefined[index] } else { values[index] })),
            false,
        ),
    };
    match alu {
        Alu::Copy => moved(1),
        Alu::Select if c == 0 => moved(2),
        Alu::Select => computed(a | b | values[0] ^ values[1]),
        Alu::Mask(MaskOp::Not) => ([a, 0], false),
        Alu::Mask(_) | Alu::Int(IntOp::And | IntOp::Or | IntOp::Xor | IntOp::Not | IntOp::Logic3(_), _) => {
            // Each bit stands alone, so all the choices for it are tried at once.
            let with = |choice: usize| {
                let chosen = |index: usize| {
                    if choice >> index & 1 == 0 {
                        values[index] & !undefined[index]
                    } else {
                        values[index] | undefined[index]
                    }
                };
                evaluate(alu, std::array::from_fn(chosen))[0]
            };
            let first = with(0);
            ([(1..if c == 0 { 4 } else { 8 }).fold(0, |differs, choice| differs | with(choice) ^ first), 0], false)
        }
        Alu::Int(IntOp::Shl | IntOp::Shr | IntOp::Extract | IntOp::Reverse, _) => moved(1),
        Alu::Int(IntOp::Insert | IntOp::Funnel { .. } | IntOp::PermuteBytes, _) => moved(2),
        Alu::Int(IntOp::Add | IntOp::Sub | IntOp::Neg, ty) => computed(upwards((a | b) & low(ty.bits()))),
        Alu::Int(op @ (IntOp::MulLow | IntOp::MadLow | IntOp::MulWide | IntOp::MadWide), ty) => {
            let (own, is_wide) = (low(ty.bits()), matches!(op, IntOp::MulWide | IntOp::MadWide));
            // The lowest bit that a factor may have set.
            let zeros = |index: usize| ((values[index] | undefined[index]) & own).trailing_zeros();
            let product = (a & own).unbounded_shl(zeros(1)) | (b & own).unbounded_shl(zeros(0));
            computed(upwards((product | c) & if is_wide { low(2 * ty.bits()) } else { own }))
        }
        Alu::Int(_, ty) => computed(all_if((a | b | c | d) & low(ty.bits()))),
        Alu::Compare { relation, ty: Type::Int(ty), .. } => {
            computed((!is_settled(relation, ty, values, undefined)).into())
        }
        Alu::Compare { ty, .. } => computed(all_if((a | b) & low(ty.bits()))),
        Alu::Float(FloatOp::CopySign, ty, _)
            if ty.bits() >= 32 && !matches!(ty, FloatType::F16x2 | FloatType::Bf16x2) =>
        {
            computed(all_if(a >> (ty.bits() - 1) & 1 | b & low(ty.bits() - 1)))
        }
        Alu::Float(_, FloatType::F16x2 | FloatType::Bf16x2, _) => {
            computed([0xffff, 0xffff_0000].into_iter().fold(0, |bits, half| bits | all_if((a | b | c) & half) & half))
        }
        Alu::Float(_, ty, _) | Alu::Classify(_, ty) => computed(all_if((a | b | c) & low(ty.bits()))),
        Alu::Math(..) => computed(ALL),
        Alu::Convert(Conversion { from: Type::Int(_), to: Type::Int(_), mode, .. }) if mode.clamp == Clamp::None => {
            moved(1)
        }
        Alu::Convert(Conversion { from, to, .. }) => {
            computed(all_if(a & low(from.bits())) & if matches!(to, Type::Float(_)) { low(to.bits()) } else { ALL })
        }
    }
}

/// Whether a comparison comes out the same whatever the undefined bits are.
fn is_settled(relation: Relation, ty: IntType, values: [u64; 4], undefined: [u64; 4]) -> bool {
    let (own, sign) = (low(ty.bits()), u64::from(ty.signed()) << (ty.bits() - 1));
    let [(a_least, a_most), (b_least, b_most)] = [0, 1].map(|index| {
        let value = values[index] ^ sign;
        (value & !undefined[index] & own, (value | undefined[index]) & own)
    });
    let may_be_equal = (values[0] ^ values[1]) & !(undefined[0] | undefined[1]) & own == 0;
    let outcomes = [(a_least < b_most, Relation::LT), (may_be_equal, Relation::EQ), (a_most > b_least, Relation::GT)];
    let possible = outcomes.into_iter().filter(|(possible, _)| *possible).fold(0, |all, (_, outcome)| all | outcome.0);
    relation.0 & possible == 0 || relation.0 & possible == possible
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_bit_that_is_called_defined_depends_on_an_undefined_one() {
        use IntOp::*;
        let mut random = fastrand::Rng::with_seed(3);
        let ops = [
            Add, Sub, Neg, MulLow, MadLow, MulWide, MadWide, MulHigh, Min, And, Or, Xor, Not, Shl, Shr, Extract,
            Insert, Reverse,
        ];
        let mut all = vec![Alu::Select, Alu::Int(Logic3(0xb8), IntType::U32), Alu::Int(PermuteBytes, IntType::U32)];
        for ty in [IntType::U32, IntType::S32] {
            all.extend(ops.map(|op| Alu::Int(op, ty)));
            all.extend((1..7).map(|relation| Alu::Compare {
                relation: Relation(relation),
                ty: Type::Int(ty),
                flush: false,
            }));
        }
        let mut precise = 0;
        for alu in all.iter().copied().cycle().take(all.len() * 300) {
            let mut word = || u64::from(random.u32(..) >> random.u32(..32) << (random.u32(..4) * 4));
            let (values, undefined) = (
                [(); 4].map(|()| word()),
                [word() & word(), word() & word() & word(), word() & word() & word() & word(), 0],
            );
            let bits = undefined_bits(alu, values, undefined).0[0];
            precise += usize::from(bits as u32 != u32::MAX);
            for _ in 0..8 {
                let other = std::array::from_fn(|index| values[index] ^ undefined[index] & random.u64(..));
                let width = if matches!(alu, Alu::Int(MulWide | MadWide, _)) { ALL } else { low(32) };
                assert_eq!(
                    (evaluate(alu, values)[0] ^ evaluate(alu, other)[0]) & !bits & width,
                    0,
                    "{alu:?} {values:x?} {undefined:x?}"
                );
            }
        }
        assert!(precise > all.len() * 150);
    }
}
