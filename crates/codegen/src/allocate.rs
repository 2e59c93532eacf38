//! Gives values registers. When none is free, it evicts the value whose next use is farthest (Belady's rule).
//!
//! Nothing stays in a register from one strip to the next, and a value that was read from a home is read again.

use smallvec::SmallVec;

use crate::op::{Area, Class, Home, Op};
use crate::pool::Words;
use crate::routine::{Graph, Id, Repeat, Stretch};
use crate::schedule::Order;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// By its number in the class's file.
    Register(u8),
    Memory(Home),
    Number(u64),
}

impl Operand {
    pub fn register(self) -> u8 {
        let Self::Register(number) = self else { unreachable!("only some sources can be in memory") };
        number
    }

    /// For the vector that a lane is taken from.
    pub fn home(self) -> Home {
        let Self::Memory(home) = self else { unreachable!("it has been saved for this") };
        home
    }
}

/// Its result may have the register of any source.
#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub class: Class,
    pub dest: u8,
    pub sources: SmallVec<[Operand; 3]>,
    pub only_if: Option<u8>,
}

#[derive(Clone, Copy)]
pub struct RegisterFiles {
    pub scalars: u8,
    pub vectors: u8,
    /// 0 if masks are held in vector registers.
    pub masks: u8,
    /// Whether an operation can take a source from memory, by its place among the sources.
    pub reads_memory: fn(Op, usize) -> bool,
}

const NEVER: usize = usize::MAX;
/// The next use of an invariant that the next strip needs again.
const NEXT_STRIP: usize = usize::MAX - 1;

#[derive(Clone, Default)]
struct Value {
    register: Option<u8>,
    home: Option<Home>,
    /// From the last to the next.
    uses: SmallVec<[usize; 2]>,
}

struct Allocator<'a> {
    graph: &'a Graph,
    files: RegisterFiles,
    values: Vec<Value>,
    /// By file and register.
    holders: [Vec<Option<Id>>; 3],
    /// Of scalars, and of the others.
    free_homes: [Vec<Home>; 2],
    /// Those that the current instruction frees.
    released: Vec<(usize, Home)>,
    stack_bytes: i32,
    code: Vec<Instruction>,
}

pub fn registers(graph: &Graph, order: &Order, repeat: Repeat, files: RegisterFiles) -> Stretch {
    let mut values = vec![Value::default(); graph.nodes.len()];
    for (at, id) in order.nodes.iter().enumerate().rev() {
        for source in graph.nodes[*id as usize].reads() {
            let uses = &mut values[source as usize].uses;
            if uses.is_empty() && at >= order.before && graph.is_invariant[source as usize] {
                uses.push(NEXT_STRIP);
            }
            uses.push(at);
        }
    }
    let holders = [files.scalars, files.vectors, files.masks].map(|count| vec![None; count.into()]);
    let (free_homes, released, stack_bytes, code) = Default::default();
    let mut allocator = Allocator { graph, files, values, holders, free_homes, released, stack_bytes, code };
    let (before, each_strip) = order.nodes.split_at(order.before);
    before.iter().for_each(|id| allocator.place(*id));
    for id in allocator.holders.concat().into_iter().flatten() {
        allocator.evict(id);
    }
    let before = std::mem::take(&mut allocator.code);
    each_strip.iter().for_each(|id| allocator.place(*id));
    Stretch { repeat, before, each_strip: allocator.code, stack_bytes: allocator.stack_bytes }
}

impl Allocator<'_> {
    fn class(&self, id: Id) -> Class {
        self.graph.nodes[id as usize].class
    }

    fn file(&self, id: Id) -> usize {
        match self.class(id) {
            Class::Mask if self.files.masks == 0 => Class::Vector as usize,
            class => class as usize,
        }
    }

    fn next_use(&self, id: Id) -> usize {
        self.values[id as usize].uses.last().copied().unwrap_or(NEVER)
    }

    fn place(&mut self, id: Id) {
        let node = &self.graph.nodes[id as usize];
        match node.op {
            Op::Read(home) => return self.values[id as usize].home = Some(home),
            Op::Number(_) => return,
            _ => {}
        }
        let reads: SmallVec<[Id; 4]> = node.reads().collect();
        reads.iter().for_each(|source| _ = self.values[*source as usize].uses.pop());
        let mut sources = SmallVec::from_elem(Operand::Number(0), node.sources.len());
        let mut has_memory = false;
        for (at, source) in node.sources.iter().enumerate().rev() {
            let is_once = reads.iter().filter(|other| *other == source).count() == 1;
            let may_fold = !has_memory && is_once && (self.files.reads_memory)(node.op, at);
            sources[at] = self.operand(*source, (node.op, at), may_fold, &reads);
            has_memory |= matches!(sources[at], Operand::Memory(_));
        }
        let only_if = node.only_if.map(|condition| self.in_register(condition, &reads));

        // Most targets are quickest if the result takes the place of a source, and of a sum's addend above all.
        let mut freed = None;
        let addend = node.sources.get(2).filter(|_| matches!(node.op, Op::Float(..)));
        for source in addend.into_iter().chain(&reads) {
            if self.next_use(*source) == NEVER {
                let register = self.release(*source).filter(|_| self.file(*source) == self.file(id));
                freed = freed.or(register);
            }
        }
        let has_result = self.next_use(id) != NEVER;
        let dest = if has_result { freed.unwrap_or_else(|| self.free_register(self.file(id), &[])) } else { 0 };
        self.code.push(Instruction { op: node.op, class: node.class, dest, sources, only_if });
        if has_result {
            self.hold(id, dest);
        }
        self.released.drain(..).for_each(|(size, home)| self.free_homes[size].push(home));
    }

    fn operand(&mut self, id: Id, (op, at): (Op, usize), may_fold: bool, reads: &[Id]) -> Operand {
        let value = &self.values[id as usize];
        match (self.graph.nodes[id as usize].op, value.register, value.home) {
            _ if at == 0 && matches!(op, Op::Lane | Op::Pair(_)) => Operand::Memory(self.save(id)),
            (Op::Number(number), ..) if at == 1 && matches!(op, Op::Scalar(_)) => Operand::Number(number),
            (_, None, Some(home))
                if may_fold && (self.next_use(id) >= NEXT_STRIP || !self.holders[self.file(id)].contains(&None)) =>
            {
                Operand::Memory(home)
            }
            _ => Operand::Register(self.in_register(id, reads)),
        }
    }

    fn in_register(&mut self, id: Id, kept: &[Id]) -> u8 {
        if let Some(register) = self.values[id as usize].register {
            return register;
        }
        let dest = self.free_register(self.file(id), kept);
        let op = self.values[id as usize].home.map_or(self.graph.nodes[id as usize].op, Op::Read);
        self.code.push(Instruction { op, class: self.class(id), dest, sources: SmallVec::new(), only_if: None });
        self.hold(id, dest);
        dest
    }

    fn hold(&mut self, id: Id, register: u8) {
        let file = self.file(id);
        (self.holders[file][usize::from(register)], self.values[id as usize].register) = (Some(id), Some(register));
    }

    fn free_register(&mut self, file: usize, kept: &[Id]) -> u8 {
        if let Some(register) = self.holders[file].iter().position(Option::is_none) {
            return register as u8;
        }
        let candidates = self.holders[file].iter().flatten().filter(|id| !kept.contains(id));
        let victim = candidates.copied().max_by_key(|id| self.next_use(*id));
        self.evict(victim.expect("a file has more registers than an operation has sources"))
    }

    fn evict(&mut self, id: Id) -> u8 {
        if !matches!(self.graph.nodes[id as usize].op, Op::Number(_)) {
            self.save(id);
        }
        self.vacate(id).expect("it is in a register")
    }

    fn vacate(&mut self, id: Id) -> Option<u8> {
        let (register, file) = (self.values[id as usize].register.take()?, self.file(id));
        self.holders[file][usize::from(register)] = None;
        Some(register)
    }

    /// Gives it a home if it has none.
    fn save(&mut self, id: Id) -> Home {
        if let Some(home) = self.values[id as usize].home {
            return home;
        }
        let (class, register) = (self.class(id), self.values[id as usize].register.expect("it is somewhere"));
        let free = &mut self.free_homes[usize::from(class != Class::Scalar)];
        if free.is_empty() {
            let offsets = self.stack_bytes..self.stack_bytes + size_of::<Words>() as i32;
            let bytes = if class == Class::Scalar { size_of::<u64>() } else { size_of::<Words>() };
            self.stack_bytes = offsets.end;
            free.extend(offsets.step_by(bytes).map(|offset| Home { area: Area::Stack, offset }));
        }
        let home = free.pop().expect("it has just been refilled");
        let sources = [Operand::Register(register)][..].into();
        self.code.push(Instruction { op: Op::Write(home), class, dest: 0, sources, only_if: None });
        *self.values[id as usize].home.insert(home)
    }

    /// For a value that has had its last use. Gives its register.
    fn release(&mut self, id: Id) -> Option<u8> {
        // The instruction may still read the home, so only a later one may reuse it.
        let home = self.values[id as usize].home.take().filter(|home| home.area == Area::Stack);
        let size = usize::from(self.class(id) != Class::Scalar);
        self.released.extend(home.map(|home| (size, home)));
        self.vacate(id)
    }
}
