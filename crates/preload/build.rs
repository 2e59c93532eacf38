fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libsoftwarp_preload.so");
    // Its threads and handlers outlive any `dlclose` of the library that brought it in.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // See `src/real_time.rs`. These definitions stay local to the library.
    for name in ["clock", "clock_gettime", "clock_nanosleep", "nanosleep", "sleep", "syscall", "time"] {
        println!("cargo::rustc-cdylib-link-arg=-Wl,--defsym={name}=softwarp_real_{name}");
    }
}
