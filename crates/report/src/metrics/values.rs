//! The values of metrics, for one launch and folded over several. A metric that was not measured has no value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Number;

use super::{Fold, Metric};

/// The metrics of one launch. In JSON it is an object by name, in which counts are integers.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "BTreeMap<String, Number>")]
pub struct Metrics {
    known: BTreeMap<Metric, Number>,
    /// Metrics of another release, kept so that its report is read whole.
    unknown: BTreeMap<String, Number>,
}

impl Metrics {
    pub fn set(&mut self, metric: Metric, value: impl Into<Number>) {
        self.known.insert(metric, value.into());
    }

    /// For one that is derived from the others.
    pub fn set_named(&mut self, name: &str, value: f64) {
        let number =
            if value == value as u64 as f64 { Some(Number::from(value as u64)) } else { Number::from_f64(value) };
        if let (None, Some(number)) = (Metric::parse(name), number) {
            self.unknown.insert(name.to_owned(), number);
        }
    }

    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.exact(metric)?.as_f64()
    }

    /// The value as JSON and CSV write it.
    pub fn exact(&self, metric: Metric) -> Option<&Number> {
        self.known.get(&metric)
    }
}

impl From<BTreeMap<String, Number>> for Metrics {
    fn from(mut unknown: BTreeMap<String, Number>) -> Self {
        let mut known = Vec::with_capacity(unknown.len());
        unknown.retain(|name, value| Metric::parse(name).map(|metric| known.push((metric, value.clone()))).is_none());
        Self { known: known.into_iter().collect(), unknown }
    }
}

/// In the order of the names.
impl Serialize for Metrics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let known = self.known.iter().map(|(metric, value)| (metric.name(), value));
        let unknown = self.unknown.iter().map(|(name, value)| (name.as_str(), value));
        BTreeMap::from_iter(known.chain(unknown)).serialize(serializer)
    }
}

/// The metrics of several launches, each folded as the table says over the launches that have it.
#[derive(Clone, Debug)]
pub struct FoldedMetrics(BTreeMap<Metric, WeightedSum>);

#[derive(Clone, Copy, Debug, Default)]
struct WeightedSum {
    sum: f64,
    weight: f64,
}

impl FoldedMetrics {
    /// Of one launch. A metric whose weight is missing cannot be folded, and is left out.
    pub fn of(metrics: &Metrics) -> Self {
        let weighted = |(&metric, value): (&Metric, &Number)| {
            let weight = match metric.definition().fold {
                Fold::Mean => 1.0,
                Fold::WeightedBy(weight) => metrics.get(weight)?,
            };
            Some((metric, WeightedSum { sum: weight * value.as_f64()?, weight }))
        };
        Self(metrics.known.iter().filter_map(weighted).collect())
    }

    pub fn add(&mut self, other: &Self) {
        for (&metric, more) in &other.0 {
            let total = self.0.entry(metric).or_default();
            total.sum += more.sum;
            total.weight += more.weight;
        }
    }

    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0.get(&metric).map(WeightedSum::mean)
    }

    pub fn values(&self) -> impl Iterator<Item = (Metric, f64)> {
        self.0.iter().map(|(&metric, total)| (metric, total.mean()))
    }
}

impl WeightedSum {
    /// A rate whose denominator was 0 in every launch is 0, as it is in each launch's profile.
    fn mean(&self) -> f64 {
        if self.weight > 0.0 { self.sum / self.weight } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::Metric::{Cycles, DramThroughput, L1HitRate, L2HitRate, L2Sectors, TextureRequests};
    use super::*;

    fn launch(values: &[(Metric, u64)]) -> FoldedMetrics {
        let mut metrics = Metrics::default();
        values.iter().for_each(|&(metric, value)| metrics.set(metric, value));
        FoldedMetrics::of(&metrics)
    }

    #[test]
    fn counts_are_averaged_and_rates_are_weighted_by_their_denominators() {
        let mut folded = launch(&[(Cycles, 100), (L2Sectors, 90), (L2HitRate, 100), (DramThroughput, 0)]);
        folded.add(&launch(&[(Cycles, 300), (L2Sectors, 10), (L2HitRate, 0), (DramThroughput, 80)]));
        assert_eq!([L2Sectors, L2HitRate, DramThroughput].map(|each| folded.get(each).unwrap()), [50.0, 90.0, 60.0]);
    }

    #[test]
    fn a_missing_metric_does_not_enter_a_mean() {
        let mut folded = launch(&[(Cycles, 100), (L1HitRate, 50)]);
        folded.add(&launch(&[(Cycles, 300), (TextureRequests, 8), (DramThroughput, 80)]));
        let values = [TextureRequests, DramThroughput, L2Sectors, L1HitRate].map(|each| folded.get(each));
        assert_eq!(values, [Some(8.0), Some(80.0), None, None]);
    }

    #[test]
    fn json_keeps_its_order_its_integers_and_the_metrics_of_other_releases() {
        let json = r#"{"a__new.pct":1.5,"dram__bytes_read.sum":7,"e__new.sum":2,"sm__cycles_active.avg":3.0}"#;
        let metrics: Metrics = serde_json::from_str(json).unwrap();
        assert_eq!([Metric::DramReadBytes, Cycles].map(|each| metrics.get(each)), [Some(7.0), None]);
        assert_eq!(serde_json::to_string(&metrics).unwrap(), json);
    }
}
