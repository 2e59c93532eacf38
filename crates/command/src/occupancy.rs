//! `softwarp occupancy`.

use softwarp_arch::Demand;
use softwarp_explain::occupancy;
use softwarp_files::Destination;

use crate::args::OccupancyOptions;
use crate::error::{Error, Result, USAGE, print};
use crate::outputs::Outputs;
use crate::report_file::ReportFile;

pub fn main(options: &OccupancyOptions) -> Result<u8> {
    let gpu = options.gpu.describe()?;
    let runs_amd_code = gpu.design().amd_target.is_some();
    if !runs_amd_code && (options.sgprs.is_some() || options.wave64 || options.cu_mode) {
        let problem =
            format!("--sgprs, --wave64 and --cu-mode are for GPUs that run AMD's code, which {} does not", gpu.name);
        return Err(Error::new(USAGE, problem));
    }
    if runs_amd_code && options.barriers.is_some() {
        return Err(Error::new(USAGE, format!("--barriers is for GPUs that run PTX, which {} does not", gpu.name)));
    }
    let mut outputs = Outputs::default();
    outputs.protect(options.gpu.files())?;
    let file = outputs.add_optional("--json", options.json.as_deref())?;
    let demand = Demand {
        threads: options.block,
        registers_per_thread: options.registers,
        shared_bytes: options.shared,
        preferred_carveout: options.carveout,
        barriers: options.barriers.unwrap_or(0),
        scalar_registers: options.sgprs.unwrap_or(0),
        wave_size: options.wave64.then_some(64),
        compute_unit_mode: options.cu_mode,
    };
    if !matches!(file, Some(ReportFile(Destination::StandardOutput))) {
        print(occupancy::report(&gpu, demand))?;
    }
    file.map_or(Ok(()), |file| file.write(&gpu.occupancy(demand)))?;
    Ok(0)
}
