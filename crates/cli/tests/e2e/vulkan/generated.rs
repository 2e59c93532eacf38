//! Random shaders, with loops, switches, early returns, calls and indexed arrays. The oracle is the same text compiled as
//! C, since lavapipe gets some of them wrong. `ROUNDS=N` tries more.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::{env, fs};

use fastrand::Rng;

use crate::support::{Build, Compiler, Finish, check_each, under};

/// In these patterns `$E` is an expression, `$C` a condition, `$V` a variable, `$N` a small number, `$F` an earlier
/// function, `$S` some statements, `$L` those of a loop, and `$I` that loop's counter.
const VARIABLES: [&str; 7] = ["x", "y", "z", "given", "KEPT", "pair.first", "four[1]"];
const LEAVES: [&str; 11] = [
    "$V",
    "$V",
    "$V",
    "$N",
    "seeds[0]",
    "seeds[3]",
    "few[$N % 4u]",
    "few[$V % 4u]",
    "many[$V % 12u]",
    "four[$V % 4u]",
    "pair.rest[$V & 1u]",
];
const OPERATIONS: [&str; 7] = [
    "($E + $E)",
    "($E - $E)",
    "($E * $E)",
    "($E ^ $E)",
    "($E >> 3 & $E)",
    "($E << 1 | $E)",
    "($V % 2u == 0u ? $E : $E)",
];
const CONDITIONS: [&str; 5] = [
    "$E % 3u == 0u",
    "$E < $E",
    "($E & 4u) > 0u && $E != $N",
    "$E % 5u < 2u || SIGNED($E) > SIGNED($E)",
    "seeds[3] > 1u",
];
const SIMPLE: [&str; 10] = [
    "$V = $E;",
    "$V += $E;",
    "$V = 31u * $V + $E;",
    "few[$E % 4u] = $E;",
    "many[$E % 12u] ^= $E;",
    "four[$E % 4u] = $E;",
    "four = ROTATED(four) + $E;",
    "{ two other = {$E, {$V, pair.first}}; pair = other; }",
    "if ($E % 7u == 0u) return $E;",
    "noted = 31u * noted + $E;",
];
const NESTED: [&str; 7] = [
    "if ($C) { $S }",
    "if ($C) { $S } else { $S }",
    "for (uint $I = 0u; $I < $N; $I++) { x += $I; few[$I % 4u] += y; $L }",
    "for (uint $I = $E % 4u; $I > 0u; $I--) { $L }",
    "{ uint $I = 0u; do { $L } while (++$I < 4u && ($C)); }",
    "for (uint $I = 0u; $I < seeds[3] + 5u; $I++) { y = 3u * y + many[$I]; }",
    "switch ($E % 5u) { case 0u: $S case 1u: case 3u: $S break; case 4u: $S break; default: $S }",
];
const IN_LOOPS: [&str; 2] = ["if ($C) break;", "if ($C) { $V++; continue; }"];
const CALL: &str = "{ uint lent = $V, got = $F($E, PASSED(lent)); $V ^= got + lent; }";
const BODY: &str = "uint x = seeds[0], y = seeds[1], z = $N, few[4] = {x, y, 1u, KEPT}; uvec4 four = seeds;
    two pair = {given, {z, y}}; $S $S
    return x + y * z ^ few[x % 4u] + many[y % 12u] + four[0] * four[2] + pair.first + pair.rest[1];";

#[derive(Clone, Copy)]
struct Place {
    /// How many more levels of statements, and of operations, there may be.
    statements: u32,
    operations: u32,
    is_in_loop: bool,
    function: u32,
}

fn expand(rng: &mut Rng, pattern: &str, place: Place) -> String {
    let mut pieces = pattern.split('$');
    let mut text = pieces.next().unwrap().to_owned();
    for (name, rest) in pieces.map(|piece| piece.split_at(1)) {
        let one_of = |rng: &mut Rng, patterns: &[&str], place| {
            let pattern = patterns[rng.usize(..patterns.len())];
            expand(rng, pattern, place)
        };
        text += &match name {
            "E" if place.operations == 0 || rng.bool() => one_of(rng, &LEAVES, place),
            "E" => one_of(rng, &OPERATIONS, Place { operations: place.operations - 1, ..place }),
            "C" => one_of(rng, &CONDITIONS, place),
            "V" => one_of(rng, &VARIABLES, place),
            "N" => format!("{}u", rng.u32(..6)),
            "F" => format!("f{}", rng.u32(..place.function)),
            "I" => format!("i{}", place.statements),
            _ => {
                let inner =
                    Place { statements: place.statements - 1, is_in_loop: place.is_in_loop || name == "L", ..place };
                String::from_iter((0..rng.u32(1..4)).map(|_| match rng.u32(..8) {
                    0 if inner.is_in_loop => one_of(rng, &IN_LOOPS, inner),
                    1 if inner.function > 0 && !inner.is_in_loop => expand(rng, CALL, inner),
                    4.. if inner.statements > 0 => one_of(rng, &NESTED, inner),
                    _ => one_of(rng, &SIMPLE, inner),
                }))
            }
        };
        text += rest;
    }
    text
}

fn functions(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let functions = String::from_iter((0..4).map(|function| {
        let body = expand(rng, BODY, Place { statements: 4, operations: 2, is_in_loop: false, function });
        let call = function.checked_sub(1).map(|earlier| format!("given += f{earlier}(seeds[2], kept);"));
        format!("uint f{function}(uint given, INOUT(kept)) {{ {} {body} }}\n", call.unwrap_or_default())
    }));
    format!(
        "BOTH(struct two {{ uint first; uint rest[2]; }}; uint many[12] = {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}};\n{functions})"
    )
}

#[test]
fn random_shaders_compute_what_their_c_does() {
    let seeds = Vec::from_iter(0..env::var("ROUNDS").map_or(4, |rounds| rounds.parse().unwrap()));
    check_each(&seeds, |seed| {
        // The name tells one text from another in the cache of builds.
        let text = functions(*seed);
        let file = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(format!("shader-{:x}.h", BuildHasherDefault::<DefaultHasher>::new().hash_one(&text)));
        fs::write(&file, text).unwrap();
        let build =
            Build::new("vulkan/generated.c").compiler(Compiler::Vulkan).flags(&[&format!("-DFUNCTIONS={file:?}")]);
        let ways = [("run", "h100", "-g"), ("check", "h100", "-g"), ("profile", "mi50", "-Os")];
        let outcomes = ways.map(|(mode, gpu, flags)| {
            let mut command = under(mode, &["--gpu", gpu], build.program());
            command.arg("the_shader_agrees_with_the_host").env("GLSL_FLAGS", flags).finish()
        });
        outcomes.iter().filter(|outcome| !outcome.passed()).map(|outcome| format!("seed {seed}: {outcome}")).collect()
    });
}
