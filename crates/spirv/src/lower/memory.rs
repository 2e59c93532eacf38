//! Loads and stores.

use softwarp_ir::build::{high, imm, low, pair};
use softwarp_ir::{Access, Caching, Guard, IntOp, IntType, Op, Order, Relation, Source, Space};

use super::Lowering;
use super::pointer::{Address, Place, Pointer};
use crate::Parameter;
use crate::error::{OrDamaged, Result, damaged, ensure};
use crate::types::{Kind, Scalar};

/// Of all parameters, if a uniform is to be copied there.
const MOST_UNIFORM_BYTES: u32 = 16 << 10;
/// So many scalar uniforms are loaded once, at the start, so that what depends on them can be shared and moved.
const MOST_EARLY_LOADS: usize = 32;

/// Scalars that one access takes.
struct Run<'a> {
    scalars: &'a [(Scalar, u64)],
    offset: u64,
    bytes: u32,
}

/// Joins whole words that follow each other into aligned accesses of up to 16 bytes.
fn runs<'a>(mut leaves: &'a [(Scalar, u64)], address: &Address) -> Vec<Run<'a>> {
    let mut runs = Vec::new();
    while let Some(&(first, start)) = leaves.first() {
        let offset = address.offset.saturating_add(start);
        let most = if address.is_volatile { 0 } else { 1 << (offset | u64::from(address.alignment)).trailing_zeros() };
        let (mut bytes, mut best) = (0, (1, first.bytes()));
        for (count, (scalar, at)) in (1..).zip(leaves) {
            if scalar.bytes() < 4 || *at != start.wrapping_add(bytes.into()) || bytes + scalar.bytes() > most {
                break;
            }
            bytes += scalar.bytes();
            best = if bytes.is_power_of_two() { (count, bytes) } else { best };
        }
        let scalars;
        (scalars, leaves) = leaves.split_at(best.0);
        runs.push(Run { scalars, offset, bytes: best.1 });
    }
    runs
}

impl Address {
    pub(super) fn access(&self, offset: u64, bytes: u32) -> Access {
        // No binding is so large, and no sum with an address wraps round.
        let offset = offset.min(if self.space == Space::Global { 1 << 40 } else { 1 << 30 }) as i64;
        let order = if self.is_volatile { Order::Volatile } else { Order::Weak };
        let caching = if self.uniform.is_some() { Caching::ReadOnly } else { Caching::Default };
        Access { offset, order, caching, binding: self.binding, ..Access::plain(self.space, bytes as u8) }
    }
}

impl Lowering<'_> {
    /// Emits an operation for some lanes. Its results are zero in the others.
    pub(super) fn in_lanes(&mut self, lanes: Source, op: Op, words: u32, sources: &[Source]) -> Vec<Source> {
        if lanes == imm(1) {
            self.code.effect_into_words(op, words, sources)
        } else {
            self.code.effect_where(lanes, op, words, sources)
        }
    }

    /// The lanes that write through an address. A helper lane changes no memory but its own.
    pub(super) fn writers(&mut self, address: &Address) -> Source {
        self.has_side_effects |= address.space == Space::Global;
        let live = self.live.filter(|_| address.space == Space::Global);
        self.both(address.lanes, live.map_or(imm(1), Source::from))
    }

    fn note_array(&mut self, pointer: &Pointer) {
        if let Place::Memory(Address { space: Space::Local, array, .. }) = &pointer.place {
            self.arrays.entry(self.code.origin).or_default().push(array.clone());
        }
    }

    pub(super) fn load(&mut self, pointer: &Pointer) -> Result<Vec<Source>> {
        self.note_array(pointer);
        match &pointer.place {
            Place::Registers(registers, choices) => {
                let mut parts = Vec::new();
                for ((scalar, _), at) in pointer.pointee.leaves(None)?.into_iter().zip(0..) {
                    let mut chosen = None;
                    for &(first, lanes) in choices {
                        let own = Source::from(*registers.get((first + at) as usize).or_damaged("its array is empty")?);
                        chosen = Some(chosen.map_or(own, |other| self.select(scalar, lanes, own, other)));
                    }
                    parts.push(self.snapshot(chosen.or_damaged("its array is empty")?));
                }
                Ok(parts)
            }
            Place::Memory(address) => {
                let mut parts = Vec::new();
                for run in runs(&pointer.pointee.leaves(address.matrix)?, address) {
                    let mut words = self.load_run(address, &run)?.into_iter();
                    for (scalar, _) in run.scalars {
                        let mut next = || words.next().unwrap_or(imm(0));
                        parts.push(match scalar.bits() {
                            1 => self.code.compare(Relation::NE, IntType::U32, next(), imm(0)),
                            64 => pair(next(), next()),
                            _ => next(),
                        });
                    }
                }
                Ok(parts)
            }
            &Place::Handles(binding, count, index) => {
                let (images, samplers) = (Parameter::Images(binding, count), Parameter::Samplers(binding, count));
                let tables = match pointer.pointee.kind {
                    Kind::Image(_) => vec![images],
                    Kind::Sampler => vec![samplers],
                    Kind::SampledImage(_) => vec![images, samplers],
                    _ => return damaged("it needs one image or one sampler"),
                };
                let handle = |table| {
                    let start = self.parameter(table)?;
                    let offset = self.code.word(IntOp::MadLow, &[index, imm(8), imm(start)]);
                    Ok(self.load_parameter(offset, 8))
                };
                tables.into_iter().map(handle).collect()
            }
            Place::Buffers { .. } => damaged("it needs one buffer"),
        }
    }

    /// A card reads uniforms through its constant cache, as it does parameters. So those at a fixed place are copied there.
    fn load_run(&mut self, address: &Address, &Run { offset, bytes, .. }: &Run) -> Result<Vec<Source>> {
        let may_copy = !self.request.is_observed && self.parameter_bytes < MOST_UNIFORM_BYTES;
        let (access, base) = match (address.uniform.flatten(), u32::try_from(offset)) {
            (Some((binding, element)), Ok(offset)) if may_copy => (
                Access::plain(Space::Param, bytes as u8),
                imm(self.parameter(Parameter::Uniform { binding, element, offset, bytes })?),
            ),
            _ => (address.access(offset, bytes), address.base),
        };
        let (load, words) = (Op::Load { access, signed: false }, bytes.div_ceil(4));
        let is_scalar =
            access.space == Space::Param && bytes == 4 && address.lanes == imm(1) && !self.request.is_observed;
        let place = base
            .constant()
            .map(|base| base + access.offset as u64)
            .filter(|at| is_scalar && at + 4 <= self.parameter_bytes.into());
        match place {
            Some(at) if self.early_loads.contains_key(&at) => Ok(vec![self.early_loads[&at]]),
            Some(at) if self.early_loads.len() < MOST_EARLY_LOADS => {
                let word = self.in_prologue(|lowering| Ok(lowering.load_parameter(imm(at as u32), 4)))?;
                self.early_loads.insert(at, word);
                Ok(vec![word])
            }
            _ => Ok(self.in_lanes(address.lanes, load, words, &[base])),
        }
    }

    pub(super) fn store(&mut self, pointer: &Pointer, parts: &[Source]) -> Result<()> {
        self.typed(pointer.pointee.clone(), parts.to_vec())?;
        let constant = (pointer.is_whole && parts.iter().all(|part| part.constant().is_some())).then(|| parts.to_vec());
        self.learnt
            .contents
            .entry(pointer.variable)
            .or_insert_with(|| constant.clone())
            .take_if(|known| Some(&*known) != constant.as_ref());
        self.outputs.note_store(pointer);
        self.note_array(pointer);
        match &pointer.place {
            Place::Registers(registers, choices) => {
                for &(first, lanes) in choices.iter().filter(|(_, lanes)| *lanes != imm(0)) {
                    self.code.guard = lanes.lo.reg().map(|mask| Guard { mask, negated: false });
                    let own =
                        registers.get(first as usize..first as usize + parts.len()).or_damaged("its array is empty")?;
                    self.assign(own, parts)?;
                }
                self.code.guard = None;
            }
            // A table of constants holds that value already.
            Place::Memory(Address { space: Space::Param, .. }) if self.known.in_memory.contains(&pointer.variable) => {}
            Place::Memory(address) => {
                ensure(address.space != Space::Param && address.uniform.is_none(), "it writes to a uniform")?;
                let (lanes, mut parts) = (self.writers(address), parts.iter().copied());
                for Run { scalars, offset, bytes } in runs(&pointer.pointee.leaves(address.matrix)?, address) {
                    let mut sources = vec![address.base];
                    for ((scalar, _), part) in scalars.iter().zip(&mut parts) {
                        match scalar.bits() {
                            1 => sources.push(self.code.select(part, imm(1), imm(0))),
                            64 => sources.extend([low(part), high(part)]),
                            _ => sources.push(part),
                        }
                    }
                    self.in_lanes(lanes, Op::Store(address.access(offset, bytes)), 0, &sources);
                }
            }
            Place::Buffers { .. } | Place::Handles(..) => return damaged("it writes to a descriptor"),
        }
        Ok(())
    }
}
