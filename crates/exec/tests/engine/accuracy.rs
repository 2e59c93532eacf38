//! The approximations against the host's maths library, within the bounds of the PTX ISA.

use std::f64::consts::PI;

use softwarp_ir::Approx;
use softwarp_ir::scalar::approx;

/// A prime number of steps apart, so that every exponent and all sorts of fraction come up.
fn samples() -> impl Iterator<Item = f32> {
    let special = [0.0, -0.0, 1.0, -1.0, 2.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN_POSITIVE];
    (0..=u32::MAX).step_by(2003).map(f32::from_bits).chain(special)
}

fn ulp(value: f64) -> f64 {
    let value = (value.abs() as f32).min(f32::MAX.next_down());
    f64::from(value.next_up()) - f64::from(value)
}

fn check(function: Approx, exact: fn(f64) -> f64, bound: impl Fn(f64, f64) -> f64) {
    for x in samples() {
        let (got, wanted) = (approx::single(function, x), exact(x.into()));
        let fits = match wanted as f32 {
            rounded if rounded.is_nan() => got.is_nan(),
            rounded if rounded.is_infinite() || x == 0.0 || x.is_infinite() => got.to_bits() == rounded.to_bits(),
            _ => (f64::from(got) - wanted).abs() <= bound(x.into(), wanted),
        };
        assert!(fits, "{function:?} of {x:e} gave {got:e}, not {wanted:e}");
    }
}

#[test]
fn approximations_are_within_the_bounds() {
    let relative = |bits: f64| move |_, wanted: f64| wanted.abs() * (-bits).exp2();
    let trigonometric = |x: f64, _| match x.abs() / PI {
        ..=2.0 => (-20.5f64).exp2(),
        ..=100.0 => (-14.7f64).exp2(),
        _ => 2.0,
    };
    check(Approx::Rcp, f64::recip, |_, wanted| ulp(wanted));
    check(Approx::Sqrt, f64::sqrt, relative(23.0));
    check(Approx::Rsqrt, |x| x.sqrt().recip(), relative(22.9));
    check(Approx::Sin, f64::sin, trigonometric);
    check(Approx::Cos, f64::cos, trigonometric);
    check(Approx::Log2, f64::log2, |_, wanted| wanted.abs().max(1.0) * (-22f64).exp2());
    check(Approx::Exp2, f64::exp2, |_, wanted| 2.0 * ulp(wanted));
    check(Approx::Tanh, f64::tanh, relative(11.0));
}

#[test]
fn powers_of_two_are_exact() {
    for exponent in -149..128 {
        let power = f64::from(exponent).exp2() as f32;
        assert_eq!(approx::single(Approx::Exp2, exponent as f32), power);
        assert_eq!(approx::single(Approx::Log2, power), exponent as f32);
    }
}

#[test]
fn approximate_division_is_within_two_ulps_and_gives_zero_for_huge_divisors() {
    for (a, b) in
        samples().zip(samples().skip(777_777).chain(samples())).filter(|(a, b)| a.is_finite() && b.is_normal())
    {
        let (got, wanted) = (approx::divide(a, b), f64::from(a) / f64::from(b));
        if b.abs() > 126f32.exp2() {
            assert_eq!(got, 0.0);
        } else if wanted.abs() < f64::from(f32::MAX) / 2.0 {
            assert!((f64::from(got) - wanted).abs() <= 2.0 * ulp(wanted), "{a:e} / {b:e} gave {got:e}");
        }
    }
}
