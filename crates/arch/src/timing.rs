//! The fields of a description that only the timing model reads.
//!
//! Cycles are the SM's, except in [`L2`], which has a clock of its own.

use serde::{Deserialize, Serialize};

macro_rules! tables {
    ($($table:item)*) => {
        $(
            #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
            #[serde(deny_unknown_fields)]
            $table
        )*
    };
}
pub(crate) use tables;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SchedulerPolicy {
    RoundRobin,
    GreedyThenOldest,
    TwoLevel,
}

impl SchedulerPolicy {
    pub const ALL: [Self; 3] = [Self::RoundRobin, Self::GreedyThenOldest, Self::TwoLevel];
}

tables! {
    /// The warp scheduler of each sub-core.
    pub struct Scheduler {
        pub policy: SchedulerPolicy,
        /// How many warps the two-level policy chooses among.
        pub active_warps: u32,
    }

    pub struct Registers {
        /// How often two operands of a multiply-add are in one bank, when the third is reused. 0 leaves banks out.
        pub conflict_percent: u32,
    }

    pub struct Pipes {
        pub fp32: Pipe,
        /// A lane works on a pair of halves.
        pub fp16: Pipe,
        pub integer: Pipe,
        /// It also takes its turn in the FP32 pipe.
        pub integer_multiply: Pipe,
        pub fp64: Pipe,
        /// Special functions, conversions and bit counts.
        pub special: Pipe,
        /// A lane does one half-precision multiply-add, summed in single precision.
        pub tensor: Pipe,
        /// The same lanes as `wgmma` and `tcgen05.mma` use them. Its latency is from an MMA's end until a wait for it returns.
        pub warpgroup: Pipe,
        /// A lane moves one word between a register and tensor memory.
        pub tensor_memory: Pipe,
        /// A lane filters one sample of up to 32 bits. Its latency adds to that of a load.
        pub texture: Pipe,
        /// The entry to the memory pipeline. Its latency is that of a shuffle.
        pub load_store: Pipe,
    }

    pub struct Pipe {
        /// Of the whole SM, split evenly among its sub-cores.
        pub lanes: u32,
        /// From issue until a dependent instruction can issue.
        pub latency_cycles: u32,
    }

    pub struct Control {
        /// From a taken branch until its target issues.
        pub taken_branch_cycles: u32,
        /// From any other branch until the next instruction issues.
        pub untaken_branch_cycles: u32,
        /// From a comparison until a branch or a guard can use it.
        pub predicate_cycles: u32,
        /// For a warp to change from one of its paths to another.
        pub divergence_cycles: u32,
        /// From a barrier's last arrival until its warps go on.
        pub barrier_cycles: u32,
        /// A barrier takes in one warp in this time.
        pub barrier_warp_cycles: u32,
        /// To read a thread's or a block's index.
        pub special_register_cycles: u32,
        /// What a warp waits for `printf`, `malloc` or `free`.
        pub service_cycles: u32,
    }

    pub struct InstructionCache {
        pub instruction_bytes: u32,
        pub line_bytes: u32,
        /// In each sub-core.
        pub l0_bytes: u32,
        pub bytes: u32,
        /// What a jump costs that misses in the sub-core and hits in the SM.
        pub latency_cycles: u32,
        /// What a miss in the SM takes beyond a load from L2.
        pub miss_cycles: u32,
        /// The lines that a miss in the SM fetches at once.
        pub prefetch_lines: u32,
    }

    pub struct ConstantCache {
        pub line_bytes: u32,
        pub bytes: u32,
        pub latency_cycles: u32,
        /// The SM's second level, which NVIDIA calls L1.5.
        pub outer_bytes: u32,
        pub outer_latency_cycles: u32,
    }

    pub struct Shared {
        /// Each is four bytes wide. L1's data lies in the same banks.
        pub banks: u32,
        pub latency_cycles: u32,
        /// What an atomic takes beyond a load.
        pub atomic_cycles: u32,
        /// From one of a sub-core's wavefronts to its next, in L1 too. 0 leaves only the banks' own rate.
        pub wavefront_cycles: u32,
    }

    /// Bulk copies and mbarriers.
    pub struct Asynchronous {
        /// What a bulk copy from global memory takes beyond a load.
        pub bulk_copy_cycles: u32,
        /// What a tensor's map adds to that.
        pub tensor_map_cycles: u32,
        /// What a test of an mbarrier takes beyond a load.
        pub test_cycles: u32,
        /// The longest time for which `mbarrier.try_wait` suspends a warp.
        pub suspend_ns: u32,
    }

    pub struct L1 {
        /// With shared memory, which is carved out of it.
        pub bytes: u32,
        /// The part that holds neither cached data nor shared memory, up to a quarter of what that leaves.
        pub reserved_bytes: u32,
        pub line_bytes: u32,
        pub sector_bytes: u32,
        pub ways: u32,
        /// Each looks up one line a cycle.
        pub tag_banks: u32,
        pub latency_cycles: u32,
        /// The lanes of global and local accesses whose addresses it takes in a cycle.
        pub address_lanes: u32,
        /// What a result of arithmetic takes beyond its latency, if the next instruction is an access that reads it.
        pub address_cycles: u32,
        /// From when an access leaves its queue until the registers that it reads may be written again.
        pub operand_cycles: u32,
        /// The memory instructions that a sub-core can have waiting for the pipeline.
        pub queue_instructions: u32,
        /// Requests to L2, of up to one line each.
        pub misses_in_flight: u32,
    }

    /// Between the SMs and L2.
    pub struct Interconnect {
        pub sm_read_bytes_per_cycle: u32,
        pub sm_write_bytes_per_cycle: u32,
        /// Groups of SMs that share a port: NVIDIA's GPCs.
        pub clusters: u32,
        pub cluster_bytes_per_cycle: u32,
    }

    /// Its size is `memory.l2_bytes`, and its lines and sectors are those of L1.
    pub struct L2 {
        pub clock_mhz: u32,
        pub slices: u32,
        pub ways: u32,
        pub slice_bytes_per_cycle: u32,
        /// For writes, if that is less.
        pub slice_write_bytes_per_cycle: u32,
        /// A miss reads the whole aligned piece of this size from DRAM, within its line.
        pub fetch_bytes: u32,
        /// Once a larger share of a set is dirty, its oldest dirty line is written back.
        pub dirty_percent: u32,
        /// What a hit takes beyond a hit in L1.
        pub latency_cycles: u32,
        /// An SM reads through its own partition, which keeps a copy of lines that belong to another. On AMD's GPUs
        /// each is a die's own L2, of `memory.l2_bytes`.
        pub partitions: u32,
        /// Whether those copies also serve volatile and `.cg` loads.
        pub has_coherent_copies: bool,
        /// Addresses are interleaved among the partitions in pieces of this size.
        pub partition_stretch_bytes: u32,
        /// What an access to another partition adds.
        pub far_latency_cycles: u32,
        /// Into each partition from the others.
        pub far_bytes_per_cycle: u32,
        /// What an atomic takes beyond a load.
        pub atomic_latency_cycles: u32,
        /// From one atomic to the next on the same word. A request's other sectors take as long as writes.
        pub integer_atomic_ps: u32,
        pub float_atomic_ps: u32,
    }

    /// Its peak rate is two transfers of `memory.bus_bits` in each cycle of `memory.clock_mhz`.
    pub struct Dram {
        pub channels: u32,
        /// Addresses are interleaved among the channels in pieces of this size.
        pub channel_stretch_bytes: u32,
        /// A smaller access takes as long as one of this size.
        pub burst_bytes: u32,
        /// What a miss in L2 adds.
        pub latency_ns: u32,
        /// The range over which that varies from line to line, as a share of it: rows are open or not, and near or far.
        pub spread_percent: u32,
        /// Each channel stops for `refresh_ns` once in each interval.
        pub refresh_interval_ns: u32,
        pub refresh_ns: u32,
        /// A channel collects this much before it writes.
        pub write_batch_bytes: u32,
        /// What it costs to go from reading to a batch of writes and back.
        pub turnaround_ps: u32,
    }

    /// Between the GPU and the host, and other GPUs.
    pub struct Link {
        /// In each direction.
        pub megabytes_per_second: u32,
        /// For memory that is not pinned, which the host has to stage.
        pub pageable_megabytes_per_second: u32,
        /// Of a round trip.
        pub latency_ns: u32,
        /// The same two for another GPU's memory, over NVLink or PCIe.
        pub peer_megabytes_per_second: u32,
        pub peer_latency_ns: u32,
        /// What any copy or fill takes beyond its bytes.
        pub copy_ns: u32,
        /// Managed memory migrates in pieces of this size.
        pub page_bytes: u32,
        /// To serve one batch of page faults, beyond moving the pages.
        pub fault_ns: u32,
    }

    pub struct LaunchCosts {
        /// The host's time for a call that submits work or waits for it.
        pub host_call_ns: u32,
        /// From the end of a stream's last command until a kernel begins.
        pub gap_ns: u32,
        /// Within a kernel's duration: before its first block is handed out, and after its last has ended.
        pub start_ns: u32,
        pub end_ns: u32,
        /// The part of the start that goes at the SMs' clock.
        pub start_cycles: u32,
        /// In place of `gap_ns`, `start_ns` and `start_cycles`, for a kernel of a graph.
        pub graph_start_ns: u32,
        /// To record an event.
        pub event_ns: u32,
        /// For the whole GPU.
        pub blocks_per_microsecond: u32,
        /// From when an SM has room until a new block's first warp can issue.
        pub block_cycles: u32,
        /// From one of a new block's warps to the next.
        pub warp_cycles: u32,
    }

    /// The rates of the fixed stages of a draw, for the whole GPU, in the SMs' cycles.
    pub struct Graphics {
        /// Those that are set up for the rasteriser, or culled.
        pub primitives_per_cycle: u32,
        /// The rasteriser and the early tests. A quad counts as four.
        pub raster_pixels_per_cycle: u32,
        /// The ROPs. A pixel counts once for each four bytes of its colours, and twice as much if it is blended.
        pub blend_pixels_per_cycle: u32,
    }
}
