//! Where an instruction's accesses go.

use softwarp_ir::{Access, Caching, IntOp, IntType, MaskOp, Order, Relation, Source, Space, Word, window};

use super::emit::{Mask, imm};
use super::entry::ADD_LANE;
use super::function::Lowering;
use super::{Attempt, UNSUPPORTED};
use crate::isa::{BufferAccess, CacheBits, Encoding, Fields, FlatAccess, LdsOffset, MemoryOp, Operand, ScalarAccess};

#[derive(Clone, Copy)]
pub struct Addressing {
    pub address: Source,
    /// Its `bytes` is still 0.
    pub access: Access,
    /// `None` for the scalar unit, which ignores EXEC.
    pub lanes: Option<Mask>,
    /// Present for a buffer. A lane that is out of its bounds reads 0 and writes nothing.
    pub bounds: Option<BufferBounds>,
}

#[derive(Clone, Copy)]
pub struct BufferBounds {
    offset: Source,
    index: Option<Source>,
    records: Source,
}

impl Lowering<'_> {
    pub fn addressing(&mut self, op: MemoryOp) -> Attempt<Addressing> {
        let reads = matches!(op, MemoryOp::Load | MemoryOp::LoadHalf(_));
        let (space, address, offset, cache, bounds) = match self.instruction.fields {
            Fields::ScalarMemory(access) => {
                (Space::Generic, self.scalar_address(access)?, access.offset.unwrap_or(0), access.cache, None)
            }
            Fields::Lds(access) if !access.gds => {
                let offset = if let LdsOffset::Bytes(offset) = access.offset { offset.into() } else { 0 };
                (Space::Shared, self.or_zero(access.address)?, offset, CacheBits::default(), None)
            }
            Fields::Flat(access) => {
                let space = match self.instruction.encoding {
                    Encoding::Scratch => Space::Local,
                    // Arguments and the dispatch packet have a window, and code reads them as it does global memory.
                    Encoding::Global if !reads => Space::Global,
                    _ => Space::Generic,
                };
                (space, self.flat_address(access)?, access.offset, access.cache, None)
            }
            Fields::Buffer(access) => {
                let (space, address, bounds) = self.buffer_address(access)?;
                (space, address, access.offset.into(), access.cache, bounds)
            }
            _ => return Err(UNSUPPORTED),
        };
        let atomic = matches!(op, MemoryOp::Atomic(_) | MemoryOp::ExchangePair);
        let coherent = reads && (cache.glc || cache.scc) && space != Space::Local;
        let access = Access {
            offset: offset.into(),
            order: if atomic || coherent { Order::Relaxed } else { Order::Weak },
            caching: if cache.slc && !atomic { Caching::Streaming } else { Caching::Default },
            unaligned: !atomic,
            ..Access::plain(space, 0)
        };
        let lanes = (self.instruction.encoding != Encoding::Smem).then_some(self.enabled);
        Ok(Addressing { address: self.keep(address), access, lanes, bounds })
    }

    fn or_zero(&mut self, operand: Option<Operand>) -> Attempt<Source> {
        operand.map_or(Ok(imm(0)), |operand| self.raw(&operand))
    }

    /// Adds an unsigned word to a word or a pair.
    fn displace(&mut self, base: Source, by: Source) -> Source {
        self.bits(IntOp::Add, base, Source { lo: by.lo, hi: base.hi.map(|_| Word::Imm(0)) })
    }

    fn scalar_address(&mut self, access: ScalarAccess) -> Attempt<Source> {
        let base = self.raw(&access.base.ok_or(UNSUPPORTED)?)?;
        let offset = self.or_zero(access.register_offset)?;
        Ok(self.displace(base, offset))
    }

    fn flat_address(&mut self, FlatAccess { scalar, vector, .. }: FlatAccess) -> Attempt<Source> {
        let (base, offset) = (self.or_zero(scalar.or(vector))?, self.or_zero(scalar.and(vector))?);
        Ok(self.displace(base, offset))
    }

    fn buffer_address(&mut self, access: BufferAccess) -> Attempt<(Space, Source, Option<BufferBounds>)> {
        let resource = access.resource.ok_or(UNSUPPORTED)?;
        let mut descriptor = [imm(0); 4];
        for (word, index) in descriptor.iter_mut().zip(0..) {
            *word = self.known.word(&resource, index).map_or(self.word_of(&resource, index)?, Word::Imm).into();
        }
        let (offset, shared) = (self.or_zero(access.vector_offset)?, self.or_zero(access.scalar_offset)?);
        // In scratch, the base and the scalar offset count the bytes of the whole wave.
        let (of_wave, shift) = (self.bits(IntOp::Add, shared, descriptor[0]), self.lanes.ilog2());
        let of_lane = self.word(IntOp::Shr, of_wave, shift);
        let local = self.bits(IntOp::Add, offset, of_lane);
        let scratch = self.word(IntOp::And, descriptor[3], ADD_LANE);
        if scratch == imm(ADD_LANE) {
            return if access.index.is_none() { Ok((Space::Local, local, None)) } else { Err(UNSUPPORTED) };
        }
        let (high, stride) = (self.field(descriptor[1], 0, 16, false), self.field(descriptor[1], 16, 14, false));
        let (base, index) =
            (self.displace(Source::pair(descriptor[0].lo, high.lo), shared), self.or_zero(access.index)?);
        let record = self.int(IntOp::MadWide, IntType::U32, &[index, stride, base]);
        let (global, scratch) = (self.displace(record, offset), self.is(scratch, Relation::NE, 0));
        let address = self.select(scratch, Source::pair(local.lo, Word::Imm(window::LOCAL)), global);
        let (offset, index) =
            (self.word(IntOp::Add, offset, access.offset.into()), access.index.map(|_| self.keep(index)));
        let mut records = descriptor[2];
        // RDNA 3 counts the scalar offset in its check of a raw buffer.
        if self.setting.processor().is_rdna3() && index.is_none() && shared != imm(0) {
            let least = self.bits(IntOp::Max, records, shared);
            records = self.bits(IntOp::Sub, least, shared);
        }
        Ok((Space::Generic, address, Some(BufferBounds { offset, index, records })))
    }

    /// The enabled lanes for which `bytes` at `start` are within bounds.
    pub fn lanes_at(&mut self, at: Addressing, start: u32, bytes: u32) -> Option<Mask> {
        let (lanes, Some(BufferBounds { offset, index, records })) = (at.lanes?, at.bounds) else {
            return at.lanes;
        };
        let inside = match index {
            Some(index) => self.compare(Relation::LT, IntType::U32, index, records),
            None => {
                let end = self.displace(Source::imm64((start + bytes).into()), offset);
                self.compare(Relation::LE, IntType::U64, end, Source::pair(records.lo, Word::Imm(0)))
            }
        };
        Some(self.masks(MaskOp::And, lanes, inside))
    }
}
