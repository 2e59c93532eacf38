//! Special registers.

use softwarp_ir::{Axis, IntOp, IntType, Relation, Source, Special};

use super::function::Lowering;
use crate::error::{Result, malformed, unsupported};
use crate::module::SharedVariable;
use crate::syntax::Ty;
use softwarp_ir::build::{high, imm, low};

/// What every GPU that has `%aggr_smem_size` reserves in each block.
const RESERVED_SHARED_BYTES: i64 = 1024;
/// Cooperative groups keep this much scratch space at `%reserved_smem_offset_1`.
const GROUP_SCRATCH_BYTES: u64 = 288;
/// `%total_smem_size` is a multiple of this.
const SHARED_GRANULE: u32 = 128;

impl Lowering<'_, '_> {
    /// The caller cuts or extends the value to its type.
    pub fn special_register(&mut self, name: &str, component: Option<&str>, ty: Ty, at: usize) -> Result<Source> {
        let value = match component {
            None => self.scalar_special(name),
            Some(".x") => self.vector_special(name, Axis::X),
            Some(".y") => self.vector_special(name, Axis::Y),
            Some(".z") => self.vector_special(name, Axis::Z),
            Some(".w") => self.vector_special(name, Axis::X).map(|_| imm(0)),
            Some(_) => None,
        };
        let spelling = || format!("`{name}{}`", component.unwrap_or(""));
        match value {
            Some(value) if (name == "%is_explicit_cluster") == (ty == Ty::Pred) && ty.float().is_none() => Ok(value),
            Some(_) => malformed(at, format!("{} is not of type `{ty}`", spelling())),
            None if name.starts_with('%') => {
                unsupported(at, format!("{} is neither declared nor a supported special register", spelling()))
            }
            None => malformed(at, format!("{} is not declared", spelling())),
        }
    }

    pub fn vector_special(&mut self, name: &str, axis: Axis) -> Option<Source> {
        Some(self.code.special(match name {
            "%tid" => Special::ThreadId(axis),
            "%ntid" => Special::BlockSize(axis),
            "%ctaid" => Special::BlockId(axis),
            "%nctaid" => Special::GridSize(axis),
            "%clusterid" => Special::ClusterId(axis),
            "%nclusterid" => Special::ClusterCount(axis),
            "%cluster_ctaid" => Special::BlockInCluster(axis),
            "%cluster_nctaid" => Special::ClusterSize(axis),
            _ => return None,
        }))
    }

    fn scalar_special(&mut self, name: &str) -> Option<Source> {
        let special = match name {
            "%laneid" => Special::LaneId,
            "%warpid" => Special::WarpId,
            "%nwarpid" => Special::WarpsPerSm,
            "%smid" => Special::SmId,
            "%nsmid" => Special::SmCount,
            "%gridid" => Special::GridId,
            "%dynamic_smem_size" => Special::DynamicSharedBytes,
            "%clock" | "%clock64" => Special::Clock,
            "%globaltimer" | "%globaltimer_lo" => Special::Timer,
            "%clock_hi" => return Some(high(self.code.special(Special::Clock))),
            "%globaltimer_hi" => return Some(high(self.code.special(Special::Timer))),
            "%lanemask_eq" => return Some(self.lane_mask(1, false)),
            "%lanemask_ge" => return Some(self.lane_mask(!0, false)),
            "%lanemask_gt" => return Some(self.lane_mask(!1, false)),
            "%lanemask_lt" => return Some(self.lane_mask(!0, true)),
            "%lanemask_le" => return Some(self.lane_mask(!1, true)),
            "%reserved_smem_offset_0" | "%reserved_smem_offset_1" | "%reserved_smem_offset_begin" => {
                return Some(self.undeclared_shared(GROUP_SCRATCH_BYTES, false));
            }
            "%reserved_smem_offset_end" => {
                let begin = self.undeclared_shared(GROUP_SCRATCH_BYTES, false);
                return Some(self.code.offset(begin, GROUP_SCRATCH_BYTES as i64));
            }
            "%reserved_smem_offset_cap" => return Some(imm(GROUP_SCRATCH_BYTES as u32)),
            "%total_smem_size" => return Some(self.total_shared_bytes()),
            "%aggr_smem_size" => {
                let total = self.total_shared_bytes();
                return Some(self.code.offset(total, RESERVED_SHARED_BYTES));
            }
            // No graph is launched from the device.
            "%current_graph_exec" => return Some(Source::imm64(0)),
            "%cluster_ctarank" => Special::ClusterRank,
            "%cluster_nctarank" => Special::ClusterBlocks,
            "%is_explicit_cluster" => {
                let explicit = self.code.special(Special::ExplicitCluster);
                return Some(self.code.compare(Relation::NE, IntType::U32, explicit, imm(0)));
            }
            // Where the header of cooperative groups looks for a grid's workspace.
            "%envreg1" => return Some(high(self.code.special(Special::GridWorkspace))),
            "%envreg2" => return Some(low(self.code.special(Special::GridWorkspace))),
            _ => {
                let is_one_of = |name: &str, prefix, count: u8| {
                    name.strip_prefix(prefix)
                        .and_then(|index| index.parse().ok())
                        .is_some_and(|index: u8| index < count)
                };
                let is_counter = is_one_of(name.strip_suffix("_64").unwrap_or(name), "%pm", 8);
                return (is_counter || is_one_of(name, "%envreg", 32)).then_some(imm(0));
            }
        };
        Some(self.code.special(special))
    }

    fn total_shared_bytes(&mut self) -> Source {
        let parts = [self.undeclared_shared(0, true), self.code.special(Special::DynamicSharedBytes)];
        let total = self.code.word(IntOp::Add, &parts);
        self.code.round_up(total, SHARED_GRANULE)
    }

    /// The address of a shared variable that comes after all the declared ones.
    pub fn undeclared_shared(&mut self, bytes: u64, dynamic: bool) -> Source {
        let at = self.context.module.text.len();
        self.shared_address(SharedVariable { at, dynamic, reserved: true, bytes, align: 8, element_bytes: 1 })
    }

    fn lane_mask(&mut self, in_lane_0: u32, invert: bool) -> Source {
        let lane = self.code.special(Special::LaneId);
        let mask = self.code.word(IntOp::Shl, &[imm(in_lane_0), lane]);
        if invert { self.code.word(IntOp::Not, &[mask]) } else { mask }
    }
}
