//! Finding the code for a GPU.

use crate::support::{compress, host_bundle, layout};
use softwarp_amdgpu::{CodeObject, Error, Target, bundle};

fn gpu(id: &str) -> Target {
    Target::parse(id).unwrap()
}

/// Each entry holds its own name.
fn bundle_of(names: &[&str]) -> Vec<u8> {
    let mut bytes = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    bytes.extend((names.len() as u64).to_le_bytes());
    for name in names {
        let start = bytes.len() + 24;
        bytes.extend([start, name.len(), name.len()].map(|number| (number as u64).to_le_bytes()).concat());
        bytes.extend(name.bytes());
    }
    bytes
}

#[test]
fn hipcc_programs_give_each_gpu_its_code() {
    let plain = host_bundle();
    let mut forms = vec![plain.clone()];
    forms.extend([1, 2, 3].into_iter().flat_map(|version| [false, true].map(|zstd| compress(&plain, version, zstd))));
    for image in forms {
        assert_eq!(bundle::targets(&image).unwrap(), ["gfx1030", "gfx803", "gfx906:xnack+", "gfx906:xnack-"]);
        for (id, expected) in
            [("gfx906:sramecc+:xnack-", "gfx906:xnack-"), ("gfx906:xnack+", "gfx906:xnack+"), ("gfx1030", "gfx1030")]
        {
            let code = bundle::extract(&image, gpu(id)).unwrap();
            let object = CodeObject::parse(&code).unwrap();
            assert_eq!(object.target, gpu(expected));
            assert!(object.kernel("arguments").is_some());
        }
        assert_eq!(
            bundle::extract(&image, gpu("gfx900:xnack-")).unwrap_err().to_string(),
            "the device code is for gfx1030, gfx803, gfx906:xnack+, gfx906:xnack-, and the GPU is gfx900:xnack-. \
             softwarp supports gfx900, gfx906, gfx1010, gfx1030, gfx90a, gfx942, gfx1100: rebuild with --offload-arch=gfx900"
        );
    }
}

#[test]
fn hipcc_bundles_give_their_length_from_the_header_alone() {
    let plain = host_bundle();
    let length = |image: &[u8]| bundle::length(|count| image[..400].get(..count));
    // The section ends with a NUL that is no part of the bundle.
    let exact = length(&plain).unwrap();
    assert!(plain.len() - exact <= 1);
    assert!(bundle::targets(&plain[..exact]).is_ok() && bundle::targets(&plain[..exact - 1]).is_err());
    for version in [2, 3] {
        let image = compress(&plain, version, true);
        assert_eq!(length(&image), Ok(image.len()));
    }
    assert!(matches!(length(&compress(&plain, 1, true)), Err(Error::Unsupported(_))));
}

#[test]
fn hipcc_code_objects_need_no_bundle() {
    let code = std::fs::read(layout(4)).unwrap();
    assert_eq!(bundle::extract(&code, gpu("gfx906")).unwrap(), code);
    let other = gpu("gfx906:xnack+");
    assert_eq!(
        bundle::extract(&code, other),
        Err(Error::WrongTarget { found: vec!["gfx906:xnack-".into()], gpu: other })
    );
}

#[test]
fn the_entry_that_asks_for_most_is_chosen() {
    let names = ["hip-amdgcn-amd-amdhsa-gfx906:xnack-", "hipv4-amdgcn-amd-amdhsa--gfx906", "host-x86_64-unknown-linux"];
    let image = bundle_of(&names);
    assert_eq!(bundle::extract(&image, gpu("gfx906:xnack-")).unwrap(), names[0].as_bytes());
    assert_eq!(bundle::extract(&image, gpu("gfx906:xnack+")).unwrap(), names[1].as_bytes());
}

#[test]
fn bad_bundles_say_what_is_wrong() {
    let told = |image: &[u8]| bundle::extract(image, gpu("gfx900")).unwrap_err().to_string();
    let good = bundle_of(&["hipv4-amdgcn-amd-amdhsa--gfx900"]);
    assert!(told(b"").contains("cut short"));
    assert!(told(b"#!/bin/sh and so on, for a long way").contains("does not start as a bundle does"));
    assert!(told(&bundle_of(&["host-x86_64-unknown-linux"])).contains("is for no AMD GPU"));
    assert!(told(&compress(&compress(&good, 2, true), 2, true)).contains("compressed twice"));
    assert!(told(&compress(&good, 4, true)).contains("version 4"));

    let mut wrong_size = compress(&good, 2, false);
    wrong_size[12] += 1;
    assert!(told(&wrong_size).contains("does not decompress to"));
}
