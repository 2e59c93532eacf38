//! The texture unit's instructions.

mod chunk;
mod cube;
mod footprint;
mod sampler;
mod texels;

use softwarp_ir::{
    Action, AddressMode, Axis, BoundaryMode, ChannelKind, LevelFrom, Narrowing, Op, Space, Texture, TextureAttribute,
    TextureOp, derivative_lanes,
};

use crate::access::range::{Accessor, CheckedRange};
use crate::fault::{BadAccess, Fault, FaultKind, Problem};
use crate::lanes::{Bits, CHUNK};
use crate::registers::Row;
use crate::step::{Context, Outcome, Step};
use sampler::{DEPTH, LEVEL, Sampler};
use texels::Texels;

/// The sources of a sample are spread out to these many rows, so that each has a fixed place.
const ROWS: usize = DEPTH + 1;

struct Bound {
    /// Of the texture, and of any sampler.
    handles: [u64; 2],
    texture: Texture,
    memory: CheckedRange,
    /// Whether its allocation holds all its texels.
    is_whole: bool,
}

#[inline(always)]
pub fn run(context: &mut Context, step: &Step) -> Outcome {
    let (Op::Texture(op), (handle, sources)) = (step.op, step.sources().split_at(2)) else { step.misshapen() };
    let sample = if let TextureOp::Sample(sample) = op { Some(sample) } else { None };
    let (sources, sampler) = sources.split_at(sources.len() - 2 * usize::from(sample.is_some_and(|it| it.has_sampler)));
    let is_uniform = handle.iter().chain(sampler).all(|slot| slot.is_uniform());
    let narrowing =
        if context.setup.program.kernel().shader.is_some() { Narrowing::Nearest } else { Narrowing::Surface };
    let (mut bound, mut rows) = (None::<Bound>, [Row::ZERO; ROWS]);
    for chunk in context.active.chunks() {
        let (lanes, mut results) = (context.active.in_chunk(chunk), [Row::ZERO; 4]);
        rows.iter_mut().zip(sources).for_each(|(row, slot)| *row = *context.registers.rows().get(*slot, chunk));
        if sample.is_some_and(|sample| sample.compares) {
            rows[DEPTH] = rows[sources.len() - 1];
        }
        if sample.is_some_and(|sample| sample.level == LevelFrom::Quad) {
            find_gradients(&mut rows, lanes);
        }
        let mut words = [Row::ZERO; 4];
        words
            .iter_mut()
            .zip(handle.iter().chain(sampler))
            .for_each(|(row, slot)| *row = *context.registers.rows().get(*slot, chunk));
        let handle = |at: usize, lane: usize| u64::from(words[at + 1].0[lane]) << 32 | u64::from(words[at].0[lane]);
        let handles = |lane: usize| [handle(0, lane), handle(2, lane)];
        let mut left = u64::from(lanes);
        while let Some(first) = Bits(left).first() {
            let alike = |group, lane| group | u64::from(handles(lane) == handles(first)) << lane;
            let group = if is_uniform { left } else { Bits(left).fold(0, alike) };
            left ^= group;
            let accessor = Accessor { step, lane: chunk * CHUNK + first, site: 0 };
            if let TextureOp::Is { surface } = op {
                let found = read(context, accessor, handles(first)[0]).and_then(|bytes| Texture::is_surface(&bytes));
                Bits(group).for_each(|lane| results[0].0[lane % CHUNK] = (found == Some(surface)).into());
                continue;
            }
            let Bound { texture, memory, is_whole, .. } = match &bound {
                Some(bound) if bound.handles == handles(first) => bound,
                _ => match bind(context, accessor, handles(first), !sampler.is_empty()) {
                    // A discarded lane may have skipped the load of the handle.
                    Err(_) if Bits(group).all(|lane| context.is_forgiven(step, chunk * CHUNK + lane)) => continue,
                    found => bound.insert(found?),
                },
            };
            let mut ranges = context.block.ranges.take();
            let mut texels = Texels {
                texture,
                format: texture.format(),
                memory: *memory,
                ranges: ranges.as_mut(),
                lane: 0,
                overrun: None,
            };
            let group = match op {
                TextureOp::Sample(sample) if *is_whole => chunk::sample(&texels, sample, group, &rows, &mut results),
                _ => group,
            };
            for lane in Bits(group).map(|lane| lane % CHUNK) {
                let source = |index: usize| rows[index].0[lane];
                texels.lane = chunk * CHUNK + lane;
                let words = match op {
                    TextureOp::Sample(sample) => {
                        let depth = sample.compares.then(|| f32::from_bits(source(DEPTH)));
                        Sampler { filters: texture.filters, texels: &mut texels, sample, depth }.run(source)
                    }
                    TextureOp::Format => {
                        let texel = texels.format.encode(std::array::from_fn(source), narrowing);
                        [0, 32, 64, 96].map(|shift| (texel >> shift) as u32)
                    }
                    TextureOp::Unformat => {
                        texels.decode((0..4).fold(0, |texel, at| texel | u128::from(source(at)) << (32 * at)))
                    }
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

/// Moves a sample's bias behind the rows of the gradients, and fills those in.
#[inline(always)]
fn find_gradients(rows: &mut [Row; ROWS], lanes: u32) {
    rows[LEVEL + 6] = rows[LEVEL];
    if lanes == u32::MAX {
        for (coordinate, lane) in
            (0..3).flat_map(|coordinate| (0..CHUNK).step_by(4).map(move |lane| (coordinate, lane)))
        {
            let value = |at: usize| f32::from_bits(rows[coordinate].0[lane + at]);
            let (across, down) = (value(1) - value(0), value(2) - value(0));
            rows[LEVEL + coordinate].0[lane..lane + 4].fill(across.to_bits());
            rows[LEVEL + 3 + coordinate].0[lane..lane + 4].fill(down.to_bits());
        }
        return;
    }
    for quad in (0..CHUNK).step_by(4) {
        for (axis, first_row) in [(Axis::X, LEVEL), (Axis::Y, LEVEL + 3)] {
            let pair = derivative_lanes(axis, 0, lanes >> quad);
            for coordinate in 0..3 {
                let value = |lane: usize| f32::from_bits(rows[coordinate].0[(quad + lane) % CHUNK]);
                let change = pair.map_or(0.0, |[first, second]| value(second) - value(first));
                rows[first_row + coordinate].0[quad..quad + 4].fill(change.to_bits());
            }
        }
    }
}

fn describe(context: &mut Context, accessor: Accessor, handle: u64) -> Result<Texture, Box<Fault>> {
    let bytes = read(context, accessor, handle);
    bytes.as_ref().and_then(Texture::decode).ok_or_else(|| {
        let why = match bytes.as_ref().and_then(Texture::is_surface) {
            _ if context.setup.program.kernel().shader.is_some() => {
                "no image view or sampler is bound to it, or that has been destroyed"
            }
            Some(_) => "the texture or surface reference is not bound to memory",
            None => "the texture or surface object was never created, or has been destroyed",
        };
        context.fault(FaultKind::BadDescriptor(why), accessor.lane, accessor.step.origin)
    })
}

fn bind(context: &mut Context, accessor: Accessor, handles: [u64; 2], has_sampler: bool) -> Result<Bound, Box<Fault>> {
    let mut texture = describe(context, accessor, handles[0])?;
    if has_sampler {
        texture = texture.with_sampler(describe(context, accessor, handles[1])?);
    }
    let (start, end) = (texture.image.address, texture.image.level(texture.image.levels).address);
    let memory = CheckedRange::find_readable(context, Accessor { site: 1, ..accessor }, start, end - start)?;
    Ok(Bound { handles, texture, memory, is_whole: memory.holds(0, end - start) })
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
    let layer = layer + i64::from(image.first_layer);
    let address = image.address + ((layer * slices + slice) * rows + row) as u64 * image.row_bytes() + column as u64;
    (inside || edge != BoundaryMode::Trap).then_some([address as u32, (address >> 32) as u32, inside.into(), 0])
}
