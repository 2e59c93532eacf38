//! Scalar instructions, with the symbolic forms of their immediates.

use super::{Text, commas};
use crate::Processor;
use crate::isa::tables::traits::*;
use crate::isa::{ControlOp, Counters, Encoding, HardwareField, Instruction, Opcode, Operand, Type, Value};

impl Text {
    pub(super) fn scalar(&mut self, instruction: &Instruction) {
        let Instruction { results, sources, row, processor, .. } = instruction;
        let has_immediate = matches!(instruction.encoding, Encoding::Sopk | Encoding::Sopp);
        for operand in results.iter().chain(&sources[usize::from(row.has(TIED))..]) {
            match operand.value {
                Value::Target(target) => self.operand((target.wrapping_sub(instruction.next_address()) / 4) as u16),
                Value::Counters(counters) => self.operand(wait(counters, *processor)),
                Value::Field(field) => self.operand(hardware_field(field, *processor)),
                Value::Integer(value) if has_immediate || operand.ty == Type::U8 => {
                    self.operands.extend(immediate(instruction, value as u16));
                }
                // A scalar instruction's constants are whole words, whatever part of them it reads.
                _ => self.operand(Operand { ty: Type::B32, ..*operand }),
            }
        }
    }
}

fn immediate(instruction: &Instruction, value: u16) -> Option<String> {
    Some(match instruction.opcode {
        Opcode::Control(ControlOp::End) => return (value != 0).then(|| value.to_string()),
        Opcode::Control(ControlOp::Delay) => delay(value),
        Opcode::Control(ControlOp::SendMessage | ControlOp::SendMessageAndHalt | ControlOp::Ask) => {
            message(value, instruction.processor)
        }
        Opcode::Control(ControlOp::WaitForDependences) => dependences(value, instruction.processor),
        Opcode::Control(ControlOp::IndexingOn | ControlOp::SetIndexingMode) if value < 16 => {
            let names = (0..).zip(["SRC0", "SRC1", "SRC2", "DST"]).filter(|(bit, _)| value >> bit & 1 != 0);
            format!("gpr_idx({})", commas(names.map(|(_, name)| name)))
        }
        Opcode::Control(ControlOp::SetIndexingMode) => format!("{value:#x}"),
        _ if value > 64 || instruction.row.has(HEX) => format!("{value:#x}"),
        _ => value.to_string(),
    })
}

fn wait(counters: Counters, processor: Processor) -> String {
    let all = [
        ("vmcnt", counters.vector_memory, 63),
        ("expcnt", counters.export, 7),
        ("lgkmcnt", counters.lds_and_scalar, if processor.is_rdna() { 63 } else { 15 }),
    ];
    counts(&all.map(|(name, count, most)| (name, count.unwrap_or(most).into(), most.into())))
}

/// The counters that are below their maximum, or all if none is.
fn counts(all: &[(&str, u16, u16)]) -> String {
    let waits = all.iter().any(|(_, count, most)| count != most);
    let shown = all.iter().filter(|(_, count, most)| count != most || !waits);
    shown.map(|(name, count, _)| format!("{name}({count})")).collect::<Vec<_>>().join(" ")
}

fn dependences(value: u16, processor: Processor) -> String {
    /// Each with its first bit and its mask.
    const FIELDS: [(&str, u16, u16); 6] = [
        ("depctr_hold_cnt", 7, 1),
        ("depctr_sa_sdst", 0, 1),
        ("depctr_va_vdst", 12, 15),
        ("depctr_va_sdst", 9, 7),
        ("depctr_va_ssrc", 8, 1),
        ("depctr_va_vcc", 1, 1),
    ];
    let fields = FIELDS[usize::from(processor == Processor::Gfx1010)..].iter().chain(&[("depctr_vm_vsrc", 2, 7)]);
    if fields.clone().fold(value, |rest, (_, first, mask)| rest & !(mask << first)) != 0 {
        return format!("{value:#x}");
    }
    counts(&fields.map(|&(name, first, mask)| (name, value >> first & mask, mask)).collect::<Vec<_>>())
}

fn hardware_field(HardwareField { register, offset, bits }: HardwareField, processor: Processor) -> String {
    let name = match (register, processor.is_rdna()) {
        (1, _) => "MODE",
        (2, _) => "STATUS",
        (3, _) => "TRAPSTS",
        (4, false) => "HW_ID",
        (5, _) => "GPR_ALLOC",
        (6, _) => "LDS_ALLOC",
        (7, _) => "IB_STS",
        (15, _) => "SH_MEM_BASES",
        (18, _) if processor.is_rdna3() => "PERF_SNAPSHOT_PC_LO",
        (19, _) if processor.is_rdna3() => "PERF_SNAPSHOT_PC_HI",
        (27, _) if processor.is_rdna3() => "PERF_SNAPSHOT_DATA",
        (16 | 17 | 25, _) if processor.is_rdna3() => "",
        (20..=24, _) if processor.is_cdna3() => [
            "XCC_ID",
            "SQ_PERF_SNAPSHOT_DATA",
            "SQ_PERF_SNAPSHOT_DATA1",
            "SQ_PERF_SNAPSHOT_PC_LO",
            "SQ_PERF_SNAPSHOT_PC_HI",
        ][usize::from(register - 20)],
        (16, _) => "TBA_LO",
        (17, _) => "TBA_HI",
        (18, _) => "TMA_LO",
        (19, _) => "TMA_HI",
        (20, true) => "FLAT_SCR_LO",
        (21, true) => "FLAT_SCR_HI",
        (22, _) if processor == Processor::Gfx1010 => "XNACK_MASK",
        (23, true) => "HW_ID1",
        (24, true) => "HW_ID2",
        (25, true) => "POPS_PACKER",
        (29, true) if processor != Processor::Gfx1010 => "SHADER_CYCLES",
        _ => "",
    };
    let name = if name.is_empty() { register.to_string() } else { format!("HW_REG_{name}") };
    if (offset, bits) == (0, 32) { format!("hwreg({name})") } else { format!("hwreg({name}, {offset}, {bits})") }
}

fn delay(value: u16) -> String {
    const NEEDS: &str = "NO_DEP VALU_DEP_1 VALU_DEP_2 VALU_DEP_3 VALU_DEP_4 TRANS32_DEP_1 TRANS32_DEP_2 TRANS32_DEP_3 \
        FMA_ACCUM_CYCLE_1 SALU_CYCLE_1 SALU_CYCLE_2 SALU_CYCLE_3";
    const SKIPS: &str = "SAME NEXT SKIP_1 SKIP_2 SKIP_3 SKIP_4";
    let fields =
        [("instid0", value & 15, NEEDS), ("instskip", value >> 4 & 7, SKIPS), ("instid1", value >> 7 & 15, NEEDS)];
    let parts = fields.into_iter().filter(|(_, code, _)| *code != 0).map(|(field, code, names)| {
        let unknown = format!("/* invalid {} value */", field.trim_end_matches(['0', '1']));
        format!("{field}({})", names.split(' ').nth(code.into()).unwrap_or(&unknown))
    });
    parts.reduce(|first, next| format!("{first} | {next}")).unwrap_or("0".into())
}

/// RDNA 3's have no parts.
fn plain_message(value: u16) -> String {
    const ANSWERED: [&str; 7] =
        ["GET_DOORBELL", "GET_DDID", "GET_TMA", "GET_REALTIME", "SAVE_WAVE", "GET_TBA", "GET_TBA_TO_PC"];
    let name = match value & 0xff {
        1 => "INTERRUPT".into(),
        2 => "HS_TESSFACTOR".into(),
        3 => "DEALLOC_VGPRS".into(),
        5 => "STALL_WAVE_GEN".into(),
        6 => "HALT_WAVES".into(),
        9 => "GS_ALLOC_REQ".into(),
        id @ 128..=134 => format!("RTN_{}", ANSWERED[usize::from(id - 128)]),
        _ if value > 0xff => return value.to_string(),
        _ => return format!("sendmsg({value}, 0, 0)"),
    };
    format!("sendmsg(MSG_{name})")
}

fn message(value: u16, processor: Processor) -> String {
    if processor.is_rdna3() {
        return plain_message(value);
    }
    const PLAIN: [&str; 8] = [
        "SAVEWAVE",
        "STALL_WAVE_GEN",
        "HALT_WAVES",
        "ORDERED_PS_DONE",
        "EARLY_PRIM_DEALLOC",
        "GS_ALLOC_REQ",
        "GET_DOORBELL",
        "GET_DDID",
    ];
    const GEOMETRY: [&str; 3] = ["CUT", "EMIT", "EMIT_CUT"];
    const SYSTEM: [&str; 4] = ["ECC_ERR_INTERRUPT", "REG_RD", "HOST_TRAP_ACK", "TTRACE_PC"];

    let (id, operation, stream) = (usize::from(value & 15), usize::from(value >> 4 & 7), value >> 8 & 3);
    let parts = match (id, operation, stream) {
        (1, 0, 0) => "MSG_INTERRUPT".into(),
        (2, 1..=3, _) => format!("MSG_GS, GS_OP_{}, {stream}", GEOMETRY[operation - 1]),
        (3, 0, 0) => "MSG_GS_DONE, GS_OP_NOP".into(),
        (3, 1..=3, _) => format!("MSG_GS_DONE, GS_OP_{}, {stream}", GEOMETRY[operation - 1]),
        (4..=11, 0, 0) if id != 11 || processor.is_rdna() => format!("MSG_{}", PLAIN[id - 4]),
        (15, 1..=4, 0) => format!("MSG_SYSMSG, SYSMSG_OP_{}", SYSTEM[operation - 1]),
        _ if value & !0x37f == 0 => format!("{id}, {operation}, {stream}"),
        _ => return value.to_string(),
    };
    format!("sendmsg({parts})")
}
