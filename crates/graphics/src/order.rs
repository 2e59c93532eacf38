//! The order of a queue's commands.
//!
//! They always run one after another. But Vulkan orders them only by barriers, so for `check` they go to streams that
//! only barriers order, and a missing barrier is a race between streams.

use ash::vk::PipelineStageFlags as Stages;
use softwarp_runtime::device::{Device, Fence, Queue, Result, StreamKind};

/// Of one unit's commands that write, those this far apart count as ordered.
const MOST_WRITERS: usize = 256;

/// The stages of the pipeline that access memory, as far as they are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Indirect,
    Vertex,
    Depth,
    Fragment,
    Colour,
    Compute,
    Transfer,
}

impl Unit {
    const ALL: [Self; 7] =
        [Self::Indirect, Self::Vertex, Self::Depth, Self::Fragment, Self::Colour, Self::Compute, Self::Transfer];

    /// The stages that come logically no later than it, and those that come no earlier.
    fn neighbours(self) -> [Stages; 2] {
        const GRAPHICS: [Stages; 7] = [
            Stages::DRAW_INDIRECT,
            Stages::VERTEX_INPUT,
            Stages::VERTEX_SHADER,
            Stages::EARLY_FRAGMENT_TESTS,
            Stages::FRAGMENT_SHADER,
            Stages::LATE_FRAGMENT_TESTS,
            Stages::COLOR_ATTACHMENT_OUTPUT,
        ];
        let all = |stages: &[Stages]| stages.iter().fold(Stages::ALL_GRAPHICS, |all, stage| all | *stage);
        let between = |first: usize, last: usize| [all(&GRAPHICS[..=last]), all(&GRAPHICS[first..])];
        let [earlier, later] = match self {
            Self::Indirect => [all(&GRAPHICS[..1]), all(&GRAPHICS) | Stages::COMPUTE_SHADER],
            Self::Vertex => between(1, 2),
            Self::Depth => between(3, 5),
            Self::Fragment => between(4, 4),
            Self::Colour => between(6, 6),
            Self::Compute => [Stages::DRAW_INDIRECT | Stages::COMPUTE_SHADER, Stages::COMPUTE_SHADER],
            Self::Transfer => [Stages::TRANSFER; 2],
        };
        [earlier | Stages::TOP_OF_PIPE | Stages::ALL_COMMANDS, later | Stages::BOTTOM_OF_PIPE | Stages::ALL_COMMANDS]
    }

    fn is_before(self, barrier: Stages) -> bool {
        barrier.intersects(self.neighbours()[1])
    }

    fn is_after(self, barrier: Stages) -> bool {
        barrier.intersects(self.neighbours()[0])
    }
}

/// The end of the earlier commands in some stages.
#[derive(Clone, Default)]
pub struct Mark(Vec<Fence>);

impl Mark {
    /// For the host.
    pub fn wait(&self) -> Result<()> {
        self.0.iter().try_for_each(Fence::wait)
    }

    pub fn is_complete(&self) -> Result<bool> {
        self.0.iter().try_fold(true, |all, fence| Ok(all && fence.is_complete()?))
    }
}

impl From<Fence> for Mark {
    fn from(fence: Fence) -> Self {
        Self(vec![fence])
    }
}

/// One unit's streams.
struct Streams {
    /// What its next commands wait for, and the last point in that.
    gate: Queue,
    opened: Option<Fence>,
    /// What comes after all of its commands, and the last point in that if no command has come since.
    done: Queue,
    closed: Option<Fence>,
    /// Commands that only read need no order among them, so they share the first.
    streams: Vec<Queue>,
    writers: usize,
    /// The streams that `done` has yet to wait for.
    open: Vec<usize>,
}

pub struct Order {
    queue: Queue,
    /// By unit. It is empty unless the device is checked.
    units: Vec<Streams>,
}

impl Order {
    pub fn new(device: &Device) -> Self {
        let stream = || device.create_queue(StreamKind::NonBlocking);
        let streams = |_| Streams {
            gate: stream(),
            opened: None,
            done: stream(),
            closed: None,
            streams: Vec::new(),
            writers: 0,
            open: Vec::new(),
        };
        Self {
            queue: device.default_queue(),
            units: Unit::ALL.into_iter().filter(|_| device.is_checked()).map(streams).collect(),
        }
    }

    /// For a unit's next command. Accesses to attachments are in the order of their primitives, as if they only read.
    pub fn queue(&mut self, unit: Unit, writes: bool) -> Result<Queue> {
        let Some(own) = self.units.get_mut(unit as usize) else { return Ok(self.queue.clone()) };
        let number =
            if writes && !matches!(unit, Unit::Depth | Unit::Colour) { 1 + own.writers % MOST_WRITERS } else { 0 };
        own.writers += usize::from(number > 0);
        own.streams.resize_with(own.streams.len().max(number + 1), || {
            self.queue.device().create_queue(StreamKind::NonBlocking)
        });
        own.open.extend((!own.open.contains(&number)).then_some(number));
        own.closed = None;
        own.opened.iter().try_for_each(|fence| own.streams[number].wait_for(fence))?;
        Ok(own.streams[number].clone())
    }

    pub fn mark(&mut self, stages: Stages) -> Result<Mark> {
        let mut fences = Vec::from_iter(self.units.is_empty().then(|| self.queue.record()));
        for (_, own) in Unit::ALL.into_iter().zip(&mut self.units).filter(|(unit, _)| unit.is_before(stages)) {
            if own.closed.is_none() {
                let ends = own.open.drain(..).map(|number| own.streams[number].record());
                ends.chain(own.opened.clone()).try_for_each(|end| own.done.wait_for(&end))?;
            }
            fences.push(own.closed.get_or_insert_with(|| own.done.record()).clone());
        }
        Ok(Mark(fences))
    }

    pub fn wait(&mut self, mark: &Mark, stages: Stages) -> Result<()> {
        for (_, own) in
            Unit::ALL.into_iter().zip(&mut self.units).filter(|(unit, _)| unit.is_after(stages) && !mark.0.is_empty())
        {
            mark.0.iter().try_for_each(|fence| own.gate.wait_for(fence))?;
            (own.opened, own.closed) = (Some(own.gate.record()), None);
        }
        Ok(())
    }

    pub fn barrier(&mut self, before: Stages, after: Stages) -> Result<()> {
        if self.units.is_empty() {
            return Ok(());
        }
        let mark = self.mark(before)?;
        let is_ordered = |(unit, _): &(Unit, _)| unit.is_before(before) && unit.is_after(after);
        Unit::ALL.into_iter().zip(&mut self.units).filter(is_ordered).for_each(|(_, own)| own.writers = 0);
        self.wait(&mark, after)
    }
}

#[test]
fn a_barrier_takes_in_the_stages_that_are_logically_earlier_and_later() {
    let units = |test: &dyn Fn(Unit) -> bool| Vec::from_iter(Unit::ALL.into_iter().filter(|unit| test(*unit)));
    assert_eq!(units(&|unit| unit.is_before(Stages::VERTEX_SHADER)), [Unit::Indirect, Unit::Vertex]);
    assert_eq!(units(&|unit| unit.is_after(Stages::FRAGMENT_SHADER)), [Unit::Depth, Unit::Fragment, Unit::Colour]);
    assert_eq!(units(&|unit| unit.is_after(Stages::COMPUTE_SHADER)), [Unit::Compute]);
    assert_eq!(units(&|unit| unit.is_before(Stages::TOP_OF_PIPE) || unit.is_after(Stages::BOTTOM_OF_PIPE)), []);
    assert_eq!(units(&|unit| unit.is_before(Stages::BOTTOM_OF_PIPE) && unit.is_after(Stages::TOP_OF_PIPE)), Unit::ALL);
}
