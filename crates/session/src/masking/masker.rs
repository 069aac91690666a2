//! Masks one line or value.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashSet;
use natron_data::secrets::{MASK, Origins};
use natron_data::{Dict, Span, Value, secrets};
use natron_engine::Chunk;

use super::audience::{Audience, Audiences};
use super::written::{self, Written};

/// Masks what one version of the trees gives one minion.
pub struct Masker {
    /// Every value in pillar, and those that look like secrets.
    values: HashSet<String>,
    secrets: HashSet<String>,
    /// The files of the state tree that were read.
    sources: Vec<Rc<Written>>,
    /// The words of the minion's grains, which include its id.
    grain_words: HashSet<String>,
}

impl Masker {
    pub fn new(pillar: &Dict, origins: Origins, grains: &Dict, sources: Vec<Rc<Written>>) -> Self {
        let grain_texts = secrets::all(grains);
        let grain_words = grain_texts.iter().flat_map(|text| written::words(text)).map(str::to_owned).collect();
        Self { values: secrets::all(pillar), secrets: secrets::likely_secrets(pillar, origins), sources, grain_words }
    }

    /// A line of a file, or other text whose source line is not known.
    pub fn line(&self, line: &str, audience: Audience) -> String {
        let body = line.trim();
        if self.sources.iter().any(|source| source.has_line(body)) {
            return line.to_owned();
        }
        let alignments = self.sources.iter().map(|source| source.literal_parts(body));
        let literal = alignments.max_by_key(|parts| written::length(parts)).unwrap_or_default();
        line.replacen(body, &self.mask(body, &literal, audience), 1)
    }

    /// A key or a plain value of a state, which is declared at `span`.
    pub fn value(&self, value: &Value, span: Span, audience: Audience) -> String {
        let text = value.to_str();
        let source = span.text().filter(|_| !span.source.is_secret() && !text.contains('\n'));
        match source {
            Some(source) if written::has_tag(&source) => {
                self.mask(&text, &written::literal_parts(&source, &text), audience)
            }
            // Text that the line does not hold is in a block below it.
            Some(source) if value.as_str().is_none() || source.contains(&*text) => text.to_string(),
            _ => text.split('\n').map(|line| self.line(line, audience)).collect::<Vec<_>>().join("\n"),
        }
    }

    /// `literal` are the parts of the text that its template spells out.
    fn mask(&self, text: &str, literal: &[Range<usize>], audience: Audience) -> String {
        let mut hidden = vec![false; text.len()];
        let mut excused = literal.to_vec();
        if audience == Audience::Restricted {
            for gap in written::gaps(literal, text.len()) {
                let filled = text[gap.clone()].trim();
                if self.is_accounted_for(filled) {
                    excused.push(gap);
                } else {
                    let start = gap.start + text[gap].find(filled).unwrap_or(0);
                    hidden[start..start + filled.len()].fill(true);
                }
            }
        }
        // A value may straddle the parts, as `a:b` does in `{{ user }}:{{ password }}`.
        let found: Vec<_> = match audience {
            Audience::Restricted => self.values.iter().flat_map(|value| written::find_whole(text, value)).collect(),
            Audience::Public => self.secrets.iter().flat_map(|secret| written::find(text, secret)).collect(),
        };
        for range in found {
            if !excused.iter().any(|part| part.start <= range.start && range.end <= part.end) {
                hidden[range].fill(true);
            }
        }
        let mut masked = String::new();
        for (index, character) in text.char_indices() {
            if !hidden[index] {
                masked.push(character);
            } else if index == 0 || !hidden[index - 1] {
                masked.push_str(MASK);
            }
        }
        masked
    }

    /// Whether what a template put in came from the tree or the grains.
    fn is_accounted_for(&self, text: &str) -> bool {
        let is_known =
            |word| self.grain_words.contains(word) || self.sources.iter().any(|source| source.has_word(word));
        if self.values.contains(text) || !written::words(text).all(is_known) {
            return false;
        }
        let holds_a_value = self.values.iter().any(|value| written::find_whole(text, value).next().is_some());
        !holds_a_value || self.sources.iter().any(|source| source.has_phrase(text))
    }
}

/// A state's `__id__` or `name`. With no masker, it is as it is.
pub fn shown(chunk: &Chunk, argument: &str, masker: Option<&Masker>) -> String {
    let value = chunk.low.get(argument).unwrap_or_default();
    match masker {
        Some(masker) => masker.value(&value, chunk.low.span(argument), Audiences::of_name(chunk)),
        None => value.to_string(),
    }
}

/// Whether a text has a word that masking it took away.
pub fn hides_word(text: &str, masked: &str, word: &str) -> bool {
    written::find_whole(text, word).count() > written::find_whole(masked, word).count()
}
