//! A graph as a DOT file.

use std::fmt::Write;

use super::Graphs;
use crate::platform::code::Dimensions;
use crate::platform::transfer::{CopyNode, Fill};
use crate::platform::{Handle, Result, Work};

/// What a node's label can show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DotDetail {
    Kernel,
    Copy,
    Fill,
    Host,
    Event,
    KernelAttributes,
    Handles,
    Allocate,
    Free,
    Conditional,
}

impl Graphs {
    pub fn dot(&self, graph: Handle, wanted: &[DotDetail]) -> Result<String> {
        Ok(format!("digraph dot {{\n{}}}\n", self.cluster(graph, wanted)?))
    }

    fn cluster(&self, graph: Handle, wanted: &[DotDetail]) -> Result<String> {
        let name = |node: Handle| format!("graph_{}_node_{}", graph.id(), self.nodes[&node].id);
        let mut text = format!("subgraph cluster_{0} {{\nlabel=\"graph_{0}\";\n", graph.id());
        for (handle, node) in self.nodes_of(graph)? {
            let (title, mut details) = describe(&node.work);
            details.push((DotDetail::Handles, format!("node handle {:#x}", handle.0)));
            let details = details.into_iter().filter(|(kind, _)| wanted.contains(kind)).map(|(_, detail)| detail);
            let label = Vec::from_iter([format!("{} {title}", node.id)].into_iter().chain(details)).join("\n");
            _ = writeln!(text, "{} [label={label:?}];", name(handle));
            node.dependencies().for_each(|(from, _)| _ = writeln!(text, "{} -> {};", name(from), name(handle)));
            for body in node.work.bodies() {
                text += &self.cluster(*body, wanted)?;
            }
        }
        Ok(text + "}\n")
    }
}

/// A node's title, and its details, each with its kind.
fn describe(work: &Work) -> (String, Vec<(DotDetail, String)>) {
    let one = |title: &str, kind, detail| (title.to_owned(), vec![(kind, detail)]);
    match work {
        Work::Kernel(launch) => {
            let Dimensions { grid, block, shared_bytes } = launch.dimensions;
            let (priority, cluster) = (launch.priority(), launch.cluster().unwrap_or([1; 3]));
            let attributes =
                format!("cooperative {}, priority {priority}, cluster {cluster:?}", launch.attributes.is_cooperative);
            let details = vec![
                (DotDetail::Kernel, format!("grid {grid:?}, block {block:?}, {shared_bytes} shared bytes")),
                (DotDetail::KernelAttributes, attributes),
                (DotDetail::Handles, format!("function handle {:#x}", launch.handle)),
            ];
            (format!("KERNEL {}", launch.function.symbol.name.to_string_lossy()), details)
        }
        Work::Copy(CopyNode { copy, residencies, .. }) => {
            let direction = residencies.map(|[to, from]| format!(" {}to{}", from.letter(), to.letter()));
            let (ends, size, _) = copy.parts();
            let [to, from] = ends.map(|end| end.address);
            let detail = format!("{from:#x} to {to:#x}, extent {:?}", [size.width, size.height, size.depth]);
            one(&format!("MEMCPY{}", direction.unwrap_or_default()), DotDetail::Copy, detail)
        }
        Work::Fill(Fill { address, pitch, value, element_bytes, width, height }, _) => one(
            "MEMSET",
            DotDetail::Fill,
            format!("{value:#x} at {address:#x}, {width} by {height} elements of {element_bytes} bytes, pitch {pitch}"),
        ),
        Work::Host(function, data) => one("HOST", DotDetail::Host, format!("function {function:?}, data {data:#x}")),
        Work::Child(graph) => (format!("GRAPH graph_{}", graph.id()), Vec::new()),
        Work::Routine(routine) => (format!("KERNEL {}", routine.name), Vec::new()),
        Work::Empty => ("EMPTY".to_owned(), Vec::new()),
        Work::Wait(event, _) => one("EVENT_WAIT", DotDetail::Event, format!("event {:#x}", event.0)),
        Work::Record(event, _) => one("EVENT_RECORD", DotDetail::Event, format!("event {:#x}", event.0)),
        Work::Allocate(memory) => {
            one("MEM_ALLOC", DotDetail::Allocate, format!("{} bytes at {:#x}", memory.bytes, memory.address))
        }
        Work::Free(memory) => one("MEM_FREE", DotDetail::Free, format!("address {:#x}", memory.address)),
        Work::Conditional(conditional) => one(
            "CONDITIONAL",
            DotDetail::Conditional,
            format!("type {}, handle {:#x}", conditional.kind as u32, conditional.condition.address),
        ),
    }
}
