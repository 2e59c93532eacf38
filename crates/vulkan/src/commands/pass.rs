//! The course of a render pass: its dependencies, its clears and its resolves.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspects};
use softwarp_graphics::{Block, Executor, Surface, Targets, Unit};

use super::transfer::clear_channels;
use super::{CommandBuffer, Replay};
use crate::error::{Result, invalid};
use crate::ffi::{self, Handle};
use crate::render_pass::{Framebuffer, RenderPass, Subpass};

#[derive(Clone)]
pub struct Pass {
    plan: Arc<RenderPass>,
    framebuffer: Arc<Framebuffer>,
    clears: Vec<[u32; 4]>,
    subpass: usize,
    pub targets: Targets,
}

fn unit_of(aspect: Aspects) -> Unit {
    if aspect == Aspects::COLOR { Unit::Colour } else { Unit::Depth }
}

impl Pass {
    fn surface(&self, attachment: Option<usize>, wanted: Aspects) -> Option<Surface> {
        self.framebuffer.views[attachment?]
            .surfaces
            .iter()
            .find(|(aspect, _)| *aspect == wanted)
            .map(|(_, surface)| *surface)
    }

    fn block(&self) -> Block {
        Block::of(self.targets.area, 0..self.framebuffer.size[2])
    }

    fn wait_for_dependencies(&self, executor: &mut Executor, subpass: u32) -> Result<()> {
        let mut dependencies =
            self.plan.dependencies.iter().filter(|it| it.dst_subpass == subpass && it.src_subpass != subpass);
        Ok(dependencies.try_for_each(|it| executor.barrier(it.src_stage_mask, it.dst_stage_mask))?)
    }

    fn begin_subpass(&mut self, executor: &mut Executor) -> Result<()> {
        let Some(subpass) = self.plan.subpasses.get(self.subpass) else {
            return invalid("the render pass has no such subpass");
        };
        self.wait_for_dependencies(executor, self.subpass as u32)?;
        for (number, (attachment, view)) in self.plan.attachments.iter().zip(&self.framebuffer.views).enumerate() {
            let first_use =
                self.plan.subpasses.iter().position(|subpass| subpass.attachments().any(|used| used == number));
            for (aspect, surface) in view.surfaces.iter().filter(|_| first_use == Some(self.subpass)) {
                if if *aspect == Aspects::STENCIL { attachment.stencil_load_op } else { attachment.load_op }
                    == vk::AttachmentLoadOp::CLEAR
                {
                    let Some(value) = self.clears.get(number) else {
                        return invalid(format!("attachment {number} has no clear value"));
                    };
                    executor.clear(unit_of(*aspect), surface, self.block(), clear_channels(*aspect, *value))?;
                }
            }
        }
        self.targets = Targets {
            colours: subpass.colours.iter().map(|colour| self.surface(*colour, Aspects::COLOR)).collect(),
            depth: self.surface(subpass.depth_stencil, Aspects::DEPTH),
            stencil: self.surface(subpass.depth_stencil, Aspects::STENCIL),
            area: self.targets.area,
            is_written: [false; 2],
        };
        Ok(executor.begin_subpass(&self.targets)?)
    }

    fn end_subpass(&self, executor: &mut Executor) -> Result<()> {
        for (from, to) in self.targets.colours.iter().zip(&self.plan.subpasses[self.subpass].resolves) {
            let Some((from, to)) = from.zip(self.surface(*to, Aspects::COLOR)) else { continue };
            executor.resolve(Unit::Colour, (&to, self.block()), (&from, self.block().start))?;
        }
        Ok(())
    }

    /// What the page shows of it.
    fn picture(&self) -> Option<Surface> {
        let Subpass { resolves, colours, .. } = &self.plan.subpasses[self.subpass];
        resolves
            .iter()
            .chain(colours)
            .find_map(|attachment| self.surface(*attachment, Aspects::COLOR))
            .or(self.targets.depth)
    }
}

fn in_pass(buffer: &CommandBuffer, step: impl Fn(Pass, &mut Executor) -> Result<Option<Pass>> + Send + Sync + 'static) {
    buffer.record(move |Replay { pass, executor, .. }| {
        let Some(current) = pass.take() else { return invalid("it is outside a render pass") };
        step(current, executor).map(|next| *pass = next)
    });
}

pub fn begin(buffer: Handle<CommandBuffer>, info: &vk::RenderPassBeginInfo, _: vk::SubpassContents) {
    let first = Pass {
        plan: ffi::object(info.render_pass),
        framebuffer: ffi::object(info.framebuffer),
        clears: ffi::slice(info.p_clear_values, info.clear_value_count).iter().copied().map(ffi::clear_words).collect(),
        subpass: 0,
        targets: Targets { area: info.render_area, ..Targets::default() },
    };
    buffer.record(move |replay| {
        let (Framebuffer { views, size }, block) = (&*first.framebuffer, first.block());
        if views.len() != first.plan.attachments.len() {
            return invalid("its framebuffer and its render pass have different numbers of attachments");
        }
        if !block.is_within(*size) {
            return invalid(format!("its area reaches outside a framebuffer of {} by {}", size[0], size[1]));
        }
        replay.executor.begin_pass([size[0], size[1]]);
        replay.pass.insert(first.clone()).begin_subpass(replay.executor)
    });
}

pub fn next_subpass(buffer: Handle<CommandBuffer>, _: vk::SubpassContents) {
    in_pass(&buffer, |mut pass, executor| {
        pass.end_subpass(executor)?;
        pass.subpass += 1;
        pass.begin_subpass(executor).map(|()| Some(pass))
    });
}

pub fn end(buffer: Handle<CommandBuffer>) {
    in_pass(&buffer, |pass, executor| {
        pass.end_subpass(executor)?;
        executor.end_pass(pass.picture())?;
        pass.wait_for_dependencies(executor, vk::SUBPASS_EXTERNAL).map(|()| None)
    });
}

pub fn clear_attachments(
    buffer: Handle<CommandBuffer>,
    count: u32,
    attachments: *const vk::ClearAttachment,
    rect_count: u32,
    rects: *const vk::ClearRect,
) {
    let (attachments, rects) = (ffi::slice(attachments, count).to_vec(), ffi::slice(rects, rect_count).to_vec());
    in_pass(&buffer, move |pass, executor| {
        for (attachment, rect) in
            attachments.iter().flat_map(|attachment| rects.iter().map(move |rect| (attachment, rect)))
        {
            let Targets { colours, depth, stencil, .. } = &pass.targets;
            let colour = colours.get(attachment.color_attachment as usize).unwrap_or(&None);
            let block =
                Block::of(rect.rect, rect.base_array_layer..rect.base_array_layer.saturating_add(rect.layer_count));
            for (aspect, surface) in [(Aspects::COLOR, colour), (Aspects::DEPTH, depth), (Aspects::STENCIL, stencil)] {
                let Some(surface) = surface.filter(|_| attachment.aspect_mask.contains(aspect)) else { continue };
                executor.clear(
                    unit_of(aspect),
                    &surface,
                    block,
                    clear_channels(aspect, ffi::clear_words(attachment.clear_value)),
                )?;
            }
        }
        Ok(Some(pass))
    });
}
