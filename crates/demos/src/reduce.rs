use softwarp_runtime::device::Result;

use super::{Shown, Stage, download, shape, upload};

const LANES: usize = 32;
const STEPS: usize = 5;

pub fn run(stage: &Stage) -> Result<Shown> {
    let digits = b"31415926535897932384626433832795".map(|digit| i32::from(digit - b'0'));
    let mut rows = [[0; LANES]; STEPS + 1];
    rows[0] = digits;
    let address = upload(&stage.device, &rows)?;
    stage.launch("reduce", shape(1, LANES), &[&address.to_le_bytes()])?;
    download(&stage.device, address, &mut rows)?;

    let mut text = String::from("One warp adds 32 digits of pi in five shuffles:\n\n");
    for (step, row) in rows.iter().enumerate() {
        // Each sum stands under the middle of what it adds.
        let width = |lane| if lane == 0 { (1 << step) + 1 } else { 2 << step };
        text.extend((0..LANES).step_by(1 << step).map(|lane| format!("{:1$}", row[lane], width(lane))));
        text.push('\n');
    }
    Ok(Shown { text, correct: rows[STEPS][0] == digits.iter().sum::<i32>() })
}
