//! A stretch's values, with operators. Using one adds operations to its routine.

use std::hash::{Hash, Hasher};
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

use softwarp_ir::{Relation, Rounding};

use crate::op::*;
use crate::routine::{Id, Node, Routine};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'a> {
            routine: &'a Routine,
            id: Id,
        }

        impl<'a> $name<'a> {
            fn new(routine: &'a Routine, op: Op, sources: &[Id]) -> Self {
                Self { routine, id: routine.value(op, Class::$name, sources) }
            }

            /// Whether it is the same for every strip.
            pub fn is_invariant(self) -> bool {
                self.routine.is_invariant(self.id)
            }
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.id == other.id
            }
        }

        impl Eq for $name<'_> {}

        impl Hash for $name<'_> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.id.hash(state);
            }
        }
    )*};
}

handles! {
    /// 64 bits.
    Scalar
    /// A word for each lane of a strip, or half as many doubles.
    Vector
    /// A bit for each lane of a strip.
    Mask
}

macro_rules! operators {
    ($name:ident $(with $constant:ty, $make:ident)?: $trait:ident $method:ident $op:expr) => {
        impl $trait for $name<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::new(self.routine, $op, &[self.id, other.id])
            }
        }

        $(impl $trait<$constant> for $name<'_> {
            type Output = Self;

            fn $method(self, other: $constant) -> Self {
                self.$method(self.routine.$make(other))
            }
        })?
    };
}

operators!(Scalar with u64, number: Add add Op::Scalar(ScalarOp::Add));
operators!(Scalar with u64, number: Sub sub Op::Scalar(ScalarOp::Sub));
operators!(Scalar with u64, number: Mul mul Op::Scalar(ScalarOp::Mul));
operators!(Scalar with u64, number: BitAnd bitand Op::Scalar(ScalarOp::And));
operators!(Scalar with u64, number: BitOr bitor Op::Scalar(ScalarOp::Or));
operators!(Vector with u32, splat: Add add Op::Integer(IntegerOp::Add));
operators!(Vector with u32, splat: Sub sub Op::Integer(IntegerOp::Sub));
operators!(Vector with u32, splat: Mul mul Op::Integer(IntegerOp::Mul));
operators!(Vector with u32, splat: BitAnd bitand Op::Integer(IntegerOp::And));
operators!(Vector with u32, splat: BitOr bitor Op::Integer(IntegerOp::Or));
operators!(Vector with u32, splat: BitXor bitxor Op::Integer(IntegerOp::Xor));
operators!(Vector with u32, splat: Shl shl Op::Shift(Shift::Left));
operators!(Vector with u32, splat: Shr shr Op::Shift(Shift::Right));
operators!(Mask: BitAnd bitand Op::Logic(Logic::And));
operators!(Mask: BitOr bitor Op::Logic(Logic::Or));
operators!(Mask: BitXor bitxor Op::Logic(Logic::Xor));

impl Not for Vector<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ u32::MAX
    }
}

impl Not for Mask<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Self::new(self.routine, Op::Logic(Logic::Not), &[self.id])
    }
}

impl Shl<u32> for Scalar<'_> {
    type Output = Self;

    fn shl(self, amount: u32) -> Self {
        self.unary(ScalarOp::Shl(amount as u8))
    }
}

impl Shr<u32> for Scalar<'_> {
    type Output = Self;

    fn shr(self, amount: u32) -> Self {
        self.unary(ScalarOp::Shr(amount as u8))
    }
}

/// The place of an exit among the others, for when its operands are not yet known.
pub struct ReservedExit(usize);

impl Routine {
    pub fn number(&self, number: u64) -> Scalar<'_> {
        Scalar::new(self, Op::Number(number), &[])
    }

    pub fn splat(&self, word: u32) -> Vector<'_> {
        Vector { routine: self, id: self.constant([word; _]) }
    }

    pub fn by_lane(&self, word: impl Fn(usize) -> u32) -> Vector<'_> {
        Vector { routine: self, id: self.constant(std::array::from_fn(|lane| word(lane % self.width()))) }
    }

    pub fn flag(&self, flag: bool) -> Mask<'_> {
        Mask::new(self, Op::Flag(flag), &[])
    }

    /// In bytes, of the current strip's first word in a row.
    pub fn strip_offset(&self) -> Scalar<'_> {
        Scalar::new(self, Op::StripOffset, &[])
    }

    /// These give what the home held before any of the stretch's writes.
    pub fn read_scalar(&self, home: Home) -> Scalar<'_> {
        Scalar::new(self, Op::Read(home), &[])
    }

    pub fn read_vector(&self, home: Home) -> Vector<'_> {
        Vector::new(self, Op::Read(home), &[])
    }

    pub fn read_mask(&self, home: Home) -> Mask<'_> {
        Mask::new(self, Op::ReadBits(home), &[])
    }

    /// A stretch's writes take effect in any order.
    fn write(&self, (op, home): (Op, Home), class: Class, value: Id, only_if: Option<Scalar>) {
        let value = match self.node(value).op {
            Op::Read(from) | Op::ReadBits(from) if from == home => return,
            // The other home may be written first.
            Op::Read(from) if from.area != Area::Pool => self.value(Op::Copy, class, &[value]),
            _ => value,
        };
        let id = self.append(conditional(op, class, &[value], only_if));
        self.graph.borrow_mut().writes.push(id);
    }

    fn exit(&self, condition: Condition, sources: &[Id], only_if: Option<Scalar>, at: Option<ReservedExit>) {
        let (id, is_new) = self.intern(conditional(Op::Exit(condition), Class::Scalar, sources, only_if));
        let exits = &mut self.graph.borrow_mut().exits;
        match at {
            Some(ReservedExit(at)) => exits[at] = Some(id),
            None if is_new => exits.push(Some(id)),
            None => {}
        }
    }

    pub fn reserve_exit(&self) -> ReservedExit {
        let exits = &mut self.graph.borrow_mut().exits;
        exits.push(None);
        ReservedExit(exits.len() - 1)
    }
}

fn conditional(op: Op, class: Class, sources: &[Id], only_if: Option<Scalar>) -> Node {
    Node { op, class, sources: sources.into(), only_if: only_if.map(|condition| condition.id) }
}

impl<'a> Scalar<'a> {
    fn unary(self, op: ScalarOp) -> Self {
        Self::new(self.routine, Op::Scalar(op), &[self.id])
    }

    /// Of its low word.
    pub fn extend(self, signed: bool) -> Self {
        self.unary(if signed { ScalarOp::SignExtend } else { ScalarOp::ZeroExtend })
    }

    /// Unspecified for 0.
    pub fn lowest_bit(self) -> Self {
        self.unary(ScalarOp::LowestBit)
    }

    pub fn highest_bit(self) -> Self {
        self.unary(ScalarOp::HighestBit)
    }

    pub fn count_ones(self) -> Self {
        self.unary(ScalarOp::PopCount)
    }

    pub fn splat(self) -> Vector<'a> {
        Vector::new(self.routine, Op::Splat, &[self.id])
    }

    pub fn write(self, home: Home, only_if: Option<Self>) {
        self.routine.write((Op::Write(home), home), Class::Scalar, self.id, only_if);
    }

    /// The greater of it and 0, as a signed number.
    pub fn positive(self) -> Self {
        self.unary(ScalarOp::Positive)
    }

    pub fn exit_if_any_of(self, bits: u8, only_if: Option<Self>) {
        if self.routine.number_of(self.id).map_or(bits, |number| number as u8 & bits) != 0 {
            self.routine.exit(Condition::AnyBit(bits), &[self.id], only_if, None);
        }
    }

    /// As unsigned numbers.
    pub fn exit_unless_below(self, limit: Self, only_if: Option<Self>, at: ReservedExit) {
        self.routine.exit(Condition::NotBelow, &[self.id, limit.id], only_if, Some(at));
    }

    /// Unless its low word is among the `count` from `first` on, which may wrap round.
    pub fn exit_unless_among(self, first: u32, count: u32, only_if: Option<Self>, at: ReservedExit) {
        self.routine.exit(Condition::Outside { first, count }, &[self.id], only_if, Some(at));
    }

    /// As a host address, which is used only where `only_if` is absent or not 0.
    pub fn as_pointer(self, only_if: Option<Self>) -> Pointer<'a> {
        Pointer { address: self, only_if }
    }
}

/// Its loads come after the exits that were added before them, and its stores after all of the stretch's loads.
#[derive(Clone, Copy)]
pub struct Pointer<'a> {
    address: Scalar<'a>,
    only_if: Option<Scalar<'a>>,
}

impl<'a> Pointer<'a> {
    fn node(self, op: Op, class: Class, more: &[Id]) -> Node {
        conditional(op, class, &[&[self.address.id], more].concat(), self.only_if)
    }

    fn load(self, load: Load, offset: i32, class: Class) -> Id {
        self.address.routine.intern(self.node(Op::Load(load, offset), class, &[])).0
    }

    fn store(self, store: Store, offset: i32, sources: &[Id]) {
        let id = self.address.routine.append(self.node(Op::Store(store, offset), Class::Vector, sources));
        self.address.routine.graph.borrow_mut().stores.push(id);
    }

    /// Consecutive elements of 1, 2 or 4 bytes, with zeros above.
    pub fn load_elements(self, offset: i32, bytes: u8) -> Vector<'a> {
        Vector { routine: self.address.routine, id: self.load(Load::Elements(bytes), offset, Class::Vector) }
    }

    /// One such element, in every lane.
    pub fn load_splat(self, offset: i32, bytes: u8) -> Vector<'a> {
        match bytes {
            4 => Vector { routine: self.address.routine, id: self.load(Load::Splat, offset, Class::Vector) },
            _ => self.load_scalar(offset, bytes).splat(),
        }
    }

    pub fn load_scalar(self, offset: i32, bytes: u8) -> Scalar<'a> {
        Scalar { routine: self.address.routine, id: self.load(Load::Scalar(bytes), offset, Class::Scalar) }
    }

    /// Elements outside `lanes` are not touched. That needs [`crate::Target::masks_stores_of`].
    pub fn store_elements(self, offset: i32, bytes: u8, value: Vector, lanes: Mask) {
        let sources = [value.id, lanes.id];
        self.store(Store::Elements(bytes), offset, &sources[..if lanes.is_all() { 1 } else { 2 }]);
    }

    /// Changes only the `bits` that are set, but reads and writes a whole vector.
    pub fn store_bits(self, offset: i32, value: Vector, bits: Vector) {
        match bits.word() {
            Some(u32::MAX) => self.store(Store::Elements(4), offset, &[value.id]),
            _ => self.store(Store::Bits, offset, &[value.id, bits.id]),
        }
    }

    pub fn store_scalar(self, offset: i32, bytes: u8, value: Scalar) {
        self.store(Store::Scalar(bytes), offset, &[value.id]);
    }

    /// Any address will do.
    pub fn prefetch(self, offset: i32) {
        let routine = self.address.routine;
        let (id, _) = routine.intern(conditional(Op::Prefetch(offset), Class::Scalar, &[self.address.id], None));
        routine.graph.borrow_mut().kept.push(id);
    }
}

impl<'a> Vector<'a> {
    /// A constant of the same routine.
    pub fn splat(self, word: u32) -> Self {
        self.routine.splat(word)
    }

    /// Present if it is a constant that has one word in every lane.
    pub fn word(self) -> Option<u32> {
        self.routine.word_of(self.id)
    }

    /// The operation that gives it, with the sources if those are two vectors, or one twice.
    pub fn definition(self) -> Option<(Op, [Self; 2])> {
        let Node { op, sources, .. } = self.routine.node(self.id);
        let ends = [*sources.first()?, *sources.last()?];
        matches!(op, Op::Integer(_) | Op::ShiftBy(..)).then(|| (op, ends.map(|id| Self { id, ..self })))
    }

    pub fn integer(self, op: IntegerOp, other: Self) -> Self {
        Self::new(self.routine, Op::Integer(op), &[self.id, other.id])
    }

    /// All bits are shifted out from 32 on.
    pub fn shift_right(self, amounts: Self, signed: bool) -> Self {
        let shift = if signed { Shift::RightSigned } else { Shift::Right };
        Self::new(self.routine, Op::Shift(shift), &[self.id, amounts.id])
    }

    /// On this and the `others`.
    pub fn float(self, op: FloatOp, precision: Precision, rounding: Rounding, others: &[Self]) -> Self {
        let sources: smallvec::SmallVec<[Id; 3]> = [self].iter().chain(others).map(|source| source.id).collect();
        Self::new(self.routine, Op::Float(op, precision, rounding), &sources)
    }

    pub fn convert(self, conversion: Convert) -> Self {
        Self::new(self.routine, Op::Convert(conversion), &[self.id])
    }

    /// These doubles and then the `upper` ones, as singles.
    pub fn narrow(self, upper: Self) -> Self {
        Self::new(self.routine, Op::Convert(Convert::DoublesToSingle), &[self.id, upper.id])
    }

    /// The relation must hold for some outcomes and not for all.
    pub fn compare(self, relation: Relation, lanes: Lanes, other: Self) -> Mask<'a> {
        Mask::new(self.routine, Op::Compare(relation, lanes), &[self.id, other.id])
    }

    /// All ones in each double for which the relation holds.
    pub fn compare_doubles(self, relation: Relation, other: Self) -> Self {
        Self::new(self.routine, Op::CompareDoubles(relation), &[self.id, other.id])
    }

    /// Each lane's word from these lanes and then the other's.
    pub fn shuffle(self, other: Self, index: impl Fn(usize) -> usize) -> Self {
        let width = self.routine.width();
        let indices = self.routine.pool.borrow_mut().add(std::array::from_fn(|lane| index(lane % width) as u32));
        Self::new(self.routine, Op::Shuffle(indices), &[self.id, other.id])
    }

    pub fn first_lane(self) -> Scalar<'a> {
        Scalar::new(self.routine, Op::FirstLane, &[self.id])
    }

    /// The lane's number is taken modulo the width.
    pub fn lane(self, lane: Scalar) -> Scalar<'a> {
        let lane = lane & (self.routine.width() as u64 - 1);
        Scalar::new(self.routine, Op::Lane, &[self.id, lane.id])
    }

    /// The two lanes from twice this number on.
    pub fn pair(self, number: u8) -> Scalar<'a> {
        Scalar::new(self.routine, Op::Pair(number), &[self.id])
    }

    pub fn write(self, home: Home) {
        self.routine.write((Op::Write(home), home), Class::Vector, self.id, None);
    }
}

impl<'a> Mask<'a> {
    /// Whether it is known to have every lane.
    pub fn is_all(self) -> bool {
        self.routine.flag_of(self.id) == Some(true)
    }

    pub fn select(self, set: Vector<'a>, clear: Vector<'a>) -> Vector<'a> {
        Vector::new(self.routine, Op::Select, &[self.id, set.id, clear.id])
    }

    /// All ones where it is set.
    pub fn ones(self) -> Vector<'a> {
        Vector::new(self.routine, Op::Ones, &[self.id])
    }

    pub fn bits(self) -> Scalar<'a> {
        Scalar::new(self.routine, Op::Bits, &[self.id])
    }

    pub fn write(self, home: Home) {
        self.routine.write((Op::WriteBits(home), home), Class::Mask, self.id, None);
    }

    pub fn exit_if_any(self) {
        if self.routine.flag_of(self.id) != Some(false) {
            self.routine.exit(Condition::AnyLane, &[self.id], None, None);
        }
    }
}
