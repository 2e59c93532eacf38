//! From an address to the host memory behind it.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_ir::{Action, Space, window};
use softwarp_memory::{Allocation, Memory, Permission};

use crate::step::{Context, Step};

/// Addresses with host memory behind them, which its maker keeps alive while the span is in use.
#[derive(Clone, Copy)]
pub struct Span {
    pub(super) start: u64,
    pub(super) host: *mut u8,
    pub(super) readable: u64,
    pub(super) writable: u64,
    pub(super) physical: u64,
}

// SAFETY: a span is only numbers until an access uses it, and those go through raw pointers.
unsafe impl Send for Span {}
// SAFETY: as for `Send`.
unsafe impl Sync for Span {}

impl Span {
    pub const EMPTY: Self = Self { start: 0, host: std::ptr::null_mut(), readable: 0, writable: 0, physical: 0 };

    /// For machine code, the offsets of its first address, of its host memory, and of its size for an action.
    pub const fn fields(action: Action) -> [usize; 3] {
        let size = if matches!(action, Action::Read) { offset_of!(Self, readable) } else { offset_of!(Self, writable) };
        [offset_of!(Self, start), offset_of!(Self, host), size]
    }

    /// A constant bank, whose addresses start at 0.
    ///
    /// # Safety
    ///
    /// The allocation must outlive every use of the span.
    pub unsafe fn of_constants(bank: &Allocation) -> Self {
        Self { start: 0, writable: 0, ..Self::of(bank) }
    }

    /// The same memory at other addresses.
    pub fn starting_at(self, start: u64) -> Self {
        Self { start, ..self }
    }

    fn of(allocation: &Allocation) -> Self {
        let (host, readable, writable) = allocation.kernel_view();
        Self { start: allocation.address, host, readable, writable, physical: allocation.physical }
    }

    /// Its part in a binding that starts in it.
    fn bound_to(self, binding: Range<u64>) -> Self {
        let is_writable = binding.start - self.start < self.writable;
        self.within(binding, if is_writable { Permission::ReadWrite } else { Permission::Read })
    }

    /// Its part in a range that overlaps it.
    fn within(self, range: Range<u64>, permission: Permission) -> Self {
        let skipped = range.start.saturating_sub(self.start);
        let left = |bytes: u64| bytes.min(range.end - self.start) - skipped;
        Self {
            start: self.start + skipped,
            host: self.host.wrapping_add(skipped as usize),
            readable: left(self.readable),
            writable: if permission == Permission::ReadWrite { left(self.writable) } else { 0 },
            physical: self.physical + skipped,
        }
    }
}

/// Bytes at an alignment that suits any access. As in global memory, reads may pass their end
/// as far as the next multiple of the padding.
#[derive(Hash)]
pub struct AlignedBytes {
    padded: Box<[Padding]>,
    size: usize,
}

#[derive(Clone, Copy, Hash)]
#[repr(align(128))]
struct Padding([u8; 128]);

impl AlignedBytes {
    pub fn zeroed(size: usize) -> Self {
        Self { padded: vec![Padding([0; _]); size.div_ceil(size_of::<Padding>())].into(), size }
    }

    pub fn new(bytes: &[u8]) -> Self {
        let mut copy = Self::zeroed(bytes.len());
        for (to, from) in copy.padded.iter_mut().zip(bytes.chunks(size_of::<Padding>())) {
            to.0[..from.len()].copy_from_slice(from);
        }
        copy
    }

    /// Without the padding.
    pub fn size(&self) -> usize {
        self.size
    }

    /// With the padding.
    #[inline(always)]
    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: the elements are bytes with no gaps, and only a caller that has `self` mutably can write them.
        unsafe { std::slice::from_raw_parts(self.padded.as_ptr().cast(), size_of_val(&*self.padded)) }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.padded.fill(Padding([0; _]));
    }

    #[inline(always)]
    pub(super) fn for_reading(&self) -> Span {
        Span {
            host: self.padded.as_ptr().cast_mut().cast(),
            readable: size_of_val(&*self.padded) as u64,
            ..Span::EMPTY
        }
    }

    /// For the other blocks of a cluster.
    ///
    /// # Safety
    ///
    /// The bytes must outlive every use of the span, and no two host threads may use them at once.
    pub unsafe fn share(&mut self) -> Span {
        self.for_writing()
    }

    #[inline(always)]
    fn for_writing(&mut self) -> Span {
        let span = self.for_reading();
        Span { host: self.padded.as_mut_ptr().cast(), writable: self.size as u64, ..span }
    }
}

/// The allocations that a block has used, so that it seldom needs the device's lock.
pub struct Windows {
    /// The span that each memory step used last.
    sites: Box<[Span]>,
    /// By the span's start and the allocation's id.
    spans: BTreeMap<(u64, u64), Span>,
    held: HeldAllocations,
    /// By site: all that an access with a binding may reach.
    bindings: BTreeMap<u32, Range<u64>>,
}

/// Keeps the allocations behind a block's spans alive. Deferred writes share it, as they can outlast the block.
pub type HeldAllocations = Arc<Mutex<Vec<Arc<Allocation>>>>;

impl Windows {
    pub fn new(sites: usize, bindings: BTreeMap<u32, Range<u64>>) -> Self {
        Self {
            sites: vec![Span::EMPTY; sites].into(),
            spans: BTreeMap::new(),
            held: HeldAllocations::default(),
            bindings,
        }
    }

    pub fn sites(&self) -> &[Span] {
        &self.sites
    }

    pub fn held(&self) -> &HeldAllocations {
        &self.held
    }

    #[inline(always)]
    fn find(&mut self, memory: &Memory, site: u32, address: u64) -> Span {
        let last = self.sites[site as usize];
        if address.wrapping_sub(last.start) < last.readable { last } else { self.search(memory, site, address) }
    }

    #[inline(never)]
    fn search(&mut self, memory: &Memory, site: u32, address: u64) -> Span {
        let binding = self.bindings.get(&site).cloned();
        let address = binding.as_ref().map_or(address, |binding| binding.start);
        let known = self.spans.range(..=(address, u64::MAX)).next_back().map(|(_, span)| *span);
        let span = known.filter(|span| address - span.start < span.readable).or_else(|| {
            let (allocation, range, permission) = memory.reachable_at_or_before(address)?;
            let span = Span::of(&allocation).within(range, permission);
            if self.spans.insert((span.start, allocation.id), span).is_none() {
                self.held.lock().push(allocation);
            }
            Some(span)
        });
        let span = match binding {
            Some(binding) => {
                span.filter(|span| address - span.start < span.readable).map(|span| span.bound_to(binding))
            }
            None => span,
        };
        self.sites[site as usize] = span.unwrap_or(Span::EMPTY);
        self.sites[site as usize]
    }
}

/// The space that an address lies in, and the address there.
#[inline(always)]
pub fn narrow(space: Space, address: u64) -> (Space, u64) {
    let offset = address & u64::from(u32::MAX);
    match (space, (address >> 32) as u32) {
        (Space::Generic, window::SHARED) => (Space::Shared, offset),
        (Space::Generic, window::LOCAL) => (Space::Local, offset),
        (Space::Generic, window::PARAM) => (Space::Param, offset),
        (Space::Generic, _) => (Space::Global, address),
        _ => (space, address),
    }
}

/// The span that holds the address, if any does. Local memory has none.
#[inline(always)]
pub fn span(context: &mut Context, site: u32, space: Space, address: u64) -> Span {
    match space {
        Space::Shared => context.block.shared.for_writing(),
        Space::Global => {
            context.block.watch.read_global_memory = true;
            context.block.windows.find(&context.setup.environment.memory, site, address)
        }
        Space::Constant => context.setup.constants,
        Space::Param => context.setup.params.for_reading(),
        Space::Local | Space::Generic => Span::EMPTY,
    }
}

/// Makes a step's site hold the memory around one of its addresses, and gives the addresses that are then valid there.
/// Local memory has no span, and grows instead.
pub fn aim(context: &mut Context, step: &Step, address: u64) -> Range<u64> {
    let (space, offset) = narrow(step.addressing().space, address);
    let window = address - offset;
    if space == Space::Local {
        return window..window + u64::from(context.local.reach(offset + u64::from(step.addressing().bytes)));
    }
    let span = span(context, step.site, space, offset);
    let span = span.starting_at(span.start + window);
    context.block.windows.sites[step.site as usize] = span;
    span.start..span.start + if step.action() == Action::Read { span.readable } else { span.writable }
}
