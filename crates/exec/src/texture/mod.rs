//! The texture unit's instructions.

mod cube;
mod footprint;
mod interior;
mod sampler;
mod texels;

use softwarp_ir::{Action, AddressMode, BoundaryMode, ChannelKind, Op, Space, Texture, TextureAttribute, TextureOp};

use crate::access::range::{Accessor, CheckedRange};
use crate::fault::{BadAccess, Fault, FaultKind, Problem};
use crate::lanes::{Bits, CHUNK};
use crate::registers::Row;
use crate::step::{Context, Outcome, Step};
use sampler::Sampler;
use texels::Texels;

/// Of a sample with gradients and a depth, after the handle.
const MOST_SOURCES: usize = 14;

struct Bound {
    handle: u64,
    texture: Texture,
    memory: CheckedRange,
    /// Whether its allocation holds all its texels.
    is_whole: bool,
}

#[inline(always)]
pub fn run(context: &mut Context, step: &Step) -> Outcome {
    let (Op::Texture(op), (handle, sources)) = (step.op, step.sources().split_at(2)) else { step.misshapen() };
    let mut bound: Option<Bound> = None;
    for chunk in context.active.chunks() {
        let (lanes, mut rows, mut results) =
            (context.active.in_chunk(chunk), [Row::ZERO; MOST_SOURCES], [Row::ZERO; 4]);
        rows.iter_mut().zip(sources).for_each(|(row, slot)| *row = *context.registers.rows().get(*slot, chunk));
        let [low, high] = [0, 1].map(|word| *context.registers.rows().get(handle[word], chunk));
        let (handle, mut left) =
            (|lane: usize| u64::from(high.0[lane]) << 32 | u64::from(low.0[lane]), u64::from(lanes));
        while let Some(first) = Bits(left).first() {
            let group = Bits(left).fold(0, |group, lane| group | u64::from(handle(lane) == handle(first)) << lane);
            left ^= group;
            let accessor = Accessor { step, lane: chunk * CHUNK + first, site: 0 };
            if let TextureOp::Is { surface } = op {
                let found = read(context, accessor, handle(first)).and_then(|bytes| Texture::is_surface(&bytes));
                Bits(group).for_each(|lane| results[0].0[lane % CHUNK] = (found == Some(surface)).into());
                continue;
            }
            let Bound { texture, memory, is_whole, .. } = match &bound {
                Some(bound) if bound.handle == handle(first) => bound,
                _ => bound.insert(bind(context, accessor, handle(first))?),
            };
            let mut ranges = context.block.ranges.take();
            let mut texels = Texels { texture, memory: *memory, ranges: ranges.as_mut(), lane: 0, overrun: None };
            let group = match op {
                TextureOp::Sample(sample) if *is_whole => {
                    interior::sample(&mut texels, sample, group, &rows, &mut results)
                }
                _ => group,
            };
            for lane in Bits(group).map(|lane| lane % CHUNK) {
                let source = |index: usize| rows[index].0[lane];
                texels.lane = chunk * CHUNK + lane;
                let words = match op {
                    TextureOp::Sample(sample) => {
                        let depth = sample.compares.then(|| f32::from_bits(source(sources.len() - 1)));
                        Sampler { texels: &mut texels, sample, depth }.run(source)
                    }
                    TextureOp::Format => texels.format(std::array::from_fn(source)),
                    TextureOp::Is { .. } => step.misshapen(),
                    TextureOp::Query(attribute) => [query(texture, attribute, source(0)), 0, 0, 0],
                    TextureOp::SurfaceAddress { bytes, edge } => {
                        let position = std::array::from_fn(|axis| source(axis) as i32);
                        let fault =
                            || context.fault(FaultKind::OutsideSurface(position), chunk * CHUNK + lane, step.origin);
                        locate(texture, position, bytes, edge).ok_or_else(fault)?
                    }
                };
                if let Some(offset) = texels.overrun {
                    let (address, bytes) = (texture.image.address + offset, texture.image.texel_bytes());
                    let (action, space, problem) = (Action::Read, Space::Global, Problem::OutOfBounds(None));
                    let access = BadAccess { action, space, address, bytes, problem };
                    return Err(context.fault(FaultKind::Access(access), texels.lane, step.origin));
                }
                results.iter_mut().zip(words).for_each(|(row, word)| row.0[lane] = word);
            }
            context.block.ranges = ranges;
        }
        step.dests().iter().zip(&results).for_each(|(slot, row)| context.registers.put(*slot, chunk, lanes, row));
    }
    Ok(())
}

fn read(context: &mut Context, accessor: Accessor, handle: u64) -> Option<[u8; Texture::BYTES]> {
    let mut bytes = [0; Texture::BYTES];
    let found = CheckedRange::find(context, accessor, Action::Read, (Space::Global, handle), (bytes.len() as u64, 4));
    found.ok()?.read(0, &mut bytes);
    Some(bytes)
}

fn bind(context: &mut Context, accessor: Accessor, handle: u64) -> Result<Bound, Box<Fault>> {
    let bytes = read(context, accessor, handle);
    let Some(texture) = bytes.as_ref().and_then(Texture::decode) else {
        let why = match bytes.as_ref().and_then(Texture::is_surface) {
            Some(_) => "the texture or surface reference is not bound to memory",
            None => "the texture or surface object was never created, or has been destroyed",
        };
        return Err(context.fault(FaultKind::BadDescriptor(why), accessor.lane, accessor.step.origin));
    };
    let (start, end) = (texture.image.address, texture.image.level(texture.image.levels).address);
    let memory = CheckedRange::find_readable(context, Accessor { site: 1, ..accessor }, start, end - start)?;
    Ok(Bound { handle, texture, memory, is_whole: memory.holds(0, end - start) })
}

fn query(texture: &Texture, attribute: TextureAttribute, level: u32) -> u32 {
    let image = &texture.image;
    match attribute {
        TextureAttribute::Size(axis) => image.level(level.min(image.levels - 1)).size[axis as usize],
        TextureAttribute::Layers => image.layers,
        TextureAttribute::Levels if image.levels == 1 => 0,
        TextureAttribute::Levels => image.levels,
        TextureAttribute::Normalized => texture.normalized_coordinates.into(),
        TextureAttribute::Filter => texture.filters.into(),
        TextureAttribute::AddressMode(axis) => match texture.modes[axis as usize] {
            AddressMode::Wrap => 0,
            AddressMode::Mirror => 1,
            AddressMode::Clamp => 3,
            AddressMode::Border => 4,
        },
        TextureAttribute::ChannelType => {
            let first = match (image.kind, texture.normalized_values) {
                (ChannelKind::Signed, true) => 0x10D0,
                (ChannelKind::Unsigned, true) => 0x10D2,
                (ChannelKind::Signed, false) => 0x10D7,
                (ChannelKind::Unsigned, false) => 0x10DA,
                (ChannelKind::Float, _) => 0x10DC,
            };
            first + image.channel_bytes.ilog2()
        }
        TextureAttribute::ChannelOrder => [0x10B0, 0x10B2, 0x10B5][image.channels.ilog2() as usize],
        TextureAttribute::Linear => (image.pitch != 0).into(),
        TextureAttribute::TexelBytes => image.texel_bytes(),
        TextureAttribute::Signed => (image.kind == ChannelKind::Signed).into(),
    }
}

/// The two words of an address, and whether it is inside. `None` is a trap.
fn locate(texture: &Texture, position: [i32; 4], bytes: Option<u8>, edge: BoundaryMode) -> Option<[u32; 4]> {
    let (image, mut position) = (&texture.image, position.map(i64::from));
    position[0] *= bytes.map_or(image.texel_bytes().into(), |_| 1);
    let bytes = bytes.map_or(image.texel_bytes().into(), i64::from);
    let [rows, slices, layers] = [image.size[1], image.size[2], image.layers].map(|count| i64::from(count.max(1)));
    let last_column = (i64::from(image.size[0]) * i64::from(image.texel_bytes()) / bytes - 1) * bytes;
    let last = [last_column, rows - 1, slices - 1, layers - 1];
    let nearest @ [column, row, slice, layer] = std::array::from_fn(|axis| position[axis].min(last[axis]).max(0));
    let inside = last_column >= 0 && (nearest == position || edge == BoundaryMode::Clamp);
    let address = image.address + ((layer * slices + slice) * rows + row) as u64 * image.row_bytes() + column as u64;
    (inside || edge != BoundaryMode::Trap).then_some([address as u32, (address >> 32) as u32, inside.into(), 0])
}
