//! Joins the PTX of separately compiled files into one module's text.
//!
//! The image that `nvlink` makes has no PTX, but it lists the files that went into it, which have.

use std::ops::Range;

use logos::Logos;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Target;
use crate::error::{Error, Result};
use crate::syntax::{Item, Name, Parser, Token};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Linkage {
    /// No other file can name it.
    Internal,
    Declared,
    Weak,
    Strong,
}

struct Symbol<'a> {
    name: &'a str,
    linkage: Linkage,
    /// The text that a second weak definition loses, and what it gets instead.
    surplus: (Range<usize>, &'static str),
}

struct File<'a> {
    text: &'a str,
    target: Target,
    header_end: usize,
    /// Each with where its `.extern` is.
    external_functions: Vec<(&'a str, Range<usize>)>,
    symbols: Vec<Symbol<'a>>,
    /// One more than its highest `.file` number.
    source_files: u64,
}

/// Weak symbols keep one definition, and internal ones are renamed where they clash. What is left
/// undefined, or is defined twice, is for [`crate::Module`] to report.
pub fn link(texts: &[String]) -> std::result::Result<String, Error> {
    let read = |text| File::read(text).map_err(|problem| problem.locate(text));
    let files =
        texts.iter().map(|text| read(text.trim_end_matches('\0'))).collect::<std::result::Result<Vec<_>, _>>()?;
    let symbols = || files.iter().flat_map(|file| &file.symbols);
    let named = |wanted: fn(Linkage) -> bool| -> FxHashSet<&str> {
        symbols().filter(|symbol| wanted(symbol.linkage)).map(|symbol| symbol.name).collect()
    };
    let (mut defined, mut taken) =
        (named(|linkage| linkage == Linkage::Strong), named(|linkage| linkage != Linkage::Internal));

    let (strong, weak) = (defined.clone(), named(|linkage| linkage == Linkage::Weak));

    let newest = files.iter().max_by_key(|file| file.target);
    let mut linked = newest.map_or("", |file| &file.text[..file.header_end]).to_owned();
    let mut first_source_file = 0;
    for (number, file) in files.iter().enumerate() {
        let with = |linkage| file.symbols.iter().filter(move |symbol| symbol.linkage == linkage);
        let own: FxHashSet<&str> = with(Linkage::Internal).map(|symbol| symbol.name).collect();
        let renamed = own
            .into_iter()
            .filter(|name| !taken.insert(name))
            .map(|name| (name, format!("{name}$in{number}")))
            .collect();
        let dropped = with(Linkage::Weak).filter(|symbol| !defined.insert(symbol.name)).map(|symbol| &symbol.surplus);
        // `ptxas` wants a declaration to have the linkage of its definition.
        let relinked = file.external_functions.iter().filter_map(|(name, range)| {
            let directive = if strong.contains(name) { ".visible" } else { weak.contains(name).then_some(".weak")? };
            Some((range.clone(), directive))
        });
        let mut changes: Vec<_> = dropped.cloned().chain(relinked).collect();
        changes.sort_by_key(|(range, _)| range.start);
        file.append(&mut linked, &renamed, changes.iter(), first_source_file);
        first_source_file += file.source_files;
    }
    Ok(linked)
}

impl<'a> File<'a> {
    fn read(text: &'a str) -> Result<Self> {
        let mut parser = Parser::new(text, 0);
        let target = parser.header()?.target;
        // `ptxas` takes the size of addresses only once.
        let rest = &text[parser.at()..];
        let rest =
            rest.strip_prefix(".address_size").and_then(|rest| rest.trim_start().strip_prefix("64")).unwrap_or(rest);
        let mut file = Self {
            text,
            target,
            header_end: text.len() - rest.len(),
            symbols: Vec::new(),
            external_functions: Vec::new(),
            source_files: 0,
        };
        let mut start = parser.at();
        while let Some(item) = parser.item()? {
            match item {
                Item::Variables(declarations) => {
                    let (linkage, at) = linkage(text, start, declarations[0].name);
                    let symbol = |name: Name<'a>| Symbol { name: name.text, linkage, surplus: (at..parser.at(), "") };
                    file.symbols.extend(declarations.iter().map(|declaration| symbol(declaration.name)));
                }
                Item::Function(head) => {
                    let ((mut linkage, at), body) = (linkage(text, start, head.name), parser.at());
                    if linkage == Linkage::Declared {
                        file.external_functions.push((head.name.text, at..at + ".extern".len()));
                    }
                    if head.has_body {
                        parser.body(&mut |_| Ok(()))?;
                    } else if linkage != Linkage::Internal {
                        linkage = Linkage::Declared;
                    }
                    file.symbols.push(Symbol { name: head.name.text, linkage, surplus: (body..parser.at(), ";\n") });
                }
                Item::File { index, .. } => file.source_files = file.source_files.max(u64::from(index) + 1),
                Item::Alias { .. } | Item::Section(..) => {}
            }
            start = parser.at();
        }
        Ok(file)
    }

    fn append<'b>(
        &self,
        linked: &mut String,
        renamed: &FxHashMap<&str, String>,
        dropped: impl Iterator<Item = &'b (Range<usize>, &'static str)>,
        first_source_file: u64,
    ) {
        let (mut dropped, mut lexer) = (dropped.peekable(), Token::lexer(self.text));
        let (mut copied, mut previous) = (self.header_end, "");
        while let Some(token) = lexer.next() {
            let (word, span) = (lexer.slice(), lexer.span());
            let numbers_a_file = matches!(std::mem::replace(&mut previous, word), ".file" | ".loc" | "inlined_at");
            let (span, replacement) =
                match (dropped.next_if(|(range, _)| range.start <= span.start), word.parse::<u32>()) {
                    _ if span.start < copied => continue,
                    (Some((range, rest)), _) => (range.clone(), rest.to_string()),
                    (None, Ok(number)) if numbers_a_file => (span, (first_source_file + u64::from(number)).to_string()),
                    // An opcode may be spelt like a symbol, and has modifiers.
                    _ if token != Ok(Token::Name) || lexer.remainder().starts_with('.') => continue,
                    _ => match renamed.get(word) {
                        Some(name) => (span, name.clone()),
                        None => continue,
                    },
                };
            linked.push_str(&self.text[copied..span.start]);
            linked.push_str(&replacement);
            copied = span.end;
        }
        linked.push_str(&self.text[copied..]);
        linked.push('\n');
    }
}

/// From the directives between the last item and a name, with where the deciding one is.
fn linkage(text: &str, start: usize, name: Name) -> (Linkage, usize) {
    let before = &text[start..name.at];
    let found = Token::lexer(before).spanned().find_map(|(_, span)| match &before[span.clone()] {
        ".extern" => Some((Linkage::Declared, start + span.start)),
        ".weak" | ".common" => Some((Linkage::Weak, start + span.start)),
        ".visible" => Some((Linkage::Strong, start + span.start)),
        _ => None,
    });
    found.unwrap_or((Linkage::Internal, start))
}
