//! The ways in which passes add instructions, and add, drop and reorder blocks.

use softwarp_ir::*;

pub fn copy(dest: Reg, value: Word, origin: Origin) -> Inst {
    Inst::new(Op::Alu(Alu::Copy), &[dest.into()], &[value.into()], origin)
}

/// A constant that has as many words as `like`.
pub fn constant_like<T>(like: Value<T>, value: u64) -> Source {
    if like.hi.is_some() { Source::imm64(value) } else { Source::imm32(value as u32) }
}

/// Appends instructions that each give one new register.
pub struct InstBuilder<'a> {
    pub function: &'a mut Function,
    pub insts: &'a mut Vec<Inst>,
    pub origin: Origin,
}

impl InstBuilder<'_> {
    pub fn push(&mut self, class: RegClass, op: Op, sources: &[Source]) -> Reg {
        let dest = self.function.new_reg(class);
        self.insts.push(Inst::new(op, &[dest.into()], sources, self.origin));
        dest
    }

    pub fn word(&mut self, op: Op, sources: &[Source]) -> Source {
        self.push(RegClass::Vector, op, sources).into()
    }

    pub fn int(&mut self, op: IntOp, sources: &[Source]) -> Source {
        self.word(Op::Alu(Alu::Int(op, IntType::U32)), sources)
    }

    pub fn compare(&mut self, relation: Relation, ty: IntType, a: Source, b: Source) -> Reg {
        self.push(RegClass::Mask, Op::Alu(Alu::Compare { relation, ty: Type::Int(ty), flush: false }), &[a, b])
    }
}

/// Keeps these blocks, in this order. None may jump to one that is left out.
pub fn reorder_blocks(function: &mut Function, order: &[usize]) {
    let mut old: Vec<_> = std::mem::take(&mut function.blocks).into_iter().map(Some).collect();
    let mut new_ids = vec![BlockId(0); old.len()];
    order.iter().zip(0..).for_each(|(old, new)| new_ids[*old] = BlockId(new));
    function.blocks = order.iter().filter_map(|index| old[*index].take()).collect();
    function.blocks.iter_mut().for_each(|block| block.end.retarget(|target| new_ids[target.index()]));
}

/// The blocks that [`replace_blocks`] has been given so far.
pub struct Replacements {
    blocks: Vec<Block>,
    /// Until the end, the new blocks are numbered after the old ones.
    first_id: u32,
}

impl Replacements {
    pub fn push(&mut self, block: Block) {
        self.blocks.push(block);
    }

    /// Names the block that will be pushed after `distance` others.
    pub fn ahead(&self, distance: usize) -> BlockId {
        BlockId(self.first_id + (self.blocks.len() + distance) as u32)
    }
}

/// Lets `replace` push one or more blocks for each old one. A jump to an old block goes to its first replacement.
/// Meanwhile the function has no blocks.
pub fn replace_blocks(
    function: &mut Function,
    mut replace: impl FnMut(&mut Function, usize, Block, &mut Replacements),
) {
    let old = std::mem::take(&mut function.blocks);
    let (mut new, mut starts) = (Replacements { blocks: Vec::new(), first_id: old.len() as u32 }, Vec::new());
    for (index, block) in old.into_iter().enumerate() {
        starts.push(BlockId(new.blocks.len() as u32));
        replace(function, index, block, &mut new);
    }
    let renumber = |target: BlockId| target.0.checked_sub(new.first_id).map_or_else(|| starts[target.index()], BlockId);
    new.blocks.iter_mut().for_each(|block| block.end.retarget(renumber));
    function.blocks = new.blocks;
}
