//! From the lowered code to a kernel.

use rustc_hash::FxHashMap;
use softwarp_ir::build::imm;
use softwarp_ir::{
    Access, Alu, BlockId, Divergence, Function, Inst, IntType, Kernel, LaunchBounds, Op, Origin, Param, RegClass,
    Relation, Space, Stage, Type, verify,
};
use softwarp_opt::analysis::Liveness;
use softwarp_opt::pipeline::shader;

use super::Lowering;
use crate::Lowered;
use crate::error::{Error, Result};

impl Lowering<'_> {
    pub(super) fn finish(self) -> Result<Lowered> {
        let Self { request, code, written, labels, declared, .. } = self;
        let mut function = Function { name: request.entry_point.to_owned(), ..code.function };
        for block in &mut function.blocks {
            block.end.retarget(|label| labels[label.index()].unwrap_or(BlockId(u32::MAX)));
        }
        let mut kernel = Kernel {
            functions: Vec::new(),
            written,
            native: Vec::new(),
            warp_size: request.warp_size,
            divergence: Divergence::Independent,
            params: vec![Param { offset: 0, bytes: self.parameter_bytes }],
            shared_bytes: self.shared_bytes,
            reserved_shared_bytes: 0,
            local_bytes: self.local_bytes,
            dynamic_stack: false,
            constant_bank: 0..0,
            workspace_param: None,
            bounds: LaunchBounds { required_block: Some(declared.block), ..LaunchBounds::default() },
            shader: Some(request.shader),
            source: request.is_observed.then(|| self.source.into()),
        };
        check_types(&kernel, &function)?;
        if request.shader.stage != Stage::Compute && kernel.shared_bytes > 0 {
            return crate::error::damaged("only a compute shader has workgroup memory");
        }
        kernel.functions.push(function);
        if !request.is_observed {
            shader::optimize(&mut kernel, &self.arrays);
        }
        start_variables(&mut kernel, request.is_observed);
        let mut parameters = Vec::from_iter(self.parameters.into_iter().map(|(parameter, offset)| (offset, parameter)));
        parameters.sort_by_key(|(offset, _)| *offset);
        Ok(Lowered {
            kernel,
            parameters,
            block: declared.block,
            outputs: self.outputs.slots,
            has_side_effects: self.has_side_effects,
            asks_for_early_tests: declared.asks_for_early_tests,
            is_per_sample: self.is_per_sample,
        })
    }
}

/// Lowering checks each result against its type, and leaves the operands to the IR's verifier.
fn check_types(kernel: &Kernel, function: &Function) -> Result<()> {
    verify(kernel, function).map_err(|violation| {
        let written = violation.origin.and_then(|origin| kernel.written.get(origin.0 as usize));
        let instruction = written.map(|written| format!("SPIR-V instruction {} ({})", written.line, written.text));
        Error { is_unsupported: false, instruction, problem: "an operand has the wrong type".to_owned() }
    })
}

/// Gives a value to each register that may be read before it is written. That is 0, so that results repeat. For `check` it
/// comes from local memory that nothing has written, so that it is undefined.
fn start_variables(kernel: &mut Kernel, is_observed: bool) {
    let function = &mut kernel.functions[0];
    let unwritten = Liveness::of(function).live_in[0].to_vec();
    let mut first_reads = FxHashMap::default();
    function.insts().for_each(|inst| inst.reads().for_each(|reg| _ = first_reads.entry(reg).or_insert(inst.origin)));
    let (mut insts, nowhere) = (Vec::new(), kernel.local_bytes);
    for reg in unwritten {
        let origin = first_reads.get(&reg).copied().unwrap_or(Origin(0));
        if !is_observed {
            insts.push(Inst::new(Op::Alu(Alu::Copy), &[reg.into()], &[imm(0)], origin));
            continue;
        }
        kernel.local_bytes = nowhere + 4;
        let word = if function.regs[reg.index()] == RegClass::Mask { function.new_reg(RegClass::Vector) } else { reg };
        insts.push(Inst::new(
            Op::Load { access: Access::plain(Space::Local, 4), signed: false },
            &[word.into()],
            &[imm(nowhere)],
            origin,
        ));
        let is_set = Op::Alu(Alu::Compare { relation: Relation::NE, ty: Type::Int(IntType::U32), flush: false });
        insts.extend((word != reg).then(|| Inst::new(is_set, &[reg.into()], &[word.into(), imm(0)], origin)));
    }
    function.blocks[0].insts.splice(..0, insts);
}
