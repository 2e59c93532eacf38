//! What the page shows of every launch.

use serde_json::{Value, json};
use softwarp_arch::Gpu;

use super::{memory, roofline, rounded};
use crate::diagnosis::Bottleneck;
use crate::terminal::{Measure, chevrons, measures};
use crate::{Nouns, Totals};

/// `curves` is the index of its occupancy charts. `None` if the profile lacks a metric that the roofline needs.
pub fn of(totals: &Totals, causes: &[Bottleneck], gpu: &Gpu, curves: usize) -> Option<Value> {
    let cause = |Bottleneck { cause, share, text, advice, location, .. }: &Bottleneck| {
        let label = cause.label(Nouns::of(gpu));
        json!({ "label": label, "share": share, "text": text, "advice": advice, "location": location })
    };
    let measure = |Measure { label, share, text }| json!({ "label": label, "share": share.map(rounded), "text": text });
    Some(json!({
        "shape": chevrons(&totals.shape),
        "bottlenecks": Vec::from_iter(causes.iter().map(cause)),
        "measures": Vec::from_iter(measures(totals, gpu).into_iter().map(measure)),
        "roofline": roofline::of(totals, gpu)?,
        "levels": memory::levels(totals, gpu),
        "sides": memory::sides(totals, gpu),
        "curves": curves,
    }))
}
