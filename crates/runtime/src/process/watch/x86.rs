//! Steps over the instruction that has faulted, and tells the checker which bytes it has accessed.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering;

use iced_x86::{Decoder, DecoderOptions, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};
use libc::{REG_EFL, REG_RAX, REG_RCX, REG_RDI, REG_RIP, REG_RSI};
use softwarp_ir::Action;
use softwarp_memory::pages_around;

use super::faults::CAN_STEP;
use super::{Loan, pages};
use crate::process::{calls, checker};

const TRAP_FLAG: i64 = 1 << 8;
const DIRECTION_FLAG: i64 = 1 << 10;
const LONGEST_INSTRUCTION: usize = 15;

type Registers = [libc::greg_t; 23];

#[derive(Clone, Copy)]
enum Stepping {
    Trial,
    /// With the address of its fault, and the registers before it.
    Access(u64, Registers),
}

thread_local! {
    static STEPPING: Cell<Option<Stepping>> = const { Cell::new(None) };
}

/// The handler of the trap says that it came.
pub fn try_a_step() {
    // A debugger would stop at every trap, and keep it from us.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if status.lines().any(|line| line.starts_with("TracerPid:") && !line.ends_with("\t0")) {
        return;
    }
    STEPPING.set(Some(Stepping::Trial));
    // SAFETY: it sets the trap flag for one instruction, and the handler or the last line clears it.
    unsafe {
        std::arch::asm!(
            "pushfq",
            "or qword ptr [rsp], 0x100",
            "popfq",
            "nop",
            "pushfq",
            "and qword ptr [rsp], -0x101",
            "popfq"
        )
    };
    STEPPING.set(None);
}

pub fn step(address: u64, context: &mut libc::ucontext_t) {
    let registers = &mut context.uc_mcontext.gregs;
    STEPPING.set(Some(Stepping::Access(address, *registers)));
    registers[REG_EFL as usize] |= TRAP_FLAG;
}

/// Says whether the trap was ours.
pub fn after_step(context: &mut libc::ucontext_t) -> bool {
    let (Some(stepping), after) = (STEPPING.take(), &mut context.uc_mcontext.gregs) else { return false };
    after[REG_EFL as usize] &= !TRAP_FLAG;
    let (Stepping::Access(address, before), Some(checker)) =
        (stepping, CAN_STEP.swap(true, Ordering::Relaxed).then(checker).flatten())
    else {
        return true;
    };
    let instruction = decode(before[REG_RIP as usize] as u64);
    let accesses =
        finish_string(&instruction, &before, after).unwrap_or_else(|| accesses(&instruction, &before, address));
    let mut goes_on = true;
    for Access { sure, possible, action } in accesses.iter().filter(|access| pages::may_be_watched(&access.sure)) {
        if *action != Action::Read && sure != possible {
            checker.host_may_have_written(possible.clone());
        }
        if !checker.host_access(sure.clone(), *action, calls::interrupted) {
            pages::lock().note_opened(pages_around(&(sure.end - 1..sure.end)), true);
            goes_on = false;
        }
    }
    if goes_on {
        checker.protect_pages()
    } else {
        checker.stop_stepping()
    }
    true
}

struct Access {
    /// The bytes that it has accessed, and those that it may have, as a masked one does.
    sure: Range<u64>,
    possible: Range<u64>,
    action: Action,
}

fn decode(address: u64) -> Instruction {
    let in_page = (pages_around(&(address..address + 1)).end - address) as usize;
    let decode = |bytes: usize| {
        // SAFETY: the instruction has just run, so its first page is mapped, and so is the next if it goes on there.
        let code = unsafe { std::slice::from_raw_parts(address as *const u8, bytes) };
        Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode()
    };
    Some(decode(in_page.min(LONGEST_INSTRUCTION)))
        .filter(|it| !it.is_invalid())
        .unwrap_or_else(|| decode(LONGEST_INSTRUCTION))
}

fn value(registers: &Registers, register: Register) -> Option<u64> {
    use libc::*;
    const IN_ORDER: [i32; 16] = [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10, REG_R11,
        REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    match register {
        Register::ES | Register::CS | Register::SS | Register::DS => Some(0),
        _ if register.is_gpr64() => Some(registers[IN_ORDER[register.number()] as usize] as u64),
        _ => None,
    }
}

/// `fault` is an address that it has accessed.
fn accesses(instruction: &Instruction, registers: &Registers, fault: u64) -> Vec<Access> {
    let is_masked = instruction.op_mask() != Register::None
        || matches!(
            instruction.mnemonic(),
            Mnemonic::Vmaskmovps
                | Mnemonic::Vmaskmovpd
                | Mnemonic::Vpmaskmovd
                | Mnemonic::Vpmaskmovq
                | Mnemonic::Maskmovdqu
                | Mnemonic::Vmaskmovdqu
        );
    let access = |operand: &iced_x86::UsedMemory| {
        let action = match operand.access() {
            OpAccess::None | OpAccess::NoMemAccess => return None,
            OpAccess::Read | OpAccess::CondRead => Action::Read,
            _ if instruction.has_lock_prefix() || instruction.mnemonic() == Mnemonic::Xchg => Action::Atomic,
            _ => Action::Write,
        };
        let bytes = operand.memory_size().size() as u64;
        Some(match operand.virtual_address(0, |register, _, _| value(registers, register)).filter(|_| bytes > 0) {
            Some(start) if !is_masked => Access { sure: start..start + bytes, possible: start..start + bytes, action },
            Some(start) => Access { sure: fault..fault + 1, possible: start..start + bytes, action },
            None => Access { sure: fault..fault + 1, possible: pages_around(&(fault..fault + 1)), action },
        })
    };
    InstructionInfoFactory::new().info(instruction).used_memory().iter().filter_map(access).collect()
}

/// `rep movs` and `rep stos` trap after each element, so the rest is done here at once.
fn finish_string(instruction: &Instruction, before: &Registers, after: &mut Registers) -> Option<Vec<Access>> {
    use Mnemonic::*;
    let copies = matches!(instruction.mnemonic(), Movsb | Movsw | Movsd | Movsq);
    let is_simple = instruction.is_string_instruction()
        && instruction.has_rep_prefix()
        && (copies || matches!(instruction.mnemonic(), Stosb | Stosw | Stosd | Stosq))
        && before[REG_EFL as usize] & DIRECTION_FLAG == 0;
    let size = instruction.memory_size().size();
    let span = |registers: &Registers, pointer: i32| {
        let (start, count) = (registers[pointer as usize] as u64, registers[REG_RCX as usize] as u64);
        Some(start..start.checked_add(count.checked_mul(size as u64)?)?)
    };
    let [to, from] = [span(before, REG_RDI).filter(|_| is_simple)?, if copies { span(before, REG_RSI)? } else { 0..0 }];
    if to.start < from.end && from.start < to.end {
        return None;
    }
    let (rest, source) = (span(after, REG_RDI)?, after[REG_RSI as usize] as u64);
    let (_loans, bytes) = ([to.clone(), from.clone()].map(Loan::new), (rest.end - rest.start) as usize);
    // SAFETY: it is what the instruction was about to do, and the two do not overlap.
    unsafe {
        if copies {
            std::ptr::copy_nonoverlapping(source as *const u8, rest.start as *mut u8, bytes);
        } else {
            let pattern = after[REG_RAX as usize].to_le_bytes();
            (0..bytes).for_each(|index| (rest.start as *mut u8).add(index).write(pattern[index & (size - 1)]));
        }
    }
    after[REG_RSI as usize] += if copies { bytes as i64 } else { 0 };
    (after[REG_RDI as usize], after[REG_RCX as usize]) = (rest.end as i64, 0);
    // The instruction is past its first byte for whoever looks up its line.
    after[REG_RIP as usize] = instruction.next_ip() as i64;
    let whole = |range: Range<u64>, action| {
        (!range.is_empty()).then(|| Access { sure: range.clone(), possible: range, action })
    };
    Some([whole(from, Action::Read), whole(to, Action::Write)].into_iter().flatten().collect())
}
