//! Instantiating, updating and launching graphs.

use std::sync::Arc;

use super::Program;
use crate::platform::graph::{
    ConditionalKind, EdgeKind, Executable, Flaw, FlawKind, GraphFlags, GraphOwner, Mismatch, MismatchKind,
};
use crate::platform::{Error, Handle, Work};

impl Program {
    /// A graph whose nodes each depend on the one before.
    fn chain<const N: usize>(&self, works: [Work; N]) -> (Handle, [Handle; N]) {
        let (mut graphs, mut last) = (self.caller.platform.graphs().unwrap(), None);
        let graph = graphs.create(GraphOwner::Program);
        let add = |work| {
            let after = Vec::from_iter(last.map(|node| (node, EdgeKind::Full)));
            *last.insert(graphs.add(graph, after, work).unwrap())
        };
        (graph, works.map(add))
    }

    fn node(&self, digit: u32) -> Work {
        self.append(digit).node().unwrap()
    }

    fn instantiate(&self, graph: Handle) -> Result<Arc<Executable>, Flaw> {
        let platform = self.caller.platform;
        Ok(platform.executable(platform.instantiate(graph, GraphFlags::default())?)?)
    }
}

#[test]
fn changes_apply_to_later_launches_only() {
    let program = Program::new();
    let (graph, [first, second]) = program.chain([program.node(1), program.node(2)]);
    let (executable, stream) = (program.instantiate(graph).unwrap(), program.legacy_stream());
    let closed = super::gate(&stream);
    executable.launch(&stream).unwrap();
    assert_eq!(executable.update(program.chain([program.node(3), program.node(4)]).0), Ok(Ok(())));
    executable.launch(&stream).unwrap();
    executable.with_enabled(first, |is_enabled| *is_enabled = false).unwrap();
    executable.replace(second, program.node(5)).unwrap();
    executable.launch(&stream).unwrap();
    drop(closed);
    assert_eq!(program.digits(), 12345);
}

#[test]
fn a_refused_update_says_why_and_changes_nothing() {
    let program = Program::new();
    let (graph, [first, _]) = program.chain([program.node(1), program.node(2)]);
    let executable = program.instantiate(graph).unwrap();
    let mismatch = |graph| executable.update(graph).unwrap().map_err(|Mismatch { kind, node, .. }| (kind, node));
    assert_eq!(mismatch(program.chain([program.node(9)]).0), Err((MismatchKind::Topology, Handle::NULL)));

    let (other, [empty, _]) = program.chain([Work::Empty, program.node(9)]);
    assert_eq!(mismatch(other), Err((MismatchKind::NodeType, empty)));

    let mut cooperative = program.append(9);
    cooperative.attributes.is_cooperative = true;
    let (other, [_, changed]) = program.chain([program.node(9), cooperative.node().unwrap()]);
    assert_eq!(mismatch(other), Err((MismatchKind::Attributes, changed)));
    assert_eq!(executable.replace(first, Work::Empty), Err(Error::InvalidValue));

    executable.launch(&program.legacy_stream()).unwrap();
    assert_eq!(program.digits(), 12);
}

#[test]
fn a_cycle_cannot_be_instantiated() {
    let program = Program::new();
    let (graph, nodes) = program.chain([Work::Empty, Work::Empty]);
    program.caller.platform.graphs().unwrap().connect(graph, (nodes[1], EdgeKind::Full), nodes[0]).unwrap();
    assert!(
        matches!(program.instantiate(graph), Err(Flaw::At(FlawKind::InvalidStructure, node)) if nodes.contains(&node))
    );
}

#[test]
fn a_switch_runs_the_body_that_a_kernel_chooses() {
    let program = Program::new();
    let (platform, device) = (program.caller.platform, program.caller.active().unwrap().device.clone());
    let (graph, []) = program.chain([]);
    let condition = platform.graphs().unwrap().create_condition(graph, &device, Some(0)).unwrap();
    assert_eq!(program.instantiate(graph).err(), Some(Flaw::At(FlawKind::ConditionUnused, Handle::NULL)));

    let (choose, bodies) =
        (program.append_at(condition, 2).node().unwrap(), [5, 6, 7].map(|digit| program.node(digit)));
    let mut graphs = platform.graphs().unwrap();
    let switch = graphs.conditional(condition, ConditionalKind::Switch, 3).unwrap();
    switch.bodies().iter().zip(bodies).for_each(|(body, work)| _ = graphs.add(*body, Vec::new(), work).unwrap());
    let chooser = graphs.add(graph, Vec::new(), choose).unwrap();
    graphs.add(graph, vec![(chooser, EdgeKind::Full)], switch).unwrap();
    drop(graphs);
    let executable = program.instantiate(graph).unwrap();
    (0..2).for_each(|_| executable.launch(&program.legacy_stream()).unwrap());
    assert_eq!(program.digits(), 77);
}
