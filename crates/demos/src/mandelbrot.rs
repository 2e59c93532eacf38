use softwarp_runtime::device::Result;

use super::{Shown, Stage, download, shape, upload};

const WIDTH: usize = 78;
const HEIGHT: usize = 31;
const LIMIT: u32 = 100;
const SHADES: &[u8] = b"   ..::--==++**#";

pub fn run(stage: &Stage) -> Result<Shown> {
    let mut steps = vec![0; WIDTH * HEIGHT];
    let address = upload(&stage.device, &steps)?;
    stage.launch("mandelbrot", shape(HEIGHT, WIDTH), &[&address.to_le_bytes()])?;
    download(&stage.device, address, &mut steps)?;

    let picture: String = steps.chunks(WIDTH).flat_map(|row| row.iter().copied().map(shade).chain(['\n'])).collect();
    Ok(Shown {
        text: format!("{picture}\n{} threads drew one character each.\n", steps.len()),
        correct: steps.iter().enumerate().all(|(i, &steps)| steps == escape_time(i % WIDTH, i / WIDTH)),
    })
}

fn shade(steps: u32) -> char {
    if steps == LIMIT { '@' } else { SHADES[(SHADES.len() - 1).min(steps as usize)].into() }
}

fn escape_time(column: usize, row: usize) -> u32 {
    let (cx, cy) = ((column as f32).mul_add(0.038, -2.2), (row as f32 - (HEIGHT / 2) as f32) * 0.078);
    let (mut x, mut y, mut steps) = (0f32, 0f32, 0);
    while steps < LIMIT && x.mul_add(x, y * y) < 4.0 {
        (x, y) = (x.mul_add(x, y.mul_add(-y, cx)), y.mul_add(2.0 * x, cy));
        steps += 1;
    }
    steps
}
