//! Choosing and unpacking the PTX of a fatbin.

use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use softwarp_ptx::fatbin::{Error, extract_ptx, length};

const PTX: u16 = 1;
const CUBIN: u16 = 2;
const LTO: u16 = 8;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const EXACT: u64 = 0x10_0000;
const FAMILY: u64 = 0x20_0000;

fn entry(kind: u16, arch: u32, flags: u64, text: &str) -> Vec<u8> {
    let plain = [text.as_bytes(), b"\0"].concat();
    let mut payload = match flags & (LZ4 | ZSTD) {
        LZ4 => lz4_flex::block::compress(&plain),
        ZSTD => compress_to_vec(&plain[..], CompressionLevel::Fastest),
        _ => plain.clone(),
    };
    let mut header = vec![0; 80];
    let padded = payload.len().next_multiple_of(8);
    let fields = [
        (0, kind.into()),
        (4, 80),
        (8, padded),
        (16, payload.len()),
        (28, arch as usize),
        (40, flags as usize),
        (56, plain.len()),
    ];
    for (offset, value) in fields {
        header[offset..offset + 4].copy_from_slice(&(value as u32).to_le_bytes());
    }
    payload.resize(padded, 0);
    [header, payload].concat()
}

fn image(entries: &[Vec<u8>]) -> Vec<u8> {
    let body = entries.concat();
    [&[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0][..], &(body.len() as u64).to_le_bytes(), &body].concat()
}

#[test]
fn the_newest_ptx_that_the_gpu_can_run_is_chosen() {
    let image = image(&[
        entry(PTX, 90, EXACT, "90a"),
        entry(CUBIN, 86, 0, "machine code"),
        entry(PTX, 75, 0, "75"),
        entry(PTX, 100, FAMILY, "100f"),
        entry(PTX, 90, 0, "90"),
    ]);
    assert_eq!(length(image.first_chunk().unwrap()), Ok(image.len()));
    let chosen = [(7, 5), (8, 6), (9, 0), (10, 3), (12, 0)].map(|gpu| extract_ptx(&image, gpu).unwrap());
    assert_eq!(chosen, ["75", "75", "90a", "100f", "90"]);
}

#[test]
fn only_a_gpu_that_compilers_have_dropped_takes_newer_ptx() {
    let newer = [entry(PTX, 90, EXACT, "90a"), entry(PTX, 80, 0, "80"), entry(PTX, 100, FAMILY, "100f")];
    assert_eq!(extract_ptx(&image(&newer), (7, 0)).unwrap(), "80");
    assert_eq!(extract_ptx(&image(&[&newer[..], &[entry(PTX, 52, 0, "52")]].concat()), (7, 0)).unwrap(), "52");
    let error = extract_ptx(&image(&newer), (7, 5)).unwrap_err();
    assert!(
        matches!(error, Error::OtherTarget { gpu: 75, .. }) && error.to_string().contains("sm_90a, sm_80, sm_100f"),
        "{error}"
    );
}

#[test]
fn an_image_without_ptx_says_what_it_holds() {
    let image = image(&[entry(CUBIN, 80, 0, ""), entry(CUBIN, 90, ZSTD, ""), entry(LTO, 90, 0, "")]);
    let message = extract_ptx(&image, (9, 0)).unwrap_err().to_string();
    assert_eq!(message, "the device code has no PTX: it holds machine code for sm_80, sm_90 and LTO IR");
}

#[test]
fn compressed_entries_must_have_the_size_that_they_state() {
    let text = "add.u32 %r0, %r0, 1;\n".repeat(1000);
    for compression in [LZ4, ZSTD] {
        let mut image = image(&[entry(PTX, 90, compression, &text)]);
        assert_eq!(extract_ptx(&image, (9, 0)).unwrap(), text);
        for stated in [100, 1 << 29, u64::MAX] {
            image[16 + 56..][..8].copy_from_slice(&stated.to_le_bytes());
            assert!(matches!(extract_ptx(&image, (9, 0)), Err(Error::Malformed { offset: 16 | 72, .. })));
        }
    }
}

#[test]
fn damaged_images_give_an_offset_within_them() {
    let mut random = fastrand::Rng::with_seed(1);
    let text = "mov.u32 %r1, %tid.x; ".repeat(20);
    for compression in [0, LZ4, ZSTD] {
        let whole = image(&[entry(CUBIN, 90, 0, "code"), entry(PTX, 90, compression, &text)]);
        for cut in 0..whole.len() {
            assert!(
                matches!(extract_ptx(&whole[..cut], (9, 0)), Err(Error::Malformed { offset, .. }) if offset == cut)
            );
        }
        for _ in 0..5000 {
            let mut damaged = whole.clone();
            (0..random.usize(1..4)).for_each(|_| damaged[random.usize(..whole.len())] = random.u8(..));
            if let Err(Error::Malformed { offset, .. }) = extract_ptx(&damaged, (9, 0)) {
                assert!(offset <= damaged.len());
            }
        }
    }
}
