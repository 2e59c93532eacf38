//! The vendors' libraries that have a shim.

/// One library, in all its major versions.
#[derive(Clone, Copy)]
pub struct Api {
    /// As in `-lNAME`.
    pub name: &'static str,
    /// Names under headings: `[MAJOR...] VERSION`, where the symbol version is the library's own name if left out.
    pub symbols: &'static str,
    pub is_versioned: bool,
    pub per_thread_suffixes: &'static [&'static str],
    /// For each shim: the major version in its soname, and its folder. The newest is first, since a lookup that names no
    /// version gets the first library that was loaded. `crates/hip/src/version.rs` counts on that.
    pub majors: &'static [(u32, &'static str)],
    /// An earlier library that the vendor's links, so that `dlsym` finds its symbols through this one.
    pub needs: Option<&'static str>,
}

pub const DRIVER: Api = Api {
    name: "cuda",
    symbols: include_str!("../../cuda/driver_symbols.txt"),
    is_versioned: false,
    per_thread_suffixes: &["_ptsz", "_ptds"],
    majors: &[(1, "driver")],
    needs: None,
};

macro_rules! library {
    ($name:literal, $majors:expr) => {
        Api {
            name: $name,
            symbols: include_str!(concat!("../../libraries/symbols/", $name, ".txt")),
            is_versioned: true,
            per_thread_suffixes: &[],
            majors: &$majors,
            needs: None,
        }
    };
}

/// A library whose soname is the same in CUDA 12 and 13 is in the folder `cuda`.
pub const OTHERS: [Api; 12] = [
    Api {
        name: "amdhip64",
        symbols: include_str!("../../hip/symbols.txt"),
        is_versioned: true,
        per_thread_suffixes: &["_spt"],
        majors: &[(6, "hip6"), (5, "hip5")],
        needs: None,
    },
    Api {
        name: "cudart",
        symbols: include_str!("../../cuda/symbols.txt"),
        is_versioned: true,
        majors: &[(13, "cuda13"), (12, "cuda12")],
        ..DRIVER
    },
    library!("cublasLt", [(13, "cuda13"), (12, "cuda12")]),
    Api { needs: Some("cublasLt"), ..library!("cublas", [(13, "cuda13"), (12, "cuda12")]) },
    library!("cufft", [(12, "cuda13"), (11, "cuda12")]),
    library!("cupti", [(13, "cuda13"), (12, "cuda12")]),
    library!("cusolver", [(12, "cuda13"), (11, "cuda12")]),
    library!("cudnn", [(9, "cuda")]),
    library!("curand", [(10, "cuda")]),
    library!("cusparse", [(12, "cuda")]),
    Api { is_versioned: false, ..library!("nccl", [(2, "cuda")]) },
    Api { is_versioned: false, ..library!("nvidia-ml", [(1, "driver")]) },
];
