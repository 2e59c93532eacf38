//! The demos that have a slow kernel and a fast one for the same job.

use softwarp_runtime::device::{Launch, Result};

use super::{Shown, Stage, download, shape, upload};

/// The kernels' names and shapes. Each takes the input, if there is one, and then its output.
pub type Pair<'a> = [(&'a str, Launch); 2];

impl Stage {
    /// Whether both kernels get each of their `count` outputs right. Input number `i` is `i`.
    pub fn both_give(
        &self,
        pair: Pair,
        inputs: Option<usize>,
        count: usize,
        is_right: impl Fn(usize, f32) -> bool,
    ) -> Result<bool> {
        let input =
            inputs.map(|count| upload(&self.device, &(0..count).map(|i| i as f32).collect::<Vec<_>>())).transpose()?;
        let mut correct = true;
        for (kernel, launch) in pair {
            let mut values = vec![0f32; count];
            let output = upload(&self.device, &values)?;
            let addresses: Vec<_> = input.into_iter().chain([output]).map(u64::to_le_bytes).collect();
            self.launch(kernel, launch, &addresses.iter().map(|address| &address[..]).collect::<Vec<_>>())?;
            download(&self.device, output, &mut values)?;
            correct &= values.into_iter().enumerate().all(|(i, value)| is_right(i, value));
        }
        Ok(correct)
    }

    pub fn sms(&self) -> usize {
        self.device.description().sm.count as usize
    }
}

pub fn coalescing(stage: &Stage) -> Result<Shown> {
    const SIDE: usize = 1024;
    const COUNT: usize = SIDE * SIDE;
    const THREADS: usize = 256;
    let pair = ["down_columns", "along_rows"].map(|kernel| (kernel, shape(COUNT / THREADS, THREADS)));
    Ok(Shown {
        text: format!("Two kernels double a matrix of {SIDE} by {SIDE} floats.\n"),
        correct: stage.both_give(pair, Some(COUNT), COUNT, |i, value| value == 2.0 * i as f32)?,
    })
}

pub fn bank_conflicts(stage: &Stage) -> Result<Shown> {
    const SIDE: usize = 32;
    const THREADS: usize = SIDE * SIDE;
    let pair = ["unpadded_tile", "padded_tile"].map(|kernel| (kernel, shape(stage.sms(), THREADS)));
    let row_sum = |row: usize| (row * SIDE..(row + 1) * SIDE).sum::<usize>() as f32;
    Ok(Shown {
        text: "In two kernels, each lane adds up its own row of a tile in shared memory.\n".to_owned(),
        correct: stage.both_give(pair, Some(THREADS), stage.sms() * THREADS, |i, value| value == row_sum(i % SIDE))?,
    })
}

pub fn occupancy(stage: &Stage) -> Result<Shown> {
    const COUNT: usize = 1 << 20;
    const THREADS: usize = 64;
    const EACH: usize = 8;
    let launch = shape(COUNT / EACH / THREADS, THREADS);
    let hoarded_bytes = stage.device.description().block.max_shared_bytes;
    let pair = [("few_warps", launch.shared_bytes(hoarded_bytes)), ("many_warps", launch)];
    Ok(Shown {
        text: format!("Two kernels add 1 to each of {COUNT} floats.\n"),
        correct: stage.both_give(pair, Some(COUNT), COUNT, |i, value| value == i as f32 + 1.0)?,
    })
}

pub fn special_functions(stage: &Stage) -> Result<Shown> {
    const THREADS: usize = 128;
    const TERMS: usize = 192;
    let pair = ["library_sines", "hardware_sines"].map(|kernel| (kernel, shape(stage.sms(), THREADS)));
    let sum = |thread: usize| (0..TERMS).map(|i| (thread as f32 / THREADS as f32 + i as f32 / 128.0).sin()).sum();
    let sums: [f32; THREADS] = std::array::from_fn(sum);
    Ok(Shown {
        text: format!("In two kernels, each thread adds up {TERMS} sines.\n"),
        correct: stage
            .both_give(pair, None, stage.sms() * THREADS, |i, value| (value - sums[i % THREADS]).abs() <= 1e-3)?,
    })
}

pub fn throughput(stage: &Stage) -> Result<Shown> {
    const COUNT: usize = 1 << 15;
    const THREADS: usize = 128;
    let pair = [("one_thread", shape(1, 1)), ("many_threads", shape(COUNT / THREADS, THREADS))];
    Ok(Shown {
        text: format!("Two kernels triple each of {COUNT} floats.\n"),
        correct: stage.both_give(pair, Some(COUNT), COUNT, |i, value| value == 3.0 * i as f32)?,
    })
}
