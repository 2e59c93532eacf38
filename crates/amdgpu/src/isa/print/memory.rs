//! Memory instructions.

use super::operand::{constant, joined};
use super::{Text, commas};
use crate::isa::tables::traits::*;
use crate::isa::{
    BufferAccess, CacheBits, Encoding, FlatAccess, ImageAccess, ImageShape, Instruction, LdsAccess, LdsOffset,
    MemoryOp, Opcode, Operand, ScalarAccess, Swizzle, Type, Value,
};

/// Where one field names both the sources and the result.
fn data(instruction: &Instruction) -> Option<Operand> {
    joined(&instruction.sources).or(joined(&instruction.results))
}

impl Text {
    fn optional(&mut self, operand: Option<Operand>) {
        self.operands.extend(operand.map(|operand| operand.to_string()));
    }

    fn or_off(&mut self, operand: Option<Operand>) {
        self.operands.push(operand.map_or("off".into(), |operand| operand.to_string()));
    }

    fn offset(&mut self, name: &str, offset: i64) {
        self.flag(offset != 0, format_args!("{name}:{offset}"));
    }

    fn cache(&mut self, cache: CacheBits) {
        let is_renamed = self.processor.is_cdna3() && !self.name.starts_with("s_");
        let names = if is_renamed { ["sc0", "nt", "", "sc1"] } else { ["glc", "slc", "dlc", "scc"] };
        for (is_set, name) in [cache.glc, cache.slc, cache.dlc, cache.scc].into_iter().zip(names) {
            self.flag(is_set, name);
        }
    }

    pub(super) fn scalar_memory(&mut self, instruction: &Instruction, access: &ScalarAccess) {
        match data(instruction) {
            Some(Operand { value: Value::Integer(probe), .. }) => self.operand(constant(probe as u32)),
            data => self.optional(data),
        }
        self.optional(access.base);
        self.optional(access.register_offset);
        if let Some(offset) = access.offset {
            let hex = format!("{}{:#x}", if offset < 0 { "-" } else { "" }, offset.unsigned_abs());
            // RDNA always has both fields, and its text leaves out an offset of zero.
            let implied = offset == 0 && instruction.processor.is_rdna();
            match access.register_offset {
                Some(_) => self.flag(!implied, format_args!("offset:{hex}")),
                None => self.operand(if implied { "null" } else { &hex }),
            }
        }
        self.cache(access.cache);
    }

    pub(super) fn data_share(&mut self, instruction: &Instruction, access: &LdsAccess) {
        self.optional(joined(&instruction.results));
        self.optional(access.address);
        instruction.sources.iter().for_each(|source| self.operand(source));
        match access.offset {
            LdsOffset::Bytes(offset) => self.offset("offset", offset.into()),
            LdsOffset::Pair(offsets) => {
                let element = instruction.results.first().unwrap_or_else(|| &instruction.sources[0]);
                let step = 4 * u32::from(element.words) * if instruction.row.has(STRIDE_64) { 64 } else { 1 };
                self.offset("offset0", (offsets[0] / step).into());
                self.offset("offset1", (offsets[1] / step).into());
            }
            LdsOffset::Swizzle(Swizzle::Masks { and: 0, or: 0, xor: 0 }) => {}
            LdsOffset::Swizzle(pattern) => self.modifier(format_args!("offset:{}", swizzle(pattern))),
        }
        self.flag(access.gds, "gds");
    }

    pub(super) fn flat(&mut self, instruction: &Instruction, access: &FlatAccess) {
        self.name = format!("{}_{}", instruction.encoding.to_string().to_lowercase(), self.name);
        self.optional(joined(&instruction.results));
        if !matches!(instruction.opcode, Opcode::Memory(MemoryOp::LoadByLane | MemoryOp::StoreByLane)) {
            self.or_off(access.vector);
        }
        self.optional(joined(&instruction.sources));
        if instruction.encoding != Encoding::Flat {
            self.or_off(access.scalar);
        }
        self.offset("offset", access.offset.into());
        self.cache(access.cache);
        self.flag(access.lds && !instruction.row.has(ALWAYS_TO_LDS), "lds");
    }

    pub(super) fn buffer(&mut self, instruction: &Instruction, access: &BufferAccess) {
        let from_lds = instruction.opcode == Opcode::Memory(MemoryOp::StoreFromLds);
        self.optional(data(instruction));
        if access.resource.is_some() && !from_lds {
            self.or_off(joined(access.index.iter().chain(&access.vector_offset)));
        }
        self.optional(access.resource);
        self.optional(access.scalar_offset);
        self.flag(access.index.is_some(), "idxen");
        self.flag(access.vector_offset.is_some(), "offen");
        self.offset("offset", access.offset.into());
        self.flag(from_lds, "lds");
        self.cache(access.cache);
        self.flag(access.lds && !from_lds, "lds");
    }

    pub(super) fn image(&mut self, instruction: &Instruction, access: &ImageAccess) {
        self.optional(data(instruction));
        let range =
            |numbers: &[u16]| Operand::new(Value::Vgpr(numbers[0]), Type::Texels, numbers.len() as u8).to_string();
        if instruction.bytes > 8 {
            let (named, rest) = access.address.split_at((access.address.len() - 1).min(instruction.bytes as usize - 8));
            let registers: Vec<_> = named.chunks(1).chain([rest]).map(range).collect();
            self.operand(format_args!("[{}]", registers.join(", ")));
        } else {
            // LLVM 15 has no range between 8 and 16 registers.
            let is_padded = access.address.len() > 8 && !self.processor.is_rdna3();
            self.operand(if is_padded { range(&[access.address[0]; 16]) } else { range(&access.address) });
        }
        self.operand(access.resource);
        self.optional(access.sampler);
        self.flag(access.components != 0, format_args!("dmask:{:#x}", access.components));
        self.modifiers.extend(access.shape.map(|shape| format!("dim:SQ_RSRC_IMG_{}", shape_name(shape))));
        self.flag(access.unnormalized, "unorm");
        self.cache(access.cache);
        self.flag(access.short_resource, "r128");
        self.flag(access.half_address, "a16");
        self.flag(access.report_failure, "tfe");
        self.flag(access.report_lod_clamp, "lwe");
        self.flag(access.array, "da");
        self.flag(access.half_data, "d16");
    }
}

fn shape_name(shape: ImageShape) -> &'static str {
    match shape {
        ImageShape::D1 => "1D",
        ImageShape::D2 => "2D",
        ImageShape::D3 => "3D",
        ImageShape::Cube => "CUBE",
        ImageShape::D1Array => "1D_ARRAY",
        ImageShape::D2Array => "2D_ARRAY",
        ImageShape::D2Multisample => "2D_MSAA",
        ImageShape::D2MultisampleArray => "2D_MSAA_ARRAY",
    }
}

fn swizzle(pattern: Swizzle) -> String {
    let parts = match pattern {
        Swizzle::Other(bits) => return bits.to_string(),
        Swizzle::Quad(lanes) => format!("QUAD_PERM,{}", commas(lanes)),
        Swizzle::Masks { and: 31, or: 0, xor } if xor.is_power_of_two() => format!("SWAP,{xor}"),
        Swizzle::Masks { and: 31, or: 0, xor } if xor > 0 && (xor + 1).is_power_of_two() => {
            format!("REVERSE,{}", xor + 1)
        }
        Swizzle::Masks { and, or, xor: 0 } if and < 31 && (32 - and).is_power_of_two() && or < 32 - and => {
            format!("BROADCAST,{},{or}", 32 - and)
        }
        Swizzle::Masks { and, or, xor } => {
            // What each bit of a lane's number becomes: cleared, preserved, inverted or set.
            let (from_zeros, from_ones) = (or ^ xor, (and | or) ^ xor);
            let letter =
                |bit: u8| ['0', 'p', 'i', '1'][usize::from((from_zeros >> bit & 1) << 1 | from_ones >> bit & 1)];
            format!("BITMASK_PERM,\"{}\"", (0..5).rev().map(letter).collect::<String>())
        }
    };
    format!("swizzle({parts})")
}
