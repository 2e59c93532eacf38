//! The 64 bytes that tell the hardware how to start a kernel's waves.

use softwarp_ir::{Axis, Rounding};

use crate::{Processor, WaveSize};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// For each work-group, before what the launch adds.
    pub lds_bytes: u32,
    /// For each work-item.
    pub scratch_bytes: u32,
    /// Recursion or indirect calls may take more scratch than that.
    pub dynamic_stack: bool,
    /// Zero if the compiler left it to the metadata.
    pub argument_bytes: u32,
    /// From the descriptor to the first instruction.
    pub entry_offset: i64,
    pub wave: WaveSize,
    /// Rounded up to the units that the descriptor counts in. The metadata has the exact numbers.
    pub vgprs: u32,
    /// RDNA gives every wave all of them.
    pub sgprs: Option<u32>,
    /// What scalar registers hold at the start, each with its first register.
    pub initial_sgprs: Vec<(InitialSgpr, u8)>,
    /// How many of the work-item's x, y and z it starts with.
    pub work_item_ids: u8,
    pub single: FloatMode,
    /// `F16` and `F64` share a mode.
    pub half_and_double: FloatMode,
    /// `clamp` makes NaN zero.
    pub dx10_clamp: bool,
    /// Minimum and maximum quieten a signalling NaN, and output scaling is ignored.
    pub ieee: bool,
    /// An `F16` result that overflows becomes the largest finite value.
    pub half_saturates: bool,
    /// The arithmetic exceptions that trap, as in the MODE register.
    pub exceptions: u8,
    pub work_group_mode: WorkGroupMode,
    /// Loads and samples return in the order of issue. On GCN they always do.
    pub ordered_memory: bool,
    /// The oldest wave issues first.
    pub forward_progress: bool,
}

/// Where a work-group's waves may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkGroupMode {
    ComputeUnit,
    /// RDNA's pair of compute units.
    WorkGroupProcessor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    pub rounding: Rounding,
    pub flush_sources: bool,
    pub flush_results: bool,
}

impl FloatMode {
    /// From its two fields of two bits, which `s_round_mode`, `s_denorm_mode` and the MODE register share.
    pub fn from_fields(rounding: u32, subnormals: u32) -> Self {
        Self {
            rounding: [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::Zero][rounding as usize & 3],
            flush_sources: subnormals & 1 == 0,
            flush_results: subnormals & 2 == 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InitialSgpr {
    // The user registers.
    /// A buffer's descriptor.
    ScratchBuffer,
    DispatchPacket,
    Queue,
    Arguments,
    DispatchId,
    FlatScratch,
    ScratchBytes,
    /// Some of the arguments, from the word `first`.
    Preloaded {
        first: u16,
        words: u8,
    },
    // The system registers.
    WorkGroupId(Axis),
    WorkGroupInfo,
    ScratchWaveOffset,
}

impl InitialSgpr {
    pub const fn words(self) -> u8 {
        match self {
            Self::ScratchBuffer => 4,
            Self::DispatchPacket | Self::Queue | Self::Arguments | Self::DispatchId | Self::FlatScratch => 2,
            Self::Preloaded { words, .. } => words,
            _ => 1,
        }
    }
}

impl Descriptor {
    /// The bytes at the start of the code that are only for firmware that cannot preload arguments.
    pub fn skipped_bytes(&self) -> u64 {
        if self.initial_sgprs.iter().any(|(value, _)| matches!(value, InitialSgpr::Preloaded { .. })) { 256 } else { 0 }
    }

    pub(super) fn parse(bytes: &[u8; 64], processor: Processor) -> Result<Self, &'static str> {
        let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let (resources1, resources2, properties) = (word(12), word(13), word(14));
        let field = |word: u32, first: u32, width: u32| word >> first & ((1 << width) - 1);
        let flag = |word, bit| field(word, bit, 1) != 0;
        let float_mode = |first| FloatMode::from_fields(field(resources1, first, 2), field(resources1, first + 4, 2));

        if field(properties, 16, 16) != 0 && !processor.is_cdna() {
            return Err("asks for its arguments in registers, which this processor cannot do");
        }
        let work_item_ids = field(resources2, 11, 2) as u8 + 1;
        if work_item_ids > 3 {
            return Err("asks for a work-item's ID in four dimensions");
        }
        let rdna = processor.is_rdna();
        let wave = if flag(properties, 10) { WaveSize::Wave32 } else { WaveSize::Wave64 };
        Ok(Self {
            lds_bytes: word(0),
            scratch_bytes: word(1),
            dynamic_stack: flag(properties, 11),
            argument_bytes: word(2),
            entry_offset: i64::from_le_bytes(bytes.as_chunks().0[2]),
            wave,
            vgprs: (field(resources1, 0, 6) + 1) * if wave == WaveSize::Wave32 || processor.is_cdna() { 8 } else { 4 },
            sgprs: (!rdna).then(|| (field(resources1, 6, 4) + 1) * 8),
            initial_sgprs: initial_sgprs(properties, resources2 & !u32::from(processor.has_architected_scratch()))?,
            work_item_ids,
            single: float_mode(12),
            half_and_double: float_mode(14),
            dx10_clamp: flag(resources1, 21),
            ieee: flag(resources1, 23),
            half_saturates: flag(resources1, 26),
            exceptions: field(resources2, 24, 7) as u8,
            work_group_mode: if rdna && flag(resources1, 29) {
                WorkGroupMode::WorkGroupProcessor
            } else {
                WorkGroupMode::ComputeUnit
            },
            ordered_memory: !rdna || flag(resources1, 30),
            forward_progress: rdna && flag(resources1, 31),
        })
    }
}

fn initial_sgprs(properties: u32, resources2: u32) -> Result<Vec<(InitialSgpr, u8)>, &'static str> {
    use InitialSgpr::*;
    const USER: [(InitialSgpr, u8); 7] = [
        (ScratchBuffer, 0),
        (DispatchPacket, 1),
        (Queue, 2),
        (Arguments, 3),
        (DispatchId, 4),
        (FlatScratch, 5),
        (ScratchBytes, 6),
    ];
    const SYSTEM: [(InitialSgpr, u8); 5] = [
        (WorkGroupId(Axis::X), 7),
        (WorkGroupId(Axis::Y), 8),
        (WorkGroupId(Axis::Z), 9),
        (WorkGroupInfo, 10),
        (ScratchWaveOffset, 0),
    ];

    let mut placed = Vec::new();
    let mut place = |values: &[(InitialSgpr, u8)], enables: u32, mut next: u8| {
        for &(value, _) in values.iter().filter(|(_, bit)| enables >> bit & 1 != 0) {
            placed.push((value, next));
            next += value.words();
        }
        next
    };
    let user_count = (resources2 >> 1 & 31) as u8;
    let (next, words) = (place(&USER, properties, 0), (properties >> 16 & 0x7f) as u8);
    if place(&[(Preloaded { first: (properties >> 23) as u16, words }, 0)], (words > 0).into(), next) > user_count {
        return Err("enables more user registers than it counts");
    }
    place(&SYSTEM, resources2, user_count);
    Ok(placed)
}
