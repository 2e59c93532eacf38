//! Where DWARF says that a variable is.

use gimli::{Encoding, Operation, Reader as _};
use softwarp_ir::debug_info::{Piece, Storage, Term};

use super::Reader;

/// A PTX register's number is its name in ASCII, which is too large for gimli's own type.
fn register(bytes: &mut Reader) -> gimli::Result<Term> {
    let name = bytes.read_uleb128()?.to_be_bytes();
    Ok(Term::Register(String::from_utf8_lossy(&name).trim_start_matches('\0').to_owned()))
}

/// `None` for an expression that compilers do not write for PTX.
pub fn parse(mut bytes: Reader, encoding: Encoding) -> Option<Vec<Piece>> {
    const MOST_BYTES: usize = 1024;
    let (mut pieces, mut stack, mut is_value) = (Vec::new(), Vec::<Term>::new(), false);
    let storage = |term: Option<Term>, is_value| {
        term.map_or(Storage::Missing, if is_value { Storage::Value } else { Storage::Memory })
    };
    while let Some(opcode) = bytes.first().filter(|_| bytes.len() <= MOST_BYTES).copied().map(gimli::DwOp) {
        let term = if opcode == gimli::DW_OP_regx || opcode == gimli::DW_OP_bregx {
            bytes.skip(1).ok()?;
            is_value = opcode == gimli::DW_OP_regx;
            let term = register(&mut bytes).ok()?;
            if is_value { term } else { Term::Offset(term.into(), bytes.read_sleb128().ok()? as u64) }
        } else {
            match Operation::parse(&mut bytes, encoding).ok()? {
                Operation::Address { address: 0 } => return None,
                Operation::Address { address: value } | Operation::UnsignedConstant { value } => Term::Constant(value),
                Operation::SignedConstant { value } => Term::Constant(value as u64),
                Operation::PlusConstant { value } => Term::Offset(stack.pop()?.into(), value),
                Operation::Deref { space: false, .. } => Term::Load(stack.pop()?.into()),
                Operation::StackValue => (is_value = true, stack.pop()?).1,
                Operation::Piece { size_in_bits, bit_offset: None } => {
                    let storage = storage(stack.pop(), std::mem::take(&mut is_value));
                    pieces.push(Piece { storage, bytes: Some(size_in_bits / 8) });
                    continue;
                }
                Operation::Nop => continue,
                _ => return None,
            }
        };
        stack.push(term);
    }
    pieces.extend(stack.pop().map(|term| Piece { storage: storage(Some(term), is_value), bytes: None }));
    Some(pieces).filter(|pieces| !pieces.is_empty())
}

#[test]
fn registers_are_spelt_in_their_numbers() {
    let encoding = Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 2 };
    let parsed = |bytes: &[u8]| parse(Reader::new(bytes, gimli::LittleEndian), encoding);
    let piece = |storage, bytes| Piece { storage, bytes };
    let register = Storage::Value(Term::Register("%r3".into()));
    assert_eq!(parsed(&[0x90, 179, 228, 149, 1]), Some(vec![piece(register.clone(), None)]));
    assert_eq!(
        parsed(&[0x93, 4, 0x90, 179, 228, 149, 1, 0x93, 4]),
        Some(vec![piece(Storage::Missing, Some(4)), piece(register, Some(4))])
    );
    let address = Storage::Memory(Term::Offset(Term::Constant(7).into(), 16));
    assert_eq!(parsed(&[3, 7, 0, 0, 0, 0, 0, 0, 0, 0x23, 16]), Some(vec![piece(address, None)]));
    assert_eq!([parsed(&[0x90]), parsed(&[0x23, 1]), parsed(&[])], [None, None, None]);
}
