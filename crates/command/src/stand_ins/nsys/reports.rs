//! The tables of `nsys stats`, with Nsight Systems' columns.

use std::collections::BTreeMap;

use clap::ValueEnum;
use softwarp_explain::numbers::{share, whole};
use softwarp_explain::printable;
use softwarp_explain::terminal::column_widths;

use super::{Event, Kind};
use crate::profile::csv::as_text;

const MEGABYTE: f64 = 1e6;

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Report {
    #[value(alias = "nvtxsum")]
    NvtxSum,
    #[value(alias = "gpukernsum")]
    CudaGpuKernSum,
    #[value(alias = "gpumemtimesum")]
    CudaGpuMemTimeSum,
    #[value(alias = "gpumemsizesum")]
    CudaGpuMemSizeSum,
    #[value(alias = "gpusum")]
    CudaGpuSum,
    #[value(alias = "gputrace")]
    CudaGpuTrace,
}

#[derive(Clone)]
enum Cell {
    /// With its decimals.
    Number(f64, usize),
    Text(String),
    Empty,
}

struct Table {
    title: &'static str,
    columns: Vec<String>,
    rows: Vec<Vec<Cell>>,
}

/// The columns of text that end an event's row, and the amount to add up. `None` leaves the event out.
type Key = Option<(Vec<String>, f64)>;

impl Report {
    pub const DEFAULT: [Self; 4] =
        [Self::NvtxSum, Self::CudaGpuKernSum, Self::CudaGpuMemTimeSum, Self::CudaGpuMemSizeSum];

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    fn table(self, events: &[Event], gpu: &str) -> Table {
        let key = |event: &Event| -> Key {
            let timed = |first: Option<&str>| {
                (first.into_iter().chain([&*event.name]).map(str::to_owned).collect(), event.duration_ns as f64)
            };
            match (self, &event.kind) {
                (Self::NvtxSum, Kind::Range { is_pushed }) => {
                    Some(timed(Some(if *is_pushed { "PushPop" } else { "StartEnd" })))
                }
                (Self::CudaGpuKernSum, Kind::Kernel { .. }) | (Self::CudaGpuMemTimeSum, Kind::Transfer { .. }) => {
                    Some(timed(None))
                }
                (Self::CudaGpuMemSizeSum, Kind::Transfer { bytes, .. }) => {
                    Some((timed(None).0, *bytes as f64 / MEGABYTE))
                }
                (Self::CudaGpuSum, Kind::Kernel { .. }) => Some(timed(Some("CUDA_KERNEL"))),
                (Self::CudaGpuSum, Kind::Transfer { .. }) => Some(timed(Some("MEMORY_OPER"))),
                _ => None,
            }
        };
        let (title, count, last): (_, _, &[&str]) = match self {
            Self::NvtxSum => ("NVTX Range Summary", "Instances", &["Style", "Range"]),
            Self::CudaGpuKernSum => ("CUDA GPU Kernel Summary", "Instances", &["Name"]),
            Self::CudaGpuMemTimeSum => ("CUDA GPU MemOps Summary (by Time)", "Count", &["Operation"]),
            Self::CudaGpuMemSizeSum => ("CUDA GPU MemOps Summary (by Size)", "Count", &["Operation"]),
            Self::CudaGpuSum => ("CUDA GPU Summary (Kernels/MemOps)", "Instances", &["Category", "Operation"]),
            Self::CudaGpuTrace => return trace(events, gpu),
        };
        let is_time = !matches!(self, Self::CudaGpuMemSizeSum);
        let (totals, unit): (&[&str], _) =
            if is_time { (&["Time (%)", "Total Time (ns)"], "ns") } else { (&["Total (MB)"], "MB") };
        let figures = ["Avg", "Med", "Min", "Max", "StdDev"].map(|figure| format!("{figure} ({unit})"));
        let columns = totals
            .iter()
            .chain([&count])
            .copied()
            .chain(figures.iter().map(String::as_str))
            .chain(last.iter().copied());
        Table {
            title,
            columns: columns.map(str::to_owned).collect(),
            rows: summary(events.iter().filter_map(key), is_time),
        }
    }

    pub fn in_columns(self, events: &[Event], gpu: &str) -> String {
        let Table { title, columns, rows } = self.table(events, gpu);
        let Some(first) = rows.first() else { return format!("SKIPPED: there is no data for {}.\n\n", self.name()) };
        let shown = |cell: &Cell| match cell {
            Cell::Number(value, decimals) => {
                let text = format!("{value:.decimals$}");
                let (integer, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
                whole(integer.parse().unwrap_or(*value)) + fraction
            }
            Cell::Text(text) => printable(text),
            Cell::Empty => String::new(),
        };
        let mut lines =
            Vec::from_iter([columns].into_iter().chain(rows.iter().map(|row| row.iter().map(shown).collect())));
        let widths = column_widths(&lines);
        lines.insert(1, widths.iter().map(|width| "-".repeat(*width)).collect());
        let mut text = format!("\n ** {title} ({}):\n\n", self.name());
        for line in lines {
            let cells = line.iter().zip(&widths).zip(first).map(|((cell, width), kind)| match kind {
                Cell::Text(_) => format!("{cell:width$}"),
                _ => format!("{cell:>width$}"),
            });
            text += &format!(" {}\n", Vec::from_iter(cells).join("  ").trim_end());
        }
        text + "\n"
    }

    pub fn separated(self, events: &[Event], gpu: &str, delimiter: u8) -> String {
        let Table { columns, rows, .. } = self.table(events, gpu);
        let plain = |cell: &Cell| match cell {
            Cell::Number(value, decimals) => format!("{value:.decimals$}"),
            Cell::Text(text) if text.starts_with("[CUDA ") => printable(text),
            Cell::Text(text) => as_text(text),
            Cell::Empty => String::new(),
        };
        let mut table = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        for line in [columns].into_iter().chain(rows.iter().map(|row| row.iter().map(plain).collect())) {
            table.write_record(line).expect("the rows are as long as the heading");
        }
        String::from_utf8_lossy(&table.into_inner().expect("it writes to memory")).into_owned()
    }
}

/// The greatest total first.
fn summary(amounts: impl Iterator<Item = (Vec<String>, f64)>, is_time: bool) -> Vec<Vec<Cell>> {
    let mut groups = BTreeMap::<_, Vec<f64>>::new();
    amounts.for_each(|(key, amount)| groups.entry(key).or_default().push(amount));
    let mut groups = Vec::from_iter(groups.into_iter().map(|(key, values)| (values.iter().sum::<f64>(), key, values)));
    groups.sort_by(|a, b| b.0.total_cmp(&a.0));
    let all: f64 = groups.iter().map(|group| group.0).sum();
    let (exact, rounded) = if is_time { (0, 1) } else { (3, 3) };
    let row = |(total, key, mut values): (f64, Vec<String>, Vec<f64>)| {
        values.sort_by(f64::total_cmp);
        let (count, last) = (values.len() as f64, values.len() - 1);
        let (mean, median) = (total / count, values[last / 2].midpoint(values[last.div_ceil(2)]));
        let deviation = share(values.iter().map(|value| (value - mean).powi(2)).sum(), count - 1.0).sqrt();
        let figures =
            [(total, exact), (count, 0), (mean, rounded), (median, rounded), (values[0], exact), (values[last], exact)];
        let figures =
            is_time.then_some((100.0 * share(total, all), 1)).into_iter().chain(figures).chain([(deviation, rounded)]);
        figures.map(|(value, decimals)| Cell::Number(value, decimals)).chain(key.into_iter().map(Cell::Text)).collect()
    };
    groups.into_iter().map(row).collect()
}

fn trace(events: &[Event], gpu: &str) -> Table {
    let row = |Event { name, start_ns, duration_ns, kind }: &Event| {
        let count = |value: u64| Cell::Number(value as f64, 0);
        let mut middle = vec![Cell::Empty; 9];
        let (device, stream) = match *kind {
            Kind::Kernel { device, stream, grid, block, registers } => {
                let sizes = grid.into_iter().chain(block).chain(registers);
                middle.iter_mut().zip(sizes).for_each(|(cell, size)| *cell = count(size.into()));
                (device, stream)
            }
            Kind::Transfer { device, stream, bytes } => {
                let megabytes = bytes as f64 / MEGABYTE;
                (middle[7], middle[8]) =
                    (Cell::Number(megabytes, 3), Cell::Number(1e9 * share(megabytes, *duration_ns as f64), 3));
                (device, stream)
            }
            Kind::Range { .. } => return None,
        };
        let last = vec![Cell::Text(format!("{gpu} ({device})")), count(stream), Cell::Text(name.clone())];
        Some([vec![count(*start_ns), count(*duration_ns)], middle, last].concat())
    };
    let columns =
        "Start (ns),Duration (ns),GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,Bytes (MB),Throughput (MB/s),Device,Strm,Name";
    Table {
        title: "CUDA GPU Trace",
        columns: columns.split(',').map(str::to_owned).collect(),
        rows: events.iter().filter_map(row).collect(),
    }
}

#[test]
fn a_summary_has_the_statistics_of_each_name() {
    let kind = || Kind::Kernel { device: 0, stream: 0, grid: [1; 3], block: [1; 3], registers: None };
    let events =
        [("=b", 500), ("a(int, int)", 1000), ("a(int, int)", 2000), ("a(int, int)", 2500), ("a(int, int)", 4000)]
            .map(|(name, duration_ns)| Event { name: name.to_owned(), start_ns: 0, duration_ns, kind: kind() });
    assert_eq!(
        Report::CudaGpuKernSum.separated(&events, "h100", b','),
        "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name\n\
         95.0,9500,4,2375.0,2250.0,1000,4000,1250.0,\"a(int, int)\"\n5.0,500,1,500.0,500.0,500,500,0.0,'=b\n"
    );
    assert!(Report::CudaGpuKernSum.in_columns(&events, "h100").contains("9,500          4   2,375.0"));
}
