//! A graph as it runs: the nodes in an order that respects their edges, each with a queue, so that branches overlap.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::object::Destructor;
use super::{Condition, EdgeKind, Flaw, FlawKind, Graphs};
use crate::device::{Device, Queue, StreamKind};
use crate::platform::{Address, Error, Handle, Result, Work, ensure};

/// Further branches share these queues.
const MAX_LANES: usize = 32;

#[derive(Clone)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    pub conditions: Vec<Arc<Condition>>,
    pub objects: Vec<Arc<Destructor>>,
    /// Its own queues, by context and lane. Lane 0 of the launch's context is the launch's stream.
    pub lanes: Arc<Mutex<BTreeMap<(u32, usize), Queue>>>,
}

#[derive(Clone)]
pub(super) struct Step {
    pub node: Handle,
    pub work: Work,
    pub bodies: Vec<Arc<Plan>>,
    pub is_enabled: bool,
    pub after: Vec<(usize, EdgeKind)>,
    lane: usize,
}

impl Plan {
    pub fn of(graphs: &Graphs, graph: Handle) -> Result<Self, Flaw> {
        let nodes: BTreeMap<_, _> = graphs.nodes_of(graph)?.collect();
        let mut waiting: BTreeMap<_, _> = nodes.iter().map(|(handle, node)| (*handle, node.after.len())).collect();
        // Handles rise with time, so nodes start in the order in which they were added.
        let mut ready: BTreeSet<_> = waiting.iter().filter(|(_, count)| **count == 0).map(|(node, _)| *node).collect();
        let (mut steps, mut numbers, mut tips) = (Vec::<Step>::new(), BTreeMap::new(), Vec::new());
        while let Some(handle) = ready.pop_first() {
            let node = nodes[&handle];
            node.work.kernel().into_iter().try_for_each(|launch| launch.check())?;
            let after: Vec<(usize, _)> = node.dependencies().map(|(from, edge)| (numbers[&from], edge)).collect();
            let continued =
                after.iter().filter_map(|(from, _)| Some(steps[*from].lane).filter(|lane| tips[*lane] == *from)).min();
            let lane = continued.unwrap_or(if tips.len() < MAX_LANES { tips.len() } else { steps.len() % MAX_LANES });
            tips.resize(tips.len().max(lane + 1), 0);
            tips[lane] = steps.len();
            numbers.insert(handle, steps.len());
            let bodies = Self::of_bodies(graphs, &node.work)?;
            steps.push(Step { node: handle, work: node.work.clone(), bodies, is_enabled: true, after, lane });
            for (dependent, _) in node.dependents() {
                let count = waiting.entry(dependent).or_default();
                *count -= 1;
                ready.extend((*count == 0).then_some(dependent));
            }
        }
        // What is left waits for a cycle, so a long enough walk back ends in one.
        let is_left = |node: &Handle| !numbers.contains_key(node);
        let back = |node: &Handle| nodes[node].dependencies().map(|(from, _)| from).find(is_left);
        if let Some(node) = std::iter::successors(nodes.keys().copied().find(is_left), back).nth(nodes.len()) {
            return Err(Flaw::At(FlawKind::InvalidStructure, node));
        }
        let graph = &graphs.graphs[&graph];
        let objects = graph.objects.iter().map(|(_, destructor)| destructor.clone()).collect();
        Ok(Self { steps, conditions: graph.conditions.clone(), objects, lanes: Arc::default() })
    }

    pub fn of_bodies(graphs: &Graphs, work: &Work) -> Result<Vec<Arc<Self>>, Flaw> {
        work.bodies().iter().map(|body| Self::of(graphs, *body).map(Arc::new)).collect()
    }

    /// The step of a node, which may be in a body.
    pub fn step(self: &mut Arc<Self>, node: Handle) -> Result<&mut Step> {
        let has = |step: &Step| step.node == node || step.bodies.iter().any(|body| body.has(node));
        let step = Arc::make_mut(self).steps.iter_mut().find(|step| has(step)).ok_or(Error::InvalidValue)?;
        match step.bodies.iter().position(|body| body.has(node)) {
            Some(body) => step.bodies[body].step(node),
            None => Ok(step),
        }
    }

    fn has(&self, node: Handle) -> bool {
        self.steps.iter().any(|step| step.node == node || step.bodies.iter().any(|body| body.has(node)))
    }

    /// Fails if a launch would allocate what is still allocated, or free what is not. `own` is what it has allocated.
    pub fn check_memory(&self, frees_first: bool, own: &mut BTreeSet<Address>) -> Result<()> {
        self.steps.iter().try_for_each(|step| match &step.work {
            Work::Allocate(memory) => ensure(own.insert(memory.address) && (frees_first || !memory.is_live())),
            Work::Free(memory) => ensure(own.contains(&memory.address) || memory.is_live()),
            _ => step.bodies.iter().try_for_each(|body| body.check_memory(frees_first, own)),
        })
    }

    fn lane(&self, device: &Device, lane: usize) -> Queue {
        let create = || device.create_queue(StreamKind::NonBlocking);
        self.lanes.lock().entry((device.context(), lane)).or_insert_with(create).clone()
    }

    pub fn run_to_end(&self, device: &Device) -> Result<()> {
        let queue = self.lane(device, 0);
        device.in_one_call(|| self.start(&queue))?;
        Ok(queue.synchronize()?)
    }

    pub fn start(&self, main: &Queue) -> Result<()> {
        self.conditions.iter().try_for_each(|condition| condition.reset(main))?;
        let home = (main.device().context(), 0);
        let lanes: Vec<_> = self.steps.iter().map(|step| (step.work.context().unwrap_or(home.0), step.lane)).collect();
        let crosses = |(to, step): (usize, &Step)| {
            step.after.iter().map(|(from, _)| *from).filter(|from| lanes[*from] != lanes[to]).collect::<Vec<_>>()
        };
        let signalling: BTreeSet<usize> = self.steps.iter().enumerate().flat_map(crosses).collect();
        let begun = lanes.iter().any(|lane| *lane != home).then(|| main.record());
        let (mut queues, mut fences) = (BTreeMap::from([(home, main.clone())]), BTreeMap::new());
        for (index, (step, lane)) in self.steps.iter().zip(&lanes).enumerate() {
            if !queues.contains_key(lane) {
                let queue = self.lane(step.work.device().unwrap_or(main.device()), step.lane);
                begun.iter().try_for_each(|begun| queue.wait_for(begun))?;
                queues.insert(*lane, queue);
            }
            let queue = &queues[lane];
            crosses((index, step)).iter().try_for_each(|from| queue.wait_for(&fences[from]))?;
            match &step.work {
                _ if !step.is_enabled => {}
                Work::Kernel(launch) => {
                    let is_programmatic = |(_, edge): &(_, EdgeKind)| {
                        matches!(edge, EdgeKind::Programmatic | EdgeKind::ProgrammaticLaunchCompletion)
                    };
                    let is_in_lane = |(from, _): &&(usize, _)| lanes[*from] == *lane;
                    launch.start(queue, step.after.iter().filter(is_in_lane).max().is_some_and(is_programmatic))?;
                }
                Work::Child(_) => step.bodies[0].start(queue)?,
                Work::Conditional(conditional) => conditional.start(step.bodies.clone(), queue)?,
                work => work.start(queue)?,
            }
            fences.extend(signalling.contains(&index).then(|| (index, queue.record())));
        }
        queues.remove(&home);
        Ok(queues.values().try_for_each(|queue| main.wait_for(&queue.record()))?)
    }
}
