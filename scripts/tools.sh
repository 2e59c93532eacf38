# shellcheck shell=bash
# Installs compilers and build tools under target/tools; only hipcc and Chromium need root. Sourced from the repository's root.
# A need_ function fails if its tool cannot be had; a have_ function tells whether it could.

tools=$(realpath -m "${SOFTWARP_TEST_TOOLS:-${CARGO_TARGET_DIR:-target}/tools}")
export SOFTWARP_TEST_TOOLS=$tools
mkdir -p "$tools"

# need_cuda13 [debug]: the command's own installer, so that the tests use the compiler that users get. The command must
# have been built.
need_cuda13() {
  local root
  root=$(SOFTWARP_CACHE=$tools/cache "${CARGO_TARGET_DIR:-target}/${1:-release}/softwarp" toolkit install)
  ln -sfn "$root" "$tools/cuda13"
}

# once NAME COMMAND...: makes $tools/NAME with the command, unless the same command has already made it whole.
once() {
  local folder=$tools/$1
  shift
  [ "$(cat "$folder/.installed" 2>/dev/null)" = "$*" ] && return
  # SOFTWARP_TEST_TOOLS may name a folder that holds the user's own files.
  if [[ $tools != */target/tools && -e $folder && ! -e $folder/.installed && ! -e $folder.started ]]; then
    echo "$folder was not made by this script: move it, or set SOFTWARP_TEST_TOOLS to another folder" >&2
    return 1
  fi
  touch "$folder.started"
  rm -rf "$folder"
  "$@" && echo "$*" >"$folder/.installed"
}

from_pypi() {
  local name=$1
  shift
  PIP_USER=0 PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore \
    once "$name" python3 -m pip install --quiet --only-binary=:all: --target "$tools/$name" "$@"
}

need_cmake() {
  from_pypi cmake cmake==4.5.1 ninja==1.13.2
}

from_conda_forge() {
  local name=$1
  shift
  once "$name" micromamba create --yes --quiet --root-prefix "$tools/mamba" --prefix "$tools/$name" -c conda-forge "$@"
}

have_cuda12() {
  from_conda_forge cuda12 cuda-version=12.9 cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev
}

have_clang() {
  from_conda_forge clang clangxx=21 llvm-tools=21
}

# ROCm 6's runtime and device libraries, and the linker and bundler for clang. The runtime is only linked with and read, so none of
# what it depends on is needed.
have_rocm6() {
  from_conda_forge rocm6 --no-deps hip-runtime-amd=6.3.3 rocm-device-libs=6.4.3 lld=21 clang-tools=21
}

install_python() {
  micromamba create --yes --quiet --root-prefix "$tools/mamba" --prefix "$tools/python" -c conda-forge \
    python=3.12 pip nomkl 'numpy=2.4' 'pytorch=2.13=cpu_generic*' &&
    PIP_USER=0 PIP_ROOT_USER_ACTION=ignore "$tools/python/bin/python" -m pip install --quiet --no-compile "$@"
}

# Python with CPU PyTorch, which only conda-forge has, and the packages that use the GPU.
have_python() {
  once python install_python 'numba-cuda[cu13]==0.30.4' numba==0.68.1 cuda-core==1.3.1 tinygrad==0.14.0 triton==3.9.0 \
    nvidia-cuda-nvrtc==13.5.79 nvidia-nvjitlink==13.5.79 nvidia-nvvm==13.5.79 pytest filecheck cffi ml_dtypes
}

# install_environment NAME VENV_OPTION PIP_ARGUMENT...
install_environment() {
  local folder=$tools/$1 python=$tools/python/bin/python
  "$python" -m venv --without-pip "$2" "$folder" &&
    PIP_USER=0 PIP_ROOT_USER_ACTION=ignore "$python" -m pip --python "$folder/bin/python" install --quiet --no-compile "${@:3}"
}

# PyTorch's CUDA wheel, CuPy and JAX, without the gigabytes of NVIDIA's libraries that softwarp stands in for.
have_frameworks() {
  have_python && once frameworks install_environment frameworks --system-site-packages --no-deps --ignore-installed \
    torch==2.16.0 nvidia-cusparselt-cu13==0.8.1.post1 nvidia-nvshmem-cu13==3.8.0 nvidia-cufile==1.17.1.22 \
    nvidia-cuda-{nvrtc==13.5.79,runtime==13.5.76} cupy-cuda13x==14.3.0 nvmath-python==1.1.0 \
    {jax,jaxlib,jax-cuda13-plugin,jax-cuda13-pjrt}==0.10.2 opt-einsum==3.4.0 scipy==1.17.1
}

# need_pytorch VERSION: all that `pip install torch` brings, and what PyTorch's table of operators and distilgpt2 need.
need_pytorch() {
  have_python && once "torch-$1" install_environment "torch-$1" --clear \
    "torch==$1.*" transformers==5.27.1 numpy scipy expecttest pytest ninja
}

# The only build of PyTorch that has its kernels as PTX. micromamba wants a driver for it, so one is claimed.
need_pytorch_with_ptx() {
  CONDA_OVERRIDE_CUDA=12.9 from_conda_forge torch-ptx python=3.13 'pytorch=2.10.0=cuda129*'
}

# It is built from source, against our driver and without cuRAND.
install_pycuda() {
  local python=$tools/python/bin/python source=$tools/pycuda/source
  export SOFTWARP_NVCC=$tools/cuda13/bin/nvcc PIP_ROOT_USER_ACTION=ignore CFLAGS="-O0 -w" CXXFLAGS="-O0 -w"
  "$python" -m pip download --quiet --no-deps --dest "$source" "$1" &&
    tar -xf "$source"/*.tar.gz -C "$source" --strip-components=1 &&
    echo "CUDA_ENABLE_CURAND = False" >"$source/siteconf.py" &&
    "${CARGO_TARGET_DIR:-target}/release/softwarp" run "$python" -m pip install --quiet --target "$tools/pycuda" "$source"
}

need_pycuda() {
  (once pycuda install_pycuda pycuda==2026.1)
}

need_cutlass() {
  PIP_ROOT_USER_ACTION=ignore once cutlass "$tools/python/bin/python" -m pip install --quiet --no-deps --target "$tools/cutlass" nvidia-cutlass==4.2.0.0
}

need_linters() {
  from_pypi linters ruff==0.17.8 mypy==2.5.0
}

# What the Python package's own tests use.
need_python_tests() {
  from_pypi pytest --no-compile pytest pytest-xdist pandas ipython ipykernel nbclient
}

need_perfetto() {
  from_pypi perfetto perfetto==0.59.1 protobuf
}

need_node_modules() {
  cmp -s web/package-lock.json web/node_modules/.installed && return
  (cd web && npm ci --silent --no-audit --no-fund && cp package-lock.json node_modules/.installed)
}

# from_debian CHECK PACKAGE...: installs the packages, if the check passes once apt knows what it has.
from_debian() {
  local check=$1 as_root=()
  shift
  command -v apt-get >/dev/null || return
  if [ "$(id -u)" -ne 0 ]; then
    sudo -n true 2>/dev/null || return
    as_root=(sudo -n)
  fi
  local apt=(${as_root[@]+"${as_root[@]}"} env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 -o DPkg::Options::=--force-unsafe-io)
  "${apt[@]}" update
  "$check" && "${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null
}

# Another release's hipcc would be a large download that the tests cannot use.
hipcc_is_debian_12s() {
  [[ $(apt-cache depends hipcc 2>/dev/null) == *llvm-15* ]]
}

need_pocl() {
  { [ -e /etc/OpenCL/vendors/pocl.icd ] && [ -e /usr/include/CL/opencl.hpp ]; } ||
    from_debian true pocl-opencl-icd ocl-icd-opencl-dev opencl-clhpp-headers
}

# The tests start its daemons themselves, in namespaces of their own.
have_slurm() {
  unshare --net --uts --pid --fork --mount-proc true || return
  { [ -x /usr/sbin/slurmctld ] && [ -x /usr/sbin/munged ] && [ -x /usr/sbin/ip ]; } || from_debian true slurm-wlm munge iproute2
}

have_chromium() {
  command -v chromium >/dev/null || from_debian true chromium fonts-dejavu-core || return
  ln -sfn "$(command -v chromium)" "$tools/chromium" && need_node_modules
}

# Vulkan's loader and headers, GLSL's compiler, SPIR-V's tools, Khronos's validation layer, and Mesa's lavapipe as an oracle.
have_vulkan() {
  local packages=(libvulkan-dev glslang-tools spirv-tools vulkan-validationlayers mesa-vulkan-drivers)
  [ "$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -cx installed)" = ${#packages[@]} ] ||
    from_debian true "${packages[@]}" || return
  mkdir -p "$tools/vulkan" && ln -sfn "/usr/share/vulkan/icd.d/lvp_icd.$(uname -m).json" "$tools/vulkan/lavapipe.json" &&
    from_pypi wgpu --no-compile wgpu==0.33.0 numpy
}

# Debian's hipcc, rocPRIM, and the LLVM 15 that hipcc depends on, whose text the decoder's must equal. Only apt has them,
# so they are installed outside $tools. The tests find it through links there.
have_hipcc() {
  { [ -x /usr/bin/hipcc ] && [ -d /usr/include/rocprim ]; } || from_debian hipcc_is_debian_12s hipcc librocprim-dev || return
  mkdir -p "$tools/hip"
  local program
  for program in /usr/bin/hipcc /usr/lib/llvm-15/bin/{llvm-mc,llvm-objdump,llvm-symbolizer,ld.lld}; do
    [ -x "$program" ] && ln -sfn "$program" "$tools/hip/${program##*/}" || return
  done
}

# Rust with the standard library for AArch64, which needs the same release of the compiler.
need_cross_rust() {
  from_conda_forge rust --no-deps rust=1.94.0 rust-std-{x86_64,aarch64}-unknown-linux-gnu=1.94.0 libzlib
}

need_aarch64_emulator() {
  { command -v qemu-aarch64-static && command -v aarch64-linux-gnu-g++; } >/dev/null ||
    from_debian true qemu-user-static g++-aarch64-linux-gnu
}

# need_old_glibc 64|aarch64: a C compiler that links against glibc 2.28, and that glibc itself.
need_old_glibc() {
  from_conda_forge "glibc-$1" "gcc_impl_linux-$1=14" "sysroot_linux-$1=2.28"
  # conda's compiler would give everything that it links an rpath to this folder.
  sed -i 's/%{!static:-rpath [^}]*}//' "$tools/glibc-$1"/lib/gcc/*/*/specs
}

need_maturin() {
  from_pypi maturin 'maturin>=1.9,<2'
}
