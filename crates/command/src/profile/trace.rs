//! The run as a trace: streams, copies, kernels, NVTX's ranges and blocks.

use std::collections::BTreeMap;
use std::io::{self, Write};

use softwarp_explain::diagnosis::{bottlenecks, headline};
use softwarp_explain::numbers::counted;
use softwarp_explain::terminal::chevrons;
use softwarp_explain::{Nouns, Totals, capitalized, short_name};
use softwarp_report::picture::{Span, SpanPlace};

use super::perfetto::{Fact, Slice, Writer};
use crate::error::tell;
use crate::run::{Outcome, Stored};

const NAME_COLUMNS: usize = 120;
const BLOCK_NAME_COLUMNS: usize = 32;

/// Within a process, in the order in which they show.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Thread(u32),
    Ranges,
    Stream(u32, u64),
    Sm(u32, u32),
}

fn number(name: &str, number: u64) -> Fact {
    Fact { name: name.to_owned(), number: Some(number), text: None }
}

fn text(name: &str, text: String) -> Fact {
    Fact { name: name.to_owned(), number: None, text: Some(text) }
}

pub fn write(output: &mut dyn Write, outcome: &mut Outcome) -> io::Result<()> {
    let Outcome { gpus, spool: Some(spool), .. } = outcome else { unreachable!("a trace keeps its launches") };
    let mut tracks: BTreeMap<usize, BTreeMap<Place, Vec<Slice>>> = BTreeMap::new();
    let mut add =
        |connection, place, slice| tracks.entry(connection).or_default().entry(place).or_default().push(slice);
    let (mut pictures, mut left_out) = (Vec::new(), 0);
    for (index, stored) in spool.stored().enumerate() {
        let Stored { connection, launch, picture } = stored?;
        let (gpu, Some(profile), Some(totals)) = (gpus.of(connection), &launch.profile, Totals::of(&launch)) else {
            continue;
        };
        let bottleneck = headline(&bottlenecks(&totals, gpu), gpu);
        let facts = vec![
            number("launch", index as u64),
            text("shape", chevrons(&totals.shape)),
            number("cycles", profile.cycles),
            text("bottleneck", bottleneck),
        ];
        let (name, start) = (short_name(&launch.kernel, NAME_COLUMNS), profile.start_ns);
        add(
            connection,
            Place::Stream(launch.device, launch.stream),
            Slice { name, start, end: start + profile.duration_ns, facts },
        );
        pictures.extend(picture.map(|picture| {
            (connection, launch.device, short_name(&launch.kernel, BLOCK_NAME_COLUMNS), start, picture)
        }));
        left_out += totals.shape.blocks();
    }
    for (connection, device, name, start, picture) in pictures {
        let time = |cycles: u64| start + cycles * 1000 / u64::from(gpus.of(connection).sm.clock_mhz);
        for (block, sm, from, to) in spool.picture(&picture)?.blocks {
            add(
                connection,
                Place::Sm(device, sm),
                Slice { name: name.clone(), start: time(from), end: time(to), facts: vec![number("block", block)] },
            );
            left_out -= 1;
        }
    }
    for (connection, Span { name, place, start_ns, end_ns, bytes }) in spool.spans.iter().cloned() {
        let place = match place {
            SpanPlace::Stream { device, stream } => Place::Stream(device, stream),
            SpanPlace::Thread(thread) => Place::Thread(thread),
            SpanPlace::Ranges => Place::Ranges,
        };
        add(
            connection,
            place,
            Slice {
                name,
                start: start_ns,
                end: end_ns,
                facts: Vec::from_iter(bytes.map(|bytes| number("bytes", bytes))),
            },
        );
    }
    for (count, what) in
        [(left_out, "block"), (spool.lost_spans, "copy or range")].into_iter().filter(|(count, _)| *count > 0)
    {
        tell(format_args!("note: to stay small, the trace leaves out {}", counted(count, what)));
    }

    let mut writer = Writer { output, tracks: 0 };
    for (process, (connection, places)) in tracks.into_iter().enumerate() {
        let gpu = gpus.of(connection);
        let (root, Nouns { sm, block, .. }, mut groups) =
            (writer.track(&format!("Process {process} on {}", gpu.name), None)?, Nouns::of(gpu), BTreeMap::new());
        for (place, slices) in places {
            let (name, parent) = match place {
                Place::Thread(thread) => (format!("NVTX, thread {thread}"), root),
                Place::Ranges => ("NVTX ranges".to_owned(), root),
                Place::Stream(device, stream) => (format!("Device {device}, stream {stream}"), root),
                Place::Sm(device, number) => {
                    let group = groups
                        .get(&device)
                        .copied()
                        .map_or_else(|| writer.track(&format!("Device {device}, {block}s"), Some(root)), Ok)?;
                    (format!("{} {number}", capitalized(sm)), *groups.entry(device).or_insert(group))
                }
            };
            writer.slices(&name, parent, slices, matches!(place, Place::Thread(_)))?;
        }
    }
    Ok(())
}
