//! A few cheap rows of each benchmark in `validation/`, against what cards measured. `scripts/validate` runs them all.

use regex_lite::Regex;
use softwarp_validate::answers::Answers;
use softwarp_validate::figure::Figure;
use softwarp_validate::simulate::simulate;
use softwarp_validate::table::Comparison;
use softwarp_validate::{figure, published};

use crate::support::{Finish, scratch, softwarp};

/// Tighter than for a whole benchmark, since these rows are away from the knees of their curves.
const TARGET_PERCENT: f64 = 15.0;

fn check(benchmark: &str, gpu: &str, rows: &str, count: usize) {
    let (mut figures, rows) = (figure::read(&published()).unwrap(), Regex::new(rows).unwrap());
    figures.retain(|figure| figure.benchmark == benchmark && figure.gpu == gpu && rows.is_match(&figure.parameters));
    assert_eq!(figures.len(), count);
    let simulate = |figure| {
        let mut profile = softwarp();
        profile.arg("profile");
        simulate(profile, figure).unwrap()
    };
    let simulated = figures.iter().map(simulate).collect();
    let comparison = Comparison::new(figures, simulated);
    assert!(comparison.meets(TARGET_PERCENT), "{}", comparison.table());
}

#[test]
fn latency_at_each_level() {
    check("rrze.latency", "gh200", r"=(63.2|256.9|1026.2)$", 3);
    check("rrze.latency", "a40", r"=(63.2|1026.2|8298.0)$", 3);
    check("nvl.latency", "h100-nvl", "shared|near|far", 5);
}

#[test]
fn bandwidth_rises_with_occupancy() {
    check("rrze.stream", "v100", "(read|triad);block=(64|768);blocks_per_sm=2", 4);
}

#[test]
fn strides_cost_their_wavefronts() {
    check("rrze.strides", "gh200", "stride=(1|8|13)(;|$)", 18);
}

#[test]
fn each_link_has_its_bandwidth() {
    check("nvl.bandwidth", "h100-nvl", "load 16B|one SM alone|store 16B;one SM|partition link", 5);
}

#[test]
fn hipcc_amd_caches_and_banks() {
    check("rrze.latency", "rx-6900-xt", r"=(63.2|256.9)$", 2);
    check("shm.conflicts", "mi50", "float;pattern=(broadcast|conflict_16_way)", 2);
}

#[test]
fn tensor_cores_give_the_bits_that_an_h200_gave() {
    let mut figures = figure::read(&published().with_file_name("cards/h200.csv")).unwrap();
    figures.retain(|figure| figure.benchmark == "rounding/tensor_cores");
    assert_eq!(figures.len(), 19);
    for figure in figures {
        let mut run = softwarp();
        run.arg("run");
        let Answers { figure, simulated } = Answers::of(run, figure).unwrap();
        assert_eq!((simulated.split(' ').count(), &simulated), (256, &figure.answer), "{}", figure.parameters);
    }
}

/// A simulated card stands in for the real one.
#[test]
fn the_file_from_a_card_compares_with_the_model() {
    let (folder, script) = (scratch(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/card"));
    let file = folder.path().join("my card.csv");
    let measure = || {
        let mut command = softwarp();
        command
            .args(["profile", "--set", "sm.count=4", script])
            .arg(&file)
            .args(["nvl.loop", "rounding/approximations"]);
        command.finish()
    };
    measure().expect_status(0);
    assert!(measure().expect_status(2).stderr.contains("exists"));
    let (answers, figures): (Vec<_>, Vec<_>) = figure::read(&file).unwrap().into_iter().partition(Figure::is_answer);
    assert_eq!((answers.len(), &*figures[0].gpu), (10, "h100"));
    let under = |mode| {
        let mut command = softwarp();
        command.arg(mode);
        command
    };
    assert_eq!(simulate(under("profile"), &figures[0]).unwrap(), figures[0].value);
    let first = Answers::of(under("run"), answers[0].clone()).unwrap();
    assert_eq!((first.simulated.split(' ').count(), &first.simulated), (256, &first.figure.answer));
}
