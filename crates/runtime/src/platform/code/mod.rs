//! Device code: the images that a program has registered, their kernels in each context, and launches.

mod function;
mod image;
mod launch;
mod registry;

pub(crate) use self::function::Modules;
pub use self::function::{CacheConfig, Function, FunctionSettings, Portability, StagedLaunch};
pub use self::image::{ELF_MAGIC, elf_length, prefixes};
pub use self::launch::{Dimensions, KernelLaunch, LaunchAttributes};
pub use self::registry::{CodeImage, HostPointer, Registry, Symbol};
