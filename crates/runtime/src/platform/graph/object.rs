//! User objects: the program's own resources, which graphs keep alive.

use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use crate::platform::{Address, Handle, Platform, Result, ensure};
use crate::process::{available, in_callback};

const MAX_REFERENCES: u32 = i32::MAX as u32;
/// A graph has an entry for each reference.
const MAX_GRAPH_REFERENCES: u32 = 1 << 20;

pub(crate) struct UserObject {
    /// The program's. Graphs hold the destructor itself.
    references: Mutex<u32>,
    destructor: Arc<Destructor>,
}

pub(super) struct Destructor(extern "C" fn(Address), Address);

impl Drop for Destructor {
    /// On a thread of its own, so that no lock of ours is held.
    fn drop(&mut self) {
        let Self(function, data) = *self;
        if available().is_ok() {
            // With no thread the resource leaks, which harms nothing.
            drop(thread::Builder::new().spawn(move || in_callback(|| function(data))));
        }
    }
}

impl Platform {
    pub fn create_user_object(&self, destroy: extern "C" fn(Address), data: Address, count: u32) -> Result<Handle> {
        ensure((1..=MAX_REFERENCES).contains(&count))?;
        let destructor = Arc::new(Destructor(destroy, data));
        Ok(self.user_objects.insert(UserObject { references: Mutex::new(count), destructor }))
    }

    pub fn retain_user_object(&self, object: Handle, count: u32) -> Result<()> {
        let object = self.user_objects.get(object)?;
        let mut references = object.references.lock();
        ensure((1..=MAX_REFERENCES - *references).contains(&count)).map(|()| *references += count)
    }

    pub fn release_user_object(&self, handle: Handle, count: u32) -> Result<()> {
        let object = self.user_objects.get(handle)?;
        let mut references = object.references.lock();
        ensure((1..=*references).contains(&count))?;
        *references -= count;
        if *references == 0 { self.user_objects.remove(handle).map(drop) } else { Ok(()) }
    }

    /// If it `moves` the references, the program loses as many of its own.
    pub fn retain_in_graph(&self, graph: Handle, object: Handle, count: u32, moves: bool) -> Result<()> {
        ensure((1..=MAX_GRAPH_REFERENCES).contains(&count))?;
        let (reference, mut graphs) = ((object, self.user_objects.get(object)?.destructor.clone()), self.graphs()?);
        let objects = &mut graphs.graph(graph)?.objects;
        if moves {
            self.release_user_object(object, count)?;
        }
        objects.extend(std::iter::repeat_n(reference, count as usize));
        Ok(())
    }

    pub fn release_in_graph(&self, graph: Handle, object: Handle, count: u32) -> Result<()> {
        let mut graphs = self.graphs()?;
        let objects = &mut graphs.graph(graph)?.objects;
        ensure((1..=objects.iter().filter(|(held, _)| *held == object).count()).contains(&(count as usize)))?;
        objects.extract_if(.., |(held, _)| *held == object).take(count as usize).for_each(drop);
        Ok(())
    }
}
