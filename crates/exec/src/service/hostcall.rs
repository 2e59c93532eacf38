//! The host's side of hostcalls, through which ROCm's device library prints and gets memory for `malloc`.
//!
//! A wave takes a packet from the buffer's free stack, fills a slot for each of its lanes, pushes it on the ready
//! stack and rings the doorbell. It then waits for the packet's control word to clear.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;
use softwarp_memory::{Allocation, Memory, Owner, Storage};

use super::console::{self, Console, StandardStream};
use super::printf;
use crate::lanes::Bits;

// Offsets in the buffer. It starts with the addresses of the headers, the payloads and the doorbell, and its two stacks.
const READY_STACK: u64 = 32;
const DOORBELL: u64 = 64;
const MAILBOX: u64 = 128;
const HEADERS: u64 = 256;
/// The next packet, the active lanes, and the service below the control word.
const HEADER_BYTES: u64 = 24;
const SLOT_BYTES: u64 = 64;
const PAYLOAD_BYTES: u64 = 64 * SLOT_BYTES;

const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;

/// `malloc` finds a slab by rounding an address down to this.
const SLAB_ALIGNMENT: u64 = 2 << 20;
/// Holds the device library's table of slabs.
const HEAP_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub struct HostCalls(Mutex<State>);

#[derive(Default)]
struct State {
    /// With its count of packets.
    buffer: Option<(Arc<Allocation>, u64)>,
    heap: Option<u64>,
    /// Those that have begun and not ended, by number.
    messages: HashMap<u64, Vec<u64>>,
    begun: u64,
    /// The allocation behind each address that has been given out.
    slabs: HashMap<u64, u64>,
    assertion: Option<String>,
}

impl HostCalls {
    /// The buffer's address. It has a packet for each of the `waves` that the GPU can hold.
    pub fn buffer(&self, memory: &Memory, waves: u64) -> Option<u64> {
        let mut state = self.0.lock();
        if state.buffer.is_none() {
            let packets = waves.next_power_of_two();
            let buffer = memory.allocate(payload(packets, packets), Storage::Device, Owner::HostCall)?;
            let start = buffer.address;
            // A pointer to a packet has a tag above its number, so that none is 0.
            let fields = [start + HEADERS, start + payload(packets, 0), start + DOORBELL, packets, 0, packets - 1];
            write(&buffer, 0, &fields);
            write(&buffer, DOORBELL + 16, &[start + MAILBOX]);
            (1..packets).for_each(|next| write(&buffer, HEADERS + (next - 1) * HEADER_BYTES, &[packets | next]));
            state.buffer = Some((buffer, packets));
        }
        state.buffer.as_ref().map(|(buffer, _)| buffer.address)
    }

    /// The address of the zeroed memory in which `malloc` keeps its state.
    pub fn heap(&self, memory: &Memory) -> Option<u64> {
        let mut state = self.0.lock();
        state.heap = state.heap.or_else(|| Some(memory.allocate(HEAP_BYTES, Storage::Device, Owner::Slab)?.address));
        state.heap
    }

    /// The first assertion that has failed. HIP's `assert` prints its message, and then traps.
    pub(crate) fn failed_assertion(&self) -> Option<String> {
        self.0.lock().assertion.clone()
    }

    /// Answers every ready packet, or gives the service of one that it cannot answer.
    pub(super) fn serve(&self, memory: &Memory, console: &Console) -> Result<(), u32> {
        let mut state = self.0.lock();
        let (buffer, packets) = state.buffer.clone().ok_or(0u32)?;
        let (mut next, mut ready) = (buffer.exchange(buffer.address + READY_STACK, 0), Vec::new());
        while next != 0 && ready.len() < packets as usize {
            let packet = next % packets;
            let [after, lanes, service] = read(&buffer, HEADERS + packet * HEADER_BYTES);
            ready.push((packet, lanes, service as u32));
            next = after;
        }
        for (packet, lanes, service) in ready.into_iter().rev() {
            for slot in Bits(lanes).map(|lane| payload(packets, packet) + lane as u64 * SLOT_BYTES) {
                let words: [u64; 8] = read(&buffer, slot);
                let answer = match service {
                    PRINTF => state.add_to_message(words, console),
                    DEVICE_MEMORY => state.move_slab(memory, words[0], words[1]),
                    _ => None,
                };
                write(&buffer, slot, &[answer.ok_or(service)?, 0]);
            }
            buffer.exchange(buffer.address + HEADERS + packet * HEADER_BYTES + 16, service.into());
        }
        Ok(())
    }
}

impl State {
    /// The first word has flags for the message's beginning and end, the count of words that follow, and its number.
    fn add_to_message(&mut self, [descriptor, words @ ..]: [u64; 8], console: &Console) -> Option<u64> {
        let mut number = descriptor >> 8;
        if descriptor & 1 != 0 {
            self.begun += 1;
            number = self.begun;
            self.messages.insert(number, Vec::new());
        }
        let message = self.messages.get_mut(&number).filter(|message| message.len() < console::CAPACITY / 8)?;
        message.extend(&words[..(descriptor >> 5 & 7) as usize]);
        if descriptor & 2 == 0 {
            return Some(number << 8);
        }
        let (mut message, mut text) = (Message(self.messages.remove(&number)?.into_iter()), Vec::new());
        let stream = if message.0.next()? & 1 == 0 { StandardStream::Output } else { StandardStream::Error };
        let Ok(()) = printf::format(&message.text(), &mut message, &mut text);
        console.print(stream, None, &text);
        if let (StandardStream::Error, None) = (stream, &self.assertion) {
            let text = String::from_utf8_lossy(&text);
            let quoted = text.split_once("Device-side assertion `").and_then(|(_, rest)| rest.rsplit_once("' failed."));
            self.assertion = quoted.map(|(assertion, _)| assertion.to_owned());
        }
        Some(text.len() as u64)
    }

    /// Frees the slab at an address, or with none gives a new one.
    fn move_slab(&mut self, memory: &Memory, address: u64, bytes: u64) -> Option<u64> {
        if address != 0 {
            return memory.free(self.slabs.remove(&address)?, Owner::Slab).then_some(0);
        }
        let room = bytes.checked_add(SLAB_ALIGNMENT);
        let Some(allocation) = room.and_then(|room| memory.allocate(room, Storage::Device, Owner::Slab)) else {
            return Some(0);
        };
        let slab = allocation.address.next_multiple_of(SLAB_ALIGNMENT);
        self.slabs.insert(slab, allocation.address);
        Some(slab)
    }
}

/// Each argument takes eight bytes, and a string as many eights as it needs.
struct Message(std::vec::IntoIter<u64>);

impl Message {
    fn text(&mut self) -> Vec<u8> {
        self.0.by_ref().flat_map(u64::to_le_bytes).take_while(|byte| *byte != 0).collect()
    }
}

impl printf::Arguments for Message {
    type Error = Infallible;

    fn take(&mut self, _bytes: u32) -> Result<u64, Infallible> {
        Ok(self.0.next().unwrap_or(0))
    }

    fn string(&mut self, limit: usize) -> Result<Vec<u8>, Infallible> {
        Ok(self.text().into_iter().take(limit).collect())
    }
}

fn payload(packets: u64, packet: u64) -> u64 {
    (HEADERS + packets * HEADER_BYTES).next_multiple_of(PAYLOAD_BYTES) + packet * PAYLOAD_BYTES
}

fn read<const N: usize>(buffer: &Allocation, offset: u64) -> [u64; N] {
    let mut bytes = [[0; 8]; N];
    buffer.read(buffer.address + offset, bytes.as_flattened_mut());
    bytes.map(u64::from_le_bytes)
}

fn write(buffer: &Allocation, offset: u64, words: &[u64]) {
    buffer.write(buffer.address + offset, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
}
