//! Load and store vectorisation: merges adjacent shared or local accesses whose address is provably aligned.

use std::ops::Range;

use rustc_hash::FxHashMap;
use softwarp_ir::*;

use super::edit::copy;
use crate::analysis::KnownBits;

const WORDS: usize = 4;

/// The accesses to one aligned piece of memory with no obstacle between them.
struct Group {
    /// The piece's offset from the accesses' base.
    offset: i64,
    /// For each of its words, the instruction that has it, and which of its words it is there.
    words: [Option<(usize, usize)>; WORDS],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GroupKey {
    space: Space,
    base: Word,
    /// The instruction that last wrote the base, and the last that the access cannot pass.
    after: [Option<usize>; 2],
    offset: i64,
}

/// Says whether it has merged any.
pub fn vectorize_accesses(function: &mut Function) -> bool {
    let (bits, mut merged) = (KnownBits::of(function), false);
    for block in &mut function.blocks {
        let mut merger =
            AccessMerger { regs: &mut function.regs, insts: &block.insts, replacements: FxHashMap::default() };
        for group in groups(&block.insts, &bits) {
            if !merger.merge(&group, 0..WORDS) {
                merger.merge(&group, 0..2);
                merger.merge(&group, 2..WORDS);
            }
        }
        let mut replacements = merger.replacements;
        merged |= !replacements.is_empty();
        for (index, inst) in std::mem::take(&mut block.insts).into_iter().enumerate() {
            match replacements.remove(&index) {
                Some(insts) => block.insts.extend(insts),
                None => block.insts.push(inst),
            }
        }
    }
    merged
}

fn groups(insts: &[Inst], bits: &KnownBits) -> Vec<Group> {
    let (mut groups, mut open) = (Vec::<Group>::new(), FxHashMap::<GroupKey, usize>::default());
    let mut written_at: FxHashMap<Reg, usize> = FxHashMap::default();
    // For shared and for local memory: the last obstacle, and the base of the stores since then.
    let mut state: [(Option<usize>, Option<Word>); 2] = [(None, None); 2];
    for (index, inst) in insts.iter().enumerate() {
        let stores = matches!(inst.op, Op::Store(_));
        match inst.op.access() {
            Some(&Access {
                space: space @ (Space::Shared | Space::Local),
                order: Order::Weak,
                role: Role::Plain,
                bytes,
                offset,
                ..
            }) if !matches!(inst.op, Op::Atomic(..)) => {
                let (base, (obstacle, stored)) = (inst.sources[0].lo, &mut state[usize::from(space == Space::Local)]);
                let known = bits.word(base);
                let piece = 1i64 << known.trailing_known().min(4);
                let within = offset.wrapping_add(known.value.into()) & (piece - 1);
                let size = i64::from(bytes);
                let fits = inst.guard.is_none() && size >= 4 && size < piece && within % size == 0;
                if std::mem::replace(stored, stores.then_some(base)) != *stored || stores && !fits {
                    *obstacle = Some(index);
                }
                if fits {
                    let changed = base.reg().and_then(|reg| written_at.get(&reg).copied());
                    let mut key =
                        GroupKey { space, base, after: [changed, *obstacle], offset: offset.wrapping_sub(within) };
                    let words = within as usize / 4..(within + size) as usize / 4;
                    let overlaps = |group: &usize| groups[*group].words[words.clone()].iter().any(Option::is_some);
                    let repeats = open.get(&key).is_some_and(overlaps);
                    if stores && (repeats || changed > *obstacle) {
                        *obstacle = Some(index);
                        key.after[1] = *obstacle;
                    }
                    let group = *open.entry(key).or_insert_with(|| {
                        groups.push(Group { offset: key.offset, words: [None; WORDS] });
                        groups.len() - 1
                    });
                    if stores || !repeats {
                        words.zip(0..).for_each(|(word, own)| groups[group].words[word] = Some((index, own)));
                    }
                }
            }
            Some(Access { space: Space::Generic, .. })
                if stores || state.iter().any(|(_, stored)| stored.is_some()) =>
            {
                state = [(Some(index), None); 2];
            }
            _ if is_obstacle(inst) => state = [(Some(index), None); 2],
            _ => {}
        }
        written_at.extend(inst.writes().map(|reg| (reg, index)));
    }
    groups
}

/// Whether no access may be moved across it.
fn is_obstacle(inst: &Inst) -> bool {
    let has_role = inst.op.access().is_some_and(|access| access.role != Role::Plain);
    inst.op.effects().orders_memory || inst.polls() || has_role || matches!(inst.op, Op::CheckAlignment(..))
}

struct AccessMerger<'a> {
    regs: &'a mut Vec<RegClass>,
    insts: &'a [Inst],
    replacements: FxHashMap<usize, Vec<Inst>>,
}

impl AccessMerger<'_> {
    /// A load takes the place of its first part, and a store that of its last.
    fn merge(&mut self, group: &Group, range: Range<usize>) -> bool {
        let words = &group.words[range.clone()];
        let parts = || words.iter().flatten().map(|(index, _)| *index);
        let (Some(first), Some(last)) = (parts().min(), parts().max()) else { return false };
        let mut merged = self.insts[first].clone();
        // A 16-byte load from shared memory may include one word that nothing asked for.
        let spare =
            matches!(merged.op, Op::Load { access: Access { space: Space::Shared, .. }, .. }) && words.len() > 2;
        if first == last || parts().count() + usize::from(spare) < words.len() {
            return false;
        }
        for access in merged.op.access_mut().into_iter() {
            (access.offset, access.bytes) = (group.offset.wrapping_add(4 * range.start as i64), 4 * words.len() as u8);
        }
        let values: Vec<Reg> = (0..words.len()).map(|word| Reg((self.regs.len() + word) as u32)).collect();
        self.regs.extend(values.iter().map(|_| RegClass::Vector));
        let stores = merged.dests.is_empty();
        if !stores {
            merged.dests = values.iter().map(|reg| Dest::from(*reg)).collect();
            self.replacements.insert(first, vec![merged.clone()]);
        }
        for (&(index, own), value) in
            words.iter().zip(&values).filter_map(|(word, value)| Some((word.as_ref()?, *value)))
        {
            let part = &self.insts[index];
            self.replacements.entry(index).or_default().push(match stores {
                true => copy(value, part.sources[1 + own].lo, part.origin),
                false => copy(part.dests[own].lo, Word::Reg(value), part.origin),
            });
        }
        if stores {
            merged.sources.truncate(1);
            merged.sources.extend(values.into_iter().map(Source::from));
            self.replacements.entry(last).or_default().push(merged);
        }
        true
    }
}
