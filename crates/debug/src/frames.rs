//! A warp's call stack, and the variables that each frame can see.

use softwarp_ir::SourceLocation;
use softwarp_ir::debug_info::{Scope, Variable};
use softwarp_report::NameForm;

use crate::kernel::DebuggedKernel;
use crate::stepper::{Stepper, WarpId};

/// A call that has not returned, inlined or not.
pub struct Frame<'a> {
    /// In the kernel's code: the function, how many calls are around it, and the instruction that it is at.
    pub function: usize,
    pub depth: usize,
    pub instruction: u32,
    /// `None` for an inlined function that no DWARF names.
    pub name: Option<String>,
    pub location: Option<&'a SourceLocation>,
    /// The outermost first.
    pub scopes: Vec<&'a Scope>,
}

impl<'a> Frame<'a> {
    /// The outermost first. One that a later line declares is not yet in scope.
    pub fn variables(&self) -> impl DoubleEndedIterator<Item = &'a Variable> {
        let line = self.location.map_or(u32::MAX, |at| at.line);
        self.scopes.iter().flat_map(|scope| &scope.variables).filter(move |variable| variable.line <= line)
    }
}

impl DebuggedKernel {
    /// The innermost first.
    fn frames_at(&self, function: usize, depth: usize, instruction: u32) -> Vec<Frame<'_>> {
        let mut location =
            self.kernel().written.get(instruction as usize).and_then(|written| written.location.as_deref());
        let (mut scopes, mut frames) = (self.source.scopes_at(instruction), Vec::new());
        while location.is_some() || frames.is_empty() {
            let outer = location.and_then(|at| at.inlined_at.as_deref());
            let scopes = scopes.split_off(scopes.iter().rposition(|scope| scope.function.is_some()).unwrap_or(0));
            let name = match outer {
                Some(_) => scopes.first().and_then(|scope| Some(scope.function.as_ref()?.name.clone())),
                None => Some(NameForm::Reported.of(&self.functions[function].name)),
            };
            frames.push(Frame { function, depth, instruction, name, location, scopes });
            location = outer;
        }
        frames
    }
}

impl Stepper {
    /// Of the warp's first path, the innermost first. `code` is its own.
    pub fn frames<'a>(&self, code: &'a DebuggedKernel, id: WarpId) -> Vec<Frame<'a>> {
        let Some((innermost, calls)) = self.stack(id) else { return Vec::new() };
        let sites = calls.into_iter().map(|site| &code.segments[site as usize]);
        let stack = Vec::from_iter(sites.map(|site| (site.function, site.last())).chain([innermost]));
        let frames = stack.into_iter().enumerate().rev();
        frames.flat_map(|(depth, (function, instruction))| code.frames_at(function, depth, instruction)).collect()
    }
}
