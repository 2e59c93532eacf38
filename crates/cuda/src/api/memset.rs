//! Fills in one, two and three dimensions. Only the low byte of the value counts.

use std::ffi::c_int;

use crate::abi::{Address, Extent, PitchedPointer};
use crate::export::export;
use crate::handles::Handle;
use crate::status::Result;
use crate::transfer::{Form, Place, fill};

export!(
    fn cudaMemset(address: Address, value: c_int, bytes: u64) -> Result<()> {
        fill(Place::linear(address), Extent::linear(bytes), value as u8, Form::Plain)
    }

    fn cudaMemsetAsync(address: Address, value: c_int, bytes: u64, stream: Handle) -> Result<()> {
        fill(Place::linear(address), Extent::linear(bytes), value as u8, Form::Async(stream))
    }

    fn cudaMemset2D(address: Address, pitch: u64, value: c_int, width: u64, height: u64) -> Result<()> {
        fill(Place::flat(address, pitch), Extent::flat(width, height), value as u8, Form::Plain)
    }

    fn cudaMemset2DAsync(
        address: Address,
        pitch: u64,
        value: c_int,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Result<()> {
        fill(Place::flat(address, pitch), Extent::flat(width, height), value as u8, Form::Async(stream))
    }

    fn cudaMemset3D(pointer: PitchedPointer, value: c_int, extent: Extent) -> Result<()> {
        fill(place(pointer), extent, value as u8, Form::Plain)
    }

    fn cudaMemset3DAsync(pointer: PitchedPointer, value: c_int, extent: Extent, stream: Handle) -> Result<()> {
        fill(place(pointer), extent, value as u8, Form::Async(stream))
    }
);

fn place(pointer: PitchedPointer) -> Place {
    Place { address: pointer.address, row_pitch: pointer.pitch, rows_per_slice: pointer.height }
}
