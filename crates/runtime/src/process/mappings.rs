//! What is mapped into the process, so that a wrong length from the program is an error and no crash.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::{io, slice};

use libc::Elf64_Phdr;

use super::guard;

const DT_NULL: u64 = 0;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;

/// The number of contiguous bytes from `address` whose permissions start with `wanted`.
pub fn bytes_mapped_from(address: u64, wanted: &str) -> io::Result<u64> {
    let maps = std::fs::read("/proc/self/maps")?;
    let range = |line: &str| {
        let (range, permissions) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        permissions.starts_with(wanted).then_some(range)
    };
    let maps = String::from_utf8_lossy(&maps);
    let extend = |reached, range: Range<u64>| if range.contains(&reached) { range.end } else { reached };
    Ok(maps.lines().filter_map(range).fold(address, extend) - address)
}

/// `None` if `address` is in no loaded file.
pub fn bytes_in_segment_from(address: usize) -> Option<usize> {
    segment_holding(address).map(|segment| segment.end - address)
}

/// The addresses of a loaded file's segment.
pub fn segment_holding(address: usize) -> Option<Range<usize>> {
    let mut found = None;
    visit_loaded_files(&mut |file| {
        found = file.mapped().find(|segment| segment.contains(&address));
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

/// The loaded file that holds an address.
pub fn file_at(address: usize) -> Option<String> {
    // SAFETY: all zeros is a valid `Dl_info`, and a name that the loader gives is a C string.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as *const c_void, &mut found) != 0 && !found.dli_fname.is_null())
            .then(|| CStr::from_ptr(found.dli_fname).to_string_lossy().into_owned())
    }
}

/// The executable or a shared library, as the loader describes it.
pub struct LoadedFile<'a>(&'a libc::dl_phdr_info);

impl LoadedFile<'_> {
    /// Empty for the executable.
    pub fn name(&self) -> &CStr {
        // SAFETY: the loader gives a C string.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }
    }

    fn segments(&self) -> &[Elf64_Phdr] {
        // SAFETY: the loader gives the number of segments.
        unsafe { slice::from_raw_parts(self.0.dlpi_phdr, self.0.dlpi_phnum.into()) }
    }

    /// The addresses of its segments.
    pub fn mapped(&self) -> impl Iterator<Item = Range<usize>> {
        self.segments().iter().filter(|segment| segment.p_type == libc::PT_LOAD).map(|segment| {
            let start = self.0.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
            start..start + segment.p_memsz as usize
        })
    }

    /// The names of the libraries that it was linked with.
    pub fn needed(&self) -> Option<impl Iterator<Item = &CStr>> {
        let base = self.0.dlpi_addr;
        let dynamic = self.segments().iter().find(|segment| segment.p_type == libc::PT_DYNAMIC)?;
        let first = base.wrapping_add(dynamic.p_vaddr) as *const [u64; 2];
        // SAFETY: the loader has read this table, up to the entry that ends it.
        let entries = (0..).map(move |index| unsafe { first.add(index).read() }).take_while(|&[tag, _]| tag != DT_NULL);
        let [_, strings] = entries.clone().find(|&[tag, _]| tag == DT_STRTAB)?;
        // The loader adds the base to this entry only where the table is writable.
        let strings = if strings < base { base + strings } else { strings };
        // SAFETY: the loader has read these names too.
        let name = move |[_, offset]: [u64; 2]| unsafe { CStr::from_ptr((strings + offset) as *const c_char) };
        Some(entries.filter(|&[tag, _]| tag == DT_NEEDED).map(name))
    }
}

type Visitor<'a> = &'a mut dyn FnMut(LoadedFile) -> ControlFlow<()>;

/// The program comes first. No file is unloaded meanwhile.
pub fn visit_loaded_files(mut visitor: Visitor) {
    unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `visitor` is the one below.
        let (file, visitor) = unsafe { (LoadedFile(&*file), &mut *visitor.cast::<Visitor>()) };
        guard("listing the loaded files", || visitor(file)).is_none_or(|flow| flow.is_break()).into()
    }

    // SAFETY: `visit` takes `visitor` as the type that it has here.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
}
