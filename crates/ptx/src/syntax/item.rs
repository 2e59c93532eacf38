//! What stands at the top level of a module.

use softwarp_ir::LaunchBounds;

use super::token::{Token, unquote};
use super::{FunctionHead, Header, Item, Parser, Prototype, StateSpace};
use crate::Target;
use crate::error::{Result, malformed, unsupported};

impl<'a> Parser<'a> {
    pub fn header(&mut self) -> Result<Header> {
        if !self.eat_word(".version") {
            return self.expected("`.version`, which starts a PTX module");
        }
        self.take(Token::Decimal, "a version such as 8.0")?;
        if !self.eat_word(".target") {
            return self.expected("`.target`");
        }
        let (at, mut target, mut debug) = (self.at(), None, false);
        loop {
            let word = self.name()?;
            match (word.text, Target::parse(word.text)) {
                (_, Some(Target { number: ..20, .. })) | ("map_f64_to_f32", _) => {
                    return unsupported(word.at, "targets before sm_20 are not supported");
                }
                (_, number @ Some(_)) => target = number,
                ("debug", _) => debug = true,
                ("texmode_unified" | "texmode_independent", _) => {}
                _ => return malformed(word.at, format!("unknown target `{}`", word.text)),
            }
            if !self.eat(b',') {
                break;
            }
        }
        let Some(target) = target else { return malformed(at, "`.target` names no architecture") };
        Ok(Header { target, debug })
    }

    /// The next item that matters, or `None` at the end of the text.
    pub fn item(&mut self) -> Result<Option<Item<'a>>> {
        loop {
            let at = self.at();
            if self.token == Token::End {
                return Ok(None);
            } else if self.eat_word(".address_size") {
                if self.count()? != 64 {
                    return unsupported(at, "only 64-bit addresses are supported");
                }
            } else if self.eat_word(".section") {
                let section = Item::Section(self.take(Token::Dotted, "a section's name")?, self.at());
                return self.skip_braces().map(|()| Some(section));
            } else if self.eat_word(".pragma") {
                self.pragma()?;
            } else if self.eat_word(".file") {
                return self.file().map(Some);
            } else if self.eat_word(".alias") {
                let alias = self.name()?;
                self.expect(b',')?;
                let target = self.name()?;
                self.expect(b';')?;
                return Ok(Some(Item::Alias { alias, target }));
            } else if !self.eat(b';') {
                let external = self.linkage();
                return match self.text() {
                    ".entry" | ".func" => Ok(Some(Item::Function(self.function_head()?))),
                    _ if self.sees_declaration() => Ok(Some(Item::Variables(self.declarations(external)?))),
                    _ => self.expected("a function, a variable or a directive"),
                };
            }
        }
    }

    pub(super) fn sees_declaration(&self) -> bool {
        StateSpace::named(self.text()).is_some() || matches!(self.text(), ".align" | ".attribute")
    }

    /// Says whether it forbids unrolling.
    pub(super) fn pragma(&mut self) -> Result<bool> {
        let strings = self.list(b';', |parser| parser.take(Token::String, "a string"))?;
        Ok(strings.iter().any(|string| string.text == "\"nounroll\""))
    }

    fn file(&mut self) -> Result<Item<'a>> {
        let index = self.count()?;
        let mut name = unquote(self.take(Token::String, "a file name")?.text);
        // LLVM can give the folder and the file apart.
        if self.token == Token::String {
            let file = unquote(self.advance().text);
            name = if file.starts_with('/') { file } else { format!("{name}/{file}") };
        }
        while self.eat(b',') {
            self.integer()?;
        }
        Ok(Item::File { index, name })
    }

    /// From `.entry` or `.func` up to the body.
    pub fn function_head(&mut self) -> Result<FunctionHead<'a>> {
        let keyword = self.advance();
        let is_kernel = keyword.text == ".entry";
        if self.eat_word(".attribute") {
            self.attributes()?;
        }
        let results = if is_kernel { Vec::new() } else { self.parameters()? };
        let name = self.name()?;
        let prototype = Prototype { results, params: self.parameters()? };
        let bounds = LaunchBounds::default();
        let mut head = FunctionHead { at: keyword.at, name, is_kernel, has_body: false, prototype, bounds };
        while self.token == Token::Dotted && self.function_directive(&mut head)? {}
        head.has_body = self.sees(b'{');
        if !head.has_body && !self.eat(b';') && self.token != Token::Dotted {
            return self.expected("`{` or `;`");
        }
        Ok(head)
    }

    fn function_directive(&mut self, head: &mut FunctionHead<'a>) -> Result<bool> {
        let bounds = &mut head.bounds;
        if self.eat_word(".maxntid") {
            bounds.max_threads = Some(self.dimensions()?.into_iter().fold(1, u32::saturating_mul));
        } else if self.eat_word(".reqntid") {
            bounds.required_block = Some(self.dimensions()?);
        } else if self.eat_word(".minnctapersm") || self.eat_word(".maxnctapersm") {
            bounds.min_blocks_per_sm = Some(self.count()?);
        } else if self.eat_word(".maxnreg") {
            bounds.max_registers = Some(self.count()?);
        } else if self.eat_word(".reqnctapercluster") {
            bounds.required_cluster = Some(self.dimensions()?);
        } else if self.eat_word(".explicitcluster") {
            bounds.needs_cluster = true;
        } else if self.eat_word(".maxclusterrank") {
            bounds.max_cluster_blocks = Some(self.count()?);
        } else if self.eat_word(".blocksareclusters") {
            bounds.grid_counts_clusters = true;
        } else if self.eat_word(".local_maxnreg") {
            self.count()?;
        } else if self.eat_word(".pragma") {
            self.pragma()?;
        } else {
            return self.calling_directive();
        }
        Ok(true)
    }

    /// Passes over a directive that tunes the calling convention, if there is one.
    pub(super) fn calling_directive(&mut self) -> Result<bool> {
        if self.eat_word(".abi_preserve") || self.eat_word(".abi_preserve_control") {
            return self.count().map(|_| true);
        }
        Ok(self.eat_word(".noreturn"))
    }

    fn dimensions(&mut self) -> Result<[u32; 3]> {
        let mut dimensions = [self.count()?, 1, 1];
        for dimension in &mut dimensions[1..] {
            if self.eat(b',') {
                *dimension = self.count()?;
            }
        }
        Ok(dimensions)
    }
}
