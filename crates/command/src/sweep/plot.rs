//! Each point's time against the axis with the most values, with a line for each combination of the others.

use std::error::Error;

use plotters::prelude::*;

use super::plan::Plan;
use super::store::PointResult;
use super::table::TOTAL;
use crate::text::escaped;

pub const TITLE: &str = "Simulated time of all kernels";
/// Okabe and Ito's, which colour-blind readers can tell apart. With three marks they give 21 lines.
const COLOURS: [(u8, u8, u8); 7] =
    [(0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167), (230, 159, 0), (86, 180, 233), (0, 0, 0)];
const MOST_LINES: usize = 3 * COLOURS.len();
const CHART_WIDTH: u32 = 800;
const FONT: (&str, u32) = ("sans-serif", 14);

/// Its label, and for each point the number of its value and its microseconds.
type Series = (String, Vec<(usize, f64)>);

pub fn draw(plan: &Plan, results: &[Option<PointResult>]) -> Result<String, Box<dyn Error>> {
    let across = plan.axes.iter().enumerate().max_by_key(|(_, axis)| axis.values.len());
    let (name, values) = across.map_or(("", &[][..]), |(_, axis)| (&axis.name, &axis.values));
    let lines = lines(plan, results, across.map(|(index, _)| index));
    let most = lines.iter().flat_map(|(_, points)| points).map(|(_, time)| *time).fold(1e-3, f64::max);
    let title = match lines.len() {
        ..=MOST_LINES => TITLE.to_owned(),
        count => format!("{TITLE}: the first {MOST_LINES} of {count} lines"),
    };

    let key_width = lines.iter().map(|(label, _)| 40 + 7 * label.len() as u32).max().unwrap_or(0);
    let mut text = String::new();
    let root = SVGBackend::with_string(&mut text, (CHART_WIDTH + key_width, 540)).into_drawing_area();
    root.fill(&WHITE)?;
    let (left, key) = root.split_horizontally(CHART_WIDTH);
    // Values stand evenly apart, which suits names and doublings alike.
    let mut chart = ChartBuilder::on(&left)
        .caption(title, (FONT.0, 18))
        .margin(20)
        .x_label_area_size(48)
        .y_label_area_size(80)
        .build_cartesian_2d(-0.5..values.len().max(1) as f64 - 0.5, 0.0..1.1 * most)?;
    let is_whole = |at: f64| (at - at.round()).abs() < 1e-6;
    let label = |at: &f64| values.get(at.round() as usize).filter(|_| is_whole(*at)).cloned().unwrap_or_default();
    let mut mesh = chart.configure_mesh();
    mesh.disable_x_mesh().max_light_lines(0).label_style(FONT).x_desc(name).y_desc("µs");
    mesh.x_labels((values.len() + 2).min(20)).x_label_formatter(&label).draw()?;
    for (index, (label, points)) in lines.iter().take(MOST_LINES).enumerate() {
        let (red, green, blue) = COLOURS[index % COLOURS.len()];
        let colour = RGBColor(red, green, blue);
        let points = || points.iter().map(|(at, time)| (*at as f64, *time));
        chart.draw_series(LineSeries::new(points(), colour.stroke_width(2)))?;
        macro_rules! mark {
            ($shape:ident) => {{
                chart.draw_series(points().map(|at| $shape::new(at, 5, colour.filled())))?;
                let y = 56 + 22 * index as i32;
                if !label.is_empty() {
                    key.draw(&$shape::new((8, y + 5), 5, colour.filled()))?;
                    key.draw(&Text::new(label.as_str(), (20, y), FONT))?;
                }
            }};
        }
        match index % 3 {
            0 => mark!(Circle),
            1 => mark!(TriangleMarker),
            _ => mark!(Cross),
        }
    }
    root.present()?;
    drop(chart);
    drop((left, key, root));
    // The backend escapes markup, but XML has no way to hold a control character.
    Ok(escaped(&text))
}

/// Points that failed are left out.
fn lines(plan: &Plan, results: &[Option<PointResult>], across: Option<usize>) -> Vec<Series> {
    let mut lines: Vec<Series> = Vec::new();
    for (point, result) in plan.points.iter().zip(results) {
        let Some(PointResult { error: None, kernels, .. }) = result else { continue };
        let others = plan.axes.iter().zip(&point.values).enumerate();
        let others = others.filter(|(index, (axis, _))| Some(*index) != across && axis.values.len() > 1);
        let label = Vec::from_iter(others.map(|(_, (axis, value))| format!("{}={value}", axis.name))).join(" ");
        let at = across.and_then(|axis| plan.axes[axis].values.iter().position(|value| *value == point.values[axis]));
        let mark =
            (at.unwrap_or(0), kernels.iter().filter_map(|kernel| kernel.get(TOTAL)?.as_f64()).sum::<f64>() / 1e3);
        match lines.iter_mut().find(|(known, _)| *known == label) {
            Some((_, points)) => points.push(mark),
            None => lines.push((label, vec![mark])),
        }
    }
    lines
}
