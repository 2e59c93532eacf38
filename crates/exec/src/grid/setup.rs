//! What stays the same throughout a launch.

use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_ir::Divergence;
use softwarp_memory::{Allocation, Owner, Storage};

use super::BlockQueue;
use super::shuffle::Shuffle;
use crate::access::{AlignedBytes, Span};
use crate::bad_accesses::BadAccesses;
use crate::engine::cluster::Forming;
use crate::environment::Environment;
use crate::observe::Observer;
use crate::program::Program;

/// Our frames are not the size of a card's, so recursion gets a margin over the stack limit.
const STACK_MARGIN: u32 = 4;
const LEAST_STACK_BYTES: u32 = 64 << 10;
/// CUDA's has a size and the counter of the grid's barrier. ROCm's has more, and ends with the number of blocks.
const WORKSPACE_BYTES: u64 = 48;
const WORKSPACE_BLOCKS: u64 = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// In blocks, if the launch asks for clusters. It divides the grid.
    pub cluster: Option<[u32; 3]>,
    pub cooperative: bool,
}

impl Shape {
    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn thread_id(&self, number: u32) -> [u32; 3] {
        position(number.into(), self.block)
    }

    pub fn cluster_blocks(&self) -> u32 {
        self.cluster.iter().flatten().product()
    }

    /// Blocks are numbered cluster by cluster.
    pub fn block_id(&self, number: u64) -> [u32; 3] {
        let Some(size) = self.cluster else { return position(number, self.grid) };
        let (blocks, count) =
            (u64::from(self.cluster_blocks()), std::array::from_fn(|axis| self.grid[axis] / size[axis]));
        let (cluster, within) = (position(number / blocks, count), position(number % blocks, size));
        std::array::from_fn(|axis| cluster[axis] * size[axis] + within[axis])
    }
}

fn position(number: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    if number < x.into() {
        return [number as u32, 0, 0];
    }
    let row = number / u64::from(x);
    [number % u64::from(x), row % u64::from(y), row / u64::from(y)].map(|index| index as u32)
}

/// What a launch needs to know of the GPU.
#[derive(Clone, Copy, Debug)]
pub struct GpuLimits {
    pub sms: u32,
    pub warps_per_sm: u32,
    /// Of this launch.
    pub blocks_per_sm: u32,
    pub clock_mhz: u32,
}

pub struct Setup {
    pub program: Arc<Program>,
    pub environment: Arc<Environment>,
    pub limits: GpuLimits,
    pub shape: Shape,
    pub params: AlignedBytes,
    pub constants: Span,
    _constant_bank: Option<Arc<Allocation>>,
    pub grid_id: u64,
    stack_bytes: u32,
    pub workspace: Option<Arc<Allocation>>,
    pub uses_clusters: bool,
    pub clusters: Forming,
    pub(super) queue: Arc<Mutex<BlockQueue>>,
    pub observer: Option<Arc<dyn Observer>>,
    /// Present if warps and blocks run in a random order.
    pub seed: Option<u64>,
    pub(crate) shuffle: Shuffle,
    /// Present if a bad access need not stop the kernel.
    pub bad_accesses: Option<Arc<BadAccesses>>,
    pub runtime: Option<Arc<dyn crate::DeviceRuntime>>,
    pub keeps_census: bool,
    /// Present for a vertex or a fragment shader.
    pub fixed_stages: Option<Arc<dyn crate::FixedStages>>,
}

impl Drop for Setup {
    fn drop(&mut self) {
        self.workspace
            .iter()
            .for_each(|workspace| _ = self.environment.memory.free(workspace.address, workspace.owner));
    }
}

impl Setup {
    pub fn new(
        program: Arc<Program>,
        environment: Arc<Environment>,
        limits: GpuLimits,
        shape: Shape,
        mut params: Vec<u8>,
    ) -> Self {
        let (memory, kernel) = (&environment.memory, program.kernel());
        let bank = memory.find(kernel.constant_bank.start, 1);
        #[allow(unsafe_code)]
        // SAFETY: the setup holds the bank, and the span is used only by blocks that borrow the setup.
        let constants = bank.as_deref().map_or(Span::EMPTY, |bank| unsafe { Span::of_constants(bank) });
        let workspace =
            shape.cooperative.then(|| memory.allocate(WORKSPACE_BYTES, Storage::Device, Owner::Module)).flatten();
        if let Some((workspace, offset)) = workspace.as_ref().zip(kernel.workspace_param) {
            workspace.write(workspace.address + WORKSPACE_BLOCKS, &shape.grid.iter().product::<u32>().to_le_bytes());
            params[offset as usize..][..8].copy_from_slice(&workspace.address.to_le_bytes());
        }
        Self {
            constants,
            _constant_bank: bank,
            params: AlignedBytes::new(&params),
            grid_id: environment.next_grid_id(),
            stack_bytes: environment.stack_bytes(),
            workspace,
            uses_clusters: shape.cluster_blocks() > 1 || program.needs_cluster(),
            clusters: Forming::default(),
            queue: Arc::default(),
            observer: None,
            seed: None,
            shuffle: Shuffle::default(),
            bad_accesses: None,
            runtime: None,
            keeps_census: false,
            fixed_stages: None,
            program,
            environment,
            limits,
            shape,
        }
    }

    /// The lanes of a block. AMD's last wave has all its lanes, even past the last thread.
    pub fn lanes(&self) -> u32 {
        let (kernel, threads) = (self.program.kernel(), self.shape.threads());
        if kernel.divergence == Divergence::Explicit { threads.next_multiple_of(kernel.warp_size) } else { threads }
    }

    /// The range that the parameters at this offset give an [access](softwarp_ir::Access::binding).
    pub fn binding(&self, offset: u16) -> std::ops::Range<u64> {
        let words = self.params.as_slice()[offset.into()..].as_chunks().0;
        let [address, bytes] = [0, 1].map(|word| u64::from_le_bytes(words[word]));
        address..address.saturating_add(bytes)
    }

    pub fn stack_limit(&self) -> u32 {
        self.stack_bytes.saturating_mul(STACK_MARGIN).max(LEAST_STACK_BYTES)
    }

    pub fn local_limit(&self) -> u32 {
        let kernel = self.program.kernel();
        kernel.local_bytes.next_multiple_of(16).saturating_add(if kernel.dynamic_stack {
            self.stack_limit()
        } else {
            0
        })
    }
}
