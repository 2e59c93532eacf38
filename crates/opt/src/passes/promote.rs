//! Moves arrays from local memory to registers, once unrolling has made all their indices constant.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use softwarp_ir::*;

use super::edit::copy;

/// By instruction as written: the local arrays that it may access. Each place in one is always accessed at one size.
pub type LocalArrays = FxHashMap<Origin, Vec<Range<u32>>>;

/// The most bytes of an array that goes to registers.
const MAX_BYTES: usize = 1024;

/// Says whether it has moved any.
pub fn promote_arrays(function: &mut Function, arrays: &LocalArrays) -> bool {
    let local = |inst: &Inst| inst.op.access().copied().filter(|access| access.space == Space::Local);
    let of = |inst: &Inst| arrays.get(&inst.origin).into_iter().flatten();
    // The offset of an access that lies in one of its arrays, and that array's.
    let fixed = |inst: &Inst, access: Access| {
        let at = (inst.sources[0].constant()? as u32).wrapping_add(access.offset as u32);
        let holds = |array: &&Range<u32>| {
            array.contains(&at) && array.end - at >= access.bytes.into() && array.len() <= MAX_BYTES
        };
        Some((at, of(inst).find(holds)?.start))
    };
    let indexed = function.insts().filter(|inst| local(inst).is_some_and(|access| fixed(inst, access).is_none()));
    let staying: FxHashSet<u32> = indexed.flat_map(of).map(|array| array.start).collect();
    let mut registers = FxHashMap::default();
    for block in 0..function.blocks.len() {
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            let Some((at, _)) =
                local(&inst).and_then(|access| fixed(&inst, access)).filter(|(_, array)| !staying.contains(array))
            else {
                function.blocks[block].insts.push(inst);
                continue;
            };
            for word in 0..inst.dests.len().max(inst.sources.len() - 1) {
                let own = *registers.entry(at + 4 * word as u32).or_insert_with(|| function.new_reg(RegClass::Vector));
                let (to, from) = inst
                    .dests
                    .get(word)
                    .map_or_else(|| (own, inst.sources[1 + word].lo), |dest| (dest.lo, Word::Reg(own)));
                function.blocks[block].insts.push(Inst { guard: inst.guard, ..copy(to, from, inst.origin) });
            }
        }
    }
    !registers.is_empty()
}
