//! Variables, parameters and initialisers.

use softwarp_ir::Texture;

use super::constant::WARP_SIZE_NAME;
use super::token::Token;
use super::{Declaration, Initializer, Name, Parser, Relocation, StateSpace, Ty};
use crate::error::{Result, malformed, unsupported};
use crate::limits;

/// What comes before the names.
#[derive(Clone, Copy)]
struct Specifiers {
    space: StateSpace,
    external: bool,
    managed: bool,
    opaque: bool,
    /// For a `.texref` or a `.surfref`: whether it is the latter.
    is_surface: Option<bool>,
    ty: Ty,
    lanes: u32,
    align: u32,
}

impl<'a> Parser<'a> {
    /// Passes over linking directives, and tells whether `.extern` was one.
    pub(super) fn linkage(&mut self) -> bool {
        let mut external = false;
        while matches!(self.text(), ".extern" | ".visible" | ".weak" | ".common") {
            external |= self.advance().text == ".extern";
        }
        external
    }

    pub(super) fn declarations(&mut self, external: bool) -> Result<Vec<Declaration<'a>>> {
        let specifiers = self.specifiers(external)?;
        if self.sees(b';') {
            return self.expected("a name");
        }
        self.list(b';', |parser| parser.declarator(specifiers))
    }

    /// A list in parentheses, if there is one.
    pub(super) fn parameters(&mut self) -> Result<Vec<Declaration<'a>>> {
        if !self.eat(b'(') {
            return Ok(Vec::new());
        }
        self.list(b')', |parser| {
            if !matches!(parser.text(), ".param" | ".reg") {
                return parser.expected("`.param` or `.reg`");
            }
            let specifiers = parser.specifiers(false)?;
            let declaration = parser.declarator(specifiers)?;
            if declaration.count.is_some() {
                return malformed(declaration.name.at, "a parameter has one name");
            }
            Ok(declaration)
        })
    }

    /// The list after `.attribute`. Tells whether it has `.managed`.
    pub(super) fn attributes(&mut self) -> Result<bool> {
        self.expect(b'(')?;
        let managed = self.list(b')', |parser| {
            if parser.eat_word(".unified") {
                parser.expect(b'(')?;
                parser.list(b')', Self::integer)?;
                return Ok(false);
            }
            if parser.eat_word(".managed") { Ok(true) } else { parser.expected("`.managed` or `.unified`") }
        })?;
        Ok(managed.contains(&true))
    }

    fn specifiers(&mut self, external: bool) -> Result<Specifiers> {
        let (mut space, mut ty, mut lanes, mut align) = (None, None, 1, 0);
        let (mut managed, mut opaque, mut pointer) = (false, false, false);
        let mut is_surface = None;
        while self.token == Token::Dotted {
            let word = self.advance();
            match (word.text, StateSpace::named(word.text), Ty::named(word.text)) {
                // What follows `.ptr` describes the memory that the parameter points to.
                (".ptr", ..) => pointer = true,
                (".align", ..) if pointer => drop(self.alignment()?),
                (_, Some(_), _) if pointer => {}
                (".align", ..) => align = self.alignment()?,
                (".attribute", ..) => managed |= self.attributes()?,
                (".v2", ..) => lanes = 2,
                (".v4", ..) => lanes = 4,
                (".v8", ..) => lanes = 8,
                (".texref" | ".samplerref" | ".surfref", ..) => {
                    (opaque, ty) = (true, ty.or(Some(Ty::B64)));
                    is_surface = (word.text != ".samplerref").then_some(word.text == ".surfref");
                }
                (_, named @ Some(_), _) if space.is_none() => space = named,
                (_, _, named @ Some(_)) if ty.is_none() => ty = named,
                _ => return malformed(word.at, format!("unexpected `{}` in a declaration", word.text)),
            }
        }
        let Some(space) = space else { return self.expected("a state space") };
        let Some(ty) = ty else { return self.expected("a type") };
        if ty == Ty::Pred && (space != StateSpace::Reg || lanes > 1) {
            return malformed(self.at(), "a predicate must be a scalar register");
        }
        let align = if align == 0 { ty.bytes() * lanes } else { align };
        Ok(Specifiers {
            space,
            external,
            managed,
            opaque: opaque || space == StateSpace::Texture,
            is_surface,
            ty,
            lanes,
            align,
        })
    }

    fn alignment(&mut self) -> Result<u32> {
        let at = self.at();
        match self.count()? {
            align if align.is_power_of_two() && u64::from(align) <= limits::ALIGNMENT => Ok(align),
            _ => malformed(at, format!("an alignment is a power of two up to {}", limits::ALIGNMENT)),
        }
    }

    /// The `<N>` that stands for many names, if it is there.
    pub(super) fn name_count(&mut self) -> Result<Option<u32>> {
        if !self.eat(b'<') {
            return Ok(None);
        }
        let count = self.count()?;
        self.expect(b'>')?;
        Ok(Some(count))
    }

    fn declarator(&mut self, specifiers: Specifiers) -> Result<Declaration<'a>> {
        let Specifiers { space, external, managed, opaque, is_surface, ty, lanes, align } = specifiers;
        let name = if self.sees(b'_') { self.advance() } else { self.name()? };
        let count = self.name_count()?;
        let mut shape = Vec::new();
        while self.eat(b'[') {
            if shape.len() == limits::NESTING {
                return unsupported(name.at, format!("dimensions are past the limit of {}", limits::NESTING));
            }
            shape.push(if self.sees(b']') && shape.is_empty() { 0 } else { self.integer()? });
            self.expect(b']')?;
        }
        if space == StateSpace::Reg && !shape.is_empty() {
            return malformed(name.at, "registers cannot be arrays");
        }
        if count.is_some() && space != StateSpace::Reg && space != StateSpace::Param {
            return unsupported(name.at, "only registers and parameters can be declared as `name<N>`");
        }
        shape.extend((lanes > 1).then_some(u64::from(lanes)));

        let mut initial = Initializer::default();
        let is_plain = space == StateSpace::Global && shape.is_empty() && !self.sees(b'=');
        if let Some(is_surface) = is_surface.filter(|_| is_plain) {
            // A reference is a variable that holds what an object's handle points to. The driver fills it in.
            initial.bytes = Texture { is_surface, ..Texture::default() }.encode().into();
            let bytes = Texture::BYTES as u64;
            return Ok(Declaration {
                name,
                space,
                external,
                managed,
                opaque: false,
                ty,
                lanes,
                align,
                bytes,
                count,
                initial,
            });
        }
        if self.eat(b'=') {
            if !matches!(space, StateSpace::Global | StateSpace::Const) || external {
                return malformed(
                    name.at,
                    "only the definition of a `.global` or `.const` variable has an initialiser",
                );
            } else if opaque {
                self.skip_braces()?;
            } else {
                let length = self.initializer(name, ty, &shape, 0, &mut initial)?;
                shape.iter_mut().take(1).filter(|stated| **stated == 0).for_each(|stated| *stated = length);
                self.initial_bytes += initial.bytes.len() as u64;
            }
        }
        let bytes = size_of(name, ty, &shape)?;
        Ok(Declaration { name, space, external, managed, opaque, ty, lanes, align, bytes, count, initial })
    }

    /// Fills in the part of a variable that has this shape. Gives the length of its first dimension.
    fn initializer(&mut self, name: Name, ty: Ty, shape: &[u64], start: u64, to: &mut Initializer<'a>) -> Result<u64> {
        let Some((&length, inner)) = shape.split_first() else {
            return self.initial_value(ty, start, to).map(|()| 1);
        };
        let stride = size_of(name, ty, inner)?;
        self.expect(b'{')?;
        let mut index = 0;
        let mut element = |parser: &mut Self| {
            let offset = start + index * stride;
            if (index == length && length != 0) || stride == 0 || offset > limits::VARIABLE_BYTES {
                return malformed(parser.at(), format!("too many values for `{}`", name.text));
            }
            index += 1;
            parser.initializer(name, ty, inner, offset, to).map(drop)
        };
        self.nested(|parser| parser.list(b'}', &mut element))?;
        Ok(index)
    }

    fn initial_value(&mut self, ty: Ty, offset: u64, to: &mut Initializer<'a>) -> Result<()> {
        let at = self.at();
        let bytes = ty.bytes() as usize;
        if self.initial_bytes + offset + bytes as u64 > limits::INITIAL_BYTES {
            return unsupported(at, format!("initialisers are past the limit of {} bytes", limits::INITIAL_BYTES));
        }
        let offset = offset as usize;
        to.bytes.resize(offset + bytes, 0);

        let masked = self.token == Token::Number && self.text().len() > 3 && self.peek().0 == Token::Mark(b'(');
        let mask = if masked { self.integer().and_then(|mask| self.expect(b'(').map(|()| mask))? } else { u64::MAX };
        if self.token == Token::Name && self.text() != WARP_SIZE_NAME {
            let mut symbol = self.advance();
            let generic = symbol.text == "generic" && self.eat(b'(');
            if generic {
                symbol = self.name()?;
                self.expect(b')')?;
            }
            let addend = self.offset()?;
            to.pointers.push((symbol, Relocation { offset, bytes: bytes.min(8), generic, addend, mask }));
        } else {
            let bits =
                if masked { Some(Relocation::select(mask, self.integer()?)) } else { self.constant()?.bits_as(ty) };
            let Some(bits) = bits else { return malformed(at, format!("this is not a value of type `{ty}`")) };
            to.bytes[offset..].copy_from_slice(&u128::from(bits).to_le_bytes()[..bytes]);
        }
        if masked { self.expect(b')') } else { Ok(()) }
    }
}

fn size_of(name: Name, ty: Ty, shape: &[u64]) -> Result<u64> {
    match shape.iter().fold(u64::from(ty.bytes()), |bytes, &length| bytes.saturating_mul(length)) {
        bytes if bytes <= limits::VARIABLE_BYTES => Ok(bytes),
        _ => unsupported(name.at, format!("`{}` is past the limit of {} bytes", name.text, limits::VARIABLE_BYTES)),
    }
}
