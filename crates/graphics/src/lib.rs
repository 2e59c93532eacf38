//! Draws, dispatches and transfers on a device, with the fixed stages that lie around the shaders.
//!
//! Internal to softwarp: nothing here is a stable interface.
//!
//! Its state is in Vulkan's terms, and `vulkan` only keeps the objects. A draw takes these steps, for as many primitives
//! at a time as have room:
//!
//! | Step | Where |
//! |---|---|
//! | Indices become primitives, and a list of vertices | `assembly` |
//! | The vertex shader fetches and shades each | A launch |
//! | Clipping, culling and rasterising give quads, and the early tests drop some | `raster`, `output::depth_stencil` |
//! | The fragment shader shades them | A launch, which asks `stages` for its inputs |
//! | The late tests, and blending, in the order of the primitives | `output` |

mod assembly;
mod costs;
mod draw;
mod each;
mod executor;
mod order;
mod output;
mod pipeline;
mod raster;
mod shader;
mod stages;
mod surface;
mod transfer;

pub use assembly::Indices;
pub use costs::encode_png;
pub use draw::{Draw, Targets};
pub use executor::Executor;
pub use order::{Mark, Unit};
pub use pipeline::{DynamicState, FixedState, Pipeline};
pub use raster::MOST_WIDTH;
pub use shader::{Bindings, Descriptor, Shader, ShaderError, ShaderSource, warp_size};
pub use surface::{Block, Surface};
