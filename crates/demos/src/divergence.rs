use softwarp_runtime::device::Result;

use super::{Shown, Stage, shape};

const MASKS: [(u32, &str); 5] = [
    (u32::MAX, "at the start"),
    (0x0000_00FF, "if (lane < 8)"),
    (0xAAAA_AA00, "else if (lane % 2)"),
    (0x5555_5500, "else"),
    (u32::MAX, "together again"),
];

const ITEMS: usize = 128;
const STEPS: usize = 512;

pub fn run(stage: &Stage) -> Result<Shown> {
    stage.launch("divergence", shape(1, 32), &[])?;
    stage.device.synchronize()?;
    let printed = String::from_utf8_lossy(&stage.device.take_output().stdout).into_owned();

    // The sides of a branch may take their turns in any order.
    let has_line = |&(mask, place): &(u32, &str)| {
        let picture: String = (0..32).map(|lane| if mask >> lane & 1 == 1 { '#' } else { '.' }).collect();
        printed.contains(&format!("{picture}  {place}\n"))
    };
    let pair = ["mixed_warps", "sorted_warps"].map(|kernel| (kernel, shape(stage.sms(), ITEMS)));
    let results: [f32; ITEMS] = std::array::from_fn(work);
    let pair_is_right = stage.both_give(pair, None, stage.sms() * ITEMS, |i, value| value == results[i % ITEMS])?;
    Ok(Shown {
        correct: pair_is_right && MASKS.iter().all(has_line) && printed.lines().count() == MASKS.len(),
        text: format!("The active lanes of one warp, drawn by the kernel's own printf:\n\n{printed}"),
    })
}

fn work(item: usize) -> f32 {
    (0..STEPS).fold(item as f32 / ITEMS as f32, |x, _| match item % 4 {
        0 => x.mul_add(0.999, 1.0),
        1 => x.mul_add(-0.999, 1.0),
        2 => x.mul_add(x, -1.5),
        _ => x.mul_add(-x, 1.5),
    })
}
