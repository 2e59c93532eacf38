//! The driver's error log. It stays empty, since softwarp reports errors itself.

use std::sync::LazyLock;

use softwarp_capi::abi::Out;
use softwarp_capi::{Call, export};
use softwarp_runtime::platform::{Address, Error, Handle, Result, Table, ensure};

static CALLBACKS: LazyLock<Table<()>> = LazyLock::new(Table::default);

export!(
    #[also(api::cudaLogsRegisterCallback)]
    fn cuLogsRegisterCallback(_: Call, function: Address, _data: Address, out: Out<Handle>) -> Result<()> {
        ensure(function != 0).map(|()| out.set_if_wanted(CALLBACKS.insert(())))
    }

    #[also(api::cudaLogsUnregisterCallback)]
    fn cuLogsUnregisterCallback(_: Call, callback: Handle) -> Result<()> {
        CALLBACKS.remove(callback).map(drop).or(Err(Error::InvalidValue))
    }
);
