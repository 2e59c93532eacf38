//! Render passes, and framebuffers.

use std::sync::Arc;

use ash::vk;

use crate::device::Device;
use crate::error::{Result, invalid, unsupported};
use crate::ffi::{self, Allocator, Handle, Out};
use crate::image::ImageView;

pub struct RenderPass {
    pub attachments: Vec<vk::AttachmentDescription>,
    pub subpasses: Vec<Subpass>,
    pub dependencies: Vec<vk::SubpassDependency>,
}

/// It names attachments by their numbers.
pub struct Subpass {
    inputs: Vec<Option<usize>>,
    pub colours: Vec<Option<usize>>,
    pub resolves: Vec<Option<usize>>,
    pub depth_stencil: Option<usize>,
}

pub struct Framebuffer {
    pub views: Vec<Arc<ImageView>>,
    pub size: [u32; 3],
}

impl Subpass {
    pub fn attachments(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().chain(&self.colours).chain(&self.resolves).chain([&self.depth_stencil]).flatten().copied()
    }
}

fn subpass(info: &vk::SubpassDescription) -> Subpass {
    let number =
        |it: &vk::AttachmentReference| (it.attachment != vk::ATTACHMENT_UNUSED).then_some(it.attachment as usize);
    let numbers = |start, count: u32| ffi::slice(start, count).iter().map(number).collect();
    Subpass {
        inputs: numbers(info.p_input_attachments, info.input_attachment_count),
        colours: numbers(info.p_color_attachments, info.color_attachment_count),
        resolves: numbers(info.p_resolve_attachments, info.color_attachment_count),
        depth_stencil: ffi::pointee(info.p_depth_stencil_attachment).and_then(number),
    }
}

pub fn create(
    _: Handle<Device>,
    info: &vk::RenderPassCreateInfo,
    _: Allocator,
    out: Out<Handle<RenderPass>>,
) -> Result<()> {
    let multiview = ffi::chained::<vk::RenderPassMultiviewCreateInfo>(info.p_next);
    if multiview.is_some_and(|it| ffi::slice(it.p_view_masks, it.subpass_count).iter().any(|mask| *mask != 0)) {
        return unsupported("multiview");
    }
    let attachments = ffi::slice(info.p_attachments, info.attachment_count).to_vec();
    let subpasses = Vec::from_iter(ffi::slice(info.p_subpasses, info.subpass_count).iter().map(subpass));
    if let Some(number) = subpasses.iter().flat_map(Subpass::attachments).find(|number| *number >= attachments.len()) {
        return invalid(format!("a subpass uses attachment {number}, and there are {}", attachments.len()));
    }
    ffi::create(
        out,
        RenderPass {
            attachments,
            subpasses,
            dependencies: ffi::slice(info.p_dependencies, info.dependency_count).to_vec(),
        },
    )
}

pub fn granularity(_: Handle<Device>, _: Handle<RenderPass>, out: Out<vk::Extent2D>) {
    out.write(vk::Extent2D { width: 1, height: 1 });
}

pub fn create_framebuffer(
    _: Handle<Device>,
    info: &vk::FramebufferCreateInfo,
    _: Allocator,
    out: Out<Handle<Framebuffer>>,
) -> Result<()> {
    let views = Vec::from_iter(
        ffi::slice(info.p_attachments, info.attachment_count).iter().map(|view| ffi::object::<ImageView>(*view)),
    );
    let size = [info.width, info.height, info.layers];
    let most = views.iter().map(|view| view.surfaces[0].1.size).chain([[crate::physical::properties::IMAGE_SIDE; 3]]);
    if let Some(most) =
        most.into_iter().find(|most| size.iter().zip(most).any(|(size, most)| !(1..=*most).contains(size)))
    {
        return invalid(format!("its width, height and layers are {size:?}, and may be from 1 to {most:?}"));
    }
    ffi::create(out, Framebuffer { views, size })
}
