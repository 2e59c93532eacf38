//! Bad and unsupported PTX is refused, with its place.

use crate::support::{entry, lower, parse};
use softwarp_ptx::ErrorKind::{self, Malformed, Unsupported};
use softwarp_ptx::{Module, limits};

/// The error must point just after the `^` in `items`, and have `words` in its message.
fn refuses(kind: ErrorKind, items: &str, words: &str) {
    let (before, after) = items.split_once('^').unwrap();
    let error = parse(&format!("{before}{after}")).and_then(|module| lower(&module, "k")).expect_err(items);
    let line = 2 + before.matches('\n').count() as u32;
    let column = 1 + before.rsplit('\n').next().unwrap().len() as u32;
    assert_eq!((error.kind, error.line, error.column), (kind, line, column), "{error}");
    assert!(error.message.contains(words), "{error}");
}

#[test]
fn an_error_quotes_its_line() {
    let error = parse(&entry("\tadd.u32 %r0, %r1 %r2; // sum")).unwrap_err();
    let wanted = "expected `,` or `;`, found `%r2` (PTX line 3, column 19)
    add.u32 %r0, %r1 %r2; // sum
                     ^";
    assert_eq!(error.to_string(), wanted);
    let long = parse(&format!(".global .u8 x[] = {{{0} é {0} 1}};", "1, ".repeat(10_000))).unwrap_err();
    assert!(long.to_string().len() < 400 && long.message.contains('é'), "{long}");
}

#[test]
fn the_header_is_checked() {
    for (text, kind, words) in [
        ("", Malformed, "`.version`"),
        ("\x7fELF", Malformed, "the character"),
        (".version 8.0 .target banana", Malformed, "banana"),
        (".version 1.4 .target sm_13", Unsupported, "sm_20"),
        (".version 8.0 .target sm_75 .address_size 32", Unsupported, "64-bit"),
    ] {
        let error = Module::parse(text).unwrap_err();
        assert!(error.kind == kind && error.message.contains(words), "{error}");
    }
}

#[test]
fn malformed_declarations() {
    for (items, words) in [
        (".entry k() { ret; ^", "the end of the text"),
        ("^/* open", "does not end"),
        (".file 1 ^\"open\n", "does not end"),
        (".global .u32 x[2] = {1, 2, ^3};", "too many"),
        (".global .f32 x = ^1;", "`.f32`"),
        (".global .u32 x = 1 ^/ 0;", "no value"),
        (".global .u64 x = ^99999999999999999999;", "not a valid constant"),
        (".global .u64 x = ^y;", "not declared"),
        (".global .align ^3 .u8 x;", "power of two"),
        (".global .u8 x; .const .u8 ^x;", "twice"),
        (".func f() {} .func ^f() {}", "twice"),
        (".shared .u8 ^x = 1;", "initialiser"),
    ] {
        refuses(Malformed, items, words);
    }
}

#[test]
fn malformed_instructions() {
    for (body, words) in [
        ("^add.u32 %r0, %r1;", "takes 3 operands, not 2"),
        ("add.u32 %r0, ^%l1, 1;", "`.b64`"),
        ("add.u32 ^1, %r0, 1;", "register to write"),
        ("add.u32 ^%r20, %r0, 1;", "not declared"),
        ("add.u32 ^%r01, %r0, 1;", "not declared"),
        ("add.f32 %r0, %r0, ^1;", "`.f32`"),
        ("selp.b32 %r0, 1, 2, ^%r1;", "`.pred`"),
        ("@^%r0 ret;", "`.pred`"),
        ("mov.u32 %r0, ^%r1.x;", "no element"),
        ("mov.b32 %r0, ^{%h0, %h1, %h2};", "3 parts"),
        ("ld.global.v4.u32 ^{%r0, %r1}, [%l0];", "4 elements"),
        ("ld.global.u32 %r0, [^%r1];", "64 bits"),
        ("ld.global.u64 ^%r0, [%l1];", "`.u64`"),
        (".shared .u32 s; ld.global.u32 %r0, [^s];", "space"),
        ("st.const.u32 ^[%l0], 1;", "cannot be written"),
        (".param .b32 x; st.param.b64 ^[x], 1;", "outside"),
        ("bar.sync ^16;", "16 barriers"),
        ("{ inner: ret; } bra ^inner;", "no label"),
        ("here: ret; ^here: ret;", "twice"),
        ("{ .reg .b32 t; } mov.b32 %r0, ^t;", "not declared"),
        ("call ^k;", "not a device function"),
    ] {
        refuses(Malformed, &entry(body), words);
    }
    let callee = ".func f(.param .b64 a) { ret; }\n";
    refuses(Malformed, &(callee.to_owned() + &entry("call ^f;")), "1 parameters");
    refuses(Malformed, &(callee.to_owned() + &entry("call f, (^%r0);")), "size");
}

#[test]
fn unsupported_instructions_are_named() {
    for (body, words) in [
        ("^frobnicate.u32 %r0;", "`frobnicate.u32`"),
        ("add^.banana.u32 %r0, %r0, 1;", "`.banana`"),
        ("add.rn^.ftz.f64 %l0, %l0, %l0;", "`.ftz`"),
        ("add.rn^.rz.f32 %r0, %r0, %r0;", "`.rz`"),
        ("^fma.f32 %r0, %r0, %r0, %r0;", ".rn .rz"),
        ("mov.u32 %r0, ^%pm8;", "`%pm8`"),
        ("^multimem.ld_reduce.and.f32 %r0, [%l0];", "`multimem"),
        ("tex.1d.v4.f32.f32 {%r0, %r1, %r2, %r3}, ^[%l0, %l1, {%r4}];", "sampler"),
    ] {
        refuses(Unsupported, &entry(body), words);
    }
    for (items, body, words) in [
        (".extern .func f();", "call ^f;", "`f` is not defined"),
        (".extern .global .u32 x;", "ld.global.u32 %r0, [^x];", "`x` is not defined"),
        (".extern .global .u32 x; .global .u64 p = x;", "mov.u64 %l0, ^p;", "points to `x`"),
        (".global .samplerref s = { filter_mode = nearest };", "mov.u64 %l0, ^s;", "sampler"),
    ] {
        refuses(Unsupported, &format!("{items}\n{}", entry(body)), words);
    }
}

#[test]
fn only_the_kernels_that_reach_a_problem_fail() {
    let module = parse(
        ".func bad() { frobnicate; }
         .func middle() { call bad; }
         .func (.reg .b32 r) other_shape() { mov.b32 r, 0; }
         .global .u64 table[] = {middle, other_shape};
         .entry direct() { call middle; }
         .entry indirect() { .reg .b64 f; shape: .callprototype _; call f, shape; }
         .entry clear() { .reg .b64 f; .reg .b32 r; shape: .callprototype (.reg .b32 _) _; call (r), f, shape; }",
    )
    .unwrap();
    let lines =
        ["direct", "indirect", "clear", "absent"].map(|name| lower(&module, name).err().map(|error| error.line));
    assert_eq!(lines, [Some(2), Some(2), None, Some(1)]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let deep = |open: &str| open.repeat(100_000);
    let large_params = format!(
        ".param .b8 x<1000>[65536]; {}",
        (0..1000).map(|n| format!("call f, (x{n}, x{n}, x{n});")).collect::<String>()
    );
    for items in [
        entry(&deep("{")),
        entry(&format!("createpolicy.cvt{}", deep(".L2"))),
        entry(&format!("mov.b32 %r0, {}", deep("{"))),
        entry(&format!("ld.u32 %r0, {}", deep("[a"))),
        format!(".global .u32 x = {}", deep("(")),
        format!(".global .u32 x = {}", deep("-")),
        format!(".global .u32 x = {}", deep("1?1:")),
        format!(".global .u8 x{} = {}", "[1]".repeat(1000), deep("{")),
        ".global .u64 x[4294967296][4294967296];".into(),
        ".global .u8 x[2][1000000000] = {{1}, {1}};".into(),
        format!(".const .u8 x[{}], y;", limits::CONSTANT_BYTES),
        entry(".local .u8 x[4000000000];"),
        entry(".shared .u8 x[4000000000]; mov.u32 %r0, x;"),
        ".entry k(.param .b8 x[100000]) {}".into(),
        format!(".func f(.param .b8 a[65536], .param .b8 b[65536], .param .b8 c[65536]) {{}} {}", entry(&large_params)),
    ] {
        let error = parse(&items).and_then(|module| lower(&module, "k")).map(drop).expect_err(&items[..20]);
        assert!(error.kind == Unsupported && error.message.contains("limit"), "{error}");
    }
}
