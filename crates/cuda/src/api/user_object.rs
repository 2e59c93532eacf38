//! User objects.

use std::sync::{Arc, Mutex};

use softwarp_runtime::process::lock;

use crate::abi::{Address, HostFunction, Out};
use crate::export::export;
use crate::graph::graphs;
use crate::graph::object::{Destructor, OBJECTS, Object};
use crate::handles::Handle;
use crate::status::{Result, Status, ensure};

const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE: u32 = 1;
const MAX_REFERENCES: u32 = i32::MAX as u32;

export!(
    #[driver(cuUserObjectCreate)]
    fn cudaUserObjectCreate(
        out: Out<Handle>,
        data: Address,
        destroy: HostFunction,
        count: u32,
        flags: u32,
    ) -> Result<()> {
        ensure(!out.is_null() && (1..=MAX_REFERENCES).contains(&count) && flags == NO_DESTRUCTOR_SYNC)?;
        let destructor = Arc::new(Destructor(destroy.ok_or(Status::InvalidValue)?, data));
        out.set(OBJECTS.insert(Object { references: Mutex::new(count), destructor }))
    }

    #[driver(cuUserObjectRetain)]
    fn cudaUserObjectRetain(object: Handle, count: u32) -> Result<()> {
        let object = OBJECTS.get(object)?;
        let mut references = lock(&object.references);
        ensure((1..=MAX_REFERENCES - *references).contains(&count)).map(|()| *references += count)
    }

    #[driver(cuUserObjectRelease)]
    fn cudaUserObjectRelease(handle: Handle, count: u32) -> Result<()> {
        let object = OBJECTS.get(handle)?;
        let mut references = lock(&object.references);
        ensure((1..=*references).contains(&count))?;
        *references -= count;
        if *references == 0 { OBJECTS.remove(handle).map(drop) } else { Ok(()) }
    }

    #[driver(cuGraphRetainUserObject)]
    fn cudaGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: u32) -> Result<()> {
        ensure(flags <= MOVE && (1..=1 << 20).contains(&count))?;
        let (reference, mut graphs) = ((object, OBJECTS.get(object)?.destructor.clone()), graphs()?);
        let objects = &mut graphs.graph(graph)?.objects;
        if flags == MOVE {
            cudaUserObjectRelease(object, count)?;
        }
        objects.extend(std::iter::repeat_n(reference, count as usize));
        Ok(())
    }

    #[driver(cuGraphReleaseUserObject)]
    fn cudaGraphReleaseUserObject(graph: Handle, object: Handle, count: u32) -> Result<()> {
        let mut graphs = graphs()?;
        let objects = &mut graphs.graph(graph)?.objects;
        ensure((1..=objects.iter().filter(|(held, _)| *held == object).count()).contains(&(count as usize)))?;
        objects.extract_if(.., |(held, _)| *held == object).take(count as usize).for_each(drop);
        Ok(())
    }
);
