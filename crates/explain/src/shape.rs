//! A launch's grid, block and resources.

use softwarp_arch::{Demand, Gpu, Resource};
use softwarp_report::{LaunchReport, Location, Metric, Precision, Profile, RegisterSource, Stage};

use super::numbers::share;

/// A resource is `None` if the profile lacks its metric.
#[derive(Clone, Debug)]
pub struct LaunchShape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Present for a shader.
    pub stage: Option<Stage>,
    /// The vertices or the fragments of a draw.
    pub shaded: Option<u32>,
    pub registers: Option<u32>,
    pub registers_from: RegisterSource,
    /// Per wave, on an AMD GPU.
    pub scalar_registers: Option<u32>,
    pub wave_size: Option<u32>,
    /// Static and dynamic.
    pub shared_bytes: Option<u32>,
    pub barriers: Option<u32>,
    /// From 0 to 1.
    theoretical_occupancy: Option<f64>,
    pub limited_by: Vec<Resource>,
    /// Present in place of all that, for a library call.
    pub call: Option<LibraryCall>,
}

/// What tells one library call from others of its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LibraryCall {
    pub location: Option<Location>,
    pub operations: u64,
    pub bytes: u64,
}

/// How a launch's blocks fit on the GPU.
#[derive(Clone, Copy, Debug)]
pub struct Residency {
    /// From 0 to 1.
    pub theoretical_occupancy: f64,
    pub blocks_per_sm: u64,
    /// How many times over the grid fills the GPU.
    pub waves: f64,
}

impl LaunchShape {
    pub fn of(launch: &LaunchReport, profile: &Profile) -> Self {
        let count = |metric| Some(profile.metrics.get(metric)? as u32);
        let shared_bytes = count(Metric::StaticShared).zip(count(Metric::DynamicShared));
        Self {
            grid: launch.grid,
            block: launch.block,
            stage: launch.stage,
            shaded: count(Metric::Vertices).or(count(Metric::Fragments)),
            registers: count(Metric::Registers),
            registers_from: profile.registers_from,
            scalar_registers: count(Metric::ScalarRegisters),
            wave_size: count(Metric::WaveSize),
            shared_bytes: shared_bytes.map(|(fixed, dynamic)| fixed.saturating_add(dynamic)),
            barriers: count(Metric::Barriers),
            theoretical_occupancy: profile.metrics.get(Metric::TheoreticalOccupancy).map(|percent| percent / 100.0),
            limited_by: profile.limited_by.clone(),
            call: launch.modelled.then(|| LibraryCall {
                location: launch.location.clone(),
                operations: Precision::ALL
                    .iter()
                    .filter_map(|each| profile.metrics.get(Metric::Operations(*each)))
                    .sum::<f64>() as u64,
                bytes: profile.metrics.get(Metric::OperandBytes).unwrap_or_default() as u64,
            }),
        }
    }

    /// Whether the kernel is AMD's machine code. Otherwise it is PTX or SPIR-V, whatever the GPU.
    pub fn is_amd_code(&self) -> bool {
        self.registers_from == RegisterSource::CodeObject
    }

    pub fn language(&self) -> &'static str {
        match self.stage {
            Some(_) => "SPIR-V",
            None if self.is_amd_code() => "Assembly",
            None => "PTX",
        }
    }

    /// The lanes of a warp.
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

    /// `None` if the profile lacks the kernel's registers or shared memory.
    pub fn demand(&self, gpu: &Gpu) -> Option<Demand> {
        Some(Demand {
            threads: self.threads(),
            registers_per_thread: self.registers?,
            shared_bytes: self.shared_bytes?,
            barriers: self.barriers?,
            scalar_registers: if gpu.design().has_scalar_unit { self.scalar_registers? } else { 0 },
            wave_size: self.wave_size.filter(|_| self.is_amd_code()),
            ..Demand::default()
        })
    }

    pub fn residency(&self, gpu: &Gpu) -> Option<Residency> {
        let theoretical_occupancy = self.theoretical_occupancy?;
        let warps_per_sm = theoretical_occupancy * f64::from(gpu.sm.max_warps);
        let blocks_per_sm = (share(warps_per_sm, self.warps(gpu).into()).round() as u64).max(1);
        let waves = self.blocks() as f64 / (blocks_per_sm * u64::from(gpu.sm.count)) as f64;
        Some(Residency { theoretical_occupancy, blocks_per_sm, waves })
    }

    /// The share of the SMs that get a block.
    pub fn share_of_sms(&self, gpu: &Gpu) -> f64 {
        (self.blocks() as f64 / f64::from(gpu.sm.count)).min(1.0)
    }
}
