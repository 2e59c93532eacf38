//! The advice for a Vulkan program, which has barriers where CUDA has streams.

use softwarp_ir::Stage;

use crate::history::Actor;
use crate::sites::{Idiom, SiteId, Sites};

pub const BEFORE_FREEING: &str = "wait for a fence or for the queue first, since this call does not";
pub const UNWRITTEN_MEMORY: &str =
    "write it first, by a copy, a clear, a shader or the host; vkAllocateMemory does not clear it";

/// What to call the two sides of a race, and what would order them. `subgroups` are their numbers in their workgroups.
pub fn parties(
    sites: &Sites,
    both: [SiteId; 2],
    [other, actor]: [&Actor; 2],
    subgroups: [usize; 2],
) -> (&'static str, &'static str) {
    let stage = sites.kernel(both[1]).and_then(|checked| checked.kernel().shader).map(|shader| shader.stage);
    let is_atomic = |site: SiteId| sites.mode(site).scope.is_some() && sites.mode(site).idiom != Idiom::Volatile;
    match stage {
        _ if both.iter().any(|site| sites.mode(*site).idiom == Idiom::HostCode) => (
            "the host and a command",
            "wait for a fence, a timeline semaphore or the queue before the host touches the memory",
        ),
        _ if other.command.start != actor.command.start => (
            "commands",
            "put a pipeline barrier or a subpass dependency between them, from the stage of the first to that of the second; two queues need a semaphore",
        ),
        Some(Stage::Vertex) => ("vertices", "use an atomic, or give each vertex its own place"),
        Some(Stage::Fragment) => ("fragments", "use an atomic, or give each fragment its own place"),
        _ if both.into_iter().all(is_atomic) => {
            ("workgroups", "widen the scope of the atomics, so that it includes both workgroups")
        }
        _ if other.start != actor.start => ("workgroups", "use atomics, or a second dispatch after a pipeline barrier"),
        _ if both[0] == both[1] && sites.mode(both[0]).is_plain_store() => {
            ("invocations", "let one invocation store it, or use an atomic")
        }
        _ if subgroups[0] != subgroups[1] => {
            ("subgroups", "put barrier() between the two; WGSL calls it workgroupBarrier()")
        }
        _ => {
            ("invocations", "put subgroupBarrier() or barrier() between the two; a vote or a shuffle orders no memory")
        }
    }
}
