//! Evaluates expressions.

use softwarp_ir::debug_info::{MOST_DEPTH, Member, Type, Variable};
use softwarp_ir::scalar::float_value;
use softwarp_ir::{FloatType, RegisterFormat};
use softwarp_report::expression::{Binary, Expression, Unary};

use super::number::Number;
use super::{Home, Lane, Result, Value};
use crate::frames::Frame;
use crate::kernel::DebuggedKernel;

impl DebuggedKernel {
    /// The innermost of that name.
    pub(crate) fn variable<'a>(&'a self, frame: &Frame<'a>, name: &str) -> Option<&'a Variable> {
        let globals = || self.source.globals.iter();
        let in_namespace = || globals().find(|variable| variable.name.rsplit("::").next() == Some(name));
        frame.variables().rev().chain(globals()).find(|variable| variable.name == name).or_else(in_namespace)
    }
}

impl Lane<'_> {
    pub fn is_true(&mut self, condition: &Expression) -> Result<bool> {
        self.evaluate_number(condition).map(Number::is_true)
    }

    pub fn evaluate(&mut self, expression: &Expression) -> Result<Value> {
        Ok(match expression {
            Expression::Integer(value) => {
                let bytes = if i32::try_from(*value).is_ok() { 4 } else { 8 };
                Number::integer((*value).into(), bytes, i64::try_from(*value).is_ok()).into()
            }
            Expression::Double(bits) => Number::Float(f64::from_bits(*bits), true).into(),
            Expression::Float(bits) => Number::Float(f32::from_bits(*bits).into(), false).into(),
            Expression::Name(name) => self.named(name)?,
            Expression::Member(whole, name) => {
                let whole = self.evaluate(whole)?;
                self.member(whole, name)?.ok_or_else(|| format!("there is no member `{name}`"))?
            }
            Expression::Index(array, index) => {
                let (array, index) = (self.evaluate(array)?, self.evaluate_number(index)?);
                self.element(&array, index.as_integer() as i64)?
            }
            Expression::Slice(first, count) => {
                let first = self.evaluate(first)?;
                Value { ty: Type::Array(first.ty.clone().into(), (*count).into()), ..first }
            }
            Expression::Unary(operator, operand) => self.unary(*operator, operand)?,
            Expression::Binary(operator, left, right) => self.binary(*operator, left, right)?,
            Expression::Cast(name, stars, operand) => {
                let named = self.types().named(name).ok_or_else(|| format!("there is no type `{name}`"))?;
                let ty = self.types().resolve(&(0..*stars).fold(named, |ty, _| Type::Pointer(ty.into())));
                let number = self.evaluate_number(operand)?;
                match ty {
                    Type::Float(float @ (FloatType::F32 | FloatType::F64)) => {
                        Number::float(number.as_float(), float == FloatType::F64).into()
                    }
                    Type::Bool => Value::of(ty, number.is_true().into()),
                    Type::Integer { .. } | Type::Char | Type::Enumeration(..) | Type::Pointer(_) => {
                        Value::of(ty, number.as_integer() as u128)
                    }
                    _ => return Err(format!("a number cannot be cast to `{name}`")),
                }
            }
        })
    }

    fn named(&mut self, name: &str) -> Result<Value> {
        if let Some(variable) = self.code.variable(self.frame, name) {
            return self.variable(variable);
        }
        if let Some(this) = self.code.variable(self.frame, "this")
            && let Ok(Some(member)) = self.variable(this).and_then(|this| self.member(this, name))
        {
            return Ok(member);
        }
        let enumerator = self.code.source.enumerators.get(name.rsplit("::").next().unwrap_or(name));
        let enumerator = enumerator.map(|(ty, value)| Value::of(self.types().resolve(ty), *value as u128));
        self.built_in(name).or(enumerator).or_else(|| self.typed_register(name)).ok_or_else(|| self.code.lacks(name))
    }

    fn built_in(&self, name: &str) -> Option<Value> {
        let (shape, warp_size) = (self.stepper.grid.shape(), self.code.kernel().warp_size);
        let (thread, [width, height, _]) = (self.id.1 as u32 * warp_size + self.lane as u32, shape.block);
        let sizes = match name {
            "threadIdx" => [thread % width, thread / width % height, thread / width / height],
            "blockIdx" => shape.block_id(self.stepper.blocks[self.id.0].number),
            "blockDim" => shape.block,
            "gridDim" => shape.grid,
            "warpSize" => return Some(Value::of(Type::INT, warp_size.into())),
            "true" | "false" => return Some(Value::of(Type::Bool, (name == "true").into())),
            "nullptr" | "NULL" => return Some(Value::of(Type::Pointer(Type::Void.into()), 0)),
            _ => return None,
        };
        let member =
            |(name, offset): (&str, u64)| Member { name: name.to_owned(), ty: Type::UNSIGNED, offset, bits: None };
        let ty = Type::Structure(12, [("x", 0), ("y", 4), ("z", 8)].map(member).into());
        Some(Value::of(ty, sizes.iter().rev().fold(0, |bits, size| bits << 32 | u128::from(*size))))
    }

    fn typed_register(&mut self, name: &str) -> Option<Value> {
        let index = self.code.register_index(self.frame.function, name)?;
        let ty = match self.code.functions[self.frame.function].names[index].reading {
            RegisterFormat::Integer(bits) => Type::Integer { bytes: (bits / 8).into(), is_signed: true },
            RegisterFormat::Float32 => Type::Float(FloatType::F32),
            RegisterFormat::Float64 => Type::Float(FloatType::F64),
            RegisterFormat::Mask => Type::Bool,
        };
        Some(Value::of(ty, self.register(name)?.into()))
    }

    /// As in gdb, `.` and `->` both go through a pointer.
    fn member(&mut self, whole: Value, name: &str) -> Result<Option<Value>> {
        let mut pending = vec![if let Type::Pointer(_) = whole.ty { self.element(&whole, 0)? } else { whole }];
        for _ in 0..MOST_DEPTH {
            let Some(whole) = pending.pop() else { break };
            let Type::Structure(_, members) = &whole.ty else { continue };
            if let Some(member) = members.iter().find(|member| member.name == name) {
                return self.field(&whole, member).map(Some);
            }
            pending.extend(
                members.iter().filter(|member| member.name.is_empty()).filter_map(|base| self.field(&whole, base).ok()),
            );
        }
        Ok(None)
    }

    pub(super) fn field(&mut self, whole: &Value, Member { ty, offset, bits, .. }: &Member) -> Result<Value> {
        let part = whole.part(self.types().resolve(ty), *offset);
        let Some((first, width)) = *bits else { return self.referent(part) };
        let holder = Type::Integer { bytes: (first + width).div_ceil(8).into(), is_signed: false };
        let top = self.bits(&part.part(holder, 0))? << (128 - first - width);
        let is_signed = matches!(part.ty, Type::Integer { is_signed: true, .. } | Type::Char);
        Ok(Value::of(part.ty, if is_signed { (top as i128 >> (128 - width)) as u128 } else { top >> (128 - width) }))
    }

    pub(super) fn element(&mut self, array: &Value, index: i64) -> Result<Value> {
        let (Type::Array(element, _) | Type::Pointer(element)) = &array.ty else {
            return Err("that is neither an array nor a pointer".to_owned());
        };
        let start = match array.ty {
            Type::Pointer(_) => &Value { ty: Type::Void, home: Home::Memory(self.bits(array)? as u64) },
            _ => array,
        };
        Ok(start.part(self.types().resolve(element), self.types().size_of(element).wrapping_mul(index as u64)))
    }

    pub(super) fn number(&mut self, value: &Value) -> Result<Number> {
        let is_signed = match value.ty {
            Type::Array(..) => return Ok(Number::integer(value.address()?.into(), 8, false)),
            Type::Float(FloatType::F64) => return Ok(Number::Float(f64::from_bits(self.bits(value)? as u64), true)),
            Type::Float(FloatType::F32) => {
                return Ok(Number::Float(f32::from_bits(self.bits(value)? as u32).into(), false));
            }
            Type::Float(narrow) => {
                return Ok(Number::Float(float_value(narrow, false, self.bits(value)? as u64), false));
            }
            Type::Integer { is_signed, .. } => is_signed,
            Type::Char | Type::Enumeration(..) => true,
            Type::Bool | Type::Pointer(_) | Type::Reference(_) => false,
            Type::Void | Type::Structure(..) | Type::Entry(_) => return Err("that is no number".to_owned()),
        };
        Ok(Number::integer(self.bits(value)? as i128, self.types().size_of(&value.ty), is_signed))
    }

    fn evaluate_number(&mut self, expression: &Expression) -> Result<Number> {
        self.evaluate(expression).and_then(|value| self.number(&value))
    }

    fn unary(&mut self, operator: Unary, operand: &Expression) -> Result<Value> {
        let (value, minus_one) = (self.evaluate(operand)?, Number::integer(-1, 4, true));
        let truth = |holds: bool| Ok(Value::of(Type::Bool, holds.into()));
        match operator {
            Unary::Dereference => self.element(&value, 0),
            Unary::AddressOf => Ok(Value::of(Type::Pointer(value.ty.clone().into()), value.address()?.into())),
            Unary::Absolute if self.number(&value)?.as_float() >= 0.0 => Ok(value),
            Unary::Negate | Unary::Absolute => self.number(&value)?.apply(Binary::Multiply, minus_one),
            Unary::Complement => self.number(&value)?.apply(Binary::BitXor, minus_one),
            Unary::Not => truth(!self.number(&value)?.is_true()),
            Unary::IsNan => truth(self.number(&value)?.as_float().is_nan()),
            Unary::IsInfinite => truth(self.number(&value)?.as_float().is_infinite()),
        }
    }

    fn binary(&mut self, operator: Binary, left: &Expression, right: &Expression) -> Result<Value> {
        if let Binary::And | Binary::Or = operator {
            let first = self.is_true(left)?;
            let holds = if first == (operator == Binary::Or) { first } else { self.is_true(right)? };
            return Ok(Value::of(Type::Bool, holds.into()));
        }
        let (mut left, mut right) = (self.evaluate(left)?, self.evaluate(right)?);
        let target = |value: &Value| {
            if let Type::Pointer(target) | Type::Array(target, _) = &value.ty { Some(target.clone()) } else { None }
        };
        if operator == Binary::Add && target(&right).is_some() {
            std::mem::swap(&mut left, &mut right);
        }
        let (first, second) = (self.number(&left)?, self.number(&right)?);
        let (Binary::Add | Binary::Subtract, Some(element)) = (operator, target(&left)) else {
            return first.apply(operator, second);
        };
        let size = i128::from(self.types().size_of(&element).max(1));
        Ok(match (operator, target(&right)) {
            (Binary::Subtract, Some(_)) => {
                Value::of(Type::LONG, (first.as_integer().wrapping_sub(second.as_integer()) / size) as u128)
            }
            _ => {
                let step = second.as_integer().wrapping_mul(if operator == Binary::Add { size } else { -size });
                Value::of(Type::Pointer(element), first.as_integer().wrapping_add(step) as u128)
            }
        })
    }
}
