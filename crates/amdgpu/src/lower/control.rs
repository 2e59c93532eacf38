//! The control of a wave, and its hardware registers.

use softwarp_ir::{BarrierOp, FunctionId, IntOp, Op, Service, Source, Special, window};

use super::emit::{Mask, imm};
use super::function::Lowering;
use super::registers::{self, EXEC, M0, SCC, VCC};
use super::{Attempt, UNSUPPORTED};
use crate::code_object::ArgumentKind;
use crate::isa::{Condition, ControlOp, HardwareField, Value};

/// The message that interrupts the host.
const INTERRUPT: u64 = 1;
/// The register that says where a wave runs.
const HARDWARE_ID: u8 = 4;
const RDNA_HARDWARE_ID: u8 = 23;
/// RDNA 3's messages that give up a wave's vector registers just before it ends, and that ask for the time.
const FREE_VGPRS: u64 = 3;
const REAL_TIME: u64 = 131;
/// The bits of MODE that arithmetic obeys.
const ARITHMETIC_MODE_BITS: u8 = 10;

impl Lowering<'_> {
    pub fn branch_condition(&mut self, condition: Condition) -> Attempt<Mask> {
        let (tested, negated) = match condition {
            Condition::Always => (true.into(), false),
            Condition::SccSet | Condition::SccClear => (SCC.into(), condition == Condition::SccClear),
            Condition::VccNotZero | Condition::VccZero => {
                (self.any(registers::mask(VCC).into()), condition == Condition::VccZero)
            }
            Condition::ExecNotZero | Condition::ExecZero => {
                (self.any(registers::mask(EXEC).into()), condition == Condition::ExecZero)
            }
            // No debugger is attached.
            Condition::DebugSystem | Condition::DebugUser | Condition::DebugEither | Condition::DebugBoth => {
                (false.into(), false)
            }
        };
        Ok(if negated { self.invert(tested) } else { tested })
    }

    /// Without a `callee` the call is indirect, to the address in the instruction's source.
    pub fn call(&mut self, callee: Option<FunctionId>) -> Attempt {
        let target = callee.is_none().then(|| self.raw(&self.instruction.sources[0])).transpose()?;
        let target = target.map(|target| self.keep(target));
        self.give_next_address()?;
        self.push(callee.map_or(Op::CallIndirect, Op::Call), &[], target.as_slice());
        self.forget();
        Ok(())
    }

    fn give_next_address(&mut self) -> Attempt {
        let next = Source::imm64(self.setting.base.wrapping_add(self.instruction.next_address()));
        self.instruction.results.iter().try_for_each(|result| self.write_words(result, 0, next))
    }

    /// [`super::known`] has already tracked changes of mode, and waits matter only to timing.
    pub fn control(&mut self, op: ControlOp) -> Attempt {
        use ControlOp::*;
        let (results, sources) = (&self.instruction.results, &self.instruction.sources);
        let has_buffer = self.setting.kernel.takes(&ArgumentKind::HostcallBuffer);
        match op {
            GetPc => self.give_next_address()?,
            Barrier => _ = self.push(Op::Barrier(BarrierOp::Sync), &[], &[imm(0), imm(0)]),
            SendMessage if sources[0].constant() == Some(INTERRUPT) && has_buffer => {
                self.push(Op::Service(Service::HostCall), &[], &[]);
            }
            SendMessage if sources[0].constant() == Some(FREE_VGPRS) && self.setting.processor().is_rdna3() => {}
            Ask if sources[0].constant() == Some(REAL_TIME) => self.read_real_time()?,
            GetField => {
                let Value::Field(field) = sources[0].value else { return Err(UNSUPPORTED) };
                let register = self.hardware_register(field)?;
                let length = u32::from(field.bits.min(32 - field.offset));
                let value = self.field(register, field.offset.into(), length, false);
                self.write_words(&results[0], 0, value)?;
            }
            SetField => match results[0].value {
                Value::Field(HardwareField { register: HardwareField::MODE, offset, bits })
                    if offset + bits <= ARITHMETIC_MODE_BITS => {}
                Value::Field(HardwareField {
                    register: HardwareField::FLAT_SCRATCH_LOW | HardwareField::FLAT_SCRATCH_HIGH,
                    ..
                }) => {}
                _ => return Err(UNSUPPORTED),
            },
            IndexingOn | SetIndex => {
                let index = self.raw(&sources[0])?;
                let m0 = self.insert(registers::scalar(M0).into(), index, 0, 8);
                self.set_word(M0, m0.lo);
            }
            IndexingOff | SetIndexingMode | SetRounding | SetSubnormals => {}
            Nop | Wait | WaitFor(_) | WaitForDependences | WaitIdle | Delay | Sleep | Wake | SetPriority | Trap => {}
            InvalidateInstructions
            | Prefetch
            | Clause
            | Version
            | RaisePerformanceLevel
            | LowerPerformanceLevel
            | Trace => {}
            _ => return Err(UNSUPPORTED),
        }
        Ok(())
    }

    fn hardware_register(&mut self, field: HardwareField) -> Attempt<Source> {
        Ok(match field.register {
            HardwareField::MODE => imm(self.known.mode()?),
            HardwareField::MEMORY_BASES => imm(window::SHARED | window::LOCAL >> 16),
            HardwareField::FLAT_SCRATCH_LOW | HardwareField::FLAT_SCRATCH_HIGH => imm(0),
            HardwareField::SHADER_CYCLES => {
                let clock = self.special(Special::Clock);
                self.field(clock.lo.into(), 0, 20, false)
            }
            // Sixteen compute units to a shader engine, as `__smid` puts them together.
            HARDWARE_ID => {
                let unit = self.special(Special::SmId);
                let (within, engine) = (self.insert(imm(0), unit, 8, 4), self.word(IntOp::Shr, unit, 4));
                self.insert(within, engine, 13, 3)
            }
            RDNA_HARDWARE_ID if self.setting.is_rdna() => {
                let unit = self.special(Special::SmId);
                let (within, engine) = (self.insert(imm(0), unit, 10, 4), self.word(IntOp::Shr, unit, 4));
                self.insert(within, engine, 18, 3)
            }
            _ => return Err("reads a hardware register that softwarp does not have"),
        })
    }
}
