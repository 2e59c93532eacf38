//! What passes between `softwarp debug` and a process, one line of JSON at a time. Each [`DebugEvent`] gets one [`DebugRequest`].

use serde::{Deserialize, Serialize};

use crate::expression::Expression;
use crate::{Finding, Location};

#[derive(Debug, Serialize, Deserialize)]
pub enum DebugEvent {
    /// A launch is about to start, or to go on for a moment. It gets [`DebugRequest::Proceed`].
    Ready {
        kernel: String,
    },
    /// The checker has found an error. It gets [`DebugRequest::Proceed`], which says whether to stop there.
    Found(Box<Finding>),
    /// From here until [`DebugRequest::Resume`], the launch answers questions.
    Stopped {
        reason: String,
        listing: Listing,
        view: View,
        /// What the function returned, after [`Goal::Finish`].
        result: Option<Box<Values>>,
    },
    Values(Result<Values, String>),
    /// With its bytes.
    Extent(Result<(Address, u64), String>),
    View(Option<View>),
    Register(Option<Register>),
    Bytes(Option<Vec<u8>>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum DebugRequest {
    Proceed {
        breakpoints: Vec<Breakpoint>,
        pause: bool,
    },
    Resume {
        breakpoints: Vec<Breakpoint>,
        goal: Goal,
    },
    /// Makes it the warp that steps, and whose registers and shared memory are meant.
    Select {
        block: Option<u64>,
        warp: u32,
    },
    /// The same for a frame of that warp, from the innermost.
    SelectFrame(usize),
    Fetch(String),
    /// With its text. It gets the values, or a register.
    Evaluate(String, Expression),
    /// It gets the extent of what an expression names or points to.
    Locate(Expression),
    Read {
        at: Address,
        bytes: u32,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Goal {
    #[default]
    Continue,
    Instructions(u32),
    Line,
    LineOverCalls,
    /// The return of the chosen frame.
    Finish,
    Barrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Address {
    Global(u64),
    Shared(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breakpoint {
    pub number: u32,
    pub trigger: Trigger,
    /// Blocks and threads are numbered with x first.
    pub block: Option<u64>,
    pub thread: Option<u32>,
    /// With its text. It has to hold in some lane.
    pub condition: Option<(String, Expression)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trigger {
    /// The start of a kernel whose name has this in it, or of a device function of this name.
    Kernel(String),
    /// A line of the file whose path has this suffix.
    Line(String, u32),
    /// By [`ListedInstruction::line`].
    Instruction(u32),
    Write(Address, u32),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub warp_size: u32,
    pub is_machine_code: bool,
    /// Why it has no variables, if so.
    pub lacks_variables: Option<String>,
    /// The device functions that a breakpoint can name.
    pub functions: Vec<String>,
    /// Each parameter's first eight bytes.
    pub arguments: Vec<u64>,
    pub instructions: Vec<ListedInstruction>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedInstruction {
    pub text: String,
    /// Its line in the PTX, or its address in machine code.
    pub line: u32,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    /// The warps of the blocks that have started and not ended.
    pub warps: Vec<Warp>,
    pub selected: usize,
    /// The selected warp's registers: those of its next instruction, and then those of earlier ones.
    pub registers: Vec<Register>,
    /// Of its first path, the innermost first.
    pub frames: Vec<StackFrame>,
    /// The chosen one, and its variables.
    pub frame: usize,
    pub locals: Vec<Values>,
    /// The lane that a breakpoint has named, or else the first active one.
    pub lane: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StackFrame {
    /// `None` for an inlined function whose name is not known.
    pub function: Option<String>,
    pub location: Option<Location>,
    pub instruction: u32,
}

/// Of a variable or an expression.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Values {
    pub name: String,
    /// `None` for a lane that is not active.
    pub lanes: Vec<Option<String>>,
    pub is_scalar: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Warp {
    pub block: u64,
    pub number: u32,
    /// The one that runs comes first. A warp that has exited has none.
    pub paths: Vec<Path>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Path {
    pub lanes: u64,
    /// The next instruction, as an index into the listing.
    pub instruction: u32,
    pub state: PathState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PathState {
    Running,
    /// Diverged, and waiting for another path to run.
    Waiting,
    /// Waiting for the other lanes of a warp-synchronous instruction, such as a shuffle.
    Meeting,
    AtBarrier(u32),
    /// AMD's EXEC leaves its lanes out.
    Masked,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Register {
    pub name: String,
    /// Each lane's value, as text and as bits.
    pub values: Vec<(String, u64)>,
}
