use softwarp::Result;

use super::{Demo, Shown, Stage};

pub const DEMO: Demo = Demo {
    name: "divergence",
    about: "a warp splits at a branch, and shows it with device printf",
    ptx: include_str!("../../ptx/divergence.ptx"),
    run,
};

const MASKS: [(u32, &str); 5] = [
    (u32::MAX, "at the start"),
    (0x0000_00FF, "if (lane < 8)"),
    (0xAAAA_AA00, "else if (lane % 2)"),
    (0x5555_5500, "else"),
    (u32::MAX, "together again"),
];

fn run(stage: &Stage) -> Result<Shown> {
    stage.launch(1, 32, &[])?;
    stage.device.synchronize()?;
    let printed = String::from_utf8_lossy(&stage.device.take_output().stdout).into_owned();

    // The sides of a branch may take their turns in any order.
    let has_line = |&(mask, place): &(u32, &str)| {
        let picture: String = (0..32).map(|lane| if mask >> lane & 1 == 1 { '#' } else { '.' }).collect();
        printed.contains(&format!("{picture}  {place}\n"))
    };
    Ok(Shown {
        correct: MASKS.iter().all(has_line) && printed.lines().count() == MASKS.len(),
        text: format!("The active lanes of one warp, drawn by the kernel's own printf:\n\n{printed}"),
    })
}
