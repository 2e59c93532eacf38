//! Every vector path gives the bits of the scalar reference, and leaves inactive lanes alone.

use fastrand::Rng;
use softwarp_ir::scalar::{self, low_bits};
use softwarp_ir::*;

use crate::builder::{Builder, Ran, on_each_unit, random_lanes, run};
use crate::operations::{self, Operation, random_value};

/// A thread's record: four sources and two results, as pairs, and whether the thread takes part.
const RESULTS: usize = 8;
const ACTIVE: usize = 12;
const RECORD: usize = 13;

fn load(builder: &mut Builder, record: Source, at: usize, ty: Option<Type>) -> Dest {
    let lo = builder.load(record, at);
    match ty.map(Type::bits) {
        None => builder.is_odd(lo).into(),
        Some(64) => Dest::pair(lo.lo.reg().unwrap(), builder.load(record, at + 1).lo.reg().unwrap()),
        Some(_) => lo.lo.reg().unwrap().into(),
    }
}

/// `constants` take the place of some sources.
fn kernel(operation: &Operation, guarded: bool, constants: &[Option<u64>]) -> Kernel {
    let mut builder = Builder::new();
    let record = builder.record(RECORD);
    let sources: Vec<Source> = operation
        .sources
        .iter()
        .enumerate()
        .map(|(index, ty)| match constants[index] {
            Some(value) if ty.is_some_and(|ty| ty.bits() == 64) => Source::imm64(value),
            Some(value) => Source::imm32(value as u32),
            None => load(&mut builder, record, 2 * index, *ty).into(),
        })
        .collect();
    let dests: Vec<Dest> = operation
        .dests
        .iter()
        .enumerate()
        .map(|(index, ty)| load(&mut builder, record, RESULTS + 2 * index, *ty))
        .collect();
    let mask = load(&mut builder, record, ACTIVE, None).lo;
    builder.push(Op::Alu(operation.alu), &dests, &sources).guard = guarded.then_some(Guard { mask, negated: false });
    for (index, (dest, ty)) in dests.iter().zip(&operation.dests).enumerate() {
        for (word, reg) in dest.words().enumerate() {
            let value = if ty.is_some() { reg.into() } else { builder.as_word(reg) };
            builder.store(record, RESULTS + 2 * index + word, value);
        }
    }
    builder.finish()
}

#[test]
fn vector_paths_match_the_scalar_reference() {
    check(&operations::all(), 2048, 0);
}

/// Machine code has shorter forms for constants.
#[test]
fn operations_on_constants_match_it_too() {
    let integers = operations::all().into_iter().filter(|operation| operation.sources.len() > 1).filter(|operation| {
        matches!(operation.alu, Alu::Int(..) | Alu::Select | Alu::Mask(_) | Alu::Compare { ty: Type::Int(_), .. })
    });
    let integers = Vec::from_iter(integers);
    (1..12).for_each(|seed| check(&integers, 256, seed));
}

/// With a seed other than 0, some sources are constants.
fn check(operations: &[Operation], threads: usize, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let pair = |record: &[u32], at: usize| u64::from(record[at + 1]) << 32 | u64::from(record[at]);
    for operation in operations {
        let constant = |ty: &Option<Type>| match random.u8(..4) {
            _ if seed == 0 => None,
            0 if ty.is_some() => Some(1 << random.u32(..32)),
            0 | 1 => Some(random_value(&mut random, *ty)),
            _ => None,
        };
        let constants = Vec::from_iter(operation.sources.iter().map(constant));
        let guarded = random.bool();
        let (mut input, mut lanes) = (vec![0; threads * RECORD], 0);
        for (thread, record) in input.chunks_mut(RECORD).enumerate() {
            if thread % 32 == 0 {
                lanes = if guarded { random_lanes(&mut random) } else { u32::MAX };
            }
            let types = operation
                .sources
                .iter()
                .enumerate()
                .chain(operation.dests.iter().enumerate().map(|(index, ty)| (index + 4, ty)));
            for (index, ty) in types {
                let repeats = index == 1 && *ty == operation.sources[0] && random.u8(..16) == 0;
                let value = if repeats { pair(record, 0) } else { random_value(&mut random, *ty) };
                let value = constants.get(index).copied().flatten().unwrap_or(value);
                (record[2 * index], record[2 * index + 1]) = (value as u32, (value >> 32) as u32);
            }
            record[ACTIVE] = lanes >> (thread % 32) & 1;
        }
        for (unit, program) in on_each_unit(&kernel(operation, guarded, &constants)) {
            let Ran { buffer: output, compiled_runs, .. } = run(program, threads as u32 / 256, 256, &input);
            // On NEON, a double that is NaN sends its strip back to the interpreter.
            let is_compiled = unit.ends_with("Always") && !matches!(operation.alu, Alu::Float(_, FloatType::F64, _));
            assert!(compiled_runs > 0 || !is_compiled, "{unit}: {:?} was interpreted", operation.alu);
            for (before, after) in input.chunks(RECORD).zip(output.chunks(RECORD)) {
                let sources = [0, 2, 4, 6].map(|at| pair(before, at));
                let old = [RESULTS, RESULTS + 2].map(|at| pair(before, at));
                let wanted = if before[ACTIVE] == 1 { scalar::evaluate(operation.alu, sources) } else { old };
                for (index, ty) in operation.dests.iter().enumerate() {
                    let (got, bits) = (pair(after, RESULTS + 2 * index), low_bits(ty.map_or(1, Type::bits)));
                    let (got, wanted) = (got & bits, wanted[index] & bits);
                    assert!(
                        got == wanted,
                        "{unit}: {:?} of {sources:x?} gave {got:#x}, not {wanted:#x}",
                        operation.alu
                    );
                }
            }
        }
    }
}
