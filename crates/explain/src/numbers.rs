//! Numbers as people read them.

use softwarp_report::metrics::Unit;

/// Stands for a value that was not measured.
pub const MISSING: &str = "n/a";

pub fn or_missing<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| MISSING.to_owned(), show)
}

pub fn in_unit(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Count | Unit::Cycles => whole(value),
        Unit::Nanoseconds => duration(value),
        Unit::Bytes => bytes(value),
        Unit::Percent => percent(value / 100.0),
        Unit::Ratio => ratio(value),
    }
}

/// With commas between the thousands.
pub fn whole(value: f64) -> String {
    let digits = format!("{value:.0}");
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") || noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", whole(count as f64))
}

/// `share` is from 0 to 1.
pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".to_owned() } else { format!("{:.0}%", 100.0 * share.max(0.0)) }
}

/// With one decimal below 100, unless that decimal is 0.
pub fn ratio(value: f64) -> String {
    let text = if value < 100.0 { format!("{value:.1}") } else { whole(value) };
    text.strip_suffix(".0").unwrap_or(&text).to_owned()
}

pub fn duration(nanoseconds: f64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "µs", "ms", "s"])
}

pub fn bytes(count: f64) -> String {
    scaled(count, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn bandwidth(bytes_per_nanosecond: f64) -> String {
    format!("{} GB/s", if bytes_per_nanosecond < 10.0 { ratio } else { whole }(bytes_per_nanosecond))
}

pub fn flops(operations_per_nanosecond: f64) -> String {
    scaled(1e3 * operations_per_nanosecond, 1000.0, &["MFLOP/s", "GFLOP/s", "TFLOP/s", "PFLOP/s"])
}

/// To three significant figures, in the largest unit in which the value is at least 1.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.round() >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = match value {
        _ if unit == 0 || value.fract() == 0.0 && step == 1024.0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

/// `part / whole`, or 0 if `whole` is 0.
pub fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_figures_and_a_fitting_unit() {
        assert_eq!([0.0, 999.4, 1000.0, 1234567.0].map(whole), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([950.0, 4600.0, 99_960.0, 999_960.0].map(duration), ["950 ns", "4.60 µs", "100 µs", "1.00 ms"]);
        assert_eq!([0.0, 4224.0, 49152.0].map(bytes), ["0 B", "4.12 KiB", "48 KiB"]);
        assert_eq!([0.0, 0.001, 0.614, 1.0].map(percent), ["0%", "<1%", "61%", "100%"]);
        assert_eq!([counted(1, "pass"), counted(2, "launch"), counted(0, "SM")], ["1 pass", "2 launches", "0 SMs"]);
    }
}
