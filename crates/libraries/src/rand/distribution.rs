//! From random words to values, with the formulas of cuRAND's device functions.

use std::f64::consts::PI;

use super::sequences::Sequences;

const WORD_STEP: f32 = 1.0 / (1u64 << 32) as f32;
const DOUBLE_STEP: f64 = 1.0 / (1u64 << 53) as f64;

#[derive(Clone, Copy)]
pub enum Distribution {
    Bits,
    /// In (0, 1].
    Uniform,
    Normal {
        mean: f64,
        deviation: f64,
        is_logarithm: bool,
    },
    Poisson {
        mean: f64,
    },
}

/// A result, as its type stores it.
pub trait Sample: Copy + 'static {
    /// Fills the results of one draw: two if they are normal, and otherwise one.
    fn draw(distribution: Distribution, sequences: &mut Sequences, results: &mut [Self]);
}

impl Distribution {
    pub fn values_in_draw(self) -> usize {
        if matches!(self, Self::Normal { .. }) { 2 } else { 1 }
    }

    pub fn fill<T: Sample>(self, sequences: &mut Sequences, results: &mut [T]) {
        for results in results.chunks_mut(self.values_in_draw()) {
            T::draw(self, sequences, results);
            sequences.end_draw(results.len() as u64);
        }
    }
}

fn uniform_float(sequences: &mut Sequences, range: f32) -> f32 {
    (sequences.word() as f32).mul_add(WORD_STEP * range, WORD_STEP * range / 2.0)
}

fn uniform_double(sequences: &mut Sequences) -> f64 {
    let bits = u64::from(sequences.word()) ^ u64::from(sequences.word()) << 21;
    (bits as f64).mul_add(DOUBLE_STEP, DOUBLE_STEP / 2.0)
}

/// The Box-Muller transform.
fn normal_pair(uniform: f64, angle: f64, mean: f64, deviation: f64, is_logarithm: bool) -> [f64; 2] {
    let (radius, (sine, cosine)) = ((-2.0 * uniform.ln()).sqrt(), angle.sin_cos());
    [sine, cosine]
        .map(|part| mean + deviation * radius * part)
        .map(|value| if is_logarithm { value.exp() } else { value })
}

impl Sample for f32 {
    fn draw(distribution: Distribution, sequences: &mut Sequences, results: &mut [Self]) {
        let first = uniform_float(sequences, 1.0);
        let Distribution::Normal { mean, deviation, is_logarithm } = distribution else { return results.fill(first) };
        let angle = uniform_float(sequences, std::f32::consts::TAU);
        results.copy_from_slice(
            &normal_pair(first.into(), angle.into(), mean, deviation, is_logarithm).map(|value| value as f32),
        );
    }
}

impl Sample for f64 {
    fn draw(distribution: Distribution, sequences: &mut Sequences, results: &mut [Self]) {
        let first = uniform_double(sequences);
        let Distribution::Normal { mean, deviation, is_logarithm } = distribution else { return results.fill(first) };
        results.copy_from_slice(&normal_pair(
            first,
            2.0 * PI * uniform_double(sequences),
            mean,
            deviation,
            is_logarithm,
        ));
    }
}

impl Sample for u32 {
    fn draw(distribution: Distribution, sequences: &mut Sequences, results: &mut [Self]) {
        results.fill(match distribution {
            Distribution::Poisson { mean } => poisson(mean, uniform_double(sequences)),
            _ => sequences.word(),
        });
    }
}

/// By inversion, which takes the outcomes in turn from the likeliest outwards. cuRAND does not document its method.
fn poisson(mean: f64, mut uniform: f64) -> u32 {
    let mode = mean.floor();
    let at_mode = (mode * mean.ln() - mean - libm::lgamma(mode + 1.0)).exp();
    let (mut below, mut above) = ((mode, at_mode), (mode, at_mode));
    uniform -= at_mode;
    let mut outcome = mode;
    while uniform > 0.0 && below.1.max(above.1) > f64::MIN_POSITIVE {
        let (lower, higher) =
            ((below.0 - 1.0, below.1 * below.0 / mean), (above.0 + 1.0, above.1 * mean / (above.0 + 1.0)));
        let next = if lower.1 > higher.1 {
            below = lower;
            lower
        } else {
            above = higher;
            higher
        };
        (outcome, uniform) = if next.1 > f64::MIN_POSITIVE { (next.0, uniform - next.1) } else { (mode, 0.0) };
    }
    outcome as u32
}
