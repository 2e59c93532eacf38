//! The shape of a launch, and the rules for it.

use softwarp_arch::Demand;
use softwarp_exec::Shape;

use crate::device::{Device, DeviceError, Kernel, Result};

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
    cluster: Option<[u32; 3]>,
    pub(crate) cooperative: bool,
    /// It is a programmatic dependent launch, which only `check` tells from another.
    pub(crate) may_overlap: bool,
    /// In place of the kernel's limit on dynamic shared memory.
    max_shared_bytes: Option<u32>,
}

impl Launch {
    /// `grid` is in blocks, and `block` in threads.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            grid,
            block,
            shared_bytes: 0,
            cluster: None,
            cooperative: false,
            may_overlap: false,
            max_shared_bytes: None,
        }
    }

    /// Sets the dynamic shared memory of each block.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Groups the blocks into thread block clusters of this size.
    pub fn cluster(self, blocks: [u32; 3]) -> Self {
        Self { cluster: Some(blocks), ..self }
    }

    /// A cooperative launch is refused unless all its blocks can be resident at once.
    pub fn cooperative(self, cooperative: bool) -> Self {
        Self { cooperative, ..self }
    }

    pub(crate) fn may_overlap(self, may_overlap: bool) -> Self {
        Self { may_overlap, ..self }
    }

    pub(crate) fn max_shared_bytes(self, bytes: u32) -> Self {
        Self { max_shared_bytes: Some(bytes), ..self }
    }
}

impl Kernel {
    pub fn check(&self, launch: Launch) -> Result<()> {
        self.validate(self.in_blocks(launch)).map(drop)
    }

    /// The same launch, with a grid that counts blocks.
    pub(crate) fn in_blocks(&self, launch: Launch) -> Launch {
        let bounds = self.code().bounds;
        let Some(cluster) = bounds.required_cluster.filter(|_| bounds.grid_counts_clusters) else { return launch };
        let grid = std::array::from_fn(|axis| launch.grid[axis].saturating_mul(cluster[axis]));
        let block = bounds.required_block.filter(|_| launch.block == [1; 3]).unwrap_or(launch.block);
        Launch { grid, block, ..launch }
    }

    /// The blocks of a launch that an SM holds, as the program is told. 0 if they are too large for it.
    pub fn blocks_per_sm(&self, launch: Launch) -> u32 {
        let attributes = self.attributes();
        let demand = Demand { registers_per_thread: attributes.registers, ..self.demand(launch) };
        // NVIDIA's calculator takes no notice of launch bounds.
        let gpu = self.device.description();
        let is_amd = gpu.design().amd_target.is_some();
        let launches = demand.threads <= if is_amd { attributes.max_threads_per_block } else { gpu.block.max_threads }
            && launch.shared_bytes <= launch.max_shared_bytes.unwrap_or(attributes.max_dynamic_shared_bytes);
        if launches { gpu.occupancy(demand).blocks_per_sm } else { 0 }
    }

    /// The most blocks in one of its clusters.
    pub fn max_cluster_blocks(&self) -> u32 {
        let gpu = self.device.description();
        let most = if gpu.design().amd_target.is_none() && gpu.compute_capability.0 >= 9 { 16 } else { 1 };
        self.code().bounds.max_cluster_blocks.unwrap_or(most).min(most).min(gpu.sm.count)
    }

    pub(crate) fn validate(&self, launch: Launch) -> Result<Shape> {
        let Launch { grid, block, shared_bytes, cooperative, .. } = launch;
        let (gpu, attributes) = (self.device.description(), self.attributes());
        let fits = |size: [u32; 3], most: [u32; 3]| size.iter().zip(most).all(|(size, most)| (1..=most).contains(size));
        let (max_grid, max_block) = (gpu.design().max_grid, gpu.design().max_block);
        // Vulkan has limits of its own, which the oldest GPUs' grids do not reach.
        if !fits(grid, max_grid) && self.code().shader.is_none() {
            return Err(DeviceError::InvalidLaunch(format!("a grid of {grid:?} is outside 1 to {max_grid:?}")));
        }
        if !fits(block, max_block) || block.iter().product::<u32>() > gpu.block.max_threads {
            let most = gpu.block.max_threads;
            return Err(DeviceError::InvalidLaunch(format!(
                "a block of {block:?} is outside 1 to {max_block:?}, or over {most} threads"
            )));
        }
        let threads: u32 = block.iter().product();
        let required = self.code().bounds.required_block;
        if threads > self.thread_bound() || required.is_some_and(|required| required != block) {
            return Err(DeviceError::InvalidValue(format!(
                "a block of {block:?} is outside the kernel's launch bounds"
            )));
        }
        let most = launch.max_shared_bytes.unwrap_or(attributes.max_dynamic_shared_bytes);
        if shared_bytes > most {
            return Err(DeviceError::InvalidValue(format!(
                "the kernel can have {most} bytes of dynamic shared memory, not {shared_bytes}"
            )));
        }
        if attributes.shared_bytes > gpu.block.max_shared_bytes_opt_in
            || attributes.local_bytes > Device::MAX_LOCAL_BYTES
        {
            return Err(DeviceError::TooManyResources("the kernel's shared or local memory is too large".to_owned()));
        }
        let resident = || u64::from(self.blocks_per_sm(launch)) * u64::from(gpu.sm.count);
        if cooperative && grid.into_iter().map(u64::from).product::<u64>() > resident() {
            return Err(DeviceError::TooLargeToCooperate(format!("only {} of its blocks can be resident", resident())));
        }
        Ok(Shape { grid, block, dynamic_shared_bytes: shared_bytes, cluster: self.cluster_of(launch)?, cooperative })
    }

    fn cluster_of(&self, launch: Launch) -> Result<Option<[u32; 3]>> {
        let (bounds, refuse) = (self.code().bounds, |why| Err(DeviceError::InvalidCluster(why)));
        let Some(size) = launch.cluster.or(bounds.required_cluster) else {
            return if bounds.needs_cluster {
                refuse("the kernel needs a cluster's size".to_owned())
            } else {
                Ok(None)
            };
        };
        if let Some(required) = bounds.required_cluster.filter(|required| *required != size) {
            return refuse(format!("the kernel needs clusters of {required:?}, not {size:?}"));
        }
        if !(1..=self.max_cluster_blocks()).contains(&size.into_iter().fold(1, u32::saturating_mul)) {
            return refuse(format!("a cluster of {size:?} is outside 1 to {} blocks", self.max_cluster_blocks()));
        }
        if launch.grid.into_iter().zip(size).any(|(blocks, size)| blocks % size != 0) {
            return refuse(format!("clusters of {size:?} do not divide a grid of {:?}", launch.grid));
        }
        Ok(Some(size))
    }
}
