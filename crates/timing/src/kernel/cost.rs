//! Which pipes an instruction takes, for how long, and when its result is ready.

use softwarp_arch::Gpu;
use softwarp_arch::timing::Pipe as Described;
use softwarp_exec::Bits;
use softwarp_ir::Space;
use softwarp_report::{Pipe, Stall};

use crate::time::{Cycle, TICKS, Ticks, ticks_for};

/// What an instruction may have to wait for in its sub-core: the pipes, and then these.
pub const PORTS: usize = Pipe::ALL.len() + 4;
pub const LOAD_STORE: usize = Pipe::LoadStore as usize;
/// The queue of requests to L2.
pub const GLOBAL_QUEUE: usize = PORTS - 1;
/// The queue to LDS.
pub const LDS_QUEUE: usize = PORTS - 2;
/// AMD's SIMDs take one branch in a turn.
pub const BRANCH_UNIT: usize = PORTS - 3;
pub const REGISTER_BANKS: usize = PORTS - 4;

#[derive(Clone, Copy)]
pub struct Cost {
    /// One bit for each port that has to be free.
    pub ports: u16,
    /// The pipes that it keeps busy, in ticks. An unused entry takes no time.
    pub busy: [(Pipe, u32); 2],
    /// The ticks for which it keeps the register banks, if that is longer than its pipe.
    pub reading: u32,
    /// Until its result is ready, where that is fixed.
    pub latency: u32,
    /// Until the warp's next instruction can issue.
    pub pause: u32,
    /// The stall reasons of a wait for its result, and of a wait for its pipe.
    pub awaited_as: Stall,
    pub throttled_as: Stall,
}

impl Cost {
    pub fn free(awaited_as: Stall) -> Self {
        let (busy, throttled_as) = ([(Pipe::Integer, 0); 2], Stall::MathPipeThrottle);
        Self { ports: 0, busy, reading: 0, latency: 0, pause: 1, awaited_as, throttled_as }
    }

    pub fn paused(pause: u32, awaited_as: Stall) -> Self {
        Self { pause, ..Self::free(awaited_as) }
    }

    pub fn read_registers(&mut self, time: u32) {
        if time > self.busy[0].1 {
            (self.reading, self.ports) = (time, self.ports | 1 << REGISTER_BANKS);
        }
    }

    /// `work` is in lanes.
    pub fn through(gpu: &Gpu, pipe: Pipe, described: &Described, work: u32, awaited_as: Stall) -> Self {
        Self {
            ports: 1 << pipe as u16,
            busy: [(pipe, pipe_ticks(gpu, described, work)), (pipe, 0)],
            latency: described.latency_cycles,
            ..Self::free(awaited_as)
        }
    }

    /// The same, in a sub-core whose one ALU takes all arithmetic. A warp has this many `lanes`.
    pub fn in_vector_alu(self, gpu: &Gpu, lanes: u32) -> Self {
        let (own, vector) = (self.busy[0], (Pipe::Vector, self.busy[0].1));
        let busy = match own.0 {
            Pipe::Vector => self.busy,
            Pipe::Special if gpu.simd.as_ref().is_some_and(|simd| simd.special_unit) => {
                [own, (Pipe::Vector, pipe_ticks(gpu, &gpu.pipes.fp32, lanes))]
            }
            _ => [vector, own],
        };
        Self { ports: 1 << own.0 as u16 | 1 << Pipe::Vector as u16, busy, ..self }
    }

    /// `space` is that of an access, and `None` for a shuffle.
    pub fn of_memory(gpu: &Gpu, space: Option<Space>, lanes: u32) -> Self {
        let near = Self::through(gpu, Pipe::LoadStore, &gpu.pipes.load_store, lanes, Stall::ShortScoreboard);
        match space {
            None | Some(Space::Shared | Space::Constant | Space::Param) => {
                Self { throttled_as: Stall::MioThrottle, ..near }
            }
            Some(_) => {
                let slower =
                    Described { lanes: gpu.pipes.load_store.lanes.min(gpu.l1.address_lanes), ..gpu.pipes.load_store };
                let cost = Self::through(gpu, Pipe::LoadStore, &slower, lanes, Stall::LongScoreboard);
                Self { ports: near.ports | 1 << GLOBAL_QUEUE, throttled_as: Stall::LgThrottle, ..cost }
            }
        }
    }
}

/// The time for which a sub-core's share of a pipe is busy with `work` lanes.
pub fn pipe_ticks(gpu: &Gpu, pipe: &Described, work: u32) -> u32 {
    (ticks_for(work, pipe.lanes) * Ticks::from(gpu.sm.sub_cores)).try_into().unwrap_or(u32::MAX)
}

/// A [`Cost`]'s ports, in the form that is quickest for an instruction which needs only one.
#[derive(Clone, Copy, Default)]
pub struct Claims {
    pub ports: u16,
    /// The first of them, or `PORTS` if there is none, and the rest.
    pub first: u8,
    pub others: u16,
    /// Of a wait for them, the share that counts as not selected.
    unselected: u64,
}

impl Claims {
    const SHARE_BITS: u32 = 40;

    pub fn of(cost: &Cost) -> Self {
        // Another warp's turn in the pipe begins with its issue cycle, which counts as not selected.
        let unselected = match cost.throttled_as {
            Stall::MathPipeThrottle => {
                (TICKS << Self::SHARE_BITS).div_ceil(TICKS.max(cost.busy[0].1.max(cost.reading).into()))
            }
            _ => 0,
        };
        let (ports, first) = (cost.ports, Bits(cost.ports.into()).first().unwrap_or(PORTS) as u8);
        Self { ports, first, others: ports & ports.wrapping_sub(1), unselected }
    }

    /// How many cycles of a wait for its ports count as [`Cost::throttled_as`].
    #[inline(always)]
    pub fn throttled(&self, waited: Cycle) -> Cycle {
        waited - ((u128::from(waited) * u128::from(self.unselected)) >> Self::SHARE_BITS) as Cycle
    }
}
