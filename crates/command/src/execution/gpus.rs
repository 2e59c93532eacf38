//! The GPU of each process. Where the user has named none, a HIP program chooses its own.

use std::collections::HashMap;

use softwarp_arch::Gpu;

pub struct Gpus {
    default: Gpu,
    /// By connection.
    chosen: HashMap<usize, Gpu>,
    /// The connection of the first launch that ended.
    first_to_launch: Option<usize>,
}

impl Gpus {
    pub fn new(default: Gpu) -> Self {
        Self { default, chosen: HashMap::new(), first_to_launch: None }
    }

    pub fn choose(&mut self, connection: usize, gpu: Gpu) {
        self.chosen.insert(connection, gpu);
    }

    /// Gives a note for the user, if this launch was not on the report's GPU.
    pub fn note_launch(&mut self, connection: usize) -> Option<String> {
        self.first_to_launch.get_or_insert(connection);
        let (own, reported) = (&self.of(connection).name, &self.reported().name);
        (own != reported).then(|| {
            format!(
                "some kernels ran on {own}, but the report's GPU is {reported}, and its summaries take all as on that\n  \
                 in the JSON, such a launch has a `gpu` of its own"
            )
        })
    }

    pub fn of(&self, connection: usize) -> &Gpu {
        self.chosen.get(&connection).unwrap_or(&self.default)
    }

    pub fn reported(&self) -> &Gpu {
        let connection = self.first_to_launch.or_else(|| self.chosen.keys().min().copied());
        connection.map_or(&self.default, |connection| self.of(connection))
    }
}
