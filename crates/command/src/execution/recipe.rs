//! How each vendor's compiler builds a source file.

use std::ffi::OsString;
use std::hash::Hash;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use softwarp_arch::Gpu;

use crate::error::Result;
use crate::nvcc;
use crate::toolkit::{Hipcc, Toolkit, hipcc};

pub trait Recipe {
    const COMPILER: &str;
    /// The environment variables that hold more flags.
    const FLAG_VARIABLES: &'static [&'static str];

    /// All that changes what is built, but for files, flags and variables.
    fn key(&self) -> impl Hash;

    /// The programs that make up the compiler.
    fn programs(&self) -> Vec<PathBuf>;

    /// Builds `built`, and leaves a list of the headers in `work`. The preprocessor prints its search path, and the
    /// linker the files that it opens.
    fn command(&self, source: &Path, flags: &[OsString], work: &Path, built: &Path) -> Result<Command>;

    fn headers(work: &Path) -> io::Result<Vec<PathBuf>>;
}

/// With -MD, each of the host compiler's passes lists its headers beside the file that --keep keeps. -g1 gives the
/// lines of the host's calls.
const NVCC_FLAGS: [&str; 6] =
    ["-O2", "-lineinfo", nvcc::OWN_ARCHITECTURE, "-Xcompiler=-MD,-g1,-Xpreprocessor,-v", "-Xlinker=--trace", "--keep"];

/// A single file has no build script to name them.
const LIBRARIES: [&str; 5] = ["-lcublas", "-lcublasLt", "-lcufft", "-lcurand", "-lcuda"];

pub struct WithNvcc<'a> {
    pub toolkit: &'a Toolkit,
    pub gpu: &'a Gpu,
}

impl Recipe for WithNvcc<'_> {
    const COMPILER: &'static str = "nvcc";
    const FLAG_VARIABLES: &'static [&'static str] = &["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"];

    fn key(&self) -> impl Hash {
        (&self.toolkit.root, self.gpu.compute_capability)
    }

    fn programs(&self) -> Vec<PathBuf> {
        self.toolkit.compiler.programs()
    }

    fn command(&self, source: &Path, flags: &[OsString], work: &Path, built: &Path) -> Result<Command> {
        let mut arguments = NVCC_FLAGS.map(OsString::from).to_vec();
        arguments.extend(["--keep-dir".into(), work.into(), source.into()]);
        arguments.extend_from_slice(flags);
        arguments.extend(LIBRARIES.map(OsString::from));
        arguments.extend(["-o".into(), built.into()]);
        nvcc::command(self.toolkit, self.gpu, &arguments)
    }

    fn headers(work: &Path) -> io::Result<Vec<PathBuf>> {
        let mut headers = Vec::new();
        for entry in fs::read_dir(work)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "d") {
                headers.extend(prerequisites(&fs::read(path)?).filter(|input| !input.starts_with(work)));
            }
        }
        Ok(headers)
    }
}

const HEADER_LIST: &str = "headers";

pub struct WithHipcc<'a> {
    pub hipcc: Hipcc,
    pub target: &'a str,
}

impl Recipe for WithHipcc<'_> {
    const COMPILER: &'static str = "hipcc";
    const FLAG_VARIABLES: &'static [&'static str] = &["HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"];

    fn key(&self) -> impl Hash {
        hipcc::processor(self.target)
    }

    fn programs(&self) -> Vec<PathBuf> {
        self.hipcc.programs()
    }

    fn command(&self, source: &Path, flags: &[OsString], work: &Path, built: &Path) -> Result<Command> {
        let mut command = self.hipcc.command();
        command.args(["-O3", "-gline-tables-only", &format!("--offload-arch={}", hipcc::processor(self.target))]);
        command.args(["-Wp,-v", "-Wl,--trace"]);
        // Unlike -MD, this covers every file and both its passes.
        command.env("CC_PRINT_HEADERS", "1").env("CC_PRINT_HEADERS_FILE", work.join(HEADER_LIST));
        // hipcc hands what follows -o to a shell unquoted.
        command.arg(source).args(flags).arg(OsString::from_iter(["--output=".as_ref(), built.as_os_str()]));
        Ok(command)
    }

    fn headers(work: &Path) -> io::Result<Vec<PathBuf>> {
        let list = fs::read(work.join(HEADER_LIST))?;
        let lines = list.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        Ok(lines.map(|line| OsString::from_vec(line.to_vec()).into()).collect())
    }
}

/// The files after the colon of a Make rule, as compilers write it.
fn prerequisites(rule: &[u8]) -> impl Iterator<Item = PathBuf> + use<> {
    let mut words = Vec::new();
    let (mut word, mut rest) = (Vec::new(), rule);
    while let [byte, tail @ ..] = rest {
        rest = match (byte, tail) {
            (b'\\', [escaped @ (b' ' | b'\t' | b'#'), tail @ ..]) | (b'$', [escaped @ b'$', tail @ ..]) => {
                word.push(*escaped);
                tail
            }
            (b'\\', [b'\n', tail @ ..]) | (b' ' | b'\t' | b'\n', tail) => {
                words.push(std::mem::take(&mut word));
                tail
            }
            _ => {
                word.push(*byte);
                tail
            }
        };
    }
    words.push(word);
    let files = words.into_iter().skip_while(|word| !word.ends_with(b":")).skip(1);
    files.filter(|word| !word.is_empty()).map(|word| OsString::from_vec(word).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prerequisites_are_unescaped() {
        let files: Vec<_> = prerequisites("my\\ app.o: my\\ app.cu \\\n /é/a\\#b.h c$$d.h\n".as_bytes()).collect();
        assert_eq!(files, ["my app.cu", "/é/a#b.h", "c$d.h"].map(PathBuf::from));
    }
}
