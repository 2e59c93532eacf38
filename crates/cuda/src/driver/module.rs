//! Modules, and the linker. What it gives in place of a cubin is PTX, which the calls that load code take as well.

use std::ffi::c_char;
use std::sync::LazyLock;

use parking_lot::Mutex;
use softwarp_capi::abi::{In, Out};
use softwarp_capi::calls::read_file;
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Handle, Result, Table, ensure, unsupported};

use crate::api::library::{cudaLibraryLoadData, cudaLibraryLoadFromFile};

const LAZY_LOADING: u32 = 2;
const LAST_INPUT_WITH_PTX: u32 = 4;

const WALL_TIME: u32 = 2;
const INFO_LOG: u32 = 3;
const INFO_LOG_BYTES: u32 = 4;
const ERROR_LOG: u32 = 5;
const ERROR_LOG_BYTES: u32 = 6;

static LINKS: LazyLock<Table<Mutex<Linker>>> = LazyLock::new(Table::default);

#[derive(Default)]
struct Linker {
    inputs: Vec<Vec<u8>>,
    linked: String,
}

export!(
    fn cuModuleLoad(call: Call, module: Out<Handle>, path: In<c_char>) -> Result<()> {
        call.active()?;
        cudaLibraryLoadFromFile(call, module, path)
    }

    #[also(cuModuleLoadFatBinary)]
    fn cuModuleLoadData(call: Call, module: Out<Handle>, image: In<u8>) -> Result<()> {
        call.active()?;
        cudaLibraryLoadData(call, module, image)
    }

    fn cuModuleLoadDataEx(
        call: Call,
        module: Out<Handle>,
        image: In<u8>,
        count: u32,
        options: In<u32>,
        values: Out<usize>,
    ) -> Result<()> {
        let loaded = cuModuleLoadData(call, module, image);
        let error = if loaded.is_ok() { "" } else { "softwarp gives the reason on standard error" };
        write_logs(count, options, values, error).and(loaded)
    }

    /// Loading is lazy, so this is where a kernel that cannot be built fails.
    fn cuModuleGetFunction(call: Call, function: Out<Address>, module: Handle, name: In<c_char>) -> Result<()> {
        let handle = call.find_kernel(module, name.text()?)?;
        call.active()?.function(handle)?;
        function.set(handle)
    }

    fn cuModuleGetLoadingMode(_: Call, mode: Out<u32>) -> Result<()> {
        mode.set(LAZY_LOADING)
    }

    fn cuLibraryGetModule(call: Call, module: Out<Handle>, library: Handle) -> Result<()> {
        call.module(library)?;
        module.set(library)
    }

    #[also(cuLinkCreate_v2)]
    fn cuLinkCreate(call: Call, count: u32, options: In<u32>, values: Out<usize>, link: Out<Handle>) -> Result<()> {
        call.active()?;
        link.require()?;
        write_logs(count, options, values, "")?;
        link.set(LINKS.insert(Mutex::default()))
    }

    #[also(cuLinkAddData_v2)]
    fn cuLinkAddData(_: Call, link: Handle, kind: u32, data: In<u8>, bytes: usize) -> Result<()> {
        add(link, kind, data.bytes(bytes)?.to_vec())
    }

    #[also(cuLinkAddFile_v2)]
    fn cuLinkAddFile(_: Call, link: Handle, kind: u32, path: In<c_char>) -> Result<()> {
        add(link, kind, read_file(path)?)
    }

    fn cuLinkComplete(call: Call, link: Handle, image: Out<Address>, bytes: Out<usize>) -> Result<()> {
        let link = LINKS.get(link)?;
        let mut link = link.lock();
        ensure(!link.inputs.is_empty())?;
        link.linked =
            call.active()?.device.link_images(&link.inputs.iter().map(Vec::as_slice).collect::<Vec<_>>())? + "\0";
        bytes.set_if_wanted(link.linked.len());
        image.set(link.linked.as_ptr() as Address)
    }

    fn cuLinkDestroy(_: Call, link: Handle) -> Result<()> {
        LINKS.remove(link).map(drop)
    }
);

fn add(link: Handle, kind: u32, input: Vec<u8>) -> Result<()> {
    if kind > LAST_INPUT_WITH_PTX {
        return Err(unsupported("linking LTO IR in the driver"));
    }
    LINKS.get(link).map(|link| link.lock().inputs.push(input))
}

/// The other options are for a compiler to machine code, which does not run.
unsafe fn write_logs(count: u32, options: In<u32>, values: Out<usize>, error: &str) -> Result<()> {
    let options = options.all(count as usize)?;
    let value = |option| options.iter().position(|given| *given == option).map(|index| values.skip(index));
    value(WALL_TIME).inspect(|time| time.set_if_wanted(0));
    for (log, bytes, text) in [(INFO_LOG, INFO_LOG_BYTES, ""), (ERROR_LOG, ERROR_LOG_BYTES, error)] {
        let (Some(log), Some(bytes)) = (value(log), value(bytes)) else { continue };
        let (buffer, room): (Out<u8>, _) = (log.given().cast().get()?, bytes.given().get()? as u32 as usize);
        if room > 0 && !buffer.is_null() {
            buffer.set_all(text.bytes().take(room - 1).chain([0]))?;
            bytes.set(text.len().min(room - 1))?;
        }
    }
    Ok(())
}
