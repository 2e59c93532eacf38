//! Follows `.loc` directives, and `inlined_at` back to the outermost caller.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use softwarp_ir::SourceLocation;

use crate::syntax::SourcePosition;
use crate::{Module, limits};

#[derive(Default)]
pub(super) struct Locations {
    pub current: Option<Arc<SourceLocation>>,
    /// The latest chain that ends at each position, and its length. `inlined_at` gives only the
    /// caller's position, and means the last `.loc` that had it.
    chains: FxHashMap<SourcePosition, (Arc<SourceLocation>, u32)>,
}

impl Locations {
    pub fn set(&mut self, module: &Module, position: SourcePosition, inlined_at: Option<SourcePosition>) {
        let locate = |SourcePosition { file, line, column }, inlined_at| {
            module
                .files
                .get(&file)
                .map(|file| Arc::new(SourceLocation { file: file.clone(), line, column, inlined_at }))
        };
        let caller = inlined_at.and_then(|at| self.chains.get(&at).cloned().or_else(|| Some((locate(at, None)?, 1))));
        let (caller, length) = match caller {
            Some((caller, length)) if length < limits::INLINING => (Some(caller), length + 1),
            Some((caller, length)) => (caller.inlined_at.clone(), length),
            None => (None, 1),
        };
        let location = locate(position, caller);
        self.chains.extend(location.clone().map(|location| (position, (location, length))));
        // Line 0 marks code that the compiler made up. The line before it is the best guide.
        if position.line != 0 {
            self.current = location;
        }
    }
}
