//! What a warp's instructions have done that its timing depends on, from when they execute until they issue.

use softwarp_exec::stepping::Position;
use softwarp_ir::Space;

use crate::memory::{CachePolicy, RequestKind};

#[derive(Clone, Copy)]
pub enum Record {
    /// An access is one of the next six. One that has several parts has `Also` between them.
    NoLanes,
    Shared {
        wavefronts: u32,
        latency: u32,
    },
    /// So many `Line`s follow.
    Lookups {
        lines: u32,
        lookups: u32,
        wavefronts: u16,
        kind: RequestKind,
        policy: CachePolicy,
    },
    Constant {
        address: u64,
    },
    /// AMD's scalar load.
    Scalar {
        address: u64,
        bytes: u8,
        space: Space,
        is_weak: bool,
    },
    /// Its event is still in the port.
    Ranges,
    Also,
    /// `turns` are the updates of one word that follow each other in an atomic.
    Line {
        line: u64,
        sectors: u8,
        turns: u8,
    },
    /// AMD's mask of active lanes, from this instruction on.
    Exec(u64),
    /// It comes before the end of its segment.
    Sleep {
        nanoseconds: u32,
    },
    /// The end of a segment is one of these three.
    At {
        segment: u32,
        lanes: u64,
        diverged: bool,
    },
    Blocked,
    Exited,
    /// The warp starts, or leaves a barrier.
    Resumed {
        segment: u32,
        lanes: u64,
    },
}

impl Record {
    #[inline(always)]
    pub fn at(Position { segment, lanes }: Position, diverged: bool) -> Self {
        Self::At { segment, lanes, diverged }
    }
}

/// A queue that is cleared before each burst.
#[derive(Default)]
pub struct Log {
    records: Vec<Record>,
    taken: usize,
}

impl Log {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.taken == self.records.len()
    }

    /// Of those that have been added since it was cleared.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.records.len()
    }

    #[inline(always)]
    pub fn left(&self) -> usize {
        self.records.len() - self.taken
    }

    /// Starts to bring its next records into the host's cache.
    #[inline(always)]
    pub fn preload(&self) {
        [0, 4].into_iter().for_each(|ahead| self.preload_at(ahead));
    }

    #[inline(always)]
    fn preload_at(&self, ahead: usize) {
        softwarp_exec::prefetch(self.records.as_ptr().wrapping_add(self.taken + ahead).cast());
    }

    /// The first line of the next access, if that goes through L1.
    #[inline(always)]
    pub fn next_line(&self) -> Option<u64> {
        if let Some(&Record::Line { line, .. }) = self.records.get(self.taken + 1) { Some(line) } else { None }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.records.clear();
        self.taken = 0;
    }

    #[inline(always)]
    pub fn push(&mut self, record: Record) {
        self.records.push(record);
    }

    #[inline(always)]
    pub fn take(&mut self) -> Record {
        self.taken += 1;
        self.preload_at(6);
        self.records[self.taken - 1]
    }

    /// For a warp that waits at a barrier which has completed: where it goes on, if it does.
    #[inline(always)]
    pub fn take_resumption(&mut self) -> Option<Position> {
        let &Record::Resumed { segment, lanes } = self.records.get(self.taken)? else { return None };
        self.taken += 1;
        Some(Position { segment, lanes })
    }

    /// Says whether the access that is being taken has another part.
    #[inline(always)]
    pub fn continues(&mut self) -> bool {
        let continues = matches!(self.records.get(self.taken), Some(Record::Also));
        self.taken += usize::from(continues);
        continues
    }
}

#[test]
fn four_records_fill_a_line_of_the_hosts_cache() {
    assert_eq!(size_of::<Record>(), 16);
}
