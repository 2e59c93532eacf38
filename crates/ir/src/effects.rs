//! What each operation reads, writes, orders and waits for.
//!
//! Passes, `check`, `timing` and `debug` ask here, and name an operation only where they treat it in a way of its own.

use crate::tensor_memory::Verb;
use crate::{
    Access, AsyncGroup, AsyncOp, BulkCopy, Inst, LevelFrom, Op, Order, Pseudo, Role, Route, Service, Space, Special,
    StageOp, TextureOp, WarpOp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub depends_on: Dependence,
    pub memory: Option<MemoryEffect>,
    /// It reads a texture's or a tensor's descriptor, through a source.
    pub reads_descriptor: bool,
    /// No access may be moved across it.
    pub orders_memory: bool,
    pub then: Continuation,
    pub may_fault: bool,
    /// It counts instructions or informs a later pass, so it stays even though it computes nothing.
    pub is_bookkeeping: bool,
}

/// What the results depend on, apart from memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    /// The lane's own sources, and what is fixed for its thread.
    Sources,
    /// The sources of other lanes or threads too.
    OtherLanes,
    /// Which lanes execute it together.
    ActiveLanes,
    /// Something that changes while the thread does nothing: a clock, or what other threads have done.
    Volatile,
}

/// What a thread does before its next instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Continuation {
    Continues,
    /// It calls a routine of the device's runtime, which the engine executes in one step.
    CallsService,
    WaitsForWarp,
    WaitsForBlock,
    Sleeps,
    Calls,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryEffect {
    pub unit: MemoryUnit,
    /// For a copy, what it does to global memory, or to its destination if that is all shared.
    pub action: Action,
    pub reads: Spaces,
    pub writes: Spaces,
    pub completion: Completion,
}

/// What makes an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryUnit {
    /// Each lane at one address, as [`Op::access`] describes.
    LoadStore,
    Texture,
    /// The tensor memory accelerator (TMA).
    BulkCopy,
    TensorCore,
    /// The operations of `tcgen05`. Their accesses to tensor memory are in no address space.
    TensorMemory,
    /// The device's runtime: `printf`, `assert` and `malloc`.
    Service,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Read,
    Write,
    Atomic,
}

/// What tells a thread that an access has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Completion {
    ProgramOrder,
    /// A wait for the group that the thread committed it in.
    Group(AsyncGroup),
    /// The phase of the `mbarrier` that counts its bytes.
    Mbarrier,
}

/// A set of address spaces. A generic address may be in several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spaces(u8);

impl Spaces {
    pub const NONE: Self = Self(0);
    pub const GLOBAL: Self = Self::of(Space::Global);
    pub const SHARED: Self = Self::of(Space::Shared);

    #[inline]
    pub const fn of(space: Space) -> Self {
        Self(if matches!(space, Space::Generic) { u8::MAX } else { 1 << space as u8 })
    }

    #[inline]
    pub const fn includes(self, space: Space) -> bool {
        self.0 & Self::of(space).0 != 0
    }
}

impl Op {
    #[inline(always)]
    pub fn effects(&self) -> Effects {
        const NONE: Effects = Effects::NONE;
        const ORDERS: Effects = Effects { orders_memory: true, ..NONE };
        const ACROSS_WARP: Effects =
            Effects { depends_on: Dependence::OtherLanes, then: Continuation::WaitsForWarp, ..ORDERS };
        const ON_TEXTURE: Effects = Effects { reads_descriptor: true, may_fault: true, ..NONE };
        match self {
            Self::Alu(_) => NONE,
            Self::Special(Special::Clock | Special::Timer) => Effects { depends_on: Dependence::Volatile, ..NONE },
            Self::Special(
                Special::ThreadId(_)
                | Special::BlockSize(_)
                | Special::BlockId(_)
                | Special::GridSize(_)
                | Special::LaneId
                | Special::WarpId
                | Special::WarpsPerSm
                | Special::SmId
                | Special::SmCount
                | Special::GridId
                | Special::DynamicSharedBytes
                | Special::ClusterSize(_)
                | Special::ClusterId(_)
                | Special::ClusterCount(_)
                | Special::BlockInCluster(_)
                | Special::ClusterBlocks
                | Special::ClusterRank
                | Special::ExplicitCluster
                | Special::GridWorkspace,
            ) => NONE,
            Self::ActiveMask => Effects { depends_on: Dependence::ActiveLanes, ..NONE },
            Self::Wave(_) => Effects { depends_on: Dependence::OtherLanes, ..NONE },

            Self::Load { access, .. } => Effects::of_access(access, Action::Read),
            Self::Store(access) => Effects::of_access(access, Action::Write),
            Self::Atomic(access, _) => Effects::of_access(access, Action::Atomic),
            Self::CheckAlignment(..) => Effects { may_fault: true, ..NONE },
            Self::Stage(StageOp::Input(..)) => NONE,
            Self::Stage(StageOp::Output { .. }) => ORDERS,
            Self::Stage(StageOp::Derivative { .. }) => Effects { depends_on: Dependence::ActiveLanes, ..NONE },
            Self::Texture(TextureOp::Sample(sample)) => {
                let in_quads = matches!(sample.level, LevelFrom::Quad);
                let depends_on = if in_quads { Dependence::ActiveLanes } else { Dependence::Sources };
                Effects { depends_on, ..ON_TEXTURE }.with(MemoryEffect::read(
                    MemoryUnit::Texture,
                    Space::Global,
                    Completion::ProgramOrder,
                ))
            }
            Self::Texture(_) => ON_TEXTURE,
            Self::BulkCopy(bulk) => {
                Effects { reads_descriptor: bulk.dimensions > 0, ..ORDERS }.with(bulk.memory_effect())
            }
            Self::TensorMemory(op) => {
                let depends_on = if op.verb == Verb::Allocate { Dependence::Volatile } else { Dependence::OtherLanes };
                Effects { depends_on, ..ORDERS }.with(op.verb.memory_effect())
            }
            Self::Fence(..) | Self::Async(AsyncOp::Commit(_) | AsyncOp::Wait(..)) | Self::ClusterArrive => ORDERS,
            Self::ProxyFence(_) | Self::GridDependency(_) => ORDERS,
            Self::ClusterTest => Effects { depends_on: Dependence::Volatile, ..ORDERS },

            Self::Warp(WarpOp::Mma(product)) if product.is_asynchronous() => ACROSS_WARP.with(MemoryEffect::read(
                MemoryUnit::TensorCore,
                Space::Shared,
                Completion::Group(AsyncGroup::Wgmma),
            )),
            Self::Warp(
                WarpOp::Sync
                | WarpOp::Permute
                | WarpOp::VoteAll
                | WarpOp::VoteAny
                | WarpOp::VoteUniform
                | WarpOp::Ballot
                | WarpOp::MatchAny
                | WarpOp::MatchAll
                | WarpOp::Reduce(..)
                | WarpOp::Mma(_)
                | WarpOp::ScaledMma(..)
                | WarpOp::QuadMma(_)
                | WarpOp::TileShuffle(_),
            )
            | Self::Pseudo(Pseudo::Shuffle | Pseudo::FreeVote) => ACROSS_WARP,
            Self::Barrier(_) => Effects { then: Continuation::WaitsForBlock, may_fault: true, ..ACROSS_WARP },
            Self::Sleep => Effects { then: Continuation::Sleeps, ..ORDERS },
            Self::Call(_) | Self::CallIndirect => Effects { then: Continuation::Calls, may_fault: true, ..ORDERS },
            Self::Service(service) => {
                let call = Effects { then: Continuation::CallsService, may_fault: true, ..ORDERS };
                match service {
                    Service::Printf => {
                        call.with(MemoryEffect::read(MemoryUnit::Service, Space::Generic, Completion::ProgramOrder))
                    }
                    // What these touch belongs to the runtime and the compiler, so the program cannot race with it.
                    Service::AssertFail | Service::Malloc | Service::Free | Service::HostCall | Service::Runtime(_) => {
                        call
                    }
                }
            }

            Self::CountThreads(_) | Self::Pseudo(Pseudo::Tally { .. } | Pseudo::Undefined | Pseudo::Use) => {
                Effects { is_bookkeeping: true, ..NONE }
            }
        }
    }

    /// Whether an instance whose results are unused can be dropped.
    #[inline]
    pub fn is_pure(&self) -> bool {
        let effects = self.effects();
        effects == Effects { depends_on: effects.depends_on, ..Effects::NONE }
    }

    /// Whether it gives the same results anywhere that its sources are the same.
    #[inline]
    pub fn is_movable(&self) -> bool {
        self.is_pure() && matches!(self.effects().depends_on, Dependence::Sources | Dependence::OtherLanes)
    }

    /// Whether other lanes may run before the next instruction, so that a segment of straight code ends here.
    #[inline]
    pub fn ends_segment(&self) -> bool {
        !matches!(self.effects().then, Continuation::Continues | Continuation::CallsService)
    }

    /// Whether it goes through the SM's L1 and shared-memory pipeline.
    #[inline]
    pub fn uses_memory_pipeline(&self) -> bool {
        self.effects().memory.is_some_and(|memory| match memory.unit {
            MemoryUnit::LoadStore | MemoryUnit::Texture | MemoryUnit::BulkCopy => true,
            MemoryUnit::TensorCore | MemoryUnit::TensorMemory | MemoryUnit::Service => false,
        })
    }
}

impl Inst {
    /// Whether it gives a value that may change while the thread does nothing.
    pub fn polls(&self) -> bool {
        self.op.effects().depends_on == Dependence::Volatile && !self.dests.is_empty()
    }
}

impl Effects {
    const NONE: Self = Self {
        depends_on: Dependence::Sources,
        memory: None,
        reads_descriptor: false,
        orders_memory: false,
        then: Continuation::Continues,
        may_fault: false,
        is_bookkeeping: false,
    };

    #[inline(always)]
    fn with(self, memory: MemoryEffect) -> Self {
        Self { memory: Some(memory), may_fault: true, ..self }
    }

    #[inline(always)]
    fn of_access(access: &Access, action: Action) -> Self {
        let unless = |other: Action| if action == other { Spaces::NONE } else { Spaces::of(access.space) };
        let completion = match (access.role, action) {
            (Role::AsyncCopy, Action::Write) => Completion::Group(AsyncGroup::Copies),
            _ => Completion::ProgramOrder,
        };
        let (reads, writes) = (unless(Action::Write), unless(Action::Read));
        let is_strong = action == Action::Atomic || access.order != Order::Weak;
        let depends_on = if is_strong { Dependence::Volatile } else { Dependence::Sources };
        Self { depends_on, orders_memory: is_strong, ..Self::NONE }.with(MemoryEffect {
            unit: MemoryUnit::LoadStore,
            action,
            reads,
            writes,
            completion,
        })
    }
}

impl MemoryEffect {
    #[inline(always)]
    fn read(unit: MemoryUnit, space: Space, completion: Completion) -> Self {
        Self { unit, action: Action::Read, reads: Spaces::of(space), writes: Spaces::NONE, completion }
    }
}

impl BulkCopy {
    #[inline(always)]
    fn memory_effect(&self) -> MemoryEffect {
        let write = if self.reduction.is_some() { Action::Atomic } else { Action::Write };
        let (action, reads, writes, completion) = match self.route {
            Route::Load => (Action::Read, Spaces::GLOBAL, Spaces::SHARED, Completion::Mbarrier),
            Route::Store => (write, Spaces::SHARED, Spaces::GLOBAL, Completion::Group(AsyncGroup::Bulk)),
            Route::Peer => (write, Spaces::SHARED, Spaces::SHARED, Completion::Mbarrier),
            Route::Cancel => (write, Spaces::NONE, Spaces::SHARED, Completion::Mbarrier),
        };
        MemoryEffect { unit: MemoryUnit::BulkCopy, action, reads, writes, completion }
    }
}

impl Verb {
    #[inline(always)]
    fn memory_effect(self) -> MemoryEffect {
        let (none, shared, group) = (Spaces::NONE, Spaces::SHARED, Completion::Group);
        let (action, reads, writes, completion) = match self {
            Self::Allocate => (Action::Write, none, shared, Completion::ProgramOrder),
            Self::Free | Self::Relinquish => (Action::Write, none, none, Completion::ProgramOrder),
            Self::Load(_) => (Action::Read, none, none, group(AsyncGroup::TensorLoads)),
            Self::Store(_) => (Action::Write, none, none, group(AsyncGroup::TensorStores)),
            Self::Shift => (Action::Write, none, none, group(AsyncGroup::TensorCore)),
            Self::Copy(..) | Self::Mma(_) => (Action::Write, shared, none, group(AsyncGroup::TensorCore)),
            Self::Commit { .. } => (Action::Atomic, shared, shared, Completion::Mbarrier),
        };
        MemoryEffect { unit: MemoryUnit::TensorMemory, action, reads, writes, completion }
    }
}
