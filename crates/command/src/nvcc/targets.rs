//! Rewrites the architectures that a build asks for, so that nvcc knows each and keeps its PTX.
//!
//! What cannot be understood passes unchanged, for nvcc to refuse in its own words.

use std::collections::BTreeSet;

/// As `-arch=native`, with the instructions that only this architecture has, such as `wgmma`.
pub const OWN_ARCHITECTURE: &str = "-arch=own";

/// The values of `-arch`, `-code` and `-gencode`, as given.
#[derive(Debug, Default, PartialEq)]
pub struct Targets {
    pub architecture: Option<String>,
    pub codes: Vec<String>,
    pub specifications: Vec<String>,
}

/// Architectures by number: 90 is `sm_90`.
pub struct Architectures<'a> {
    /// Those that this nvcc builds for, in rising order.
    pub known: &'a [u32],
    pub simulated: u32,
}

#[derive(Default)]
pub struct Rewritten {
    pub flags: Vec<String>,
    /// What was asked for, and is too old for this nvcc.
    pub dropped: BTreeSet<u32>,
}

impl Architectures<'_> {
    /// The newest that the simulated GPU can run, or else the oldest.
    pub fn native(&self) -> u32 {
        self.known.iter().copied().rfind(|&known| known <= self.simulated).unwrap_or(self.known[0])
    }
}

impl Targets {
    pub fn rewrite(&self, architectures: &Architectures, embed_ptx: bool) -> Rewritten {
        let mut rewriter = Rewriter { oldest: architectures.known[0], embed_ptx, result: Rewritten::default() };
        let (native, own) = (format!("sm_{}", architectures.native()), architectures.simulated);
        match (self.architecture.as_deref(), self.codes.is_empty()) {
            (None, true) => {}
            (Some("native"), true) => rewriter.shorthand(&native),
            // From 9.0 on, each architecture has instructions that run on no other.
            (Some("own"), true) if own >= 90 && own == architectures.native() => {
                rewriter.generate(&format!("compute_{own}a"), &[&format!("sm_{own}a")]);
            }
            (Some("own"), true) => rewriter.shorthand(&native),
            // These two keep PTX for the newest GPUs only. The oldest PTX serves every other.
            (Some("all" | "all-major"), true) => {
                rewriter.generate(&format!("compute_{}", architectures.known[0]), &[]);
                rewriter.shorthand(&native);
            }
            (Some(architecture), true) => rewriter.shorthand(architecture),
            (Some(architecture), false) if architecture.starts_with("compute_") => {
                rewriter.generate(architecture, &self.codes.iter().flat_map(|codes| items(codes)).collect::<Vec<_>>());
            }
            (architecture, false) => {
                rewriter.result.flags.extend(architecture.map(|architecture| format!("-arch={architecture}")));
                rewriter.result.flags.extend(self.codes.iter().map(|codes| format!("-code={codes}")));
            }
        }
        for specification in &self.specifications {
            match split_specification(specification) {
                Some((architecture, codes)) => rewriter.generate(architecture, &codes),
                None => rewriter.push(format!("-gencode={specification}")),
            }
        }
        rewriter.result
    }
}

struct Rewriter {
    oldest: u32,
    embed_ptx: bool,
    result: Rewritten,
}

impl Rewriter {
    /// `-arch` with no `-code` keeps PTX by itself.
    fn shorthand(&mut self, architecture: &str) {
        let architecture = self.buildable(architecture);
        self.push(format!("-arch={architecture}"));
    }

    fn generate(&mut self, architecture: &str, codes: &[&str]) {
        let architecture = self.buildable(architecture);
        let ptx = (self.embed_ptx || codes.is_empty()).then(|| architecture.clone());
        for code in codes.iter().map(|code| self.buildable(code)).chain(ptx).collect::<Vec<_>>() {
            self.push(format!("-gencode=arch={architecture},code={code}"));
        }
    }

    fn buildable(&mut self, name: &str) -> String {
        let Some((kind, version)) = name.split_once('_') else { return name.to_owned() };
        let kind = if kind == "lto" && self.embed_ptx { "sm" } else { kind };
        match version.parse() {
            Ok(number) if (10..self.oldest).contains(&number) => {
                self.result.dropped.insert(number);
                format!("{kind}_{}", self.oldest)
            }
            _ => format!("{kind}_{version}"),
        }
    }

    fn push(&mut self, flag: String) {
        if !self.result.flags.contains(&flag) {
            self.result.flags.push(flag);
        }
    }
}

/// The items of a list, which may be in brackets or in quotes.
fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '[', ']', '"', '\'', '\\', ' ']).filter(|item| !item.is_empty())
}

/// Splits `arch=A,code=B`, in either order, where B may be a list.
fn split_specification(specification: &str) -> Option<(&str, Vec<&str>)> {
    let (architectures, codes): (Vec<_>, Vec<_>) = items(specification).partition(|item| item.starts_with("arch="));
    let [architecture] = architectures[..] else { return None };
    let codes = codes.iter().map(|code| code.trim_start_matches("code=")).filter(|code| !code.is_empty());
    specification.contains("code=").then(|| (&architecture["arch=".len()..], codes.collect()))
}

#[cfg(test)]
mod tests {
    use super::super::options::tests::parse;
    use super::*;

    fn rewrite_for(simulated: u32, line: &str) -> Rewritten {
        let options = parse(line);
        options.targets.rewrite(&Architectures { known: &[75, 80, 86, 90, 100], simulated }, options.embeds_code())
    }

    /// The flags, with `-gencode=arch=A,code=B` shortened to `A>B`.
    fn flags(line: &str) -> String {
        rewrite_for(90, line).flags.join(" ").replace("-gencode=arch=", "").replace(",code=", ">")
    }

    #[test]
    fn ptx_is_added_to_every_form() {
        let both = "compute_80>sm_80 compute_80>sm_86 compute_80>compute_80";
        for codes in ["[sm_80,sm_86]", r#"\"sm_80,sm_86\""#, "[sm_80,sm_86,compute_80]", "[lto_80,sm_86]"] {
            assert_eq!(flags(&format!("-gencode arch=compute_80,code={codes}")), both);
        }
        assert_eq!(flags("-arch=compute_80 -code=sm_80,sm_86"), both);
        assert_eq!(flags("-code sm_80 -code sm_86 -arch compute_80"), both);
        assert_eq!(flags("-gencode code=sm_90a,arch=compute_90a"), "compute_90a>sm_90a compute_90a>compute_90a");
        assert_eq!(flags("-arch=all-major"), "compute_75>compute_75 -arch=sm_90");
    }

    #[test]
    fn what_has_ptx_or_no_room_for_it_stays() {
        assert_eq!(flags("a.cu"), "");
        assert_eq!(flags("-arch=sm_90a"), "-arch=sm_90a");
        assert_eq!(flags("-cubin -gencode arch=compute_80,code=sm_80"), "compute_80>sm_80");
    }

    #[test]
    fn native_is_the_nearest_that_nvcc_knows() {
        for (simulated, flag) in [(90, "-arch=sm_90"), (89, "-arch=sm_86"), (70, "-arch=sm_75"), (120, "-arch=sm_100")]
        {
            assert_eq!(rewrite_for(simulated, "-arch native").flags, [flag]);
        }
    }

    #[test]
    fn a_source_file_gets_the_instructions_of_its_gpu_alone() {
        for (simulated, target) in [(90, "compute_90a"), (100, "compute_100a"), (86, "sm_86"), (103, "sm_100")] {
            let flags = rewrite_for(simulated, OWN_ARCHITECTURE).flags.join(" ");
            assert!(flags.contains(target) && flags.contains("0a") == target.ends_with('a'), "{flags}");
        }
    }

    #[test]
    fn dropped_architectures_become_the_oldest() {
        let line = "-gencode arch=compute_35,code=sm_35 -gencode arch=compute_70,code=[sm_70,compute_70]";
        assert_eq!(flags(line), "compute_75>sm_75 compute_75>compute_75");
        assert_eq!(rewrite_for(90, line).dropped, BTreeSet::from([35, 70]));
        assert_eq!(flags("-arch=sm_35"), "-arch=sm_75");
    }

    #[test]
    fn nonsense_is_left_for_nvcc() {
        for line in ["-arch=sm_999", "-arch=fast", "-gencode=arch", "-arch=native -code=sm_90"] {
            assert_eq!(rewrite_for(90, line).flags.join(" "), line);
        }
    }
}
