//! A globe from `examples/shaders`, drawn several times with fewer and larger triangles.

use std::collections::BTreeMap;
use std::f32::consts::PI;
use std::ops::Range;

use ash::vk;
use softwarp_graphics::{
    Bindings, Block, Descriptor, Draw, DynamicState, Executor, FixedState, Indices, Pipeline, ShaderSource, Surface,
    Targets, Unit, encode_png,
};
use softwarp_ir::{AddressMode, ChannelKind, Image, Packing, TexelFormat, Texture};
use softwarp_runtime::device::{Device, DeviceError, Result};
use softwarp_spirv::{Binding, Module, VertexAttribute};

use crate::{Shown, download, upload};

const PICTURE: &str = "softwarp-shaders.png";
const SIZE: [u32; 2] = [320, 240];
/// In pixels.
const RADIUS: f32 = 110.0;
/// The rings of each mesh, which has four times their square in triangles. The first is the picture.
const RINGS: [u32; 5] = [384, 200, 100, 50, 24];
const TEXTURE_SIDE: u32 = 256;
const BYTES: TexelFormat = TexelFormat {
    channels: 4,
    channel_bytes: 1,
    kind: ChannelKind::Unsigned,
    packing: Packing::InOrder,
    is_normalized: true,
    is_srgb: false,
};

struct Bound {
    texture: Descriptor,
    vertices: Range<u64>,
    radius: [f32; 2],
}

impl Bindings for Bound {
    fn descriptor(&self, _: Binding, _: u32) -> Descriptor {
        self.texture.clone()
    }

    fn vertex_buffer(&self, _: u32) -> Range<u64> {
        self.vertices.clone()
    }

    fn push_constants(&self) -> &[u8] {
        bytemuck::bytes_of(&self.radius)
    }
}

fn cannot_run(error: impl ToString) -> DeviceError {
    DeviceError::Unsupported(error.to_string())
}

fn pipeline(device: &Device) -> Result<Pipeline> {
    let vertex = Module::parse(include_bytes!("../spirv/globe.vert.spv")).map_err(cannot_run)?;
    let fragment = Module::parse(include_bytes!("../spirv/globe.frag.spv")).map_err(cannot_run)?;
    let specialization = &BTreeMap::new();
    let [vertex, fragment] = [&vertex, &fragment].map(|module| ShaderSource {
        module,
        entry_point: "main",
        specialization,
        is_robust: false,
    });
    let format = TexelFormat { channels: 2, channel_bytes: 4, kind: ChannelKind::Float, ..TexelFormat::default() };
    let turns = VertexAttribute {
        location: 0,
        binding: 0,
        offset: 0,
        stride: 8,
        is_per_instance: false,
        format,
        is_scaled: false,
    };
    let state = FixedState {
        topology: vk::PrimitiveTopology::TRIANGLE_LIST,
        cull_mode: vk::CullModeFlags::BACK,
        samples: 1,
        blends: vec![vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA)],
        ..FixedState::default()
    };
    Pipeline::new(device, (&vertex, &[turns]), Some(&fragment), state).map_err(cannot_run)
}

/// Squares of two colours, with mipmaps.
fn tiles(device: &Device, executor: &mut Executor) -> Result<Descriptor> {
    let texel = |at: u32| {
        if (at / TEXTURE_SIDE / 32 + at / 32).is_multiple_of(2) { [235u8, 225, 200, 255] } else { [30, 110, 190, 255] }
    };
    let address = upload(device, &Vec::from_iter((0..2 * TEXTURE_SIDE * TEXTURE_SIDE).map(texel)))?;
    let texture = Texture::of(
        Image {
            address,
            size: [TEXTURE_SIDE, TEXTURE_SIDE, 0],
            layers: 1,
            levels: TEXTURE_SIDE.ilog2() + 1,
            ..Image::default()
        },
        BYTES,
    );
    for level in 1..texture.image.levels {
        let [from, to] = [level - 1, level].map(|level| Surface::of(&texture.image.level(level), BYTES, 1));
        executor.blit((&to, [[0; 3], to.size]), (&from, [[0; 3], from.size]), true)?;
    }
    let sampler = Texture {
        modes: [AddressMode::Wrap; 3],
        normalized_coordinates: true,
        filters: true,
        filters_levels: true,
        level_range: texture.level_range,
        ..Texture::sampler()
    };
    Ok(Descriptor {
        image: device.describe_texture(&texture)?,
        sampler: device.describe_texture(&sampler)?,
        buffer: 0..0,
    })
}

/// Its vertices and its indices.
fn mesh(rings: u32) -> (Vec<[f32; 2]>, Vec<u32>) {
    let (columns, turns) = (2 * rings + 1, |steps: u32, of: u32| steps as f32 / of as f32);
    let vertices = (0..(rings + 1) * columns).map(|at| [turns(at % columns, 2 * rings), turns(at / columns, rings)]);
    let cells = (0..rings * columns).filter(|at| at % columns < 2 * rings);
    (vertices.collect(), cells.flat_map(|at| [0, 1, columns, 1, columns + 1, columns].map(|step| at + step)).collect())
}

pub fn run(device: &Device) -> Result<Shown> {
    let (mut executor, [width, height], pipeline) = (Executor::new(device), SIZE, pipeline(device)?);
    let (texture, mut pixels) = (tiles(device, &mut executor)?, vec![[0u8; 4]; (width * height) as usize]);
    let picture = Surface { address: upload(device, &pixels)?, format: BYTES, size: [width, height, 1], samples: 1 };
    let (area, viewport) = (
        vk::Rect2D::from(vk::Extent2D { width, height }),
        vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0),
    );
    let (dynamic, mut targets) = (
        DynamicState { viewport, scissor: area, ..DynamicState::default() },
        Targets { colours: vec![Some(picture)], area, ..Targets::default() },
    );
    let mut correct = true;
    for rings in RINGS {
        let (vertices, indices) = mesh(rings);
        let [vertex_bytes, index_bytes] = [bytemuck::cast_slice::<_, u8>(&vertices), bytemuck::cast_slice(&indices)];
        let range = |bytes: &[u8]| upload(device, bytes).map(|start| start..start + bytes.len() as u64);
        let bound = Bound {
            texture: texture.clone(),
            vertices: range(vertex_bytes)?,
            radius: SIZE.map(|side| 2.0 * RADIUS / side as f32),
        };
        let draw = Draw {
            count: indices.len() as u32,
            instances: 1,
            indices: Some(Indices { range: range(index_bytes)?, bytes: 4 }),
            ..Draw::default()
        };
        executor.begin_pass(SIZE);
        executor.clear(Unit::Colour, &picture, Block::of(area, 0..1), [0.05f32, 0.05, 0.08, 0.0].map(f32::to_bits))?;
        executor.draw((&pipeline, &dynamic), &bound, &mut targets, &draw)?;
        executor.end_pass(Some(picture))?;
        download(device, picture.address, &mut pixels)?;
        // The outline of the coarsest mesh is a polygon, which is a little smaller than the disc.
        let covered = pixels.iter().filter(|[.., alpha]| *alpha == 255).count() as f32 / (PI * RADIUS * RADIUS);
        correct &= (0.99..1.001).contains(&covered);
        if rings == RINGS[0] {
            let colours = Vec::from_iter(pixels.iter().flat_map(|&[red, green, blue, _]| [red, green, blue]));
            std::fs::write(PICTURE, encode_png(SIZE, &colours))
                .map_err(|error| cannot_run(format!("cannot write {PICTURE}: {error}")))?;
        }
    }
    Ok(Shown { text: format!("A lit, textured globe of {width} by {height} pixels is in {PICTURE}.\n"), correct })
}
