//! The ways to spell a kernel's symbol.

use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, Symbol};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum NameForm {
    /// As in softwarp's reports: `blas::scale<float>`.
    #[default]
    Reported,
    /// `scale`.
    Function,
    /// As NVIDIA's tools print it: `void blas::scale<float>(const float *, int)`.
    Signature,
    Mangled,
}

impl NameForm {
    pub fn of(self, symbol: &str) -> String {
        match self {
            Self::Reported => demangled(symbol, DemangleOptions::new().no_params().no_return_type()),
            Self::Function => function_name(&Self::Reported.of(symbol)).to_owned(),
            Self::Signature => in_nvidias_style(&demangled(symbol, DemangleOptions::new())),
            Self::Mangled => symbol.to_owned(),
        }
    }
}

fn demangled(symbol: &str, options: DemangleOptions) -> String {
    let mangled = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    let name = mangled.and_then(|symbol| symbol.demangle_with_options(&options).ok());
    // Numba ends a name with tags that encode its compiler's options.
    name.as_deref().and_then(|name| name.split("[abi:v").next()).unwrap_or(symbol).to_owned()
}

fn function_name(qualified: &str) -> &str {
    let mut depth = 0;
    let arguments = qualified.rfind(|character| {
        depth += i32::from(character == '>') - i32::from(character == '<');
        depth == 0
    });
    let name = arguments.filter(|_| qualified.ends_with('>')).map_or(qualified, |start| &qualified[..start]);
    name.rsplit("::").next().unwrap_or(name)
}

fn in_nvidias_style(signature: &str) -> String {
    static CONSTANT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([(<]|, )([\w: ]+) const\b").expect("the pattern is valid"));
    CONSTANT.replace_all(signature, "${1}const $2").replace('*', " *").replace("* *", "**")
}

#[test]
fn a_symbol_has_four_spellings() {
    let forms = [NameForm::Reported, NameForm::Function, NameForm::Signature, NameForm::Mangled];
    let symbol = "_ZN4blas5scaleIN3big4PairIfEEEEvPKfPPj";
    let signature = "void blas::scale<big::Pair<float> >(const float *, unsigned int **)";
    assert_eq!(forms.map(|form| form.of(symbol)), ["blas::scale<big::Pair<float> >", "scale", signature, symbol]);
    assert_eq!(forms.map(|form| form.of("plain")), ["plain"; 4]);
}
