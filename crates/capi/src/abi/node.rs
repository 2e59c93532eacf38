//! The structures that describe each type of node.

use softwarp_runtime::platform::graph::{Conditional, ConditionalKind, GraphMemory, GraphOwner};
use softwarp_runtime::platform::transfer::Fill;
use softwarp_runtime::platform::{Address, Error, Handle, Result, Work, ensure, unsupported};

use super::{AccessDesc, HostFunction, In, Out, PoolProps, number_of, numbered};
use crate::Call;

const CONDITIONAL_KINDS: [ConditionalKind; 3] = [ConditionalKind::If, ConditionalKind::While, ConditionalKind::Switch];

pub trait NodeParameters: Copy {
    /// A graph can be built with no context current.
    unsafe fn work(self, call: Call) -> Result<Work>;
    /// `None` for a node of another type.
    fn of(work: &Work) -> Option<Self>;
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostNode(HostFunction, Address);

impl NodeParameters for HostNode {
    unsafe fn work(self, _: Call) -> Result<Work> {
        Ok(Work::Host(self.0.ok_or(Error::InvalidValue)?, self.1))
    }

    fn of(work: &Work) -> Option<Self> {
        if let &Work::Host(function, data) = work { Some(Self(Some(function), data)) } else { None }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct FillNode {
    pub address: Address,
    pub pitch: u64,
    pub value: u32,
    pub element_bytes: u32,
    pub width: u64,
    pub height: u64,
}

impl NodeParameters for FillNode {
    unsafe fn work(self, call: Call) -> Result<Work> {
        let Self { address, pitch, value, element_bytes, width, height } = self;
        Fill { address, pitch, value, element_bytes, width, height }.node(&call.current_or_primary()?.device)
    }

    fn of(work: &Work) -> Option<Self> {
        let &Work::Fill(Fill { address, pitch, value, element_bytes, width, height }, _) = work else { return None };
        Some(Self { address, pitch, value, element_bytes, width, height })
    }
}

/// Defines the parameters that are one handle or address.
macro_rules! single {
    ($($name:ident($type:ty): |$call:tt, $given:ident| $work:expr, $pattern:pat => $value:expr;)*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy)]
        pub struct $name($type);

        impl NodeParameters for $name {
            unsafe fn work(self, $call: Call) -> Result<Work> {
                let Self($given) = self;
                Ok($work)
            }

            fn of(work: &Work) -> Option<Self> {
                if let $pattern = work { Some(Self($value)) } else { None }
            }
        }
    )*};
}

single! {
    ChildNode(Handle): |call, graph|
        Work::Child(call.platform.graphs()?.duplicate(graph, GraphOwner::Node)?), Work::Child(graph) => *graph;
    WaitNode(Handle): |call, event|
        Work::Wait(event, call.platform.events.get(event)?), Work::Wait(event, _) => *event;
    RecordNode(Handle): |call, event|
        Work::Record(event, call.platform.events.get(event)?), Work::Record(event, _) => *event;
    FreeNode(Address): |call, at|
        Work::Free(call.platform.graph_memory.at(at).ok_or(Error::InvalidValue)?), Work::Free(memory) => memory.address;
}

#[repr(C)]
#[derive(Clone, Copy)]
struct OwnedChild {
    graph: Handle,
    ownership: i32,
}

impl OwnedChild {
    /// What a query gives, so that a program cannot pass the node's own graph on by accident.
    const INVALID: i32 = -1;
    const CLONE: i32 = 0;
    const MOVE: i32 = 1;
}

impl NodeParameters for OwnedChild {
    unsafe fn work(self, call: Call) -> Result<Work> {
        match self.ownership {
            Self::CLONE => ChildNode(self.graph).work(call),
            Self::MOVE if call.platform.graphs()?.graph(self.graph)?.owner == GraphOwner::Program => {
                Ok(Work::Child(self.graph))
            }
            _ => Err(Error::InvalidValue),
        }
    }

    fn of(work: &Work) -> Option<Self> {
        ChildNode::of(work).map(|ChildNode(graph)| Self { graph, ownership: Self::INVALID })
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct AllocateNode {
    properties: PoolProps,
    access: In<AccessDesc>,
    access_count: usize,
    bytes: u64,
    address: Address,
}

impl AllocateNode {
    /// Gives the program the address.
    pub unsafe fn answer(given: Out<Self>, work: &Work) {
        if let Work::Allocate(memory) = work {
            given.cast::<u8>().skip(std::mem::offset_of!(Self, address)).cast().set_if_wanted(memory.address);
        }
    }
}

impl NodeParameters for AllocateNode {
    unsafe fn work(self, call: Call) -> Result<Work> {
        let (properties, access) = (self.properties.read()?, AccessDesc::read_all(self.access, self.access_count)?);
        let grants = properties.kind.grants(call.platform, &access)?;
        GraphMemory::new(&call, properties, self.bytes, grants).map(Work::Allocate)
    }

    fn of(work: &Work) -> Option<Self> {
        let Work::Allocate(memory) = work else { return None };
        let GraphMemory { properties, bytes, address, .. } = **memory;
        Some(Self { properties: PoolProps::of(properties), access: In::null(), access_count: 0, bytes, address })
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Branches {
    condition: Address,
    kind: u32,
    count: u32,
    bodies: *const Handle,
}

impl NodeParameters for Branches {
    unsafe fn work(self, call: Call) -> Result<Work> {
        call.platform.graphs()?.conditional(self.condition, numbered(&CONDITIONAL_KINDS, self.kind)?, self.count)
    }

    fn of(work: &Work) -> Option<Self> {
        let Work::Conditional(Conditional { condition, kind, bodies }) = work else { return None };
        Some(Self {
            condition: condition.address,
            kind: number_of(&CONDITIONAL_KINDS, *kind),
            count: bodies.len() as u32,
            bodies: bodies.as_ptr(),
        })
    }
}

mod node_type {
    pub const KERNEL: u32 = 0;
    pub const COPY: u32 = 1;
    pub const FILL: u32 = 2;
    pub const HOST: u32 = 3;
    pub const CHILD: u32 = 4;
    pub const EMPTY: u32 = 5;
    pub const WAIT: u32 = 6;
    pub const RECORD: u32 = 7;
    pub const ALLOCATE: u32 = 10;
    pub const FREE: u32 = 11;
    pub const CONDITIONAL: u32 = 13;
}

pub fn type_of(work: &Work) -> u32 {
    match work {
        Work::Kernel(_) | Work::Routine(_) => node_type::KERNEL,
        Work::Copy(..) => node_type::COPY,
        Work::Fill(..) => node_type::FILL,
        Work::Host(..) => node_type::HOST,
        Work::Child(_) => node_type::CHILD,
        Work::Empty => node_type::EMPTY,
        Work::Wait(..) => node_type::WAIT,
        Work::Record(..) => node_type::RECORD,
        Work::Allocate(_) => node_type::ALLOCATE,
        Work::Free(_) => node_type::FREE,
        Work::Conditional(_) => node_type::CONDITIONAL,
    }
}

/// A type, and a union of the parameters of each. An API gives its own layouts for a kernel, a copy and a fill.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Tagged(Out<u32>);

impl Tagged {
    const UNION_WORDS: usize = 58;

    unsafe fn member<T: Copy>(self) -> Out<T> {
        self.0.skip(4).cast()
    }

    /// After its flags and its context.
    unsafe fn copy<T: Copy>(self) -> Out<T> {
        self.0.skip(8).cast()
    }

    pub unsafe fn work<K: NodeParameters, C: NodeParameters, F: NodeParameters>(self, call: Call) -> Result<Work> {
        let [_, reserved @ ..] = self.0.cast::<[u32; 4]>().given().get()?;
        ensure(reserved == [0; 3])?;
        match self.0.given().get()? {
            node_type::KERNEL => self.member::<K>().given().get()?.work(call),
            node_type::COPY => {
                ensure(self.member::<u32>().given().get()? == 0)?;
                self.copy::<C>().given().get()?.work(call)
            }
            node_type::FILL => self.member::<F>().given().get()?.work(call),
            node_type::HOST => self.member::<HostNode>().given().get()?.work(call),
            node_type::CHILD => self.member::<OwnedChild>().given().get()?.work(call),
            node_type::EMPTY => Ok(Work::Empty),
            node_type::WAIT => self.member::<WaitNode>().given().get()?.work(call),
            node_type::RECORD => self.member::<RecordNode>().given().get()?.work(call),
            node_type::ALLOCATE => self.member::<AllocateNode>().given().get()?.work(call),
            node_type::FREE => self.member::<FreeNode>().given().get()?.work(call),
            node_type::CONDITIONAL => self.member::<Branches>().given().get()?.work(call),
            other => Err(unsupported(format_args!("a graph node of type {other}"))),
        }
    }

    /// Fills in what a new node gives back: an address, or its bodies.
    pub unsafe fn answer(self, work: &Work) {
        AllocateNode::answer(self.member(), work);
        self.put::<Branches>(work);
    }

    unsafe fn put<T: NodeParameters>(self, work: &Work) {
        T::of(work).inspect(|parameters| self.member().set_if_wanted(*parameters));
    }

    pub unsafe fn describe<K: NodeParameters, C: NodeParameters, F: NodeParameters>(self, work: &Work) -> Result<()> {
        self.0.set_all([type_of(work)].into_iter().chain([0; 3 + Self::UNION_WORDS]))?;
        C::of(work).inspect(|copy| self.copy().set_if_wanted(*copy));
        let members = [
            Self::put::<K>,
            Self::put::<F>,
            Self::put::<HostNode>,
            Self::put::<OwnedChild>,
            Self::put::<WaitNode>,
            Self::put::<RecordNode>,
            Self::put::<AllocateNode>,
            Self::put::<FreeNode>,
            Self::put::<Branches>,
        ];
        members.iter().for_each(|put| put(self, work));
        Ok(())
    }
}
