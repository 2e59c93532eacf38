//! Graphs as a program builds them. [`plan`] has the form that runs.

pub mod capture;
pub mod condition;
mod dot;
mod edge;
pub mod memory;
pub mod object;
pub mod plan;
mod rules;
pub mod update;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use softwarp_runtime::process::{available, lock};

use self::condition::Condition;
pub use self::edge::{Dependency, EdgeData};
use self::object::Destructor;
use crate::abi::Address;
use crate::handles::Handle;
use crate::status::{Result, Status, ensure};
use crate::work::Work;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Owner {
    #[default]
    Program,
    /// It was made for a child node or a conditional node.
    Node,
    MovedToNode,
}

#[derive(Default)]
pub struct Graph {
    /// In the order in which they were added.
    pub nodes: Vec<Handle>,
    pub owner: Owner,
    /// The last that was made from it.
    pub executable: Handle,
    pub conditions: Vec<Arc<Condition>>,
    /// An entry for each reference.
    pub objects: Vec<(Handle, Arc<Destructor>)>,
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
    pub after: Vec<Dependency>,
    pub cloned_from: Option<Handle>,
}

pub struct Graphs {
    graphs: BTreeMap<Handle, Graph>,
    nodes: BTreeMap<Handle, Node>,
}

pub fn graphs() -> Result<MutexGuard<'static, Graphs>> {
    static GRAPHS: Mutex<Graphs> = Mutex::new(Graphs { graphs: BTreeMap::new(), nodes: BTreeMap::new() });
    available()?;
    Ok(lock(&GRAPHS))
}

impl Graphs {
    pub fn graph(&mut self, handle: Handle) -> Result<&mut Graph> {
        self.graphs.get_mut(&handle).ok_or(Status::InvalidValue)
    }

    pub fn node(&mut self, handle: Handle) -> Result<&mut Node> {
        self.nodes.get_mut(&handle).ok_or(Status::InvalidValue)
    }

    pub fn nodes_of(&self, graph: Handle) -> Result<impl Iterator<Item = (Handle, &Node)>> {
        Ok(self.graphs.get(&graph).ok_or(Status::InvalidValue)?.nodes.iter().map(|node| (*node, &self.nodes[node])))
    }

    /// From, to, and its data.
    pub fn edges(&self, graph: Handle) -> Result<Vec<(Handle, Handle, EdgeData)>> {
        Ok(self
            .nodes_of(graph)?
            .flat_map(|(to, node)| node.after.iter().map(move |&(from, data)| (from, to, data)))
            .collect())
    }

    pub fn condition(&self, address: Address) -> Result<Arc<Condition>> {
        let mut all = self.graphs.values().flat_map(|graph| &graph.conditions);
        all.find(|condition| condition.address == address).cloned().ok_or(Status::InvalidValue)
    }

    pub fn create(&mut self, owner: Owner) -> Handle {
        let handle = Handle::fresh();
        self.graphs.insert(handle, Graph { owner, ..Graph::default() });
        handle
    }

    pub fn destroy(&mut self, graph: Handle) -> Result<()> {
        for node in self.graphs.remove(&graph).ok_or(Status::InvalidValue)?.nodes {
            self.forget(node)?;
        }
        Ok(())
    }

    fn forget(&mut self, node: Handle) -> Result<()> {
        let node = self.nodes.remove(&node).ok_or(Status::InvalidValue)?;
        node.work.bodies().iter().try_for_each(|body| self.destroy(*body))
    }

    pub fn check_members(&self, graph: Handle, nodes: &[Dependency]) -> Result<()> {
        let distinct: BTreeSet<_> = nodes.iter().collect();
        let is_member = |(node, _): &Dependency| self.nodes.get(node).is_some_and(|node| node.graph == graph);
        ensure(self.graphs.contains_key(&graph) && distinct.len() == nodes.len() && nodes.iter().all(is_member))
    }

    pub fn add(&mut self, graph: Handle, after: Vec<Dependency>, work: Work) -> Result<Handle> {
        self.check_members(graph, &after)?;
        after.iter().try_for_each(|(from, data)| data.check(&self.nodes[from].work, &work))?;
        self.adopt(graph, &work)?;
        let (handle, Graph { nodes, next_id, .. }) = (Handle::fresh(), self.graph(graph)?);
        let id = std::mem::replace(next_id, *next_id + 1);
        nodes.push(handle);
        self.nodes.insert(handle, Node { graph, id, work, after, cloned_from: None });
        Ok(handle)
    }

    /// Notes what a graph gains with a node's work, if it may have it.
    fn adopt(&mut self, graph: Handle, work: &Work) -> Result<()> {
        self.check_new_node(graph, work)?;
        match work {
            Work::Allocate(memory) => _ = self.graph(graph)?.allocated.insert(memory.address),
            Work::Free(memory) => _ = self.graph(graph)?.freed.insert(memory.address),
            Work::Child(child) if self.graph(*child)?.owner == Owner::Program => {
                self.graph(*child)?.owner = Owner::MovedToNode;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn connect(&mut self, graph: Handle, from: Dependency, to: Handle) -> Result<()> {
        self.check_members(graph, &[from, (to, from.1)])?;
        from.1.check(&self.nodes[&from.0].work, &self.nodes[&to].work)?;
        let after = &mut self.node(to)?.after;
        ensure(!after.contains(&from)).map(|()| after.push(from))
    }

    pub fn disconnect(&mut self, graph: Handle, from: Dependency, to: Handle) -> Result<()> {
        self.check_members(graph, &[from, (to, from.1)])?;
        self.check_edge_removal(graph)?;
        let after = &mut self.node(to)?.after;
        ensure(after.contains(&from)).map(|()| after.retain(|other| *other != from))
    }

    pub fn remove(&mut self, handle: Handle) -> Result<()> {
        let graph = self.node(handle)?.graph;
        self.check_not_capturing(graph)?;
        self.check_edge_removal(graph)?;
        self.graph(graph)?.nodes.retain(|other| *other != handle);
        for other in self.graph(graph)?.nodes.clone() {
            self.node(other)?.after.retain(|(from, _)| *from != handle);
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

    pub fn duplicate(&mut self, original: Handle, owner: Owner) -> Result<Handle> {
        // CUDA cannot clone these either.
        if self.is_unique(original) {
            return Err(Status::NotSupported);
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
            let Node { id, work, after, .. } = &self.nodes[node];
            let (id, after) = (*id, after.iter().map(|(from, data)| (twins[from], *data)).collect());
            let work = match work.clone() {
                Work::Child(child) => Work::Child(self.duplicate(child, Owner::Node)?),
                work => work,
            };
            self.nodes.insert(*twin, Node { graph, id, work, after, cloned_from: Some(*node) });
        }
        self.graphs.insert(graph, copy);
        Ok(graph)
    }

    /// These nodes, and all that they depend on.
    pub fn ancestors(&self, nodes: impl IntoIterator<Item = Handle>) -> BTreeSet<Handle> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(nodes));
        while let Some(node) = open.pop() {
            if let Some(node) = self.nodes.get(&node).filter(|_| found.insert(node)) {
                open.extend(node.after.iter().map(|(from, _)| *from));
            }
        }
        found
    }
}

impl Work {
    pub fn in_place_of(mut self, former: &Self) -> Result<Self> {
        ensure(
            self.kind() == former.kind() && !matches!(self, Self::Allocate(_) | Self::Free(_) | Self::Conditional(_)),
        )?;
        if let (Self::Kernel(launch), Self::Kernel(former)) = (&mut self, former) {
            launch.attributes = former.attributes.clone();
        }
        Ok(self)
    }
}
