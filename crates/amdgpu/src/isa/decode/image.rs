//! MIMG.

use super::reader::{Reader, require};
use super::{Decoded, Problem, Result};
use crate::isa::{Encoding, Fields, ImageAccess, ImageOp, ImageShape, Level, Opcode, Operands, Sampling, Texel, Type};

/// Each shape with its coordinates and its gradients, in the order of their codes.
const SHAPES: [(ImageShape, u8, u8); 8] = [
    (ImageShape::D1, 1, 1),
    (ImageShape::D2, 2, 2),
    (ImageShape::D3, 3, 3),
    (ImageShape::Cube, 3, 2),
    (ImageShape::D1Array, 2, 1),
    (ImageShape::D2Array, 3, 2),
    (ImageShape::D2Multisample, 3, 2),
    (ImageShape::D2MultisampleArray, 4, 2),
];

/// The first bits of the fields that generations have in different places.
struct Places {
    sampler: u32,
    shape: u32,
    unnormalized: u32,
    half_address: u32,
    half_data: u32,
    status: u32,
    cache: [u32; 3],
}

const GCN: Places =
    Places { sampler: 53, shape: 3, unnormalized: 12, half_address: 15, half_data: 63, status: 16, cache: [13, 25, 7] };
const RDNA: Places = Places { half_address: 62, ..GCN };
const RDNA3: Places =
    Places { sampler: 58, shape: 2, unnormalized: 7, half_address: 16, half_data: 17, status: 53, cache: [14, 12, 13] };

impl Reader<'_> {
    pub(super) fn image(&mut self) -> Result<Decoded> {
        let top = if self.rdna { self.field(if self.rdna3 { 25 } else { 0 }, 1) } else { 0 };
        let code = self.field(18, 7) | top << 7;
        let row = self.row(Encoding::Mimg, code)?;
        let Opcode::Image(op) = row.opcode else { unreachable!("the table holds only image operations") };
        self.extend()?;

        let samples = matches!(op, ImageOp::Sample(_) | ImageOp::Gather(_) | ImageOp::QueryLevel);
        let converts = matches!(
            op,
            ImageOp::Sample(_)
                | ImageOp::Gather(_)
                | ImageOp::ReadSamples
                | ImageOp::Read { texel: Texel::Converted, .. }
                | ImageOp::Write { texel: Texel::Converted, .. }
        );
        let at = if self.rdna3 {
            RDNA3
        } else if self.rdna {
            RDNA
        } else {
            GCN
        };
        let (resource, sampler) = (4 * self.field(48, 5), samples.then(|| 4 * self.field(at.sampler, 5)));
        let shape = self.rdna.then(|| SHAPES[self.field(at.shape, 3) as usize]);
        let mut access = ImageAccess {
            resource: self.sgpr(resource, Type::B256)?,
            sampler: sampler.map(|code| self.sgpr(code, Type::B128)).transpose()?,
            address: Default::default(),
            components: self.field(8, 4) as u8,
            shape: shape.map(|(shape, ..)| shape),
            array: !self.rdna && self.flag(14),
            unnormalized: self.flag(at.unnormalized),
            half_address: self.flag(at.half_address),
            half_data: converts && self.flag(at.half_data),
            short_resource: self.rdna && self.flag(15),
            report_failure: !self.cdna && self.flag(at.status),
            report_lod_clamp: self.flag(at.status + 1),
            cache: self.cache_bits(at.cache),
        };

        let has_levels = samples || matches!(op, ImageOp::Read { mip: true, .. } | ImageOp::Write { mip: true, .. });
        if has_levels && matches!(access.shape, Some(ImageShape::D2Multisample | ImageShape::D2MultisampleArray)) {
            return Err(Problem::Unsupported("filtering a multisampled image"));
        }
        if matches!(op, ImageOp::Gather(_)) && access.half_data && access.report_failure {
            return Err(Problem::Unsupported("a status from a gather of halves"));
        }
        let words = match shape {
            Some((_, coordinates, gradients)) => address_words(op, coordinates, gradients, access.half_address),
            None => fewest_address_words(op),
        };
        let first = self.field(32, 8);
        let extra_words = if self.rdna3 {
            self.field(0, 1)
        } else if self.rdna {
            self.field(1, 2)
        } else {
            0
        };
        access.address.push(first as u16);
        for _ in 0..extra_words {
            access.address.extend(self.next_word()?.to_le_bytes().map(u16::from));
        }
        let needed = u32::from(words - 1).div_ceil(4);
        require(extra_words == 0 || words > 1 && (self.rdna3 || needed == extra_words), "count of addresses")?;
        access.address.truncate(words.into());
        // The registers that are not named follow the last that is.
        let (last, following) = (access.address[access.address.len() - 1], words - access.address.len() as u8);
        self.vgprs(last.into(), Type::Texels, 1 + following)?;
        access.address.extend((1..=following.into()).map(|index: u16| last + index));

        let data = self.field(40, 8);
        let components = access.components.count_ones().max(1) as u8;
        let (mut results, mut sources) = (Operands::new(), Operands::new());
        if let ImageOp::Update(_) = op {
            let wide = match (access.components, row.sources.len()) {
                (0x1, 1) | (0x3, 2) => false,
                (0x3, 1) | (0xf, 2) => true,
                _ => return Err(Problem::Invalid("choice of components")),
            };
            if access.report_failure || access.report_lod_clamp {
                return Err(Problem::Unsupported("a status from an atomic"));
            }
            let ty = if wide { widened(row.sources[0]) } else { row.sources[0] };
            sources = self.vgprs_at(40, &[ty; 2][..row.sources.len()])?;
            results.extend(access.cache.glc.then_some(sources[0]));
        } else {
            let components = if matches!(op, ImageOp::Gather(_)) || self.rdna3 && op == ImageOp::ReadSamples {
                4
            } else {
                components
            };
            let words = if access.half_data { components.div_ceil(2) } else { components };
            if access.report_lod_clamp && !access.report_failure {
                return Err(Problem::Unsupported("lwe without tfe"));
            }
            let operand = self.vgprs(data, Type::Texels, words + u8::from(access.report_failure))?;
            if row.results.is_empty() { &mut sources } else { &mut results }.push(operand);
        }
        Ok(self.in_either_file(16, Decoded { row, results, sources, fields: Fields::Image(access) }))
    }
}

fn widened(ty: Type) -> Type {
    match ty {
        Type::I32 => Type::I64,
        Type::U32 => Type::U64,
        Type::F32 => Type::F64,
        _ => Type::B64,
    }
}

/// The offset, the bias and the value to compare with, which come first and take a word each.
fn leading_words(sampling: Sampling) -> u8 {
    u8::from(sampling.offset) + u8::from(sampling.level == Level::Biased) + u8::from(sampling.compare)
}

fn address_words(op: ImageOp, coordinates: u8, gradients: u8, half_address: bool) -> u8 {
    let packed = |count: u8, half| if half { count.div_ceil(2) } else { count };
    match op {
        ImageOp::QuerySize => 1,
        ImageOp::Read { mip, .. } | ImageOp::Write { mip, .. } => packed(coordinates + u8::from(mip), half_address),
        ImageOp::Sample(sampling) | ImageOp::Gather(sampling) => {
            let gradients = match sampling.level {
                Level::Gradients { half, .. } => 2 * packed(gradients, half),
                _ => 0,
            };
            let level = u8::from(sampling.clamp || sampling.level == Level::Given);
            leading_words(sampling) + gradients + packed(coordinates + level, half_address)
        }
        _ => packed(coordinates, half_address),
    }
}

fn fewest_address_words(op: ImageOp) -> u8 {
    match op {
        ImageOp::Sample(sampling) | ImageOp::Gather(sampling) => {
            leading_words(sampling) + 1 + u8::from(matches!(sampling.level, Level::Gradients { .. }))
        }
        _ => 1,
    }
}
