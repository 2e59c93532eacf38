use std::fs;

use crate::support::{load, load_files, set};
use softwarp_arch::Gpu;

#[test]
fn every_preset_loads_and_survives_printing() {
    for name in Gpu::preset_names() {
        let gpu = Gpu::load(name).unwrap();
        assert_eq!(gpu.name, name);
        assert_eq!(load(&gpu.to_toml()).unwrap(), gpu);
    }
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/presets")).unwrap();
    assert_eq!(files.count(), Gpu::preset_names().count());
}

#[test]
fn what_the_first_release_printed_still_loads() {
    let gpu = load(include_str!("../frozen/format-1.toml")).unwrap();
    assert_eq!(
        (gpu.name.as_str(), gpu.product.as_str(), gpu.compute_capability),
        ("a100", "NVIDIA A100-SXM4-80GB", (8, 0))
    );
    let (sm, block, memory) = (gpu.sm, gpu.block, gpu.memory);
    assert_eq!([sm.count, sm.clock_mhz, sm.warp_size, sm.max_warps, sm.max_blocks], [108, 1410, 32, 64, 32]);
    assert_eq!([sm.registers, sm.shared_bytes, block.max_threads], [65536, 167936, 1024]);
    assert_eq!(
        [block.max_shared_bytes, block.max_shared_bytes_opt_in, block.reserved_shared_bytes],
        [49152, 166912, 1024]
    );
    assert_eq!((memory.bytes, memory.clock_mhz, memory.bus_bits, memory.l2_bytes), (84987740160, 1593, 5120, 41943040));
}

#[test]
fn presets_answer_to_other_spellings() {
    for (spelling, name) in
        [("H100", "h100"), ("RTX 4090", "rtx-4090"), ("rtx4090", "rtx-4090"), ("H100_PCIe", "h100-pcie")]
    {
        assert_eq!(Gpu::load(spelling).unwrap().name, name);
    }
    let error = Gpu::load("rxt-4090").unwrap_err().to_string();
    assert_eq!(error, "`rxt-4090` is neither a preset nor a file; the nearest preset is `rtx-4090`");
}

#[test]
fn an_architecture_or_a_product_name_chooses_a_preset() {
    let chosen = [
        ("sm_86", "rtx-3090"),
        ("sm_90a", "h100"),
        ("compute_100f", "b200"),
        ("SM120", "rtx-5090"),
        ("gfx90a", "mi250x"),
        ("gfx942:sramecc+:xnack-", "mi300x"),
        ("Tesla T4", "t4"),
        ("NVIDIA GeForce RTX 3060", "rtx-3060"),
    ];
    for (spelling, name) in chosen {
        assert_eq!(Gpu::load(spelling).unwrap().name, name);
    }
    for gpu in Gpu::preset_names().map(|name| Gpu::load(name).unwrap()).filter(|gpu| gpu.historical.is_none()) {
        let (major, minor) = gpu.compute_capability;
        let own = gpu.amd.map_or(format!("sm_{major}{minor}"), |amd| amd.target.split(':').next().unwrap().to_owned());
        assert!(Gpu::presets_of(&own).any(|name| name == gpu.name), "{} is not listed under {own}", gpu.name);
    }
}

#[test]
fn an_unknown_card_is_answered_with_presets_of_its_architecture() {
    let answers = [
        ("RTX 3080 Ti", "these have its architecture, sm_86: `rtx-3090`, `rtx-3060`, `a10g`"),
        ("l40s", "these have its architecture, sm_89: `rtx-4090`, `l4`, `l40`"),
        ("rtx-5070", "sm_120: `rtx-5090`"),
        ("Quadro RTX 5000", "sm_75: `t4`"),
        ("RTX 5000 Ada", "sm_89: `rtx-4090`"),
        ("a10", "sm_86"),
        ("MI210", "gfx90a: `mi250x`"),
        ("b300", "none has its architecture, sm_103, and the nearest is sm_100: `b200`"),
        ("sm_61", "the nearest is sm_70: `v100`"),
        ("gfx908", "the nearest is gfx90a: `mi250x`"),
        ("a100.toml", "is neither a preset nor a file; the nearest preset is `a100`"),
    ];
    for (name, answer) in answers {
        let error = Gpu::load(name).unwrap_err().to_string();
        assert!(error.contains(answer), "{error}");
    }
}

#[test]
fn a_file_changes_its_base_and_takes_its_own_name() {
    let mut expected = Gpu::load("a100").unwrap();
    (expected.name, expected.sm.count, expected.memory.bus_bits) = ("top é".to_owned(), 7, 64);
    expected.validation = "not validated against a card".to_owned();
    let files: [(_, &[u8]); 3] = [
        ("top é.toml", b"base = 'lower/middle.toml'\nsm.count = 7"),
        ("lower/middle.toml", b"base = 'bottom.toml'\n[sm]\ncount = 8"),
        ("lower/bottom.toml", b"base = 'A100'\nname = 'bottom'\nmemory = { bus_bits = 64 }"),
    ];
    assert_eq!(load_files(&files).unwrap(), expected);
}

#[test]
fn files_load_however_they_were_saved() {
    let text = "base = \"h100\"\n\n[sm]\ncount = 2 # half\n";
    assert_eq!(load(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(), load(text).unwrap());
    assert_eq!(load(&text.replace('\n', "\r").replace(' ', "\u{a0}")).unwrap(), load(text).unwrap());
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(encode).collect();
        assert_eq!(load_files(&[("my.toml", &wide)]).unwrap(), load(text).unwrap());
    }
}

#[test]
fn mistakes_name_the_key_and_the_line() {
    let mistakes = [
        ("[sm]\ncuont = 4", "my.toml:3: there is no key `sm.cuont`; the nearest is `sm.count`"),
        ("[sms]\n\ncount = 4", "my.toml:4: there is no key `sms.count`; the nearest is `sm.count`"),
        ("l2_bytes = 4", "my.toml:2: there is no key `l2_bytes`; the nearest is `memory.l2_bytes`"),
        ("sm.clock_ghz = 2", "my.toml:2: there is no key `sm.clock_ghz`; the nearest is `sm.clock_mhz`"),
        ("[sm]\nname = 'x'", "my.toml:3: there is no key `sm.name`; the nearest is `name`"),
        ("sm.clock_mhz = 1.98", "my.toml:2: `sm.clock_mhz` takes a whole number of MHz, such as 1980, not 1.98"),
        (
            "sm.shared_bytes = '1K'",
            "my.toml:2: `sm.shared_bytes` takes a whole number of bytes, such as 233472, not \"1K\"",
        ),
        ("memory.bytes = 80", "my.toml:2: `memory.bytes` = 80 must be from 1048576 to 4398046511104"),
        ("sm.count = -1", "my.toml:2: `sm.count` = -1 is negative"),
        ("sm.count = 4294967297", "my.toml:2: `sm.count` = 4294967297 is too large"),
        ("sm.warp_size = 64", "my.toml:2: `sm.warp_size` = 64 must be 32"),
        ("block.max_threads = 2048", "my.toml:2: `block.max_threads` = 2048 must be from 1 to 1024"),
        ("sm.max_warps = 16", "my.toml:2: a block of `block.max_threads` = 1024 does not fit in `sm.max_warps` = 16"),
        ("product = ''", "my.toml:2: `product` must be one line of 1 to 255 bytes"),
        ("format = 2", "my.toml:2: `format` must be 1 for this release of softwarp, not 2"),
    ];
    for (text, message) in mistakes {
        assert_eq!(load(&format!("base = 'h100'\n{text}")).unwrap_err(), message);
    }
}

#[test]
fn broken_files_are_refused() {
    let files: [(&[u8], _); 8] = [
        (b"base = 'h100'\n[sm\n", "my.toml:2: not valid TOML"),
        (b"base = 'h100'\nsm.count = 1\nsm.count = 2", "my.toml:3: not valid TOML"),
        (b"base = 'h100'\ncompute_capability = [9, 0, 1]", "my.toml:2: `compute_capability` takes a major and a minor"),
        (b"\nbase = 'h10'", "my.toml:2: `h10` is neither a preset nor a file; the nearest preset is `h100`"),
        (b"base = 'my.toml'", "my.toml:1: `base` goes in a circle"),
        (b"", "my.toml: no value for `product`, `compute_capability`, `sm.count`"),
        (b"product = 'caf\xe9'", "my.toml: not UTF-8 text"),
        (&[b'\n'; 2 << 20], "my.toml: a description may have 1 MiB at most"),
    ];
    for (text, start) in files {
        let error = load_files(&[("my.toml", text)]).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
    assert!(load(&format!("a = {}", "[".repeat(100_000))).unwrap_err().contains("not valid TOML"));
}

#[test]
fn fields_can_be_set_without_quotes() {
    assert_eq!(set("sm.count", " 1_000 ").unwrap().sm.count, 1000);
    assert_eq!(set("product", "My GPU").unwrap().product, "My GPU");
    assert_eq!(set("name", "4090").unwrap().name, "4090");
    for version in ["8.6", "'8.6'", "[8, 6]"] {
        assert_eq!(set("compute_capability", version).unwrap().compute_capability, (8, 6));
    }
    assert_eq!(set("sm.count", "0").unwrap_err(), "--set: `sm.count` = 0 must be from 1 to 65536");
    assert_eq!(set("count", "1").unwrap_err(), "--set: there is no key `count`; the nearest is `sm.count`");
    assert!(
        set("sm.shared_bytes", "65536").unwrap_err().starts_with("--set: `block.max_shared_bytes_opt_in` = 232448")
    );
}

#[test]
fn tensor_cores_follow_the_compute_capability_unless_they_are_given() {
    let rule = |gpu: Gpu| {
        let cores = gpu.tensor_cores;
        (cores.group_products, cores.kept_bits, cores.fp8_kept_bits, cores.fp8_mma_as_f16)
    };
    for (capability, expected) in [
        ("7.0", (4, 23, 13, false)),
        ("7.5", (8, 24, 13, false)),
        ("8.9", (8, 24, 13, false)),
        ("9.0", (16, 25, 13, true)),
        ("10.0", (16, 25, 25, true)),
        ("12.0", (16, 25, 25, false)),
    ] {
        assert_eq!(rule(set("compute_capability", capability).unwrap()), expected);
        let stored = include_str!("../frozen/format-1.toml").replace("[8, 0]", capability);
        assert_eq!(rule(load(&stored).unwrap()), expected);
    }
    assert_eq!(rule(load("base = 'l40'\ntensor_cores.fp8_kept_bits = 22").unwrap()), (8, 24, 22, false));
    for (key, value, problem) in [
        ("tensor_cores.group_products", "12", "must be a power of two from 4 to 16"),
        ("tensor_cores.kept_bits", "26", "must be from 10 to 25"),
        ("tensor_cores.min_exponent", "-999", "must be from -252 to 0"),
    ] {
        assert_eq!(set(key, value).unwrap_err(), format!("--set: `{key}` = {value} {problem}"));
    }
}
