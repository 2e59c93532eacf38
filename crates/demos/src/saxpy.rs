use softwarp_runtime::device::Result;

use super::{Shown, Stage, download, shape, upload};

const N: usize = 1_000_000;
const THREADS: usize = 256;
const BLOCKS: usize = N.div_ceil(THREADS);

pub fn run(stage: &Stage) -> Result<Shown> {
    let (x, mut y): (Vec<f32>, Vec<f32>) = (0..N).map(|i| (i as f32, 1.0)).unzip();
    let (device_x, device_y) = (upload(&stage.device, &x)?, upload(&stage.device, &y)?);
    let (n, a) = ((N as u32).to_le_bytes(), 2f32.to_le_bytes());
    stage.launch("saxpy", shape(BLOCKS, THREADS), &[&n, &a, &device_x.to_le_bytes(), &device_y.to_le_bytes()])?;
    download(&stage.device, device_y, &mut y)?;

    let samples = [0, 1, 2, N / 2, N - 1].map(|i| format!("  x = {:6}   y = {:7}\n", x[i], y[i])).concat();
    Ok(Shown {
        text: format!("y = 2x + 1, in {BLOCKS} blocks of {THREADS} threads:\n\n{samples}"),
        correct: x.iter().zip(y).all(|(x, y)| y == 2.0 * x + 1.0),
    })
}
