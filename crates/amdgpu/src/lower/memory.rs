//! Loads, stores and atomics, in every kind of memory.

use softwarp_ir::{self as ir, Access, Dest, IntOp, Op, Order, RegClass, Scope, Source, Space, Special, Word};

use super::address::Addressing;
use super::emit::imm;
use super::function::Lowering;
use super::operands::{int_type, is_signed, narrow_bits};
use super::registers::{self, M0};
use super::{Attempt, UNSUPPORTED};
use crate::isa::{AtomicOp, Cache, Fields, Half, LdsAccess, LdsOffset, MemoryOp, Operand, Type, WaveSyncOp};

/// `s_memrealtime` counts at 100 MHz.
const NANOSECONDS_PER_TICK: u64 = 10;

/// The first word and the bytes of each access that moves an operand.
fn pieces(operand: &Operand, at: Addressing) -> Vec<(u8, u8)> {
    if let Some(bits) = narrow_bits(operand.ty) {
        return vec![(0, bits as u8 / 8)];
    }
    // A buffer checks its bounds for each word.
    let (most, mut pieces, mut first) = (if at.bounds.is_some() { 1 } else { 4 }, Vec::new(), 0);
    while first < operand.words {
        let words = 1 << (operand.words - first).min(most).ilog2();
        pieces.push((first, 4 * words));
        first += words;
    }
    pieces
}

fn moved(at: Addressing, by: u32) -> Addressing {
    Addressing { access: Access { offset: at.access.offset + i64::from(by), ..at.access }, ..at }
}

impl Lowering<'_> {
    pub fn memory(&mut self, op: MemoryOp) -> Attempt {
        let (results, sources) = (&self.instruction.results, &self.instruction.sources);
        match (op, &self.instruction.fields) {
            (MemoryOp::Invalidate(_) | MemoryOp::WriteBack(Cache::L2), fields) => {
                // RDNA invalidates its L0 even for a work-group's fence. Only a wider fence invalidates its L1.
                let is_narrow = match fields {
                    Fields::Buffer(access) if self.setting.processor().is_cdna3() => !access.cache.scc,
                    _ => op == MemoryOp::Invalidate(Cache::Vector) && self.setting.is_rdna(),
                };
                if !is_narrow {
                    self.push(Op::Fence(Order::Sequential, Scope::System), &[], &[]);
                }
                Ok(())
            }
            (MemoryOp::Nop | MemoryOp::ProbeTranslation | MemoryOp::WriteBack(_), _) => Ok(()),
            (MemoryOp::ReadClock, _) => {
                let cycles = self.special(Special::Clock);
                self.write_words(&results[0], 0, cycles)
            }
            (MemoryOp::ReadRealTime, _) => self.read_real_time(),
            (MemoryOp::PushToLane | MemoryOp::PullFromLane | MemoryOp::Swizzle, Fields::Lds(access)) => {
                let address = access.address.map_or(Ok(imm(0)), |address| self.raw(&address))?;
                self.through_lds(op, address, access.offset)
            }
            (
                MemoryOp::LoadPair | MemoryOp::StorePair,
                Fields::Lds(LdsAccess { offset: LdsOffset::Pair(offsets), .. }),
            ) => {
                let at = self.addressing(op)?;
                results.iter().zip(offsets).try_for_each(|(result, offset)| self.load(moved(at, *offset), result))?;
                sources.iter().zip(offsets).try_for_each(|(source, offset)| self.store(moved(at, *offset), source, 0))
            }
            (
                MemoryOp::WaveSync(WaveSyncOp::Barrier),
                Fields::Lds(LdsAccess { offset: LdsOffset::Bytes(offset), .. }),
            ) => self.grid_barrier(*offset),
            (MemoryOp::LoadFormatted(count), Fields::Buffer(access)) => self.load_texel(count, access),
            (MemoryOp::Load, _) if results.is_empty() => self.addressing(op).and_then(|at| self.load_to_lds(at)),
            (MemoryOp::Load, _) => self.addressing(op).and_then(|at| self.load(at, &results[0])),
            (_, Fields::ScalarMemory(_)) => Err(UNSUPPORTED),
            (MemoryOp::LoadHalf(half), _) => {
                let (at, old, loaded) = (self.addressing(op)?, self.raw(&results[0])?, self.fresh(RegClass::Vector));
                self.load_piece(at, pieces(&results[0], at)[0], results[0].ty, &[loaded.into()]);
                let merged = self.insert(old, loaded.into(), 16 * u32::from(half == Half::High), 16);
                self.write_words(&results[0], 0, merged)
            }
            (MemoryOp::Store, _) => self.addressing(op).and_then(|at| self.store(at, &sources[0], 0)),
            (MemoryOp::StoreHigh, _) => self.addressing(op).and_then(|at| self.store(at, &sources[0], 16)),
            (MemoryOp::Atomic(atomic), _) => self.addressing(op).and_then(|at| self.atomic(at, atomic)),
            _ => Err(UNSUPPORTED),
        }
    }

    pub fn read_real_time(&mut self) -> Attempt {
        let (result, nanoseconds) = (&self.instruction.results[0], self.special(Special::Timer));
        let ticks = self.bits(IntOp::Div, nanoseconds, Source::imm64(NANOSECONDS_PER_TICK));
        self.write_words(result, 0, if result.words == 2 { ticks } else { ticks.lo.into() })
    }

    /// Each lane's value becomes a word of LDS, from M0 plus the instruction's offset on.
    fn load_to_lds(&mut self, at: Addressing) -> Attempt {
        let (ty, loaded) = (self.instruction.loaded_type().ok_or(UNSUPPORTED)?, self.fresh(RegClass::Vector));
        self.load_piece(at, (0, narrow_bits(ty).map_or(4, |bits| bits as u8 / 8)), ty, &[loaded.into()]);
        let (lane, first) = (self.special(Special::LaneId), self.field(registers::scalar(M0).into(), 0, 16, false));
        let address = self.int(IntOp::MadLow, ir::IntType::U32, &[lane, imm(4), first]);
        let access = Access { offset: at.access.offset, ..Access::plain(Space::Shared, 0) };
        self.access(Addressing { address, access, bounds: None, ..at }, (0, 4), Op::Store, &[], &[loaded.into()]);
        Ok(())
    }

    fn access(
        &mut self,
        at: Addressing,
        (first, bytes): (u8, u8),
        op: impl Fn(Access) -> Op,
        dests: &[Dest],
        data: &[Source],
    ) {
        let start = 4 * u32::from(first);
        let guard = self.lanes_at(at, start, bytes.into()).map(|lanes| self.condition(lanes));
        if at.bounds.is_some() {
            dests.iter().flat_map(|dest| dest.words()).for_each(|reg| _ = self.copy(reg, Word::Imm(0)));
        }
        let sources: Vec<Source> = [at.address].into_iter().chain(data.iter().copied()).collect();
        self.push(op(Access { bytes, ..moved(at, start).access }), dests, &sources).guard = guard;
    }

    fn load_piece(&mut self, at: Addressing, piece: (u8, u8), ty: Type, dests: &[Dest]) {
        self.access(at, piece, |access| Op::Load { access, signed: is_signed(ty) }, dests, &[]);
    }

    fn load(&mut self, at: Addressing, result: &Operand) -> Attempt {
        for piece @ (first, bytes) in pieces(result, at) {
            let words = first..first + bytes.div_ceil(4);
            let dests: Vec<Dest> = words.clone().map(|_| self.fresh(RegClass::Vector).into()).collect();
            self.load_piece(at, piece, result.ty, &dests);
            words.zip(dests).try_for_each(|(word, dest)| self.write_words(result, word, dest.into()))?;
        }
        Ok(())
    }

    fn store(&mut self, at: Addressing, source: &Operand, shift: u32) -> Attempt {
        for piece @ (first, bytes) in pieces(source, at) {
            let mut data = Vec::new();
            for index in first..first + bytes.div_ceil(4) {
                let word = self.word_of(source, index)?.into();
                data.push(self.field(word, shift, 32 - shift, false));
            }
            self.access(at, piece, Op::Store, &[], &data);
        }
        Ok(())
    }

    fn atomic(&mut self, at: Addressing, op: AtomicOp) -> Attempt {
        let sources = &self.instruction.sources;
        let mut data = sources.iter().map(|source| self.raw(source)).collect::<Attempt<Vec<_>>>()?;
        let (ty, words) = (sources[0].ty, sources[0].words);
        let kind = match ty {
            Type::F16x2 => ir::Type::Float(ir::FloatType::F16x2),
            Type::Bf16x2 => ir::Type::Float(ir::FloatType::Bf16x2),
            _ if ty.is_float() => ir::Type::Float(self.float_type(ty)?.0),
            _ => ir::Type::Int(int_type(ty)),
        };
        let op = match op {
            AtomicOp::Exchange => ir::AtomicOp::Exchange,
            AtomicOp::CompareSwap | AtomicOp::CompareStore if !ty.is_float() => {
                data.rotate_left(usize::from(op == AtomicOp::CompareSwap));
                ir::AtomicOp::CompareSwap
            }
            AtomicOp::Add => ir::AtomicOp::Add(kind),
            AtomicOp::Sub => {
                data[0] = self.int(IntOp::Neg, int_type(ty), &data);
                ir::AtomicOp::Add(kind)
            }
            AtomicOp::Increment => ir::AtomicOp::Increment,
            AtomicOp::Decrement => ir::AtomicOp::Decrement,
            AtomicOp::Min => ir::AtomicOp::Min(kind),
            AtomicOp::Max => ir::AtomicOp::Max(kind),
            AtomicOp::And => ir::AtomicOp::And,
            AtomicOp::Or => ir::AtomicOp::Or,
            AtomicOp::Xor => ir::AtomicOp::Xor,
            _ => return Err(UNSUPPORTED),
        };
        let result = self.instruction.results.first();
        let old = result.map(|_| self.fresh_words(words == 2));
        self.access(at, (0, 4 * words), |access| Op::Atomic(access, op), old.as_slice(), &data);
        result.zip(old).map_or(Ok(()), |(result, old)| self.write_words(result, 0, old.into()))
    }
}
