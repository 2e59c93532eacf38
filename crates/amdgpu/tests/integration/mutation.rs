//! Damaged files get errors: no panic, and no memory out of proportion.

use crate::support::{compress, host_bundle, layout};
use fastrand::Rng;
use softwarp_amdgpu::isa::Decoder;
use softwarp_amdgpu::{CodeObject, Error, Processor, WaveSize, bundle};

/// Changes a few places among the first `reach` bytes.
fn damage(original: &[u8], reach: usize, rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..reach.min(bytes.len()));
        match rng.u8(..3) {
            0 => bytes[at] ^= 1 << rng.u8(..8),
            1 => bytes[at] = rng.u8(..),
            _ => {
                let extreme = [0, u64::MAX, 1 << 63, 0xffff_ffff, 0x7fff_ffff, 1 << 39, 0xff_ffff_ffdd][rng.usize(..7)];
                bytes[at & !3..].iter_mut().zip(u64::to_le_bytes(extreme)).for_each(|(byte, new)| *byte = new);
            }
        }
    }
    if rng.u8(..20) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
    bytes
}

/// All that a loader would do.
fn use_up(bytes: &[u8]) -> Result<(), Error> {
    let object = CodeObject::parse(bytes)?;
    object.image.load(u64::MAX, |offset, data| assert!(offset + data.len() as u64 <= object.image.bytes));
    let mut lines = object.lines()?;
    for kernel in &object.kernels {
        for instruction in kernel.decoder.decode_all(object.code(&kernel.code)?, kernel.code.address).flatten() {
            lines.locate(instruction.address)?;
        }
    }
    Ok(())
}

/// Both outcomes must be common, or the damage is not reaching far.
fn try_damaged(original: &[u8], reach: usize, rounds: u64, read: impl Fn(&[u8]) -> Result<(), Error>) {
    read(original).unwrap();
    let refused = (0..rounds).filter(|&seed| {
        let bytes = damage(original, reach, &mut Rng::with_seed(seed));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read(&bytes)));
        outcome.unwrap_or_else(|_| panic!("seed {seed} panicked")).is_err()
    });
    let mut refusals = 0;
    let memory = allocation_counter::measure(|| refusals = refused.count() as u64);
    assert!((rounds / 20..rounds).contains(&refusals), "{refusals} of {rounds} refused");
    // The files have tens of kilobytes. The most that was ever allocated counts, touched or not.
    assert!(memory.bytes_max < 1 << 30, "{} bytes", memory.bytes_max);
}

#[test]
fn hipcc_code_objects_survive_damage() {
    for version in [4, 5] {
        let original = std::fs::read(layout(version)).unwrap();
        // The headers, the metadata, the dynamic symbols and the descriptors are all near the start.
        try_damaged(&original, 4096, 3000, use_up);
        try_damaged(&original, usize::MAX, 5000, use_up);
    }
}

#[test]
fn hipcc_bundles_survive_damage() {
    let plain = host_bundle();
    let extract = |image: &[u8]| {
        bundle::length(|count| image.get(..count))?;
        bundle::extract(image, Processor::Gfx1030.into()).map(drop)
    };
    try_damaged(&plain, 400, 3000, extract);
    for (version, zstd) in [(2, true), (3, false)] {
        let image = compress(&plain, version, zstd);
        try_damaged(&image, 48, 500, extract);
        try_damaged(&image, usize::MAX, 500, |image| extract(image).and_then(|()| bundle::targets(image).map(drop)));
    }
}

#[test]
fn random_words_decode_or_fail_and_never_read_past_their_length() {
    let (mut rng, mut decoded) = (Rng::with_seed(1), 0);
    for _ in 0..200_000 {
        let decoder = Decoder::new(Processor::ALL[rng.usize(..4)], WaveSize::Wave64).unwrap();
        let code: Vec<_> = (0..rng.usize(..24)).map(|_| if rng.u8(..4) == 0 { 0 } else { rng.u8(..) }).collect();
        let address = if rng.bool() { u64::MAX - 3 } else { 0 };
        if let Ok(instruction) = decoder.decode(&code, address) {
            let length = usize::from(instruction.bytes);
            assert_eq!(decoder.decode(&code[..length], address).unwrap().to_string(), instruction.to_string());
            assert!(decoder.decode(&code[..length - 1], address).is_err());
            decoded += 1;
        }
    }
    assert!(decoded > 20_000, "{decoded}");
}
