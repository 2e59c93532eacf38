//! What a segment's loads and stores have been like, which its machine code is made for. No result depends on it.

use std::ops::Range;

use softwarp_codegen::Target;
use softwarp_ir::{Op, Space};

use super::layout::{Layout, Offsets, Shape};
use crate::access;
use crate::lanes::{Active, Bits, CHUNK};
use crate::step::{Context, Step};

/// How far apart the lanes of a strip may be.
const MAX_OFFSET: u64 = 1 << 26;

pub struct Profile {
    pub target: Target,
    /// By step.
    pub sites: Box<[Site]>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Site {
    pub pattern: Pattern,
    pub spacing: Spacing,
    /// Its guard has left out an active lane.
    pub is_partial: bool,
}

/// How the strips of a whole chunk have lain.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Spacing {
    #[default]
    Unseen,
    /// Each strip's first address, less the chunk's.
    Fixed([i32; 4]),
    Varying,
}

#[derive(Clone, Default, PartialEq)]
pub enum Pattern {
    /// No lane has made the access.
    #[default]
    Unseen,
    /// In every strip, the addresses have had this layout.
    Regular {
        space: Space,
        layout: Layout,
        /// The most lanes that have been seen at once. A layout gives way to one that explains more.
        witnesses: u32,
    },
    Irregular,
}

/// Before a load or a store: gives its site the memory that its first lane uses, and gives the valid addresses there.
pub fn aim(context: &mut Context, step: &Step) -> Option<Range<u64>> {
    let lanes = matches!(step.op, Op::Load { .. } | Op::Store(_)).then(|| context.enabled_lanes(step))?;
    let chunk = Active::new(lanes).chunks().first()?;
    let address = step.addressing().of(&context.registers.rows(), chunk, lanes.0[chunk].trailing_zeros() as usize);
    Some(access::aim(context, step, address))
}

/// The active lanes of one strip, and all its addresses.
struct Sample<'a> {
    lanes: Bits,
    addresses: &'a [u64],
}

impl Profile {
    pub fn new(target: Target, steps: usize) -> Self {
        Self { target, sites: vec![Site::default(); steps].into() }
    }

    /// Looks at steps that are about to run, by a trial that has no effect. Says whether it has changed.
    pub fn survey(&mut self, context: &mut Context, steps: &[Step]) -> bool {
        let is_access = |step: &Step| matches!(step.op, Op::Load { .. } | Op::Store(_));
        let Some(last) = steps.iter().rposition(is_access) else { return false };
        let (registers, mut changed) = (context.registers.clone(), false);
        for (index, step) in steps[..=last].iter().enumerate() {
            changed |= self.observe(context, step, index);
            let is_harmless = match step.op {
                Op::Load { .. } => is_valid(context, step),
                op => op.is_movable(),
            };
            if is_harmless {
                (step.handler)(context, step).expect("it cannot fault");
            }
        }
        *context.registers = registers;
        changed
    }

    /// Before a step runs. Says whether it has changed.
    pub fn observe(&mut self, context: &mut Context, step: &Step, index: usize) -> bool {
        let (width, site) = (self.target.strip_width(), &mut self.sites[index]);
        let (Op::Load { access, .. } | Op::Store(access)) = step.op else { return false };
        if site.pattern == Pattern::Irregular {
            return false;
        }
        let (before, lanes) = (site.clone(), context.enabled_lanes(step));
        site.is_partial |= lanes != context.active.lanes;
        if let Some(valid) = aim(context, step) {
            let mut addresses = [0; CHUNK];
            for chunk in Active::new(lanes).chunks() {
                step.addressing().of_chunk(&context.registers.rows(), chunk, &mut addresses);
                if lanes.0[chunk] == u32::MAX {
                    site.spacing.admit(&addresses, width);
                }
                for (addresses, first) in addresses.chunks(width).zip((0..).step_by(width)) {
                    let lanes = Bits(u64::from(lanes.0[chunk]) >> first & ((1 << width) - 1));
                    if lanes.0 != 0 && !site.pattern.admit(&Sample { lanes, addresses }, step, &valid) {
                        site.pattern = Pattern::Irregular;
                    }
                }
            }
        }
        if !access::is_divisible(&access) {
            site.pattern = Pattern::Irregular;
        }
        let code = |site: &Site| match &site.pattern {
            Pattern::Regular { layout, .. } => (site.is_partial, Ok((layout.offsets, site.spacing))),
            other => (site.is_partial, Err(*other == Pattern::Unseen)),
        };
        code(site) != code(&before)
    }

    /// For steps that keep missing for a reason that it does not record.
    pub fn give_up(&mut self, steps: Range<usize>) {
        self.sites[steps].iter_mut().for_each(|site| site.pattern = Pattern::Irregular);
    }
}

/// Whether every lane of a load would succeed.
fn is_valid(context: &mut Context, step: &Step) -> bool {
    let (Some(valid), addressing) = (aim(context, step), step.addressing()) else { return false };
    context.enabled_lanes(step).iter().all(|lane| {
        let address = addressing.of(&context.registers.rows(), lane / CHUNK, lane);
        valid.contains(&address)
            && valid.end - address >= addressing.bytes.into()
            && address & addressing.misaligned == 0
    })
}

impl Spacing {
    fn admit(&mut self, addresses: &[u64; CHUNK], width: usize) {
        let distances = std::array::from_fn(|strip| addresses[strip * width % CHUNK].wrapping_sub(addresses[0]) as i64);
        let own = Self::Fixed(distances.map(|distance| distance as i32));
        let is_near = distances.iter().all(|distance| distance.unsigned_abs() < MAX_OFFSET);
        *self = if is_near && [Self::Unseen, own].contains(self) { own } else { Self::Varying };
    }
}

impl Pattern {
    /// Says whether it explains the sample too, which it may change to do.
    fn admit(&mut self, sample: &Sample, step: &Step, valid: &Range<u64>) -> bool {
        let (count, Some(first)) = (sample.lanes.0.count_ones(), sample.lanes.first()) else { return true };
        let own_space = access::narrow(step.addressing().space, sample.addresses[first]).0;
        match self {
            Self::Regular { space, .. } if *space != own_space => return false,
            Self::Regular { layout, witnesses, .. } if sample.fits(layout, step, valid) => {
                *witnesses = count.max(*witnesses);
                return true;
            }
            Self::Regular { witnesses, .. } if *witnesses >= count => return false,
            Self::Irregular => return false,
            Self::Regular { .. } | Self::Unseen => {}
        }
        let width = sample.addresses.len();
        let layout =
            sample.guess().and_then(|offsets| Layout::new(offsets, width, step.addressing().bytes, step.action()));
        let is_aligned =
            |layout: &Layout| layout.offsets.iter().all(|at| *at as u64 & step.addressing().misaligned == 0);
        let suits =
            |layout: &Layout| (own_space != Space::Local || layout.shape == Shape::Uniform) && is_aligned(layout);
        let Some(layout) = layout.filter(|layout| suits(layout) && sample.fits(layout, step, valid)) else {
            return false;
        };
        *self = Self::Regular { space: own_space, layout, witnesses: count };
        true
    }
}

impl Sample<'_> {
    /// Its own offsets if it is whole, and otherwise a line through its first two lanes.
    fn guess(&self) -> Option<Offsets> {
        let (width, mut lanes) = (self.addresses.len(), self.lanes);
        let between = |from: usize, to: usize| self.addresses[to].wrapping_sub(self.addresses[from]) as i64;
        let stride = lanes.next().zip(lanes.next()).map_or(0, |(from, to)| between(from, to) / (to - from) as i64);
        let mut offsets = Offsets::default();
        for lane in 0..width {
            let is_whole = self.lanes.0.count_ones() as usize == width;
            let offset = if is_whole { between(0, lane) } else { stride.checked_mul(lane as i64)? };
            offsets[lane] = (offset.unsigned_abs() < MAX_OFFSET).then_some(offset as i32)?;
        }
        Some(offsets)
    }

    /// Whether code for the layout would take it.
    fn fits(&self, layout: &Layout, step: &Step, valid: &Range<u64>) -> bool {
        let origin = |lane: usize| self.addresses[lane].wrapping_sub(layout.offsets[lane] as u64);
        let Some(first) = self.lanes.first().map(origin) else { return true };
        let [start, last] = [layout.reach.start, layout.reach.end - 1].map(|at| first.wrapping_add(at as u64));
        let is_valid = valid.contains(&start) && valid.contains(&last) && first & step.addressing().misaligned == 0;
        is_valid && { self.lanes }.all(|lane| origin(lane) == first)
    }
}
