//! A kernel's costliest lines.

use std::path::Path;

use softwarp_report::Line;

use super::Layout;
use super::waits::waits;
use crate::names::{cut, printable};
use crate::numbers::{percent, share};
use crate::totals::stall_cycles;
use crate::{Nouns, Sources, Totals};

const LEAST_SHARE: f64 = 0.02;
const FILE_COLUMNS: usize = 24;

pub fn costliest(layout: &mut Layout, totals: &Totals, nouns: Nouns, most: usize, sources: &mut Sources) {
    let stalls = totals.stall_cycles();
    let instructions = totals.over_lines(|line| line.instructions);
    let cost = |line: &Line| share(stall_cycles(line) + line.instructions as f64, stalls + instructions);
    let mut lines: Vec<_> = totals.lines.iter().collect();
    lines.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    let worth_showing = lines.iter().skip(1).take_while(|line| cost(line) >= LEAST_SHARE).count();
    lines.truncate(most.min(1 + worth_showing));
    if lines.is_empty() {
        return;
    }

    let is_amd_code = totals.shape.is_amd_code();
    let is_address = |line: &Line| is_amd_code && line.file.is_none();
    let file_name = |line: &Line| {
        if is_address(line) { "Instruction".to_owned() } else { file_name(line, totals.shape.language()) }
    };
    // With one file, its name goes in the heading, and leaves more room for the text.
    let only_file = lines.iter().all(|line| line.file == lines[0].file).then(|| file_name(lines[0]));
    let place = if lines.iter().all(|line| is_address(line)) { "Address" } else { "Line" };
    let heading = ["Stalls", "Issued", "Stalled most on", place, only_file.as_deref().unwrap_or_default()];
    let mut rows = vec![heading.map(str::to_owned).to_vec()];
    rows.extend(lines.iter().map(|line| {
        let reason = waits([*line], nouns).into_iter().max_by_key(|(_, cycles)| *cycles).map_or("", |(name, _)| name);
        let text = line.file.as_ref().map_or(line.ptx.as_deref(), |file| sources.line(file, line.line));
        vec![
            percent(share(stall_cycles(line), stalls)),
            percent(share(line.instructions as f64, instructions)),
            reason.to_owned(),
            match only_file {
                _ if is_address(line) => format!("{:#x}", line.line),
                Some(_) => line.line.to_string(),
                None => format!("{}:{}", file_name(line), line.line),
            },
            printable(text.unwrap_or_default()),
        ]
    }));
    layout.blank();
    layout.table(2, &rows, &[2, 4]);
    if totals.lines.iter().all(|line| line.file.is_none()) {
        let hint = if is_amd_code {
            "These are machine instructions. Build with -gline-tables-only to see the source's lines."
        } else if totals.shape.stage.is_some() {
            "These are SPIR-V's instructions. Build with -g to see the source's lines."
        } else {
            "These are lines of PTX. Build with -lineinfo to see the source's."
        };
        layout.paragraph(2, &layout.dim(hint));
    }
}

fn file_name(line: &Line, language: &str) -> String {
    let name = line.file.as_deref().map(|file| Path::new(file).file_name().unwrap_or_default().to_string_lossy());
    name.map_or(language.to_owned(), |name| cut(&printable(&name), FILE_COLUMNS))
}
