//! Lowers one function: its declarations, its labels and each instruction in turn.

use rustc_hash::{FxHashMap, FxHashSet};
use softwarp_ir::{
    Alu, BlockId, Dest, Function, FunctionId, Named, Origin, Reg, RegClass, RegisterFormat, Terminator, Written,
};

use super::debug_info::Symbols;
use super::frame::Frame;
use super::location::Locations;
use super::scope::{Found, Home, Register, Scopes, Slot, Symbol};
use super::{KernelContext, Signature, fuse};
use crate::error::{Result, count_newlines, malformed, unsupported};
use crate::limits;
use crate::module::{Global, SharedVariable};
use crate::syntax::{Declaration, FunctionHead, Instruction, Labelled, Name, Operand, StateSpace, Statement, Ty};
use softwarp_ir::build::{Builder, imm};

pub(super) struct Lowered {
    pub function: Function,
    pub frame: Frame,
    pub callees: FxHashSet<FunctionId>,
    /// Registers that are to be given the address of a shared variable, once those are laid out.
    pub shared_addresses: FxHashMap<Reg, SharedVariable>,
    pub symbols: Option<Symbols>,
}

pub(super) struct Lowering<'a, 'm> {
    pub context: &'a mut KernelContext<'m>,
    pub code: Builder,
    pub scopes: Scopes<'a>,
    pub frame: Frame,
    pub is_kernel: bool,
    /// The instruction being lowered, and the modifiers that its handler has not yet taken.
    pub opcode: Name<'a>,
    pub modifiers: Vec<Name<'a>>,
    pub operand_list: &'a [Operand<'a>],
    pub carry: Option<Reg>,
    pub called_signatures: FxHashSet<Signature>,
    pub callees: FxHashSet<FunctionId>,
    pub shared_addresses: FxHashMap<Reg, SharedVariable>,
    pub fusion: fuse::Hints,
    /// Results that live in the frame, with the registers that return them.
    pub framed_results: Vec<(Slot, Vec<Reg>)>,
    /// Blocks whose targets are still the indices of label statements.
    pub unresolved: Vec<BlockId>,
    label_blocks: FxHashMap<u32, BlockId>,
    /// Present if the debugger wants DWARF.
    pub symbols: Option<Symbols>,
}

impl<'a, 'm> Lowering<'a, 'm> {
    pub fn function(
        context: &'a mut KernelContext<'m>,
        head: &'a FunctionHead<'a>,
        body: &'a [Statement<'a>],
        line: u32,
    ) -> Result<Lowered> {
        let mut code = Builder::new(head.name.text, Origin(context.written.len() as u32));
        let mut lowering = Self {
            symbols: context.wants_dwarf.then(Vec::new),
            context,
            frame: Frame::new(&mut code),
            code,
            scopes: Scopes::of(body)?,
            is_kernel: head.is_kernel,
            opcode: head.name,
            modifiers: Vec::new(),
            operand_list: &[],
            carry: None,
            called_signatures: FxHashSet::default(),
            callees: FxHashSet::default(),
            shared_addresses: FxHashMap::default(),
            fusion: fuse::Hints::default(),
            framed_results: Vec::new(),
            unresolved: Vec::new(),
            label_blocks: FxHashMap::default(),
        };
        lowering.parameters(head)?;
        lowering.statements(body, head.at, line)?;
        lowering.name_hidden_registers();
        Ok(lowering.finish())
    }

    fn parameters(&mut self, head: &'a FunctionHead<'a>) -> Result<()> {
        if self.is_kernel {
            for (index, param) in head.prototype.params.iter().enumerate() {
                let home = Home::KernelParam(self.context.params[index].offset);
                self.scopes.declare(param.name, Symbol::Slot(slot(param, home)))?;
                self.note_symbol(param.name.text, Symbol::Slot(slot(param, home)));
            }
            return Ok(());
        }
        for param in &head.prototype.params {
            // DWARF can give a parameter's address.
            if self.symbols.is_some() {
                self.scopes.take_address(param.name.text);
            }
            let (symbol, words) = self.parameter(param)?;
            self.note_symbol(param.name.text, symbol);
            if let Symbol::Slot(Slot { home: Home::Frame(offset), .. }) = symbol {
                self.store_frame(offset, &words);
            }
            self.code.function.params.extend(words);
        }
        for result in &head.prototype.results {
            let (symbol, words) = self.parameter(result)?;
            words.iter().for_each(|&word| self.code.put(word.into(), Alu::Copy, &[imm(0)]));
            self.code.function.results.extend(&words);
            if let Symbol::Slot(slot @ Slot { home: Home::Frame(_), .. }) = symbol {
                self.framed_results.push((slot, words));
            }
        }
        Ok(())
    }

    /// Declares a parameter or result of a device function, and gives the registers that pass it.
    fn parameter(&mut self, declaration: &Declaration<'a>) -> Result<(Symbol, Vec<Reg>)> {
        let symbol = self.allocate(declaration, declaration.name.text)?;
        self.scopes.declare(declaration.name, symbol)?;
        self.check_size(0, declaration.name.at)?;
        let count = declaration.bytes.div_ceil(4) as u32;
        let first = match symbol {
            Symbol::Register(register) => return Ok((symbol, register.words().collect())),
            Symbol::Slot(Slot { home: Home::Words(first), .. }) => first,
            _ => self.code.registers(RegClass::Vector, count),
        };
        Ok((symbol, (first.0..first.0 + count).map(Reg).collect()))
    }

    fn statements(&mut self, body: &'a [Statement<'a>], mut at: usize, mut line: u32) -> Result<()> {
        let mut locations = Locations::default();
        for (index, statement) in (0..).zip(body) {
            match statement {
                Statement::Open => self.scopes.enter(),
                Statement::Close => self.scopes.leave(),
                Statement::Declaration(declaration) => self.declare(declaration)?,
                Statement::Label(name, Labelled::Code) => {
                    self.note_label(name.text);
                    if self.scopes.is_target(name.text) {
                        self.start_label(index);
                    }
                }
                Statement::Label(..) => {}
                Statement::NoUnroll => self.code.function.rolled.push(self.code.origin),
                &Statement::Location { position, inlined_at } => {
                    locations.set(self.context.module, position, inlined_at);
                }
                Statement::Instruction(instruction) => {
                    line += count_newlines(&self.context.module.text[at..instruction.text.at]);
                    at = instruction.text.at;
                    let text = one_line(instruction.text.text);
                    self.context.written.push(Written { text, line, location: locations.current.clone() });
                    self.code.block().written.end += 1;
                    self.statement(instruction)?;
                    self.code.origin.0 += 1;
                }
            }
        }
        Ok(())
    }

    fn statement(&mut self, instruction: &'a Instruction<'a>) -> Result<()> {
        self.opcode = instruction.opcode;
        self.modifiers.clone_from(&instruction.modifiers);
        self.operand_list = &instruction.operands;
        self.code.guard = instruction.guard.as_ref().map(|guard| self.guard(guard)).transpose()?;
        self.instruction()?;
        self.code.guard = None;
        self.check_size(0, instruction.text.at)
    }

    /// Keeps the kernel within its limit, counting `pending` operands that are not yet in it.
    pub fn check_size(&self, pending: usize, at: usize) -> Result<()> {
        if self.context.size + self.code.size() + self.callees.len() + pending > limits::KERNEL_SIZE {
            return unsupported(at, format!("the kernel is past the limit of {} operands", limits::KERNEL_SIZE));
        }
        Ok(())
    }

    /// Notes that `ptxas` fuses nothing across the current instruction.
    pub fn ends_machine_block(&mut self) {
        self.fusion.splitting.insert(self.code.origin);
    }

    fn start_label(&mut self, statement: u32) {
        // The first block has the prologue, so nothing may jump to it.
        let is_first = self.code.ahead(0) == BlockId(0);
        let block = self.code.block();
        if is_first || !block.written.is_empty() || !block.insts.is_empty() {
            let next = self.code.ahead(1);
            self.code.end_block(Terminator::Jump(next));
        }
        self.label_blocks.insert(statement, self.code.ahead(0));
    }

    fn declare(&mut self, declaration: &'a Declaration<'a>) -> Result<()> {
        if declaration.count.is_some() {
            return self.scopes.declare_family(declaration);
        }
        let symbol = self.allocate(declaration, declaration.name.text)?;
        self.note_symbol(declaration.name.text, symbol);
        if let Symbol::Slot(Slot { home: Home::Words(first), bytes, .. }) = symbol {
            // Padding is never written, and would be live from the function's start.
            (first.0..first.0 + bytes.div_ceil(4))
                .for_each(|word| self.code.put(Reg(word).into(), Alu::Copy, &[imm(0)]));
        }
        self.scopes.declare(declaration.name, symbol)?;
        self.check_size(0, declaration.name.at)
    }

    fn allocate(&mut self, declaration: &Declaration, name: &str) -> Result<Symbol> {
        let &Declaration { ty, lanes, bytes, name: Name { at, .. }, .. } = declaration;
        let module = self.context.module;
        let home = match declaration.space {
            StateSpace::Reg => {
                let class = if ty == Ty::Pred { RegClass::Mask } else { RegClass::Vector };
                let first = self.code.registers(class, lanes * ty.words());
                let reading = match ty {
                    Ty::Pred => RegisterFormat::Mask,
                    Ty::F32 => RegisterFormat::Float32,
                    Ty::F64 => RegisterFormat::Float64,
                    _ => RegisterFormat::Integer(8 * ty.bytes().min(8)),
                };
                let value = Dest { lo: first, hi: (ty.words() > 1).then_some(Reg(first.0 + 1)) };
                self.code.function.names.push(Named { name: name.into(), value, reading });
                return Ok(Symbol::Register(Register { first, ty, lanes }));
            }
            StateSpace::Param if bytes == 0 => {
                return unsupported(at, "parameters of no stated size are not supported");
            }
            StateSpace::Param if bytes > limits::PARAM_BYTES => {
                return unsupported(at, format!("`{name}` is past the limit of {} bytes", limits::PARAM_BYTES));
            }
            StateSpace::Param if !self.scopes.is_addressed(name) => {
                Home::Words(self.code.registers(RegClass::Vector, bytes.div_ceil(4) as u32))
            }
            StateSpace::Param => {
                Home::Frame(self.frame.allocate(bytes.next_multiple_of(4), declaration.align.max(4), at)?)
            }
            StateSpace::Local => Home::Frame(self.frame.allocate(bytes, declaration.align, at)?),
            _ => {
                let global = match Global::without_storage(declaration) {
                    Some(Global::Undefined) => module.globals.get(name).copied(),
                    Some(global) => Some(global),
                    None => module.inner_variables.get(&at).copied(),
                };
                return Ok(Symbol::Global(global.unwrap_or(Global::Undefined)));
            }
        };
        Ok(Symbol::Slot(slot(declaration, home)))
    }

    pub fn try_lookup(&mut self, name: &'a str) -> Result<Option<Symbol>> {
        Ok(match self.scopes.find(name) {
            Some(Found::Symbol(symbol)) => Some(symbol),
            Some(Found::Unallocated(family, scope)) => {
                let symbol = self.allocate(family, name)?;
                self.scopes.allocate_member(scope, name, symbol);
                self.check_size(0, self.opcode.at)?;
                Some(symbol)
            }
            None => self.context.module.globals.get(name).copied().map(Symbol::Global),
        })
    }

    pub fn lookup(&mut self, name: &'a str, at: usize) -> Result<Symbol> {
        self.try_lookup(name)?.map_or_else(|| malformed(at, format!("`{name}` is not declared")), Ok)
    }

    fn finish(mut self) -> Lowered {
        if self.code.is_open() {
            self.leave();
        }
        let size = self.code.size() + self.callees.len();
        let Self { context, mut code, frame, callees, shared_addresses, symbols, .. } = self;
        context.size += size;
        frame.add_prologue(&mut code, self.is_kernel);
        let mut function = code.function;
        for block in &self.unresolved {
            let resolve = |target: &mut BlockId| *target = self.label_blocks[&target.0];
            match &mut function.blocks[block.index()].end {
                Terminator::Jump(target) | Terminator::Branch { taken: target, .. } => resolve(target),
                Terminator::Switch { targets, .. } => targets.iter_mut().for_each(resolve),
                Terminator::Return | Terminator::Exit | Terminator::Trap => {}
            }
        }
        // What follows the last instruction as written has none of its own to belong to.
        let last = Origin((context.written.len() as u32).saturating_sub(1));
        for block in &mut function.blocks {
            block.insts.retain(|_| !context.written.is_empty());
            block.insts.iter_mut().for_each(|inst| inst.origin = inst.origin.min(last));
        }
        if !context.module.debug {
            fuse::multiply_adds(&mut function, &self.fusion);
        }
        Lowered { function, frame, callees, shared_addresses, symbols }
    }
}

fn slot(declaration: &Declaration, home: Home) -> Slot {
    Slot { home, bytes: declaration.bytes as u32, element_bytes: declaration.ty.bytes() * declaration.lanes }
}

fn one_line(text: &str) -> Box<str> {
    let mut line = String::with_capacity(text.len());
    for word in text.split_ascii_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
    }
    line.into()
}
