//! Graphs as a program builds them. `plan` has the form that runs.

mod capture;
mod condition;
mod dot;
mod edge;
mod executable;
mod memory;
mod object;
mod plan;
mod rules;
mod update;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use parking_lot::MutexGuard;

pub(crate) use self::capture::Captures;
pub use self::capture::{Capture, CaptureMode, CapturePoint, Tips};
pub use self::condition::{Condition, Conditional, ConditionalKind};
pub use self::dot::DotDetail;
pub use self::edge::{Dependency, EdgeKind};
pub use self::executable::{Executable, Flaw, FlawKind, GraphFlags};
pub use self::memory::{GraphMemory, GraphPool};
use self::object::Destructor;
pub(crate) use self::object::UserObject;
pub use self::update::{Mismatch, MismatchKind};
use crate::platform::{Address, Error, Handle, Platform, Result, Work, ensure};
use crate::process::available;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum GraphOwner {
    #[default]
    Program,
    /// It was made for a child node or a conditional node.
    Node,
    MovedToNode,
}

#[derive(Default)]
pub struct Graph {
    /// Handles rise with time, so they are in the order in which they were added.
    nodes: BTreeSet<Handle>,
    pub owner: GraphOwner,
    /// The last that was made from it.
    executable: Handle,
    conditions: Vec<Arc<Condition>>,
    /// An entry for each reference.
    objects: Vec<(Handle, Arc<Destructor>)>,
    /// The addresses of its memory nodes.
    allocated: BTreeSet<Address>,
    freed: BTreeSet<Address>,
    next_id: u32,
}

pub struct Node {
    pub graph: Handle,
    /// Unique within its graph.
    pub id: u32,
    pub work: Work,
    /// By numbers that keep them in the order in which they were added.
    after: BTreeMap<usize, Dependency>,
    /// The nodes that depend on it, and the edge's number there.
    dependents: BTreeMap<Dependency, usize>,
    pub cloned_from: Option<Handle>,
}

impl Node {
    pub fn dependencies(&self) -> impl ExactSizeIterator<Item = Dependency> {
        self.after.values().copied()
    }

    pub fn dependents(&self) -> impl Iterator<Item = Dependency> {
        self.dependents.keys().copied()
    }
}

#[derive(Default)]
pub struct Graphs {
    graphs: BTreeMap<Handle, Graph>,
    nodes: BTreeMap<Handle, Node>,
}

impl Platform {
    pub fn graphs(&self) -> Result<MutexGuard<'_, Graphs>> {
        available()?;
        Ok(self.graphs.lock())
    }

    pub fn destroy_graph(&self, graph: Handle) -> Result<()> {
        let mut graphs = self.graphs()?;
        ensure(graphs.graph(graph)?.owner == GraphOwner::Program)?;
        self.captures.check_not_building(graph)?;
        graphs.destroy(graph)
    }

    pub fn destroy_node(&self, node: Handle) -> Result<()> {
        let mut graphs = self.graphs()?;
        self.captures.check_not_building(graphs.node(node)?.graph)?;
        graphs.remove(node)
    }
}

impl Graphs {
    pub fn graph(&mut self, handle: Handle) -> Result<&mut Graph> {
        self.graphs.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    pub fn node(&mut self, handle: Handle) -> Result<&mut Node> {
        self.nodes.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    pub fn nodes_of(&self, graph: Handle) -> Result<impl Iterator<Item = (Handle, &Node)>> {
        Ok(self.graphs.get(&graph).ok_or(Error::InvalidValue)?.nodes.iter().map(|node| (*node, &self.nodes[node])))
    }

    /// From, to, and its kind.
    pub fn edges(&self, graph: Handle) -> Result<Vec<(Handle, Handle, EdgeKind)>> {
        Ok(self
            .nodes_of(graph)?
            .flat_map(|(to, node)| node.dependencies().map(move |(from, edge)| (from, to, edge)))
            .collect())
    }

    pub fn create(&mut self, owner: GraphOwner) -> Handle {
        let handle = Handle::fresh();
        self.graphs.insert(handle, Graph { owner, ..Graph::default() });
        handle
    }

    fn destroy(&mut self, graph: Handle) -> Result<()> {
        for node in self.graphs.remove(&graph).ok_or(Error::InvalidValue)?.nodes {
            self.forget(node)?;
        }
        Ok(())
    }

    fn forget(&mut self, node: Handle) -> Result<()> {
        let node = self.nodes.remove(&node).ok_or(Error::InvalidValue)?;
        node.work.bodies().iter().try_for_each(|body| self.destroy(*body))
    }

    fn check_members(&self, graph: Handle, nodes: &[Dependency]) -> Result<()> {
        let distinct: BTreeSet<_> = nodes.iter().collect();
        let is_member = |(node, _): &Dependency| self.nodes.get(node).is_some_and(|node| node.graph == graph);
        ensure(self.graphs.contains_key(&graph) && distinct.len() == nodes.len() && nodes.iter().all(is_member))
    }

    pub fn add(&mut self, graph: Handle, after: Vec<Dependency>, work: Work) -> Result<Handle> {
        self.check_members(graph, &after)?;
        after.iter().try_for_each(|(from, edge)| edge.check(&self.nodes[from].work, &work))?;
        self.adopt(graph, &work)?;
        let (handle, Graph { nodes, next_id, .. }) = (Handle::fresh(), self.graph(graph)?);
        let id = std::mem::replace(next_id, *next_id + 1);
        nodes.insert(handle);
        let node = Node { graph, id, work, after: BTreeMap::new(), dependents: BTreeMap::new(), cloned_from: None };
        self.nodes.insert(handle, node);
        after.into_iter().try_for_each(|from| self.add_edge(from, handle))?;
        Ok(handle)
    }

    fn add_edge(&mut self, (from, edge): Dependency, to: Handle) -> Result<()> {
        ensure(!self.node(from)?.dependents.contains_key(&(to, edge)))?;
        let after = &mut self.node(to)?.after;
        let number = after.last_key_value().map_or(0, |(last, _)| last + 1);
        after.insert(number, (from, edge));
        self.node(from)?.dependents.insert((to, edge), number);
        Ok(())
    }

    fn remove_edge(&mut self, (from, edge): Dependency, to: Handle) -> Result<()> {
        let number = self.node(from)?.dependents.remove(&(to, edge)).ok_or(Error::InvalidValue)?;
        self.node(to)?.after.remove(&number);
        Ok(())
    }

    /// Notes what a graph gains with a node's work, if it may have it.
    fn adopt(&mut self, graph: Handle, work: &Work) -> Result<()> {
        self.check_new_node(graph, work)?;
        match work {
            Work::Allocate(memory) => _ = self.graph(graph)?.allocated.insert(memory.address),
            Work::Free(memory) => _ = self.graph(graph)?.freed.insert(memory.address),
            Work::Child(child) if self.graph(*child)?.owner == GraphOwner::Program => {
                self.graph(*child)?.owner = GraphOwner::MovedToNode;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn connect(&mut self, graph: Handle, from: Dependency, to: Handle) -> Result<()> {
        self.check_members(graph, &[from, (to, from.1)])?;
        from.1.check(&self.nodes[&from.0].work, &self.nodes[&to].work)?;
        self.add_edge(from, to)
    }

    pub fn disconnect(&mut self, graph: Handle, from: Dependency, to: Handle) -> Result<()> {
        self.check_members(graph, &[from, (to, from.1)])?;
        self.check_edge_removal(graph)?;
        self.remove_edge(from, to)
    }

    fn remove(&mut self, handle: Handle) -> Result<()> {
        let graph = self.node(handle)?.graph;
        self.check_edge_removal(graph)?;
        self.graph(graph)?.nodes.remove(&handle);
        let node = &self.nodes[&handle];
        let outgoing = node.dependents().map(|(to, edge)| ((handle, edge), to));
        for (from, to) in Vec::from_iter(node.dependencies().map(|from| (from, handle)).chain(outgoing)) {
            self.remove_edge(from, to)?;
        }
        self.forget(handle)
    }

    /// A kernel keeps the attributes of its launch.
    pub fn replace(&mut self, node: Handle, work: Work) -> Result<()> {
        let Node { graph, work: former, .. } = self.node(node)?;
        let (graph, work) = (*graph, work.in_place_of(former)?);
        self.adopt(graph, &work)?;
        std::mem::replace(&mut self.node(node)?.work, work).bodies().iter().try_for_each(|body| self.destroy(*body))
    }

    pub fn duplicate(&mut self, original: Handle, owner: GraphOwner) -> Result<Handle> {
        // A card's driver cannot clone these either.
        if self.is_unique(original) {
            return Err(Error::NotSupported);
        }
        let Graph { nodes, conditions, objects, next_id, .. } = self.graph(original)?;
        let twins: BTreeMap<_, _> = nodes.iter().map(|node| (*node, Handle::fresh())).collect();
        let copy = Graph {
            nodes: nodes.iter().map(|node| twins[node]).collect(),
            owner,
            conditions: conditions.clone(),
            objects: objects.clone(),
            next_id: *next_id,
            ..Graph::default()
        };
        let graph = Handle::fresh();
        for (node, twin) in &twins {
            let Node { id, work, after, dependents, .. } = &self.nodes[node];
            let twin_of = |(node, edge): &Dependency| (twins[node], *edge);
            let (id, after) = (*id, after.iter().map(|(number, from)| (*number, twin_of(from))).collect());
            let dependents = dependents.iter().map(|(to, number)| (twin_of(to), *number)).collect();
            let work = match work.clone() {
                Work::Child(child) => Work::Child(self.duplicate(child, GraphOwner::Node)?),
                work => work,
            };
            self.nodes.insert(*twin, Node { graph, id, work, after, dependents, cloned_from: Some(*node) });
        }
        self.graphs.insert(graph, copy);
        Ok(graph)
    }

    /// These nodes, and all that they depend on.
    fn ancestors(&self, nodes: impl IntoIterator<Item = Handle>) -> BTreeSet<Handle> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(nodes));
        while let Some(node) = open.pop() {
            if let Some(node) = self.nodes.get(&node).filter(|_| found.insert(node)) {
                open.extend(node.dependencies().map(|(from, _)| from));
            }
        }
        found
    }
}

impl Work {
    fn in_place_of(mut self, former: &Self) -> Result<Self> {
        ensure(
            discriminant(&self) == discriminant(former)
                && !matches!(self, Self::Allocate(_) | Self::Free(_) | Self::Conditional(_)),
        )?;
        if let (Self::Kernel(launch), Self::Kernel(former)) = (&mut self, former) {
            launch.attributes = former.attributes.clone();
        }
        Ok(self)
    }
}
