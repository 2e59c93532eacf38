//! Finds the results of a routine that depend on undefined bytes, by running it with different values in them.
//!
//! That needs no rule for each operation. A padded matrix, or a gather from a table that is partly filled, gives
//! defined results wherever it really does.

use std::ops::Range;

use softwarp_check::{RoutineCheck, UndefinedResults};
use softwarp_memory::Allocation;

use super::operands::Operand;

/// As floats of any width these are zero, a NaN and a small positive number. As integers, the second is negative.
const PATTERNS: [u8; 3] = [0x00, 0xff, 0x41];

/// Ranges of addresses in order, none of which touches another.
struct Bytes<'a>(Vec<(Range<u64>, &'a Allocation)>);

impl<'a> Bytes<'a> {
    fn new(ranges: impl Iterator<Item = (Range<u64>, &'a Allocation)>) -> Self {
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_unstable_by_key(|(range, _)| range.start);
        ranges.dedup_by(|(next, _), (range, _)| {
            let touches = next.start <= range.end;
            range.end = if touches { range.end.max(next.end) } else { range.end };
            touches
        });
        Self(ranges)
    }

    fn lengths(&self) -> impl Iterator<Item = (u64, usize, &Allocation)> {
        self.0.iter().map(|(range, allocation)| (range.start, (range.end - range.start) as usize, *allocation))
    }

    fn read(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.lengths().map(|(_, length, _)| length).sum()];
        let mut rest = &mut bytes[..];
        for (address, length, allocation) in self.lengths() {
            allocation.read(address, rest.split_off_mut(..length).expect("there is room for all"));
        }
        bytes
    }

    fn write(&self, mut bytes: &[u8]) {
        for (address, length, allocation) in self.lengths() {
            allocation.write(address, bytes.split_off(..length).expect("they are those that were read"));
        }
    }
}

/// For a routine that has just run. `repeat` runs it again, and says whether it succeeded. Memory ends as it was.
pub fn probe(check: &RoutineCheck, operands: &[Operand], repeat: impl Fn() -> bool) -> Option<UndefinedResults> {
    let mut read = Vec::from_iter(operands.iter().filter(|operand| operand.usage.reads()));
    read.sort_by_key(|operand| operand.usage.writes());
    let undefined = Vec::from_iter(read.into_iter().flat_map(|operand| {
        let parts = operand.ranges().into_iter().flat_map(|range| check.undefined_in(&range));
        parts.map(|part| (part, &*operand.allocation))
    }));
    let (source, undefined) = (undefined.first()?.0.start, Bytes::new(undefined.into_iter()));
    let written = Bytes::new(operands.iter().filter(|operand| operand.usage.writes()).flat_map(|operand| {
        let rows = operand.ranges().into_iter().flat_map(|range| range.rows().map(move |row| row..row + range.bytes));
        rows.map(|row| (row, &*operand.allocation))
    }));

    let (saved, results) = (undefined.read(), written.read());
    let runs = PATTERNS.map(|pattern| {
        undefined.lengths().for_each(|(address, length, allocation)| allocation.fill(address, length, pattern));
        let run = repeat().then(|| written.read());
        undefined.write(&saved);
        written.write(&results);
        run
    });
    let mut found = UndefinedResults { source, ..UndefinedResults::default() };
    let [Some(a), Some(b), Some(c)] = runs else {
        return Some(UndefinedResults { decides_outcome: true, ..found });
    };
    if a == b && b == c {
        return Some(found);
    }
    let (addresses, mut earlier) = (written.0.iter().flat_map(|(range, _)| range.clone()), &undefined.0[..]);
    for (address, ((a, b), c)) in addresses.zip(a.into_iter().zip(b).zip(c)).filter(|(_, ((a, b), c))| a != b || b != c)
    {
        while earlier.first().is_some_and(|(range, _)| range.end <= address) {
            earlier = &earlier[1..];
        }
        let is_untouched = [a, b, c] == PATTERNS && earlier.first().is_some_and(|(range, _)| range.start <= address);
        let ranges = if is_untouched { &mut found.untouched } else { &mut found.dependent };
        match ranges.last_mut() {
            Some(last) if last.end == address => last.end += 1,
            _ => ranges.push(address..address + 1),
        }
    }
    Some(found)
}
