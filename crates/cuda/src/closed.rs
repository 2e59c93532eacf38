//! Libraries that cannot run here, because they need NVIDIA's private tables or carry only machine code.

use softwarp_runtime::process::file_at;

/// A part of a file's path, and what people call it.
/// Those that softwarp replaces are here for a program that loads NVIDIA's by its path.
const KNOWN: [(&str, &str); 16] = [
    ("libcublas", "NVIDIA's own cuBLAS"),
    ("libcudnn", "NVIDIA's own cuDNN"),
    ("libcufft", "NVIDIA's own cuFFT"),
    ("libcufile", "cuFile"),
    ("libcurand", "NVIDIA's own cuRAND"),
    ("libcusolver", "NVIDIA's own cuSOLVER"),
    ("libcusparseLt", "cuSPARSELt"),
    ("libcusparse", "NVIDIA's own cuSPARSE"),
    ("libnccl", "NVIDIA's own NCCL"),
    ("libnvshmem", "NVSHMEM"),
    ("libnpp", "NPP"),
    ("libnvjpeg", "nvJPEG"),
    ("libtorch_cuda", "one of PyTorch's own CUDA kernels"),
    ("libcutensor", "cuTENSOR"),
    ("/cupy/", "a part of CuPy that has NVIDIA's static runtime"),
    ("/warp/bin/", "Warp"),
];

/// The files of the code that led to this call, innermost first.
pub fn calling_files() -> Vec<String> {
    let mut frames = [std::ptr::null_mut(); 64];
    // SAFETY: the array has room for that many.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    frames[..count as usize].iter().filter_map(|frame| file_at(frame.addr())).collect()
}

/// What to tell the user, if one of the files is such a library. The outermost is the one that they know.
pub fn refusal(files: &[String]) -> Option<String> {
    let (_, name) = files.iter().rev().find_map(|file| KNOWN.iter().find(|(part, _)| file.contains(part)))?;
    Some(format!("the program needs {name}, which softwarp cannot run: only NVIDIA's own driver and cards can"))
}

pub fn owner_of_code(address: usize) -> Option<String> {
    refusal(&[file_at(address)?])
}
