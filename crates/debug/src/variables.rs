//! Answers questions about the source's variables, across a warp's lanes.

use softwarp_exec::Bits;
use softwarp_ir::debug_info::{RESULT_REGISTER, Type};
use softwarp_report::debug::{Address, DebugEvent, Values};
use softwarp_report::expression::Expression;

use crate::stepper::{Stepper, WarpId};
use crate::value::{Lane, Result, Value};

/// A frame of a warp's first path, from the innermost.
pub type FrameId = (WarpId, usize);

impl Stepper {
    /// Gives a result for each of `lanes`. Other paths are at other instructions, so only the first path's lanes count.
    fn in_lanes<T>(
        &mut self,
        (id, frame): FrameId,
        lanes: u64,
        mut work: impl FnMut(&mut Lane) -> T,
    ) -> Result<Vec<(usize, T)>> {
        let (code, lanes) = (self.code.clone(), lanes & self.first_path_lanes(id));
        let frames = self.frames(&code, id);
        let frame = frames.get(frame).ok_or("the warp has exited")?;
        if lanes == 0 {
            return Err("no such lane is active".to_owned());
        }
        Ok(Bits(lanes).map(|lane| (lane, work(&mut Lane { stepper: self, code: &code, id, frame, lane }))).collect())
    }

    fn across_lanes(
        &mut self,
        frame: FrameId,
        name: &str,
        value: impl Fn(&mut Lane) -> Result<Value>,
    ) -> Result<Values> {
        let mut is_scalar = true;
        let texts = self.in_lanes(frame, u64::MAX, |lane| {
            let value = value(lane)?;
            is_scalar &= value.ty.is_scalar();
            lane.show(&value)
        })?;
        if let [(_, Err(why)), rest @ ..] = &texts[..]
            && rest.iter().all(|(_, text)| text.is_err())
        {
            return Err(why.clone());
        }
        let mut lanes = vec![None; self.code.kernel().warp_size as usize];
        texts
            .into_iter()
            .for_each(|(lane, text)| lanes[lane] = Some(text.unwrap_or_else(|_| "<unreadable>".to_owned())));
        Ok(Values { name: name.to_owned(), lanes, is_scalar })
    }

    /// A register alone is shown in all lanes, whether or not they are active.
    pub fn print(&mut self, frame: FrameId, text: &str, expression: &Expression) -> DebugEvent {
        let code = self.code.clone();
        if let Expression::Name(name) = expression
            && self
                .frames(&code, frame.0)
                .get(frame.1)
                .is_none_or(|own| frame.1 == 0 && code.variable(own, name).is_none())
            && let Some(register) = self.register(frame.0, name)
        {
            return DebugEvent::Register(Some(register));
        }
        DebugEvent::Values(self.across_lanes(frame, text, |lane| lane.evaluate(expression)))
    }

    pub fn locals(&mut self, frame: FrameId) -> Vec<Values> {
        let code = self.code.clone();
        let mut variables =
            self.frames(&code, frame.0).get(frame.1).map(|own| Vec::from_iter(own.variables())).unwrap_or_default();
        variables.sort_by_key(|variable| variable.line);
        let (lanes, warp_size) = (self.first_path_lanes(frame.0), code.kernel().warp_size);
        let values = variables.into_iter().map(|variable| {
            self.across_lanes(frame, &variable.name, |lane| lane.variable(variable)).unwrap_or_else(|why| {
                let text = |lane| (lanes >> lane & 1 == 1).then(|| format!("<{why}>"));
                Values { name: variable.name.clone(), lanes: (0..warp_size).map(text).collect(), is_scalar: false }
            })
        });
        values.collect()
    }

    /// Those of `lanes` in which it holds.
    pub fn lanes_where(&mut self, id: WarpId, lanes: u64, condition: &Expression) -> Result<u64> {
        let results = self.in_lanes((id, 0), lanes, |lane| lane.is_true(condition))?;
        results.into_iter().try_fold(0, |lanes, (lane, holds)| Ok(lanes | u64::from(holds?) << lane))
    }

    /// In the first of `lanes`.
    pub fn locate(&mut self, frame: FrameId, lanes: u64, expression: &Expression) -> Result<(Address, u64)> {
        self.in_lanes(frame, lanes, |lane| lane.evaluate(expression).and_then(|value| lane.extent(&value)))?
            .swap_remove(0)
            .1
    }

    /// What a function has just returned, if that is a scalar.
    pub fn returned(&mut self, id: WarpId, function: usize, ty: &Type) -> Option<Values> {
        let (index, ty) = (self.code.register_index(function, RESULT_REGISTER)?, self.code.source.types.resolve(ty));
        let result = |lane: &mut Lane| {
            let bits =
                lane.stepper.register_at(id, (function, index), usize::MAX, lane.lane).filter(|_| ty.is_scalar());
            Ok(Value::of(ty.clone(), bits.ok_or("it has no value")?.into()))
        };
        self.across_lanes((id, 0), "the value returned", result).ok()
    }
}
