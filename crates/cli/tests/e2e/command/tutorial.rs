//! The tutorial's commands print what it says they do.

use std::path::Path;
use std::{env, fs};

use crate::support::{Finish, SOFTWARP, isolated, repository, scratch};

#[test]
fn the_tutorial_is_true() {
    let (folder, text) = (scratch(), fs::read_to_string(repository().join("docs/tutorial.md")).unwrap());
    for entry in fs::read_dir(repository().join("examples/tutorial")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    let path = format!("{}:{}", Path::new(SOFTWARP).parent().unwrap().display(), env::var("PATH").unwrap());
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (mut printed, mut commands) = (String::new(), 0);
    for (language, block) in text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        if language == "sh" {
            let outcome =
                isolated("sh").args(["-ec", block]).env("PATH", &path).current_dir(&folder).finish().expect_status(0);
            (printed, commands) = (outcome.stdout + &outcome.stderr, commands + 1);
        } else if language == "text" {
            block.lines().for_each(|line| assert!(words(&printed).contains(&words(line)), "no `{line}` in\n{printed}"));
        }
    }
    assert!(commands >= 4);
}
