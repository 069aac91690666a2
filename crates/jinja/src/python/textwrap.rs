//! Python's `textwrap.wrap`, as the `wordwrap` filter uses it.

use super::is_space;

pub struct Wrapper {
    /// At least 1.
    pub width: usize,
    pub break_long_words: bool,
    pub break_on_hyphens: bool,
}

fn is_blank(chunk: &[char]) -> bool {
    chunk.iter().all(|c| is_space(*c))
}

impl Wrapper {
    pub fn wrap(&self, text: &str) -> Vec<String> {
        let chars: Vec<char> = text.chars().collect();
        let mut waiting = self.chunks(&chars);
        waiting.reverse();
        let mut lines = Vec::new();
        while !waiting.is_empty() {
            if !lines.is_empty() {
                waiting.pop_if(|chunk| is_blank(chunk));
            }
            let mut line = self.fill(&mut waiting);
            line.pop_if(|chunk| is_blank(chunk));
            if !line.is_empty() {
                lines.push(line.into_iter().flatten().collect());
            }
        }
        lines
    }

    /// Takes what fits on one line from the end of the waiting chunks.
    fn fill<'t>(&self, waiting: &mut Vec<&'t [char]>) -> Vec<&'t [char]> {
        let (mut line, mut room) = (Vec::new(), self.width);
        while let Some(chunk) = waiting.pop_if(|chunk| chunk.len() <= room) {
            room -= chunk.len();
            line.push(chunk);
        }
        match waiting.last_mut().filter(|chunk| chunk.len() > self.width) {
            Some(long) if self.break_long_words => {
                let hyphen = long[..room].iter().rposition(|c| *c == '-');
                let hyphen = hyphen.filter(|at| self.break_on_hyphens && long[..*at].iter().any(|c| *c != '-'));
                let head;
                (head, *long) = long.split_at(hyphen.map_or(room, |at| at + 1));
                line.push(head);
            }
            Some(_) if line.is_empty() => line.extend(waiting.pop()),
            _ => {}
        }
        line
    }

    /// Runs of spaces, and the pieces of words between which a line may break.
    fn chunks<'t>(&self, text: &'t [char]) -> Vec<&'t [char]> {
        let is_gap = |at: usize| matches!(text[at], ' ' | '\t'..='\r');
        let breaks = (1..text.len())
            .filter(|&at| is_gap(at) != is_gap(at - 1) || (self.break_on_hyphens && breaks_at_dash(text, at)));
        let mut start = 0;
        let ends = breaks.chain(Some(text.len()).filter(|length| *length > 0));
        ends.map(|end| &text[std::mem::replace(&mut start, end)..end]).collect()
    }
}

/// Whether the position follows the hyphen of a compound word, or is on either side of a `--` between words.
fn breaks_at_dash(text: &[char], at: usize) -> bool {
    let is = |offset: isize, test: fn(char) -> bool| {
        at.checked_add_signed(offset).and_then(|at| text.get(at)).is_some_and(|c| test(*c))
    };
    let letter = |offset| is(offset, |c| c.is_alphabetic() || c == '_');
    let dash = |offset| is(offset, |c| c == '-');
    if dash(-1) && !dash(0) && letter(-2) {
        return (letter(-3) || (dash(-3) && letter(-4))) && letter(0) && (letter(1) || (dash(1) && letter(2)));
    }
    if dash(-1) == dash(0) {
        return false;
    }
    let before = text[..at].iter().rev().take_while(|c| **c == '-').count() as isize;
    let after = text[at..].iter().take_while(|c| **c == '-').count() as isize;
    before + after >= 2
        && is(-before - 1, |c| c.is_alphanumeric() || "_!\"'&.,?".contains(c))
        && is(after, |c| c.is_alphanumeric() || c == '_')
}
