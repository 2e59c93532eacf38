//! A graph's edges, and the results of instantiating and updating one.

use softwarp_runtime::platform::graph::{Dependency, EdgeKind, Flaw, FlawKind, Mismatch, MismatchKind};
use softwarp_runtime::platform::{Error, Handle, Result};

use super::In;

const PORT_PROGRAMMATIC: u8 = 1;
const PORT_LAUNCH_COMPLETION: u8 = 2;
const TYPE_PROGRAMMATIC: u8 = 1;

#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct EdgeData {
    from_port: u8,
    to_port: u8,
    kind: u8,
    reserved: [u8; 5],
}

impl EdgeData {
    pub fn of(edge: EdgeKind) -> Self {
        let (from_port, kind) = match edge {
            EdgeKind::Full => (0, 0),
            EdgeKind::LaunchCompletion => (PORT_LAUNCH_COMPLETION, 0),
            EdgeKind::Programmatic => (PORT_PROGRAMMATIC, TYPE_PROGRAMMATIC),
            EdgeKind::ProgrammaticLaunchCompletion => (PORT_LAUNCH_COMPLETION, TYPE_PROGRAMMATIC),
        };
        Self { from_port, kind, ..Self::default() }
    }

    fn read(self) -> Result<EdgeKind> {
        use EdgeKind::*;

        let kinds = [Full, LaunchCompletion, Programmatic, ProgrammaticLaunchCompletion];
        kinds.into_iter().find(|edge| Self::of(*edge) == self).ok_or(Error::InvalidValue)
    }
}

/// `data` may be null.
pub unsafe fn read_dependencies(nodes: In<Handle>, data: In<EdgeData>, count: usize) -> Result<Vec<Dependency>> {
    let edge_at = |index| if data.is_null() { Ok(EdgeKind::Full) } else { data.at(index)?.read() };
    (0..count).map(|index| Ok((nodes.at(index)?, edge_at(index)?))).collect()
}

/// An instantiation's result, and the node to blame.
pub fn instantiation_result(made: &Result<(), Flaw>) -> (u32, Handle) {
    match made {
        Ok(()) => (0, Handle::NULL),
        Err(Flaw::Other(_)) => (1, Handle::NULL),
        Err(Flaw::At(FlawKind::InvalidStructure, node)) => (2, *node),
        Err(Flaw::At(FlawKind::NodeNotSupported, node)) => (3, *node),
        Err(Flaw::At(FlawKind::MultipleDevices, node)) => (4, *node),
        Err(Flaw::At(FlawKind::ConditionUnused, node)) => (5, *node),
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct UpdateResult {
    pub result: u32,
    pub node: Handle,
    from: Handle,
}

impl UpdateResult {
    pub fn of(outcome: &Result<Result<(), Mismatch>>) -> Self {
        let Ok(Err(Mismatch { kind, node, from })) = *outcome else {
            return Self { result: outcome.is_err().into(), ..Self::default() };
        };
        let result = match kind {
            MismatchKind::Topology => 2,
            MismatchKind::NodeType => 3,
            MismatchKind::Parameters => 5,
            MismatchKind::Function => 7,
            MismatchKind::Attributes => 8,
        };
        Self { result, node, from }
    }
}
