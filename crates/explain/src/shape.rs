//! What is settled before a launch begins.

use softwarp_arch::{Gpu, Resource};
use softwarp_report::{Launch, Profile, RegisterSource, metrics};

use super::numbers::share;
use super::totals::value;

#[derive(Clone, Debug)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub registers: u32,
    pub registers_from: RegisterSource,
    /// Of each wave, on an AMD GPU.
    pub scalar_registers: u32,
    pub wave_size: Option<u32>,
    /// Static and dynamic.
    pub shared_bytes: u32,
    pub barriers: u32,
    /// From 0 to 1.
    pub theoretical_occupancy: f64,
    pub limited_by: Vec<Resource>,
}

impl Shape {
    pub fn of(launch: &Launch, profile: &Profile) -> Self {
        let get = |name| value(profile, name);
        Self {
            grid: launch.grid,
            block: launch.block,
            registers: get(metrics::REGISTERS) as u32,
            registers_from: profile.registers_from,
            scalar_registers: get(metrics::SCALAR_REGISTERS) as u32,
            wave_size: Some(get(metrics::WAVE_SIZE) as u32).filter(|&lanes| lanes > 0),
            shared_bytes: (get(metrics::STATIC_SHARED) + get(metrics::DYNAMIC_SHARED)) as u32,
            barriers: get(metrics::BARRIER_COUNT) as u32,
            theoretical_occupancy: get(metrics::THEORETICAL_OCCUPANCY) / 100.0,
            limited_by: profile.limited_by.clone(),
        }
    }

    /// Otherwise it is PTX, whatever the GPU.
    pub fn is_amd_code(&self) -> bool {
        self.registers_from == RegisterSource::CodeObject
    }

    /// Of a warp.
    pub fn lanes(&self, gpu: &Gpu) -> u32 {
        self.wave_size.unwrap_or(gpu.sm.warp_size)
    }

    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|&size| u64::from(size)).product()
    }

    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn warps(&self, gpu: &Gpu) -> u32 {
        self.threads().div_ceil(self.lanes(gpu))
    }

    pub fn blocks_per_sm(&self, gpu: &Gpu) -> u64 {
        let warps = self.theoretical_occupancy * f64::from(gpu.sm.max_warps);
        (share(warps, self.warps(gpu).into()).round() as u64).max(1)
    }

    /// Those that get a block.
    pub fn share_of_sms(&self, gpu: &Gpu) -> f64 {
        (self.blocks() as f64 / f64::from(gpu.sm.count)).min(1.0)
    }

    /// How many times over the grid fills the GPU.
    pub fn waves(&self, gpu: &Gpu) -> f64 {
        self.blocks() as f64 / (self.blocks_per_sm(gpu) * u64::from(gpu.sm.count)) as f64
    }
}
