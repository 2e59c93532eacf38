//! NVIDIA's SM from Volta on, which the defaults of [`Family`] describe.

use softwarp_ir::Action;

use super::Family;
use crate::lsu::Broadcast;

pub struct Nvidia;

impl Family for Nvidia {
    #[inline(always)]
    fn broadcast(&self, _: Action) -> Broadcast {
        Broadcast::Pairs
    }
}
