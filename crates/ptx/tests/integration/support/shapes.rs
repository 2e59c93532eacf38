//! The operands that the IR's documentation gives each operation, which the engine relies on.
//!
//! A shape has one letter for each operand: `m` for a mask, `w` for a word and `p` for a pair.
//! `*` allows a word or a pair.

use softwarp_ir::*;

pub fn check(kernel: &Kernel) {
    let mut written = 0;
    for (index, function) in kernel.functions.iter().enumerate() {
        for block in &function.blocks {
            assert_eq!(block.written.start, written, "blocks cover the instructions in order");
            written = block.written.end;
            assert!(block.end.successors().all(|next| (1..function.blocks.len()).contains(&next.index())));
            match &block.end {
                End::Branch { condition, .. } => assert_eq!(shape(function, [condition.mask.into()]), "m"),
                End::Switch { index, .. } => assert_ne!(shape(function, [(*index).into()]), "m"),
                End::Return => assert_ne!(index, 0),
                _ => {}
            }
            block.insts.iter().for_each(|inst| check_inst(kernel, function, inst));
        }
    }
    assert_eq!(written as usize, kernel.written.len());
}

/// A constant that could be a mask or a word is `?`.
fn shape(function: &Function, values: impl IntoIterator<Item = Source>) -> String {
    let is_mask = |word: Word| word.reg().is_some_and(|reg| function.regs[reg.index()] == RegClass::Mask);
    let letter = |value: Source| match (value.hi, value.words().any(is_mask)) {
        (Some(_), masks) => (assert!(!masks, "a pair of masks"), 'p').1,
        (None, true) => 'm',
        (None, false) if matches!(value.lo, Word::Imm(0 | 1)) => '?',
        (None, false) => 'w',
    };
    values.into_iter().map(letter).collect()
}

fn check_inst(kernel: &Kernel, function: &Function, inst: &Inst) {
    assert!((inst.origin.0 as usize) < kernel.written.len());
    assert!(inst.guard.is_none_or(|guard| function.regs[guard.mask.index()] == RegClass::Mask));
    let dests = shape(function, inst.dests.iter().map(|&dest| dest.into()));
    let sources = shape(function, inst.sources.iter().copied());
    let wanted = match inst.op {
        Op::Alu(Alu::Copy) if dests == "m" => "m=m".into(),
        Op::Alu(alu) => alu_shape(alu),
        Op::Call(id) => {
            let callee = &kernel.functions[id.0 as usize];
            let of = |regs: &[Reg]| shape(callee, regs.iter().map(|&reg| reg.into()));
            format!("{}={}", of(&callee.results), of(&callee.params))
        }
        Op::CallIndirect => format!("{}=p{}", dests.replace('p', "w"), sources[1..].replace('p', "w")),
        // Their operands depend on their own fields, and programs that run them check those.
        Op::Warp(op) if op.is_on_matrices() => return,
        Op::Async(_) | Op::Bulk(_) | Op::Texture(_) => return,
        op => effect_shape(op, dests.is_empty()),
    };
    let found = format!("{dests}={sources}");
    let fits = |(found, wanted)| found == wanted || (found == '?' && wanted != 'p') || (wanted == '*' && found != 'm');
    let text = &kernel.written[inst.origin.0 as usize].text;
    assert!(
        found.len() == wanted.len() && found.chars().zip(wanted.chars()).all(fits),
        "`{text}`: {inst:?} is not {wanted}"
    );
}

fn of_bits(bits: u32) -> &'static str {
    if bits > 32 { "p" } else { "w" }
}

fn alu_shape(alu: Alu) -> String {
    use {FloatOp as F, IntOp as I};
    let (template, bits) = match alu {
        Alu::Copy => ("w=w", 0),
        Alu::Select => ("w=wwm", 0),
        Alu::Mask(MaskOp::Not) => ("m=m", 0),
        Alu::Mask(_) => ("m=mm", 0),
        Alu::Compare { ty, .. } => ("m=TT", ty.bits()),
        Alu::Classify(_, ty) => ("m=T", ty.bits()),
        Alu::Math(..) => panic!("PTX has no {alu:?}"),
        Alu::Convert(Conversion { from, to, .. }) => return format!("{}={}", of_bits(to.bits()), of_bits(from.bits())),
        Alu::Float(F::Fma, ty, _) => ("T=TTT", ty.bits()),
        Alu::Float(F::Sqrt | F::Abs | F::Neg | F::Approx(_), ty, _) => ("T=T", ty.bits()),
        Alu::Float(_, ty, _) => ("T=TT", ty.bits()),
        Alu::Int(op, ty) => {
            assert!(ty.bits() >= 16);
            match op {
                I::AddCarry | I::SubBorrow => ("Tw=TTw", ty.bits()),
                I::MulWide => ("T=ww", 2 * ty.bits()),
                I::MadWide => ("T=wwT", 2 * ty.bits()),
                I::MadLow => ("T=TTT", ty.bits()),
                I::Abs | I::Neg | I::Not | I::Reverse => ("T=T", ty.bits()),
                I::Shl | I::Shr => ("T=Tw", ty.bits()),
                I::PopCount | I::LeadingZeros | I::FindHighest { .. } => ("w=T", ty.bits()),
                I::Extract => ("T=Tww", ty.bits()),
                I::Insert => ("T=TTww", ty.bits()),
                I::FindNthSet | I::Logic3(_) | I::Funnel { .. } | I::PermuteBytes | I::Dot4 { .. } | I::Dot2 { .. } => {
                    ("w=www", 0)
                }
                _ => ("T=TT", ty.bits()),
            }
        }
    };
    template.replace('T', of_bits(bits))
}

fn effect_shape(op: Op, no_dests: bool) -> String {
    if let Some(access) = op.access() {
        assert!(access.bytes.is_power_of_two() && access.bytes <= 32 && access.index.is_none());
        let address = if matches!(access.space, Space::Generic | Space::Global) { "p" } else { "w" };
        let words = "w".repeat(access.bytes.div_ceil(4).into());
        let value = words.replace("ww", "p");
        return match op {
            Op::Load { .. } => format!("{words}={address}"),
            Op::Store(_) => format!("={address}{words}"),
            _ => {
                let values = value.repeat(if matches!(op, Op::Atomic(_, AtomicOp::CompareSwap)) { 2 } else { 1 });
                format!("{}={address}{values}", if no_dests { "" } else { &value })
            }
        };
    }
    let shape = match op {
        Op::Special(special) if special.is_wide() => "p=",
        Op::Special(_) | Op::ActiveMask | Op::ClusterTest => "w=",
        Op::Fence(..) | Op::ClusterArrive => "=",
        Op::Sleep | Op::Warp(WarpOp::Sync) => "=w",
        Op::Warp(WarpOp::Permute) => "w=www",
        Op::Warp(WarpOp::VoteAll | WarpOp::VoteAny | WarpOp::VoteUniform) => "m=wm",
        Op::Warp(WarpOp::Ballot) => "w=wm",
        Op::Warp(WarpOp::MatchAny) => "w=w*",
        Op::Warp(WarpOp::MatchAll) => "wm=w*",
        Op::Warp(WarpOp::Reduce(..)) => "w=ww",
        Op::Barrier(BarrierOp::Sync | BarrierOp::Arrive) => "=ww",
        Op::Barrier(BarrierOp::Count) => "w=wwm",
        Op::Barrier(BarrierOp::All | BarrierOp::Any) => "m=wwm",
        Op::Service(Service::Printf) => "w=pp",
        Op::Service(Service::AssertFail) => "=ppwp",
        Op::Service(Service::Malloc) => "p=pp",
        Op::Service(Service::Free) => "=p",
        _ => panic!("no shape for {op:?}"),
    };
    shape.into()
}
