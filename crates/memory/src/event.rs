//! Access events: the one description of a memory access that `check`, `debug` and `timing` read.
//!
//! An event covers one instruction of up to 64 lanes, or one command of a stream. A load, a store or an atomic has an
//! address for each lane. Everything else lists ranges of bytes. Events are made only for a reader that asks for them.
//!
//! An event marks the start of its access. [`AccessKind::completion`] names what marks the end.

use softwarp_ir::tensor_map::Swizzle;
use softwarp_ir::tensor_memory::Shape;
use softwarp_ir::{Access, Action, AtomicOp, Completion, MemoryEffect, MemoryUnit, Op, Order, Scope, Space, Spaces};

/// The lanes that one event can describe: those of the widest warp.
pub const MAX_LANES: usize = 64;

/// What makes an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    /// A unit of an SM, for a warp's instruction.
    Unit(MemoryUnit),
    /// For a stream's copy or fill, which ends before the stream's next command.
    CopyEngine,
    /// For a library call, which does too.
    HostRoutine,
}

/// What is known of an access before its addresses are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessKind {
    pub agent: Agent,
    /// A copy both reads and writes, so each of its ranges has an action too.
    pub action: Action,
    /// The spaces that it may change.
    pub writes: Spaces,
    pub order: Order,
    pub scope: Scope,
    pub completion: Completion,
}

#[derive(Clone, Default)]
pub struct AccessEvent {
    pub kind: AccessKind,
    /// Empty unless it is a load, a store or an atomic.
    pub lanes: LaneAccess,
    /// Empty if it is.
    pub ranges: RangeAccess,
}

/// Is told of a stream's accesses, each just before it is made.
pub trait AccessObserver: Send + Sync {
    fn observe(&self, event: &AccessEvent);
}

/// One address for each lane. The addresses of lanes that take no part mean nothing.
#[derive(Clone)]
pub struct LaneAccess {
    pub access: Access,
    pub atomic: Option<AtomicOp>,
    /// Whether it gives the lanes a value.
    pub returns: bool,
    /// The lanes in each space. Parameters count as constant.
    pub global: u64,
    pub shared: u64,
    pub local: u64,
    pub constant: u64,
    /// Each in its lane's space, so never generic.
    pub addresses: [u64; MAX_LANES],
    /// The same with global addresses translated, for a model of the caches. Only a stepped block fills it in.
    pub physical: [u64; MAX_LANES],
}

/// Ranges of bytes, in the order in which they were accessed.
#[derive(Clone, Default)]
pub struct RangeAccess {
    pub list: Vec<AccessRange>,
    /// What a bulk copy moves through its own block's shared memory.
    pub shared_bytes: u32,
    /// The mbarrier of that block that counts those bytes.
    pub own_barrier: Option<u32>,
    pub has_tensor_map: bool,
    /// How a bulk reduction combines its elements.
    pub reduction: Option<AtomicOp>,
    /// A texture's samples, of up to four words each, for all lanes together.
    pub filtered_samples: u32,
    pub tensor_memory: Vec<TensorMemoryRange>,
    /// For `tcgen05`: the SMs that work on it, the multiply-adds of FP16 that keep one's tensor cores as long, and all
    /// its operations.
    pub sms: u32,
    pub pipe_products: u32,
    pub flops: u64,
}

/// Some columns of some lanes of a block's tensor memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorMemoryRange {
    /// An atomic adds to what is there.
    pub action: Action,
    /// The lane whose instruction asked for it.
    pub lane: u16,
    /// Of the block in its cluster.
    pub rank: u32,
    /// One bit for each.
    pub lanes: u128,
    pub columns: std::ops::Range<u32>,
    /// Present if it is the result of a product.
    pub product: Option<Shape>,
}

/// Slices of rows of consecutive bytes. A kernel's ranges have one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessRange {
    pub action: Action,
    /// Never generic.
    pub space: Space,
    /// The lane whose instruction asked for it.
    pub lane: u16,
    pub address: u64,
    /// In global memory: where a model of the caches finds it.
    pub physical: u64,
    /// Of one row.
    pub bytes: u64,
    /// For rows and then for slices: how many there are, and the bytes from one to the next.
    pub repeats: [(u64, u64); 2],
    /// The address in shared memory of the mbarrier that counts these bytes.
    pub barrier: Option<u32>,
    /// For a bulk copy: the offset of these bytes among all that it moves. For `tcgen05.mma`: see [`AccessRange::LINE_OF_B`].
    pub within_copy: u32,
    /// For a tensor's box in shared memory.
    pub swizzle: Swizzle,
}

impl AccessKind {
    /// `None` for an operation that accesses no memory.
    pub fn of(op: &Op) -> Option<Self> {
        let MemoryEffect { unit, action, writes, completion, .. } = op.effects().memory?;
        let (order, scope) = op.access().map(|access| (access.order, access.scope)).unwrap_or_default();
        Some(Self { agent: Agent::Unit(unit), action, writes, order, scope, completion })
    }

    /// Whether it has an address for each lane, and no ranges.
    #[inline(always)]
    pub fn is_by_lane(&self) -> bool {
        self.agent == Agent::Unit(MemoryUnit::LoadStore)
    }
}

/// A plain load.
impl Default for AccessKind {
    fn default() -> Self {
        let (agent, (order, scope)) = (Agent::Unit(MemoryUnit::LoadStore), Default::default());
        Self { agent, action: Action::Read, writes: Spaces::NONE, order, scope, completion: Completion::ProgramOrder }
    }
}

impl AccessEvent {
    /// A stream's copy between ranges of one shape. `None` is pageable host memory, or the pattern of a fill.
    pub fn copy(to: Option<AccessRange>, from: Option<AccessRange>) -> Self {
        let to = to.map(|range| AccessRange { action: Action::Write, ..range });
        let (action, writes) =
            if to.is_some() { (Action::Write, Spaces::GLOBAL) } else { (Action::Read, Spaces::NONE) };
        Self {
            kind: AccessKind { agent: Agent::CopyEngine, action, writes, ..AccessKind::default() },
            ranges: RangeAccess { list: from.into_iter().chain(to).collect(), ..RangeAccess::default() },
            ..Self::default()
        }
    }

    /// Each range has its own action.
    pub fn routine(list: Vec<AccessRange>) -> Self {
        let changes = list.iter().any(|range| range.action != Action::Read);
        let (action, writes) = if changes { (Action::Write, Spaces::GLOBAL) } else { (Action::Read, Spaces::NONE) };
        Self {
            kind: AccessKind { agent: Agent::HostRoutine, action, writes, ..AccessKind::default() },
            ranges: RangeAccess { list, ..RangeAccess::default() },
            ..Self::default()
        }
    }

    /// Makes it describe no access, and keeps its storage.
    #[inline(always)]
    pub fn clear(&mut self) {
        let Self { kind, lanes, ranges } = self;
        *kind = AccessKind::default();
        (lanes.global, lanes.shared, lanes.local, lanes.constant) = (0, 0, 0, 0);
        (ranges.shared_bytes, ranges.own_barrier, ranges.reduction, ranges.filtered_samples) = (0, None, None, 0);
        (ranges.sms, ranges.pipe_products, ranges.flops) = (0, 0, 0);
        ranges.list.clear();
        ranges.tensor_memory.clear();
    }
}

impl Default for LaneAccess {
    fn default() -> Self {
        let (atomic, returns, global, shared, local, constant) = Default::default();
        let (access, addresses) = (Access::plain(Space::Global, 1), [0; _]);
        Self { access, atomic, returns, global, shared, local, constant, addresses, physical: addresses }
    }
}

impl LaneAccess {
    /// The lanes in order, in groups that are each in one space. Only a generic access can have several.
    #[inline]
    pub fn by_space(&self) -> impl Iterator<Item = (Space, u64)> + use<> {
        let constant = if self.access.space == Space::Constant { Space::Constant } else { Space::Param };
        let spaces = [
            (Space::Global, self.global),
            (Space::Shared, self.shared),
            (Space::Local, self.local),
            (constant, self.constant),
        ];
        let mut left = self.global | self.shared | self.local | self.constant;
        std::iter::from_fn(move || {
            let (space, lanes) = spaces.into_iter().find(|(_, lanes)| lanes & left & left.wrapping_neg() != 0)?;
            let group = left & !u64::MAX.unbounded_shl((left & !lanes).trailing_zeros());
            left ^= group;
            Some((space, group))
        })
    }
}

impl AccessRange {
    /// A line that `tcgen05.mma` reads has its first row of A as its `within_copy`, or its first column of B plus this.
    pub const LINE_OF_B: u32 = 1 << 16;

    /// One row that a lane reads.
    #[inline(always)]
    pub fn new(lane: usize, (space, address): (Space, u64), bytes: u64) -> Self {
        let (action, lane, repeats) = (Action::Read, lane as u16, [(1, 0); 2]);
        Self {
            action,
            space,
            lane,
            address,
            physical: address,
            bytes,
            repeats,
            barrier: None,
            within_copy: 0,
            swizzle: Swizzle::default(),
        }
    }

    /// A read of global memory. `extent` is the bytes in a row, the rows in a slice, and the slices.
    pub fn pitched(address: u64, physical: u64, [bytes, rows, slices]: [u64; 3], pitches: [u64; 2]) -> Self {
        let repeats = [(rows, pitches[0]), (slices, pitches[1])];
        Self { physical, repeats, ..Self::new(0, (Space::Global, address), bytes) }
    }

    /// The address of each row.
    pub fn rows(&self) -> impl Iterator<Item = u64> + use<> {
        let Self { address, repeats: [(rows, row_pitch), (slices, slice_pitch)], .. } = *self;
        (0..slices).flat_map(move |slice| (0..rows).map(move |row| address + slice * slice_pitch + row * row_pitch))
    }
}
