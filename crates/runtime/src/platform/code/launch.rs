//! A kernel with its shape, its arguments and the attributes of its launch.

use std::sync::Arc;

use super::{Function, Portability};
use crate::device::{Kernel, Launch, Queue};
use crate::platform::stream::wait;
use crate::platform::{Address, Context, Error, Result, Scheduling, Stream, Work, ensure};
use crate::process::flush_output;

const PORTABLE_CLUSTER_BLOCKS: u32 = 8;

#[derive(Clone, Copy)]
pub struct Dimensions {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u64,
}

/// Each `None` leaves the choice to the kernel's own settings.
#[derive(Clone, Default)]
pub struct LaunchAttributes {
    pub is_cooperative: bool,
    /// It may start before the kernel ahead of it in its stream has ended. That shows on a captured edge, and under `check`.
    pub may_overlap: bool,
    pub cluster: Option<[u32; 3]>,
    pub preferred_cluster: Option<[u32; 3]>,
    pub cluster_portability: Option<Portability>,
    pub shared_portability: Option<Portability>,
    pub carveout: Option<u32>,
    pub scheduling: Scheduling,
}

#[derive(Clone)]
pub struct KernelLaunch {
    /// What the program calls the kernel.
    pub handle: Address,
    pub function: Arc<Function>,
    pub dimensions: Dimensions,
    pub attributes: LaunchAttributes,
    /// The kernel's or the context's.
    carveout: Option<u32>,
    /// The kernel's limit when the launch was made. A graph's node keeps it.
    max_shared_bytes: u32,
    values: Arc<[Vec<u8>]>,
    /// To each value, for a program that asks a graph for them.
    pub pointers: Arc<[Address]>,
}

impl KernelLaunch {
    /// With no arguments yet.
    pub fn new(context: &Context, handle: Address, dimensions: Dimensions) -> Result<Self> {
        let function = context.function(handle)?;
        ensure(dimensions.shared_bytes <= u32::MAX.into())?;
        let (carveout, (attributes, values, pointers)) = (context.preferred_carveout(&function), Default::default());
        let max_shared_bytes = function.kernel.attributes().max_dynamic_shared_bytes;
        Ok(Self { handle, function, dimensions, attributes, carveout, max_shared_bytes, values, pointers })
    }

    /// `value` gives each argument's bytes, from its index and its size.
    pub fn with_arguments(self, value: impl Fn(usize, usize) -> Result<Vec<u8>>) -> Result<Self> {
        let sizes = self.function.kernel.parameter_sizes().into_iter().enumerate();
        let values: Arc<[Vec<u8>]> = sizes.map(|(index, size)| value(index, size)).collect::<Result<_>>()?;
        Ok(Self { pointers: values.iter().map(|value| value.as_ptr() as Address).collect(), values, ..self })
    }

    /// Each argument is at the offset that the kernel has for it.
    pub fn with_packed_arguments(self, buffer: &[u8]) -> Result<Self> {
        let offsets = self.function.kernel.parameter_offsets();
        self.with_arguments(|index, size| {
            Ok(buffer.get(offsets[index]..offsets[index] + size).ok_or(Error::InvalidValue)?.to_vec())
        })
    }

    pub fn priority(&self) -> i32 {
        self.attributes.scheduling.priority.unwrap_or(0)
    }

    /// The size that the launch or the kernel asks for.
    pub fn cluster(&self) -> Option<[u32; 3]> {
        self.attributes.cluster.or_else(|| self.function.required_cluster())
    }

    /// A card may always use the regular size in its place, as we do.
    fn preferred_cluster_fits(&self) -> bool {
        let Some((preferred, regular)) = self.attributes.preferred_cluster.zip(self.cluster()) else { return true };
        let divides = |part: [u32; 3], whole: [u32; 3]| (0..3).all(|axis| whole[axis].is_multiple_of(part[axis]));
        preferred[2] == regular[2] && divides(regular, preferred) && divides(preferred, self.dimensions.grid)
    }

    pub fn max_cluster_blocks(&self) -> u32 {
        let any_size = match self.attributes.cluster_portability {
            Some(portability) => portability == Portability::Waived,
            None => self.function.settings.lock().allows_large_clusters,
        };
        self.function.kernel.max_cluster_blocks().min(if any_size { u32::MAX } else { PORTABLE_CLUSTER_BLOCKS })
    }

    pub fn resolved(&self) -> Result<(Kernel, Launch)> {
        let (Dimensions { grid, block, shared_bytes }, cluster) = (self.dimensions, self.cluster());
        let is_too_large = |size: [u32; 3]| size.into_iter().fold(1, u32::saturating_mul) > self.max_cluster_blocks();
        if cluster.is_some_and(is_too_large) || !self.preferred_cluster_fits() {
            return Err(Error::InvalidCluster);
        }
        let limit = self.attributes.shared_portability.map(|portability| self.function.shared_limit(portability));
        let launch = Launch::new(grid, block)
            .shared_bytes(shared_bytes as u32)
            .max_shared_bytes(limit.unwrap_or(self.max_shared_bytes))
            .cooperative(self.attributes.is_cooperative);
        let kernel = self.function.kernel.clone().with_preferred_carveout(self.attributes.carveout.or(self.carveout));
        Ok((kernel, cluster.map_or(launch, |size| launch.cluster(size))))
    }

    pub fn check(&self) -> Result<()> {
        let (kernel, launch) = self.resolved()?;
        Ok(kernel.check(launch)?)
    }

    /// A graph's node for it. Its attributes, a cluster's size among them, can only be set later.
    pub fn node(self) -> Result<Work> {
        match self.check() {
            Ok(()) | Err(Error::InvalidCluster) => Ok(Work::Kernel(self)),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn start(&self, queue: &Queue, may_overlap: bool) -> Result<()> {
        let (kernel, launch) = self.resolved()?;
        flush_output(queue.device());
        Ok(queue.launch(
            &kernel,
            launch.may_overlap(may_overlap),
            &self.values.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        )?)
    }

    /// Adds it to the stream's capture, or else starts it.
    pub fn submit(mut self, stream: &Stream) -> Result<()> {
        if !stream.device().is(self.function.kernel.device()) {
            return Err(Error::InvalidHandle);
        }
        if stream.capture()?.is_some() {
            self.check()?;
            // The node takes the stream's priority and hints, unless the launch has its own.
            let (own, mut inherited) = (self.attributes.scheduling, stream.attributes.lock().clone());
            inherited.hints.extend(own.hints);
            self.attributes.scheduling = Scheduling { priority: own.priority.or(inherited.priority), ..inherited };
            return stream.add_node(Work::Kernel(self));
        }
        let queue = stream.outside_capture()?;
        self.start(queue, self.attributes.may_overlap)?;
        if stream.platform.launches_block() { wait(queue) } else { Ok(()) }
    }
}
