//! Executable graphs: the nodes in an order that respects their edges, each with a stream, so that branches overlap.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use softwarp_runtime::device::{Device, Fence, Queue, StreamKind};
use softwarp_runtime::process::lock;

use super::condition::Condition;
use super::object::Destructor;
use super::{EdgeData, Graphs};
use crate::abi::Address;
use crate::handles::{Handle, Table};
use crate::status::{Result, Status, ensure};
use crate::streams;
use crate::work::Work;

/// Further branches share these streams.
const MAX_LANES: usize = 32;
pub const AUTO_FREE: u64 = 1;
pub const USE_NODE_PRIORITY: u64 = 8;

pub static EXECUTABLES: Table<Executable> = Table::new();

pub struct Executable {
    pub flags: u64,
    pub plan: Mutex<Arc<Plan>>,
    /// The stream of the last launch, and its end. Launches never overlap.
    pub last: Mutex<Option<(u64, Fence)>>,
}

#[derive(Clone)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub(super) conditions: Vec<Arc<Condition>>,
    pub(super) objects: Vec<Arc<Destructor>>,
    /// Its own streams, by context and lane. Lane 0 of the launch's context is the launch's stream.
    pub(super) lanes: Arc<Mutex<BTreeMap<(u32, usize), Queue>>>,
}

#[derive(Clone)]
pub struct Step {
    pub node: Handle,
    pub work: Work,
    pub bodies: Vec<Arc<Plan>>,
    pub is_enabled: bool,
    pub(super) after: Vec<(usize, EdgeData)>,
    lane: usize,
}

/// Why a graph cannot be instantiated.
pub struct Flaw {
    pub status: Status,
    /// A `cudaGraphInstantiateResult`.
    pub result: u32,
    pub node: Handle,
}

impl Flaw {
    const ERROR: u32 = 1;
    pub const INVALID_STRUCTURE: u32 = 2;
    pub const NODE_NOT_SUPPORTED: u32 = 3;
    pub const MULTIPLE_DEVICES: u32 = 4;
    pub const CONDITION_UNUSED: u32 = 5;

    pub fn at(result: u32, node: Handle) -> Self {
        Self { status: Status::InvalidValue, result, node }
    }
}

impl From<Status> for Flaw {
    fn from(status: Status) -> Self {
        Self { status, result: Self::ERROR, node: Handle::default() }
    }
}

impl From<Flaw> for Status {
    fn from(flaw: Flaw) -> Self {
        flaw.status
    }
}

impl Plan {
    pub fn of(graphs: &Graphs, graph: Handle) -> std::result::Result<Self, Flaw> {
        let nodes: BTreeMap<_, _> = graphs.nodes_of(graph)?.collect();
        let mut waiting: BTreeMap<_, _> = nodes.iter().map(|(handle, node)| (*handle, node.after.len())).collect();
        let mut dependents = BTreeMap::<_, Vec<_>>::new();
        graphs.edges(graph)?.into_iter().for_each(|(from, to, _)| dependents.entry(from).or_default().push(to));
        // Handles rise with time, so nodes start in the order in which they were added.
        let mut ready: BTreeSet<_> = waiting.iter().filter(|(_, count)| **count == 0).map(|(node, _)| *node).collect();
        let (mut steps, mut numbers, mut tips) = (Vec::<Step>::new(), BTreeMap::new(), Vec::new());
        while let Some(handle) = ready.pop_first() {
            let node = nodes[&handle];
            node.work.kernel().into_iter().try_for_each(|launch| launch.check())?;
            let after: Vec<(usize, _)> = node.after.iter().map(|(from, data)| (numbers[from], *data)).collect();
            let continued =
                after.iter().filter_map(|(from, _)| Some(steps[*from].lane).filter(|lane| tips[*lane] == *from)).min();
            let lane = continued.unwrap_or(if tips.len() < MAX_LANES { tips.len() } else { steps.len() % MAX_LANES });
            tips.resize(tips.len().max(lane + 1), 0);
            tips[lane] = steps.len();
            numbers.insert(handle, steps.len());
            let bodies = Self::of_bodies(graphs, &node.work)?;
            steps.push(Step { node: handle, work: node.work.clone(), bodies, is_enabled: true, after, lane });
            for dependent in dependents.get(&handle).into_iter().flatten() {
                let count = waiting.entry(*dependent).or_default();
                *count -= 1;
                ready.extend((*count == 0).then_some(*dependent));
            }
        }
        // What is left waits for a cycle, so a long enough walk back ends in one.
        let is_left = |node: &Handle| !numbers.contains_key(node);
        let back = |node: &Handle| nodes[node].after.iter().map(|(from, _)| *from).find(is_left);
        if let Some(node) = std::iter::successors(nodes.keys().copied().find(is_left), back).nth(nodes.len()) {
            return Err(Flaw::at(Flaw::INVALID_STRUCTURE, node));
        }
        let graph = &graphs.graphs[&graph];
        let objects = graph.objects.iter().map(|(_, destructor)| destructor.clone()).collect();
        Ok(Self { steps, conditions: graph.conditions.clone(), objects, lanes: Arc::default() })
    }

    pub fn of_bodies(graphs: &Graphs, work: &Work) -> std::result::Result<Vec<Arc<Self>>, Flaw> {
        work.bodies().iter().map(|body| Self::of(graphs, *body).map(Arc::new)).collect()
    }

    /// The step of a node, which may be in a body.
    pub fn step(self: &mut Arc<Self>, node: Handle) -> Result<&mut Step> {
        let has = |step: &Step| step.node == node || step.bodies.iter().any(|body| body.has(node));
        let step = Arc::make_mut(self).steps.iter_mut().find(|step| has(step)).ok_or(Status::InvalidValue)?;
        match step.bodies.iter().position(|body| body.has(node)) {
            Some(body) => step.bodies[body].step(node),
            None => Ok(step),
        }
    }

    fn has(&self, node: Handle) -> bool {
        self.steps.iter().any(|step| step.node == node || step.bodies.iter().any(|body| body.has(node)))
    }

    /// Fails if a launch would allocate what is still allocated, or free what is not. `own` is what it has allocated.
    fn check_memory(&self, frees_first: bool, own: &mut BTreeSet<Address>) -> Result<()> {
        self.steps.iter().try_for_each(|step| match &step.work {
            Work::Allocate(memory) => ensure(own.insert(memory.address) && (frees_first || !memory.is_live())),
            Work::Free(memory) => ensure(own.contains(&memory.address) || memory.is_live()),
            _ => step.bodies.iter().try_for_each(|body| body.check_memory(frees_first, own)),
        })
    }

    fn lane(&self, device: &Device, lane: usize) -> Queue {
        let create = || device.create_queue(StreamKind::NonBlocking);
        lock(&self.lanes).entry((device.context(), lane)).or_insert_with(create).clone()
    }

    pub fn run_to_end(&self, device: &Device) -> Result<()> {
        let stream = self.lane(device, 0);
        device.in_one_call(|| self.start(&stream))?;
        Ok(stream.synchronize()?)
    }

    fn start(&self, main: &Queue) -> Result<()> {
        self.conditions.iter().try_for_each(|condition| condition.reset(main))?;
        let home = (main.device().context(), 0);
        let places: Vec<_> = self.steps.iter().map(|step| (step.work.context().unwrap_or(home.0), step.lane)).collect();
        let crosses = |(to, step): (usize, &Step)| {
            step.after.iter().map(|(from, _)| *from).filter(|from| places[*from] != places[to]).collect::<Vec<_>>()
        };
        let signalling: BTreeSet<usize> = self.steps.iter().enumerate().flat_map(crosses).collect();
        let begun = places.iter().any(|place| *place != home).then(|| main.record());
        let (mut streams, mut events) = (BTreeMap::from([(home, main.clone())]), BTreeMap::new());
        for (index, (step, place)) in self.steps.iter().zip(&places).enumerate() {
            if !streams.contains_key(place) {
                let stream = self.lane(step.work.device().unwrap_or(main.device()), step.lane);
                begun.iter().try_for_each(|begun| stream.wait_for(begun))?;
                streams.insert(*place, stream);
            }
            let stream = &streams[place];
            crosses((index, step)).iter().try_for_each(|from| stream.wait_for(&events[from]))?;
            match &step.work {
                _ if !step.is_enabled => {}
                Work::Child(_) => step.bodies[0].start(stream)?,
                Work::Conditional(conditional) => conditional.start(step.bodies.clone(), stream)?,
                work => work.start(stream)?,
            }
            events.extend(signalling.contains(&index).then(|| (index, stream.record())));
        }
        streams.remove(&home);
        Ok(streams.values().try_for_each(|stream| main.wait_for(&stream.record()))?)
    }
}

impl Executable {
    pub fn launch(&self, stream: &streams::Stream) -> Result<()> {
        let (queue, plan, mut last) = (stream.outside_capture()?, lock(&self.plan).clone(), lock(&self.last));
        plan.check_memory(self.flags & AUTO_FREE != 0, &mut BTreeSet::new())?;
        queue.device().in_one_call(|| {
            follow(stream, &last)?;
            plan.start(&queue)?;
            // What the plan holds has to outlast its work.
            queue.then(move || drop(plan))?;
            *last = Some((stream.id, queue.record()));
            Ok(())
        })
    }

    /// It is on the device from the start, so only the order is left.
    pub fn upload(&self, stream: &streams::Stream) -> Result<()> {
        stream.outside_capture()?;
        follow(stream, &lock(&self.last))
    }
}

fn follow(stream: &streams::Stream, launch: &Option<(u64, Fence)>) -> Result<()> {
    let mut elsewhere = launch.iter().filter(|(id, _)| *id != stream.id);
    Ok(elsewhere.try_for_each(|(_, end)| stream.queue.wait_for(end))?)
}
