//! Matching a regex against each record, while skipping those that lack its literal text.

use common::{Result, Usage};
use linefold::{Chunk, Record};
use regex::bytes::{Regex, RegexBuilder};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{MatchKind, Span};
use regex_syntax::hir::literal::{ExtractKind, Extractor, Seq};
use regex_syntax::hir::{Hir, HirKind};

pub struct Pattern {
    regex: Regex,
    /// Finds text that every match has.
    required: Option<Prefilter>,
    /// Whether to contain that text is to match.
    is_literal: bool,
}

impl Pattern {
    pub fn new(pattern: &str, ignore_case: bool) -> Result<Self> {
        // The parser's own message is several lines, with the reason on the last.
        let invalid = |error: &dyn std::error::Error| {
            let message = error.to_string();
            Usage(format!(
                "invalid regex: {}",
                message.rsplit("error: ").next().unwrap_or_default()
            ))
        };
        let regex = RegexBuilder::new(pattern)
            .case_insensitive(ignore_case)
            .build()
            .map_err(|error| invalid(&error))?;
        let mut parser =
            regex_syntax::ParserBuilder::new().utf8(false).case_insensitive(ignore_case).build();
        let hir = parser.parse(pattern).map_err(|error| invalid(&error))?;
        let literals = required_literals(&hir);
        let required = literals
            .literals()
            .and_then(|literals| Prefilter::new(MatchKind::LeftmostFirst, literals));
        let is_literal = hir.properties().is_alternation_literal() && literals.is_exact();
        Ok(Self { regex, required: required.filter(Prefilter::is_fast), is_literal })
    }

    /// Calls `visit` with the chunk's first `most` matching records.
    pub fn for_each_match(
        &self,
        chunk: &Chunk<'_>,
        most: usize,
        visit: impl FnMut(Record<'_>) -> Result,
    ) -> Result {
        if self.regex.as_str().is_empty() {
            return chunk.records().take(most).try_for_each(visit);
        }
        // A clone has its own scratch space, where threads would contend for a shared one.
        let regex = std::cell::LazyCell::new(|| self.regex.clone());
        let Some(required) = &self.required else {
            return chunk
                .records()
                .filter(|record| regex.is_match(record))
                .take(most)
                .try_for_each(visit);
        };
        let found = std::cell::Cell::new(&chunk[..0]);
        let search = |rest: &[u8]| {
            let span = required.find(rest, Span::from(0..rest.len()))?;
            found.set(&chunk[chunk.len() - rest.len()..][span]);
            Some(span.start)
        };
        let contains_it = |record: &Record<'_>| {
            let (found, record) = (found.get().as_ptr_range(), record.as_ptr_range());
            record.start <= found.start && found.end <= record.end
        };
        let matches = |record: &Record<'_>| {
            (self.is_literal && contains_it(record)) || regex.is_match(record)
        };
        chunk.find_records(search).filter(matches).take(most).try_for_each(visit)
    }
}

/// A few strings, one of which is in every match; or the infinite set.
fn required_literals(hir: &Hir) -> Seq {
    let mut candidates = vec![
        Extractor::new().extract(hir),
        Extractor::new().kind(ExtractKind::Suffix).extract(hir),
    ];
    if let HirKind::Concat(parts) = hir.kind() {
        candidates.extend(parts.iter().map(|part| {
            let mut literals = Extractor::new().extract(part);
            literals.make_inexact();
            literals
        }));
    }
    // Long strings are rare in the text, and few are quick to look for.
    let merit = |literals: &Seq| {
        (literals.min_literal_len().map(|len| len.min(4)), std::cmp::Reverse(literals.len()))
    };
    let usable = candidates.into_iter().filter(|literals| literals.min_literal_len() > Some(0));
    usable.rev().max_by_key(merit).unwrap_or_else(Seq::infinite)
}
