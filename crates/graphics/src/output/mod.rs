//! What becomes of a fragment after its shader: its coverage, the tests, and blending.

mod blend;
mod depth_stencil;

pub use blend::ColourTarget;
pub use depth_stencil::DepthStencil;

use softwarp_spirv::{Output, Outputs};

use crate::FixedState;
use crate::each::Each;
use crate::raster::Quad;
use crate::stages::Fragments;

/// Gives the samples that are left. `tests` is present if they have not been made early.
pub fn merge(
    fragments: &Fragments,
    (outputs, state): (&Outputs, &FixedState),
    tests: Option<&DepthStencil>,
    colours: &[ColourTarget],
) -> u64 {
    let [discarded, mask, depth] =
        [Output::Discarded, Output::SampleMask, Output::Depth].map(|output| outputs.slot(output));
    let alpha = outputs.slot(Output::Location(0)).filter(|_| state.alpha_to_coverage).map(|slot| slot + 3);
    let (words, mut passed) = (&fragments.outputs, 0);
    for (mut quad, first) in fragments.quads.iter().copied().zip((0..).step_by(4)) {
        for pixel in (0..4).filter(|_| discarded.or(mask).or(alpha).is_some()) {
            let word = |slot: Option<u16>| Some(words.get(first + pixel, slot?));
            let by_alpha = word(alpha).map(|alpha| alpha_coverage(f32::from_bits(alpha), state.samples));
            let samples = if word(discarded) == Some(1) {
                0
            } else {
                word(mask).unwrap_or(u32::MAX) & by_alpha.unwrap_or(u32::MAX)
            };
            quad.coverage &= Quad::of_samples(samples) | !(Quad::FIRST_PIXEL << pixel);
        }
        if let Some(tests) = tests {
            let depths = depth.map(|slot| [0, 1, 2, 3].each(|pixel| f32::from_bits(words.get(first + pixel, slot))));
            quad.coverage = tests.test(quad, &fragments.primitives[quad.primitive as usize], depths);
        }
        passed += u64::from(quad.coverage.count_ones());
        colours.iter().for_each(|target| target.write(quad, words, first));
    }
    passed
}

/// Vulkan leaves the pattern to the implementation.
fn alpha_coverage(alpha: f32, samples: u32) -> u32 {
    let threshold = |sample: u32| if samples == 1 { 0.5 } else { sample as f32 / samples as f32 };
    (0..samples).fold(0, |coverage, sample| coverage | u32::from(alpha > threshold(sample)) << sample)
}
