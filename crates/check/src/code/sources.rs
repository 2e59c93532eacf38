//! AMD's code has no mark on an atomic store, or on an atomic load from LDS. Only its source tells.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use softwarp_ir::{Action, AtomicOp, Op, Origin, source};

use super::CheckedKernel;

const BUILTINS: [&str; 3] = ["__hip_atomic_", "__atomic_", "__scoped_atomic_"];
const ASSIGNMENTS: [&str; 13] = ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"];

#[derive(Default)]
pub struct Sources {
    lines: FxHashMap<Arc<str>, Vec<String>>,
    has_lost_exchange: Option<bool>,
}

impl Sources {
    /// Empty if the file is gone.
    fn line(&mut self, file: &Arc<str>, number: u32) -> &str {
        let read = |file: &Arc<str>| {
            let is_file = std::path::Path::new(&**file).is_file();
            let bytes = is_file.then(|| std::fs::read(&**file).ok()).flatten().unwrap_or_default();
            String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
        };
        let lines = self.lines.entry(file.clone()).or_insert_with_key(read);
        lines.get((number as usize).wrapping_sub(1)).map_or("", String::as_str)
    }
}

impl CheckedKernel {
    pub(super) fn is_written_as_atomic(&self, origin: Origin, action: Action) -> bool {
        let (at, sources) = (&self.kernel().written[origin.0 as usize].location, &mut *self.sources.lock());
        if at.as_ref().is_some_and(|at| {
            source::is_toolkit_header(&at.file)
                && at.file.rsplit('/').next().is_some_and(|name| name.contains("atomic"))
        }) {
            return true;
        }
        let text =
            at.as_ref().and_then(|at| sources.line(&at.file, at.line).get((at.column as usize).checked_sub(1)?..));
        let starts_with = |words: &[&str]| words.iter().any(|word| text.is_some_and(|text| text.starts_with(word)));
        let (is_builtin, is_assignment) = (starts_with(&BUILTINS), starts_with(&ASSIGNMENTS));
        is_builtin || action == Action::Write && !is_assignment && self.has_lost_exchange(sources)
    }

    /// Clang up to 16 turns an exchange whose result is unused into a store, and gives that the position of whatever
    /// came before it. The sign is a call in the kernel's lines that has no instruction.
    fn has_lost_exchange(&self, sources: &mut Sources) -> bool {
        if let Some(known) = sources.has_lost_exchange {
            return known;
        }
        let (kernel, mut spans) = (self.kernel(), FxHashMap::<&Arc<str>, (u32, u32)>::default());
        for at in kernel.written.iter().flat_map(|written| source::own_lines([written].into_iter())) {
            let (first, last) = spans.entry(&at.file).or_insert((at.line, at.line));
            (*first, *last) = (at.line.min(*first), at.line.max(*last));
        }
        let insts = kernel.functions.iter().flat_map(|function| function.insts());
        let exchanges = insts.filter(|inst| matches!(inst.op, Op::Atomic(_, AtomicOp::Exchange)));
        let kept = Vec::from_iter(source::own_lines(exchanges.map(|inst| &kernel.written[inst.origin.0 as usize])));
        let is_lost = spans.into_iter().any(|(file, (first, last))| {
            (first..=last).any(|line| {
                sources.line(file, line).contains("atomicExch")
                    && !kept.iter().any(|at| (&at.file, at.line) == (file, line))
            })
        });
        *sources.has_lost_exchange.insert(is_lost)
    }
}
