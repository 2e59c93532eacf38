//! What the command is shown of a stopped launch.

use std::collections::BTreeSet;

use softwarp_exec::{Bits, Wait};
use softwarp_ir::{Named, RegisterFormat};
use softwarp_report::Location;
use softwarp_report::debug::{Address, ListedInstruction, Listing, Path, PathState, Register, StackFrame, View, Warp};

use crate::frames::Frame;
use crate::stepper::{Stepper, WarpId};
use crate::variables::FrameId;

const MOST_REGISTERS: usize = 48;

impl Stepper {
    pub fn listing(&self, name: &str, parameters: &[softwarp_ir::Param]) -> Listing {
        let (kernel, shape) = (self.code.kernel(), self.grid.shape());
        let argument = |param: &softwarp_ir::Param| {
            let bytes = self.grid.parameters().iter().skip(param.offset as usize).take(param.bytes.min(8) as usize);
            bytes.rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
        };
        let listed = |(number, written): (u32, &softwarp_ir::Written)| {
            let location = self.code.line_of(number).map(|at| Location { file: at.file.to_string(), line: at.line });
            ListedInstruction { text: written.text.to_string(), line: written.line, location }
        };
        Listing {
            kernel: name.to_owned(),
            grid: shape.grid,
            block: shape.block,
            warp_size: kernel.warp_size,
            is_machine_code: !kernel.native.is_empty(),
            lacks_variables: self.code.lacks_variables.clone(),
            functions: BTreeSet::from_iter(self.code.source.bodies().into_iter().map(|(name, _)| name.to_owned()))
                .into_iter()
                .collect(),
            arguments: parameters.iter().map(argument).collect(),
            instructions: (0..).zip(&kernel.written).map(listed).collect(),
        }
    }

    /// The block's linear index in the grid, which is not the order in which a cluster's blocks start.
    pub fn block_number(&self, block: usize) -> u64 {
        let (shape, widen) = (self.grid.shape(), |sizes: [u32; 3]| sizes.map(u64::from));
        let ([x, y, z], [width, height, _]) = (widen(shape.block_id(self.blocks[block].number)), widen(shape.grid));
        x + width * (y + height * z)
    }

    fn function(&self, id: WarpId) -> Option<usize> {
        Some(self.stack(id)?.0.0)
    }

    fn values(&mut self, id: WarpId, name: &str) -> Option<(RegisterFormat, Vec<u64>)> {
        let function = self.function(id).unwrap_or(0);
        let (index, lanes) = (self.code.register_index(function, name)?, 0..self.code.kernel().warp_size as usize);
        let values =
            lanes.map(|lane| self.register_at(id, (function, index), usize::MAX, lane)).collect::<Option<_>>()?;
        Some((self.code.functions[function].names[index].reading, values))
    }

    pub fn register(&mut self, id: WarpId, name: &str) -> Option<Register> {
        let (reading, values) = self.values(id, name)?;
        let shown = |bits: u64| match reading {
            RegisterFormat::Float32 => format!("{:?}", f32::from_bits(bits as u32)),
            RegisterFormat::Float64 => format!("{:?}", f64::from_bits(bits)),
            RegisterFormat::Integer(width) => match (bits << (64 - width)) as i64 >> (64 - width) {
                small @ -999_999..=9_999_999 => small.to_string(),
                _ => format!("{:#x}", bits & u64::MAX >> (64 - width)),
            },
            RegisterFormat::Mask => bits.to_string(),
        };
        Some(Register { name: name.to_owned(), values: values.into_iter().map(|bits| (shown(bits), bits)).collect() })
    }

    /// Of a running warp. In AMD's code they are those of EXEC.
    pub fn active_lanes(&mut self, id: WarpId) -> u64 {
        let lanes = self.position(id).map_or(0, |(_, lanes)| lanes);
        let exec = (!self.code.kernel().native.is_empty()).then(|| self.values(id, "exec")).flatten();
        exec.map_or(lanes, |(_, bits)| bits.iter().rev().fold(0, |lanes, bit| lanes << 1 | bit))
    }

    pub fn first_path_lanes(&mut self, id: WarpId) -> u64 {
        self.paths(id).first().map_or(0, |path| path.lanes)
    }

    fn paths(&mut self, id @ (block, warp): WarpId) -> Vec<Path> {
        let (active, instruction) = (self.active_lanes(id), self.next(id));
        let present = u64::MAX.unbounded_shr(
            64u32.saturating_sub(self.grid.shape().threads() - warp as u32 * self.code.kernel().warp_size),
        );
        let masked = self.position(id).map_or(0, |(_, lanes)| lanes & present & !active);
        let running = self.position(id).map(|_| Path { lanes: active, instruction, state: PathState::Running });
        let waiting = self.blocks[block].stepped.waiting(warp).map(|(wait, segment, lanes)| {
            let (segment, lanes) = (&self.code.segments[segment as usize], lanes & present);
            match wait {
                Wait::Running => Path { lanes, instruction: segment.first(), state: PathState::Waiting },
                Wait::Warp | Wait::Warpgroup => Path { lanes, instruction: segment.last(), state: PathState::Meeting },
                Wait::Barrier(number) => {
                    Path { lanes, instruction: segment.last(), state: PathState::AtBarrier(number) }
                }
            }
        });
        running
            .into_iter()
            .chain((masked != 0).then_some(Path { lanes: masked, instruction, state: PathState::Masked }))
            .chain(waiting)
            .collect()
    }

    fn recent_registers(&mut self, id: WarpId) -> Vec<Register> {
        let (code, Some(function)) = (self.code.clone(), self.function(id)) else { return Vec::new() };
        let (next, mut names) = (self.next(id), Vec::<&Named>::new());
        for inst in code.back_from(function, next) {
            for reg in inst.writes().chain(inst.reads().filter(|_| inst.origin.0 == next)) {
                let named =
                    code.functions[function].names.iter().find(|named| named.value.words().any(|word| word == reg));
                names.extend(named.filter(|named| !names.contains(named) && !named.name.starts_with('.')));
            }
            if names.len() >= MOST_REGISTERS {
                break;
            }
        }
        names.into_iter().filter_map(|named| self.register(id, &named.name)).collect()
    }

    /// `lanes` are those that the user is interested in.
    pub fn view(&mut self, (selected, frame): FrameId, lanes: u64) -> View {
        let listed = |frame: Frame| StackFrame {
            function: frame.name,
            location: frame.location.map(|at| Location { file: at.file.to_string(), line: at.line }),
            instruction: frame.instruction,
        };
        let ids = Vec::from_iter(
            (0..self.blocks.len()).flat_map(|block| (0..self.blocks[block].next.len()).map(move |warp| (block, warp))),
        );
        View {
            warps: ids
                .iter()
                .map(|id| Warp { block: self.block_number(id.0), number: id.1 as u32, paths: self.paths(*id) })
                .collect(),
            selected: ids.iter().position(|id| *id == selected).unwrap_or(0),
            registers: self.recent_registers(selected),
            frames: self.frames(&self.code, selected).into_iter().map(listed).collect(),
            frame,
            locals: self.locals((selected, frame)),
            lane: Bits(self.first_path_lanes(selected) & lanes).first().unwrap_or(0),
        }
    }

    /// Gives fewer bytes if the memory ends before them.
    pub fn read(&self, block: usize, at: Address, bytes: u32) -> Option<Vec<u8>> {
        match at {
            Address::Shared(offset) => {
                let rest = self.blocks[block]
                    .stepped
                    .shared_memory()
                    .get(offset as usize..)
                    .filter(|rest| !rest.is_empty())?;
                Some(rest[..rest.len().min(bytes as usize)].to_vec())
            }
            Address::Global(address) => {
                let allocation = self.grid.environment().memory.find(address, 1)?;
                let mut copy = vec![0; (allocation.end() - address).min(bytes.into()) as usize];
                allocation.read(address, &mut copy);
                Some(copy)
            }
        }
    }
}
