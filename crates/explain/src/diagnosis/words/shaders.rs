//! Causes in the fixed stages of a draw, and the advice that differs for a shader.

use softwarp_report::{Metric, Stage};

use super::{Case, Words};
use crate::Nouns;
use crate::diagnosis::Cause;
use crate::numbers::counted;

/// CUDA's words in the advice, and GLSL's.
const SPELLINGS: [(&str, &str); 9] = [
    ("`float4`", "`vec4`"),
    ("`half2`", "`f16vec2`"),
    ("`#pragma unroll`", "`[[unroll]]`"),
    ("shuffles or `__reduce_add_sync`", "`subgroupAdd`"),
    ("`__threadfence_block`", "`groupMemoryBarrier`"),
    ("with `__ldg`", "with a texel buffer"),
    (" with `__launch_bounds__`", ""),
    ("Use `__mul24` where the factors fit, increment", "Increment"),
    ("intrinsics such as `__sinf` and `__fdividef` where their", "16-bit floats where their"),
];

impl Case<'_> {
    fn count(self, metric: Metric, noun: &str) -> String {
        counted(self.totals.get(metric).unwrap_or_default().round() as u64, noun)
    }

    pub(super) fn helper_lanes(self) -> Words {
        let (helpers, quads) = (self.totals.show(Metric::HelperLanes), self.count(Metric::Quads, "quad"));
        (
            format!(
                "fragments are shaded in quads of 2 by 2, and {helpers} of the lanes in its {quads} are helper lanes, outside their triangles or hidden."
            ),
            "Draw fewer and larger triangles, as with a coarser level of detail for what is far away.".to_owned(),
        )
    }

    pub(super) fn primitive_setup(self) -> Words {
        let (load, primitives) = (self.load(Metric::SetupThroughput), self.count(Metric::Primitives, "primitive"));
        (
            format!(
                "primitive setup is busy {load}, with {primitives} at {} per cycle.",
                self.gpu.graphics.primitives_per_cycle
            ),
            "Draw fewer primitives: cull objects before the draw, or use a coarser level of detail.".to_owned(),
        )
    }

    pub(super) fn rasteriser(self) -> Words {
        let (load, hidden) =
            (self.load(Metric::RasterThroughput), self.count(Metric::HiddenFragments, "hidden fragment"));
        (
            format!(
                "the rasteriser is busy {load}, at {} pixels per cycle. Its work includes {hidden}.",
                self.gpu.graphics.raster_pixels_per_cycle
            ),
            "Cover fewer pixels: leave out hidden objects, trim large transparent shapes, or use a smaller target."
                .to_owned(),
        )
    }

    pub(super) fn blending(self) -> Words {
        (
            format!("the ROPs, which blend and write colours, are busy {}. Overdraw is {}.", self.load(Metric::BlendThroughput), self.totals.show(Metric::Overdraw)),
            "Write fewer bytes: use narrower formats, fewer attachments or fewer layers, and turn blending off for what is opaque.".to_owned(),
        )
    }

    pub(super) fn texture_filtering(self) -> Words {
        (
            format!("the texture units are busy {}, mostly for {}.", self.load_in_an_sm(Metric::TextureThroughput), self.place()),
            "Take fewer samples, or cheaper ones: trilinear and anisotropic filters, and wide formats, take several cycles each.".to_owned(),
        )
    }

    /// A draw has no grid to tune, so the causes that lie in one have other words.
    pub(super) fn for_shader(self, stage: Stage, cause: Cause, (text, advice): Words) -> Words {
        let (Nouns { sm, warp, .. }, draws) = (self.nouns, stage != Stage::Compute);
        let samples = self.totals.is_positive(Metric::TextureRequests);
        let (text, advice) = match cause {
            Cause::LaunchOverhead | Cause::TooFewBlocks | Cause::TailWave if draws => (
                format!("the draw is too small to keep the {sm}s full, or to outweigh their cold caches."),
                "Merge small draws, or use instancing. To judge the shader itself, profile a larger draw.",
            ),
            Cause::UnevenBlocks if draws => (
                format!("some {warp}s finish long after the rest, and leave {sm}s idle."),
                "Even out the shader's longest loops.",
            ),
            Cause::LowOccupancy if draws => (text, "Keep fewer values live in the shader."),
            Cause::DramBandwidth
            | Cause::InfinityCacheBandwidth
            | Cause::L2Bandwidth
            | Cause::MemoryLatency
            | Cause::Uncoalesced
                if draws && samples =>
            {
                (
                    format!("{text} Textures hit {} of the time.", self.totals.show(Metric::TextureHitRate)),
                    "Give minified textures mipmaps, and use narrower formats.",
                )
            }
            _ => (text, &*advice),
        };
        (text, SPELLINGS.iter().fold(advice.to_owned(), |advice, (cuda, glsl)| advice.replace(cuda, glsl)))
    }
}
