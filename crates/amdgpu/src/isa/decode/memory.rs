//! SMEM, DS, FLAT, GLOBAL, SCRATCH and MUBUF.

use super::reader::{Reader, accumulate, lanes, require};
use super::{Decoded, Problem, Result};
use crate::Processor;
use crate::isa::tables::{Row, traits::*};
use crate::isa::{
    BufferAccess, CacheBits, Encoding, Fields, FlatAccess, LdsAccess, LdsOffset, MemoryOp, Opcode, Operand, Operands,
    ScalarAccess, Swizzle, Type, Value,
};

/// In GCN's field for a scalar address: there is none.
const OFF: u32 = 0x7f;

fn is_atomic(row: &Row) -> bool {
    matches!(row.opcode, Opcode::Memory(MemoryOp::Atomic(_)))
}

fn result_types(row: &Row, cache: CacheBits, lds: bool) -> &'static [Type] {
    if lds || is_atomic(row) && !cache.glc { &[] } else { row.results }
}

impl Reader<'_> {
    pub(super) fn scalar_memory(&mut self) -> Result<Decoded> {
        let row = self.row_at(Encoding::Smem, 18, 8)?;
        self.extend()?;
        let mut access = ScalarAccess { base: None, register_offset: None, offset: None, cache: CacheBits::default() };
        let probe = row.opcode == Opcode::Memory(MemoryOp::ProbeTranslation);
        if !row.has(NO_ADDRESS) {
            let base = 2 * self.field(0, 6);
            access.base = Some(self.sgpr(base, if row.has(BUFFER) { Type::B128 } else { Type::U64 })?);
            self.scalar_offsets(row, &mut access)?;
            if !probe && row.results.len() + row.sources.len() > 0 {
                access.cache = {
                    let [glc, dlc] = if self.rdna3 { [14, 13] } else { [16, 14] };
                    CacheBits { glc: self.flag(glc), dlc: self.rdna && self.flag(dlc), ..access.cache }
                };
            }
        }
        let results = self.scalar_data(result_types(row, access.cache, false))?;
        let sources = if probe {
            [Operand::new(Value::Integer(self.field(6, 7) as i32), Type::U8, 1)].into_iter().collect()
        } else {
            self.scalar_data(row.sources)?
        };
        Ok(Decoded { row, results, sources, fields: Fields::ScalarMemory(access) })
    }

    fn scalar_offsets(&mut self, row: &Row, access: &mut ScalarAccess) -> Result<()> {
        let (has_immediate, register) = if self.rdna {
            (true, Some(self.field(57, 7)).filter(|&code| code != self.null()))
        } else {
            let (has_immediate, in_own_field) = (self.flag(17), self.flag(14));
            (
                has_immediate,
                if in_own_field { Some(self.field(57, 7)) } else { (!has_immediate).then(|| self.field(32, 7)) },
            )
        };
        access.register_offset = register.map(|code| self.sgpr(code, Type::U32)).transpose()?;
        if has_immediate {
            access.offset = Some(if row.has(BUFFER) { self.field(32, 20) as i32 } else { self.signed_field(32, 21) });
        }
        Ok(())
    }

    fn scalar_data(&mut self, types: &[Type]) -> Result<Operands> {
        let mut operands = Operands::new();
        for (index, &ty) in (0..).zip(types) {
            let code = self.field(6, 7);
            if index == 1 {
                // The two values of a compare-and-swap are aligned as one.
                let pair = self.sgpr(code, if ty.words() == 1 { Type::B64 } else { Type::B128 })?;
                if code == self.null() {
                    operands.push(Operand { ty, words: 1, ..pair });
                    break;
                }
            }
            operands.push(self.sgpr(code + index * u32::from(ty.words()), ty)?);
        }
        Ok(operands)
    }

    pub(super) fn data_share(&mut self) -> Result<Decoded> {
        use MemoryOp::*;
        let shift = u32::from(self.rdna);
        let row = self.row_at(Encoding::Ds, 17 + shift, 8)?;
        self.extend()?;
        let is = |ops: &[MemoryOp]| ops.iter().any(|&op| row.opcode == Opcode::Memory(op));

        let gds = !is(&[Nop, PushToLane, PullFromLane]) && self.flag(16 + shift);
        require(if self.cdna { gds == row.has(GDS_ONLY) } else { gds || !row.has(GDS_ONLY) }, "address space")?;
        let offset = if is(&[LoadPair, StorePair, ExchangePair]) {
            let element = row.results.first().unwrap_or_else(|| &row.sources[0]);
            let step = 4 * u32::from(element.words()) * if row.has(STRIDE_64) { 64 } else { 1 };
            LdsOffset::Pair([self.field(0, 8) * step, self.field(8, 8) * step])
        } else if is(&[Swizzle]) {
            LdsOffset::Swizzle(swizzle(self.field(0, 16)))
        } else {
            LdsOffset::Bytes(if is(&[Nop]) { 0 } else { self.field(0, 16) as u16 })
        };
        let address = (!row.has(NO_ADDRESS)).then(|| self.vgpr_at(32, Type::U32)).transpose()?;
        let results = self.vgprs_at(56, row.results)?;
        let fields: &[u32] = match row.opcode {
            Opcode::Memory(Swizzle | WaveSync(_)) => &[32],
            _ => &[40, 48],
        };
        let sources = fields.iter().zip(row.sources).map(|(&field, &ty)| self.vgpr_at(field, ty));
        let sources = sources.collect::<Result<_>>()?;
        let decoded = Decoded { row, results, sources, fields: Fields::Lds(LdsAccess { address, offset, gds }) };
        // A swizzle's source is in the field for an address, which the bit leaves alone.
        let kept = decoded.sources.clone();
        let moved = self.in_either_file(25, decoded);
        Ok(if is(&[Swizzle]) { Decoded { sources: kept, ..moved } } else { moved })
    }

    pub(super) fn flat(&mut self, encoding: Encoding) -> Result<Decoded> {
        // The segment, which has chosen the encoding.
        self.field(if self.rdna3 { 16 } else { 14 }, 2);
        let code = self.field(18, 7);
        let row = self.row(Encoding::Flat, code)?;
        let is_missing = match encoding {
            Encoding::Global => false,
            Encoding::Scratch => row.has(GLOBAL_ONLY) || is_atomic(row),
            _ if self.processor == Processor::Gfx90a && matches!(row.sources, [Type::F32 | Type::F16x2]) => true,
            _ => row.has(GLOBAL_ONLY | ALWAYS_TO_LDS),
        };
        if is_missing {
            return Err(Problem::UnknownOpcode(code));
        }
        self.extend()?;

        let width = if self.rdna && !self.rdna3 { 12 } else { 13 };
        let offset =
            if encoding == Encoding::Flat { self.field(0, width - 1) as i32 } else { self.signed_field(0, width) };
        let cache = self.cache_bits(if self.rdna3 { [14, 15, 13] } else { [16, 17, if self.cdna { 25 } else { 12 }] });
        require(cache.glc || self.rdna3 || !(is_atomic(row) && row.has(GLOBAL_ONLY)), "modifier")?;
        let is_architected = self.processor.has_architected_scratch();
        let lds =
            row.has(ALWAYS_TO_LDS) || row.has(TO_LDS) && encoding != Encoding::Flat && !is_architected && self.flag(13);

        let code = self.field(48, 7);
        let absent = code
            == if self.rdna {
                self.null()
            } else if encoding == Encoding::Flat {
                0
            } else {
                OFF
            };
        let (scalar, vector) = match (encoding, absent) {
            (Encoding::Scratch, _) if is_architected => {
                ((!absent).then_some(Type::U32), self.flag(if self.rdna3 { 55 } else { 13 }).then_some(Type::U32))
            }
            (Encoding::Scratch, true) => (None, Some(Type::U32)),
            (Encoding::Scratch, false) if code == OFF && self.processor == Processor::Gfx1030 => (None, None),
            (Encoding::Scratch, false) => (Some(Type::U32), None),
            (Encoding::Global, false) => (Some(Type::U64), Some(Type::U32)),
            (_, true) => (None, Some(Type::U64)),
            (_, false) => return Err(Problem::Invalid("scalar address")),
        };
        let by_lane = matches!(row.opcode, Opcode::Memory(MemoryOp::LoadByLane | MemoryOp::StoreByLane));
        let scalar = scalar.map(|ty| self.sgpr(code, ty)).transpose()?;
        let vector = vector.filter(|_| !by_lane).map(|ty| self.vgpr_at(32, ty)).transpose()?;

        let (results, sources) = (self.vgprs_at(56, result_types(row, cache, lds))?, self.vgprs_at(40, row.sources)?);
        let fields = Fields::Flat(FlatAccess { vector, scalar, offset, cache, lds });
        Ok(self.in_either_file(55, Decoded { row, results, sources, fields }))
    }

    /// The last is RDNA's `dlc`, or CDNA's `scc`.
    pub(super) fn cache_bits(&mut self, [glc, slc, last]: [u32; 3]) -> CacheBits {
        let (dlc, scc) = (self.rdna && self.flag(last), self.cdna && self.flag(last));
        CacheBits { glc: self.flag(glc), slc: self.flag(slc), dlc, scc }
    }

    /// On CDNA a bit puts all the data in accumulation registers.
    pub(super) fn in_either_file(&mut self, bit: u32, mut decoded: Decoded) -> Decoded {
        if self.cdna && decoded.results.len() + decoded.sources.len() > 0 && self.flag(bit) {
            decoded.results.iter_mut().chain(&mut decoded.sources).for_each(accumulate);
        }
        decoded
    }

    pub(super) fn buffer(&mut self) -> Result<Decoded> {
        let row = self.row_at(Encoding::Mubuf, 18, 7 + u32::from(self.rdna))?;
        self.extend()?;
        let mut access = BufferAccess::default();
        if !row.has(NO_ADDRESS) {
            let resource = 4 * self.field(48, 5);
            access.resource = Some(self.sgpr(resource, Type::B128)?);
            access.scalar_offset = Some(self.source_at(56, 8, Type::U32)?);
            access.offset = self.field(0, 12) as u16;
            access.cache =
                self.cache_bits(if self.rdna3 { [14, 12, 13] } else { [14, if self.rdna { 54 } else { 17 }, 15] });
            require(self.rdna3 || !(is_atomic(row) && access.cache.dlc), "modifier")?;
            if !self.cdna && self.flag(if self.rdna3 { 53 } else { 55 }) {
                return Err(Problem::Unsupported("tfe"));
            }
            if row.opcode == Opcode::Memory(MemoryOp::StoreFromLds) {
                access.lds = self.flag(16);
                require(access.lds, "modifier")?;
            } else {
                access.lds = row.has(TO_LDS) && !self.rdna3 && self.flag(16);
                let [indexed, offset] = if self.rdna3 { [55, 54] } else { [13, 12] }.map(|bit| self.flag(bit));
                let parts = self.vgprs_at(32, &[Type::U32; 2][..usize::from(indexed) + usize::from(offset)])?;
                access.index = parts.first().copied().filter(|_| indexed);
                access.vector_offset = parts.last().copied().filter(|_| offset);
            }
        } else if self.cdna {
            // LLVM 15 sets them on CDNA 2 as well, where they mean nothing.
            let [glc, scc] = [14, 15].map(|bit| self.flag(bit) && self.processor.is_cdna3());
            access.cache = CacheBits { glc, scc, ..access.cache };
        }
        let results = self.vgprs_at(40, result_types(row, access.cache, access.lds))?;
        let sources = self.vgprs_at(40, row.sources)?;
        Ok(self.in_either_file(55, Decoded { row, results, sources, fields: Fields::Buffer(access) }))
    }
}

fn swizzle(bits: u32) -> Swizzle {
    let [and, or, xor] = lanes(bits, 5);
    match bits >> 8 {
        ..0x80 => Swizzle::Masks { and, or, xor },
        0x80 => Swizzle::Quad(lanes(bits, 2)),
        _ => Swizzle::Other(bits as u16),
    }
}
