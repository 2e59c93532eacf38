//! The forms in which a program hands over device code: PTX, fatbins, cubins, and host objects and archives.

use std::collections::HashMap;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use crate::cubin;
use crate::fatbin::{self, Error};
use crate::syntax::Parser;

const CUDA_MACHINE: [u8; 2] = 190u16.to_le_bytes();
const FATBIN_SECTIONS: [&str; 2] = ["__nv_relfatbin", ".nv_fatbin"];
/// What NVIDIA's device runtime defines. Ours stands in for it.
const DEVICE_RUNTIME: &[u8] = b"cuda_device_runtime";

enum Kind {
    Fatbin,
    Cubin,
    Object,
    Archive,
    Text,
}

fn kind(image: &[u8]) -> Kind {
    match image {
        _ if image.starts_with(&fatbin::MAGIC.to_le_bytes()[..4]) => Kind::Fatbin,
        [0x7f, b'E', b'L', b'F', ..] if image.get(18..20) == Some(&CUDA_MACHINE) => Kind::Cubin,
        [0x7f, b'E', b'L', b'F', ..] => Kind::Object,
        _ if image.starts_with(b"!<arch>") => Kind::Archive,
        _ => Kind::Text,
    }
}

/// The PTX that a GPU would run, of each file that went into the image.
pub fn extract_ptx(image: &[u8], capability: (u32, u32)) -> Result<Vec<String>, Error> {
    let damaged = |what: &str| Error::Malformed { offset: 0, message: format!("the {what} cannot be read") };
    let texts = match kind(image) {
        Kind::Fatbin => return Ok(vec![fatbin::extract_ptx(image, capability)?]),
        Kind::Text => vec![String::from_utf8_lossy(image.split(|byte| *byte == 0).next().unwrap_or(image)).into()],
        Kind::Cubin => Some(cubin::ptx(image).ok_or_else(|| damaged("cubin"))?)
            .filter(|texts| !texts.is_empty())
            .ok_or(Error::BareCubin)?,
        Kind::Object => {
            let file = object::File::parse(image).map_err(|_| damaged("object file"))?;
            let section = FATBIN_SECTIONS.iter().find_map(|name| file.section_by_name(name)?.data().ok());
            section.map(|fatbin| fatbin::extract_ptx(fatbin, capability)).into_iter().collect::<Result<_, _>>()?
        }
        Kind::Archive => {
            let mut texts = Vec::new();
            for member in ArchiveFile::parse(image).map_err(|_| damaged("archive"))?.members() {
                let (name, data) = member
                    .and_then(|member| Ok((member.name(), member.data(image)?)))
                    .map_err(|_| damaged("archive"))?;
                if !name.starts_with(DEVICE_RUNTIME) && matches!(kind(data), Kind::Object | Kind::Cubin) {
                    texts.extend(extract_ptx(data, capability)?);
                }
            }
            texts
        }
    };
    let gpu = 10 * capability.0 + capability.1;
    let mut targets = texts.iter().filter_map(|text| Some(Parser::new(text, 0).header().ok()?.target));
    match targets.find(|target| !target.runs_on(gpu) && gpu >= fatbin::OLDEST_TARGET) {
        Some(target) => Err(Error::OtherTarget { available: vec![target], gpu }),
        None => Ok(texts),
    }
}

/// The registers of each kernel's threads, if the image has machine code that the GPU would run.
pub fn register_counts(image: &[u8], (major, minor): (u32, u32)) -> HashMap<String, u32> {
    match kind(image) {
        Kind::Fatbin => fatbin::register_counts(image, (major, minor)),
        Kind::Cubin if cubin::architecture(image).is_some_and(|arch| arch / 10 == major && arch % 10 <= minor) => {
            cubin::register_counts(image).unwrap_or_default()
        }
        _ => HashMap::new(),
    }
}
