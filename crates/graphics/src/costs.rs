//! What each pixel of a render pass costs, under `profile`.

use std::sync::atomic::Ordering::Relaxed;

use base64::prelude::{BASE64_STANDARD, Engine};
use softwarp_ir::srgb_of;
use softwarp_report::trace::Frame;

use crate::raster::Quad;
use crate::stages::Fragments;
use crate::surface::Texels;

/// A larger frame is shown at a fraction of its size.
const MOST_SIDE: u32 = 1280;

pub struct Costs {
    size: [u32; 2],
    pixels: Vec<Pixel>,
    launches: u32,
    pub draws: u64,
    cycles: u64,
}

#[derive(Clone, Copy, Default)]
struct Pixel {
    shadings: u32,
    /// The last that shaded it.
    launch: u32,
    cycles: f32,
}

/// For pixels of red, green and blue bytes.
pub fn encode_png([width, height]: [u32; 2], pixels: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(pixels))
        .expect("there are as many pixels as its size says");
    file
}

impl Costs {
    pub fn new(size: [u32; 2]) -> Self {
        Self {
            size,
            pixels: vec![Pixel::default(); size[0] as usize * size[1] as usize],
            launches: 0,
            draws: 0,
            cycles: 0,
        }
    }

    pub fn has_cycles(&self) -> bool {
        self.cycles > 0
    }

    fn covered(&self, quad: Quad) -> impl Iterator<Item = usize> + use<> {
        let width = self.size[0] as usize;
        Quad { coverage: quad.pixels(), ..quad }
            .bits()
            .map(move |pixel| quad.pixel(pixel))
            .map(move |[x, y]| y as usize * width + x as usize)
    }

    /// Counts a launch's quads. Gives its pixels, and how often those have now been shaded.
    pub fn count(&mut self, quads: &[Quad]) -> (u64, u64) {
        let (mut pixels, mut shadings) = (0, 0);
        self.launches += 1;
        for quad in quads {
            for at in self.covered(*quad) {
                let pixel = &mut self.pixels[at];
                let is_new = std::mem::replace(&mut pixel.launch, self.launches) != self.launches;
                pixel.shadings += 1;
                (pixels, shadings) =
                    (pixels + u64::from(is_new), shadings + if is_new { pixel.shadings.into() } else { 1 });
            }
        }
        (pixels, shadings)
    }

    /// Shares a launch's cycles among its quads, by the instructions of their warps. A quad's covered pixels pay for its
    /// helper lanes.
    pub fn charge(&mut self, fragments: &Fragments) {
        let (cycles, counts) = (fragments.cycles.load(Relaxed), || {
            fragments.instructions.iter().map(|count| f64::from(count.load(Relaxed)))
        });
        // An estimate leaves some warps untimed, which count as average ones.
        let mean = counts().sum::<f64>() / counts().filter(|count| *count > 0.0).count().max(1) as f64;
        for (quad, count) in fragments.quads.iter().zip(counts()).filter(|_| mean > 0.0) {
            let share = if count > 0.0 { count / mean } else { 1.0 } / fragments.quads.len() as f64;
            self.covered(*quad).for_each(|at| {
                self.pixels[at].cycles += (cycles as f64 * share / f64::from(quad.pixels().count_ones())) as f32
            });
        }
        self.cycles += cycles;
    }

    pub fn frame(&self, number: u64, texels: &Texels) -> Frame {
        let steps = self.size[0].max(self.size[1]).div_ceil(MOST_SIDE) as usize..;
        let fitting =
            steps.map(|step| self.sampled(number, texels, step)).find(|frame| frame.bytes() <= Frame::MOST_BYTES);
        fitting.expect("one pixel fits")
    }

    /// With one pixel of every `step` in each direction.
    fn sampled(&self, number: u64, texels: &Texels, step: usize) -> Frame {
        let ([width, height], format) = (self.size, texels.format);
        let places = || (0..height).step_by(step).flat_map(|y| (0..width).step_by(step).map(move |x| (x, y)));
        let pixels = || places().map(|(x, y)| self.pixels[y as usize * width as usize + x as usize]);
        let most = pixels().map(|pixel| pixel.cycles).fold(f32::MIN_POSITIVE, f32::max);
        let colour = |(x, y)| {
            let [red, green, blue, _] = texels.channels(x, y, 0);
            (if format.fields()[1].1 == 0 { [red; 3] } else { [red, green, blue] }).map(|channel| match f32::from_bits(
                channel,
            ) {
                _ if !format.has_floats() => channel as u8,
                value => (if format.is_srgb { srgb_of(value) } else { value } * 255.0).round() as u8,
            })
        };
        let cost = |pixel: Pixel| {
            let [high, low] = ((pixel.cycles / most * f32::from(u16::MAX)).ceil() as u16).to_be_bytes();
            [high, low, pixel.shadings.min(255) as u8]
        };
        let shown = self.size.map(|side| side.div_ceil(step as u32));
        let [picture, costs] = [Vec::from_iter(places().flat_map(colour)), pixels().flat_map(cost).collect()]
            .map(|bytes| BASE64_STANDARD.encode(encode_png(shown, &bytes)));
        Frame {
            number,
            size: self.size,
            draws: self.draws,
            picture,
            costs,
            most_cycles: most.into(),
            cycles: self.cycles,
        }
    }
}
