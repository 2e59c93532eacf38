//! Descriptor sets, with their layouts, pools and updates.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, DescriptorType as Type};
use parking_lot::Mutex;
use softwarp_graphics::Descriptor;

use crate::device::Device;
use crate::error::{Result, invalid, unsupported};
use crate::ffi::{self, Allocator, Handle, Out};
use crate::image::{BufferView, ImageView};
use crate::memory::Buffer;
use crate::physical::properties::SET_DESCRIPTORS;
use crate::pool::Pool;
use crate::sampler::Sampler;

#[derive(Default)]
pub struct DescriptorSetLayout {
    /// Their elements lie end to end, so that an update can run on into the next binding.
    bindings: BTreeMap<u32, Range<usize>>,
    elements: Vec<Element>,
    pub dynamic_count: usize,
}

#[derive(Clone, Default)]
struct Element {
    immutable_sampler: Option<u64>,
    /// Its place among the set's dynamic offsets.
    dynamic: Option<usize>,
}

#[derive(Clone, Default)]
struct Written {
    descriptor: Descriptor,
    /// No dynamic offset may take it past here.
    buffer_end: u64,
}

pub struct DescriptorSet {
    pub layout: Arc<DescriptorSetLayout>,
    elements: Mutex<Vec<Written>>,
}

pub struct DescriptorUpdateTemplate(Vec<vk::DescriptorUpdateTemplateEntry>);

impl DescriptorSet {
    pub fn descriptor(&self, binding: u32, element: u32, dynamic_offsets: &[u32]) -> Option<Descriptor> {
        let at = self.layout.bindings.get(&binding)?.clone().nth(element as usize)?;
        let (Element { immutable_sampler, dynamic }, Written { descriptor, buffer_end }) =
            (&self.layout.elements[at], self.elements.lock()[at].clone());
        let offset = dynamic.and_then(|at| dynamic_offsets.get(at)).map_or(0, |offset| u64::from(*offset));
        let [start, end] =
            [descriptor.buffer.start, descriptor.buffer.end].map(|address| (address + offset).min(buffer_end));
        Some(Descriptor { buffer: start..end, sampler: immutable_sampler.unwrap_or(descriptor.sampler), ..descriptor })
    }

    fn places(&self, binding: u32, first: u32, count: u32) -> Result<Range<usize>> {
        let start = self.layout.bindings.get(&binding).map(|elements| elements.start + first as usize);
        match start.map(|start| start..start + count as usize) {
            Some(places) if places.end <= self.layout.elements.len() => Ok(places),
            _ => invalid(format!("the set has no {count} descriptors from element {first} of binding {binding}")),
        }
    }

    /// The program's structures are at `data`, where the entry says.
    fn update(&self, entry: &vk::DescriptorUpdateTemplateEntry, data: *const c_void) -> Result<()> {
        for (number, at) in self.places(entry.dst_binding, entry.dst_array_element, entry.descriptor_count)?.enumerate()
        {
            let (offset, ty, mut written) =
                (entry.offset + number * entry.stride, entry.descriptor_type, Written::default());
            match source(ty)? {
                Source::Buffer => {
                    let vk::DescriptorBufferInfo { buffer, offset, range } = ffi::read_at(data, offset);
                    let buffer = ffi::object::<Buffer>(buffer);
                    (written.descriptor.buffer, written.buffer_end) =
                        (buffer.range(offset, range)?, buffer.range(0, vk::WHOLE_SIZE)?.end);
                }
                Source::TexelBuffer => {
                    written.descriptor.image = ffi::read_at::<Handle<BufferView>>(data, offset).handle
                }
                Source::Image => {
                    let vk::DescriptorImageInfo { sampler, image_view, .. } = ffi::read_at(data, offset);
                    if has_sampler(ty) && self.layout.elements[at].immutable_sampler.is_none() {
                        written.descriptor.sampler = ffi::object::<Sampler>(sampler).handle;
                    }
                    if ty != Type::SAMPLER {
                        written.descriptor.image = ffi::object::<ImageView>(image_view).handle;
                    }
                }
            }
            self.elements.lock()[at] = written;
        }
        Ok(())
    }
}

/// The structure that describes a descriptor.
enum Source {
    Image,
    TexelBuffer,
    Buffer,
}

fn source(ty: Type) -> Result<Source> {
    Ok(match ty {
        Type::SAMPLER
        | Type::COMBINED_IMAGE_SAMPLER
        | Type::SAMPLED_IMAGE
        | Type::STORAGE_IMAGE
        | Type::INPUT_ATTACHMENT => Source::Image,
        Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => Source::TexelBuffer,
        Type::UNIFORM_BUFFER | Type::STORAGE_BUFFER | Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC => {
            Source::Buffer
        }
        other => return unsupported(format_args!("the descriptor type {other:?}")),
    })
}

fn has_sampler(ty: Type) -> bool {
    matches!(ty, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER)
}

fn fits(info: &vk::DescriptorSetLayoutCreateInfo) -> bool {
    let counts =
        ffi::slice(info.p_bindings, info.binding_count).iter().map(|binding| u64::from(binding.descriptor_count));
    counts.sum::<u64>() <= SET_DESCRIPTORS.into()
}

pub fn layout_support(
    _: Handle<Device>,
    info: &vk::DescriptorSetLayoutCreateInfo,
    out: &mut vk::DescriptorSetLayoutSupport,
) {
    out.supported = fits(info).into();
}

pub fn create_layout(
    _: Handle<Device>,
    info: &vk::DescriptorSetLayoutCreateInfo,
    _: Allocator,
    out: Out<Handle<DescriptorSetLayout>>,
) -> Result<()> {
    if !fits(info) {
        return unsupported(format_args!("more than {SET_DESCRIPTORS} descriptors in a set"));
    }
    let mut layout = DescriptorSetLayout::default();
    for (number, binding) in
        BTreeMap::from_iter(ffi::slice(info.p_bindings, info.binding_count).iter().map(|it| (it.binding, it)))
    {
        let (ty, count, start) = (binding.descriptor_type, binding.descriptor_count as usize, layout.elements.len());
        let samplers = ffi::slice(binding.p_immutable_samplers, if has_sampler(ty) { count } else { 0 });
        let is_dynamic = matches!(ty, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC);
        layout.elements.extend((0..count).map(|element| Element {
            immutable_sampler: samplers.get(element).map(|sampler| ffi::object::<Sampler>(*sampler).handle),
            dynamic: is_dynamic.then_some(layout.dynamic_count + element),
        }));
        layout.dynamic_count += if is_dynamic { count } else { 0 };
        layout.bindings.insert(number, start..start + count);
    }
    ffi::create(out, layout)
}

/// A pool never runs out.
pub fn allocate(_: Handle<Device>, info: &vk::DescriptorSetAllocateInfo, out: *mut MaybeUninit<Handle<DescriptorSet>>) {
    let (pool, count) = (ffi::object::<Pool<DescriptorSet>>(info.descriptor_pool), info.descriptor_set_count);
    for (layout, out) in ffi::slice(info.p_set_layouts, count).iter().zip(ffi::slice_mut(out, count)) {
        let layout = ffi::object::<DescriptorSetLayout>(*layout);
        out.write(pool.add(DescriptorSet { elements: vec![Written::default(); layout.elements.len()].into(), layout }));
    }
}

pub fn reset_pool(_: Handle<Device>, pool: Handle<Pool<DescriptorSet>>, _: u32) {
    pool.clear();
}

pub fn update(
    _: Handle<Device>,
    write_count: u32,
    writes: *const vk::WriteDescriptorSet,
    copy_count: u32,
    copies: *const vk::CopyDescriptorSet,
) -> Result<()> {
    for write in ffi::slice(writes, write_count) {
        let vk::WriteDescriptorSet { dst_binding, dst_array_element, descriptor_count, descriptor_type, .. } = *write;
        let (data, stride): (*const c_void, _) = match source(descriptor_type)? {
            Source::Image => (write.p_image_info.cast(), size_of::<vk::DescriptorImageInfo>()),
            Source::TexelBuffer => (write.p_texel_buffer_view.cast(), size_of::<vk::BufferView>()),
            Source::Buffer => (write.p_buffer_info.cast(), size_of::<vk::DescriptorBufferInfo>()),
        };
        if data.is_null() {
            return invalid(format!(
                "the write to binding {dst_binding} has no structure for a descriptor of type {descriptor_type:?}"
            ));
        }
        let entry = vk::DescriptorUpdateTemplateEntry {
            dst_binding,
            dst_array_element,
            descriptor_count,
            descriptor_type,
            offset: 0,
            stride,
        };
        ffi::object::<DescriptorSet>(write.dst_set).update(&entry, data)?;
    }
    for copy in ffi::slice(copies, copy_count) {
        let [from, to] = [copy.src_set, copy.dst_set].map(ffi::object::<DescriptorSet>);
        let copied = from.elements.lock()
            [from.places(copy.src_binding, copy.src_array_element, copy.descriptor_count)?]
        .to_vec();
        to.elements.lock()[to.places(copy.dst_binding, copy.dst_array_element, copy.descriptor_count)?]
            .clone_from_slice(&copied);
    }
    Ok(())
}

pub fn create_template(
    _: Handle<Device>,
    info: &vk::DescriptorUpdateTemplateCreateInfo,
    _: Allocator,
    out: Out<Handle<DescriptorUpdateTemplate>>,
) -> Result<()> {
    ffi::create(
        out,
        DescriptorUpdateTemplate(
            ffi::slice(info.p_descriptor_update_entries, info.descriptor_update_entry_count).to_vec(),
        ),
    )
}

pub fn update_with_template(
    _: Handle<Device>,
    set: Handle<DescriptorSet>,
    template: Handle<DescriptorUpdateTemplate>,
    data: *const c_void,
) -> Result<()> {
    template.0.iter().try_for_each(|entry| set.update(entry, data))
}
