//! Writes tracks of slices as Perfetto's protocol buffers. The messages have only the fields that are needed.

use std::cmp::Reverse;
use std::io::{self, Write};

use prost::Message;

#[derive(Message)]
struct Trace {
    #[prost(message, optional, tag = "1")]
    packet: Option<Packet>,
}

#[derive(Message)]
struct Packet {
    #[prost(uint64, optional, tag = "8")]
    timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    sequence: u32,
    #[prost(message, optional, tag = "11")]
    event: Option<TraceEvent>,
    #[prost(message, optional, tag = "60")]
    track: Option<Track>,
}

#[derive(Message)]
struct Track {
    #[prost(uint64, tag = "1")]
    uuid: u64,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(uint64, optional, tag = "5")]
    parent: Option<u64>,
    #[prost(int32, tag = "11")]
    child_ordering: i32,
    #[prost(int32, tag = "12")]
    rank: i32,
}

#[derive(Message)]
struct TraceEvent {
    #[prost(message, repeated, tag = "4")]
    annotations: Vec<Annotation>,
    #[prost(int32, tag = "9")]
    kind: i32,
    #[prost(uint64, tag = "11")]
    track: u64,
    #[prost(string, tag = "23")]
    name: String,
}

#[derive(Clone, Message)]
pub struct Annotation {
    #[prost(uint64, optional, tag = "3")]
    pub number: Option<u64>,
    #[prost(string, optional, tag = "6")]
    pub text: Option<String>,
    #[prost(string, tag = "10")]
    pub name: String,
}

const BEGIN: i32 = 1;
const END: i32 = 2;
const INSTANT: i32 = 3;
const BY_RANK: i32 = 3;

/// In nanoseconds.
pub struct Slice {
    pub name: String,
    pub start: u64,
    pub end: u64,
    pub annotations: Vec<Annotation>,
}

pub struct Writer<'a> {
    pub output: &'a mut dyn Write,
    pub tracks: u64,
}

impl Writer<'_> {
    fn put(&mut self, packet: Packet) -> io::Result<()> {
        self.output.write_all(&Trace { packet: Some(Packet { sequence: 1, ..packet }) }.encode_to_vec())
    }

    fn event(&mut self, time: u64, event: TraceEvent) -> io::Result<()> {
        self.put(Packet { timestamp: Some(time), event: Some(event), ..Packet::default() })
    }

    /// Tracks show in the order in which they are made.
    pub fn track(&mut self, name: &str, parent: Option<u64>) -> io::Result<u64> {
        self.tracks += 1;
        let track = Track {
            uuid: self.tracks,
            name: name.to_owned(),
            parent,
            child_ordering: BY_RANK,
            rank: self.tracks as i32,
        };
        self.put(Packet { track: Some(track), ..Packet::default() }).map(|()| self.tracks)
    }

    /// Slices that overlap go on several tracks of the one name, unless one lies within the other and they `nest`.
    pub fn slices(&mut self, name: &str, parent: u64, mut slices: Vec<Slice>, nest: bool) -> io::Result<()> {
        slices.sort_by_key(|slice| (slice.start, Reverse(slice.end)));
        // Each track, with the ends of its open slices.
        let mut tracks: Vec<(u64, Vec<u64>)> = Vec::new();
        for Slice { name: own, start, end, annotations } in slices {
            self.close(&mut tracks, start)?;
            let index = tracks.iter().position(|(_, open)| open.last().is_none_or(|outer| nest && end <= *outer));
            if index.is_none() {
                tracks.push((self.track(name, Some(parent))?, Vec::new()));
            }
            let index = index.unwrap_or(tracks.len() - 1);
            self.event(
                start,
                TraceEvent {
                    annotations,
                    kind: if start == end { INSTANT } else { BEGIN },
                    track: tracks[index].0,
                    name: own,
                },
            )?;
            tracks[index].1.extend((start < end).then_some(end));
        }
        self.close(&mut tracks, u64::MAX)
    }

    fn close(&mut self, tracks: &mut [(u64, Vec<u64>)], until: u64) -> io::Result<()> {
        for (track, open) in tracks {
            while let Some(end) = open.pop_if(|end| *end <= until) {
                self.event(end, TraceEvent { kind: END, track: *track, ..TraceEvent::default() })?;
            }
        }
        Ok(())
    }
}
