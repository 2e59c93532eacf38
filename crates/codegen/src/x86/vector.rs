//! The operations on vectors and masks. With AVX2, a mask is a vector with all ones in its lanes.

use iced_x86::Code::*;
use iced_x86::{Code, Instruction as Machine, Register, RoundingControl};
use softwarp_ir::{Relation, Rounding};

use super::{Assembler, Place, SCALARS, SCRATCH, encode, low_word, pointed, scalar};
use crate::allocate::{Instruction, Operand};
use crate::op::*;

/// One instruction, in AVX2 and in AVX-512.
type Codes = [Code; 2];

const LOAD: Codes = [VEX_Vmovdqu_ymm_ymmm256, EVEX_Vmovdqu32_zmm_k1z_zmmm512];
const STORE: Codes = [VEX_Vmovdqu_ymmm256_ymm, EVEX_Vmovdqu32_zmmm512_k1z_zmm];
const BROADCAST: Codes = [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32];
const PERMUTE: Codes = [VEX_Vpermd_ymm_ymm_ymmm256, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32];
const SCRATCH_MASK: Register = Register::K7;
/// The immediate of `vcmpps` for each [`Relation`].
const PREDICATES: [u32; 16] = [11, 17, 0, 18, 30, 12, 29, 7, 3, 25, 8, 26, 22, 4, 21, 15];

fn integer(op: IntegerOp) -> Codes {
    match op {
        IntegerOp::Add => [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32],
        IntegerOp::Sub => [VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32],
        IntegerOp::Mul => [VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32],
        IntegerOp::And => [VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32],
        IntegerOp::Or => [VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32],
        IntegerOp::Xor => [VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32],
        IntegerOp::AndNot => [VEX_Vpandn_ymm_ymm_ymmm256, EVEX_Vpandnd_zmm_k1z_zmm_zmmm512b32],
        IntegerOp::Min { signed: true } => [VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32],
        IntegerOp::Min { signed: false } => [VEX_Vpminud_ymm_ymm_ymmm256, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32],
        IntegerOp::Max { signed: true } => [VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32],
        IntegerOp::Max { signed: false } => [VEX_Vpmaxud_ymm_ymm_ymmm256, EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32],
        // These give the whole products of the even lanes.
        IntegerOp::MulHigh { signed: true } => [VEX_Vpmuldq_ymm_ymm_ymmm256, EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64],
        IntegerOp::MulHigh { signed: false } => [VEX_Vpmuludq_ymm_ymm_ymmm256, EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64],
    }
}

/// By each lane's amount, and by one number.
fn shift(shift: Shift) -> [Codes; 2] {
    match shift {
        Shift::Left => [
            [VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32],
            [VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8],
        ],
        Shift::Right => [
            [VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32],
            [VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8],
        ],
        Shift::RightSigned => [
            [VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32],
            [VEX_Vpsrad_ymm_ymm_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8],
        ],
    }
}

/// For singles and for doubles. `Fma` is the form that adds to its result.
fn float(op: FloatOp) -> [Codes; 2] {
    match op {
        FloatOp::Add => [
            [VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er],
        ],
        FloatOp::Sub => [
            [VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er],
        ],
        FloatOp::Mul => [
            [VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er],
        ],
        FloatOp::Div => [
            [VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er],
        ],
        FloatOp::Fma => [
            [VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
            [VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er],
        ],
        FloatOp::Sqrt => [
            [VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er],
            [VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er],
        ],
        FloatOp::Round => [
            [VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae],
            [VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae],
        ],
    }
}

/// The forms that multiply their result, by their last operand and by their middle one.
const FMA_132: [Codes; 2] = [
    [VEX_Vfmadd132ps_ymm_ymm_ymmm256, EVEX_Vfmadd132ps_zmm_k1z_zmm_zmmm512b32_er],
    [VEX_Vfmadd132pd_ymm_ymm_ymmm256, EVEX_Vfmadd132pd_zmm_k1z_zmm_zmmm512b64_er],
];
const FMA_213: [Codes; 2] = [
    [VEX_Vfmadd213ps_ymm_ymm_ymmm256, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er],
    [VEX_Vfmadd213pd_ymm_ymm_ymmm256, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er],
];

fn mask_register(number: u8) -> Register {
    Register::K1 + u32::from(number)
}

/// The same register, at the size of `first`.
fn resized(register: Register, first: Register) -> Register {
    let own = [Register::ZMM0, Register::YMM0, Register::XMM0].into_iter().find(|own| register >= *own);
    first + (register as u32 - own.expect("it is a vector register") as u32)
}

fn xmm(register: Register) -> Register {
    resized(register, Register::XMM0)
}

impl Assembler {
    fn code(&self, codes: Codes) -> Code {
        codes[usize::from(self.wide)]
    }

    fn vector(&self, number: u8) -> Register {
        (if self.wide { Register::ZMM0 } else { Register::YMM0 }) + u32::from(number)
    }

    fn scratch(&self) -> [Register; 2] {
        (if self.wide { [30, 31] } else { [14, 15] }).map(|number| self.vector(number))
    }

    /// A register's lower half.
    fn half(&self, register: Register) -> Register {
        resized(register, if self.wide { Register::YMM0 } else { Register::XMM0 })
    }

    fn place(&self, operand: Operand) -> Place {
        match operand {
            Operand::Memory(home) => self.address(home).into(),
            _ => self.vector(operand.register()).into(),
        }
    }

    fn splat(&mut self, word: u32) -> Place {
        let home = self.pool.splat(word);
        self.address(home).into()
    }

    fn unary(&mut self, codes: Codes, dest: Register, source: impl std::convert::Into<Place>) {
        encode!(self, with2 self.code(codes), dest,; @ source.into());
    }

    fn binary(&mut self, codes: Codes, dest: Register, a: Register, b: impl std::convert::Into<Place>) {
        encode!(self, with3 self.code(codes), dest, a,; @ b.into());
    }

    fn copy_vector(&mut self, dest: Register, source: impl std::convert::Into<Place>) {
        match source.into() {
            Place::Register(source) if source == dest => {}
            source => self.unary(LOAD, dest, source),
        }
    }

    /// Encodes an instruction of AVX-512 that acts only in a mask's lanes.
    fn masked(&mut self, mask: Register, machine: Result<Machine, iced_x86::IcedError>) {
        self.push(machine.map(|mut machine| {
            machine.set_op_mask(mask);
            machine
        }));
    }

    pub(super) fn vector_instruction(&mut self, inst: &Instruction) {
        if self.wide && self.mask_instruction(inst) {
            return;
        }
        let (dest, [scratch, _], first) = (self.vector(inst.dest), self.scratch(), self.vector(0));
        let source = |at: usize| first + u32::from(inst.sources[at].register());
        let place = |this: &Self, at: usize| this.place(inst.sources[at]);
        let scalar_dest = || low_word(SCALARS[usize::from(inst.dest)]);
        match inst.op {
            Op::Read(home) => self.copy_vector(dest, self.address(home)),
            Op::Write(home) => encode!(self, with2 self.code(STORE), self.address(home), source(0)),
            Op::Copy | Op::Ones => self.copy_vector(dest, place(self, 0)),
            Op::Integer(op @ IntegerOp::MulHigh { .. }) => self.multiply_high(integer(op), dest, source(0), source(1)),
            Op::Integer(op) => self.binary(integer(op), dest, source(0), place(self, 1)),
            Op::Shift(kind) => self.binary(shift(kind)[0], dest, source(0), place(self, 1)),
            Op::ShiftBy(kind, by) => encode!(self, with3 self.code(shift(kind)[1]), dest, source(0), u32::from(by)),
            Op::Float(op, precision, rounding) => self.float(op, (precision, rounding), dest, &inst.sources),
            Op::Convert(conversion) => self.convert(conversion, dest, [source(0), source(inst.sources.len() - 1)]),
            Op::Shuffle(indices) => self.shuffle(indices, dest, source(0), source(1)),
            Op::Splat if self.wide => {
                self.unary([EVEX_Vpbroadcastd_zmm_k1z_r32; 2], dest, low_word(scalar(inst.sources[0])))
            }
            Op::Splat => {
                encode!(self, with2 VEX_Vmovd_xmm_rm32, xmm(dest), low_word(scalar(inst.sources[0])));
                self.unary(BROADCAST, dest, xmm(dest));
            }
            Op::FirstLane => match place(self, 0) {
                Place::Memory(home) => encode!(self, with2 Mov_r32_rm32, scalar_dest(), home),
                Place::Register(a) => self.unary([VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm], scalar_dest(), xmm(a)),
            },
            Op::Load(load, offset) => {
                let codes = match load {
                    Load::Elements(1) => [VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128],
                    Load::Elements(2) => [VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256],
                    Load::Elements(_) => LOAD,
                    Load::Splat | Load::Scalar(_) => BROADCAST,
                };
                self.unary(codes, dest, pointed(inst, offset));
            }
            Op::Store(Store::Bits, offset) => {
                let memory = pointed(inst, offset);
                self.binary(integer(IntegerOp::Xor), scratch, source(1), memory);
                self.binary(integer(IntegerOp::And), scratch, scratch, source(2));
                self.binary(integer(IntegerOp::Xor), scratch, scratch, memory);
                encode!(self, with2 self.code(STORE), memory, scratch);
            }

            // The rest is AVX2's.
            Op::Store(Store::Elements(bytes), offset) => match (bytes, pointed(inst, offset), inst.sources.len()) {
                (4, memory, 2) => encode!(self, with2 VEX_Vmovdqu_ymmm256_ymm, memory, source(1)),
                (4, memory, 3) => encode!(self, with3 VEX_Vpmaskmovd_m256_ymm_ymm, memory, source(2), source(1)),
                (_, memory, 2) => {
                    let packed = self.pack(source(1), bytes);
                    let code = if bytes == 2 { VEX_Vmovdqu_xmmm128_xmm } else { VEX_Vmovq_xmmm64_xmm };
                    encode!(self, with2 code, memory, packed);
                }
                _ => unreachable!("the target does not mask these"),
            },
            Op::Flag(flag) => {
                let ones = self.splat(u32::from(flag).wrapping_neg());
                self.copy_vector(dest, ones);
            }
            Op::ReadBits(home) => {
                let bits = self.pool.lane_bits();
                encode!(self, with2 VEX_Vpbroadcastb_ymm_xmmm8, dest, self.address(home));
                self.binary(integer(IntegerOp::And), dest, dest, self.address(bits));
                encode!(self, with3 VEX_Vpcmpeqd_ymm_ymm_ymmm256, dest, dest, self.address(bits));
            }
            Op::WriteBits(home) => {
                encode!(self, with2 VEX_Vmovmskps_r32_ymm, low_word(SCRATCH), source(0));
                encode!(self, with2 Mov_rm8_r8, self.address(home), Register::AL);
            }
            Op::Bits => encode!(self, with2 VEX_Vmovmskps_r32_ymm, scalar_dest(), source(0)),
            Op::Compare(relation, Lanes::Singles) | Op::CompareDoubles(relation) => {
                let is_single = inst.class == Class::Mask;
                let code = if is_single { VEX_Vcmpps_ymm_ymm_ymmm256_imm8 } else { VEX_Vcmppd_ymm_ymm_ymmm256_imm8 };
                encode!(self, with4 code, dest, source(0),; @ place(self, 1), PREDICATES[usize::from(relation.0)]);
            }
            Op::Compare(relation, lanes) => self.compare_integers(relation, lanes, dest, source(0), place(self, 1)),
            Op::Logic(Logic::Not) => self.invert(dest, source(0)),
            Op::Logic(Logic::And) => self.binary(integer(IntegerOp::And), dest, source(0), source(1)),
            Op::Logic(Logic::Or) => self.binary(integer(IntegerOp::Or), dest, source(0), source(1)),
            Op::Logic(Logic::Xor) => self.binary(integer(IntegerOp::Xor), dest, source(0), source(1)),
            Op::Logic(Logic::AndNot) => self.binary(integer(IntegerOp::AndNot), dest, source(0), source(1)),
            Op::Select => {
                encode!(self, with4 VEX_Vblendvps_ymm_ymm_ymmm256_ymm, dest, source(2),; @ place(self, 1), source(0))
            }
            Op::Exit(Condition::AnyLane) => {
                encode!(self, with2 VEX_Vtestps_ymm_ymmm256, source(0), source(0));
                self.exit(Jne_rel32_64);
            }
            Op::Number(_)
            | Op::StripOffset
            | Op::Scalar(_)
            | Op::Lane
            | Op::Pair(_)
            | Op::Store(Store::Scalar(_), _)
            | Op::Prefetch(_)
            | Op::Exit(_) => unreachable!("it is on scalars alone"),
        }
    }

    /// AVX-512's operations with mask registers. Says whether it is one of these.
    fn mask_instruction(&mut self, inst: &Instruction) -> bool {
        let (dest, mask) = (|| mask_register(inst.dest), |at: usize| mask_register(inst.sources[at].register()));
        let (vector_dest, source) =
            (self.vector(inst.dest), |at: usize| Register::ZMM0 + u32::from(inst.sources[at].register()));
        match (inst.op, inst.class) {
            (Op::Read(home) | Op::ReadBits(home), Class::Mask) => {
                encode!(self, with2 VEX_Kmovw_kr_km16, dest(), self.address(home))
            }
            (Op::Write(home) | Op::WriteBits(home), Class::Mask) => {
                encode!(self, with2 VEX_Kmovw_m16_kr, self.address(home), mask(0))
            }
            (Op::Flag(flag), _) => {
                let code = if flag { VEX_Kxnorw_kr_kr_kr } else { VEX_Kxorw_kr_kr_kr };
                encode!(self, with3 code, dest(), Register::K0, Register::K0);
            }
            (Op::Compare(relation, lanes), _) => {
                // `vpcmpd` numbers the relations EQ, LT, LE, false, NE, GE and GT.
                let of_integers = [3, 1, 0, 2, 6, 4, 5, 7][usize::from(relation.0 & Relation::ORDERED.0)];
                let (code, predicate) = match lanes {
                    Lanes::Signed => (EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8, of_integers),
                    Lanes::Unsigned => (EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8, of_integers),
                    Lanes::Singles => (EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae, PREDICATES[usize::from(relation.0)]),
                };
                encode!(self, with4 code, dest(), source(0),; @ self.place(inst.sources[1]), predicate);
            }
            (Op::CompareDoubles(relation), _) => {
                let (code, predicate) =
                    (EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae, PREDICATES[usize::from(relation.0)]);
                encode!(self, with4 code, SCRATCH_MASK, source(0),; @ self.place(inst.sources[1]), predicate);
                encode!(self, with2 EVEX_Vpmovm2q_zmm_kr, vector_dest, SCRATCH_MASK);
            }
            (Op::Logic(Logic::Not), _) => encode!(self, with2 VEX_Knotw_kr_kr, dest(), mask(0)),
            (Op::Logic(Logic::And), _) => encode!(self, with3 VEX_Kandw_kr_kr_kr, dest(), mask(0), mask(1)),
            (Op::Logic(Logic::Or), _) => encode!(self, with3 VEX_Korw_kr_kr_kr, dest(), mask(0), mask(1)),
            (Op::Logic(Logic::Xor), _) => encode!(self, with3 VEX_Kxorw_kr_kr_kr, dest(), mask(0), mask(1)),
            (Op::Logic(Logic::AndNot), _) => encode!(self, with3 VEX_Kandnw_kr_kr_kr, dest(), mask(0), mask(1)),
            (Op::Select, _) => self.blend(mask(0), vector_dest, self.place(inst.sources[1]), source(2)),
            (Op::Ones, _) => encode!(self, with2 EVEX_Vpmovm2d_zmm_kr, vector_dest, mask(0)),
            (Op::Bits, _) => encode!(self, with2 VEX_Kmovw_r32_kr, low_word(SCALARS[usize::from(inst.dest)]), mask(0)),
            (Op::Store(Store::Elements(bytes), offset), _) => {
                let code = match bytes {
                    1 => EVEX_Vpmovdb_xmmm128_k1z_zmm,
                    2 => EVEX_Vpmovdw_ymmm256_k1z_zmm,
                    _ => EVEX_Vmovdqu32_zmmm512_k1z_zmm,
                };
                let lanes = if inst.sources.len() == 3 { mask(2) } else { Register::None };
                self.masked(lanes, Machine::with2(code, pointed(inst, offset), source(1)));
            }
            (Op::Exit(Condition::AnyLane), _) => {
                encode!(self, with2 VEX_Kortestw_kr_kr, mask(0), mask(0));
                self.exit(Jne_rel32_64);
            }
            _ => return false,
        }
        true
    }

    fn blend(&mut self, mask: Register, dest: Register, set: Place, clear: Register) {
        let machine = match set {
            Place::Register(set) => Machine::with3(EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32, dest, clear, set),
            Place::Memory(set) => Machine::with3(EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32, dest, clear, set),
        };
        self.masked(mask, machine);
    }

    /// `set` in the lanes whose bits are set, else `clear`.
    fn blend_lanes(&mut self, lanes: u32, dest: Register, set: Register, clear: Register) {
        if self.wide {
            let lanes = self.splat(lanes);
            encode!(self, with2 VEX_Kmovw_kr_km16, SCRATCH_MASK,; @ lanes);
            self.blend(SCRATCH_MASK, dest, set.into(), clear);
        } else {
            encode!(self, with4 VEX_Vpblendd_ymm_ymm_ymmm256_imm8, dest, clear, set, lanes & 0xff);
        }
    }

    fn invert(&mut self, dest: Register, source: Register) {
        let ones = self.splat(u32::MAX);
        self.binary(integer(IntegerOp::Xor), dest, source, ones);
    }

    fn compare_integers(&mut self, relation: Relation, lanes: Lanes, dest: Register, a: Register, b: Place) {
        const EQUAL: Codes = [VEX_Vpcmpeqd_ymm_ymm_ymmm256; 2];
        let (relation, [scratch, _]) = (Relation(relation.0 & Relation::ORDERED.0), self.scratch());
        let (is_strict, signed) = (matches!(relation, Relation::LT | Relation::GT), lanes == Lanes::Signed);
        let by_greater = matches!(relation, Relation::GT | Relation::LE);
        let inverts = if matches!(relation, Relation::EQ | Relation::NE) {
            self.binary(EQUAL, dest, a, b);
            relation == Relation::NE
        } else if signed && by_greater {
            self.binary([VEX_Vpcmpgtd_ymm_ymm_ymmm256; 2], dest, a, b);
            !is_strict
        } else {
            let extreme = if by_greater { IntegerOp::Min { signed } } else { IntegerOp::Max { signed } };
            self.binary(integer(extreme), scratch, a, b);
            self.binary(EQUAL, dest, scratch, a);
            is_strict
        };
        if inverts {
            self.invert(dest, dest);
        }
    }

    fn multiply_high(&mut self, multiply: Codes, dest: Register, a: Register, b: Register) {
        let ([odd, even], down) =
            (self.scratch(), self.code([VEX_Vpsrlq_ymm_ymm_imm8, EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8]));
        encode!(self, with3 down, odd, a, 32);
        encode!(self, with3 down, even, b, 32);
        self.binary(multiply, odd, odd, even);
        self.binary(multiply, even, a, b);
        encode!(self, with3 down, even, even, 32);
        self.blend_lanes(0xaaaa, dest, odd, even);
    }

    fn float(
        &mut self,
        op: FloatOp,
        (precision, rounding): (Precision, Rounding),
        dest: Register,
        sources: &[Operand],
    ) {
        let places: smallvec::SmallVec<[Place; 3]> = sources.iter().map(|source| self.place(*source)).collect();
        let (control, immediate) = match rounding {
            Rounding::NearestEven => (RoundingControl::None, 8),
            Rounding::Down => (RoundingControl::RoundDown, 9),
            Rounding::Up => (RoundingControl::RoundUp, 10),
            Rounding::Zero => (RoundingControl::RoundTowardZero, 11),
            Rounding::NearestAway => unreachable!("no target has it"),
        };
        let is_dest = |place: Place| matches!(place, Place::Register(register) if register == dest);
        let (codes, middle, last) = match (op, &places[..]) {
            (FloatOp::Round, &[a]) => {
                return encode!(self, with3 self.code(float(op)[precision as usize]), dest,; @ a, immediate);
            }
            (_, &[a]) => (float(op), None, a),
            (_, &[Place::Register(a), b]) => (float(op), Some(a), b),
            (_, &[Place::Register(a), b, c]) if is_dest(c) => (float(op), Some(a), b),
            (_, &[Place::Register(a), b, c]) if is_dest(b) => (FMA_213, Some(a), c),
            (_, &[a, b, Place::Register(c)]) if is_dest(a) => (FMA_132, Some(c), b),
            (_, &[a, Place::Register(b), c]) if is_dest(a) => (FMA_213, Some(b), c),
            (_, &[Place::Register(a), b, c]) => {
                self.copy_vector(dest, c);
                (float(op), Some(a), b)
            }
            _ => unreachable!("at most one source is in memory, and not the first of several"),
        };
        let code = self.code(codes[precision as usize]);
        let machine = match (middle, last) {
            (None, Place::Register(last)) => Machine::with2(code, dest, last),
            (None, Place::Memory(last)) => Machine::with2(code, dest, last),
            (Some(middle), Place::Register(last)) => Machine::with3(code, dest, middle, last),
            (Some(middle), Place::Memory(last)) => Machine::with3(code, dest, middle, last),
        };
        self.push(machine.map(|mut machine| {
            machine.set_rounding_control(control);
            machine
        }));
    }

    /// Gives a scratch register that starts with the low 1 or 2 bytes of each lane.
    fn pack(&mut self, source: Register, bytes: u8) -> Register {
        let [packed, upper] = self.scratch().map(|scratch| self.half(scratch));
        if self.wide {
            encode!(self, with2 EVEX_Vpmovdw_ymmm256_k1z_zmm, packed, source);
            return packed;
        }
        let (whole, field) = (self.scratch()[0], self.splat((1 << (8 * bytes)) - 1));
        self.binary(integer(IntegerOp::And), whole, source, field);
        encode!(self, with3 VEX_Vextracti128_xmmm128_ymm_imm8, upper, whole, 1);
        encode!(self, with3 VEX_Vpackusdw_xmm_xmm_xmmm128, packed, packed, upper);
        if bytes == 1 {
            encode!(self, with3 VEX_Vpackuswb_xmm_xmm_xmmm128, packed, packed, packed);
        }
        packed
    }

    fn convert(&mut self, conversion: Convert, dest: Register, [a, b]: [Register; 2]) {
        let [scratch, other] = self.scratch().map(|scratch| self.half(scratch));
        let (codes, source) = match conversion {
            Convert::IntToSingle => ([VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er], a),
            Convert::SingleToInt => ([VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae], a),
            Convert::HalfToSingle => ([VEX_Vcvtph2ps_ymm_xmmm128, EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae], self.pack(a, 2)),
            Convert::SingleToHalf => {
                let code = self.code([VEX_Vcvtps2ph_xmmm128_ymm_imm8, EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae]);
                encode!(self, with3 code, scratch, a, 0);
                ([VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256], scratch)
            }
            Convert::SingleToDouble { upper } | Convert::IntToDouble { upper } => {
                if upper {
                    let code = self.code([VEX_Vextracti128_xmmm128_ymm_imm8, EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8]);
                    encode!(self, with3 code, scratch, a, 1);
                }
                let codes = match conversion {
                    Convert::IntToDouble { .. } => [VEX_Vcvtdq2pd_ymm_xmmm128, EVEX_Vcvtdq2pd_zmm_k1z_ymmm256b32_er],
                    _ => [VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae],
                };
                (codes, if upper { scratch } else { self.half(a) })
            }
            Convert::DoublesToSingle => {
                const NARROW: Codes = [VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er];
                self.unary(NARROW, scratch, a);
                self.unary(NARROW, other, b);
                let code =
                    self.code([VEX_Vinserti128_ymm_ymm_xmmm128_imm8, EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8]);
                return encode!(self, with4 code, dest, self.scratch()[0], other, 1);
            }
        };
        self.unary(codes, dest, source);
    }

    fn shuffle(&mut self, home: Home, dest: Register, a: Register, b: Register) {
        let (width, all, [first, second]) = (if self.wide { 16 } else { 8 }, self.pool.get(home), self.scratch());
        let indices = || all[..width as usize].iter().copied().zip(0..);
        if indices().all(|(index, _)| index == 0) {
            return self.unary(BROADCAST, dest, xmm(a));
        }
        let from_b = indices().fold(0, |lanes, (index, lane)| lanes | (index / width) << lane);
        let stays = |side: u32| indices().all(|(index, lane)| index / width != side || index % width == lane);
        if stays(0) && stays(1) {
            return self.blend_lanes(from_b, dest, b, a);
        }
        let indices = if from_b != 0 && self.wide && dest != a && dest != b { dest } else { first };
        self.copy_vector(indices, self.address(home));
        if from_b == 0 {
            self.binary(PERMUTE, dest, indices, a);
        } else if self.wide {
            self.binary([EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32; 2], indices, a, b);
            self.copy_vector(dest, indices);
        } else {
            let [a, b] = [(0, a, second), (1, b, first)].map(|(side, source, moved)| {
                if stays(side) {
                    return source;
                }
                self.binary(PERMUTE, moved, indices, source);
                moved
            });
            self.blend_lanes(from_b, dest, b, a);
        }
    }
}
