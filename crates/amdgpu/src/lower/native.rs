//! Describes an instruction to the timing model.

use smallvec::SmallVec;
use softwarp_ir::wave_product::WaveProduct;
use softwarp_ir::{Multiplicand, Native, NativeCache, NativeClass, NativeReg, Outstanding, Rate};

use super::Setting;
use super::registers::{EXEC, VCC, scalar_code};
use crate::Processor;
use crate::isa::*;

const SLEEP_CYCLES: u32 = 64;
/// Between two polls of the grid's barrier. A guess: no card has been measured.
const GRID_BARRIER_CYCLES: u32 = 256;

pub fn describe(instruction: &Instruction, setting: Setting) -> Native {
    let (address, bytes, lanes) = (instruction.address, instruction.bytes, setting.lanes());
    Native {
        address,
        bytes,
        work: work(instruction, setting.processor()),
        reads: instruction.halves().flat_map(|half| reads(half, lanes)).collect(),
        writes: writes(instruction, lanes),
    }
}

pub fn trap(address: u64) -> Native {
    Native { address, bytes: 4, work: NativeClass::Branch, reads: SmallVec::new(), writes: SmallVec::new() }
}

fn registers(operand: &Operand) -> impl Iterator<Item = NativeReg> + use<> {
    let value = operand.value;
    (0..operand.words).filter_map(move |word| match value {
        Value::Vgpr(first) => Some(NativeReg::Vector(first + u16::from(word))),
        _ => Some(NativeReg::Scalar(scalar_code(value)? + word)),
    })
}

fn mask(code: u8, lanes: u32) -> impl Iterator<Item = NativeReg> {
    (code..code + (lanes / 32) as u8).map(NativeReg::Scalar)
}

fn reads(instruction: &Instruction, lanes: u32) -> SmallVec<[NativeReg; 8]> {
    use {Condition::*, ScalarOp::*};
    let address = match instruction.fields {
        Fields::ScalarMemory(access) => [access.base, access.register_offset, None, None],
        Fields::Lds(access) => [access.address, None, None, None],
        Fields::Flat(access) => [access.vector, access.scalar, None, None],
        Fields::Buffer(access) => [access.resource, access.index, access.vector_offset, access.scalar_offset],
        Fields::Image(ref access) => [Some(access.resource), access.sampler, None, None],
        _ => [None; 4],
    };
    let kept = matches!(instruction.fields, Fields::Vector(VectorModifiers { rest: Rest::Keep, .. }))
        || matches!(
            instruction.opcode,
            Opcode::Vector(VectorOp::WriteLane | VectorOp::Swap)
                | Opcode::Scalar(MoveIf | SetBit { .. })
                | Opcode::Matrix(WaveProduct { sparse: true, .. })
        );
    let named =
        instruction.sources.iter().chain(address.iter().flatten()).chain(instruction.results.first().filter(|_| kept));
    let mut reads: SmallVec<_> = named.flat_map(registers).collect();
    match instruction.opcode {
        Opcode::Scalar(MoveIf | Select | AddCarry | SubBorrow)
        | Opcode::Control(ControlOp::Branch(SccClear | SccSet)) => reads.push(NativeReg::Condition),
        Opcode::Scalar(SaveExec(_) | WriteExec(_)) | Opcode::Control(ControlOp::Branch(ExecZero | ExecNotZero)) => {
            reads.extend(mask(EXEC, lanes))
        }
        Opcode::Vector(VectorOp::DivFmas) | Opcode::Control(ControlOp::Branch(VccZero | VccNotZero)) => {
            reads.extend(mask(VCC, lanes))
        }
        Opcode::Scalar(MoveRelative(_)) | Opcode::Vector(VectorOp::MoveRelative(_)) => reads.push(NativeReg::M0),
        _ => {}
    }
    if !matches!(instruction.fields, Fields::Scalar | Fields::ScalarMemory(_)) {
        reads.extend(mask(EXEC, lanes));
    }
    reads
}

pub fn writes(instruction: &Instruction, lanes: u32) -> SmallVec<[NativeReg; 4]> {
    use ScalarOp::*;
    let mut writes: SmallVec<_> = instruction.halves().flat_map(|half| &half.results).flat_map(registers).collect();
    match instruction.opcode {
        Opcode::Scalar(Move | MoveIf | MoveRelative(_) | Select | Mul | MulHigh | SignExtend | BitMask | Reverse) => {}
        Opcode::Scalar(FindLowest { .. } | CountLeading | SetBit { .. } | Replicate | Pack(..)) => {}
        Opcode::Scalar(SaveExec(_) | WriteExec(_)) => writes.extend(mask(EXEC, lanes).chain([NativeReg::Condition])),
        Opcode::Scalar(_) => writes.push(NativeReg::Condition),
        Opcode::Vector(VectorOp::CompareToExec(_) | VectorOp::ClassifyToExec) => writes.extend(mask(EXEC, lanes)),
        Opcode::Vector(VectorOp::Swap) => writes.extend(registers(&instruction.sources[0])),
        Opcode::Control(ControlOp::IndexingOn | ControlOp::SetIndex | ControlOp::SetIndexingMode) => {
            writes.push(NativeReg::M0)
        }
        _ => {}
    }
    writes
}

fn work(instruction: &Instruction, processor: Processor) -> NativeClass {
    match (instruction.opcode, instruction.encoding) {
        (Opcode::Scalar(_), _) => NativeClass::Scalar,
        (Opcode::Control(op), _) => control(op, instruction.sources.last()),
        (Opcode::Vector(op), _) => NativeClass::Vector(rate(op, instruction)),
        (Opcode::Matrix(product), _) => NativeClass::Matrix(matrix_work(&product, processor)),
        (Opcode::Memory(MemoryOp::Invalidate(cache)), _) => match (cache, &instruction.fields) {
            (Cache::Scalar | Cache::ScalarVolatile, _) => NativeClass::Invalidate(NativeCache::Scalar),
            (Cache::ShaderArray, _) => NativeClass::Invalidate(NativeCache::ShaderArray),
            (Cache::ByScope, Fields::Buffer(access)) if !access.cache.scc => NativeClass::Hint,
            (Cache::Vector | Cache::VectorVolatile | Cache::ByScope, _) => NativeClass::Invalidate(NativeCache::Vector),
            (Cache::L2, _) => NativeClass::Hint,
        },
        (Opcode::Memory(MemoryOp::Nop | MemoryOp::ProbeTranslation | MemoryOp::WriteBack(_)), _) => NativeClass::Hint,
        (Opcode::Memory(MemoryOp::ReadClock | MemoryOp::ReadRealTime), _) => NativeClass::Clock,
        (Opcode::Memory(MemoryOp::PushToLane | MemoryOp::PullFromLane | MemoryOp::Swizzle), _) => {
            NativeClass::LdsPermute
        }
        (Opcode::Memory(MemoryOp::WaveSync(_)), _) => NativeClass::Sleep(GRID_BARRIER_CYCLES),
        (_, Encoding::Smem) => NativeClass::ScalarMemory,
        (_, Encoding::Ds) => NativeClass::Lds,
        (_, encoding) => NativeClass::VectorMemory {
            flat: encoding == Encoding::Flat,
            returns: !instruction.results.is_empty() || instruction.sources.is_empty(),
        },
    }
}

/// As multiply-adds of halves, from the passes in the ISA's tables.
fn matrix_work(product: &WaveProduct, processor: Processor) -> u16 {
    let (side, factor) = (u16::from(product.side), product.factors[0]);
    let cycles = match factor {
        Multiplicand::U4 => 16,
        Multiplicand::F64 if side == 4 => 16,
        Multiplicand::F32 | Multiplicand::F64 => 2 * side,
        _ if processor.is_cdna3() && product.blocks == 1 => side,
        _ => 2 * side,
    };
    cycles * if processor.is_cdna3() { 256 } else { 128 }
}

fn control(op: ControlOp, last: Option<&Operand>) -> NativeClass {
    use ControlOp::*;
    let (number, none) = (last.and_then(Operand::constant).unwrap_or(0) as u32, Outstanding::default());
    let count = Some(number.min(u8::MAX.into()) as u8);
    match (op, last.map(|operand| operand.value)) {
        (Wait, Some(Value::Counters(Counters { vector_memory, lds_and_scalar, .. }))) => {
            NativeClass::Wait(Outstanding { vector_memory, lds_and_scalar, ..none })
        }
        (WaitFor(Counter::VectorLoads), _) => NativeClass::Wait(Outstanding { vector_memory: count, ..none }),
        (WaitFor(Counter::VectorStores), _) => NativeClass::Wait(Outstanding { vector_stores: count, ..none }),
        (WaitFor(Counter::LdsAndScalar), _) => NativeClass::Wait(Outstanding { lds_and_scalar: count, ..none }),
        (WaitIdle, _) => {
            NativeClass::Wait(Outstanding { vector_memory: Some(0), vector_stores: Some(0), lds_and_scalar: Some(0) })
        }
        (Branch(_) | Jump | Call | End | Trap, _) => NativeClass::Branch,
        (Barrier, _) => NativeClass::Barrier,
        (Nop, _) => NativeClass::Idle((number & 15) + 1),
        (Sleep, _) => NativeClass::Sleep((number & 127) * SLEEP_CYCLES),
        (Ask, _) => NativeClass::Clock,
        (SendMessage, _) => NativeClass::Message,
        (GetPc | GetField | IndexingOn | SetIndex, _) => NativeClass::Scalar,
        _ => NativeClass::Hint,
    }
}

fn rate(op: VectorOp, instruction: &Instruction) -> Rate {
    use VectorOp::*;
    let has = |types: &[Type]| {
        instruction.results.iter().chain(&instruction.sources).any(|operand| types.contains(&operand.ty))
    };
    let transcendental = matches!(
        op,
        Rcp | RcpForIntegers | Rsqrt | Sqrt | Exp2 | Log2 | Exp2Coarse | Log2Coarse | Sin | Cos | TrigPreop
    );
    match (has(&[Type::F64]), transcendental) {
        (true, true) => Rate::DoubleTranscendental,
        (true, false) => Rate::Double,
        (false, true) => Rate::Transcendental,
        _ if matches!(op, Mul | MulHigh | Mad) && matches!(instruction.sources[0].ty, Type::U32 | Type::I32) => {
            Rate::Quarter
        }
        _ if has(&[Type::B64, Type::U64, Type::I64]) => Rate::Half,
        _ => Rate::Full,
    }
}
