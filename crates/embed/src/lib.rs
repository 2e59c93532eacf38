//! Embeds softwarp's shared libraries in its executable.
//!
//! Stable cargo does not tell a crate where a dependency's `cdylib` is, and it runs build scripts before it builds
//! dependencies. A macro runs after them, inside a rustc whose arguments say where they are.

mod apis;
mod rustc;
mod shims;

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::process::{Command, Stdio};

use proc_macro::{Literal, TokenStream};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The shims jump into the first.
const PRELOADED: [&str; 3] = ["softwarp_preload", "softwarp_clock", "softwarp_syscalls"];

/// A file's name and content.
type File = (String, Vec<u8>);

/// Expands to `(&[(NAME, BYTES), ...], HASH)`: the preloaded libraries, the shims with their lists of calls,
/// and a hash of them all. The calling crate must depend on each of [`PRELOADED`].
#[proc_macro]
pub fn libraries(_: TokenStream) -> TokenStream {
    let code = expand().unwrap_or_else(|error| format!("compile_error!({})", Literal::string(&error.to_string())));
    code.parse().expect("the expansion is valid Rust")
}

fn expand() -> Result<String> {
    let Some(paths) = PRELOADED.into_iter().map(rustc::cdylib).collect::<Result<Option<Vec<_>>>>()? else {
        // `cargo check`, clippy and rustdoc build no libraries, and no executable that could miss them.
        return Ok("(&[], 0)".into());
    };
    let (mut files, mut hasher) = (String::new(), DefaultHasher::new());
    for (name, path) in PRELOADED.map(|name| format!("lib{name}.so")).iter().zip(&paths) {
        hasher.write(&read(path)?);
        files += &format!("({name:?}, include_bytes!({path:?}).as_slice()),");
    }
    for (name, bytes) in shims::build(&paths[0])? {
        hasher.write(&bytes);
        files += &format!("({name:?}, {}.as_slice()),", Literal::byte_string(&bytes));
    }
    Ok(format!("(const {{ &[{files}] }}, {})", hasher.finish()))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    Ok(fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

fn stdout_of(command: &mut Command) -> Result<String> {
    let output =
        command.stderr(Stdio::inherit()).output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
