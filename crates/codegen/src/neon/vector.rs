//! The operations on vectors and masks. Each is a pair of registers, and a mask has all ones in its lanes.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use softwarp_ir::{Relation, Rounding};

use super::{Assembler, FIRST_SCALAR, SCRATCH, address, emit, scalar};
use crate::allocate::Instruction;
use crate::op::*;

/// The first registers of the two pairs that are scratch.
const SPARE: u8 = 28;
const OTHER: u8 = 30;

/// One instruction for each half of some pairs, with lanes of a given arrangement.
macro_rules! halves {
    ($self:ident, $name:ident $lanes:ident, $($pair:expr),+ $(; $immediate:expr)?) => {
        for half in 0..2 {
            emit!($self ; $name $(V($pair + half).$lanes),+ $(, $immediate)?);
        }
    };
}

/// The same, on singles or on doubles.
macro_rules! floats {
    ($self:ident, $name:ident $precision:expr, $($pair:expr),+) => {
        match $precision {
            Precision::Single => halves!($self, $name S4, $($pair),+),
            Precision::Double => halves!($self, $name D2, $($pair),+),
        }
    };
}

impl Assembler {
    pub(super) fn vector_instruction(&mut self, inst: &Instruction) {
        let (dest, source, exit) = (2 * inst.dest, |at: usize| 2 * inst.sources[at].register(), self.exit);
        let pointed = |offset: i32| (scalar(inst.sources[0]), offset);
        match inst.op {
            Op::Read(home) => self.load(dest, address(home)),
            Op::Write(home) => self.store(source(0), address(home)),
            Op::Copy | Op::Ones => self.copy(dest, source(0)),
            Op::Flag(flag) => self.splat(dest, u32::from(flag).wrapping_neg()),
            Op::ReadBits(home) => {
                let (bits, pointer) = (self.lane_bits(), self.pointer(address(home)));
                emit!(self ; ld1r {V(OTHER).B16 * 1}, [XSP(pointer)]);
                (0..2).for_each(|half| emit!(self ; cmtst V(dest + half).S4, V(OTHER).S4, V(bits + half).S4));
            }
            Op::WriteBits(home) => {
                self.bits(SCRATCH, source(0));
                self.store_scalar(SCRATCH, address(home), 1);
            }
            Op::Bits => self.bits(FIRST_SCALAR + inst.dest, source(0)),
            Op::Integer(op) => self.integer(op, dest, source(0), source(1)),
            Op::Shift(shift) => {
                self.splat(SPARE, 32);
                halves!(self, umin S4, SPARE, SPARE, source(1));
                if shift != Shift::Left {
                    halves!(self, neg S4, SPARE, SPARE);
                }
                match shift {
                    Shift::Left | Shift::Right => halves!(self, ushl S4, dest, source(0), SPARE),
                    Shift::RightSigned => halves!(self, sshl S4, dest, source(0), SPARE),
                }
            }
            Op::ShiftBy(Shift::Left, by) => halves!(self, shl S4, dest, source(0); u32::from(by)),
            Op::ShiftBy(Shift::Right, by) => halves!(self, ushr S4, dest, source(0); u32::from(by)),
            Op::ShiftBy(Shift::RightSigned, by) => halves!(self, sshr S4, dest, source(0); u32::from(by)),
            Op::Float(op, precision, rounding) => {
                let sources = [0, 1, 2].map(|at| source(at.min(inst.sources.len() - 1)));
                self.float(op, (precision, rounding), dest, sources);
            }
            Op::Convert(conversion) => self.convert(conversion, dest, source(0), source(inst.sources.len() - 1)),
            Op::Compare(relation, Lanes::Singles) => {
                self.compare_floats(relation, Precision::Single, dest, source(0), source(1))
            }
            Op::CompareDoubles(relation) => {
                self.compare_floats(relation, Precision::Double, dest, source(0), source(1))
            }
            Op::Compare(relation, lanes) => self.compare_integers(relation, lanes, dest, source(0), source(1)),
            Op::Logic(Logic::Not) => halves!(self, mvn B16, dest, source(0)),
            Op::Logic(Logic::And) => self.integer(IntegerOp::And, dest, source(0), source(1)),
            Op::Logic(Logic::Or) => self.integer(IntegerOp::Or, dest, source(0), source(1)),
            Op::Logic(Logic::Xor) => self.integer(IntegerOp::Xor, dest, source(0), source(1)),
            Op::Logic(Logic::AndNot) => self.integer(IntegerOp::AndNot, dest, source(0), source(1)),
            Op::Select if dest == source(1) => halves!(self, bif B16, dest, source(2), source(0)),
            Op::Select if dest == source(2) => halves!(self, bit B16, dest, source(1), source(0)),
            Op::Select => {
                self.copy(dest, source(0));
                halves!(self, bsl B16, dest, source(1), source(2));
            }
            Op::Shuffle(indices) => self.shuffle(indices, dest, source(0), source(1)),
            Op::Splat => (0..2).for_each(|half| emit!(self ; dup V(dest + half).S4, W(scalar(inst.sources[0])))),
            Op::FirstLane => emit!(self ; fmov W(FIRST_SCALAR + inst.dest), S(source(0))),
            Op::Load(Load::Elements(4), offset) => self.load(dest, pointed(offset)),
            Op::Load(load, offset) => self.load_narrow(load, dest, pointed(offset)),
            Op::Store(Store::Bits, offset) => {
                self.load(SPARE, pointed(offset));
                halves!(self, bit B16, SPARE, source(1), source(2));
                self.store(SPARE, pointed(offset));
            }
            Op::Store(Store::Elements(bytes), offset) => {
                self.store_elements(bytes, source(1), (inst.sources.len() == 3).then(|| source(2)), pointed(offset))
            }
            Op::Exit(Condition::AnyLane) => emit!(self
                ; orr V(SPARE).B16, V(source(0)).B16, V(source(0) + 1).B16
                ; umaxp V(SPARE).S4, V(SPARE).S4, V(SPARE).S4
                ; fmov X(SCRATCH), D(SPARE)
                ; cbnz X(SCRATCH), =>exit
            ),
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

    fn load(&mut self, dest: u8, address: (u8, i32)) {
        let (base, offset) = self.scaled(address, 16, 2);
        emit!(self ; ldr Q(dest), [XSP(base), offset] ; ldr Q(dest + 1), [XSP(base), offset + 16]);
    }

    fn store(&mut self, source: u8, address: (u8, i32)) {
        let (base, offset) = self.scaled(address, 16, 2);
        emit!(self ; str Q(source), [XSP(base), offset] ; str Q(source + 1), [XSP(base), offset + 16]);
    }

    fn copy(&mut self, dest: u8, source: u8) {
        if dest != source {
            halves!(self, mov B16, dest, source);
        }
    }

    fn splat(&mut self, dest: u8, word: u32) {
        let home = self.pool.splat(word);
        self.load(dest, address(home));
    }

    /// Gives a scratch pair with each lane's own bit.
    fn lane_bits(&mut self) -> u8 {
        let home = self.pool.lane_bits();
        self.load(SPARE, address(home));
        SPARE
    }

    fn bits(&mut self, dest: u8, mask: u8) {
        let bits = self.lane_bits();
        halves!(self, and B16, bits, bits, mask);
        emit!(self
            ; orr V(bits).B16, V(bits).B16, V(bits + 1).B16
            ; addv S(bits), V(bits).S4
            ; fmov W(dest), S(bits)
        );
    }

    fn integer(&mut self, op: IntegerOp, dest: u8, a: u8, b: u8) {
        match op {
            IntegerOp::Add => halves!(self, add S4, dest, a, b),
            IntegerOp::Sub => halves!(self, sub S4, dest, a, b),
            IntegerOp::Mul => halves!(self, mul S4, dest, a, b),
            IntegerOp::And => halves!(self, and B16, dest, a, b),
            IntegerOp::Or => halves!(self, orr B16, dest, a, b),
            IntegerOp::Xor => halves!(self, eor B16, dest, a, b),
            IntegerOp::AndNot => halves!(self, bic B16, dest, b, a),
            IntegerOp::Min { signed: true } => halves!(self, smin S4, dest, a, b),
            IntegerOp::Min { signed: false } => halves!(self, umin S4, dest, a, b),
            IntegerOp::Max { signed: true } => halves!(self, smax S4, dest, a, b),
            IntegerOp::Max { signed: false } => halves!(self, umax S4, dest, a, b),
            IntegerOp::MulHigh { signed } => {
                for (dest, a, b) in [(dest, a, b), (dest + 1, a + 1, b + 1)] {
                    if signed {
                        emit!(self ; smull V(SPARE).D2, V(a).S2, V(b).S2 ; smull2 V(OTHER).D2, V(a).S4, V(b).S4);
                    } else {
                        emit!(self ; umull V(SPARE).D2, V(a).S2, V(b).S2 ; umull2 V(OTHER).D2, V(a).S4, V(b).S4);
                    }
                    emit!(self ; uzp2 V(dest).S4, V(SPARE).S4, V(OTHER).S4);
                }
            }
        }
    }

    fn float(&mut self, op: FloatOp, (precision, rounding): (Precision, Rounding), dest: u8, [a, b, c]: [u8; 3]) {
        match (op, rounding) {
            (FloatOp::Round, Rounding::NearestEven) => floats!(self, frintn precision, dest, a),
            (FloatOp::Round, Rounding::Zero) => floats!(self, frintz precision, dest, a),
            (FloatOp::Round, Rounding::Down) => floats!(self, frintm precision, dest, a),
            (FloatOp::Round, Rounding::Up) => floats!(self, frintp precision, dest, a),
            (FloatOp::Add, Rounding::NearestEven) => floats!(self, fadd precision, dest, a, b),
            (FloatOp::Sub, Rounding::NearestEven) => floats!(self, fsub precision, dest, a, b),
            (FloatOp::Mul, Rounding::NearestEven) => floats!(self, fmul precision, dest, a, b),
            (FloatOp::Div, Rounding::NearestEven) => floats!(self, fdiv precision, dest, a, b),
            (FloatOp::Sqrt, Rounding::NearestEven) => floats!(self, fsqrt precision, dest, a),
            (FloatOp::Fma, Rounding::NearestEven) => {
                let sum = if dest != c && (dest == a || dest == b) { SPARE } else { dest };
                self.copy(sum, c);
                floats!(self, fmla precision, sum, a, b);
                self.copy(dest, sum);
            }
            _ => unreachable!("the target has no such rounding"),
        }
    }

    fn convert(&mut self, conversion: Convert, dest: u8, a: u8, b: u8) {
        match conversion {
            Convert::IntToSingle => halves!(self, scvtf S4, dest, a),
            Convert::SingleToInt => halves!(self, fcvtzs S4, dest, a),
            Convert::HalfToSingle => emit!(self
                ; uzp1 V(SPARE).H8, V(a).H8, V(a + 1).H8
                ; fcvtl V(dest).S4, V(SPARE).H4
                ; fcvtl2 V(dest + 1).S4, V(SPARE).H8
            ),
            Convert::SingleToHalf => {
                // The assembler lacks these forms of `fcvtn` and `fcvtn2`.
                for (opcode, singles) in [(0x0e21_6800, a), (0x4e21_6800, a + 1)] {
                    self.code.push_u32(opcode | u32::from(singles) << 5 | u32::from(SPARE));
                }
                self.widen_halves(dest, SPARE);
            }
            Convert::SingleToDouble { upper } => emit!(self
                ; mov V(SPARE).B16, V(a + u8::from(upper)).B16
                ; fcvtl V(dest).D2, V(SPARE).S2
                ; fcvtl2 V(dest + 1).D2, V(SPARE).S4
            ),
            Convert::IntToDouble { upper } => {
                let words = a + u8::from(upper);
                emit!(self ; sxtl V(SPARE).D2, V(words).S2 ; sxtl2 V(SPARE + 1).D2, V(words).S4);
                halves!(self, scvtf D2, dest, SPARE);
            }
            Convert::DoublesToSingle => {
                for (half, pair) in [(SPARE, a), (SPARE + 1, b)] {
                    emit!(self ; fcvtn V(half).S2, V(pair).D2 ; fcvtn2 V(half).S4, V(pair + 1).D2);
                }
                self.copy(dest, SPARE);
            }
        }
    }

    fn widen_halves(&mut self, dest: u8, halves: u8) {
        emit!(self ; uxtl V(dest).S4, V(halves).H4 ; uxtl2 V(dest + 1).S4, V(halves).H8);
    }

    fn compare_integers(&mut self, relation: Relation, lanes: Lanes, dest: u8, a: u8, b: u8) {
        let relation = Relation(relation.0 & Relation::ORDERED.0);
        let (a, b) = if matches!(relation, Relation::LT | Relation::LE) { (b, a) } else { (a, b) };
        match (relation, lanes) {
            (Relation::EQ | Relation::NE, _) => halves!(self, cmeq S4, dest, a, b),
            (Relation::LT | Relation::GT, Lanes::Signed) => halves!(self, cmgt S4, dest, a, b),
            (Relation::LT | Relation::GT, _) => halves!(self, cmhi S4, dest, a, b),
            (_, Lanes::Signed) => halves!(self, cmge S4, dest, a, b),
            (_, _) => halves!(self, cmhs S4, dest, a, b),
        }
        if relation == Relation::NE {
            halves!(self, mvn B16, dest, dest);
        }
    }

    fn compare_floats(&mut self, relation: Relation, precision: Precision, dest: u8, a: u8, b: u8) {
        let inverts = relation.includes(Relation::UNORDERED);
        match if inverts { relation.inverse() } else { relation } {
            Relation::EQ => floats!(self, fcmeq precision, dest, a, b),
            Relation::GT => floats!(self, fcmgt precision, dest, a, b),
            Relation::LT => floats!(self, fcmgt precision, dest, b, a),
            Relation::GE => floats!(self, fcmge precision, dest, a, b),
            Relation::LE => floats!(self, fcmge precision, dest, b, a),
            ordered => {
                floats!(self, fcmgt precision, SPARE, b, a);
                match ordered {
                    Relation::NE => floats!(self, fcmgt precision, dest, a, b),
                    _ => floats!(self, fcmge precision, dest, a, b),
                }
                halves!(self, orr B16, dest, dest, SPARE);
            }
        }
        if inverts {
            halves!(self, mvn B16, dest, dest);
        }
    }

    fn shuffle(&mut self, indices: Home, dest: u8, a: u8, b: u8) {
        let indices = self.pool.get(indices);
        if indices == [0; _] {
            return [1, 0].into_iter().for_each(|half| emit!(self ; dup V(dest + half).S4, V(a).S[0]));
        }
        let result = if dest == a || dest == b { OTHER } else { dest };
        for (side, source) in [a, b].into_iter().enumerate().take(if a == b { 1 } else { 2 }) {
            // A table has no byte 255, so such a lane is left to the other source.
            let bytes =
                |index: u32| if index as usize / 8 == side { 0x0302_0100 + index % 8 * 0x0404_0404 } else { !0 };
            let home = self.pool.add(indices.map(bytes));
            self.load(SPARE, address(home));
            for half in 0..2 {
                match side {
                    0 => emit!(self ; tbl V(result + half).B16, {V(source).B16 * 2}, V(SPARE + half).B16),
                    _ => emit!(self ; tbx V(result + half).B16, {V(source).B16 * 2}, V(SPARE + half).B16),
                }
            }
        }
        self.copy(dest, result);
    }

    fn load_narrow(&mut self, load: Load, dest: u8, address: (u8, i32)) {
        let pointer = self.pointer(address);
        match load {
            Load::Elements(1) => emit!(self ; ldr D(SPARE), [XSP(pointer)] ; uxtl V(SPARE).H8, V(SPARE).B8),
            Load::Elements(_) => emit!(self ; ldr Q(SPARE), [XSP(pointer)]),
            Load::Splat | Load::Scalar(_) => {
                return emit!(self ; ld1r {V(dest).S4 * 1}, [XSP(pointer)] ; mov V(dest + 1).B16, V(dest).B16);
            }
        }
        self.widen_halves(dest, SPARE);
    }

    fn store_elements(&mut self, bytes: u8, source: u8, mask: Option<u8>, (base, offset): (u8, i32)) {
        if let Some(mask) = mask {
            emit!(self
                ; and V(SPARE).B16, V(mask).B16, V(mask + 1).B16
                ; uminv S(SPARE), V(SPARE).S4
                ; fmov W(SCRATCH), S(SPARE)
                ; cbnz W(SCRATCH), >whole
            );
            for lane in 0..8 {
                let (half, within) = (lane / 4, u32::from(lane % 4));
                emit!(self
                    ; umov W(SCRATCH), V(mask + half).S[within]
                    ; cbz W(SCRATCH), >next
                    ; umov W(SCRATCH), V(source + half).S[within]
                );
                self.store_scalar(SCRATCH, (base, offset + i32::from(lane * bytes)), bytes);
                emit!(self ; next:);
            }
            emit!(self ; b >stored ; whole:);
        }
        if bytes == 4 {
            self.store(source, (base, offset));
        } else {
            let pointer = self.pointer((base, offset));
            emit!(self ; uzp1 V(SPARE).H8, V(source).H8, V(source + 1).H8);
            match bytes {
                1 => emit!(self ; xtn V(SPARE).B8, V(SPARE).H8 ; str D(SPARE), [XSP(pointer)]),
                _ => emit!(self ; str Q(SPARE), [XSP(pointer)]),
            }
        }
        emit!(self ; stored:);
    }
}
