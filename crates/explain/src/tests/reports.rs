use serde_json::{Value, json};
use softwarp_report::Report;
use softwarp_report::trace::{Instruction, LaunchTrace};

use super::*;
use crate::Sources;
use crate::comparison::differences;
use crate::page::PageData;
use crate::terminal::{self, Layout};

fn terminal_report(launches: &[LaunchReport]) -> String {
    let mut sources = Sources::built_in([("app.cu".to_owned(), "\n\n\n\n\n\n  y[i] = x[i];")].into_iter());
    let mut layout = Layout::new(100, false);
    terminal::report(&mut layout, &kernels(launches), &h100(), &mut sources);
    layout.finish()
}

/// Only the first launch has a trace.
fn page_data(launches: &[LaunchReport]) -> String {
    let (gpu, kernels) = (h100(), kernels(launches));
    let mut data = PageData::new("./app </script>", &Report::new(gpu.name.clone()), &gpu, &kernels);
    for (number, launch) in launches.iter().enumerate() {
        data.add(number, launch.clone(), &gpu, (number == 0).then_some(()));
    }
    let trace = LaunchTrace { instructions: vec![Instruction::default()], ..LaunchTrace::default() };
    data.finish(|()| Ok(trace.clone()), &mut Sources::default()).unwrap().to_string()
}

#[test]
fn launches_fold_by_shape_and_their_lines_merge() {
    let launch = |lines: [u32; 2]| example(&[], &lines.map(|line| stalled(line, Stall::Wait))).launch();
    let kernels = kernels(&[launch([3, 7]), Example { blocks: 1, ..streaming() }.launch(), launch([5, 7])]);
    let shapes = kernels.timed()[0].shapes();
    assert_eq!(Vec::from_iter(shapes.iter().map(|totals| totals.launches)), [2, 1]);
    let lines = Vec::from_iter(shapes[0].lines.iter().map(|line| (line.line, line.instructions / REQUESTS)));
    assert_eq!(lines, [(3, 1), (5, 1), (7, 2)]);
}

#[test]
fn the_terminal_report_gives_the_time_the_line_and_the_bottleneck() {
    let text = terminal_report(&[streaming().launch(), streaming().launch()]);
    for words in ["2 launches took 200 µs", "<<<16896, 256>>>", "DRAM 90%", "y[i] = x[i];", "DRAM bandwidth, about"] {
        assert!(text.contains(words), "no `{words}` in {text}");
    }
    assert!(!text.contains("n/a"), "{text}");
}

#[test]
fn the_page_holds_equal_summaries_once_and_cannot_end_its_script() {
    let untimed = LaunchReport { profile: None, ..streaming().launch() };
    let text = page_data(&[streaming().launch(), untimed, streaming().launch()]);
    assert!(!text.contains('<'));
    let data: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(data["launches"], json!([[0, 0, 0, 0, 100_000, 0, 0], [2, 0, 0, 0, 100_000, 0, 0]]));
    assert_eq!(data["labels"], json!(["DRAM bandwidth"]));
    assert_eq!(["summaries", "details", "omitted"].map(|part| data[part].as_array().unwrap().len()), [1, 1, 2]);
}

#[test]
fn a_missing_metric_is_shown_as_missing() {
    let lacking = streaming().without(&[Metric::AchievedOccupancy, Metric::DramWriteBytes]);
    let rows = differences(&streaming().totals(), &lacking.totals());
    assert_eq!(rows, [["occupancy", "0%", "n/a"], ["DRAM traffic", "122 MiB", "n/a"]]);
    let text = terminal_report(&[lacking.launch()]);
    assert!(text.contains("n/a achieved") && text.contains("DRAM 90% (n/a)"), "{text}");

    let bare = [streaming().without(&Vec::from_iter(all_metrics())).launch()];
    assert!(terminal_report(&bare).contains("100 µs, n/a cycles"));
    assert_eq!(serde_json::from_str::<Value>(&page_data(&bare)).unwrap()["labels"], json!(["n/a"]));
}
