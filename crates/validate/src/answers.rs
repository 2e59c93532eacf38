//! What programs printed on a card, beside what they print under `softwarp run`.

use std::fmt::Write;
use std::process::Command;

use anyhow::{Context, Result};

use crate::figure::Figure;

/// The ISA only bounds these results, so a difference is no fault.
const APPROXIMATE: &str = "rounding/approximations";

pub struct Answers {
    pub figure: Figure,
    pub simulated: String,
}

impl Answers {
    /// `run` is `softwarp run` with any options.
    pub fn of(mut run: Command, figure: Figure) -> Result<Self> {
        run.args(["--gpu", &figure.gpu]).arg(figure.source()?).arg(&figure.parameters);
        let output = run.output().with_context(|| format!("cannot start {run:?}"))?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let last = printed.lines().last().unwrap_or_default();
        // A workload's verdict is followed by its time.
        let simulated = last.split_once(" wrong=").map_or(last, |(verdict, _)| verdict);
        Ok(Self { figure, simulated: simulated.replace(['"', ','], "").trim().to_owned() })
    }

    pub fn is_wrong(&self) -> bool {
        self.difference().is_some() && self.figure.benchmark != APPROXIMATE
    }

    fn difference(&self) -> Option<String> {
        let (card, model) = (&self.figure.answer, &self.simulated);
        let bits =
            |text: &str| text.split(' ').map(|word| u32::from_str_radix(word, 16).ok()).collect::<Option<Vec<_>>>();
        (card != model).then(|| match bits(card).zip(bits(model)).filter(|(card, model)| card.len() == model.len()) {
            Some((card, model)) => {
                let distances = card.iter().zip(model).map(|(card, model)| card.abs_diff(model));
                let (count, most) = (distances.clone().filter(|by| *by > 0).count(), distances.max().unwrap_or(0));
                format!("{count} of {} results differ, by at most {most} in the last place", card.len())
            }
            None => format!("the card printed {card:.60?}, and the model {model:.60?}"),
        })
    }
}

/// Lists those that differ.
pub fn report(all: &[Answers]) -> String {
    let same = all.iter().filter(|answers| answers.difference().is_none()).count();
    let mut text = format!("## Results: {same} of {} are the card's\n", all.len());
    for (Figure { benchmark, parameters, .. }, difference) in
        all.iter().filter_map(|each| Some((&each.figure, each.difference()?)))
    {
        _ = write!(text, "\n- {benchmark} {parameters:?}: {difference}");
    }
    text
}

#[test]
fn differences_are_counted_and_only_approximations_may_have_any() {
    let text = "gpu,clock_mhz,benchmark,parameters,value,unit,answer\n\
                a,,cases/x,y,1,answer,PASS\na,,cases/x,z,1,answer,\na,,rounding/approximations,sin,1,answer,1f 20 a ";
    let figures = crate::figure::parse(text).unwrap().into_iter().zip(["PASS", "PASS", "1c 20 b"]);
    let all = Vec::from_iter(figures.map(|(figure, simulated)| Answers { figure, simulated: simulated.into() }));
    assert_eq!(Vec::from_iter(all.iter().map(Answers::is_wrong)), [false, true, false]);
    assert!(report(&all).starts_with("## Results: 1 of 3"));
    assert!(report(&all).ends_with("2 of 3 results differ, by at most 3 in the last place"));
}
