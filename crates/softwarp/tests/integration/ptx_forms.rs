//! PTX that nvcc does not take for `sm_90`, or that no CUDA source can express.

use softwarp::{Config, Device, Launch, MemoryKind, Region};

/// Runs `body` on one warp. It reads a lane's `a` and `b`, and leaves a result in `d`.
fn run(items: &str, body: &str, inputs: &[[u32; 2]]) -> Vec<u32> {
    let text = format!(
        ".version 9.2 .target sm_90 .address_size 64 {items}
         .entry k(.param .u64 data) {{
           .reg .b32 a, b, d, r<4>; .reg .b16 h<2>; .reg .b64 at, l<3>; .reg .pred p, q;
           ld.param.u64 at, [data]; mad.wide.u32 at, %tid.x, 8, at; ld.global.v2.b32 {{a, b}}, [at];
           {body}
           st.global.b32 [at], d;
         }}"
    );
    let device = Device::new(Config::new());
    let kernel = device.load_ptx(&text).and_then(|module| module.kernel("k")).unwrap_or_else(|error| panic!("{error}"));
    let mut bytes: Vec<u8> = inputs.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
    let data = device.allocate(bytes.len() as u64, MemoryKind::Device).unwrap();
    let (stream, region) = (device.default_stream(), Region::linear(data, bytes.len() as u64));
    stream.write(region, &bytes).unwrap();
    stream.launch(&kernel, Launch::new([1; 3], [inputs.len() as u32, 1, 1]), &[&data.to_le_bytes()]).unwrap();
    stream.read(region, &mut bytes).unwrap();
    bytes.chunks(8).map(|pair| u32::from_le_bytes(*pair.first_chunk().unwrap())).collect()
}

fn check(body: &str, inputs: &[[u32; 2]], wanted: impl Fn(u32, u32) -> u32) {
    assert_eq!(run("", body, inputs), inputs.iter().map(|&[a, b]| wanted(a, b)).collect::<Vec<_>>(), "{body}");
}

fn pairs_of(values: [u32; 5]) -> Vec<[u32; 2]> {
    values.iter().flat_map(|&a| values.map(|b| [a, b])).collect()
}

#[test]
fn packed_bytes_and_saturating_sums() {
    let inputs = pairs_of([0, 0x7f80_ff01, 0x8001_7fff, 0xffff_ffff, 0x1234_c0de]);
    let bytewise = |body, op: fn(u8, u8) -> u8| {
        check(body, &inputs, |a, b| {
            u32::from_le_bytes(std::array::from_fn(|i| op(a.to_le_bytes()[i], b.to_le_bytes()[i])))
        });
    };
    bytewise("add.u8x4 d, a, b;", u8::wrapping_add);
    bytewise("sub.sat.u8x4 d, a, b;", u8::saturating_sub);
    bytewise("add.sat.s8x4 d, a, b;", |a, b| (a as i8).saturating_add(b as i8) as u8);
    bytewise("max.u8x4 d, a, b;", u8::max);
    bytewise("min.relu.s8x4 d, a, b;", |a, b| (a as i8).min(b as i8).max(0) as u8);
    bytewise("neg.s8x4 d, a;", |a, _| a.wrapping_neg());
    check("add.sat.u32 d, a, b;", &inputs, u32::saturating_add);
    let half = |a: u32, b: u32| u32::from((a as i16).saturating_add(b as i16) as u16);
    check("add.sat.s16x2 d, a, b;", &inputs, |a, b| half(a >> 16, b >> 16) << 16 | half(a, b));
}

#[test]
fn float_forms_of_newer_gpus() {
    let inputs = pairs_of([1.5, -0.1, 3e20, -7.0, 1.000_000_1].map(f32::to_bits));
    let on_floats = |body: &str, op: fn(f32, f32) -> f32| {
        check(body, &inputs, |a, b| op(f32::from_bits(a), f32::from_bits(b)).to_bits())
    };
    on_floats("max.f32 d, a, b, 1.25;", |a, b| a.max(b).max(1.25));
    on_floats("min.abs.f32 d, -2.0, a, b;", |a, b| a.abs().min(b.abs()).min(2.0));
    let pairs = "mov.b64 l0, {a, b}; mov.b64 l1, {b, b}; mul.f32x2 l2, l0, l1; sub.f32x2 l0, l2, l0;";
    on_floats(&format!("{pairs} mov.b64 {{d, _}}, l0;"), |a, b| a.mul_add(b, -a));
    on_floats(&format!("{pairs} mov.b64 {{_, d}}, l0;"), |_, b| b.mul_add(b, -b));
    fn truncated(x: f32) -> f32 {
        f32::from_bits(x.to_bits() & 0xffff_0000)
    }
    on_floats("mov.b32 {_, h0}, a; sub.f32.bf16 d, h0, b;", |a, b| truncated(a) - b);
    on_floats("mov.b16 h0, 0x4200; mov.b16 h1, 0xb800; fma.rn.f32.f16 d, h0, h1, a;", |a, _| a - 1.5);
    // -448 and 2^-9, the largest and smallest sizes of e4m3.
    check("mov.b16 h0, 0xfe01; cvt.rn.bf16x2.e4m3x2 d, h0;", &inputs, |_, _| 0xc3e0_3b00);
}

#[test]
fn reductions_of_floats() {
    let reduce = |modifiers: &str, values: &[f32]| {
        let inputs: Vec<_> = values.iter().map(|value| [value.to_bits(), 0]).collect();
        run("", &format!("redux.sync{modifiers}.f32 d, a, {};", (1 << values.len()) - 1), &inputs)[0]
    };
    let (values, nan) = ([-3.0, f32::NAN, 2.0, -0.5], 0x7fff_ffff);
    let results = [".min", ".max", ".min.abs", ".max.abs"].map(|modifiers| reduce(modifiers, &values));
    assert_eq!(results, [-3.0, 2.0, 0.5, 3.0].map(f32::to_bits));
    assert_eq!([reduce(".min.NaN", &values), reduce(".max.NaN", &values), reduce(".max", &[-f32::NAN])], [nan; 3]);
    assert_eq!([reduce(".min.NaN", &[0.0, -0.0]), reduce(".max", &[-0.0, 0.0])], [1 << 31, 0]);
}

#[test]
fn shuffles_and_votes_without_members_use_the_active_lanes() {
    let inputs: Vec<_> = (0..32).map(|lane| [lane, lane % 4]).collect();
    let guarded = "mov.b32 d, 99; setp.lt.u32 p, b, 2; setp.eq.u32 q, b, 1;";
    check(&format!("{guarded} @p shfl.bfly.b32 d, a, 1, 31;"), &inputs, |a, b| if b < 2 { a ^ 1 } else { 99 });
    check(&format!("{guarded} @p vote.ballot.b32 d, !q;"), &inputs, |_, b| if b < 2 { 0x1111_1111 } else { 99 });
}

#[test]
fn calls_pass_registers_constants_and_predicates() {
    let items = "
        .func (.reg .b32 sum, .reg .pred large) add_unless(.reg .b32 x, .reg .b64 y, .reg .pred skip) {
          .reg .b32 high;
          mov.b32 sum, x; setp.gt.u32 large, x, 3;
          @skip ret;
          mov.b64 {_, high}, y; add.u32 sum, sum, high;
        }
        .global .u64 table[] = {add_unless};";
    let inputs = pairs_of([0, 1, 2, 4, 7]);
    for (callee, targets) in [("add_unless", ""), ("l0", ", table")] {
        let body = format!(
            "ld.global.u64 l0, [table]; setp.eq.u32 q, b, 1; setp.ne.u32 p, b, 2;
             @p call (a, q), {callee}, (a, 0x500000000, q){targets};
             selp.b32 d, 100, 0, q; add.u32 d, d, a;"
        );
        let wanted = |&[a, b]: &[u32; 2]| if b == 2 { a } else { a + 5 * u32::from(b != 1) + 100 * u32::from(a > 3) };
        assert_eq!(run(items, &body, &inputs), inputs.iter().map(wanted).collect::<Vec<_>>(), "{body}");
    }
}

#[test]
fn parameters_at_any_offset_and_in_the_frame() {
    let items = "
        .func (.param .b8 out[8]) shifted(.param .b8 in[8]) {
          .reg .b32 r; .reg .b64 where;
          ld.param.b32 r, [in+3];
          mov.b64 where, out; st.local.b32 [where+4], r; st.param.b32 [out], 0;
          stacksave.u64 where; alloca.u32 r, 64; stackrestore.u64 where;
        }";
    let body = "{ .param .b8 x[8], y[8]; st.param.b32 [x+1], a; st.param.b16 [x+5], b;
                  call (y), shifted, (x); ld.param.s16 d, [y+5]; }";
    let inputs = pairs_of([0, 0x8081_8283, 0x0102_0304, 0xffff_ff7f, 0x80]);
    let wanted = |&[a, b]: &[u32; 2]| (b << 8 | a >> 24) as i16 as u32;
    assert_eq!(run(items, body, &inputs), inputs.iter().map(wanted).collect::<Vec<_>>());
}
