//! Executes the commands of one queue.

use ash::vk::PipelineStageFlags as Stages;
use softwarp_runtime::device::{Device, Fence, Launch, Region, Result};
use softwarp_spirv::CommandWord;

use crate::costs::Costs;
use crate::order::Order;
use crate::{Bindings, Mark, Shader, Surface, Unit};

/// A draw has ended when its call returns. Other commands may end later.
pub struct Executor {
    pub(crate) device: Device,
    pub(crate) order: Order,
    /// Under `profile`, during a render pass.
    pub(crate) costs: Option<Costs>,
    passes: u64,
    /// Present during an occlusion query.
    pub samples_passed: Option<u64>,
}

impl Executor {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), order: Order::new(device), costs: None, passes: 0, samples_passed: None }
    }

    pub fn barrier(&mut self, before: Stages, after: Stages) -> Result<()> {
        self.order.barrier(before, after)
    }

    /// The first half of a barrier.
    pub fn mark(&mut self, before: Stages) -> Result<Mark> {
        self.order.mark(before)
    }

    pub fn wait(&mut self, mark: &Mark, after: Stages) -> Result<()> {
        self.order.wait(mark, after)
    }

    /// Its time is that at which the commands so far end.
    pub fn timestamp(&mut self) -> Fence {
        self.device.default_queue().record()
    }

    /// Lets the earlier timestamps get their times.
    pub fn reach_timestamps(&mut self) -> Result<()> {
        self.device.default_queue().run_fixed([&[], &[]], 0, || ())
    }

    /// For what a command reads to find out what it has to do.
    pub fn read(&mut self, unit: Unit, address: u64, into: &mut [u8]) -> Result<()> {
        let (view, region) =
            (self.device.view(address, into.len() as u64)?, Region::linear(address, into.len() as u64));
        self.order.queue(unit, false)?.run_fixed([&[region], &[]], 0, || view.read(0, into))
    }

    pub fn dispatch(
        &mut self,
        shader: &Shader,
        bindings: &dyn Bindings,
        first: [u32; 3],
        groups: [u32; 3],
    ) -> Result<()> {
        if groups.contains(&0) {
            return Ok(());
        }
        let queue = self.order.queue(Unit::Compute, shader.has_side_effects)?;
        let arguments = shader.arguments(&queue, bindings, &[(CommandWord::BaseWorkgroup, &first)])?;
        queue.launch(&shader.kernel, Launch::new(groups, shader.block), &[&arguments])
    }

    pub fn begin_pass(&mut self, size: [u32; 2]) {
        self.passes += 1;
        self.costs = self.device.is_profiled().then(|| Costs::new(size));
    }

    /// `picture` is what the pass is shown as.
    pub fn end_pass(&mut self, picture: Option<Surface>) -> Result<()> {
        let costs = self.costs.take().filter(|costs| costs.has_cycles() && self.device.wants_frames());
        let Some((costs, surface)) = costs.zip(picture) else { return Ok(()) };
        let texels = surface.open(&self.device)?;
        let frame =
            self.order.queue(Unit::Colour, false)?.run_fixed([&[], &[]], 0, || costs.frame(self.passes, &texels))?;
        self.device.report_frame(frame);
        Ok(())
    }
}
