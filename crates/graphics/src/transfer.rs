//! Copies, clears, blits and resolves.

use softwarp_ir::Narrowing;
use softwarp_runtime::device::{FixedWork, FragmentCounts, Region, Result};

use crate::each::Each;
use crate::surface::Texels;
use crate::{Block, Executor, Surface, Unit};

fn places(Block { start, size }: Block) -> impl Iterator<Item = [u32; 3]> {
    let along = move |axis: usize| start[axis]..start[axis] + size[axis];
    along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
}

fn mix(a: [u32; 4], b: [u32; 4], share: f32) -> [u32; 4] {
    std::array::from_fn(|at| (f32::from_bits(a[at]) * (1.0 - share) + f32::from_bits(b[at]) * share).to_bits())
}

impl Executor {
    pub fn copy(&mut self, to: Region, from: Region) -> Result<()> {
        self.order.queue(Unit::Transfer, true)?.copy(to, from)
    }

    pub fn fill(&mut self, region: Region, pattern: &[u8]) -> Result<()> {
        self.order.queue(Unit::Transfer, true)?.fill(region, pattern)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let (view, region) =
            (self.device.view(address, bytes.len() as u64)?, Region::linear(address, bytes.len() as u64));
        self.order.queue(Unit::Transfer, true)?.run_fixed([&[], &[region]], 0, || view.write(0, bytes))
    }

    /// For work that the ROPs do on a block.
    fn render(
        &mut self,
        unit: Unit,
        reads: &[Region],
        (surface, block): (&Surface, Block),
        work: impl FnOnce(&Texels),
    ) -> Result<()> {
        let (written, texels) = (surface.region(block)?, surface.open(&self.device)?);
        let colour_bytes = block.texels() * u64::from(surface.samples * surface.format.bytes());
        let cycles = FixedWork::Fragment(FragmentCounts { colour_bytes, ..FragmentCounts::default() })
            .cycles(self.device.description());
        self.order.queue(unit, true)?.run_fixed([reads, &[written]], cycles, || work(&texels))
    }

    pub fn clear(
        &mut self,
        unit: Unit,
        surface: &Surface,
        block @ Block { start, size }: Block,
        channels: [u32; 4],
    ) -> Result<()> {
        let texel = surface.format.encode(channels, Narrowing::Nearest).to_le_bytes();
        self.render(unit, &[], (surface, block), |texels| {
            let row = texel[..surface.format.bytes() as usize].repeat(size[0] as usize);
            let rows = Block {
                start: [start[0], start[1], start[2] * surface.samples],
                size: [1, size[1], size[2] * surface.samples],
            };
            places(rows).for_each(|[x, y, plane]| texels.view.write(texels.offset(x, y, plane), &row));
        })
    }

    /// A colour of floats is the mean of its samples, and any other is its first.
    pub fn resolve(&mut self, unit: Unit, to: (&Surface, Block), (from, start): (&Surface, [u32; 3])) -> Result<()> {
        let (read, source) = (from.region(Block { start, ..to.1 })?, from.open(&self.device)?);
        self.render(unit, &[read], to, |texels| {
            for ([x, y, z], [from_x, from_y, from_z]) in places(to.1).zip(places(Block { start, ..to.1 })) {
                let sample = |number: u32| source.load(source.offset(from_x, from_y, from_z * from.samples + number));
                let is_mixed = from.format.has_floats() && (1..from.samples).any(|number| sample(number) != sample(0));
                let mean = || {
                    (0..from.samples).fold([0; 4], |mean, number| {
                        mix(mean, from.format.decode(sample(number), 0), 1.0 / (number + 1) as f32)
                    })
                };
                texels.store(
                    texels.offset(x, y, z),
                    if is_mixed { from.format.encode(mean(), Narrowing::Nearest) } else { sample(0) },
                );
            }
        })
    }

    /// Each image has two opposite corners, which may be either way round.
    pub fn blit(
        &mut self,
        (to, ends): (&Surface, [[u32; 3]; 2]),
        (from, sources): (&Surface, [[u32; 3]; 2]),
        filters: bool,
    ) -> Result<()> {
        let between = |[a, b]: [[u32; 3]; 2]| Block {
            start: [0, 1, 2].map(|axis| a[axis].min(b[axis])),
            size: [0, 1, 2].map(|axis| a[axis].abs_diff(b[axis])),
        };
        let (read, source) = (from.region(between(sources))?, from.open(&self.device)?);
        // The first texel that a place takes from along an axis, the next, and that one's weight.
        let taps = |axis: usize, place: u32| {
            let [[to_start, to_end], [start, end]] =
                [ends, sources].each(|corners| corners.each(|corner| f64::from(corner[axis])));
            let at = start + (f64::from(place) + 0.5 - to_start) * (end - start) / (to_end - to_start)
                - if filters { 0.5 } else { 0.0 };
            (
                [0.0, 1.0].each(|next| ((at.floor() + next) as u32).min(from.size[axis] - 1)),
                if filters { (at - at.floor()) as f32 } else { 0.0 },
            )
        };
        let along = |(taps, weight): ([u32; 2], f32), read: &dyn Fn(u32) -> [u32; 4]| {
            if weight == 0.0 { read(taps[0]) } else { mix(read(taps[0]), read(taps[1]), weight) }
        };
        self.render(Unit::Transfer, &[read], (to, between(ends)), |texels| {
            for place @ [x, y, z] in places(between(ends)) {
                let [across, down, deep] = [0, 1, 2].each(|axis| taps(axis, place[axis]));
                let channels = along(deep, &|z| along(down, &|y| along(across, &|x| source.channels(x, y, z))));
                texels.store(texels.offset(x, y, z), to.format.encode(channels, Narrowing::Nearest));
            }
        })
    }
}
