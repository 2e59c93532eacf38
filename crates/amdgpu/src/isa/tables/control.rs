//! The control of a wave, in all the scalar encodings. `U8` and `U16` sources are immediates.

use crate::isa::{Condition::*, ControlOp::*, Counter::*};

table! { SOP1, Control:
    "s_getpc_b64"       GetPc, [B64] [] => GFX9 0x1c, GFX10 0x1f, GFX11 0x47;
    "s_setpc_b64"       Jump, [] [B64] REGISTER => GFX9 0x1d, GFX10 0x20, GFX11 0x48;
    "s_swappc_b64"      Call, [B64] [B64] => GFX9 0x1e, GFX10 0x21, GFX11 0x49;
    "s_rfe_b64"         ReturnFromTrap, [] [B64] REGISTER => GFX9 0x1f, GFX10 0x22, GFX11 0x4a;
    "s_cbranch_join"    Join, [] [B32] REGISTER => GFX9 0x2e;
    "s_set_gpr_idx_idx" SetIndex, [] [U32] => GFX9 0x32;
    "s_sendmsg_rtn_b32" Ask, [B32] [U8] => GFX11 0x4c;
    "s_sendmsg_rtn_b64" Ask, [B64] [U8] => GFX11 0x4d;
}

table! { SOP2, Control:
    "s_cbranch_g_fork"  Fork, [] [B64 B64] => GFX9 0x29;
    "s_rfe_restore_b64" RestoreFromTrap, [] [B64 B32] => GFX9 0x2b;
}

table! { SOPC, Control:
    "s_setvskip"       SetVectorSkip, [] [B32 U32] => GFX9 0x10;
    "s_set_gpr_idx_on" IndexingOn, [] [U32 U8] => GFX9 0x11;
}

table! { SOPK, Control:
    "s_cbranch_i_fork"       Fork, [] [B64 Target] => GFX9 0x10;
    "s_getreg_b32"           GetField, [B32] [Field] => GFX9|GFX11 0x11, GFX10 0x12;
    "s_setreg_b32"           SetField, [Field] [B32] => GFX9|GFX11 0x12, GFX10 0x13;
    "s_setreg_imm32_b32"     SetField, [Field] [B32] LITERAL_LAST => GFX9 0x14, GFX10 0x15, GFX11 0x13;
    "s_call_b64"             Call, [B64] [Target] => GFX9 0x15, GFX10 0x16, GFX11 0x14;
    "s_version"              Version, [] [U16] HEX => RDNA 0x01;
    "s_waitcnt_vscnt"        WaitFor(VectorStores), [] [U32 U16] HEX => GFX10 0x17, GFX11 0x18;
    "s_waitcnt_vmcnt"        WaitFor(VectorLoads), [] [U32 U16] HEX => GFX10 0x18, GFX11 0x19;
    "s_waitcnt_expcnt"       WaitFor(Exports), [] [U32 U16] HEX => GFX10 0x19, GFX11 0x1a;
    "s_waitcnt_lgkmcnt"      WaitFor(LdsAndScalar), [] [U32 U16] HEX => GFX10 0x1a, GFX11 0x1b;
    "s_subvector_loop_begin" SubvectorLoopBegin, [B32] [Target] => GFX10 0x1b, GFX11 0x16;
    "s_subvector_loop_end"   SubvectorLoopEnd, [B32] [Target] => GFX10 0x1c, GFX11 0x17;
}

table! { SOPP, Control:
    "s_nop"                      Nop, [] [U16] => ALL 0x00;
    "s_endpgm"                   End, [] [U16] => GFX9|GFX10 0x01, GFX11 0x30;
    "s_branch"                   Branch(Always), [] [Target] => GFX9|GFX10 0x02, GFX11 0x20;
    "s_wakeup"                   Wake, [] [] => GFX9|GFX10 0x03, GFX11 0x34;
    "s_cbranch_scc0"             Branch(SccClear), [] [Target] => GFX9|GFX10 0x04, GFX11 0x21;
    "s_cbranch_scc1"             Branch(SccSet), [] [Target] => GFX9|GFX10 0x05, GFX11 0x22;
    "s_cbranch_vccz"             Branch(VccZero), [] [Target] => GFX9|GFX10 0x06, GFX11 0x23;
    "s_cbranch_vccnz"            Branch(VccNotZero), [] [Target] => GFX9|GFX10 0x07, GFX11 0x24;
    "s_cbranch_execz"            Branch(ExecZero), [] [Target] => GFX9|GFX10 0x08, GFX11 0x25;
    "s_cbranch_execnz"           Branch(ExecNotZero), [] [Target] => GFX9|GFX10 0x09, GFX11 0x26;
    "s_barrier"                  Barrier, [] [] => GFX9|GFX10 0x0a, GFX11 0x3d;
    "s_setkill"                  SetKill, [] [U16] => GFX9|GFX10 0x0b, GFX11 0x01;
    "s_waitcnt"                  Wait, [] [Counters] => GFX9|GFX10 0x0c, GFX11 0x09;
    "s_sethalt"                  SetHalt, [] [U16] => GFX9|GFX10 0x0d, GFX11 0x02;
    "s_sleep"                    Sleep, [] [U16] => GFX9|GFX10 0x0e, GFX11 0x03;
    "s_setprio"                  SetPriority, [] [U16] => GFX9|GFX10 0x0f, GFX11 0x35;
    "s_sendmsg"                  SendMessage, [] [U16] => GFX9|GFX10 0x10, GFX11 0x36;
    "s_sendmsghalt"              SendMessageAndHalt, [] [U16] => GFX9|GFX10 0x11, GFX11 0x37;
    "s_trap"                     Trap, [] [U16] => GFX9|GFX10 0x12, GFX11 0x10;
    "s_icache_inv"               InvalidateInstructions, [] [] => GFX9|GFX10 0x13, GFX11 0x3c;
    "s_incperflevel"             RaisePerformanceLevel, [] [U16] => GFX9|GFX10 0x14, GFX11 0x38;
    "s_decperflevel"             LowerPerformanceLevel, [] [U16] => GFX9|GFX10 0x15, GFX11 0x39;
    "s_ttracedata"               Trace, [] [] => GFX9|GFX10 0x16, GFX11 0x3a;
    "s_cbranch_cdbgsys"          Branch(DebugSystem), [] [Target] => GFX9|GFX10 0x17, GFX11 0x27;
    "s_cbranch_cdbguser"         Branch(DebugUser), [] [Target] => GFX9|GFX10 0x18, GFX11 0x28;
    "s_cbranch_cdbgsys_or_user"  Branch(DebugEither), [] [Target] => GFX9|GFX10 0x19, GFX11 0x29;
    "s_cbranch_cdbgsys_and_user" Branch(DebugBoth), [] [Target] => GFX9|GFX10 0x1a, GFX11 0x2a;
    "s_endpgm_saved"             EndSaved, [] [] => GFX9|GFX10 0x1b, GFX11 0x31;
    "s_set_gpr_idx_off"          IndexingOff, [] [] => GFX9 0x1c;
    "s_set_gpr_idx_mode"         SetIndexingMode, [] [U16] => GFX9 0x1d;
    "s_endpgm_ordered_ps_done"   EndOrdered, [] [] => GFX9|GFX10 0x1e, GFX11 0x32;
    "s_code_end"                 CodeEnd, [] [] => RDNA 0x1f;
    "s_inst_prefetch"            Prefetch, [] [U16] HEX => GFX10 0x20, GFX11 0x04 "s_set_inst_prefetch_distance";
    "s_clause"                   Clause, [] [U16] HEX => GFX10 0x21, GFX11 0x05;
    "s_wait_idle"                WaitIdle, [] [] => GFX10 0x22, GFX11 0x0a;
    "s_waitcnt_depctr"           WaitForDependences, [] [U16] HEX => GFX10 0x23, GFX11 0x08;
    "s_round_mode"               SetRounding, [] [U16] HEX => GFX10 0x24, GFX11 0x11;
    "s_denorm_mode"              SetSubnormals, [] [U16] => GFX10 0x25, GFX11 0x12;
    "s_ttracedata_imm"           Trace, [] [U16] HEX => GFX10 0x28, GFX11 0x3b;
    "s_delay_alu"                Delay, [] [U16] => GFX11 0x07;
    "s_wait_event"               WaitForEvent, [] [U16] HEX => GFX11 0x0b;
}
