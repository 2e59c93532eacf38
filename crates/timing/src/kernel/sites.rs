//! Which source line each instruction counts against, where functions are inlined.
//!
//! A helper of a few lines says little about a cost, if it lies in a header or has several callers. Its instructions
//! count against its call.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use softwarp_ir::{SourceLocation, Written, source};

/// The most lines with instructions that a helper has.
const HELPER_LINES: usize = 3;

/// A file and a line.
pub type Place = (Arc<str>, u32);

#[derive(Clone, Default)]
pub struct Site {
    /// `None` where the source is unknown.
    pub place: Option<Place>,
    /// The calls that led there, innermost first, as far as they tell it from others of the same place.
    pub callers: Vec<Place>,
}

fn place(at: &SourceLocation) -> Place {
    (at.file.clone(), at.line)
}

/// Tells apart the calls of a chain by all that led to each, since one line of a template calls many functions.
fn calls(chain: &[&SourceLocation]) -> Vec<u64> {
    let outward = chain.iter().skip(1).rev().scan(0, |outer, at| {
        *outer = FxBuildHasher.hash_one((*outer, &at.file, at.line, at.column));
        Some(*outer)
    });
    Vec::from_iter(outward).into_iter().rev().collect()
}

/// For each instruction.
pub fn of(written: &[Written]) -> Vec<Site> {
    let chain = |own| Vec::from_iter(source::own_lines([own].into_iter()));
    let chains = Vec::from_iter(written.iter().map(chain));
    let (mut bodies, mut callers) = (FxHashMap::<_, FxHashSet<_>>::default(), FxHashMap::<_, FxHashSet<_>>::default());
    for chain in &chains {
        for (pair, call) in chain.windows(2).zip(calls(chain)) {
            bodies.entry(call).or_default().insert(place(pair[0]));
            callers.entry(place(pair[0])).or_default().insert(place(pair[1]));
        }
    }
    let has_several_callers = |at: &SourceLocation| callers.get(&place(at)).is_some_and(|calls| calls.len() > 1);
    let site = |(own, chain): (&Written, &Vec<&SourceLocation>)| {
        let Some(outermost) = chain.last() else {
            return Site { place: source::user_line(own).map(place), callers: Vec::new() };
        };
        let is_in_helper = |(pair, call): &(&[&SourceLocation], u64)| {
            bodies[call].len() <= HELPER_LINES && (pair[0].file != outermost.file || has_several_callers(pair[0]))
        };
        let chain = &chain[chain.windows(2).zip(calls(chain)).take_while(is_in_helper).count()..];
        let telling = chain.windows(2).rposition(|pair| has_several_callers(pair[0])).map_or(0, |at| at + 1);
        Site { place: Some(place(chain[0])), callers: chain[1..=telling].iter().map(|at| place(at)).collect() }
    };
    written.iter().zip(&chains).map(site).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each chain is innermost first. Lines from 100 on are in a header.
    fn lines(chains: &[&[u32]]) -> Vec<Vec<u32>> {
        let at = |inlined_at, &line: &u32| {
            let file = if line >= 100 { "lib.h" } else { "app.cu" }.into();
            Some(Arc::new(SourceLocation { file, line, column: 1, inlined_at }))
        };
        let written = |chain: &&[u32]| Written { text: "".into(), line: 0, location: chain.iter().rfold(None, at) };
        let sites = of(&Vec::from_iter(chains.iter().map(written))).into_iter();
        sites.map(|site| site.place.iter().chain(&site.callers).map(|(_, line)| *line).collect()).collect()
    }

    #[test]
    fn a_short_helper_counts_against_its_call_if_it_has_several_or_is_in_a_header() {
        assert_eq!(lines(&[&[2, 7], &[2, 8], &[3, 9]]), [[7], [8], [3]]);
        let body: [&[u32]; 4] = [&[100, 110, 120, 9], &[121, 9], &[122, 9], &[123, 9]];
        assert_eq!(lines(&body), [[120], [121], [122], [123]]);
    }

    #[test]
    fn a_line_that_calls_many_helpers_makes_none_of_them_long() {
        let chains: [&[u32]; 4] = [&[100, 110, 1], &[101, 110, 2], &[102, 110, 3], &[103, 110, 4]];
        assert_eq!(lines(&chains), [[1], [2], [3], [4]]);
    }

    #[test]
    fn a_long_function_keeps_its_lines_with_the_calls_that_tell_them_apart() {
        let chains: [&[u32]; 5] = [&[1, 20, 30], &[1, 21, 30], &[2, 20, 30], &[3, 20, 30], &[4, 20, 30]];
        assert_eq!(lines(&chains)[0], [1, 20]);
        assert_eq!(lines(&[&[1, 5, 20], &[1, 5, 21]]), [[1, 5, 20], [1, 5, 21]]);
    }
}
