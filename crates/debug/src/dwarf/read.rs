//! Reads DWARF's tree of entries.

use std::ops::Range;
use std::sync::Arc;

use gimli::{AttributeValue, DwAt, EntriesTreeNode, Operation, RawLocListEntry, Result, UnitRef};
use softwarp_ir::debug_info::{
    DebugUnit, EVERYWHERE, Function, MOST_DEPTH, Member, Piece, Scope, SourceInfo, Storage, Term, Type, Variable,
};
use softwarp_ir::{FloatType, SourceLocation, window};
use softwarp_report::NameForm;

use super::{Reader, location};

type Entry<'a, 'data> = gimli::DebuggingInformationEntry<'a, 'a, Reader<'data>>;
type Node<'a, 'tree, 'data> = EntriesTreeNode<'a, 'a, 'tree, Reader<'data>>;

pub fn read(units: &[DebugUnit]) -> Result<SourceInfo> {
    let mut info = SourceInfo::default();
    for (number, DebugUnit { sections, files }) in (0..).zip(units) {
        let section =
            |id: gimli::SectionId| Reader::new(sections.get(id.name()).map_or(&[], Vec::as_slice), gimli::LittleEndian);
        let dwarf = gimli::Dwarf::load(|id| Ok::<_, gimli::Error>(section(id)))?;
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = without_lines(&dwarf, header)?;
            let mut reader = UnitReader { unit: unit.unit_ref(&dwarf), number, files, info: &mut info, depth: 0 };
            let mut top = Scope::default();
            reader.children(unit.entries_tree(None)?.root()?, &mut top, "")?;
            info.globals.extend(top.variables);
        }
    }
    Ok(info)
}

/// PTX has its lines in `.loc`, and no section for them, without which gimli would refuse the unit.
fn without_lines<'a>(
    dwarf: &gimli::Dwarf<Reader<'a>>,
    header: gimli::UnitHeader<Reader<'a>>,
) -> Result<gimli::Unit<Reader<'a>>> {
    Ok(gimli::Unit {
        abbreviations: dwarf.abbreviations(&header)?,
        header,
        name: None,
        comp_dir: None,
        low_pc: 0,
        str_offsets_base: gimli::DebugStrOffsetsBase(0),
        addr_base: gimli::DebugAddrBase(0),
        loclists_base: gimli::DebugLocListsBase(0),
        rnglists_base: gimli::DebugRngListsBase(0),
        line_program: None,
        dwo_id: None,
    })
}

/// Empty for code that the kernel does not reach.
fn instructions(start: u64, end: u64) -> Range<u32> {
    if [start, end].map(|address| address >> 32) == [u64::from(window::CODE); 2] {
        start as u32..end as u32
    } else {
        0..0
    }
}

struct UnitReader<'a, 'data> {
    unit: UnitRef<'a, Reader<'data>>,
    number: u64,
    files: &'a [Arc<str>],
    info: &'a mut SourceInfo,
    depth: usize,
}

impl<'data> UnitReader<'_, 'data> {
    /// An inlined copy, or a definition, has some only through the entry that it refers to.
    fn attribute(&self, entry: &Entry<'_, 'data>, name: DwAt) -> Option<AttributeValue<Reader<'data>>> {
        let origin = |entry: &Entry<'_, 'data>| {
            let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            let AttributeValue::UnitRef(offset) = links.into_iter().find_map(|link| entry.attr_value(link).ok()?)?
            else {
                return None;
            };
            self.unit.unit.entry(offset).ok()
        };
        let mut origins = std::iter::successors(origin(entry), |entry| origin(entry)).take(MOST_DEPTH);
        entry.attr_value(name).ok()?.or_else(|| origins.find_map(|entry| entry.attr_value(name).ok()?))
    }

    fn number(&self, entry: &Entry<'_, 'data>, name: DwAt) -> Option<u64> {
        match self.attribute(entry, name)? {
            AttributeValue::Addr(value) | AttributeValue::FileIndex(value) => Some(value),
            AttributeValue::Sdata(value) => Some(value as u64),
            AttributeValue::Exprloc(gimli::Expression(mut bytes)) => {
                match Operation::parse(&mut bytes, self.unit.encoding()).ok()? {
                    Operation::PlusConstant { value } => Some(value),
                    _ => None,
                }
            }
            value => value.udata_value(),
        }
    }

    fn name(&self, entry: &Entry<'_, 'data>) -> String {
        let text = self.attribute(entry, gimli::DW_AT_name).and_then(|value| self.unit.attr_string(value).ok());
        text.map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
    }

    fn reference(&self, offset: gimli::UnitOffset) -> u64 {
        self.number << 32 | offset.to_debug_info_offset(&self.unit.header).map_or(0, |offset| offset.0 as u64)
    }

    fn type_of(&self, entry: &Entry<'_, 'data>) -> Type {
        match self.attribute(entry, gimli::DW_AT_type) {
            Some(AttributeValue::UnitRef(offset)) => Type::Entry(self.reference(offset)),
            Some(AttributeValue::DebugInfoRef(offset)) => Type::Entry(self.number << 32 | offset.0 as u64),
            _ => Type::Void,
        }
    }

    /// Adds the variables and scopes to `scope`, and gives what a type is made of. `prefix` has the namespaces.
    fn children(&mut self, node: Node<'_, '_, 'data>, scope: &mut Scope, prefix: &str) -> Result<Parts> {
        let (mut children, mut parts) = (node.children(), Parts::default());
        self.depth += 1;
        while let Some(child) = children.next()?.filter(|_| self.depth < 4 * MOST_DEPTH) {
            let entry = child.entry();
            match entry.tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    scope.variables.extend(self.variable(entry, prefix)?)
                }
                gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_lexical_block => {
                    self.scope(child, scope)?
                }
                gimli::DW_TAG_namespace => {
                    let name = self.name(entry);
                    self.children(
                        child,
                        scope,
                        &if name.is_empty() { prefix.to_owned() } else { format!("{prefix}{name}::") },
                    )?;
                }
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance => parts.members.extend(self.member(entry)),
                gimli::DW_TAG_enumerator => {
                    // nvcc mangles those of an `enum class`.
                    let name = NameForm::Function.of(&self.name(entry));
                    parts.enumerators.push((name, self.number(entry, gimli::DW_AT_const_value).unwrap_or(0) as i64));
                }
                gimli::DW_TAG_subrange_type => {
                    let from_bound = || Some(self.number(entry, gimli::DW_AT_upper_bound)?.wrapping_add(1));
                    let count = self.number(entry, gimli::DW_AT_count).or_else(from_bound);
                    parts.dimensions.push(count.filter(|count| *count < u32::MAX.into()).unwrap_or(0));
                }
                _ => self.add_type(child)?,
            }
        }
        self.depth -= 1;
        Ok(parts)
    }

    fn scope(&mut self, node: Node<'_, '_, 'data>, outer: &mut Scope) -> Result<()> {
        let (entry, tag) = (node.entry(), node.entry().tag());
        let number = |name| self.number(entry, name);
        let start = number(gimli::DW_AT_low_pc).unwrap_or(0);
        let is_length = !matches!(self.attribute(entry, gimli::DW_AT_high_pc), Some(AttributeValue::Addr(_)));
        let end = number(gimli::DW_AT_high_pc).unwrap_or(0).wrapping_add(if is_length { start } else { 0 });
        let call = number(gimli::DW_AT_call_file).and_then(|file| {
            let (file, line) =
                (self.files.get((file as usize).checked_sub(1)?)?.clone(), number(gimli::DW_AT_call_line)? as u32);
            Some(SourceLocation { file, line, column: 0, inlined_at: None })
        });
        let function = (tag != gimli::DW_TAG_lexical_block).then(|| Function {
            name: self.name(entry),
            result: self.type_of(entry),
            call,
        });
        let mut scope = Scope { range: instructions(start, end), function, ..Scope::default() };
        self.children(node, &mut scope, "")?;
        match tag {
            _ if scope.range.is_empty() => {}
            gimli::DW_TAG_subprogram => self.info.functions.push(scope),
            _ => outer.inner.push(scope),
        }
        Ok(())
    }

    fn variable(&self, entry: &Entry<'_, 'data>, prefix: &str) -> Result<Option<Variable>> {
        let (name, mut locations) = (self.name(entry), Vec::new());
        let mut add = |range, expression: gimli::Expression<_>| {
            locations.extend(location::parse(expression.0, self.unit.encoding()).map(|pieces| (range, pieces)));
        };
        match (entry.attr_value(gimli::DW_AT_location)?, self.number(entry, gimli::DW_AT_const_value)) {
            (Some(AttributeValue::Exprloc(expression)), _) => add(EVERYWHERE, expression),
            (Some(AttributeValue::LocationListsRef(offset)), _) => {
                // The addresses are labels, so no base applies.
                let mut list = self.unit.raw_locations(offset)?;
                while let Some(RawLocListEntry::AddressOrOffsetPair { begin, end, data }) = list.next()? {
                    add(instructions(begin, end), data);
                }
            }
            (_, Some(value)) => locations
                .push((EVERYWHERE, vec![Piece { storage: Storage::Value(Term::Constant(value)), bytes: None }])),
            _ => {}
        }
        let line =
            self.number(entry, gimli::DW_AT_decl_line).filter(|_| entry.tag() == gimli::DW_TAG_variable).unwrap_or(0)
                as u32;
        Ok((!name.is_empty()).then(|| Variable {
            name: prefix.to_owned() + &name,
            ty: self.type_of(entry),
            line,
            locations,
        }))
    }

    /// `None` for a static one.
    fn member(&self, entry: &Entry<'_, 'data>) -> Option<Member> {
        let number = |name| self.number(entry, name);
        let offset = number(gimli::DW_AT_data_member_location).unwrap_or(0);
        let first_bit = |width: u64| {
            // Before DWARF 4 it counts from the most significant bit.
            let old = || {
                (8 * number(gimli::DW_AT_byte_size)?).checked_sub(number(gimli::DW_AT_bit_offset)?.checked_add(width)?)
            };
            number(gimli::DW_AT_data_bit_offset).or_else(old).map(|first| (first, width))
        };
        let bits = number(gimli::DW_AT_bit_size).and_then(first_bit);
        let offset = offset.wrapping_add(bits.map_or(0, |(first, _)| first / 8));
        let bits = bits.map(|(first, width)| (first as u32 % 8, width.clamp(1, 64) as u32));
        let is_static = entry.attr_value(gimli::DW_AT_external).ok()?.is_some();
        (!is_static).then(|| Member { name: self.name(entry), ty: self.type_of(entry), offset, bits })
    }

    fn add_type(&mut self, node: Node<'_, '_, 'data>) -> Result<()> {
        let entry = node.entry();
        let (tag, key, name, inner) =
            (entry.tag(), self.reference(entry.offset()), self.name(entry), self.type_of(entry));
        let bytes = self.number(entry, gimli::DW_AT_byte_size).unwrap_or(0);
        let encoding = self.attribute(entry, gimli::DW_AT_encoding);
        let Parts { members, enumerators, dimensions } = self.children(node, &mut Scope::default(), "")?;
        let ty = match (tag, encoding) {
            (gimli::DW_TAG_base_type, Some(AttributeValue::Encoding(encoding))) => match (encoding, bytes) {
                (gimli::DW_ATE_float, 2) => Type::Float(FloatType::F16),
                (gimli::DW_ATE_float, 4) => Type::Float(FloatType::F32),
                (gimli::DW_ATE_float, 8) => Type::Float(FloatType::F64),
                (gimli::DW_ATE_boolean, _) => Type::Bool,
                _ if name == "char" => Type::Char,
                (_, 1..=16) => Type::Integer {
                    bytes,
                    is_signed: [gimli::DW_ATE_signed, gimli::DW_ATE_signed_char].contains(&encoding),
                },
                _ => Type::Void,
            },
            (gimli::DW_TAG_pointer_type, _) => Type::Pointer(inner.into()),
            (gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type, _) => Type::Reference(inner.into()),
            (gimli::DW_TAG_array_type, _) => dimensions
                .iter()
                .take(MOST_DEPTH)
                .rev()
                .fold(inner, |element, count| Type::Array(element.into(), *count)),
            (gimli::DW_TAG_enumeration_type, _) => {
                self.info
                    .enumerators
                    .extend(enumerators.iter().map(|(name, value)| (name.clone(), (Type::Entry(key), *value))));
                Type::Enumeration(bytes.clamp(1, 8), enumerators.into())
            }
            // CUDA's 16-bit floats are classes around their bits.
            (gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type, _) => {
                match name.as_str() {
                    "__half" => Type::Float(FloatType::F16),
                    "__nv_bfloat16" => Type::Float(FloatType::Bf16),
                    _ => Type::Structure(bytes, members.into()),
                }
            }
            (
                gimli::DW_TAG_typedef
                | gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type,
                _,
            ) => inner,
            _ => return Ok(()),
        };
        self.info.types.names.insert(name, Type::Entry(key));
        self.info.types.entries.insert(key, ty);
        Ok(())
    }
}

#[derive(Default)]
struct Parts {
    members: Vec<Member>,
    enumerators: Vec<(String, i64)>,
    dimensions: Vec<u64>,
}
