//! What the tools' command lines have in common.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};

use crate::error::{Error, Result, USAGE};

/// Refuses by name what the tool's own parser does not list.
pub fn parse<T: clap::Parser>(tool: &str, arguments: &[OsString]) -> Result<T> {
    T::try_parse_from([tool.into()].into_iter().chain(arguments.iter().cloned())).map_err(|error| {
        let part = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
        let refused = match error.kind() {
            _ if !error.use_stderr() => error.exit(),
            ErrorKind::UnknownArgument => part(ContextKind::InvalidArg),
            ErrorKind::InvalidSubcommand => part(ContextKind::InvalidSubcommand),
            ErrorKind::InvalidValue if !part(ContextKind::InvalidValue).is_empty() => {
                let option = part(ContextKind::InvalidArg);
                format!("{} {}", option.split(' ').next().unwrap_or_default(), part(ContextKind::InvalidValue))
            }
            _ => return Error::new(USAGE, error.render().to_string().trim_end()),
        };
        unsupported(tool, &refused)
    })
}

pub fn unsupported(tool: &str, what: &str) -> Error {
    Error::new(
        USAGE,
        format!("unsupported: softwarp's {tool} does not have `{what}`; `{tool} --help` lists what it has"),
    )
}

/// Checks a pattern that goes to the program's processes.
pub fn pattern(text: String) -> std::result::Result<String, regex_lite::Error> {
    regex_lite::Regex::new(&text).map(|_| text)
}

/// Expands `%p`, `%h`, `%q{VARIABLE}` and `%%` in a file's name, and `%i` or `%n` to the first number that is free.
pub fn file_name(template: &str, extension: &str) -> Result<PathBuf> {
    const NUMBER: &str = "\0";
    let (mut name, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('%') {
        let variable = after.strip_prefix("q{").and_then(|after| after.split_once('}'));
        let (text, after) = match (variable, after.split_at_checked(1)) {
            (Some((variable, after)), _) => (std::env::var(variable).unwrap_or_default(), after),
            (_, Some(("p", after))) => (std::process::id().to_string(), after),
            (_, Some(("h", after))) => (rustix::system::uname().nodename().to_string_lossy().into_owned(), after),
            (_, Some(("i" | "n", after))) => (NUMBER.to_owned(), after),
            (_, Some(("%", after))) => ("%".to_owned(), after),
            _ => {
                return Err(Error::new(USAGE, format!("{template}: % has to be %p, %h, %i, %n, %q{{VARIABLE}} or %%")));
            }
        };
        (name, rest) = (name + before + &text, after);
    }
    name += rest;
    name += if name.ends_with(extension) { "" } else { extension };
    let mut numbered = (1..).map(|number: u64| PathBuf::from(name.replace(NUMBER, &number.to_string())));
    Ok(numbered.find(|path| !name.contains(NUMBER) || !path.exists()).expect("some number is free"))
}

/// Where a tool's own text goes.
pub fn log_file(template: Option<&str>) -> Result<PathBuf> {
    match template {
        None | Some("stdout") => Ok("-".into()),
        Some("stderr") => Ok("/dev/stderr".into()),
        Some(template) => file_name(template, ""),
    }
}

#[test]
fn a_file_name_has_its_macros_expanded() {
    let expanded = |template| file_name(template, ".rep").map(|path| path.display().to_string());
    assert_eq!(expanded("a%%%q{CARGO_PKG_NAME}-%i").unwrap(), "a%softwarp-command-1.rep");
    assert_eq!(expanded("%p.rep").unwrap(), format!("{}.rep", std::process::id()));
    assert!(["50%", "%é", "%q{A"].into_iter().all(|template| expanded(template).is_err()));
}
