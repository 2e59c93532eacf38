//! What a module says of itself, and the first values of its variables.

use crate::support::{CONSTANT_BANK, EVERY_FORM, entry, lower, parse, placement};
use softwarp_ir::window;
use softwarp_ptx::{Module, Variable};

fn initial(module: &Module, name: &str) -> Vec<u8> {
    let index = module.variables().iter().position(|variable| variable.name == name).unwrap();
    module.initial_bytes(index, &placement(module))
}

#[test]
fn a_module_can_be_shared_between_threads() {
    let module = Module::parse(EVERY_FORM).unwrap();
    let names = std::thread::scope(|scope| scope.spawn(|| module.kernel_names().collect::<Vec<_>>()).join().unwrap());
    assert_eq!((names, module.target(), module.function_count()), (vec!["everything"], 100, 8));
}

#[test]
fn variables_are_sized_aligned_and_placed_in_the_bank() {
    let module = parse(&format!(
        ".const .b8 a[3]; .extern .global .u32 b[]; .const .v2 .f64 c; .global .u32 b[] = {{1, 2, 3}};
         .global .attribute(.managed) .align 64 .u16 d[2][5]; .extern .const .u8 elsewhere; .shared .u8 on_chip; {}",
        entry(".const .u16 inner = 7;")
    ))
    .unwrap();
    let variable = |name: &str, bytes, align, constant_offset| Variable {
        name: name.into(),
        bytes,
        align,
        managed: name == "d",
        constant_offset,
    };
    let wanted = [
        variable("a", 3, 1, Some(0)),
        variable("c", 16, 16, Some(16)),
        variable("b", 12, 4, None),
        variable("d", 20, 64, None),
        variable("inner", 2, 2, Some(32)),
    ];
    assert_eq!((module.variables(), module.constant_bytes()), (&wanted[..], 34));
    assert_eq!(initial(&module, "inner"), [7, 0]);
}

#[test]
fn initialisers_hold_numbers_and_addresses() {
    let module = Module::parse(EVERY_FORM).unwrap();
    assert_eq!(initial(&module, "table"), [1, 0, 0xfe, 0xff, 0, 0, 3, 0]);
    assert_eq!(initial(&module, "point"), [0.5f32.to_le_bytes(), 1f32.to_le_bytes()].concat());
    let (by_params, point) = (u64::from(window::CODE) << 32 | (0x100 + 16 * 5), placement(&module).addresses[1]);
    assert_eq!(initial(&module, "pointers"), [by_params, CONSTANT_BANK + 2, 0, point].map(u64::to_le_bytes).concat());
    assert_eq!(initial(&module, "bytes"), [point as u8, (CONSTANT_BANK >> 8) as u8, 0x12]);
}

#[test]
fn constant_expressions_follow_the_isa() {
    for (expression, value) in [
        ("0x1F + 017 + 0b101 + 9U", 60),
        ("1 + 2 * 3 << 1 | 1", 15),
        ("10 - 3 - 2", 5),
        ("-7 / 2", -3),
        ("-7 / 2U", i64::MAX - 3),
        ("-1 % 10", 5),
        ("-8 >> 1", -4),
        ("(.u64)-8 >> 61", 7),
        ("~0 > 0", 1),
        ("(.s64)~0 > 0", 0),
        ("1 << 64", 0),
        ("!5 || 2 && 1.5 < 2e0", 1),
        ("6 & 3 ^ 1 == 1", 3),
        ("0 ? 1 : 0 ? 2 : WARP_SZ", 32),
        ("(-9223372036854775807 - 1) / -1", i64::MIN),
    ] {
        let module = parse(&format!(".global .s64 x = {expression};")).unwrap();
        assert_eq!(initial(&module, "x"), i64::to_le_bytes(value), "{expression}");
    }
}

#[test]
fn text_may_have_a_mark_carriage_returns_line_markers_and_a_terminator() {
    let text = "\u{feff}// é\r\n.version 7.0\r\n.target sm_90a, debug\r\n\
                #line 4 \"x\"\r\n@@DWARF .byte 1\r\n.entry k { ret; }\0";
    let kernel = lower(&Module::parse(text).unwrap(), "k").unwrap();
    assert_eq!((&*kernel.written[0].text, kernel.written[0].line), ("ret", 6));
}
