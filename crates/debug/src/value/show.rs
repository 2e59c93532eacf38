//! Values as text, in gdb's notation.

use softwarp_ir::debug_info::Type;
use softwarp_ir::window;

use super::number::Number;
use super::{Lane, Result, Value};

/// How many parts of one value are shown.
const MOST_PARTS: u32 = 200;
/// For an array that does not give its length.
const GUESSED_LENGTH: u64 = 8;

pub fn address(generic: u64) -> String {
    let spaces = [(window::SHARED, "shared"), (window::LOCAL, "local"), (window::PARAM, "param")];
    match spaces.into_iter().find(|(window, _)| generic >> 32 == u64::from(*window)) {
        Some((_, space)) => format!("{space}+{:#x}", generic as u32),
        None => format!("{generic:#x}"),
    }
}

impl Lane<'_> {
    pub fn show(&mut self, value: &Value) -> Result<String> {
        self.show_within(value, &mut MOST_PARTS.clone())
    }

    fn show_within(&mut self, value: &Value, room: &mut u32) -> Result<String> {
        let (count, is_whole) = match &value.ty {
            Type::Array(_, 0) => (GUESSED_LENGTH, false),
            Type::Array(_, count) => (*count, true),
            Type::Structure(_, members) => (members.len() as u64, true),
            _ => return self.show_scalar(value),
        };
        let mut parts = Vec::new();
        while (parts.len() as u64) < count && *room > 0 {
            *room -= 1;
            let (name, part) = match &value.ty {
                Type::Structure(_, members) => {
                    (members[parts.len()].name.as_str(), self.field(value, &members[parts.len()]))
                }
                _ => ("", self.element(value, parts.len() as i64)),
            };
            let text = part.and_then(|part| self.show_within(&part, room));
            match (name, text) {
                ("", Err(why)) if matches!(value.ty, Type::Array(..)) && parts.is_empty() => return Err(why),
                ("", Err(_)) if matches!(value.ty, Type::Array(..)) => break,
                ("", text) => parts.push(text.unwrap_or_else(|why| format!("<{why}>"))),
                (_, text) => parts.push(format!("{name} = {}", text.unwrap_or_else(|why| format!("<{why}>")))),
            }
        }
        parts.extend((!is_whole || (parts.len() as u64) < count).then(|| "...".to_owned()));
        Ok(format!("{{{}}}", parts.join(", ")))
    }

    fn show_scalar(&mut self, value: &Value) -> Result<String> {
        let number = self.number(value)?;
        let integer = number.as_integer();
        Ok(match (&value.ty, number) {
            (_, Number::Float(value, true)) => format!("{value:?}"),
            (_, Number::Float(value, false)) => format!("{:?}", value as f32),
            (Type::Bool, _) => number.is_true().to_string(),
            (Type::Char, _) if (integer as u8).is_ascii_graphic() => format!("'{}'", integer as u8 as char),
            (Type::Pointer(_), _) => address(integer as u64),
            (Type::Enumeration(bytes, enumerators), _) => {
                let own =
                    enumerators.iter().find(|(_, value)| Number::integer((*value).into(), *bytes, true) == number);
                own.map_or(integer.to_string(), |(name, _)| name.clone())
            }
            (Type::Integer { is_signed: false, .. }, _) => (integer as u128).to_string(),
            _ => integer.to_string(),
        })
    }
}
