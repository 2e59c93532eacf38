//! A profile as a Perfetto trace: streams, copies, kernels, NVTX's ranges and blocks.

use std::collections::BTreeMap;
use std::io::{self, Write};

use softwarp_explain::diagnosis::{bottlenecks, headline};
use softwarp_explain::numbers::counted;
use softwarp_explain::terminal::chevrons;
use softwarp_explain::{Nouns, Totals, capitalized, short_name};
use softwarp_report::trace::{Span, SpanTrack};

use super::perfetto::{Annotation, Slice, Writer};
use crate::error::tell;
use crate::execution::{Outcome, SpooledLaunch};

const NAME_COLUMNS: usize = 120;
const BLOCK_NAME_COLUMNS: usize = 32;

/// A track of one process. Tracks are shown in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TrackKey {
    Thread(u32),
    Ranges,
    Stream(u32, u64),
    Sm(u32, u32),
}

fn number(name: &str, number: u64) -> Annotation {
    Annotation { name: name.to_owned(), number: Some(number), text: None }
}

fn text(name: &str, text: String) -> Annotation {
    Annotation { name: name.to_owned(), number: None, text: Some(text) }
}

pub fn write(output: &mut dyn Write, outcome: &mut Outcome) -> io::Result<()> {
    let Outcome { gpus, spool: Some(spool), .. } = outcome else { unreachable!("a trace keeps its launches") };
    let mut tracks: BTreeMap<usize, BTreeMap<TrackKey, Vec<Slice>>> = BTreeMap::new();
    let mut add = |connection, key, slice| tracks.entry(connection).or_default().entry(key).or_default().push(slice);
    let (mut traces, mut left_out) = (Vec::new(), 0);
    for (index, stored) in spool.stored().enumerate() {
        let SpooledLaunch { connection, launch, trace } = stored?;
        let (gpu, Some(profile), Some(totals)) = (gpus.of(connection), &launch.profile, Totals::of(&launch)) else {
            continue;
        };
        let bottleneck = headline(&totals, &bottlenecks(&totals, gpu), gpu);
        let (shape, mark) = match launch.modelled {
            true => {
                (text("line", launch.location.as_ref().map(ToString::to_string).unwrap_or_default()), " (modelled)")
            }
            false => (text("shape", chevrons(&totals.shape)), ""),
        };
        let annotations = vec![
            number("launch", index as u64),
            shape,
            number("cycles", profile.cycles),
            text("bottleneck", bottleneck),
        ];
        let (name, start) = (short_name(&launch.kernel, NAME_COLUMNS) + mark, profile.start_ns);
        add(
            connection,
            TrackKey::Stream(launch.device, launch.stream),
            Slice { name, start, end: start + profile.duration_ns, annotations },
        );
        traces
            .extend(trace.map(|trace| {
                (connection, launch.device, short_name(&launch.kernel, BLOCK_NAME_COLUMNS), start, trace)
            }));
        left_out += totals.shape.blocks();
    }
    for (connection, device, name, start, trace) in traces {
        let time = |cycles: u64| start + cycles * 1000 / u64::from(gpus.of(connection).sm.clock_mhz);
        for (block, sm, from, to) in spool.trace(&trace)?.blocks {
            add(
                connection,
                TrackKey::Sm(device, sm),
                Slice {
                    name: name.clone(),
                    start: time(from),
                    end: time(to),
                    annotations: vec![number("block", block)],
                },
            );
            left_out -= 1;
        }
    }
    for (connection, Span { name, track, start_ns, end_ns, bytes }) in spool.spans.iter().cloned() {
        let key = match track {
            SpanTrack::Stream { device, stream } => TrackKey::Stream(device, stream),
            SpanTrack::Thread(thread) => TrackKey::Thread(thread),
            SpanTrack::Ranges => TrackKey::Ranges,
        };
        add(
            connection,
            key,
            Slice {
                name,
                start: start_ns,
                end: end_ns,
                annotations: Vec::from_iter(bytes.map(|bytes| number("bytes", bytes))),
            },
        );
    }
    for (count, what) in
        [(left_out, "block"), (spool.lost_spans, "copy or range")].into_iter().filter(|(count, _)| *count > 0)
    {
        tell(format_args!("note: to stay small, the trace leaves out {}", counted(count, what)));
    }

    let mut writer = Writer { output, tracks: 0 };
    for (process, (connection, own)) in tracks.into_iter().enumerate() {
        let gpu = gpus.of(connection);
        let (root, Nouns { sm, block, .. }, mut groups) =
            (writer.track(&format!("Process {process} on {}", gpu.name), None)?, Nouns::of(gpu), BTreeMap::new());
        for (key, slices) in own {
            let (name, parent) = match key {
                TrackKey::Thread(thread) => (format!("NVTX, thread {thread}"), root),
                TrackKey::Ranges => ("NVTX ranges".to_owned(), root),
                TrackKey::Stream(device, stream) => (format!("Device {device}, stream {stream}"), root),
                TrackKey::Sm(device, number) => {
                    let group = groups
                        .get(&device)
                        .copied()
                        .map_or_else(|| writer.track(&format!("Device {device}, {block}s"), Some(root)), Ok)?;
                    (format!("{} {number}", capitalized(sm)), *groups.entry(device).or_insert(group))
                }
            };
            writer.slices(&name, parent, slices, matches!(key, TrackKey::Thread(_)))?;
        }
    }
    Ok(())
}
