//! The pointers of Vulkan's C interface. The program promises that they are as the specification's "Valid Usage" says,
//! and all that is here relies on that. No other crate can call it.
#![allow(unsafe_code, reason = "this is the C boundary")]

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;

use crate::error::Result;

/// The loader looks for it in a dispatchable object's first word, and then puts its own table there.
const LOADER_MAGIC: usize = 0x01CD_C0DE;

pub type Out<'a, T> = &'a mut MaybeUninit<T>;
/// The program's allocator, which a driver need not use.
pub type Allocator = *const c_void;

#[repr(C)]
struct Slot<T> {
    loader: UnsafeCell<usize>,
    object: Arc<T>,
}

/// What uses an object keeps its `Arc`, so an early destroy cannot make a dangling pointer.
#[repr(transparent)]
pub struct Handle<T>(Option<NonNull<Slot<T>>>);

// SAFETY: it only gives out the `Arc`.
unsafe impl<T: Send + Sync> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Handle<T> {
    pub const NULL: Self = Self(None);

    pub fn new(object: T) -> Self {
        Self(Some(Box::leak(Box::new(Slot { loader: LOADER_MAGIC.into(), object: Arc::new(object) })).into()))
    }

    /// For one that is a field of a structure.
    pub fn of(raw: impl vk::Handle) -> Self {
        Self(NonNull::new(raw.as_raw() as *mut Slot<T>))
    }

    pub fn raw<H: vk::Handle>(self) -> H {
        H::from_raw(self.0.map_or(0, |slot| slot.as_ptr() as u64))
    }

    pub fn get(&self) -> Option<&Arc<T>> {
        // SAFETY: the program's promise that it has not been destroyed.
        self.0.map(|slot| unsafe { &slot.as_ref().object })
    }

    pub fn keep(&self) -> Arc<T> {
        Arc::clone(self)
    }

    pub fn destroy(self) -> Option<Arc<T>> {
        // SAFETY: `new` made it, and the program destroys it once.
        self.0.map(|slot| unsafe { Box::from_raw(slot.as_ptr()) }.object)
    }
}

impl<T> Deref for Handle<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        self.get().unwrap_or_else(|| crate::error::null(std::any::type_name::<T>()))
    }
}

pub fn object<T>(raw: impl vk::Handle) -> Arc<T> {
    Handle::<T>::of(raw).keep()
}

/// The end of a `vkCreate` function.
pub fn create<T>(out: Out<Handle<T>>, object: T) -> Result<()> {
    out.write(Handle::new(object));
    Ok(())
}

/// A `vkDestroy` function with nothing else to do.
pub fn destroy<T>(_: *const c_void, handle: Handle<T>, _: Allocator) {
    handle.destroy();
}

/// It is empty if the pointer is null.
pub fn slice<'a, T>(start: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the program's promise.
        Ok(count @ 1..) if !start.is_null() => unsafe { std::slice::from_raw_parts(start, count) },
        _ => &[],
    }
}

pub fn slice_mut<'a, T>(start: *mut T, count: impl TryInto<usize>) -> &'a mut [T] {
    match count.try_into() {
        // SAFETY: the program's promise.
        Ok(count @ 1..) if !start.is_null() => unsafe { std::slice::from_raw_parts_mut(start, count) },
        _ => &mut [],
    }
}

pub fn pointee<'a, T>(pointer: *const T) -> Option<&'a T> {
    slice(pointer, 1).first()
}

/// For the program's own layout, which need not be aligned.
pub fn read_at<T: Copy>(start: *const c_void, offset: usize) -> T {
    // SAFETY: the program's promise.
    unsafe { start.byte_add(offset).cast::<T>().read_unaligned() }
}

pub fn text<'a>(start: *const c_char) -> std::borrow::Cow<'a, str> {
    // SAFETY: the program's promise.
    if start.is_null() { "".into() } else { unsafe { CStr::from_ptr(start) }.to_string_lossy() }
}

/// As much as fits, with its terminator.
pub fn characters<const N: usize>(text: &str) -> [c_char; N] {
    let end = (0..N.min(text.len() + 1)).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0);
    std::array::from_fn(|at| if at < end { text.as_bytes()[at] as c_char } else { 0 })
}

fn link<T: vk::TaggedStructure>(next: *const c_void) -> *mut T {
    let mut links =
        std::iter::successors(Some(next.cast::<vk::BaseInStructure>()), |link| Some(pointee(*link)?.p_next));
    let found = links.find(|link| pointee(*link).is_some_and(|link| link.s_type == T::STRUCTURE_TYPE));
    found.unwrap_or_default().cast_mut().cast()
}

/// The structure of this type in a `pNext` chain.
pub fn chained<'a, T: vk::TaggedStructure>(next: *const c_void) -> Option<&'a T> {
    pointee(link(next))
}

/// Changes it, if there is one.
pub fn fill<T: vk::TaggedStructure>(next: *mut c_void, change: impl FnOnce(&mut T)) {
    slice_mut(link(next), 1).first_mut().into_iter().zip([change]).for_each(|(link, change)| change(link));
}

/// Gives the count if `into` is null, and otherwise as many items as fit.
pub fn enumerate_with<T, U>(count: &mut u32, into: *mut T, items: Vec<U>, put: impl Fn(&mut T, U)) -> Result<()> {
    let all = items.len() as u32;
    *count = if into.is_null() { all } else { all.min(*count) };
    slice_mut(into, *count).iter_mut().zip(items).for_each(|(to, item)| put(to, item));
    if *count == all { Ok(()) } else { Err(vk::Result::INCOMPLETE.into()) }
}

pub fn enumerate<T>(count: &mut u32, into: *mut MaybeUninit<T>, items: Vec<T>) -> Result<()> {
    enumerate_with(count, into, items, |to, item| _ = to.write(item))
}

/// A clear value's colour, or its depth and its stencil.
pub fn clear_words(value: vk::ClearValue) -> [u32; 4] {
    // SAFETY: every member of the union is plain words.
    unsafe { value.color.uint32 }
}

#[test]
fn a_long_name_is_cut_between_characters() {
    assert_eq!(characters::<4>("abé").map(|it| it as u8), *b"ab\0\0");
    assert_eq!(characters::<4>("a").map(|it| it as u8), *b"a\0\0\0");
}
