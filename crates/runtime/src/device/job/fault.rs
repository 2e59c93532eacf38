//! Puts a kernel's fault into words, and gives its kind for the program and for the report.

use softwarp_exec::{self as exec, BadAccess, Fault, Grid, Problem};
use softwarp_ir::{Action, Space};
use softwarp_memory::{Memory, Permission, Vicinity};
use softwarp_report::FindingKind;

use crate::device::{ApiNames, FaultKind};

pub fn describe(fault: &Fault, grid: &Grid, names: &ApiNames) -> (FaultKind, FindingKind, String) {
    use exec::FaultKind::*;
    match &fault.kind {
        Access(access @ BadAccess { space: Space::Global, problem: Problem::OutOfBounds(_), .. })
            if grid.program().kernel().shader.is_some() =>
        {
            let action = format!("{:?}", access.action).to_lowercase();
            let what = format!(
                "made an out-of-bounds {action} of {} bytes: it lies outside the buffer that is bound",
                access.bytes
            );
            (FaultKind::IllegalAddress, FindingKind::OutOfBounds, what)
        }
        Access(access) => describe_access(access, &grid.environment().memory, names),
        Assert(assertion) => (FaultKind::Assert, FindingKind::Assertion, format!("failed the assertion `{assertion}`")),
        TensorMemory(misuse, what) => {
            let (error, kind) = match misuse {
                exec::Misuse::OutOfBounds => (FaultKind::IllegalAddress, FindingKind::OutOfBounds),
                exec::Misuse::UseAfterFree => (FaultKind::IllegalAddress, FindingKind::UseAfterFree),
                exec::Misuse::InvalidFree => (FaultKind::IllegalInstruction, FindingKind::InvalidFree),
                exec::Misuse::Leak => (FaultKind::TensorMemoryLeak, FindingKind::Leak),
                exec::Misuse::Illegal => (FaultKind::IllegalInstruction, FindingKind::Trap),
            };
            (error, kind, what.clone())
        }
        Trap => (FaultKind::Trap, FindingKind::Trap, "executed a trap".to_owned()),
        BadCall(address) => (
            FaultKind::InvalidPc,
            FindingKind::Trap,
            format!("called {address:#x}, which is no function that fits the call"),
        ),
        BadBranch(index) => {
            (FaultKind::InvalidPc, FindingKind::Trap, format!("branched by index {index}, which is past its table"))
        }
        BadBarrier { id, threads } => {
            let what = format!("used barrier {id} for {threads} threads; barriers are 0 to 15, and count whole warps");
            (FaultKind::IllegalInstruction, FindingKind::InvalidSync, what)
        }
        StackOverflow { limit } => {
            let what = format!("overflowed its stack of {limit} bytes; {} sets the size", names.stack_limit);
            (FaultKind::StackOverflow, FindingKind::StackOverflow, what)
        }
        BadHostCall(service) => (
            FaultKind::Trap,
            FindingKind::Trap,
            format!("made a hostcall for service {service} that softwarp cannot serve: it serves printf and malloc"),
        ),
        BadDescriptor(why) => {
            (FaultKind::IllegalInstruction, FindingKind::Trap, format!("could not use a descriptor: {why}"))
        }
        BadCopy(rule) => {
            (FaultKind::IllegalInstruction, FindingKind::Trap, format!("made an illegal bulk copy: {rule}"))
        }
        Unsupported(what) => {
            (FaultKind::IllegalInstruction, FindingKind::Trap, format!("uses {what}, which softwarp does not support"))
        }
        OutsideSurface([bytes, row, slice, layer]) => (
            FaultKind::IllegalAddress,
            FindingKind::OutOfBounds,
            format!("reached outside a surface, at byte {bytes} of row {row}, slice {slice}, layer {layer}"),
        ),
        InvalidFree(address) => (
            FaultKind::Trap,
            FindingKind::InvalidFree,
            format!("freed {address:#x}, which device malloc has not given out"),
        ),
    }
}

pub fn describe_access(
    &BadAccess { action, space, address, bytes, problem }: &BadAccess,
    memory: &Memory,
    names: &ApiNames,
) -> (FaultKind, FindingKind, String) {
    let vicinity =
        || memory.vicinity(address, if action == Action::Read { Permission::Read } else { Permission::ReadWrite });
    let problem = match problem {
        Problem::Forbidden if space == Space::Global && vicinity() == Vicinity::ReadOnly => Problem::OutOfBounds(None),
        _ => problem,
    };
    let action = match action {
        Action::Read => "read",
        Action::Write => "write",
        Action::Atomic => "atomic",
    };
    let space = match space {
        Space::Global | Space::Generic => "global",
        Space::Shared => "shared",
        Space::Local => "local",
        Space::Constant => "constant",
        Space::Param => "parameter",
    };
    let (mut error, mut kind, mut adjective) =
        (FaultKind::IllegalAddress, FindingKind::OutOfBounds, "an out-of-bounds");
    let detail = match problem {
        Problem::Misaligned => {
            (error, kind, adjective) = (FaultKind::MisalignedAddress, FindingKind::Misaligned, "a misaligned");
            format!("the address is not a multiple of {bytes}")
        }
        Problem::Forbidden => {
            (error, adjective) = (FaultKind::InvalidAddressSpace, "an illegal");
            format!("that memory allows no {action}")
        }
        Problem::ExitedBlock => {
            adjective = "an illegal";
            "the block of the cluster that had that memory has exited".to_owned()
        }
        Problem::OutOfBounds(Some(size)) => format!("there are {size} bytes of {space} memory"),
        Problem::OutOfBounds(None) => match vicinity() {
            Vicinity::Freed(range) => {
                (kind, adjective) = (FindingKind::UseAfterFree, "an illegal");
                format!(
                    "the address is in a freed allocation of {} bytes at {:#x}",
                    range.end - range.start,
                    range.start
                )
            }
            Vicinity::Foreign(device) => {
                adjective = "an illegal";
                format!("the address is in the memory of device {device}, and peer access to that is not enabled")
            }
            Vicinity::NoAccess => {
                adjective = "an illegal";
                format!(
                    "device {} has no access to that memory; {} gives it, and peer access does not",
                    memory.device, names.set_access
                )
            }
            Vicinity::ReadOnly => {
                adjective = "an illegal";
                format!("that memory is read-only for device {}", memory.device)
            }
            Vicinity::Unmapped => "the address is reserved, but no memory is mapped there".to_owned(),
            Vicinity::Live(range) => {
                let side = match address {
                    _ if address < range.start => format!("is {} bytes before", range.start - address),
                    _ if address < range.end => "reaches past the end of".to_owned(),
                    _ if address == range.end => "is just past the end of".to_owned(),
                    _ => format!("is {} bytes after", address - range.end),
                };
                format!("the access {side} an allocation of {} bytes at {:#x}", range.end - range.start, range.start)
            }
            Vicinity::Nothing if address < 1 << 20 => "the pointer is null, or near it".to_owned(),
            Vicinity::Nothing if softwarp_memory::is_reserved_address(address) => {
                "no allocation is near the address".to_owned()
            }
            Vicinity::Nothing => {
                "no allocation is near the address; host memory must be pinned, registered or managed".to_owned()
            }
        },
    };
    (error, kind, format!("made {adjective} {space} {action} of {bytes} bytes at address {address:#x}: {detail}"))
}
