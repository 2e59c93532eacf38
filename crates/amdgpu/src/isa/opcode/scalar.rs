//! The scalar unit's arithmetic, and the control of a wave.

use softwarp_ir::Relation;

use super::{Half, Logic, Relative};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarOp {
    // These leave SCC as it is.
    Move,
    /// Moves if SCC is set.
    MoveIf,
    MoveRelative(Relative),
    /// `a` if SCC is set, else `b`.
    Select,
    Mul,
    MulHigh,
    SignExtend,
    /// `a` ones, shifted left by `b`.
    BitMask,
    Reverse,
    /// The position of the lowest such bit, or -1.
    FindLowest {
        bit: bool,
    },
    /// The count of leading zeros, or of copies of the sign for a signed source; -1 if that is all there is.
    CountLeading,
    /// Changes bit `a` of the result, and keeps the others.
    SetBit {
        to: bool,
    },
    /// Each bit twice.
    Replicate,
    /// A half of `a` below a half of `b`.
    Pack(Half, Half),

    // These set SCC to the unsigned carry or borrow, or the signed overflow.
    Add,
    Sub,
    /// With SCC as the carry in.
    AddCarry,
    SubBorrow,
    /// `(a << n) + b`.
    ShiftAdd(u8),

    // These set SCC to whether the result is not zero.
    Logic(Logic),
    Not,
    Shl,
    Shr,
    /// `b` has the position in its low half, and the length in its high half.
    Extract,
    Abs,
    AbsDifference,
    Count {
        bit: bool,
    },
    /// Sets each group of four bits that has any set.
    WholeQuads,
    /// One bit for each group of four.
    QuadMask,

    // These set SCC to whether `a` is the lesser or the greater, or to the outcome.
    Min,
    Max,
    Compare(Relation),
    TestBit {
        is: bool,
    },

    /// EXEC becomes `a` combined with EXEC, and SCC whether that is not zero. The result is the old EXEC.
    SaveExec(Logic),
    /// The same, but the result is the new EXEC.
    WriteExec(Logic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ControlOp {
    Nop,
    End,
    EndSaved,
    EndOrdered,
    /// Padding after the code, which must not run.
    CodeEnd,
    Trap,
    Barrier,
    Branch(Condition),
    /// Gives the address of the next instruction.
    GetPc,
    /// `s_setpc_b64`.
    Jump,
    /// `s_call_b64` and `s_swappc_b64`: jumps to `a`, and gives the address of the next instruction.
    Call,
    ReturnFromTrap,
    RestoreFromTrap,
    Fork,
    Join,
    SubvectorLoopBegin,
    SubvectorLoopEnd,
    Wait,
    /// Waits for one counter to fall to `a + b`.
    WaitFor(Counter),
    WaitForDependences,
    WaitIdle,
    WaitForEvent,
    /// Tells the scheduler which earlier results the next instructions need.
    Delay,
    Sleep,
    Wake,
    GetField,
    SetField,
    SetRounding,
    SetSubnormals,
    SetPriority,
    SetHalt,
    SetKill,
    SetVectorSkip,
    /// From here on, `a` is added to the numbers of the VGPR operands that the bits of `b` choose.
    IndexingOn,
    IndexingOff,
    SetIndex,
    SetIndexingMode,
    SendMessage,
    SendMessageAndHalt,
    /// Sends a message that has an answer.
    Ask,
    InvalidateInstructions,
    Prefetch,
    Clause,
    Version,
    RaisePerformanceLevel,
    LowerPerformanceLevel,
    Trace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Always,
    SccClear,
    SccSet,
    VccZero,
    VccNotZero,
    ExecZero,
    ExecNotZero,
    DebugSystem,
    DebugUser,
    DebugEither,
    DebugBoth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counter {
    VectorLoads,
    VectorStores,
    Exports,
    LdsAndScalar,
}
