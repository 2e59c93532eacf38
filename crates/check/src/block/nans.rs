//! `--first-nan`: where a NaN or an infinity is first made.
//!
//! Maths functions make them on paths that they then discard, and `1 / (1 + exp(x))` makes one that does no harm. So each
//! is followed through registers, and the first that is stored is reported, at the instruction that made it.

use softwarp_exec::observe::{CHUNK, Lanes, MAX_CHUNKS, Outcome, Row, Slot, positions};
use softwarp_ir::scalar::float_value;
use softwarp_ir::tensor_memory::{TensorMemoryOp, Verb};
use softwarp_ir::{Action, Alu, AtomicOp, FloatType, MathStep, Op, Relation, Type, WarpOp, WaveOp};

use super::StepCheck;
use super::matrix_operands::MatrixOperands;
use crate::finiteness::Finiteness;
use crate::sites::{AccessMode, SiteId};
use crate::taint::{Cause, Results, Taint, Taints};

/// The oldest are forgotten.
const MOST_MADE: usize = 8192;

pub struct Nans {
    /// For each gang, the registers that hold such a value. Their causes count through `made` from 1.
    pub carriers: Vec<Taints>,
    made: Vec<Made>,
    count: usize,
}

#[derive(Clone)]
struct Made {
    site: SiteId,
    thread: u16,
    /// Empty for a matrix instruction.
    operands: Vec<f64>,
    result: f64,
    /// Its operands are shown with all a double's digits.
    is_double: bool,
}

impl Nans {
    pub fn new(chunks: usize) -> Self {
        Self { carriers: (0..chunks).map(|_| Taints::default()).collect(), made: Vec::new(), count: 0 }
    }

    fn add(&mut self, made: Made) -> Cause {
        let index = self.count % MOST_MADE;
        self.count += 1;
        if index == self.made.len() {
            self.made.push(made)
        } else {
            self.made[index] = made
        }
        Cause::numbered(index + 1)
    }
}

/// The one or two values in a word or a pair.
fn values(ty: FloatType, bits: u64) -> [f64; 2] {
    match ty {
        FloatType::F32 | FloatType::Tf32 => [f32::from_bits(bits as u32).into(); 2],
        FloatType::F64 => [f64::from_bits(bits); 2],
        FloatType::F16x2 => [bits, bits >> 16].map(|bits| values(FloatType::F16, bits)[0]),
        FloatType::Bf16x2 => [bits, bits >> 16].map(|bits| values(FloatType::Bf16, bits)[0]),
        _ => [float_value(ty, false, bits & ((1 << ty.bits()) - 1)); 2],
    }
}

/// Whether a result is worse than its operands: not finite from finite ones, or a NaN from none.
fn is_made(result: f64, operands: &[f64]) -> bool {
    Finiteness::of(result) > operands.iter().copied().map(Finiteness::of).fold(Finiteness::Finite, Ord::max)
}

/// For arithmetic that gives a float: that type, its operands' type, and how many of them have it.
fn float_types(alu: Alu) -> Option<(FloatType, Type, usize)> {
    match alu {
        Alu::Float(_, ty, _) | Alu::Math(MathStep::DivScale | MathStep::DivFma | MathStep::DivFixup, ty, _) => {
            Some((ty, Type::Float(ty), 3))
        }
        Alu::Math(MathStep::Ldexp | MathStep::Mantissa, ty, _) => Some((ty, Type::Float(ty), 1)),
        Alu::Convert(conversion) => match conversion.to {
            Type::Float(to) => Some((to, conversion.from, 1)),
            Type::Int(_) => None,
        },
        _ => None,
    }
}

/// The words that some slots held, by slot and then by chunk.
struct Rows(Vec<[Row; MAX_CHUNKS]>);

impl Rows {
    /// One lane's operands, with pairs joined.
    fn operands(&self, slots: &[Slot], lane: usize) -> Vec<u64> {
        let mut operands = Vec::new();
        for (rows, (operand, shift)) in self.0.iter().zip(positions(slots)) {
            operands.resize(operand + 1, 0);
            operands[operand] |= u64::from(rows[lane / CHUNK].0[lane % CHUNK]) << shift;
        }
        operands
    }
}

impl StepCheck<'_, '_> {
    pub(super) fn check_with_nans(&mut self) -> Outcome {
        let (step, lanes, gang) = (self.step, self.context.enabled_lanes(), self.context.first_thread() / CHUNK);
        let Some(mut nans) = self.storage.nans.take() else { return self.check() };
        let (mut results, mut stored) = (Results::new(), None);
        let (carried, sources) = (nans.carriers[gang].lanes(step.sources()) & lanes, self.rows(step.sources(), lanes));
        let in_memory = self.atomic_floats(lanes);
        match step.op {
            Op::TensorMemory(TensorMemoryOp { verb: Verb::Store(_), .. }) => {
                let cause = carried.iter().find_map(|lane| nans.carriers[gang].cause(step.sources(), lane));
                stored = cause.map(|cause| nans.made[cause.number() - 1].clone());
            }
            Op::Store(_) | Op::Atomic(..) => {
                let cause = carried.iter().find_map(|lane| nans.carriers[gang].cause(&step.addressing().data, lane));
                stored = cause.map(|cause| nans.made[cause.number() - 1].clone());
            }
            Op::Warp(WarpOp::Mma(_) | WarpOp::ScaledMma(..)) | Op::Wave(WaveOp::Product(_)) | Op::Alu(_) => {}
            Op::Warp(_) | Op::Wave(_) => nans.carriers[gang].propagate(&mut self.context, step, lanes, &mut results),
            _ => {}
        }
        let outcome = self.check();
        match step.op {
            Op::Alu(alu) => self.follow_arithmetic(&mut nans, alu, (lanes, carried), &sources, &mut results),
            Op::Warp(WarpOp::Mma(_) | WarpOp::ScaledMma(..)) | Op::Wave(WaveOp::Product(_)) | Op::TensorMemory(_) => {
                if let Some(operands) = MatrixOperands::of(step, &self.launch.checked) {
                    self.follow_product(&mut nans, operands, lanes, &sources, &mut results);
                }
            }
            Op::Atomic(_, AtomicOp::Add(Type::Float(ty))) => {
                for ((lane, old), (_, new)) in in_memory.into_iter().zip(self.atomic_floats(lanes)) {
                    let added = *sources.operands(step.sources(), lane).get(1).unwrap_or(&0);
                    stored = stored.or_else(|| self.made(lane, (ty, new), (Type::Float(ty), &[old, added])));
                }
            }
            _ => {}
        }
        nans.carriers[gang].write(step.dests(), lanes, &mut results);
        match stored {
            Some(made) => self.report_nan(made),
            None => self.storage.nans = Some(nans),
        }
        outcome
    }

    fn rows(&mut self, slots: &[Slot], lanes: Lanes) -> Rows {
        let mut rows = |slot: &Slot| {
            std::array::from_fn(
                |chunk| if lanes.0[chunk] == 0 { Row([0; CHUNK]) } else { self.context.row(*slot, chunk) },
            )
        };
        Rows(slots.iter().map(&mut rows).collect())
    }

    /// For an atomic addition of floats: what each lane's address holds.
    fn atomic_floats(&mut self, lanes: Lanes) -> Vec<(usize, u64)> {
        let Op::Atomic(access, AtomicOp::Add(Type::Float(_))) = self.step.op else { return Vec::new() };
        let held = |lane| {
            let (space, address) = self.context.address(lane);
            let mut byte = |index| self.context.peek(lane, (space, address.wrapping_add(index))).unwrap_or(0);
            (lane, (0..u64::from(access.bytes).min(8)).rev().fold(0, |bits, index| bits << 8 | u64::from(byte(index))))
        };
        lanes.iter().map(held).collect()
    }

    fn record(&self, lane: usize, operands: Vec<f64>, result: f64, is_double: bool) -> Made {
        Made {
            site: self.site(&mut self.lock(), AccessMode::plain(Action::Read)),
            thread: self.thread(lane),
            operands,
            result,
            is_double,
        }
    }

    fn made(&self, lane: usize, (ty, result): (FloatType, u64), (from, operands): (Type, &[u64])) -> Option<Made> {
        let value = |bits: u64, half: usize| match from {
            Type::Float(from) => values(from, bits)[half],
            Type::Int(from) if from.signed() => ((bits << (64 - from.bits())) as i64 >> (64 - from.bits())) as f64,
            Type::Int(_) => bits as f64,
        };
        (0..2).find_map(|half| {
            let (result, operands) =
                (values(ty, result)[half], Vec::from_iter(operands.iter().map(|bits| value(*bits, half))));
            is_made(result, &operands).then(|| self.record(lane, operands, result, from != Type::Float(FloatType::F32)))
        })
    }

    fn give_cause(&self, lane: usize, cause: Option<Cause>, results: &mut Results) {
        if let Some(cause) = cause {
            results.extend((0..self.step.dest_count).map(|word| (lane, word, Taint::whole(cause))));
        }
    }

    fn follow_arithmetic(
        &mut self,
        nans: &mut Nans,
        alu: Alu,
        (lanes, carried): (Lanes, Lanes),
        sources: &Rows,
        results: &mut Results,
    ) {
        let (step, gang, types) = (self.step, self.context.first_thread() / CHUNK, float_types(alu));
        let tests_zero = matches!(alu, Alu::Compare { relation: Relation::EQ, ty: Type::Float(_), .. });
        for lane in if types.is_some() || tests_zero { lanes } else { carried }.iter() {
            let [result, _] = self.context.values(step.dests(), lane);
            let [inherited, first, second, third] = [0..step.sources().len(), 0..1, 1..2, 2..3]
                .map(|slots| nans.carriers[gang].cause(step.sources().get(slots)?, lane));
            let cause = match (alu, types) {
                (_, Some((ty, _, _))) if values(ty, result).iter().all(|value| value.is_finite()) => None,
                (_, Some((ty, from, count))) => inherited.or_else(|| {
                    let operands = sources.operands(step.sources(), lane);
                    Some(nans.add(self.made(lane, (ty, result), (from, &operands[..count.min(operands.len())]))?))
                }),
                // A maths function chooses a constant for its pole at zero, as `log` does.
                (Alu::Compare { ty: Type::Float(ty), .. }, _) if tests_zero && result == 1 => {
                    let is_zero = values(ty, sources.operands(step.sources(), lane)[0])[0] == 0.0;
                    is_zero.then(|| nans.add(self.record(lane, vec![0.0], 0.0, false)))
                }
                (Alu::Select, _) => {
                    let chosen = usize::from(sources.operands(step.sources(), lane)[2] == 0);
                    // As a single, or as the high word of a double.
                    let (single, double) = (f64::from(f32::from_bits(result as u32)), f64::from_bits(result << 32));
                    let special = (!single.is_finite()).then_some(if double.is_infinite() { double } else { single });
                    [first, second][chosen].or_else(|| {
                        let (result, cause) = special.zip(third.or(inherited))?;
                        let made = Made { result, ..nans.made[cause.number() - 1].clone() };
                        step.sources()[chosen].is_uniform().then(|| nans.add(made))
                    })
                }
                (
                    Alu::Compare { .. }
                    | Alu::Classify(..)
                    | Alu::Convert(softwarp_ir::Conversion { from: Type::Float(_), .. })
                    | Alu::Math(..)
                    | Alu::Mask(_),
                    _,
                ) => None,
                _ => inherited,
            };
            self.give_cause(lane, cause, results);
        }
    }

    fn follow_product(
        &mut self,
        nans: &mut Nans,
        product: MatrixOperands,
        lanes: Lanes,
        sources: &Rows,
        results: &mut Results,
    ) {
        let (step, gang) = (self.step, self.context.first_thread() / CHUNK);
        let sums = self.rows(step.dests(), lanes);
        let first_special =
            |ty, operands: &[u64]| operands.iter().flat_map(|bits| values(ty, *bits)).find(|value| !value.is_finite());
        for lane in lanes.iter() {
            let Some(result) = first_special(product.result, &sums.operands(step.dests(), lane)) else { continue };
            let warp = || lanes.iter().filter(|other| other / product.lanes == lane / product.lanes);
            let is_finite = |lane| {
                let operands = sources.operands(step.sources(), lane);
                product.inputs.iter().all(|(ty, range)| first_special(*ty, &operands[range.clone()]).is_none())
            };
            let inherited = warp().find_map(|lane| nans.carriers[gang].cause(step.sources(), lane));
            let cause = inherited
                .or_else(|| warp().all(is_finite).then(|| nans.add(self.record(lane, Vec::new(), result, false))));
            self.give_cause(lane, cause, results);
        }
    }

    fn report_nan(&mut self, Made { site, thread, operands, result, is_double }: Made) {
        let state = &mut *self.lock();
        let (store, name) = (
            self.site(state, AccessMode::plain(Action::Write)),
            self.order.actor.name(thread.into()).unwrap_or_default(),
        );
        let show = |value: &f64| if is_double { format!("{value:?}") } else { format!("{:?}", *value as f32) };
        let from = if operands.is_empty() {
            "a matrix multiply".to_owned()
        } else {
            Vec::from_iter(operands.iter().map(show)).join(", ")
        };
        let places =
            vec![(site, format!("{name} gets {result} from {from}")), (store, "the value is stored here".to_owned())];
        let note = format!("the instruction is at {}", state.sites.place(site, String::new()).code);
        let maker = self.launch.checked.title();
        state.report_first_nan(&maker, Finiteness::of(result), places, vec![note]);
    }
}
