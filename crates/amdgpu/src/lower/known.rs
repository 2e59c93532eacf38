//! Constant propagation over a wave's scalar state: enough to find calls, scratch and the mode of arithmetic.

use std::collections::BTreeMap;

use softwarp_ir::{NativeReg, Rounding};
use softwarp_opt::analysis::dataflow::Lattice;

use super::registers::scalar_code;
use super::{Attempt, Setting, entry, native};
use crate::code_object::{FloatMode, InitialSgpr};
use crate::isa::{ControlOp, HardwareField, Instruction, Opcode, Operand, ScalarOp, Type, Value, VectorOp};

/// Stands for the address that a function was called with. No instruction has it.
pub const RETURN_ADDRESS: u64 = u64::MAX - (2 << 32) - 2;
/// By the calling convention: where that address is, and the registers that a callee need not keep.
pub const RETURN_REGISTER: u8 = 30;
const CLOBBERED: std::ops::Range<u8> = 0..32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ScalarLocation {
    Register(NativeReg),
    /// Scalar registers are spilled to the lanes of vector ones.
    Lane(u16, u32),
}

#[derive(Clone, PartialEq)]
pub struct Known {
    words: BTreeMap<ScalarLocation, u32>,
    /// The low bits of the MODE register, unless paths with different ones have met.
    mode: Option<u32>,
    /// The operands that M0 is added to: a bit for each source, and then one for the result.
    pub indexing: Option<u8>,
}

/// Keeps what another path agrees with.
impl Lattice for Known {
    fn join(&mut self, other: &Self) -> bool {
        let before = (self.words.len(), self.mode, self.indexing);
        self.words.retain(|storage, word| other.words.get(storage) == Some(word));
        self.mode = self.mode.filter(|_| self.mode == other.mode);
        self.indexing = self.indexing.filter(|_| self.indexing == other.indexing);
        before != (self.words.len(), self.mode, self.indexing)
    }
}

/// The scalar registers from 0 that always hold the scratch descriptor.
fn descriptor_words(setting: Setting) -> usize {
    if setting.processor().has_architected_scratch() { 0 } else { entry::SCRATCH_DESCRIPTOR.len() }
}

impl Known {
    pub fn at_entry(setting: Setting, is_kernel: bool) -> Self {
        let descriptor = &setting.kernel.descriptor;
        let fields = |mode: FloatMode| {
            let rounding =
                [Rounding::NearestEven, Rounding::Up, Rounding::Down].iter().position(|r| *r == mode.rounding);
            rounding.unwrap_or(3) as u32 | u32::from(!mode.flush_sources) << 4 | u32::from(!mode.flush_results) << 5
        };
        let mode = fields(descriptor.single)
            | fields(descriptor.half_and_double) << 2
            | u32::from(descriptor.dx10_clamp) << 8
            | u32::from(descriptor.ieee) << 9;
        let mut known = Self { words: BTreeMap::new(), mode: Some(mode), indexing: Some(0) };
        if !is_kernel {
            known.set(0, &entry::SCRATCH_DESCRIPTOR[..descriptor_words(setting)]);
            known.set(RETURN_REGISTER, &[RETURN_ADDRESS as u32, (RETURN_ADDRESS >> 32) as u32]);
            return known;
        }
        for &(value, first) in &descriptor.initial_sgprs {
            match value {
                InitialSgpr::ScratchBuffer => known.set(first, &entry::SCRATCH_DESCRIPTOR),
                InitialSgpr::ScratchWaveOffset => known.set(first, &[0]),
                _ => {}
            }
        }
        known
    }

    fn set(&mut self, first: u8, words: &[u32]) {
        self.words
            .extend((first..).map(|code| ScalarLocation::Register(NativeReg::Scalar(code))).zip(words.iter().copied()));
    }

    pub fn word(&self, operand: &Operand, index: u8) -> Option<u32> {
        match operand.constant() {
            Some(constant) => Some(constant.unbounded_shr(32 * u32::from(index)) as u32),
            None => self
                .words
                .get(&ScalarLocation::Register(NativeReg::Scalar(scalar_code(operand.value)? + index)))
                .copied(),
        }
    }

    pub fn pair(&self, operand: &Operand) -> Option<u64> {
        Some(u64::from(self.word(operand, 1)?) << 32 | u64::from(self.word(operand, 0)?))
    }

    pub fn mode(&self) -> Attempt<u32> {
        self.mode.ok_or("runs in a floating-point mode that is not known beforehand")
    }

    pub fn pass(&mut self, setting: Setting, instruction: &Instruction) {
        self.change_mode(instruction);
        let (mut results, mut lane) = (self.results(setting, instruction), None);
        if let (Opcode::Vector(VectorOp::WriteLane), [word, index]) = (instruction.opcode, &instruction.sources[..])
            && let (Value::Vgpr(register), Some(index)) = (instruction.results[0].value, self.word(index, 0))
        {
            lane = Some((ScalarLocation::Lane(register, index % setting.lanes()), self.word(word, 0)));
        }
        for written in native::writes(instruction, setting.lanes()) {
            self.words.remove(&ScalarLocation::Register(written));
            if let (NativeReg::Vector(register), None) = (written, lane) {
                self.words.retain(|storage, _| !matches!(storage, ScalarLocation::Lane(of, _) if *of == register));
            }
        }
        match instruction.opcode {
            Opcode::Control(ControlOp::Call) => {
                CLOBBERED
                    .skip(descriptor_words(setting))
                    .for_each(|code| _ = self.words.remove(&ScalarLocation::Register(NativeReg::Scalar(code))));
                self.words.retain(|storage, _| !matches!(storage, ScalarLocation::Register(NativeReg::Condition)));
            }
            Opcode::Scalar(ScalarOp::MoveRelative(_)) => self.forget_arrays(setting),
            _ => {}
        }
        results.extend(lane);
        for (storage, word) in results {
            match word {
                Some(word) => self.words.insert(storage, word),
                None => self.words.remove(&storage),
            };
        }
    }

    /// A register with a number from M0 may be any but those of the scratch descriptor.
    fn forget_arrays(&mut self, setting: Setting) {
        let first = descriptor_words(setting) as u8;
        self.words.retain(
            |storage, _| !matches!(storage, ScalarLocation::Register(NativeReg::Scalar(code)) if *code >= first),
        );
    }

    fn results(&self, setting: Setting, instruction: &Instruction) -> Vec<(ScalarLocation, Option<u32>)> {
        let Some((result, first)) =
            instruction.results.first().and_then(|result| Some((result, scalar_code(result.value)?)))
        else {
            return Vec::new();
        };
        let (sources, carry) = (&instruction.sources, ScalarLocation::Register(NativeReg::Condition));
        let storage = |index: u8| ScalarLocation::Register(NativeReg::Scalar(first + index));
        match instruction.opcode {
            Opcode::Scalar(ScalarOp::Move) => {
                (0..result.words).map(|index| (storage(index), self.word(&sources[0], index))).collect()
            }
            Opcode::Control(ControlOp::GetPc) => {
                let next = setting.base.wrapping_add(instruction.next_address());
                vec![(storage(0), Some(next as u32)), (storage(1), Some((next >> 32) as u32))]
            }
            Opcode::Scalar(op @ (ScalarOp::Add | ScalarOp::AddCarry)) if result.ty == Type::U32 => {
                let carry_in = if op == ScalarOp::Add { Some(0) } else { self.words.get(&carry).copied() };
                let terms = [self.word(&sources[0], 0), self.word(&sources[1], 0), carry_in];
                let sum: Option<u64> = terms.into_iter().map(|term| term.map(u64::from)).sum();
                vec![(storage(0), sum.map(|sum| sum as u32)), (carry, sum.map(|sum| (sum >> 32) as u32))]
            }
            Opcode::Vector(VectorOp::ReadLane) => {
                let (Value::Vgpr(register), Some(lane)) = (sources[0].value, self.word(&sources[1], 0)) else {
                    return Vec::new();
                };
                vec![(storage(0), self.words.get(&ScalarLocation::Lane(register, lane % setting.lanes())).copied())]
            }
            _ => Vec::new(),
        }
    }

    fn change_mode(&mut self, instruction: &Instruction) {
        let Opcode::Control(op) = instruction.opcode else { return };
        let last = instruction.sources.last().and_then(|source| self.word(source, 0));
        let (offset, bits) = match (op, instruction.results.first().map(|result| result.value)) {
            (ControlOp::SetRounding, _) => (0, 4),
            (ControlOp::SetSubnormals, _) => (4, 4),
            (
                ControlOp::SetField,
                Some(Value::Field(HardwareField { register: HardwareField::MODE, offset, bits })),
            ) => (offset, bits),
            (ControlOp::IndexingOn | ControlOp::SetIndexingMode, _) => {
                return self.indexing = last.map(|operands| operands as u8 & 15);
            }
            (ControlOp::IndexingOff, _) => return self.indexing = Some(0),
            _ => return,
        };
        let field = (((1u64 << bits) - 1) << offset) as u32;
        self.mode = self.mode.zip(last).map(|(mode, value)| mode & !field | value << offset & field);
    }
}
