//! Whatever the text, the result is an error within it or valid IR.

use crate::support::{EVERY_FORM, lower, placement};
use fastrand::Rng;
use softwarp_ptx::Module;

/// Whether the text gives a kernel. `lower` verifies it.
fn survives(text: &str) -> bool {
    let outcome = Module::parse(text).and_then(|module| {
        for (index, variable) in module.variables().iter().enumerate() {
            assert!(module.initial_bytes(index, &placement(&module)).len() as u64 <= variable.bytes);
        }
        lower(&module, "everything")
    });
    outcome.inspect_err(|error| assert!(error.line as usize <= text.split('\n').count(), "{error}")).is_ok()
}

/// Splits before each name, modifier and mark.
fn pieces(text: &str) -> Vec<&str> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_:".contains(byte);
    let chunks = text.as_bytes().chunk_by(|a, b| in_word(b) && (in_word(a) || b".%".contains(a)));
    chunks.map(|chunk| std::str::from_utf8(chunk).unwrap()).collect()
}

/// Mostly puts a piece of the same sort in another's place, so that the grammar often holds.
fn mutate<'a>(text: &mut Vec<&'a str>, donors: &[&'a str], random: &mut Rng) {
    const EXTREMES: [&str; 9] = ["0", "-1", "3", "4294967295", "9223372036854775807", "_", "{}", "é", "!p"];
    let sort = |piece: &str| {
        piece.bytes().next().map(|first| if first.is_ascii_alphanumeric() || first == b'%' { b'a' } else { first })
    };
    let at = std::iter::repeat_with(|| random.usize(..text.len())).take(20).find(|&at| text[at].len() > 1).unwrap_or(0);
    match random.u8(..10) {
        0 => drop(text.remove(at)),
        1 => text.insert(at, donors[random.usize(..donors.len())]),
        2 => text[at] = EXTREMES[random.usize(..EXTREMES.len())],
        _ => {
            text[at] = std::iter::repeat_with(|| donors[random.usize(..donors.len())])
                .take(50)
                .find(|donor| sort(donor) == sort(text[at]))
                .unwrap_or(";")
        }
    }
}

#[test]
fn truncated_text() {
    let end = EVERY_FORM.rfind("\n}").unwrap();
    assert!((0..end).step_by(7).all(|cut| !survives(&EVERY_FORM[..cut])));
}

#[test]
fn mutated_modules() {
    let (mut random, donors) = (Rng::with_seed(1), pieces(EVERY_FORM));
    let lowered = (0..2000).filter(|_| {
        let mut text = donors.clone();
        mutate(&mut text, &donors, &mut random);
        survives(&text.concat())
    });
    assert!(lowered.count() > 100, "too few mutants get as far as the IR");
}

/// One instruction at a time is much quicker, and so tries many more modifiers and operands.
#[test]
fn mutated_instructions() {
    let (start, end) = (EVERY_FORM.find(".visible .entry").unwrap(), EVERY_FORM.find("  ld.param.u64 %l0").unwrap());
    let head = format!(".version 8.8 .target sm_100 .const .s16 table[6]; {}", &EVERY_FORM[start..end]);
    let instructions = &EVERY_FORM[end..EVERY_FORM.rfind("  {\n").unwrap()];
    let (mut random, donors) = (Rng::with_seed(2), pieces(instructions));
    let mut lowered = 0;
    for instruction in instructions.split_inclusive(';').filter(|text| text.ends_with(';')) {
        for _ in 0..400 {
            let mut text = pieces(instruction);
            (0..random.u8(1..3)).for_each(|_| mutate(&mut text, &donors, &mut random));
            lowered += usize::from(survives(&format!("{head}{} }}", text.concat())));
        }
    }
    assert!(lowered > 2000, "too few mutants get as far as the IR");
}
