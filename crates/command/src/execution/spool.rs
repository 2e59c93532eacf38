//! A program's launches, kept on disk until the reports are written: a profile of each can take many kilobytes.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use softwarp_report::LaunchReport;
use softwarp_report::trace::{Frame, LaunchTrace, Span};
use tempfile::SpooledTempFile;

const BYTES_IN_MEMORY: usize = 4 << 20;
const MOST_SPANS: usize = 500_000;
const MOST_FRAMES: usize = 8;

pub struct Spool {
    file: SpooledTempFile,
    entries: Vec<Entry>,
    /// By connection and time of submission.
    traces: HashMap<(usize, u64), SpooledTrace>,
    /// Each with its connection.
    pub spans: Vec<(usize, Span)>,
    pub lost_spans: u64,
    /// The last ones.
    pub frames: VecDeque<Frame>,
    length: u64,
    /// The first write that failed.
    error: Option<String>,
}

#[derive(Clone)]
pub struct SpooledTrace {
    bytes: Range<u64>,
    pub has_instructions: bool,
}

pub struct SpooledLaunch {
    pub connection: usize,
    pub launch: LaunchReport,
    pub trace: Option<SpooledTrace>,
}

struct Entry {
    submitted: u64,
    connection: usize,
    bytes: Range<u64>,
}

impl Spool {
    /// The file has no name, so nothing is left in `folder`.
    pub fn new(folder: &Path) -> Self {
        let (entries, traces, spans, lost_spans, frames, length, error) = Default::default();
        Self {
            file: SpooledTempFile::new_in(BYTES_IN_MEMORY, folder),
            entries,
            traces,
            spans,
            lost_spans,
            frames,
            length,
            error,
        }
    }

    fn append(&mut self, value: &impl Serialize) -> Option<Range<u64>> {
        let json = serde_json::to_vec(value).expect("a record is plain data");
        if let Err(error) = self.file.write_all(&json) {
            self.error.get_or_insert(format!("cannot keep the launches in the cache: {error}"));
            return None;
        }
        self.length += json.len() as u64;
        Some(self.length - json.len() as u64..self.length)
    }

    pub fn push(&mut self, submitted: u64, connection: usize, launch: &LaunchReport) {
        let bytes = self.append(launch);
        self.entries.extend(bytes.map(|bytes| Entry { submitted, connection, bytes }));
    }

    pub fn push_trace(&mut self, submitted: u64, connection: usize, trace: &LaunchTrace) {
        let (bytes, has_instructions) = (self.append(trace), !trace.instructions.is_empty());
        self.traces.extend(bytes.map(|bytes| ((connection, submitted), SpooledTrace { bytes, has_instructions })));
    }

    pub fn push_span(&mut self, connection: usize, span: Span) {
        if self.spans.len() < MOST_SPANS { self.spans.push((connection, span)) } else { self.lost_spans += 1 }
    }

    pub fn push_frame(&mut self, frame: Frame) {
        self.frames.drain(..self.frames.len().saturating_sub(MOST_FRAMES - 1));
        self.frames.push_back(frame);
    }

    pub fn trace(&mut self, at: &SpooledTrace) -> io::Result<LaunchTrace> {
        read(&mut self.file, &at.bytes)
    }

    /// In the order of submission, with processes numbered in the order of their first launches. Nothing may be pushed after.
    pub fn launches(&mut self) -> impl Iterator<Item = io::Result<LaunchReport>> {
        self.stored().map(|stored| Ok(stored?.launch))
    }

    /// Like `launches`, with each one's connection and trace.
    pub fn stored(&mut self) -> impl Iterator<Item = io::Result<SpooledLaunch>> {
        self.entries.sort_by_key(|entry| entry.submitted);
        let (file, traces, mut numbers) = (&mut self.file, &self.traces, HashMap::new());
        let launches = self.entries.iter().map(move |&Entry { connection, ref bytes, submitted }| {
            let launch: LaunchReport = read(file, bytes)?;
            let next = numbers.len() as u32;
            let process = *numbers.entry((connection, launch.process)).or_insert(next);
            Ok(SpooledLaunch {
                connection,
                launch: LaunchReport { process, ..launch },
                trace: traces.get(&(connection, submitted)).cloned(),
            })
        });
        self.error.clone().map(|error| Err(io::Error::other(error))).into_iter().chain(launches)
    }
}

fn read<T: DeserializeOwned>(file: &mut SpooledTempFile, bytes: &Range<u64>) -> io::Result<T> {
    let mut json = vec![0; (bytes.end - bytes.start) as usize];
    file.seek(SeekFrom::Start(bytes.start))?;
    file.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
