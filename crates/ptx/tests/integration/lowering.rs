//! The structure of lowered kernels. What instructions compute is tested by running programs.

use crate::support::{EVERY_FORM, entry, kernel, lower, ops};
use softwarp_ir::{Alu, BlockId, Kernel, LaunchBounds, Op, Param, SourceLocation, Space, Terminator, window};
use softwarp_ptx::Module;

#[test]
fn every_form_lowers() {
    let kernel = lower(&Module::parse(EVERY_FORM).unwrap(), "everything").unwrap();
    let names: Vec<_> = kernel.functions.iter().map(|function| (function.name.as_str(), function.address)).collect();
    let by_params = u64::from(window::CODE) << 32 | (0x100 + 16 * 5);
    assert_eq!(names, [("everything", None), ("by_params", Some(by_params)), ("by_registers", None)]);
    assert_eq!(kernel.params, [Param { offset: 0, bytes: 8 }, Param { offset: 8, bytes: 10 }]);
    assert_eq!(
        kernel.bounds,
        LaunchBounds { max_threads: Some(128), min_blocks_per_sm: Some(2), ..Default::default() }
    );
    for written in &kernel.written {
        let opcode = written.text.split(' ').next().unwrap();
        assert!(EVERY_FORM.lines().nth(written.line as usize - 1).unwrap().contains(opcode), "{written:?}");
    }
}

#[test]
fn blocks_count_the_instructions_as_written() {
    let kernel = kernel(&entry(
        "top: add.u32 %r0, %r0, 1; unused: mul24.hi.s32 %r1, %r0, %r0; @%p0 bra top;
         @!%p1 ret;
         prefetch.L1 [%l0]; first: second: @%p0 bra first; bra second;",
    ));
    let blocks: Vec<_> = kernel.functions[0]
        .blocks
        .iter()
        .map(|block| (block.written.clone(), block.end.successors().map(|next| next.0).collect::<Vec<_>>()))
        .collect();
    let wanted = [
        (0..0, vec![1]),
        (0..3, vec![2, 1]),
        (3..4, vec![4, 3]),
        (4..4, vec![]),
        (4..5, vec![5]),
        (5..6, vec![6, 5]),
        (6..7, vec![5]),
    ];
    assert_eq!(blocks, wanted);
}

#[test]
fn labels_belong_to_their_scopes() {
    let kernel = kernel(&entry("{ bra done; done: } { bra done; nanosleep.u32 1; done: } bra done; done:"));
    let ends: Vec<_> = kernel.functions[0].blocks.iter().map(|block| block.end.clone()).collect();
    let jump = |block| Terminator::Jump(BlockId(block));
    assert_eq!(ends, [jump(1), jump(3), jump(3), jump(4), Terminator::Exit]);
}

#[test]
fn a_family_of_registers_costs_only_those_in_use() {
    let kernel =
        kernel(".entry k() { .reg .b64 %x<4000000000>; .reg .b32 %y1<3>; mov.b64 %x3999999999, {%y10, %y12}; }");
    assert!(kernel.functions[0].regs.len() < 10);
}

/// The constants that the kernel's `mov`s start from, in order.
fn moved_constants(kernel: &Kernel) -> Vec<u64> {
    let insts =
        kernel.functions.iter().flat_map(|function| function.insts()).filter(|inst| inst.op == Op::Alu(Alu::Copy));
    let moves = insts.filter(|inst| kernel.written[inst.origin.0 as usize].text.starts_with("mov"));
    moves.filter_map(|inst| inst.sources[0].constant()).collect()
}

#[test]
fn shared_variables_in_reach_are_laid_out_in_order() {
    let kernel = kernel(&format!(
        ".shared .b8 a[5]; .shared .b8 unused[1000]; .extern .shared .align 32 .b8 rest[]; .shared .align 8 .b8 b[9];
         .func f() {{ .reg .b32 r; .shared .u16 c[9]; bar.sync 0; mov.u32 r, c; mov.u32 r, a; }} {}",
        entry("call f; mov.u32 %r0, rest; mov.u32 %r0, b;")
    ));
    assert_eq!((moved_constants(&kernel), kernel.shared_bytes), (vec![64, 8, 18, 0], 64));
}

#[test]
fn reserved_shared_memory_is_counted_apart() {
    let kernel =
        kernel(&entry(".shared .b8 own[5]; bar.sync 0; mov.u32 %r0, %reserved_smem_offset_1; mov.u32 %r0, own;"));
    assert_eq!((moved_constants(&kernel), kernel.declared_shared_bytes()), (vec![8, 0], 5));
}

#[test]
fn the_stack_is_as_deep_as_the_deepest_chain_of_calls() {
    let needs = |leaf: &str| {
        let kernel = kernel(&format!(
            ".func middle(); .func leaf() {{ .local .b8 x[100]; .reg .b64 l; {leaf} }}
             .func middle() {{ .local .b8 x[20]; call leaf; }} {}",
            entry(".local .b8 x[4]; call leaf; call middle;")
        ));
        (kernel.local_bytes, kernel.dynamic_stack)
    };
    assert_eq!(needs(""), (16 + 32 + 100, false));
    assert_eq!(needs("alloca.u64 l, 8;"), (16 + 32 + 100, true));
    assert!(needs("call middle;").1);
}

#[test]
fn parameters_stay_in_registers_unless_their_address_is_taken() {
    let local_accesses = |body: &str| {
        let kernel = kernel(&format!(
            ".func f(.param .align 4 .b8 x[12]) {{ .reg .b64 l; .reg .b32 r; {body} }} {}",
            entry(".param .align 4 .b8 x[12]; st.param.b8 [x+5], %h0; call f, (x);")
        ));
        ops(&kernel).filter(|op| op.access().is_some_and(|access| access.space == Space::Local)).count()
    };
    assert_eq!(local_accesses("ld.param.u8 r, [x+5];"), 0);
    assert_eq!(local_accesses("mov.b64 l, x; ld.param.u8 r, [l+5];"), 3 + 1);
}

#[test]
fn locations_follow_inlining() {
    let kernel = kernel(&format!(
        "{}\n.file 1 \"caf\\303\\251.cu\"\n.file 2 \"/lib\" \"a.h\"",
        entry(
            "bar.sync 0;
             .loc 1 10 1
             .loc 2 20 2, function_name $f, inlined_at 1 10 1
             .loc 2 30 3, function_name $g+4, inlined_at 2 20 2
             bar.sync 0;
             .loc 1 0 0
             bar.sync 0;
             .loc 1 11 1
             .loc 2 20 2, function_name $f, inlined_at 1 11 1
             .loc 2 30 3, function_name $g+4, inlined_at 2 20 2
             bar.sync 0;"
        )
    ));
    let chain = |location: Option<&SourceLocation>| {
        let callers = std::iter::successors(location, |location| location.inlined_at.as_deref());
        callers.map(|at| format!("{}:{}:{} ", at.file, at.line, at.column)).collect::<String>()
    };
    let chains: Vec<_> = kernel.written.iter().map(|written| chain(written.location.as_deref())).collect();
    let from = |line| format!("/lib/a.h:30:3 /lib/a.h:20:2 café.cu:{line}:1 ");
    assert_eq!(chains, [String::new(), from(10), from(10), from(11)]);
}
