//! What an instruction has besides its opcode and data: modifiers, or an address.

use smallvec::SmallVec;

use super::Operand;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fields {
    Scalar,
    Vector(VectorModifiers),
    ScalarMemory(ScalarAccess),
    Lds(LdsAccess),
    Flat(FlatAccess),
    Buffer(BufferAccess),
    Image(ImageAccess),
    Matrix(MatrixModifiers),
}

/// An MFMA's controls. A WMMA has only `clamp`, and its other modifiers are in its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MatrixModifiers {
    /// `cbsz`: A's lanes are cut into two to this power of parts, and one stands for all.
    pub parts_power: u8,
    /// `abid`: that part. For a sparse A, the set of indices.
    pub part: u8,
    /// `blgp`: how B's lanes are rearranged. For doubles on CDNA 3, which of A, B and C are negated.
    pub pattern: u8,
    pub clamp: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VectorModifiers {
    /// A float result to [0, 1], an integer one to its type's range. A comparison signals on any NaN.
    pub clamp: bool,
    /// A float result is multiplied by two to this power, before `clamp`.
    pub scale: i8,
    /// What becomes of the result's register outside its `part`.
    pub rest: Rest,
    pub extension: Extension,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rest {
    #[default]
    Zero,
    /// The sign above the part, and zeros below it.
    SignExtend,
    Keep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extension {
    #[default]
    None,
    /// Its selections are in the operands.
    Sdwa,
    /// The first source comes from another lane.
    Dpp(Dpp),
    /// The same, by a choice among each eight lanes.
    Dpp8 { lanes: [u8; 8], fetch_inactive: bool },
    /// The controls of `v_permlane16_b32` and `v_permlanex16_b32`, which mean what they do in [`Dpp`].
    Permute { fetch_inactive: bool, zero_if_missing: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    pub pattern: DppPattern,
    /// The rows of 16 lanes that are written.
    pub row_mask: u8,
    /// The banks of four lanes in each row that are written.
    pub bank_mask: u8,
    /// `bound_ctrl`: a lane with no source reads zero. Otherwise it is not written.
    pub zero_if_missing: bool,
    /// An inactive lane counts as a source.
    pub fetch_inactive: bool,
}

/// Data moves to lower lanes by a shift to the left, and to higher ones by a shift to the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DppPattern {
    Quad([u8; 4]),
    RowShiftLeft(u8),
    RowShiftRight(u8),
    RowRotateRight(u8),
    RowMirror,
    HalfRowMirror,
    /// GCN only, from here to `Broadcast31`. The wave moves by one lane.
    WaveShiftLeft,
    WaveRotateLeft,
    WaveShiftRight,
    WaveRotateRight,
    /// The last lane of each row, to the next row.
    Broadcast15,
    /// Lane 31, to the upper two rows.
    Broadcast31,
    /// On RDNA and CDNA: every lane reads this lane of its row.
    RowShare(u8),
    RowXor(u8),
}

/// An atomic with `glc` returns the old value, and so has a result. CDNA 3 calls `glc` `sc0`, and `slc` `nt`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheBits {
    pub glc: bool,
    pub slc: bool,
    pub dlc: bool,
    /// On CDNA. The third generation calls it `sc1`.
    pub scc: bool,
}

/// The address is the sum of all three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalarAccess {
    /// An address (two words) or a buffer's descriptor (four). Clocks and cache controls have none.
    pub base: Option<Operand>,
    pub register_offset: Option<Operand>,
    pub offset: Option<i32>,
    pub cache: CacheBits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LdsAccess {
    pub address: Option<Operand>,
    pub offset: LdsOffset,
    /// The global data share, in place of the work-group's.
    pub gds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LdsOffset {
    Bytes(u16),
    /// For the two elements of a pair, in bytes.
    Pair([u32; 2]),
    Swizzle(Swizzle),
}

/// The lane that each lane reads in `ds_swizzle_b32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Swizzle {
    Quad([u8; 4]),
    /// `(lane & and | or) ^ xor`, within each 32 lanes.
    Masks {
        and: u8,
        or: u8,
        xor: u8,
    },
    /// The rotating and FFT modes, as their 16 bits.
    Other(u16),
}

/// The address is the sum of all three, and the encoding names the space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlatAccess {
    /// Two words for a whole address; one for an unsigned offset from `scalar`, or into scratch.
    pub vector: Option<Operand>,
    pub scalar: Option<Operand>,
    pub offset: i32,
    pub cache: CacheBits,
    /// A load goes to LDS at M0, and has no result.
    pub lds: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BufferAccess {
    /// The buffer's descriptor. Cache controls have none, and no `scalar_offset`.
    pub resource: Option<Operand>,
    pub index: Option<Operand>,
    pub vector_offset: Option<Operand>,
    pub scalar_offset: Option<Operand>,
    pub offset: u16,
    pub cache: CacheBits,
    /// The data goes to or from LDS at M0, in place of registers.
    pub lds: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageAccess {
    pub resource: Operand,
    pub sampler: Option<Operand>,
    /// The VGPRs of the address. GCN encodes only the first: how many follow depends on the image's descriptor,
    /// and these are the fewest that the opcode can take.
    pub address: SmallVec<[u16; 16]>,
    /// The components that are read or written.
    pub components: u8,
    /// RDNA only.
    pub shape: Option<ImageShape>,
    /// GCN only: the address has an array's layer.
    pub array: bool,
    pub unnormalized: bool,
    /// `a16`: two coordinates to a word.
    pub half_address: bool,
    /// `d16`: two components to a word.
    pub half_data: bool,
    /// `r128`, RDNA only: the descriptor has only four words.
    pub short_resource: bool,
    /// `tfe`. With this or the next, a word of status follows the data.
    pub report_failure: bool,
    /// `lwe`.
    pub report_lod_clamp: bool,
    pub cache: CacheBits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageShape {
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Multisample,
    D2MultisampleArray,
}
