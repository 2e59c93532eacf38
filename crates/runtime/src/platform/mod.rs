//! What an API keeps for a program, by handle.
//!
//! An API describes itself in an [`Interface`], and opens one [`Platform`] with it. Each call of the program reaches
//! the platform as a [`Caller`], which finds its context and its streams. A stream is given [`Work`], and either starts
//! it on its queue or captures it into a graph.

mod caller;
pub mod code;
mod context;
mod current;
mod error;
mod event;
pub mod graph;
mod handles;
pub mod ipc;
pub mod memory;
mod routine;
mod stream;
pub mod texture;
pub mod transfer;
mod visible;
mod work;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use softwarp_arch::Gpu;
use softwarp_memory::AddressSpace;

pub use self::caller::{Caller, ContextRule};
use self::code::Registry;
pub use self::context::{Context, Preferences};
pub use self::current::{Binding, set_default_device};
pub use self::error::{Error, Result, ensure, unsupported};
pub use self::event::{Event, EventKind};
use self::graph::{Captures, Executable, GraphPool, Graphs, UserObject};
pub use self::handles::{Handle, Hints, Original, Table};
use self::ipc::IpcMemory;
use self::memory::{Allocations, Pools, VirtualMemory};
pub use self::stream::{DefaultStream, Scheduling, Stream};
use self::texture::Array;
pub use self::visible::{installed, pci_bus_of, select_visible, uuid_of};
pub use self::work::Work;
use crate::device::{ApiNames, Kernel};
use crate::process::AtExit;

/// A pointer on either the host or the device.
pub type Address = u64;

/// What differs between the APIs that open a platform.
#[derive(Clone, Copy)]
pub struct Interface {
    pub names: ApiNames,
    /// The physical GPU of each ordinal. It is asked at the first call, so a program may set its environment before
    /// that.
    pub visible_devices: fn() -> Vec<u32>,
    /// The process's GPU, if that can run this API's code.
    pub gpu: fn(&Platform) -> Result<&'static Gpu>,
    /// The environment variable that makes each launch wait for its kernel.
    pub launch_blocking_variable: &'static str,
    pub exit: AtExit,
    /// A synchronous copy from pageable memory to the device may return before its data has landed.
    pub stages_uploads: bool,
    /// Called as a context first uses a kernel.
    pub on_first_use: fn(&Kernel),
}

pub struct Platform {
    interface: Interface,
    visible: OnceLock<Vec<u32>>,
    launches_block: OnceLock<bool>,
    is_initialised: AtomicBool,
    space: LazyLock<AddressSpace>,
    contexts: Mutex<BTreeMap<Handle, Arc<Context>>>,
    registry: Mutex<Registry>,
    streams: Table<Stream>,
    pub events: Table<Event>,
    pub allocations: Allocations,
    pub pools: Pools,
    pub virtual_memory: VirtualMemory,
    ipc: IpcMemory,
    pub arrays: Table<Array>,
    textures: Mutex<BTreeMap<Address, Original>>,
    /// The id of each texture reference's allocation, since a later module may have one at the same address.
    references: Mutex<BTreeMap<Address, u64>>,
    graphs: Mutex<Graphs>,
    captures: Captures,
    pub graph_memory: GraphPool,
    executables: Table<Executable>,
    user_objects: Table<UserObject>,
}

impl Platform {
    /// It starts no device, so the program may still fork freely.
    pub fn new(interface: Interface) -> Self {
        let (visible, launches_block, is_initialised, space, contexts, registry) = Default::default();
        let (streams, events, allocations, pools, virtual_memory, ipc, arrays, textures) = Default::default();
        let (graphs, captures, graph_memory, executables, user_objects) = Default::default();
        Self {
            interface,
            visible,
            launches_block,
            is_initialised,
            space,
            contexts,
            registry,
            streams,
            events,
            allocations,
            pools,
            virtual_memory,
            ipc,
            arrays,
            textures,
            references: Mutex::default(),
            graphs,
            captures,
            graph_memory,
            executables,
            user_objects,
        }
    }

    /// Callers under [`ContextRule::Explicit`] fail until this has been called, or a context has been started.
    pub fn initialise(&self) {
        self.is_initialised.store(true, Ordering::Relaxed);
    }

    fn launches_block(&self) -> bool {
        let is_set = || std::env::var_os(self.interface.launch_blocking_variable).is_some_and(|value| value == "1");
        *self.launches_block.get_or_init(is_set)
    }
}
