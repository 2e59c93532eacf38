//! How large each kind of CUDA array may be, by the tables of `cudaMalloc3DArray` and `cudaMallocMipmappedArray`.

use softwarp_arch::Gpu;
use softwarp_runtime::platform::texture::{ArrayDescription, ArrayFlags};
use softwarp_runtime::platform::transfer::Extent;

use crate::attributes::Attribute::{self, *};

#[derive(Clone, Copy, PartialEq, Eq)]
enum ArrayShape {
    OneD,
    TwoD,
    ThreeD,
    OneDLayered,
    TwoDLayered,
    Cubemap,
    CubemapLayered,
}

pub fn fits_device(gpu: &Gpu, ArrayDescription { extent, levels, flags, .. }: ArrayDescription) -> bool {
    let shape = ArrayShape::of(extent, flags);
    let sizes = match shape {
        ArrayShape::OneDLayered | ArrayShape::CubemapLayered => [extent.width, extent.depth, 0],
        _ => [extent.width, extent.height, extent.depth],
    };
    let within = |limits: &[Attribute]| sizes.into_iter().zip(limits).all(|(size, most)| size <= most.of(gpu) as u64);
    let fits_alternative =
        shape == ArrayShape::ThreeD && within(&[MaxTexture3DWidthAlt, MaxTexture3DHeightAlt, MaxTexture3DDepthAlt]);
    (within(shape.texture_limits(levels.is_some())) || fits_alternative)
        && (!flags.is_surface || within(shape.surface_limits()))
        && (!flags.is_for_gather || within(&[MaxTexture2DGatherWidth, MaxTexture2DGatherHeight]))
}

impl ArrayShape {
    fn of(extent: Extent, flags: ArrayFlags) -> Self {
        match (flags.is_cubemap, flags.is_layered, extent.height, extent.depth) {
            (false, false, 0, 0) => Self::OneD,
            (false, false, _, 0) => Self::TwoD,
            (false, false, ..) => Self::ThreeD,
            (false, true, 0, _) => Self::OneDLayered,
            (false, true, ..) => Self::TwoDLayered,
            (true, false, ..) => Self::Cubemap,
            _ => Self::CubemapLayered,
        }
    }

    fn texture_limits(self, is_mipmapped: bool) -> &'static [Attribute] {
        match self {
            Self::OneD if is_mipmapped => &[MaxTexture1DMipmappedWidth],
            Self::OneD => &[MaxTexture1DWidth],
            Self::TwoD if is_mipmapped => &[MaxTexture2DMipmappedWidth, MaxTexture2DMipmappedHeight],
            Self::TwoD => &[MaxTexture2DWidth, MaxTexture2DHeight],
            Self::ThreeD => &[MaxTexture3DWidth, MaxTexture3DHeight, MaxTexture3DDepth],
            Self::OneDLayered => &[MaxTexture1DLayeredWidth, MaxTexture1DLayeredLayers],
            Self::TwoDLayered => &[MaxTexture2DLayeredWidth, MaxTexture2DLayeredHeight, MaxTexture2DLayeredLayers],
            Self::Cubemap => &[MaxTextureCubemapWidth],
            Self::CubemapLayered => &[MaxTextureCubemapLayeredWidth, MaxTextureCubemapLayeredLayers],
        }
    }

    fn surface_limits(self) -> &'static [Attribute] {
        match self {
            Self::OneD => &[MaxSurface1DWidth],
            Self::TwoD => &[MaxSurface2DWidth, MaxSurface2DHeight],
            Self::ThreeD => &[MaxSurface3DWidth, MaxSurface3DHeight, MaxSurface3DDepth],
            Self::OneDLayered => &[MaxSurface1DLayeredWidth, MaxSurface1DLayeredLayers],
            Self::TwoDLayered => &[MaxSurface2DLayeredWidth, MaxSurface2DLayeredHeight, MaxSurface2DLayeredLayers],
            Self::Cubemap => &[MaxSurfaceCubemapWidth],
            Self::CubemapLayered => &[MaxSurfaceCubemapLayeredWidth, MaxSurfaceCubemapLayeredLayers],
        }
    }
}
