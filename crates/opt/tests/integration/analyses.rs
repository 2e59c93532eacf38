//! Graphs, dominators, loops, liveness, definitions, known bits and uniformity.

use softwarp_ir::{Function, Inst, Kernel, Op, Reg, Source};
use softwarp_opt::analysis::*;

use crate::support::{kernel, prepared};

fn graph(successors: &[&[usize]]) -> Graph {
    Graph::new(successors.iter().map(|next| next.iter().copied()))
}

/// A loop from 1 to 6 around a diamond and a self-loop, and then a second loop.
fn nest() -> Graph {
    graph(&[&[1], &[2, 3], &[4], &[4], &[5], &[5, 6], &[1, 7], &[7, 8], &[]])
}

fn stores(function: &Function) -> impl Iterator<Item = &Inst> {
    function.insts().filter(|inst| matches!(inst.op, Op::Store(_)))
}

/// The register that each store writes to memory.
fn stored(function: &Function) -> Vec<Reg> {
    stores(function).map(|store| store.sources[1].lo.reg().unwrap()).collect()
}

#[test]
fn components_come_in_topological_order_without_what_is_unreachable() {
    let graph = graph(&[&[3, 2], &[], &[3], &[2, 1], &[1]]);
    assert_eq!(graph.reverse_postorder(), [0, 3, 1, 2]);
    assert_eq!(graph.components(&graph.reverse_postorder()), [vec![0], vec![3, 2], vec![1]]);
    assert_eq!(graph.postorder(graph.nodes()), [2, 1, 3, 0, 4]);
}

#[test]
fn a_block_dominates_those_that_no_path_reaches_without_it() {
    let irreducible = graph(&[&[1, 3], &[2], &[3], &[2, 4], &[]]);
    for graph in [nest(), irreducible] {
        let dominators = Dominators::of(&graph);
        for above in graph.nodes() {
            let cut = Graph::new(
                graph.nodes().map(|node| graph.successors(node).iter().copied().filter(move |_| node != above)),
            );
            for below in graph.nodes() {
                let expected = above == below || !cut.reverse_postorder().contains(&below);
                assert_eq!(dominators.dominates(above, below), expected, "{above} over {below}");
            }
        }
    }
}

#[test]
fn loops_nest_and_have_preheaders_outside_earlier_loops() {
    let graph = nest();
    let cfg = Cfg { dominators: Dominators::of(&graph), loops: LoopTree::of(&graph), graph };
    let around = |block| cfg.loops.around(block).map(|it| (it.header, it.latch)).collect::<Vec<_>>();
    assert_eq!([0, 3, 5, 7, 8].map(around), [vec![], vec![(1, 6)], vec![(5, 5), (1, 6)], vec![(7, 7)], vec![]]);
    assert_eq!(cfg.graph.nodes().filter(|block| cfg.loops.is_header(*block)).collect::<Vec<_>>(), [1, 5, 7]);
    assert_eq!([1, 5, 7].map(|header| cfg.preheader(header)), [0, 4, 0]);
}

#[test]
fn a_value_is_live_from_its_kill_to_its_last_read_and_around_loops() {
    let (graph, [a, b]) = (nest(), [Reg(200), Reg(1)]);
    let mut mentions = Mentions::new(graph.nodes().len(), 201);
    mentions.kill(0, a);
    mentions.kill(1, b);
    mentions.read(2, a);
    mentions.kill(3, b);
    mentions.read(3, b);
    mentions.read(4, b);
    let live = Liveness::solve(mentions, &graph);
    let blocks = |sets: &[RegSet], reg| graph.nodes().filter(|block| sets[*block].contains(reg)).collect::<Vec<_>>();
    assert_eq!([blocks(&live.live_in, a), blocks(&live.live_in, b)], [vec![1, 2, 3, 4, 5, 6], vec![2, 4]]);
    assert_eq!([blocks(&live.live_out, a), blocks(&live.live_out, b)], [vec![0, 1, 2, 3, 4, 5, 6], vec![1, 2, 3]]);
}

#[test]
fn a_single_definition_is_unguarded_and_comes_before_every_use() {
    let function = prepared(&kernel(
        "ld.shared.b32 %r0, [0]; setp.eq.u32 %p0, %r0, 0; @%p0 ld.shared.b32 %r1, [0];
        ld.shared.b32 %r2, [0]; @%p0 bra END; ld.shared.b32 %r2, [0]; ld.shared.b32 %r3, [0];
        END: st.shared.b32 [0], %r0; st.shared.b32 [0], %r1; st.shared.b32 [0], %r2; st.shared.b32 [0], %r3;",
    ));
    let single = Liveness::of(&function).single_definitions(&function);
    assert_eq!(
        stored(&function).iter().map(|reg| single[reg.index()]).collect::<Vec<_>>(),
        [true, false, false, false]
    );
}

#[test]
fn a_definition_is_known_where_it_alone_reaches_and_its_sources_are_intact() {
    let function = prepared(&kernel(
        "ld.shared.b32 %r0, [0]; setp.eq.u32 %p0, %r0, 0; not.b32 %r1, %r0; st.shared.b32 [0], %r1;
        @%p0 bra END; st.shared.b32 [0], %r1; neg.s32 %r1, %r0;
        END: st.shared.b32 [0], %r1;
        not.b32 %r2, %r1; st.shared.b32 [0], %r2; ld.shared.b32 %r1, [0]; st.shared.b32 [0], %r2;",
    ));
    let (mut definitions, mut known) = (Definitions::new(&function), Vec::new());
    for (index, block) in function.blocks.iter().enumerate() {
        definitions.enter(index);
        for inst in &block.insts {
            known.extend(matches!(inst.op, Op::Store(_)).then(|| definitions.of(inst.sources[1]).is_some()));
            definitions.record(inst);
        }
    }
    assert_eq!(known, [true, true, false, true, false]);
}

#[test]
fn low_bits_are_known_through_arithmetic_and_around_a_loop() {
    let function = prepared(&kernel(
        "ld.shared.b32 %r0, [0]; shl.b32 %r1, %r0, 4; add.s32 %r2, %r1, 6; mul.lo.s32 %r3, %r0, 24; mov.b32 %r4, 1;
        LOOP: add.s32 %r4, %r4, 4; setp.lt.u32 %p0, %r4, %r0; @%p0 bra LOOP;
        st.shared.b32 [0], %r0; st.shared.b32 [0], %r2; st.shared.b32 [0], %r3; st.shared.b32 [0], %r4;",
    ));
    let bits = KnownBits::of(&function);
    let known = stored(&function).into_iter().map(|reg| bits.word(Source::from(reg).lo));
    assert_eq!(known.map(|bits| (bits.known, bits.value)).collect::<Vec<_>>(), [(0, 0), (15, 6), (7, 0), (3, 1)]);
}

fn uniformity(kernel: &Kernel) -> (Function, Uniformity) {
    let function = prepared(kernel);
    let uniformity = Uniformity::of(kernel, &function, &Cfg::of(&function));
    (function, uniformity)
}

#[test]
fn a_value_varies_as_its_sources_and_its_definitions_do() {
    let branch = |on: &str| {
        format!("mov.u32 %r1, {on}; setp.eq.u32 %p0, %r1, 0; mov.b32 %r0, 1; @%p0 bra END; mov.b32 %r0, 2; END:")
    };
    for (body, expected) in [
        ("ld.param.u32 %r1, [n]; add.s32 %r0, %r1, 1;", ""),
        ("mov.u32 %r1, %ctaid.x; shl.b32 %r0, %r1, 1;", "block"),
        ("ld.param.u32 %r1, [n]; mul.rn.f32 %r0, %r1, %r1;", "vector"),
        ("mov.u32 %r0, %warpid;", "warp vector"),
        ("mov.u32 %r1, %ctaid.x; mov.u32 %r2, %tid.x; add.s32 %r0, %r1, %r2;", "block lane vector"),
        ("ld.shared.b32 %r0, [0];", "time vector"),
        ("mov.u32 %r1, %laneid; ld.shared.b32 %r0, [%r1];", "lane time vector"),
        (&branch("%ctaid.x"), "time"),
        (&branch("%tid.x"), "lane time vector"),
    ] {
        let (function, uniformity) = uniformity(&kernel(&format!("{body} st.shared.b32 [0], %r0;")));
        let Varies { by_block, by_warp, by_lane, by_time, needs_vector_unit } = uniformity.varies(stored(&function)[0]);
        let flags = [by_block, by_warp, by_lane, by_time, needs_vector_unit];
        let names = ["block", "warp", "lane", "time", "vector"].into_iter().zip(flags).filter(|(_, is_set)| *is_set);
        assert_eq!(names.map(|(name, _)| name).collect::<Vec<_>>().join(" "), expected, "{body}");
    }
}

#[test]
fn lanes_are_apart_from_a_divergent_branch_to_its_join() {
    let convergence = |body: &str| {
        let body = body.replace('*', "st.shared.b32 [0], %r0;");
        let (function, uniformity) =
            uniformity(&kernel(&format!("mov.u32 %r0, %tid.x; setp.eq.u32 %p0, %r0, 0; {body}")));
        let storing = function
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| block.insts.iter().any(|inst| inst.op.access().is_some()));
        storing.map(|(index, _)| uniformity.is_convergent(index)).collect::<Vec<_>>()
    };
    assert_eq!(convergence("* @%p0 bra END; * END: *"), [true, false, true]);
    assert_eq!(convergence("* LOOP: * @%p0 bra LOOP; *"), [true, false, true]);
    assert_eq!(convergence("* @%p0 bra END; * @%p0 bra INNER; * INNER: * END: *"), [true, false, false, false, true]);
    // Lanes that exit are not waited for.
    assert_eq!(convergence("* @%p0 bra END; * END:"), [true, true]);
}
