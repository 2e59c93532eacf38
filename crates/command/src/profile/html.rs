//! The report as one HTML file: the page's bundle, which is built from `web/src`, and its data.

use std::io::{self, Write};

use softwarp_explain::Sources;
use softwarp_explain::page::PageData;

use crate::execution::{Outcome, SpooledLaunch};

pub fn write(output: &mut dyn Write, outcome: &mut Outcome, command: &str, sources: &mut Sources) -> io::Result<()> {
    let Outcome { gpu, gpus, kernels, report, spool: Some(spool), .. } = outcome else {
        unreachable!("a page keeps its launches")
    };
    let mut data = PageData::new(command, report, gpu, kernels);
    for (number, stored) in spool.stored().enumerate() {
        let SpooledLaunch { connection, launch, trace } = stored?;
        data.add(number, launch, gpus.of(connection), trace.filter(|trace| trace.has_instructions));
    }
    data.add_frames(spool.frames.drain(..));
    let data = data.finish(|trace| spool.trace(trace), sources)?;
    let (style, script) = (include_str!("../../page/page.css"), include_str!("../../page/page.js"));
    write!(
        output,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; \
         style-src 'unsafe-inline'; img-src data:\">\n\
         <title>softwarp</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>{style}</style>\n\
         <body>\n<noscript>This report needs JavaScript.</noscript>\n\
         <script type=\"application/json\" id=\"data\">{data}</script>\n<script>{script}</script>\n</body>\n</html>\n"
    )
}
