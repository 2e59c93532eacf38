//! Literals and constants as operands. An instruction has room for one; the others go through registers.

use rustc_hash::{FxHashMap, FxHashSet};
use softwarp_ir::*;

use super::Selector;
use crate::selection::Node;
use crate::{Class, Issue};

/// There are only so many uniform registers to hold constants through a loop.
const MAX_HOISTED: usize = 20;

pub type ConstantAddress = (Space, u32);

#[derive(Default)]
pub struct Constants {
    /// The registers that only ever hold a word of the constant cache.
    addresses: FxHashMap<Reg, ConstantAddress>,
    /// The addresses of the words that ULDC takes along with the one before.
    high_words: FxHashSet<ConstantAddress>,
    /// What has been moved into a register since the last branch.
    moved: FxHashMap<Word, Reg>,
    /// The register and the block of each load, by its address and its width in a thread's registers.
    loaded: FxHashMap<(ConstantAddress, u8), (Reg, usize)>,
    hoisted: usize,
}

impl Constants {
    pub fn holds(&self, reg: Reg) -> bool {
        self.addresses.contains_key(&reg)
    }

    pub fn forget_moves(&mut self) {
        self.moved.clear();
    }

    pub fn forget_move(&mut self, reg: Reg) {
        self.moved.remove(&Word::Reg(reg));
    }

    fn address(&self, word: Word) -> Option<ConstantAddress> {
        self.addresses.get(&word.reg()?).copied()
    }
}

impl Selector<'_> {
    /// Gives the words of the constant cache from `address` on to these registers.
    pub(super) fn read_constants(&mut self, (space, offset): ConstantAddress, inst: &Inst) {
        for (reg, offset) in inst.writes().zip((offset..).step_by(4)) {
            if offset % 8 == 4 && (inst.dests.len() > 1 || space == Space::Constant) {
                self.constants.high_words.insert((space, offset));
            }
            if self.values[reg.index()].single {
                self.constants.addresses.insert(reg, (space, offset));
            } else {
                self.move_constant(reg, (space, offset));
            }
        }
    }

    fn move_constant(&mut self, dest: Reg, address: ConstantAddress) {
        let class = match () {
            _ if self.scalar => Class::Uniform,
            _ if self.target.has_constant_operands() => Class::Integer,
            _ => Class::ConstantLoad,
        };
        let issue = Issue { constant: Some(address), ..Issue::new(class, self.origin) };
        self.push(issue, [dest]).flexible = class == Class::Integer;
    }

    pub(super) fn copy(&mut self, dest: Reg, source: Source) {
        match self.constants.address(source.lo) {
            Some(address) => self.move_constant(dest, address),
            None => self.either(dest, &[source]),
        }
    }

    /// An instruction that reads `sources`. Those that it cannot encode are first moved into registers.
    pub(super) fn issue(&mut self, class: Class, sources: &[Source]) -> Issue {
        let uniform = self.scalar && matches!(class, Class::Integer | Class::IntegerMultiply | Class::WideMultiply);
        let mut issue = Issue::new(if uniform { Class::Uniform } else { class }, self.origin);
        let is_constant = |source: &Source| self.constants.address(source.lo).is_some();
        // A double's literal is its high word alone.
        let is_literal = |source: &Source| {
            source
                .constant()
                .is_some_and(|value| value != 0 && (class != Class::Fp64 || value as u32 == 0 || source.hi.is_none()))
        };
        let (constant, literal) = (sources.iter().rposition(is_constant), sources.iter().rposition(is_literal));
        let direct = match class {
            Class::Access | Class::Transfer(_) | Class::Shuffle | Class::Tensor(_) | Class::Branch | Class::Service => {
                None
            }
            _ if self.target.has_constant_operands() => constant.or(literal),
            _ => literal.or(constant),
        };
        for (index, source) in sources.iter().enumerate() {
            let fits = uniform || direct == Some(index);
            match self.constants.address(source.lo) {
                Some(address) if fits && self.target.has_constant_operands() => issue.constant = Some(address),
                Some(address)
                    if !self.target.has_constant_operands()
                        && source.words().all(|word| self.constants.address(word).is_some()) =>
                {
                    let width = if fits { 0 } else { source.words().count() as u8 };
                    issue.reads.push(self.load_constant(address, width));
                }
                _ if fits && source.constant().is_some() => {}
                // The assembler puts such a double among the constants.
                _ if class == Class::Fp64
                    && source.constant().is_some()
                    && self.target.has_constant_operands()
                    && direct.is_none() => {}
                _ => source.words().for_each(|word| self.read_word(word, &mut issue)),
            }
        }
        issue
    }

    fn read_word(&mut self, word: Word, issue: &mut Issue) {
        let constant = self.constants.address(word);
        match word {
            Word::Imm(0) => {}
            Word::Reg(reg) if constant.is_none() => issue.reads.extend(self.standing_for(reg)),
            _ => issue.reads.push(self.moved(word)),
        }
    }

    /// A thread's own register with this word in it. One move serves up to the next branch.
    fn moved(&mut self, word: Word) -> Reg {
        if let Some(reg) = self.constants.moved.get(&word) {
            return *reg;
        }
        let (reg, constant) = (self.code.new_value(1), self.constants.address(word));
        let mut issue = Issue { constant, writes: [reg][..].into(), ..Issue::new(Class::Integer, self.origin) };
        issue.reads.extend(word.reg().filter(|_| constant.is_none()));
        self.code.blocks[self.block].push(Node { issue: Some(issue), flexible: true, ..Node::default() });
        self.constants.moved.insert(word, reg);
        reg
    }

    /// An access takes a whole address and its data only from a thread's own registers.
    pub(super) fn in_own_registers(&mut self, source: Source) -> Vec<Source> {
        let is_uniform = |reg: &Reg| self.code.widths[reg.index()] == 0 && !self.constants.holds(*reg);
        let regs = Vec::from_iter(source.words().filter_map(Word::reg).flat_map(|reg| self.standing_for(reg)));
        if regs.is_empty() || !regs.iter().all(is_uniform) {
            return vec![source];
        }
        regs.into_iter().map(|reg| Source::from(self.moved(Word::Reg(reg)))).collect()
    }

    /// ULDC if `width` is 0, or else LDC. It stands outside the loops that need it in every trip.
    fn load_constant(&mut self, (space, offset): ConstantAddress, width: u8) -> Reg {
        let address = (
            space,
            if width == 0 && self.constants.high_words.contains(&(space, offset)) { offset - 4 } else { offset },
        );
        let known =
            self.constants.loaded.get(&(address, width)).filter(|(_, block)| self.cfg.dominates(*block, self.block));
        if let Some((reg, _)) = known {
            return *reg;
        }
        let always = self.cfg.loops.innermost(self.block).is_some_and(|it| self.cfg.dominates(self.block, it.latch));
        let outermost =
            self.cfg.loops.around(self.block).last().filter(|_| always && self.constants.hoisted < MAX_HOISTED);
        self.constants.hoisted += usize::from(outermost.is_some());
        let (reg, block) =
            (self.code.new_value(width), outermost.map_or(self.block, |it| self.cfg.preheader(it.header)));
        let class = if width == 0 { Class::Uniform } else { Class::ConstantLoad };
        let issue = Issue { constant: Some(address), writes: [reg][..].into(), ..Issue::new(class, self.origin) };
        self.code.blocks[block].push(Node { issue: Some(issue), ..Node::default() });
        self.constants.loaded.insert((address, width), (reg, block));
        reg
    }
}
