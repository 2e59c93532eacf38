//! Functions, which are all inlined, and their blocks.

use std::rc::Rc;
use std::sync::Arc;

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;
use softwarp_ir::build::constant;
use softwarp_ir::debug_info::{self, EVERYWHERE, Scope};
use softwarp_ir::{BlockId, Dest, Guard, Relation, Source, SourceLocation, Terminator};

use super::Lowering;
use super::declarations::InstructionSet;
use super::pointer::Pointer;
use crate::error::{OrDamaged, Result, damaged, ensure};
use crate::limits;
use crate::module::Instruction;

/// The numbers of two instructions of `NonSemantic.Shader.DebugInfo.100`.
const DEBUG_SOURCE: u32 = 35;
const DEBUG_LINE: u32 = 103;

pub struct Call<'a> {
    function: u32,
    /// Where it was called.
    from: Option<Arc<SourceLocation>>,
    /// By its id: each block's label, and its instructions.
    blocks: FxHashMap<u32, (BlockId, &'a [Instruction])>,
    block: u32,
    /// By the id of each block that has been named so far: the merge block of the innermost construct around it.
    merges: FxHashMap<u32, Option<u32>>,
    /// By each `OpPhi`'s id.
    phis: FxHashMap<u32, Rc<[Dest]>>,
    result: Rc<[Dest]>,
    after: BlockId,
    scope: Scope,
}

impl<'a> Lowering<'a> {
    pub(super) fn label(&mut self) -> BlockId {
        self.labels.push(None);
        BlockId(self.labels.len() as u32 - 1)
    }

    /// An open block falls through to it.
    pub(super) fn place(&mut self, label: BlockId) {
        if self.code.is_open() {
            self.code.end_block(Terminator::Jump(label));
        }
        self.products.clear();
        self.labels[label.index()] = Some(self.code.ahead(0));
    }

    pub(super) fn branch(&mut self, condition: Source, taken: BlockId, otherwise: BlockId) {
        self.code.end_block(match condition.lo.reg() {
            Some(mask) => Terminator::Branch { condition: Guard { mask, negated: false }, taken, otherwise },
            None => Terminator::Jump(if condition.constant() == Some(0) { otherwise } else { taken }),
        });
    }

    pub(super) fn entry_point(&mut self) -> Result<()> {
        let (name, stage) = (self.request.entry_point, format!("{:?}", self.request.shader.stage).to_lowercase());
        let entry = self.declared.entry.or_damaged(&format!("the module has no {stage} shader called `{name}`"))?;
        let (body, line) = *self.declared.functions.get(&entry).or_damaged("the entry point is no function")?;
        let mut lines = line.into_iter().chain(body);
        while self.location.is_none()
            && let Some(instruction) = lines.next()
        {
            self.debug_info(instruction).map_err(|error| instruction.blame(error, None))?;
        }
        self.begin(&body[0]);
        let [prologue, exit, start] = [(); 3].map(|()| self.label());
        let is_wanted = self.start_invocation()?;
        self.branch(is_wanted, prologue, exit);
        self.place(prologue);
        self.start_lingering();
        self.place(start);
        self.clear_workgroup_memory()?;
        self.call(entry, &[])?;
        self.location = self.written.last().and_then(|last| last.location.clone());
        self.begin(&body[body.len() - 1]);
        self.write_outputs()?;
        self.place(exit);
        self.code.end_block(Terminator::Exit);
        Ok(())
    }

    /// Gives what the function returns.
    pub(super) fn call(&mut self, function: u32, arguments: &[u32]) -> Result<Vec<Source>> {
        ensure(self.calls.iter().all(|call| call.function != function), "SPIR-V allows no recursion")?;
        limits::check(self.calls.len() as u64, limits::NESTING as u64, "levels of calls")?;
        let (body, line) = *self.declared.functions.get(&function).or_damaged("it calls no function")?;
        self.grow(body.len())?;
        let parameters = Vec::from_iter(body.iter().filter(|instruction| instruction.op == Op::FunctionParameter));
        ensure(parameters.len() == arguments.len(), "it has the wrong number of arguments")?;
        for (parameter, argument) in parameters.iter().zip(arguments) {
            self.alias(parameter, *argument)?;
        }
        let mut blocks = FxHashMap::default();
        for block in body.chunk_by(|_, next| next.op != Op::Label).skip(1) {
            ensure(blocks.insert(block[0].result()?, (self.label(), block)).is_none(), "two blocks have one id")?;
        }
        ensure(!blocks.is_empty(), "the function has no body")?;
        let (result, after, location) =
            (self.registers(&*self.result_type(&body[0])?)?, self.label(), self.location.clone());
        let from = location.clone().filter(|_| !self.calls.is_empty());
        let (name, first) = (self.name_of(function).and_then(|name| name.split('(').next()), self.written.len() as u32);
        let described = debug_info::Function {
            name: name.unwrap_or_default().to_owned(),
            result: debug_info::Type::Void,
            call: None,
        };
        self.calls.push(Call {
            function,
            from,
            blocks,
            block: 0,
            merges: FxHashMap::default(),
            phis: FxHashMap::default(),
            result: result.clone(),
            after,
            scope: Scope { function: Some(described), ..Scope::default() },
        });
        for parameter in parameters.iter().filter_map(|parameter| parameter.result().ok()) {
            if let Some(pointer) = self.pointers.get(&parameter).cloned() {
                self.describe_local(parameter, &pointer)?;
            }
        }
        for instruction in line.into_iter().chain(&body[1..body.len() - 1]) {
            let outcome = self.in_function(instruction).and_then(|()| self.grow(0));
            outcome.map_err(|error| instruction.blame(error, self.location.as_deref()))?;
        }
        ensure(!self.code.is_open(), "the function's last block has no end")?;
        let scope = self.calls.pop().map(|call| call.scope);
        match self.calls.last_mut() {
            Some(outer) => {
                outer.scope.inner.extend(scope.map(|scope| Scope { range: first..self.written.len() as u32, ..scope }))
            }
            None => self.source.functions.extend(scope.map(|scope| Scope { range: EVERYWHERE, ..scope })),
        }
        self.location = location;
        self.place(after);
        Ok(result.iter().map(|register| Source::from(*register)).collect())
    }

    /// Makes an instruction's result another name for a value or a pointer.
    pub(super) fn alias(&mut self, instruction: &Instruction, id: u32) -> Result<()> {
        if let Some(value) = self.values.get(&id) {
            return self.define(instruction, value.parts.to_vec());
        }
        let pointer = self.pointer(id)?;
        self.pointers.insert(instruction.result()?, pointer);
        Ok(())
    }

    pub(super) fn describe_local(&mut self, id: u32, pointer: &Pointer) -> Result<()> {
        self.describe(id, pointer).map(|variables| self.innermost().scope.variables.extend(variables))
    }

    fn innermost(&mut self) -> &mut Call<'a> {
        self.calls.last_mut().expect("a function is being lowered")
    }

    /// Says whether the instruction only describes the source.
    pub(super) fn debug_info(&mut self, instruction: &Instruction) -> Result<bool> {
        let word = |index| instruction.word(index);
        let (file, line, column) = match instruction.op {
            Op::Line => (word(0)?, word(1)?, word(2)?),
            Op::NoLine | Op::Nop => return Ok(true),
            Op::ExtInst => {
                match (self.declared.sets.get(&word(0)?).or_damaged("its set was not imported")?, word(1)?) {
                    (InstructionSet::Glsl, _) => return Ok(false),
                    (InstructionSet::DebugInfo, DEBUG_LINE) => {
                        (word(2)?, self.constant(word(3)?)? as u32, self.constant(word(5)?)? as u32)
                    }
                    (InstructionSet::DebugInfo, DEBUG_SOURCE) => {
                        let file = self.declared.strings.get(&word(2)?).cloned().or_damaged("its file is no string")?;
                        self.declared.strings.insert(instruction.result()?, file);
                        return Ok(true);
                    }
                    _ => return Ok(true),
                }
            }
            _ => return Ok(false),
        };
        let file = self.declared.strings.get(&file).cloned().or_damaged("its file is no string")?;
        let inlined_at = self.calls.last().and_then(|call| call.from.clone());
        self.location = Some(Arc::new(SourceLocation { file, line, column, inlined_at }));
        Ok(true)
    }

    fn in_function(&mut self, instruction: &'a Instruction) -> Result<()> {
        self.lingering.position += 1;
        match instruction.op {
            _ if self.debug_info(instruction)? => {}
            Op::FunctionParameter => {}
            op @ (Op::SelectionMerge | Op::LoopMerge) => {
                let (merge, Call { merges, block, .. }) = (instruction.word(0)?, self.innermost());
                let outer = merges.insert(*block, Some(merge)).flatten();
                merges.insert(merge, outer);
                merges.extend((op == Op::LoopMerge).then_some((instruction.word(1)?, Some(merge))));
            }
            Op::Label => {
                let (id, call) = (instruction.result()?, self.innermost());
                let (label, is_first) = (call.blocks[&id].0, std::mem::replace(&mut call.block, id) == 0);
                ensure(is_first || !self.code.is_open(), "the block before it has no end")?;
                self.place(label);
            }
            _ if !self.code.is_open() => return damaged("it is in no block"),
            Op::Phi => {
                let registers = self.phi(instruction)?;
                let parts = registers.iter().map(|register| self.snapshot((*register).into())).collect();
                self.define(instruction, parts)?;
            }
            Op::Variable => self.local_variable(instruction)?,
            _ => {
                self.begin(instruction);
                self.control(instruction)?;
            }
        }
        Ok(())
    }

    fn control(&mut self, instruction: &Instruction) -> Result<()> {
        match instruction.op {
            Op::Branch => self.jump(instruction.word(0)?)?,
            Op::BranchConditional => {
                let condition = self.operand(instruction, 0)?.single()?;
                self.branch_to(condition, instruction.word(1)?)?;
                self.jump(instruction.word(2)?)?;
            }
            Op::Switch => {
                let selector = self.operand(instruction, 0)?;
                let ty = selector.ty.scalar()?.int(false)?;
                let (value, wide) = super::integers::widen(&mut self.code, selector.single()?, ty);
                for case in instruction.words_from(2).chunks_exact(2 + usize::from(ty.bits() == 64)) {
                    let literal = (u64::from(case[1]) << 32 | u64::from(case[0])) & u64::MAX >> (64 - ty.bits());
                    let matches = self.code.compare(Relation::EQ, wide, value, constant(literal, wide.bits()));
                    self.branch_to(matches, case[case.len() - 1])?;
                }
                self.jump(instruction.word(1)?)?;
            }
            op @ (Op::Return | Op::ReturnValue) => {
                let (result, after) = (self.innermost().result.clone(), self.innermost().after);
                let parts = if op == Op::Return { Rc::default() } else { self.operand(instruction, 0)?.parts };
                self.assign(&result, &parts)?;
                self.code.end_block(Terminator::Jump(after));
            }
            Op::Kill => self.kill()?,
            Op::TerminateInvocation => self.terminate()?,
            Op::Unreachable => self.unreachable(),
            Op::FunctionCall => {
                let parts = self.call(instruction.word(0)?, instruction.words_from(1))?;
                self.define(instruction, parts)?;
            }
            _ => self.execute(instruction)?,
        }
        Ok(())
    }

    fn phi(&mut self, instruction: &Instruction) -> Result<Rc<[Dest]>> {
        let id = instruction.result()?;
        if let Some(registers) = self.innermost().phis.get(&id) {
            return Ok(registers.clone());
        }
        let registers = self.registers(&*self.result_type(instruction)?)?;
        self.innermost().phis.insert(id, registers.clone());
        Ok(registers)
    }

    /// Its label, and its instructions.
    pub(super) fn block(&mut self, id: u32) -> Result<(BlockId, &'a [Instruction])> {
        self.innermost().blocks.get(&id).copied().or_damaged("its target is no block of the function")
    }

    /// A block's label, and the `OpPhi`s that it starts with.
    fn target(&mut self, id: u32) -> Result<(BlockId, Vec<&'a Instruction>)> {
        let ((label, block), Call { merges, block: from, .. }) = (self.block(id)?, self.innermost());
        let own = merges.get(from).copied().flatten();
        merges.entry(id).or_insert(own);
        let start = Vec::from_iter(
            block[1..].iter().take_while(|it| matches!(it.op, Op::Phi | Op::Line | Op::NoLine | Op::ExtInst)),
        );
        self.grow(start.iter().map(|instruction| 1 + instruction.words.len()).sum())?;
        Ok((label, start.into_iter().filter(|instruction| instruction.op == Op::Phi).collect()))
    }

    /// Ends the block. The values that it gives are copies, so no `OpPhi` overwrites another's.
    fn jump(&mut self, id: u32) -> Result<()> {
        self.limit_lingering(id)?;
        let ((label, phis), from) = (self.target(id)?, self.innermost().block);
        for phi in phis {
            let pair = phi
                .words
                .chunks_exact(2)
                .find(|pair| pair[1] == from)
                .or_damaged("an `OpPhi` has no value for this block")?;
            let (registers, value) = (self.phi(phi)?, self.value(pair[0])?);
            self.assign(&registers, &value.parts)?;
        }
        self.code.end_block(Terminator::Jump(label));
        Ok(())
    }

    /// Ends the block by leaving its construct, or else its function. No `OpPhi` has a value for that, so it is for helpers.
    pub(super) fn leave_construct(&mut self) -> Result<()> {
        let call = self.innermost();
        let label = match call.merges.get(&call.block) {
            Some(&Some(merge)) => self.limit_lingering(merge).and_then(|()| self.block(merge))?.0,
            _ => call.after,
        };
        // Going back would make a loop that nothing limits.
        self.code.end_block(if self.labels[label.index()].is_none() {
            Terminator::Jump(label)
        } else {
            Terminator::Exit
        });
        Ok(())
    }

    /// Leaves a new block open for the other lanes.
    fn branch_to(&mut self, condition: Source, id: u32) -> Result<()> {
        let ((label, phis), otherwise) = (self.target(id)?, self.label());
        if phis.is_empty() {
            self.limit_lingering(id)?;
            self.branch(condition, label, otherwise);
        } else {
            let edge = self.label();
            self.branch(condition, edge, otherwise);
            self.place(edge);
            self.jump(id)?;
        }
        self.place(otherwise);
        Ok(())
    }
}
