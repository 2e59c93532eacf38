//! What a timing model needs to know of an instruction that was written in a GPU's own machine code.

use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Native {
    /// From the start of its code object.
    pub address: u64,
    pub bytes: u8,
    pub work: NativeClass,
    /// The machine's registers, the implied ones included. EXEC is among what vector instructions read.
    pub reads: SmallVec<[NativeReg; 8]>,
    pub writes: SmallVec<[NativeReg; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NativeReg {
    /// CDNA's accumulation registers follow the 256 others.
    Vector(u16),
    /// By its code in an instruction, below 128.
    Scalar(u8),
    /// SCC.
    Condition,
}

impl NativeReg {
    /// The low words of these.
    pub const VCC: Self = Self::Scalar(106);
    pub const EXEC: Self = Self::Scalar(126);
    pub const M0: Self = Self::Scalar(124);
}

/// The unit that takes an instruction. Those of memory make one or more accesses in the IR, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeClass {
    Scalar,
    /// A load through the scalar cache. It counts in `lgkmcnt`, and may return out of order.
    ScalarMemory,
    /// `s_memtime`, which counts in `lgkmcnt` too and accesses nothing.
    Clock,
    Vector(Rate),
    /// It keeps the matrix core as long as so many multiply-adds of halves would. On RDNA that is the vector unit.
    Matrix(u16),
    /// It counts in `lgkmcnt`.
    Lds,
    /// `ds_bpermute` and the like, which go through the LDS unit and access nothing.
    LdsPermute,
    /// It counts in `vmcnt`, or on RDNA in `vscnt` if it returns nothing. A `flat` one counts in `lgkmcnt` as well.
    VectorMemory {
        flat: bool,
        returns: bool,
    },
    /// Empties a cache.
    Invalidate(NativeCache),
    /// A jump, call or return, or `s_endpgm`.
    Branch,
    Wait(Outstanding),
    Barrier,
    /// `s_nop`, with its wait states.
    Idle(u32),
    /// With its cycles.
    Sleep(u32),
    /// `s_sendmsg`, which has the host serve `printf` and the like.
    Message,
    /// A hint or a change of mode, which takes only an issue slot.
    Hint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    Full,
    /// Shifts and comparisons of 64-bit integers.
    Half,
    /// Multiplications of whole words.
    Quarter,
    Transcendental,
    Double,
    DoubleTranscendental,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeCache {
    Scalar,
    /// The compute unit's own: GCN's L1, or RDNA's L0.
    Vector,
    /// RDNA's L1.
    ShaderArray,
}

/// The most operations that a wait leaves unfinished. `None` does not wait for that counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outstanding {
    /// `vmcnt`.
    pub vector_memory: Option<u8>,
    /// `vscnt`.
    pub vector_stores: Option<u8>,
    /// `lgkmcnt`.
    pub lds_and_scalar: Option<u8>,
}
