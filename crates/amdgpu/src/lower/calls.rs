//! Finds what a kernel can call. The IR gives each function registers of its own, so a call passes those that the
//! callee mentions and takes back those that it writes.

use std::collections::{BTreeSet, VecDeque};

use softwarp_ir::{Function, Inst, Op, Origin, Reg, Source, Word};
use softwarp_opt::analysis::dataflow::{self, Lattice};

use super::emit::Emitter;
use super::flow::{Body, Next};
use super::registers::{self, EXEC};
use super::{Setting, entry};
use crate::code_object::Symbol;
use crate::error::Result;

/// The kernel is the first. A call through a pointer may reach any function.
pub fn reachable(setting: Setting<'_>) -> Vec<(&Symbol, Result<Body<'_>>)> {
    let (mut bodies, mut found) = (Vec::new(), BTreeSet::new());
    let mut pending = VecDeque::from([&setting.kernel.code]);
    while let Some(symbol) = pending.pop_front() {
        let body = Body::read(setting, symbol, bodies.is_empty()).and_then(|body| {
            pending.extend(callees(setting, &body)?.into_iter().filter(|callee| found.insert(callee.address)));
            Ok(body)
        });
        bodies.push((symbol, body));
    }
    bodies
}

fn callees<'a>(setting: Setting<'a>, body: &Body) -> Result<Vec<&'a Symbol>> {
    let (functions, mut callees) = (&setting.object.functions, Vec::new());
    for &start in body.blocks.keys() {
        body.walk(setting, start, |_, _, next| {
            match next {
                Next::Call { callee: Some(address), .. } => {
                    let at = functions.binary_search_by_key(&address, |function| function.address);
                    callees.push(&functions[at.map_err(|_| "calls no function")?]);
                }
                Next::Call { callee: None, .. } => callees.extend(functions),
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(callees)
}

#[derive(Clone, Default, PartialEq)]
struct Signature {
    passed: BTreeSet<Reg>,
    returned: BTreeSet<Reg>,
    callees: BTreeSet<usize>,
}

impl Signature {
    fn of(function: &Function, exec: Reg) -> Self {
        let crossing = |reg: &Reg| registers::is_word(*reg) && registers::code_of(*reg).is_none_or(|code| code < EXEC);
        let mut signature = Self::default();
        for inst in function.insts() {
            // A scalar register that is read as a mask is passed as words.
            let reads = inst.reads().flat_map(|reg| registers::words_behind(reg).chain([reg]));
            signature.passed.extend(reads.chain(inst.writes()).filter(crossing));
            signature.returned.extend(inst.writes().filter(crossing));
            signature.callees.extend(if let Op::Call(callee) = inst.op { Some(callee.0 as usize) } else { None });
        }
        signature.passed.insert(exec);
        signature.returned.insert(exec);
        signature
    }
}

impl Lattice for Signature {
    fn join(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.passed.extend(&other.passed);
        self.returned.extend(&other.returned);
        self.callees.extend(&other.callees);
        *self != before
    }
}

/// Gives calls their operands and functions their first blocks. Says whether calls can nest without a bound.
pub fn connect(setting: Setting, functions: &mut [Function]) -> bool {
    let exec = registers::mask(EXEC);
    let own: Vec<Signature> = functions.iter().map(|function| Signature::of(function, exec)).collect();
    let indirect = functions.iter().flat_map(Function::insts).any(|inst| inst.op == Op::CallIndirect);
    let mut all = Signature::default();
    own[1..].iter().for_each(|signature| _ = all.join(signature));
    // A function passes on whatever its callees need.
    let calls = (1..own.len()).rev().flat_map(|caller| own[caller].callees.iter().map(move |callee| (caller, *callee)));
    let signatures = dataflow::solve(
        own.clone(),
        calls,
        |(_, callee)| [callee],
        |(caller, callee), signatures| signatures.join(caller, &signatures[callee].clone()),
    );
    let signature = |function: usize| if indirect { &all } else { &signatures[function] };
    for (index, function) in functions.iter_mut().enumerate() {
        function.address = function.address.filter(|_| indirect && index != 0);
        let mut emitter = Emitter::new(setting.lanes(), std::mem::take(&mut function.regs));
        for block in &mut function.blocks {
            for inst in std::mem::take(&mut block.insts) {
                match inst.op {
                    Op::Call(callee) => emitter.complete_call(inst, signature(callee.0 as usize)),
                    Op::CallIndirect => emitter.complete_call(inst, &all),
                    _ => emitter.insts.push(inst),
                }
            }
            block.insts = std::mem::take(&mut emitter.insts);
        }
        emitter.origin = Origin(function.blocks[0].written.start);
        if index == 0 {
            entry::start_kernel(&mut emitter, setting);
        } else {
            function.params = signature(index).passed.iter().copied().collect();
            function.results = signature(index).returned.iter().copied().collect();
            emitter.restore_other_forms(&function.params);
        }
        (function.blocks[0].insts, function.regs) = (emitter.insts, emitter.regs);
    }
    indirect || signatures.iter().enumerate().any(|(index, signature)| signature.callees.contains(&index))
}

impl Emitter {
    fn complete_call(&mut self, mut call: Inst, callee: &Signature) {
        call.sources.extend(callee.passed.iter().map(|reg| Source::from(*reg)));
        call.dests.extend(callee.returned.iter().map(|reg| (*reg).into()));
        let returned: Vec<Reg> = call.writes().collect();
        self.origin = call.origin;
        self.insts.push(call);
        self.restore_other_forms(&returned);
    }

    /// For registers that have come from another function.
    fn restore_other_forms(&mut self, regs: &[Reg]) {
        let codes = regs.iter().filter(|reg| registers::is_word(**reg)).filter_map(|reg| registers::code_of(*reg));
        codes.for_each(|code| self.derive_mask(code));
        // A wave of 32 may read EXEC as a pair.
        self.copy(registers::scalar(EXEC + 1), Word::Imm(0));
        self.set_mask(EXEC, registers::mask(EXEC).into());
        self.set_condition(false.into());
    }
}
