//! The fixed stages of a draw. Each has a rate, and works beside the SMs, so the slowest of them all sets a launch's time.

use softwarp_arch::Gpu;
use softwarp_report::Metric;

use crate::summary::Sheet;
use crate::time::Cycle;

/// What they do for one launch.
#[derive(Clone, Copy, Debug)]
pub enum FixedWork {
    Vertex { vertices: u64, primitives: u64 },
    Fragment(FragmentCounts),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FragmentCounts {
    /// What the rasteriser gives, before any test.
    pub rasterised_quads: u64,
    pub rasterised_fragments: u64,
    /// What is left after the early tests.
    pub shaded_quads: u64,
    pub shaded_fragments: u64,
    /// The bytes of colour that those cover. Blending reads as many again.
    pub colour_bytes: u64,
    /// The pixels that it shades, and how often the render pass has then shaded those.
    pub pixels: u64,
    pub shadings: u64,
}

/// The blenders' rate is for pixels of so many bytes.
const PIXEL_BYTES: u64 = 4;

impl FixedWork {
    /// The cycles of each stage, with the metric of its load.
    fn stages(&self, gpu: &Gpu) -> Vec<(Metric, Cycle)> {
        let rates = &gpu.graphics;
        match *self {
            Self::Vertex { primitives, .. } => {
                vec![(Metric::SetupThroughput, primitives.div_ceil(rates.primitives_per_cycle.into()))]
            }
            Self::Fragment(counts) => vec![
                (
                    Metric::RasterThroughput,
                    (4 * counts.rasterised_quads).div_ceil(rates.raster_pixels_per_cycle.into()),
                ),
                (
                    Metric::BlendThroughput,
                    (counts.colour_bytes / PIXEL_BYTES).div_ceil(rates.blend_pixels_per_cycle.into()),
                ),
            ],
        }
    }

    pub fn cycles(&self, gpu: &Gpu) -> Cycle {
        self.stages(gpu).into_iter().map(|(_, cycles)| cycles).fold(0, Cycle::max)
    }

    pub(crate) fn add_metrics(&self, sheet: &mut Sheet) {
        self.stages(sheet.gpu).into_iter().for_each(|(metric, cycles)| _ = sheet.share(metric, cycles, 1));
        match *self {
            Self::Vertex { vertices, primitives } => {
                sheet.count(Metric::Vertices, vertices);
                sheet.count(Metric::Primitives, primitives);
            }
            Self::Fragment(counts) => {
                let (lanes, shaded) = (4 * counts.shaded_quads, counts.shaded_fragments);
                sheet.count(Metric::Fragments, shaded);
                sheet.count(Metric::HiddenFragments, counts.rasterised_fragments - shaded);
                sheet.count(Metric::Quads, counts.shaded_quads);
                sheet.percent(Metric::HelperLanes, lanes - shaded, lanes as f64);
                sheet.count(Metric::Pixels, counts.pixels);
                sheet.ratio(Metric::Overdraw, counts.shadings as f64, counts.pixels as f64);
            }
        }
    }
}

#[test]
fn the_slowest_stage_sets_the_time() {
    let gpu = Gpu::load("radeon-r600").unwrap();
    let counts = FragmentCounts { rasterised_quads: 400, colour_bytes: 1600 * 4, ..FragmentCounts::default() };
    assert_eq!(FixedWork::Fragment(counts).cycles(&gpu), 100);
    assert_eq!(FixedWork::Fragment(FragmentCounts { colour_bytes: 1600 * 16, ..counts }).cycles(&gpu), 400);
    assert_eq!(FixedWork::Vertex { vertices: 3, primitives: 70 }.cycles(&gpu), 70);
}
