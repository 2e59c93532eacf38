//! AMD's GPUs and the historical ones: their own tables, and their occupancy.

use crate::support::{load, set};
use softwarp_arch::{Demand, Gpu, Resource};

fn blocks(gpu: &str, demand: Demand) -> u32 {
    Gpu::load(gpu).unwrap().occupancy(demand).blocks_per_sm
}

fn threads(threads: u32) -> Demand {
    Demand { threads, ..Demand::default() }
}

/// As LLVM 19 reports them, and writes them: the most VGPRs for each number of waves in a SIMD.
#[test]
fn vgprs_limit_waves_in_the_compilers_steps() {
    let gcn = "24:10 28:9 32:8 36:7 40:6 48:5 64:4 84:3 128:2 256:1";
    for (name, lanes, expected) in [
        ("vega-64", 64, gcn),
        ("mi50", 64, gcn),
        ("rx-5700-xt", 32, "48:20 56:18 64:16 72:14 80:12 88:11 96:10 112:9 128:8 144:7 168:6 200:5 256:4"),
        ("rx-6900-xt", 32, "64:16 80:12 96:10 112:9 128:8 144:7 160:6 192:5 256:4"),
        ("rx-7900-xtx", 32, "96:16 120:12 144:10 168:9 192:8 216:7 240:6 256:5"),
        ("mi250x", 64, "64:8 72:7 80:6 96:5 128:4 168:3 256:2"),
        ("mi300x", 64, "64:8 72:7 80:6 96:5 128:4 168:3 256:2"),
        ("rx-6900-xt", 64, "32:16 40:12 48:10 56:9 64:8 72:7 80:6 96:5 128:4 168:3 256:2"),
    ] {
        let gpu = Gpu::load(name).unwrap();
        let demand =
            |registers_per_thread| Demand { registers_per_thread, wave_size: Some(lanes), ..threads(4 * lanes) };
        let waves = |count| gpu.occupancy(demand(count)).warps_per_sm / 4;
        let steps = (1..=256).filter(|count| waves(*count) != waves(count + 1));
        assert_eq!(steps.map(|count| format!("{count}:{}", waves(count))).collect::<Vec<_>>().join(" "), expected);
    }
}

#[test]
fn a_work_group_of_several_waves_takes_a_barrier() {
    assert_eq!([64, 128].map(|size| blocks("mi50", threads(size))), [40, 16]);
    assert_eq!(Gpu::load("mi50").unwrap().occupancy(threads(128)).limited_by, [Resource::Blocks]);
}

#[test]
fn in_compute_unit_mode_a_work_group_fits_in_half_a_processor() {
    let both =
        |demand| [false, true].map(|compute_unit_mode| blocks("rx-6900-xt", Demand { compute_unit_mode, ..demand }));
    assert_eq!(both(Demand { shared_bytes: 40 << 10, ..threads(64) }), [3, 2]);
    assert_eq!(both(threads(21 * 32)), [3, 2]);
    assert_eq!(both(Demand { registers_per_thread: 128, ..threads(1024) }), [1, 0]);
}

#[test]
fn the_8800_gives_registers_to_blocks_for_pairs_of_warps() {
    let gpu = Gpu::load("geforce-8800").unwrap();
    for (size, registers) in (1..=513u32).step_by(16).flat_map(|size| (1..=125).map(move |count| (size, count))) {
        let (warps, shared_bytes) = (size.div_ceil(32), 100 * registers);
        let limits = [
            8,
            if size > 512 { 0 } else { 24 / warps },
            if registers > 124 { 0 } else { 8192 / (warps.next_multiple_of(2) * 32 * registers).next_multiple_of(256) },
        ];
        let (demand, expected) =
            (Demand { registers_per_thread: registers, ..threads(size) }, limits.into_iter().min());
        assert_eq!(Some(gpu.occupancy(demand).blocks_per_sm), expected, "{size} {registers}");
        let by_shared = expected.min(Some(16384 / shared_bytes.next_multiple_of(512)));
        assert_eq!(Some(gpu.occupancy(Demand { shared_bytes, ..demand }).blocks_per_sm), by_shared);
    }
    // The calculator's best-known cliff.
    assert_eq!(
        [10, 11].map(|count| blocks("geforce-8800", Demand { registers_per_thread: count, ..threads(256) })),
        [3, 2]
    );
}

#[test]
fn r600_counts_wavefronts_of_64() {
    let gpu = Gpu::load("radeon-r600").unwrap();
    assert_eq!([32, 64, 96].map(|size| gpu.occupancy(threads(size)).warps_per_sm), [8, 8, 16]);
}

#[test]
fn only_these_tables_change_what_a_gpu_runs() {
    let old = set("compute_capability", "1.0").unwrap();
    assert!(old.design().has_independent_threads && old.design().amd_target.is_none());
    assert_eq!(
        (old.design().max_block, Gpu::load("geforce-8800").unwrap().design().max_block),
        ([1024, 1024, 64], [512, 512, 64])
    );
    // A description from before them takes its timing from none of their presets.
    for capability in ["1.0", "10.3"] {
        let gpu = load(&include_str!("../frozen/format-1.toml").replace("[8, 0]", capability)).unwrap();
        assert_eq!((gpu.shared.banks, gpu.l1.sector_bytes, gpu.simd), (32, 32, None));
    }
}

#[test]
fn mistakes_name_the_key() {
    for (base, text, problem) in [
        ("h100", "amd.barriers = 4", "my.toml: no value for `amd.target`, `amd.compute_units`"),
        ("mi50", "infinity_cache.bytes = 4", "or start from a preset with `base = \"rx-6900-xt\"`"),
        ("mi50", "amd.target = 'vega'", "my.toml:2: `amd.target` = \"vega\" is no target ID"),
        ("mi50", "amd.compute_units = 3", "`sm.sub_cores` = 4 must be a multiple of `amd.compute_units` = 3"),
        ("mi50", "simd.special_unit = 1", "`simd.special_unit` takes `true` or `false`"),
        ("mi50", "sm.warp_size = 48", "`sm.warp_size` = 48 must be a power of two from 32 to 64"),
        ("radeon-r600", "historical.max_grid = [1, 2]", "`historical.max_grid` must be three numbers"),
        ("radeon-r600", "historical.emulated = ['rays']", "`historical.emulated` takes a list of features"),
    ] {
        let error = load(&format!("base = '{base}'\n{text}")).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}
