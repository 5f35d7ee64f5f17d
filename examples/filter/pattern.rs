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
    /// A fast search for literal text that every match must contain, if the pattern has such text.
    required: Option<Prefilter>,
    /// Whether the pattern is nothing but that text, so that a record which contains it needs no regex.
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

    /// Calls `visit` with the chunk's first `limit` matching records.
    pub fn for_each_match(
        &self,
        chunk: &Chunk<'_>,
        limit: usize,
        visit: impl FnMut(Record<'_>) -> Result,
    ) -> Result {
        if self.regex.as_str().is_empty() {
            return chunk.records().take(limit).try_for_each(visit);
        }
        // A clone has its own scratch space, so threads don't contend for it.
        let regex = std::cell::LazyCell::new(|| self.regex.clone());
        let Some(required) = &self.required else {
            return chunk
                .records()
                .filter(|record| regex.is_match(record))
                .take(limit)
                .try_for_each(visit);
        };
        let found = std::cell::Cell::new(&chunk[..0]);
        let search = |rest: &[u8]| {
            let span = required.find(rest, Span::from(0..rest.len()))?;
            found.set(&chunk[chunk.len() - rest.len()..][span]);
            Some(span.start)
        };
        // The text that was found may run over the end of its record, and then proves nothing.
        let contains_found = |record: &Record<'_>| {
            let (found, record) = (found.get().as_ptr_range(), record.as_ptr_range());
            record.start <= found.start && found.end <= record.end
        };
        let matches = |record: &Record<'_>| {
            (self.is_literal && contains_found(record)) || regex.is_match(record)
        };
        chunk.find_records(search).filter(matches).take(limit).try_for_each(visit)
    }
}

/// A few strings of which every match contains one, or the infinite set if none are known.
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
    // Prefer longer strings, which give fewer false candidates, and then fewer strings, which are
    // quicker to search for.
    let merit = |literals: &Seq| {
        (literals.min_literal_len().map(|len| len.min(4)), std::cmp::Reverse(literals.len()))
    };
    let usable = candidates.into_iter().filter(|literals| literals.min_literal_len() > Some(0));
    usable.rev().max_by_key(merit).unwrap_or_else(Seq::infinite)
}
