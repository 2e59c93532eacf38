//! What a kernel's waves start with.

use softwarp_ir::{Access, Axis, IntOp, IntType, Op, Relation, Source, Space, Special, Word, window};

use super::Setting;
use super::emit::{Emitter, imm};
use super::registers::{self, EXEC};
use crate::Dispatch;
use crate::code_object::InitialSgpr;

/// In a buffer descriptor's last word: each lane has its own part.
pub const ADD_LANE: u32 = 1 << 23;
/// Each wave's scratch starts at 0, and is the IR's local memory.
pub const SCRATCH_DESCRIPTOR: [u32; 4] = [0, 1 << 31, u32::MAX, ADD_LANE];

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

pub fn start_kernel(emitter: &mut Emitter, setting: Setting) {
    let kernel = setting.kernel;
    // Compilers do branch on what they have not set, and the lanes have to agree then too.
    (0..=EXEC + 1).for_each(|code| _ = emitter.copy(registers::scalar(code), Word::Imm(0)));
    (0..EXEC).for_each(|code| _ = emitter.copy(registers::mask(code), Word::Imm(0)));
    emitter.set_condition(false.into());

    let [x, y, z] = AXES.map(|axis| emitter.special(Special::BlockSize(axis)));
    let plane = emitter.bits(IntOp::MulLow, x, y);
    let (threads, lanes) = (emitter.bits(IntOp::MulLow, plane, z), emitter.lanes);
    let (wave, lane) = (emitter.special(Special::WarpId), emitter.special(Special::LaneId));
    let thread = emitter.int(IntOp::MadLow, IntType::U32, &[wave, imm(lanes), lane]);
    let present = emitter.compare(Relation::LT, IntType::U32, thread, threads);
    emitter.set_mask(EXEC, present);

    for (axis, number) in AXES.into_iter().zip(0..kernel.descriptor.work_item_ids.into()) {
        let id = emitter.special(Special::ThreadId(axis));
        if number > 0 && setting.processor().packs_work_item_ids() {
            let packed = emitter.insert(registers::vector(0).into(), id, 10 * u32::from(number), 10);
            emitter.copy(registers::vector(0), packed.lo);
        } else {
            emitter.copy(registers::vector(number), id.lo);
        }
    }
    for &(value, first) in &kernel.descriptor.initial_sgprs {
        let constants = |words: &[u32]| words.iter().copied().map(Word::Imm).collect();
        let words: Vec<Word> = match value {
            InitialSgpr::ScratchBuffer => constants(&SCRATCH_DESCRIPTOR),
            InitialSgpr::DispatchPacket => constants(&[Dispatch::packet_offset(kernel), window::PARAM]),
            InitialSgpr::Arguments => constants(&[0, window::PARAM]),
            InitialSgpr::ScratchBytes => constants(&[kernel.descriptor.scratch_bytes]),
            InitialSgpr::Queue | InitialSgpr::FlatScratch | InitialSgpr::ScratchWaveOffset => Vec::new(),
            InitialSgpr::DispatchId => emitter.compute(Op::Special(Special::GridId), true, &[]).words().collect(),
            InitialSgpr::Preloaded { first, words } => {
                let load = Op::Load { access: Access::plain(Space::Generic, 4), signed: false };
                let address = |word: u32| Source::pair(Word::Imm(4 * word), Word::Imm(window::PARAM));
                (first.into()..)
                    .take(words.into())
                    .map(|word| emitter.compute(load, false, &[address(word)]).lo)
                    .collect()
            }
            InitialSgpr::WorkGroupId(axis) => vec![emitter.special(Special::BlockId(axis)).lo],
            InitialSgpr::WorkGroupInfo => vec![work_group_info(emitter, threads, wave).lo],
        };
        words.into_iter().zip(first..).for_each(|(word, code)| emitter.set_word(code, word));
    }
}

/// The count of waves, with the top bit set in the first of them.
fn work_group_info(emitter: &mut Emitter, threads: Source, wave: Source) -> Source {
    let lanes = emitter.lanes;
    let padded = emitter.word(IntOp::Add, threads, lanes - 1);
    let (waves, is_first) = (emitter.word(IntOp::Shr, padded, lanes.ilog2()), emitter.is(wave, Relation::EQ, 0));
    let top = emitter.select(is_first, imm(1 << 31), imm(0));
    emitter.bits(IntOp::Or, waves, top)
}
