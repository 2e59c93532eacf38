//! One draw, from its indices to its attachments.

use std::sync::Arc;

use ash::vk;
use softwarp_runtime::device::{DeviceError, FixedStages, FixedWork, FragmentCounts, Launch, Region, Result};
use softwarp_spirv::{CommandWord, GRAPHICS_BLOCK, Output};

use crate::assembly::{self, Corners, Indices};
use crate::each::Each;
use crate::output::{self, ColourTarget, DepthStencil};
use crate::raster::{Area, Outline, Planes, Quad, Setup};
use crate::stages::{Fragments, OutputWords, Vertices};
use crate::{Bindings, Block, DynamicState, Executor, Pipeline, Shader, Surface, Unit};

/// A draw with more primitives than this, or more words of output in one stage, takes several launches.
const MOST_PRIMITIVES: usize = 1 << 20;
const MOST_WORDS: usize = 1 << 24;
/// A shape is rasterised this many rows at a time, so that a large one can be split too.
const BAND: u32 = 64;

#[derive(Clone, Debug, Default)]
pub struct Draw {
    pub count: u32,
    pub instances: u32,
    /// For an indexed draw: what is added to each index.
    pub first_vertex: u32,
    pub first_instance: u32,
    pub indices: Option<Indices>,
    /// Among the draws of an indirect command.
    pub number: u32,
}

/// The attachments of a subpass.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    pub colours: Vec<Option<Surface>>,
    pub depth: Option<Surface>,
    pub stencil: Option<Surface>,
    pub area: vk::Rect2D,
    /// Whether `check` has been told that the subpass writes the depth, and the stencil.
    pub is_written: [bool; 2],
}

fn area_of(vk::Rect2D { offset, extent }: vk::Rect2D) -> Area {
    Area(
        [(offset.x, extent.width), (offset.y, extent.height)]
            .map(|(start, size)| start.max(0) as u32..size.saturating_add_signed(start)),
    )
}

impl Executor {
    /// Tells `check` of a subpass's accesses. It counts all the area as written, since a draw's own pixels would cost
    /// far more to follow. Depth and stencil may be read-only, so they count as written from the first draw that does.
    pub fn begin_subpass(&mut self, targets: &Targets) -> Result<()> {
        let regions = |surfaces: &[Option<Surface>]| {
            surfaces.iter().flatten().map(|it| it.region(Block::of(targets.area, 0..1))).collect::<Result<Vec<_>>>()
        };
        self.order.queue(Unit::Colour, true)?.run_fixed([&[], &regions(&targets.colours)?], 0, || ())?;
        self.order.queue(Unit::Depth, false)?.run_fixed([&regions(&[targets.depth, targets.stencil])?, &[]], 0, || ())
    }

    pub fn draw(
        &mut self,
        (pipeline, dynamic): (&Pipeline, &DynamicState),
        bindings: &dyn Bindings,
        targets: &mut Targets,
        draw: &Draw,
    ) -> Result<()> {
        let (state, device) = (&pipeline.state, self.device.clone());
        let mut surfaces = targets.colours.iter().chain([&targets.depth, &targets.stencil]).flatten();
        if surfaces.any(|surface| surface.samples != state.samples) && !state.discards_primitives {
            return Err(DeviceError::InvalidValue(
                "the pipeline has another number of samples than its attachments".to_owned(),
            ));
        }
        let open = |surface: &Option<Surface>| surface.map(|surface| surface.open(&device)).transpose();
        let tests = DepthStencil::new(state, dynamic, open(&targets.depth)?, open(&targets.stencil)?);
        for ((surface, writes), is_told) in
            [targets.depth, targets.stencil].into_iter().zip(tests.writes()).zip(&mut targets.is_written)
        {
            if let Some(surface) = surface.filter(|_| writes && !std::mem::replace(is_told, true)) {
                self.order.queue(Unit::Depth, true)?.run_fixed(
                    [&[], &[surface.region(Block::of(targets.area, 0..1))?]],
                    0,
                    || (),
                )?;
            }
        }
        let mut colours = Vec::new();
        for ((surface, blend), location) in targets.colours.iter().zip(&state.blends).zip(0..) {
            let Some((texels, shader)) = open(surface)?.zip(pipeline.fragment.as_ref()) else { continue };
            colours.extend(ColourTarget::new(texels, (&shader.outputs, location), *blend, dynamic.blend_constants));
        }
        self.costs.iter_mut().for_each(|costs| costs.draws += 1);
        let tests_early = pipeline.tests_early(tests.writes().contains(&true) || self.samples_passed.is_some());
        let setup = Setup::new(state, dynamic, targets.depth.map(|surface| surface.format));
        let (area, batch) = (area_of(dynamic.scissor).within(&area_of(targets.area)), Batch::default());
        Drawing { executor: self, pipeline, bindings, draw, setup, area, tests, tests_early, colours, batch }.run()
    }
}

/// The quads that wait for the fragment shader.
#[derive(Default)]
struct Batch {
    primitives: Vec<Planes>,
    quads: Vec<Quad>,
    counts: FragmentCounts,
    samples: u64,
}

struct Drawing<'a> {
    executor: &'a mut Executor,
    pipeline: &'a Pipeline,
    bindings: &'a dyn Bindings,
    draw: &'a Draw,
    setup: Setup<'a>,
    area: Area,
    tests: DepthStencil,
    tests_early: bool,
    colours: Vec<ColourTarget>,
    batch: Batch,
}

impl Drawing<'_> {
    fn run(mut self) -> Result<()> {
        let (&Draw { count, instances, first_vertex, first_instance, .. }, state) = (self.draw, &self.pipeline.state);
        let buffer = self.index_buffer()?;
        let index = |at: u32| {
            buffer.as_ref().map_or(Some(at), |(view, shape)| assembly::index_at(view, *shape, state.restarts, at))
        };
        let all =
            || assembly::primitives(state.topology, (0..count).map(|at| Some(index(at)?.wrapping_add(first_vertex))));
        let most = MOST_PRIMITIVES.min(MOST_WORDS / usize::from(self.pipeline.vertex.outputs.words.max(1)));
        let together = (most / count.max(1) as usize).max(1);
        for first in (0..instances).step_by(together) {
            let (instances, mut left) = (first..instances.min(first.saturating_add(together as u32)), all());
            while let mut primitives = Vec::from_iter(left.by_ref().take(most))
                && !primitives.is_empty()
            {
                let vertices = assembly::share_vertices(&mut primitives);
                let of_instance =
                    |instance: u32| vertices.iter().map(move |vertex| [*vertex, instance.wrapping_add(first_instance)]);
                let shaded = self.shade_vertices(
                    instances.clone().flat_map(of_instance).collect(),
                    instances.len() * primitives.len(),
                )?;
                for start in
                    (0..shaded.indices.len() as u32).step_by(vertices.len()).filter(|_| !state.discards_primitives)
                {
                    self.rasterise(&shaded, primitives.iter().map(|corners| corners.each(|corner| start + corner)))?;
                }
                self.shade_fragments(&shaded)?;
            }
        }
        Ok(())
    }

    /// With the bytes of an index, and how many indices it has.
    fn index_buffer(&mut self) -> Result<Option<(softwarp_memory::View, (u32, u32))>> {
        let Some(Indices { range, bytes }) = &self.draw.indices else { return Ok(None) };
        let count = ((range.end - range.start) / u64::from(*bytes)).min(self.draw.count.into());
        if count < self.draw.count.into()
            && !self.pipeline.vertex.kernel.code().shader.is_some_and(|shader| shader.is_robust)
        {
            return Err(DeviceError::InvalidValue(format!(
                "it draws {} indices, and the index buffer has {count} from there",
                self.draw.count
            )));
        }
        let region = Region::linear(range.start, count * u64::from(*bytes));
        self.executor.order.queue(Unit::Vertex, false)?.run_fixed([&[region], &[]], 0, || ())?;
        Ok(Some((self.executor.device.view(range.start, count * u64::from(*bytes))?, (*bytes, count as u32))))
    }

    /// It returns once the launch has ended.
    fn launch(
        &mut self,
        (shader, unit): (&Shader, Unit),
        invocations: usize,
        stages: Arc<dyn FixedStages>,
        work: FixedWork,
    ) -> Result<()> {
        let (queue, Draw { first_vertex, first_instance, number, .. }) =
            (self.executor.order.queue(unit, shader.has_side_effects)?, self.draw);
        let arguments = shader.arguments(
            &queue,
            self.bindings,
            &[(CommandWord::Invocations, &[invocations as u32, *first_vertex, *first_instance, *number])],
        )?;
        let launch = Launch::new([(invocations as u32).div_ceil(GRAPHICS_BLOCK), 1, 1], shader.block);
        queue.launch(&shader.kernel.between(stages, work), launch, &[&arguments])?;
        queue.run_fixed([&[], &[]], 0, || ())
    }

    fn shade_vertices(&mut self, indices: Vec<[u32; 2]>, primitives: usize) -> Result<Arc<Vertices>> {
        let (shader, count) = (&self.pipeline.vertex, indices.len());
        let vertices = Arc::new(Vertices { indices, outputs: OutputWords::new(count, shader.outputs.words) });
        let work = FixedWork::Vertex { vertices: count as u64, primitives: primitives as u64 };
        self.launch((shader, Unit::Vertex), count, vertices.clone(), work).map(|()| vertices)
    }

    fn rasterise(&mut self, vertices: &Arc<Vertices>, primitives: impl Iterator<Item = Corners>) -> Result<()> {
        let Pipeline { vertex, fragment, state } = self.pipeline;
        let Some(position) = vertex.outputs.slot(Output::Position) else { return Ok(()) };
        let (count, size) = (assembly::corner_count(state.topology), vertex.outputs.slot(Output::PointSize));
        let point_size = |corner: u32| size.map_or(1.0, |slot| f32::from_bits(vertices.outputs.get(corner, slot)));
        let (most_quads, mut parts) = (
            MOST_WORDS / 4 / fragment.as_ref().map_or(0, |shader| usize::from(shader.outputs.words)).max(4),
            Vec::new(),
        );
        for corners in primitives {
            let positions = corners.each(|corner| vertices.outputs.four(corner, position).each(f32::from_bits));
            self.setup.run((corners, count), positions, point_size, &mut parts);
            for (outline, planes) in parts.drain(..) {
                let Area([columns, mut rows]) = outline.bounds(state.samples).within(&self.area);
                while !rows.is_empty() && !columns.is_empty() {
                    let end = rows.end.min(rows.start / BAND * BAND + BAND);
                    self.cover(
                        &outline,
                        &planes,
                        &Area([columns.clone(), std::mem::replace(&mut rows.start, end)..end]),
                    );
                    if self.batch.quads.len() >= most_quads {
                        self.shade_fragments(vertices)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn cover(&mut self, outline: &Outline, planes: &Planes, area: &Area) {
        let (Pipeline { state, fragment, .. }, Batch { primitives, quads, counts, samples }) =
            (self.pipeline, &mut self.batch);
        let (primitive, before, allowed) =
            (primitives.len() as u32, quads.len(), !Quad::of_samples(state.masked_samples));
        let (tests, is_split) =
            (Some(&self.tests).filter(|_| self.tests_early), state.is_per_sample && state.samples > 1);
        let fragments = |quad: &Quad| u64::from(if is_split { quad.coverage } else { quad.pixels() }.count_ones());
        outline.walk(area, state.samples, |quad| {
            let mut quad = Quad { primitive, coverage: quad.coverage & allowed, ..quad };
            (counts.rasterised_quads, counts.rasterised_fragments) =
                (counts.rasterised_quads + 1, counts.rasterised_fragments + fragments(&quad));
            quad.coverage = tests.map_or(quad.coverage, |tests| tests.test(quad, planes, None));
            (counts.shaded_fragments, *samples) =
                (counts.shaded_fragments + fragments(&quad), *samples + u64::from(quad.coverage.count_ones()));
            if quad.coverage == 0 || fragment.is_none() {
                return;
            }
            if is_split {
                let each = (0..4).map(|sample| Quad {
                    sample,
                    coverage: quad.coverage & Quad::of_samples(1 << sample),
                    ..quad
                });
                quads.extend(each.filter(|quad| quad.coverage != 0));
            } else {
                quads.push(quad);
            }
        });
        if quads.len() > before {
            primitives.push(*planes);
        }
    }

    fn shade_fragments(&mut self, vertices: &Arc<Vertices>) -> Result<()> {
        let (Batch { primitives, quads, mut counts, samples: mut passed }, state) =
            (std::mem::take(&mut self.batch), &self.pipeline.state);
        if let Some(shader) = self.pipeline.fragment.as_ref().filter(|_| !quads.is_empty()) {
            (counts.shaded_quads, counts.colour_bytes) =
                (quads.len() as u64, passed * self.colours.iter().map(ColourTarget::traffic).sum::<u64>());
            (counts.pixels, counts.shadings) = self.executor.costs.as_mut().map_or((0, 0), |costs| costs.count(&quads));
            let (invocations, timed) = (4 * quads.len(), if self.executor.costs.is_some() { quads.len() } else { 0 });
            let fragments = Arc::new(Fragments {
                vertices: vertices.clone(),
                primitives,
                quads,
                samples: state.samples,
                is_per_sample: state.is_per_sample,
                outputs: OutputWords::new(invocations, shader.outputs.words),
                discarded: shader.outputs.slot(Output::Discarded),
                instructions: std::iter::repeat_with(Default::default).take(timed).collect(),
                cycles: 0.into(),
            });
            self.launch((shader, Unit::Fragment), invocations, fragments.clone(), FixedWork::Fragment(counts))?;
            self.executor.costs.iter_mut().for_each(|costs| costs.charge(&fragments));
            let left = output::merge(
                &fragments,
                (&shader.outputs, state),
                Some(&self.tests).filter(|_| !self.tests_early),
                &self.colours,
            );
            passed = if shader.asks_for_early_tests { passed } else { left };
        } else if self.executor.costs.is_some() {
            let cycles = FixedWork::Fragment(counts).cycles(self.executor.device.description());
            self.executor.order.queue(Unit::Depth, false)?.run_fixed([&[], &[]], cycles, || ())?;
        }
        self.executor.samples_passed.iter_mut().for_each(|count| *count += passed);
        Ok(())
    }
}
