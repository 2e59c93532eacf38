//! Updates of an executable graph: which nodes are paired, and what may change in each.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::sync::Arc;

use super::GraphFlags;
use super::plan::{Plan, Step};
use crate::platform::transfer::Fill;
use crate::platform::{Handle, Result, Work};

/// Why an executable graph cannot take another graph's work. The nodes are those of the new graph, or null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub kind: MismatchKind,
    pub node: Handle,
    /// The other end of the edge that differs.
    pub from: Handle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MismatchKind {
    Topology,
    NodeType,
    Parameters,
    /// A kernel of another context.
    Function,
    Attributes,
}

impl Mismatch {
    fn new(kind: MismatchKind, node: Handle) -> Self {
        Self { kind, node, from: Handle::NULL }
    }
}

impl Plan {
    /// The same steps with the work of `next`. The program goes on naming them by their first nodes.
    pub fn updated(&self, next: &Self, flags: GraphFlags) -> Result<Self, Mismatch> {
        let mut steps = self.steps.clone();
        for (new, old) in pair(&self.steps, &next.steps)? {
            let Step { node, work, bodies, .. } = &next.steps[new];
            steps[old].update(*node, work.clone(), bodies, flags)?;
        }
        Ok(Self {
            steps,
            lanes: self.lanes.clone(),
            conditions: next.conditions.clone(),
            objects: next.objects.clone(),
        })
    }
}

impl Step {
    /// It changes nothing if it fails. `node` is the one to blame.
    pub fn update(
        &mut self,
        node: Handle,
        work: Work,
        bodies: &[Arc<Plan>],
        flags: GraphFlags,
    ) -> Result<(), Mismatch> {
        if let Some(kind) = forbidden_change(&self.work, &work, flags) {
            return Err(Mismatch::new(kind, node));
        }
        let bodies = self.bodies.iter().zip(bodies).map(|(old, new)| old.updated(new, flags).map(Arc::new));
        (self.bodies, self.work) = (bodies.collect::<Result<_, _>>()?, work);
        Ok(())
    }
}

/// Gives each new step with its old one. Exit nodes are paired in the order in which they were added, and
/// then their dependencies in the order of their edges.
fn pair(old: &[Step], new: &[Step]) -> Result<Vec<(usize, usize)>, Mismatch> {
    if old.len() != new.len() {
        return Err(Mismatch::new(MismatchKind::Topology, Handle::NULL));
    }
    let (old_exits, new_exits) = (exits(old), exits(new));
    if let Some(extra) = new_exits.get(old_exits.len()) {
        return Err(Mismatch::new(MismatchKind::Topology, new[*extra].node));
    }
    let mut open: VecDeque<_> = new_exits.into_iter().zip(old_exits).collect();
    let (mut pairs, mut twins, mut is_taken) = (Vec::new(), vec![None; new.len()], vec![false; old.len()]);
    while let Some((new_index, old_index)) = open.pop_front() {
        let (step, former) = (&new[new_index], &old[old_index]);
        let changed = Mismatch::new(MismatchKind::Topology, step.node);
        if step.after.len() != former.after.len() {
            return Err(changed);
        }
        for (&(from, edge), &(old_from, old_edge)) in step.after.iter().zip(&former.after) {
            if twins[from].is_none() && !is_taken[old_from] {
                (twins[from], is_taken[old_from]) = (Some(old_from), true);
                open.push_back((from, old_from));
            }
            if twins[from] != Some(old_from) || edge != old_edge {
                return Err(Mismatch { from: new[from].node, ..changed });
            }
        }
        pairs.push((new_index, old_index));
    }
    Ok(pairs)
}

/// The steps that nothing depends on. Handles rise with time.
fn exits(steps: &[Step]) -> Vec<usize> {
    let mut is_exit = vec![true; steps.len()];
    steps.iter().flat_map(|step| &step.after).for_each(|(from, _)| is_exit[*from] = false);
    let mut exits = Vec::from_iter((0..steps.len()).filter(|index| is_exit[*index]));
    exits.sort_by_key(|index| steps[*index].node);
    exits
}

fn forbidden_change(old: &Work, new: &Work, flags: GraphFlags) -> Option<MismatchKind> {
    let (is_allowed, kind) = match (old, new) {
        (Work::Kernel(_), Work::Kernel(_)) if old.context() != new.context() => (false, MismatchKind::Function),
        (Work::Kernel(old), Work::Kernel(new)) => {
            let priority_fits = !flags.uses_node_priority || old.priority() == new.priority();
            (priority_fits && old.attributes.is_cooperative == new.attributes.is_cooperative, MismatchKind::Attributes)
        }
        (Work::Copy(old), Work::Copy(new)) => {
            (old.residencies == new.residencies && old.arrays == new.arrays, MismatchKind::Parameters)
        }
        (Work::Fill(old, old_residency), Work::Fill(new, new_residency)) => {
            (old_residency == new_residency && fixed_shape(old) == fixed_shape(new), MismatchKind::Parameters)
        }
        (Work::Conditional(old), Work::Conditional(new)) => {
            (old.kind == new.kind && old.bodies.len() == new.bodies.len(), MismatchKind::Parameters)
        }
        _ => (discriminant(old) == discriminant(new), MismatchKind::NodeType),
    };
    (!is_allowed).then_some(kind)
}

/// A fill of one row may take any width, and one of several keeps its whole shape.
fn fixed_shape(fill: &Fill) -> Option<[u64; 4]> {
    (fill.height > 1).then_some([fill.width, fill.height, fill.pitch, fill.element_bytes.into()])
}
