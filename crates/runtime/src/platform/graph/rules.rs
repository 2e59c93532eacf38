//! What is forbidden in graphs with memory nodes, conditional nodes or moved children.

use std::collections::BTreeSet;

use super::{Flaw, FlawKind, Graph, GraphOwner, Graphs};
use crate::platform::{Address, Handle, Result, Work, ensure};

impl Graph {
    fn has_memory_nodes(&self) -> bool {
        !self.allocated.is_empty() || !self.freed.is_empty()
    }
}

impl Graphs {
    /// The graph, and those that its nodes run at any depth.
    fn family(&self, graph: Handle) -> Vec<Handle> {
        let nodes = self.nodes_of(graph).into_iter().flatten();
        let bodies = nodes.flat_map(|(_, node)| node.work.bodies()).flat_map(|body| self.family(*body));
        [graph].into_iter().chain(bodies).collect()
    }

    /// The nodes of its family.
    fn all_nodes(&self, graph: Handle) -> impl Iterator<Item = (Handle, &Work)> {
        let nodes = self.family(graph).into_iter().flat_map(|graph| self.nodes_of(graph).into_iter().flatten());
        nodes.map(|(handle, node)| (handle, &node.work))
    }

    /// Whether it has a node whose memory or condition could not be shared with a clone or a second executable graph.
    pub(super) fn is_unique(&self, graph: Handle) -> bool {
        self.all_nodes(graph).any(|(_, work)| matches!(work, Work::Allocate(_) | Work::Free(_) | Work::Conditional(_)))
    }

    pub(super) fn check_new_node(&self, handle: Handle, work: &Work) -> Result<()> {
        let graph = &self.graphs[&handle];
        match work {
            Work::Allocate(_) => ensure(graph.owner == GraphOwner::Program),
            Work::Free(memory) => ensure(graph.owner == GraphOwner::Program && self.may_free(graph, memory.address)),
            Work::Child(child) => {
                let has_conditional = self.all_nodes(*child).any(|(_, work)| matches!(work, Work::Conditional(_)));
                ensure(!has_conditional && !self.family(*child).contains(&handle))
            }
            _ => Ok(()),
        }
    }

    /// An allocation is freed once in its own graph, or else in other graphs.
    fn may_free(&self, graph: &Graph, address: Address) -> bool {
        let owns = |graph: &Graph| graph.allocated.contains(&address);
        let mut freeing = self.graphs.values().filter(|other| other.freed.contains(&address));
        !graph.freed.contains(&address) && !freeing.any(|other| owns(other) || owns(graph))
    }

    pub(super) fn check_edge_removal(&mut self, graph: Handle) -> Result<()> {
        ensure(!self.graph(graph)?.has_memory_nodes())
    }

    /// Each condition has one node, in the condition's graph or below it.
    pub(super) fn check_conditionals(&self, graph: Handle) -> Result<(), Flaw> {
        let mut created = BTreeSet::new();
        for member in self.family(graph).into_iter().filter(|member| !self.graphs[member].conditions.is_empty()) {
            let used = BTreeSet::from_iter(self.conditionals(member).map(|(_, address, _)| address));
            created.extend(self.graphs[&member].conditions.iter().map(|condition| condition.address));
            if self.graphs[&member].conditions.iter().any(|condition| !used.contains(&condition.address)) {
                return Err(Flaw::At(FlawKind::ConditionUnused, Handle::NULL));
            }
        }
        self.conditionals(graph).try_for_each(|(node, address, bodies)| match created.remove(&address) {
            true => self.check_bodies(bodies),
            false => Err(Flaw::At(FlawKind::InvalidStructure, node)),
        })
    }

    fn conditionals(&self, graph: Handle) -> impl Iterator<Item = (Handle, Address, &[Handle])> {
        self.all_nodes(graph).filter_map(|(node, work)| match work {
            Work::Conditional(conditional) => Some((node, conditional.condition.address, work.bodies())),
            _ => None,
        })
    }

    /// A card runs the bodies of a conditional node without the host, in one context.
    fn check_bodies(&self, bodies: &[Handle]) -> Result<(), Flaw> {
        let mut first = None;
        for (node, work) in bodies.iter().flat_map(|body| self.all_nodes(*body)) {
            match work {
                Work::Kernel(_) if *first.get_or_insert(work.context()) != work.context() => {
                    return Err(Flaw::At(FlawKind::MultipleDevices, node));
                }
                Work::Host(..) | Work::Wait(..) | Work::Record(..) | Work::Allocate(_) | Work::Free(_) => {
                    return Err(Flaw::At(FlawKind::NodeNotSupported, node));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
