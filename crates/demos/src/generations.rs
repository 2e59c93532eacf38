//! One kernel in four launches, whose order the command's table of generations follows.

use softwarp_runtime::device::Result;

use super::{Shown, Stage, download, shape, upload};

const KERNEL: &str = "generations";
const STEPS: usize = 8192;
const STEPS_PER_LOAD: usize = 16;
const BLOCK: usize = 256;
/// Threads with this bit in their number branch apart from the rest.
const SPLIT: usize = 32;
/// Without loads, a thread's result is that of the thread this far before it.
const PERIOD: usize = 64;

pub fn run(stage: &Stage) -> Result<Shown> {
    let (gpu, kernel) = (stage.device.description(), stage.module.kernel(KERNEL)?);
    let mut demand = kernel.demand(shape(1, BLOCK));
    demand.registers_per_thread = kernel.attributes().registers;
    let one_wave_a_simd = (stage.sms(), (gpu.sm.sub_cores * gpu.sm.warp_size) as usize);
    let full = (stage.sms() * gpu.occupancy(demand).blocks_per_sm as usize, BLOCK);

    let mut correct = true;
    for (launch, loads, split) in [(one_wave_a_simd, false, 0), (full, false, 0), (full, false, SPLIT), (full, true, 0)]
    {
        correct &= is_right(stage, launch, loads, split)?;
    }
    let text = format!("One kernel, in which each thread does {STEPS} multiply-adds, one after the other.\n");
    Ok(Shown { text, correct })
}

fn is_right(stage: &Stage, (blocks, block): (usize, usize), loads: bool, split: usize) -> Result<bool> {
    let (launch, threads) = (shape(blocks, block), blocks * block);
    let inputs = (0..threads * STEPS / STEPS_PER_LOAD).map(|i| i as f32);
    let input = if loads { upload(&stage.device, &inputs.collect::<Vec<_>>())? } else { 0 };
    let mut values = vec![0f32; threads];
    let output = upload(&stage.device, &values)?;
    let [count, bits] = [threads, split].map(|number| (number as u32).to_le_bytes());
    stage.launch(KERNEL, launch, &[&output.to_le_bytes(), &input.to_le_bytes(), &count, &bits])?;
    download(&stage.device, output, &mut values)?;

    let chain = |thread: usize| {
        (0..STEPS).fold((thread % PERIOD) as f32 / PERIOD as f32, |x, step| match step % STEPS_PER_LOAD {
            0 if loads => x.mul_add(0.5, (thread + step / STEPS_PER_LOAD * threads) as f32),
            _ if loads => x.mul_add(0.5, 1.0),
            _ if thread & split != 0 => x.mul_add(x, -2.0),
            _ => x.mul_add(-x, 2.0),
        })
    };
    let expected: Vec<_> = (0..if loads { threads } else { PERIOD }).map(chain).collect();
    Ok(values.iter().zip(expected.iter().cycle()).all(|(value, expected)| value == expected))
}
