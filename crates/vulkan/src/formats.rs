//! The formats, and what each can be used for.

use ash::vk::{self, Format, FormatFeatureFlags as Features};
use softwarp_ir::{ChannelKind, Packing, TexelFormat};

/// How a format's channels are read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Numeric {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Srgb,
    Float,
}

use Numeric::*;

const BYTES: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Srgb];
const HALVES: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
const WORDS: &[Numeric] = &[Uint, Sint, Float];
const NO_SRGB: &[Numeric] = BYTES.split_at(6).0;

/// Runs of consecutive formats that differ only in how they are read: the first, those ways, the channels, their bytes
/// and their packing.
const COLOURS: &[(Format, &[Numeric], u32, u32, Packing)] = &[
    (Format::B4G4R4A4_UNORM_PACK16, &[Unorm], 1, 2, Packing::B4G4R4A4),
    (Format::R5G6B5_UNORM_PACK16, &[Unorm], 1, 2, Packing::R5G6B5),
    (Format::A1R5G5B5_UNORM_PACK16, &[Unorm], 1, 2, Packing::A1R5G5B5),
    (Format::R8_UNORM, BYTES, 1, 1, Packing::InOrder),
    (Format::R8G8_UNORM, NO_SRGB, 2, 1, Packing::InOrder),
    (Format::R8G8B8_UNORM, NO_SRGB, 3, 1, Packing::InOrder),
    (Format::R8G8B8A8_UNORM, BYTES, 4, 1, Packing::InOrder),
    (Format::B8G8R8A8_UNORM, BYTES, 4, 1, Packing::BlueFirst),
    (Format::A8B8G8R8_UNORM_PACK32, BYTES, 4, 1, Packing::InOrder),
    (Format::A2R10G10B10_UNORM_PACK32, NO_SRGB, 1, 4, Packing::A2R10G10B10),
    (Format::A2B10G10R10_UNORM_PACK32, NO_SRGB, 1, 4, Packing::A2B10G10R10),
    (Format::R16_UNORM, HALVES, 1, 2, Packing::InOrder),
    (Format::R16G16_UNORM, HALVES, 2, 2, Packing::InOrder),
    (Format::R16G16B16_UNORM, HALVES, 3, 2, Packing::InOrder),
    (Format::R16G16B16A16_UNORM, HALVES, 4, 2, Packing::InOrder),
    (Format::R32_UINT, WORDS, 1, 4, Packing::InOrder),
    (Format::R32G32_UINT, WORDS, 2, 4, Packing::InOrder),
    (Format::R32G32B32_UINT, WORDS, 3, 4, Packing::InOrder),
    (Format::R32G32B32A32_UINT, WORDS, 4, 4, Packing::InOrder),
    (Format::B10G11R11_UFLOAT_PACK32, &[Float], 1, 4, Packing::B10G11R11),
    (Format::E5B9G9R9_UFLOAT_PACK32, &[Float], 1, 4, Packing::E5B9G9R9),
];

fn texel(numeric: Numeric, channels: u32, channel_bytes: u32, packing: Packing) -> TexelFormat {
    let kind = match numeric {
        Snorm | Sscaled | Sint => ChannelKind::Signed,
        Float => ChannelKind::Float,
        _ => ChannelKind::Unsigned,
    };
    let is_normalized = matches!(numeric, Unorm | Snorm | Srgb);
    TexelFormat { channels, channel_bytes, kind, packing, is_normalized, is_srgb: numeric == Srgb }
}

/// With whether its integers are read as floats of the same value.
pub fn colour(format: Format) -> Option<(TexelFormat, bool)> {
    COLOURS.iter().find_map(|&(first, numerics, channels, bytes, packing)| {
        let numeric = *numerics.get(usize::try_from(format.as_raw().checked_sub(first.as_raw())?).ok()?)?;
        Some((texel(numeric, channels, bytes, packing), matches!(numeric, Uscaled | Sscaled)))
    })
}

/// The parts of an image that are stored apart, each with its aspect. There are none if no image can have this format.
pub fn planes(format: Format) -> Vec<(vk::ImageAspectFlags, TexelFormat)> {
    let depth = match format {
        Format::D16_UNORM => Some(texel(Unorm, 1, 2, Packing::InOrder)),
        Format::X8_D24_UNORM_PACK32 | Format::D24_UNORM_S8_UINT => Some(texel(Unorm, 1, 4, Packing::X8D24)),
        Format::D32_SFLOAT | Format::D32_SFLOAT_S8_UINT => Some(texel(Float, 1, 4, Packing::InOrder)),
        _ => None,
    };
    let has_stencil = matches!(format, Format::S8_UINT | Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT);
    let stencil = has_stencil.then(|| texel(Uint, 1, 1, Packing::InOrder));
    let colour = colour(format).filter(|(texel, is_scaled)| texel.channels != 3 && !is_scaled).map(|(texel, _)| texel);
    let aspects = [vk::ImageAspectFlags::COLOR, vk::ImageAspectFlags::DEPTH, vk::ImageAspectFlags::STENCIL];
    aspects.into_iter().zip([colour, depth, stencil]).filter_map(|(aspect, texel)| Some((aspect, texel?))).collect()
}

pub fn properties(format: Format) -> vk::FormatProperties {
    let when = |holds: bool, features: Features| if holds { features } else { Features::empty() };
    let is_fetched = colour(format).is_some_and(|(texel, _)| !texel.is_srgb && texel.packing != Packing::E5B9G9R9);
    let mut all = vk::FormatProperties::default().buffer_features(when(is_fetched, Features::VERTEX_BUFFER));
    let Some(&(aspect, texel)) = planes(format).first() else { return all };
    let is_colour = aspect == vk::ImageAspectFlags::COLOR;
    let is_drawn = is_colour && texel.packing != Packing::E5B9G9R9;
    let is_stored = is_drawn && !texel.is_srgb;
    let is_atomic = matches!(format, Format::R32_UINT | Format::R32_SINT);
    all.optimal_tiling_features = Features::SAMPLED_IMAGE
        | Features::TRANSFER_SRC
        | Features::TRANSFER_DST
        | Features::BLIT_SRC
        | when(is_drawn || !is_colour, Features::BLIT_DST)
        | when(texel.has_floats(), Features::SAMPLED_IMAGE_FILTER_LINEAR)
        | when(!is_colour, Features::DEPTH_STENCIL_ATTACHMENT)
        | when(is_drawn, Features::COLOR_ATTACHMENT)
        | when(is_drawn && texel.has_floats(), Features::COLOR_ATTACHMENT_BLEND)
        | when(is_stored, Features::STORAGE_IMAGE)
        | when(is_atomic, Features::STORAGE_IMAGE_ATOMIC);
    all.linear_tiling_features = when(is_colour, all.optimal_tiling_features);
    all.buffer_features |= when(is_colour && !texel.is_srgb, Features::UNIFORM_TEXEL_BUFFER)
        | when(is_stored, Features::STORAGE_TEXEL_BUFFER)
        | when(is_atomic, Features::STORAGE_TEXEL_BUFFER_ATOMIC);
    all
}

#[test]
fn each_colour_format_is_what_its_name_says() {
    for (format, (texel, is_scaled)) in
        (0..200).map(Format::from_raw).filter_map(|format| Some((format, colour(format)?)))
    {
        let name = format!("{format:?}");
        let (layout, numeric) = name.split('_').next().zip(name.split('_').nth(1)).unwrap();
        let widths = layout.split(char::is_alphabetic).skip(1).map(|bits| bits.parse::<u32>().unwrap());
        let (mut channels, mut first) =
            (Vec::from_iter(layout.chars().filter(char::is_ascii_alphabetic).zip(widths)), 0);
        if name.contains("PACK") {
            channels.reverse();
        }
        for (letter, bits) in channels {
            "RGBA".find(letter).into_iter().for_each(|at| assert_eq!(texel.fields()[at], (first, bits), "{name}"));
            first += bits;
        }
        assert_eq!(first, 8 * texel.bytes(), "{name}");
        assert_eq!([texel.is_srgb, is_scaled], [numeric == "SRGB", numeric.ends_with("SCALED")], "{name}");
        assert_eq!(texel.is_normalized, texel.is_srgb || numeric.ends_with("NORM"), "{name}");
        assert_eq!(texel.kind == ChannelKind::Signed, ["SNORM", "SSCALED", "SINT"].contains(&numeric), "{name}");
        assert_eq!(texel.kind == ChannelKind::Float, numeric.ends_with("FLOAT"), "{name}");
    }
}
