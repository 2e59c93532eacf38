//! One globe in fewer and fewer triangles, and how an SM's time moves from its vertices to its fragments.

use std::io;

use softwarp_explain::Totals;
use softwarp_explain::numbers::{percent, ratio, share, whole};
use softwarp_explain::terminal::Layout;
use softwarp_report::Metric;

use crate::error::{IoContext, Result};
use crate::execution::Outcome;

pub const NAME: &str = "shaders";

pub fn table(layout: &mut Layout, outcome: &mut Outcome) -> Result<()> {
    let launches = outcome.spool.iter_mut().flat_map(|spool| spool.launches());
    let launches: Vec<_> = launches.collect::<io::Result<_>>().cannot("read the launches back")?;
    let heading = ["Triangles", "Pixels each", "Cycles", "Vertex", "", "Fragment", "Helper lanes"];
    let mut rows = vec![heading.map(str::to_owned).to_vec()];
    for [vertex, fragment] in Vec::from_iter(launches.iter().filter_map(Totals::of)).as_chunks().0 {
        let get = |totals: &Totals, metric| totals.get(metric).unwrap_or_default();
        let (triangles, cycles) =
            (get(vertex, Metric::Primitives), [vertex, fragment].map(|totals| get(totals, Metric::ActiveCycles)));
        let on_vertices = share(cycles[0], cycles[0] + cycles[1]);
        rows.push(vec![
            whole(triangles),
            // Half of them face away.
            ratio(share(get(fragment, Metric::Fragments), triangles / 2.0)),
            whole(cycles[0] + cycles[1]),
            percent(on_vertices),
            layout.bar(on_vertices),
            percent(1.0 - on_vertices),
            fragment.show(Metric::HelperLanes),
        ]);
    }
    layout.blank();
    layout.table(2, &rows, &[4]);
    layout.blank();
    layout.paragraph(
        2,
        "Each row draws the same globe on one simulated compute unit. Its lanes run the vertex shader, and then the \
         fragment shader: there are no separate units for either. As triangles grow, its time moves from the first to \
         the second. Small triangles also cost more for each pixel, since fragments are shaded in quads of 2 by 2, and \
         the lanes outside a triangle only help with derivatives. This timing has not been compared with a card.",
    );
    Ok(())
}
