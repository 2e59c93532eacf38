//! The observer of a block: it takes each step to the checks that it concerns.

mod arrivals;
mod batch;
mod bounds;
mod bulk;
mod cluster;
mod conflicts;
mod lanes;
mod local;
mod locate;
mod locks;
mod matrix_operands;
mod nans;
mod operations;
mod polling;
mod products;
mod proxies;
mod ranges;
mod signals;
mod spare;
mod subword;
mod synchronise;
mod tensor_memory;
mod values;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use softwarp_exec::Shape;
use softwarp_exec::observe::{
    BlockObserver, CHUNK, Distances, FrameChange, Lanes, MAX_CHUNKS, Moment, Movement, Outcome, Row, Setup, Slot, Step,
    StepContext,
};
use softwarp_ir::{Action, Divergence, Origin};
use softwarp_memory::event::AccessEvent;

pub use arrivals::MASK_HELP;
pub use cluster::Clusters;
pub use proxies::ProxyFences;
pub use subword::SubwordAtomics;

use crate::State;
use crate::history::Actor;
use crate::launch::LaunchCheck;
use crate::order::{BlockClocks, WarpLanes};
use crate::races::{DeferredAccesses, Distance};
use crate::shadow::{Extent, RegionId, RegionKind, ShadowRegion, by_page};
use crate::sites::{AccessMode, SiteId};
use crate::taint::{Results, Taints};
use crate::undefined::Use;

pub struct BlockCheck {
    launch: Arc<LaunchCheck>,
    storage: BlockStorage,
    running: Option<Running>,
}

/// What one block leaves to the next, to save allocating it again.
struct BlockStorage {
    shape: Shape,
    fixed_stages: Option<Arc<dyn softwarp_exec::FixedStages>>,
    lanes: usize,
    shared: RegionId,
    /// By each gang's first chunk.
    taints: Vec<Taints>,
    /// For each thread, the calls that it is in.
    calls: Vec<Vec<Origin>>,
    deferred: DeferredAccesses,
    /// These are kept between steps only for their memory.
    event: Option<Box<AccessEvent>>,
    distances: Box<Distances>,
    batch: batch::Batch,
    results: Results,
    /// Present under `--first-nan`, until that has been found.
    nans: Option<Box<nans::Nans>>,
}

struct Running {
    order: BlockClocks,
    barriers: synchronise::Barriers,
    arrivals: arrivals::Arrivals,
    /// If the compiler has fixed the block's size.
    spare: Option<spare::SpareThreads>,
    rare: Rare,
}

/// What only some kernels have.
#[derive(Default)]
struct Rare {
    products: products::Products,
    proxies: proxies::BlockProxies,
    locks: locks::HeldLocks,
    polling: polling::Polling,
    /// A fence of the block has reached the host.
    has_system_fence: bool,
}

/// A block's observer at one step.
struct StepCheck<'a, 'b> {
    launch: &'a LaunchCheck,
    storage: &'a mut BlockStorage,
    order: &'a mut BlockClocks,
    barriers: &'a mut synchronise::Barriers,
    arrivals: &'a mut arrivals::Arrivals,
    spare: Option<&'a mut spare::SpareThreads>,
    rare: &'a mut Rare,
    context: StepContext<'a, 'b>,
    step: &'a Step,
}

impl BlockCheck {
    pub fn new(launch: Arc<LaunchCheck>, setup: &Setup) -> Self {
        let (shape, lanes) = (setup.shape, setup.lanes() as usize);
        let bytes = u64::from(setup.program.kernel().shared_bytes) + u64::from(shape.dynamic_shared_bytes);
        let extent = Extent { range: 0..bytes, kind: RegionKind::Shared, ..Extent::default() };
        let shared = launch.checker.state.lock().shadow.add(ShadowRegion::new(extent, false));
        let (taints, calls, deferred, event, batch, results, nans) = Default::default();
        Self {
            launch,
            storage: BlockStorage {
                shape,
                fixed_stages: setup.fixed_stages.clone(),
                lanes,
                shared,
                taints,
                calls,
                deferred,
                event,
                distances: Box::new([Row::ZERO; _]),
                batch,
                results,
                nans,
            },
            running: None,
        }
    }

    /// Apart from `step`, so that the many steps that need no check pay for no frame.
    #[inline(never)]
    fn check(&mut self, context: StepContext) -> Outcome {
        if self.storage.nans.is_some() { self.at(context).check_with_nans() } else { self.at(context).check() }
    }

    fn at<'a, 'b>(&'a mut self, context: StepContext<'a, 'b>) -> StepCheck<'a, 'b> {
        let Running { order, barriers, arrivals, spare, rare } =
            self.running.as_mut().expect("a block starts before it steps");
        StepCheck {
            launch: &self.launch,
            storage: &mut self.storage,
            order,
            barriers,
            arrivals,
            spare: spare.as_mut(),
            rare,
            step: context.step(),
            context,
        }
    }
}

impl Drop for BlockCheck {
    fn drop(&mut self) {
        self.finish();
        self.launch.checker.state.lock().shadow.remove(self.storage.shared, SiteId::default());
    }
}

impl BlockObserver for BlockCheck {
    fn start(&mut self, block: u64) -> bool {
        let (state, storage, kernel) =
            (&mut *self.launch.checker.state.lock(), &mut self.storage, self.launch.checked.kernel());
        let actor = Actor { command: state.streams.running(self.launch.stream), start: state.history.advance(), block };
        actor.command.shape.get_or_init(|| storage.shape);
        actor.command.is_shader.store(kernel.shader.is_some(), std::sync::atomic::Ordering::Relaxed);
        storage.fixed_stages.iter().for_each(|stages| _ = actor.command.fixed_stages.set(Arc::downgrade(stages)));
        state.journal.iter_mut().for_each(|journal| journal.start_block(&actor));
        state.shadow[storage.shared].renew(actor.start);
        for (page, offset, bytes) in by_page(self.launch.checked.reserved_shared()) {
            state.shadow.page(storage.shared, page).0.definedness.define(offset.into()..usize::from(offset + bytes));
        }
        state.clusters.join(&actor, storage);
        storage.taints.clear();
        storage.taints.resize_with(storage.lanes.div_ceil(CHUNK), Taints::default);
        storage.calls.clear();
        storage.deferred.forget();
        storage.nans = state.seeks_nan.then(|| Box::new(nans::Nans::new(storage.taints.len())));
        let checked = &self.launch.checked;
        let across_cluster = (checked.has_mbarriers && storage.shape.cluster_blocks() > 1).then_some(Distance::Blocks);
        let order = BlockClocks::new(
            actor,
            storage.lanes,
            kernel.warp_size as usize,
            kernel.divergence != Divergence::Independent,
            checked.partial_order.max(across_cluster),
        );
        let spare = kernel.bounds.required_block.map(|_| spare::SpareThreads::new(storage.lanes, order.warp_size));
        let (barriers, arrivals, rare) = Default::default();
        self.running = Some(Running { order, barriers, arrivals, spare, rare });
        storage.nans.is_some()
    }

    fn finish(&mut self) {
        if let Some(running) = self.running.take() {
            let (state, actor) = (&mut *self.launch.checker.state.lock(), &running.order.actor);
            running.spare.iter().flat_map(|spare| spare.races()).for_each(|race| state.report_race(race, actor));
            state.clusters.leave(actor, &self.storage);
            self.launch.waiting_blocks.fetch_sub(running.rare.polling.is_waiting().into(), Ordering::Relaxed);
            self.launch.finished_blocks.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn step(&mut self, mut context: StepContext) -> Outcome {
        let BlockStorage { taints, nans, .. } = &self.storage;
        if context.step().access_kind.is_none()
            && nans.is_none()
            && taints[context.first_thread() / CHUNK].is_clean()
            && context.step().op.is_pure()
        {
            return context.execute();
        }
        self.check(context)
    }

    fn moment(&mut self, context: StepContext, moment: Moment) {
        let (step, lanes, mut check) = (context.step(), context.active_lanes(), self.at(context));
        match moment {
            Moment::Decide => {
                check.require_defined(step.sources(), lanes, Use::Branch);
                check.note_progress(lanes);
            }
            Moment::Meet => check.come_to_warp_operation(),
            Moment::Arrive => {
                check.require_defined(step.sources(), lanes, Use::Branch);
                check.arrive();
            }
            Moment::Pass => {
                check.pass();
                check.write_results(lanes);
            }
            Moment::Exit => check.exit(),
        }
    }

    fn moved(&mut self, first_thread: u32, lanes: Lanes, movement: Movement) {
        let (BlockStorage { taints, calls, nans, lanes: threads, .. }, first) =
            (&mut self.storage, first_thread as usize);
        if let FrameChange::Return(_) = movement.frame {
            lanes.iter().for_each(|lane| _ = calls[first + lane].pop());
        }
        let carriers = nans.as_mut().map(|nans| &mut nans.carriers[first / CHUNK]);
        for taints in [&mut taints[first / CHUNK]].into_iter().chain(carriers).filter(|taints| !taints.is_clean()) {
            taints.follow(lanes, movement, |lane| calls.get(first + lane).map_or(0, Vec::len));
        }
        if let FrameChange::Call(origin, _) = movement.frame {
            calls.resize(*threads, Vec::new());
            lanes.iter().for_each(|lane| calls[first + lane].push(origin));
        }
    }
}

impl<'a> StepCheck<'a, '_> {
    fn lock(&self) -> parking_lot::MutexGuard<'a, State> {
        self.launch.checker.state.lock()
    }

    fn taints(&self) -> &Taints {
        &self.storage.taints[self.context.first_thread() / CHUNK]
    }

    fn write_results(&mut self, lanes: Lanes) {
        let BlockStorage { taints, results, .. } = &mut *self.storage;
        if !results.is_empty() {
            self.context.observe_pure_steps();
        }
        taints[self.context.first_thread() / CHUNK].write(self.step.dests(), lanes, results);
    }

    fn require_defined(&self, slots: &[Slot], lanes: Lanes, how: Use) {
        let tainted = self.context.without_helpers(self.taints().lanes(slots) & lanes);
        if !tainted.is_empty() {
            let state = &mut *self.lock();
            let site = self.site(state, AccessMode::plain(Action::Read));
            tainted
                .iter()
                .filter_map(|lane| self.taints().cause(slots, lane))
                .for_each(|cause| state.report_use(cause, how, site));
        }
    }

    fn site(&self, state: &mut State, mode: AccessMode) -> SiteId {
        let calls = match &self.storage.calls[..] {
            [] => &[][..],
            all => &all[usize::from(self.thread(self.context.active_lanes().iter().next().unwrap_or(0)))],
        };
        state.sites.of_step(&self.launch.checked, self.step.origin, calls, mode)
    }

    fn thread(&self, lane: usize) -> u16 {
        (self.context.first_thread() + lane) as u16
    }

    fn lane(&self, thread: u16) -> usize {
        usize::from(thread) - self.context.first_thread()
    }

    fn name(&self, lane: usize) -> String {
        self.order.actor.name(self.thread(lane).into()).unwrap_or_default()
    }

    fn subsets(&self, lanes: Lanes) -> impl Iterator<Item = WarpLanes> + use<> {
        let (size, first) = (self.order.warp_size, self.context.first_thread() / self.order.warp_size);
        (0..MAX_CHUNKS * CHUNK / size)
            .map(move |warp| WarpLanes { warp: first + warp, lanes: lanes.of_warp(warp, size) })
            .filter(|subset| subset.lanes != 0)
    }

    /// The first of the lanes, by its number in the gang.
    fn first_lane(&self, subset: WarpLanes) -> usize {
        subset.warp * self.order.warp_size + subset.lanes.trailing_zeros() as usize - self.context.first_thread()
    }

    fn is_amd(&self) -> bool {
        self.launch.checked.is_amd()
    }
}
