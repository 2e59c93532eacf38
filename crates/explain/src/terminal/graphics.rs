//! The rows for a draw's fixed stages, and for the texture units. Each is empty where its metrics are missing.

use softwarp_report::Metric;

use crate::Totals;
use crate::numbers::{counted, percent};

fn count(totals: &Totals, metric: Metric, noun: &str) -> Option<String> {
    Some(counted(totals.get(metric)?.round() as u64, noun))
}

pub fn primitives(totals: &Totals) -> Option<String> {
    Some(format!("of peak, for {}", count(totals, Metric::Primitives, "primitive")?))
}

pub fn fragments(totals: &Totals) -> Option<String> {
    let [helpers, hidden, overdraw] =
        [Metric::HelperLanes, Metric::HiddenFragments, Metric::Overdraw].map(|metric| totals.show(metric));
    Some(format!(
        "{}, {helpers} helper lanes; overdraw {overdraw}; early tests dropped {hidden}",
        count(totals, Metric::Quads, "quad")?
    ))
}

pub fn fixed_stages(totals: &Totals) -> Option<String> {
    let [raster, blend] = [Metric::RasterThroughput, Metric::BlendThroughput].map(|metric| totals.share(metric));
    Some(format!("rasteriser {} of peak, blending {}", percent(raster?), percent(blend?)))
}

pub fn textures(totals: &Totals) -> Option<String> {
    let hits = percent(totals.share(Metric::TextureHitRate)?);
    Some(format!("of peak: {}, hit rate {hits}", count(totals, Metric::TextureRequests, "request")?))
}
