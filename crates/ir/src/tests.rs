//! The verifier, the printer and the effects, on functions built by hand.

use crate::*;

const ADD: Op = Op::Alu(Alu::Int(IntOp::Add, IntType::U32));
const MASK: Reg = Reg(3);

/// Three vector registers, and then a mask.
fn kernel(insts: Vec<Inst>, end: Terminator) -> Kernel {
    let regs = vec![RegClass::Vector, RegClass::Vector, RegClass::Vector, RegClass::Mask];
    let blocks = vec![Block { insts, end, written: 0..1 }];
    Kernel {
        functions: vec![Function { name: "k".into(), regs, blocks, ..Function::default() }],
        written: vec![Written { text: "".into(), line: 1, location: None }],
        native: Vec::new(),
        warp_size: 32,
        divergence: Divergence::Independent,
        params: Vec::new(),
        shared_bytes: 0,
        reserved_shared_bytes: 0,
        local_bytes: 0,
        dynamic_stack: false,
        constant_bank: 0..0,
        workspace_param: None,
        shader: None,
        source: None,
        bounds: LaunchBounds::default(),
    }
}

fn word(number: u32) -> Dest {
    Reg(number).into()
}

fn pair() -> Dest {
    Dest::pair(Reg(0), Reg(1))
}

fn inst(op: Op, dests: &[Dest], sources: &[Dest]) -> Inst {
    Inst::new(op, dests, &Vec::from_iter(sources.iter().map(|source| Source::from(*source))), Origin(0))
}

fn load(access: Access) -> Op {
    Op::Load { access, signed: false }
}

fn bulk(route: Route) -> Op {
    Op::BulkCopy(BulkCopy::plain(route))
}

fn verdict(insts: Vec<Inst>, end: Terminator) -> Result<(), String> {
    let kernel = kernel(insts, end);
    verify(&kernel, &kernel.functions[0]).map_err(|violation| violation.to_string())
}

#[test]
fn a_valid_function_passes_and_prints() {
    let index = Some(Index { scale: 4, signed: true });
    let access = Access { offset: -8, index, order: Order::Acquire, ..Access::plain(Space::Global, 4) };
    let less = Op::Alu(Alu::Compare { relation: Relation::LT, ty: Type::Int(IntType::S32), flush: false });
    let guard = Guard { mask: MASK, negated: true };
    let insts = vec![
        inst(Op::Special(Special::ThreadId(Axis::X)), &[word(2)], &[]),
        Inst::new(less, &[MASK.into()], &[Reg(2).into(), Source::imm32(-3i32 as u32)], Origin(0)),
        Inst { guard: Some(guard), ..inst(load(access), &[word(2)], &[pair(), word(2)]) },
        inst(Op::Atomic(Access::plain(Space::Shared, 4), AtomicOp::Add(Type::Int(IntType::U32))), &[], &[word(0); 2]),
        inst(Op::Async(AsyncOp::Wait(AsyncGroup::Copies, 1)), &[], &[]),
        inst(Op::Pseudo(Pseudo::Undefined), &[word(0), MASK.into()], &[]),
    ];
    let end = Terminator::Branch { condition: guard, taken: BlockId(0), otherwise: BlockId(0) };
    assert_eq!(verdict(insts.clone(), end.clone()), Ok(()));
    let text = "function k()
b0:
    v2 = thread_id.x
    m3 = compare.lt.s32 v2, -3
    @!m3 v2 = load.global.b32.acquire.device [v0:v1 + 4 * signed v2 - 8]
    atomic.add.u32.shared.b32 [v0], v0
    async.wait.copies.1
    v0, m3 = undefined
    branch !m3, b0, b0
";
    assert_eq!(kernel(insts, end).to_string(), text);
}

#[test]
fn each_broken_rule_is_named() {
    let global = |bytes| load(Access::plain(Space::Global, bytes));
    let add = inst(ADD, &[word(0)], &[word(1), word(2)]);
    for (broken, complaint) in [
        (inst(ADD, &[word(0)], &[word(1)]), "`v0 = add.u32 v1`: its operands should be (word, word) -> (word)"),
        (inst(ADD, &[word(0)], &[word(1), MASK.into()]), "its operands should be"),
        (inst(ADD, &[pair()], &[pair(), pair()]), "its operands should be"),
        (inst(ADD, &[word(9)], &[word(1), word(2)]), "`?9 = add.u32 v1, v2`: there is no such register"),
        (inst(Op::Alu(Alu::Copy), &[word(0)], &[MASK.into()]), "(word) -> (word) or (mask) -> (mask)"),
        (inst(global(4), &[word(0)], &[word(1)]), "its operands should be (pair) -> (word)"),
        (inst(global(4), &[word(0)], &[]), "its operands should be"),
        (inst(global(12), &[word(0); 3], &[pair()]), "no power of two"),
        (inst(bulk(Route::Load), &[], &[word(0); 5]), "(word, pair, word, word, word) -> ()"),
        (inst(Op::Call(FunctionId(u32::MAX)), &[], &[]), "there is no such function"),
        (inst(Op::Call(FunctionId(0)), &[], &[word(0)]), "its operands should be () -> ()"),
        (Inst { guard: Some(Guard { mask: Reg(0), negated: false }), ..add.clone() }, "its guard is no mask"),
        (Inst { origin: Origin(1), ..add }, "its origin does not exist"),
    ] {
        let verdict = verdict(vec![broken], Terminator::Exit).unwrap_err();
        assert!(verdict.starts_with("invalid IR in `k`, b0: ") && verdict.contains(complaint), "{verdict}");
    }
    let on_word = Guard { mask: Reg(0), negated: false };
    for (broken, complaint) in [
        (Terminator::Jump(BlockId(1)), "`jump b1`: there is no such block"),
        (
            Terminator::Branch { condition: on_word, taken: BlockId(0), otherwise: BlockId(0) },
            "its condition is no mask",
        ),
        (Terminator::Switch { index: Word::Reg(MASK), targets: vec![BlockId(0)] }, "its index is no word"),
    ] {
        let verdict = verdict(Vec::new(), broken).unwrap_err();
        assert!(verdict.contains(complaint), "{verdict}");
    }
}

#[test]
fn only_arithmetic_on_its_sources_can_move() {
    let weak = load(Access::plain(Space::Shared, 4));
    for (op, is_pure, is_movable) in [
        (ADD, true, true),
        (Op::Special(Special::LaneId), true, true),
        (Op::Special(Special::Clock), true, false),
        (Op::ActiveMask, true, false),
        (weak, false, false),
        (Op::Texture(TextureOp::Query(TextureAttribute::Layers)), false, false),
        (Op::CheckAlignment(Access::plain(Space::Shared, 16), Action::Read), false, false),
        (Op::Warp(WarpOp::Ballot), false, false),
        (Op::CountThreads(1), false, false),
        (Op::Pseudo(Pseudo::Undefined), false, false),
    ] {
        assert_eq!((op.is_pure(), op.is_movable()), (is_pure, is_movable), "{op}");
    }
}

#[test]
fn an_access_says_what_it_touches_and_what_ends_it() {
    let copy = Access { role: Role::AsyncCopy, ..Access::plain(Space::Shared, 16) };
    for (op, writes_shared, completion) in [
        (load(copy), false, Completion::ProgramOrder),
        (Op::Store(copy), true, Completion::Group(AsyncGroup::Copies)),
        (Op::Store(Access::plain(Space::Generic, 4)), true, Completion::ProgramOrder),
        (bulk(Route::Load), true, Completion::Mbarrier),
        (bulk(Route::Store), false, Completion::Group(AsyncGroup::Bulk)),
    ] {
        let memory = op.effects().memory.unwrap();
        assert_eq!((memory.writes.includes(Space::Shared), memory.completion), (writes_shared, completion), "{op}");
    }
}

#[test]
fn an_instruction_polls_if_others_can_change_what_it_gives() {
    let volatile = Access { order: Order::Volatile, ..Access::plain(Space::Shared, 4) };
    let exchange = Op::Atomic(volatile, AtomicOp::Exchange);
    let polls = |op, dests: &[Dest]| inst(op, dests, &[]).polls();
    assert!(polls(load(volatile), &[word(0)]) && polls(exchange, &[word(0)]) && polls(Op::ClusterTest, &[word(0)]));
    assert!(!polls(load(Access::plain(Space::Shared, 4)), &[word(0)]));
    assert!(!polls(exchange, &[]) && !polls(Op::Store(volatile), &[]));
}
