//! The table of metrics. A row has a meaning, a name, a unit and a fold.
//!
//! A name is Nsight Compute's where the meaning is the same, and otherwise starts with `softwarp__`. After a change
//! here, `SOFTWARP_BLESS=1 cargo test -p softwarp-report` writes docs/metrics.md again.

use super::{Definition, Fold, Parameter, Section, Unit, metrics};
use crate::{Action, FloatOpcode, Pipe, Precision, Stall};

metrics! {
    "Time and occupancy" {
        /// The launch from start to end, in SM cycles.
        Cycles = "gpc__cycles_elapsed.max", Cycles, Mean;
        /// The launch from start to end.
        Duration = "gpu__time_duration.sum", Nanoseconds, Mean;
        /// The cycles in which the average SM held a block.
        ActiveCycles = "sm__cycles_active.avg", Cycles, Mean;
        /// The [registers](profile.md#register-counts) of a thread: AMD's VGPRs.
        Registers = "launch__registers_per_thread", Count, Mean;
        /// A block's static shared memory.
        StaticShared = "launch__shared_mem_per_block_static", Bytes, Mean;
        /// A block's dynamic shared memory.
        DynamicShared = "launch__shared_mem_per_block_dynamic", Bytes, Mean;
        /// The [named barriers](gpus.md#named-barriers) that a block uses.
        Barriers = "launch__barrier_count", Count, Mean;
        /// The shared memory [carve-out](gpus.md#carve-outs) of an SM.
        Carveout = "launch__shared_mem_config_size", Bytes, Mean;
        /// The grid's blocks, divided by the number that the GPU holds at once.
        Waves = "launch__waves_per_multiprocessor", Ratio, Mean;
        /// Theoretical occupancy: the share of warp slots that the kernel's resources allow.
        TheoreticalOccupancy = "sm__maximum_warps_per_active_cycle_pct", Percent, Mean;
        /// Achieved occupancy: the share of warp slots in use while an SM held a block.
        AchievedOccupancy = "sm__warps_active.avg.pct_of_peak_sustained_active", Percent, WeightedBy(ActiveCycles);
    }

    /// These count the instructions of the [machine form](timing.md#from-ptx-to-machine-instructions), and not those of the PTX.
    "Instructions" {
        /// Instructions issued by warps.
        Instructions = "smsp__inst_executed.sum", Count, Mean;
        /// The active lanes of all instructions, summed.
        ThreadInstructions = "smsp__thread_inst_executed.sum", Count, Mean;
        /// Active lanes in the average instruction.
        ActiveLanes = "smsp__thread_inst_executed_per_inst_executed.ratio", Ratio, WeightedBy(Instructions);
        /// The same, less those that a predicate switches off. A branch's predicate is on in the lanes that take it.
        EnabledLanes = "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio", Ratio, WeightedBy(Instructions);
        /// Branch instructions.
        Branches = "smsp__inst_executed_op_branch.sum", Count, Mean;
        /// Branches at which a warp diverged.
        DivergentBranches = "smsp__branch_targets_threads_divergent.sum", Count, Mean;
        /// Issue slots in use.
        IssueUtilisation = "smsp__issue_active.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Utilisation of the pipes for FP32, FP16, integers, integer multiplies, FP64, special functions, tensor
        /// cores, and loads and stores. AMD's and historical GPUs add the vector ALUs, and AMD's the scalar units.
        PipeUtilisation(Pipe) = "{}_cycles_active.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Compute throughput: the highest utilisation of the issue slots and the pipes.
        ComputeThroughput = "sm__throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Additions and multiplications of all threads. A fused multiply-add counts as two.
        Operations(Precision) = "softwarp__{}_operations.sum", Count, Mean;
        /// The threads' floating-point additions, multiplications and fused multiply-adds, in half, single and double
        /// precision.
        FloatInstructions(FloatOpcode) = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum", Count, Mean;
        /// Instructions issued to the tensor cores.
        TensorInstructions = "sm__inst_executed_pipe_tensor.sum", Count, Mean;
        /// The cycles that warps stalled for a [reason](profile.md#reading-the-report), per instruction issued.
        Stall(Stall) = "smsp__average_warps_issue_stalled_{}_per_issue_active.ratio", Ratio, WeightedBy(Instructions);
        /// Misses in the instruction cache.
        InstructionMisses = "softwarp__instruction_cache_misses.sum", Count, Mean;
        /// Misses in the constant cache.
        ConstantMisses = "softwarp__constant_cache_misses.sum", Count, Mean;
    }

    /// A request is one warp's instruction, a sector is 32 bytes, and a wavefront is one pass over the banks or tags.
    "Memory" {
        /// Requests to global memory.
        GlobalRequests(Action) = "l1tex__t_requests_pipe_lsu_mem_global_op_{}.sum", Count, Mean;
        /// The sectors that requests to global memory touched.
        GlobalSectors(Action) = "l1tex__t_sectors_pipe_lsu_mem_global_op_{}.sum", Count, Mean;
        /// The bytes that global loads asked for. Those that several lanes of a request share count once.
        UsedLoadBytes = "smsp__sass_data_bytes_mem_global_op_ld.sum", Bytes, Mean;
        /// The same for stores.
        UsedStoreBytes = "smsp__sass_data_bytes_mem_global_op_st.sum", Bytes, Mean;
        /// Requests of global reductions: atomics whose result is unused. They do not count under `op_atom`.
        ReductionRequests = "l1tex__t_requests_pipe_lsu_mem_global_op_red.sum", Count, Mean;
        /// The sectors that reductions touched.
        ReductionSectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum", Count, Mean;
        /// Requests to local memory. It has no atomics, so `atom` is missing.
        LocalRequests(Action) = "l1tex__t_requests_pipe_lsu_mem_local_op_{}.sum", Count, Mean;
        /// The sectors that requests to local memory touched. `atom` is missing.
        LocalSectors(Action) = "l1tex__t_sectors_pipe_lsu_mem_local_op_{}.sum", Count, Mean;
        /// Requests to shared memory.
        SharedRequests(Action) = "smsp__inst_executed_op_shared_{}.sum", Count, Mean;
        /// The wavefronts of requests to shared memory.
        SharedWavefronts(Action) = "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{}.sum", Count, Mean;
        /// Bank conflicts: wavefronts beyond the fewest that the same bytes could take.
        BankConflicts(Action) = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{}.sum", Count, Mean;
        /// All wavefronts of the data banks: those of shared memory, L1 and shuffles.
        L1DataWavefronts = "l1tex__data_pipe_lsu_wavefronts.sum", Count, Mean;
        /// Wavefronts of L1's tags, for global loads.
        L1LoadTagWavefronts = "l1tex__t_output_wavefronts_pipe_lsu_mem_global_op_ld.sum", Count, Mean;
        /// Texture requests. Missing if the launch made none.
        TextureRequests = "l1tex__t_requests_pipe_tex.sum", Count, Mean;
        /// The sectors that texture requests touched. Missing if the launch made none.
        TextureSectors = "l1tex__t_sectors_pipe_tex.sum", Count, Mean;
        /// The cycles of the texture filters. Missing if the launch made no texture request.
        FilterCycles = "l1tex__f_wavefronts.sum", Cycles, Mean;
        /// Throughput of the texture filters. Missing if the launch made no texture request.
        TextureThroughput = "softwarp__texture_throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// The hit rate of texture requests in L1. Missing if the launch made none.
        TextureHitRate = "softwarp__texture_hit_rate.pct", Percent, WeightedBy(TextureSectors);
        /// Sectors looked up in L1.
        L1Sectors = "l1tex__t_sectors.sum", Count, Mean;
        /// L1's hit rate.
        L1HitRate = "l1tex__t_sector_hit_rate.pct", Percent, WeightedBy(L1Sectors);
        /// Sectors looked up in L2.
        L2Sectors = "lts__t_sectors.sum", Count, Mean;
        /// L2's hit rate.
        L2HitRate = "lts__t_sector_hit_rate.pct", Percent, WeightedBy(L2Sectors);
        /// The sectors of the lines that it read, and that earlier work had left in L2. Each partition's copy counts.
        WarmL2Sectors = "softwarp__warm_l2_sectors.sum", Count, Mean;
        /// Reads from DRAM.
        DramReadBytes = "dram__bytes_read.sum", Bytes, Mean;
        /// Among those, what it had read before. It is estimated from one line in 64.
        DramRereadBytes = "softwarp__dram_reread_bytes.sum", Bytes, Mean;
        /// Writes to DRAM. A write counts when L2 writes its line back, perhaps in a later launch.
        DramWriteBytes = "dram__bytes_write.sum", Bytes, Mean;
        /// What a [library call](timing.md#library-calls) reads and writes. Missing for a kernel.
        OperandBytes = "softwarp__operand_bytes.sum", Bytes, Mean;
        /// Reads from mapped host memory.
        LinkReadBytes = "pcie__read_bytes.sum", Bytes, Mean;
        /// Writes to mapped host memory.
        LinkWriteBytes = "pcie__write_bytes.sum", Bytes, Mean;
        /// Reads from other GPUs' memory.
        PeerReadBytes = "softwarp__peer_read_bytes.sum", Bytes, Mean;
        /// Writes to other GPUs' memory.
        PeerWriteBytes = "softwarp__peer_write_bytes.sum", Bytes, Mean;
        /// Managed memory that page faults migrated from the host.
        MigratedBytes = "softwarp__migrated_bytes.sum", Bytes, Mean;
        /// Throughput of L1 and shared memory.
        L1Throughput = "l1tex__throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Throughput of L1 for global, local and texture accesses alone.
        CacheThroughput = "softwarp__l1_cache_throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Throughput of shared memory alone. AMD's GPUs have that of LDS in its place.
        SharedThroughput =
            "l1tex__data_pipe_lsu_wavefronts_mem_shared.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Throughput of L2.
        L2Throughput = "lts__throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Throughput of DRAM.
        DramThroughput = "dram__throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Memory throughput: the highest of L1's, L2's, DRAM's and any Infinity Cache's.
        MemoryThroughput =
            "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
    }

    /// Only the launch of a [vertex or a fragment shader](vulkan.md#profiling-a-frame) has these.
    "Graphics" {
        /// Vertices that were shaded. An indexed draw shades each of an instance's vertices once.
        Vertices = "softwarp__vertices.sum", Count, Mean;
        /// The points, lines or triangles that they make, before any is culled.
        Primitives = "softwarp__primitives.sum", Count, Mean;
        /// Throughput of primitive setup.
        SetupThroughput = "softwarp__setup_throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Fragments that were shaded, without helper lanes.
        Fragments = "softwarp__fragments.sum", Count, Mean;
        /// Fragments that failed the early depth or stencil test, and were not shaded.
        HiddenFragments = "softwarp__hidden_fragments.sum", Count, Mean;
        /// The quads of 2 by 2 lanes that were shaded.
        Quads = "softwarp__quads.sum", Count, Mean;
        /// The share of those lanes that were helper lanes.
        HelperLanes = "softwarp__helper_lanes.pct", Percent, WeightedBy(Quads);
        /// The pixels that it shaded at least once.
        Pixels = "softwarp__pixels.sum", Count, Mean;
        /// Overdraw: how often the render pass has shaded the average one of those, up to the end of this launch.
        Overdraw = "softwarp__overdraw.ratio", Ratio, WeightedBy(Pixels);
        /// Throughput of the rasteriser.
        RasterThroughput = "softwarp__raster_throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Throughput of the ROPs, which blend and write colours.
        BlendThroughput = "softwarp__blend_throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
    }

    /// Each is missing on a GPU without that unit. On AMD's GPUs, `l1tex` is the compute unit's vector cache and LDS,
    /// active lanes are those of EXEC, and no branch counts as divergent.
    "AMD's and historical GPUs" {
        /// Vector ALU instructions issued by waves.
        ValuInstructions = "softwarp__valu_instructions.sum", Count, Mean;
        /// Scalar ALU instructions.
        SaluInstructions = "softwarp__salu_instructions.sum", Count, Mean;
        /// Scalar memory instructions.
        SmemInstructions = "softwarp__smem_instructions.sum", Count, Mean;
        /// Vector memory instructions.
        VmemInstructions = "softwarp__vmem_instructions.sum", Count, Mean;
        /// LDS instructions.
        LdsInstructions = "softwarp__lds_instructions.sum", Count, Mean;
        /// `s_waitcnt` instructions.
        WaitInstructions = "softwarp__waitcnt_instructions.sum", Count, Mean;
        /// The share of a wave's lanes that EXEC enabled in vector arithmetic.
        ValuLaneUtilisation = "softwarp__valu_lanes_active.pct", Percent, WeightedBy(ValuInstructions);
        /// The lanes of the kernel's waves.
        WaveSize = "softwarp__wave_size", Count, Mean;
        /// The SGPRs of a wave.
        ScalarRegisters = "softwarp__sgprs_per_wave", Count, Mean;
        /// Throughput of LDS alone.
        LdsThroughput = "softwarp__lds_throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// Reads of the shader arrays' L1.
        ArrayCacheRequests = "softwarp__array_cache_requests.sum", Count, Mean;
        /// The hit rate of reads in the shader arrays' L1.
        ArrayCacheHitRate = "softwarp__array_cache_hit_rate.pct", Percent, WeightedBy(ArrayCacheRequests);
        /// Sectors read from the Infinity Cache.
        InfinityCacheSectors = "softwarp__infinity_cache_sectors.sum", Count, Mean;
        /// The hit rate of reads in the Infinity Cache.
        InfinityCacheHitRate = "softwarp__infinity_cache_hit_rate.pct", Percent, WeightedBy(InfinityCacheSectors);
        /// Throughput of the Infinity Cache, with writes.
        InfinityCacheThroughput =
            "softwarp__infinity_cache_throughput.avg.pct_of_peak_sustained_elapsed", Percent, WeightedBy(Cycles);
        /// R600's VLIW [bundles](gpus.md#historical-gpus).
        Bundles = "softwarp__vliw_bundles.sum", Count, Mean;
        /// The operations in VLIW bundles.
        BundledOperations = "softwarp__vliw_operations.sum", Count, Mean;
        /// The share of the bundles' slots that hold an operation.
        SlotUtilisation = "softwarp__vliw_slots_used.pct", Percent, WeightedBy(Bundles);
    }
}
