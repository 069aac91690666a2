//! Unified diffs. Scripts compare them with Salt's, so lines are paired as Python's `difflib` pairs them: the
//! longest common run first, then the same on each side of it. That is not always the shortest diff.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

const CONTEXT: usize = 3;

/// Lines with their endings. One that is not UTF-8 is read as Latin-1.
pub(crate) fn lines(text: &[u8]) -> Vec<Cow<'_, str>> {
    text.split_inclusive(|byte| *byte == b'\n').map(decode).collect()
}

pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), Cow::Borrowed)
}

/// The diff of two texts, with no file names. Empty if they are the same.
pub fn unified(old: &[u8], new: &[u8]) -> String {
    pieces(&lines(old), &lines(new), ("", "")).concat()
}

/// The headers and lines of a diff. A line ends as it did in its text.
pub(crate) fn pieces<T: AsRef<str>>(old: &[T], new: &[T], names: (&str, &str)) -> Vec<String> {
    pieces_with_context(old, new, names, CONTEXT)
}

/// The same, with so many unchanged lines around each change.
pub fn pieces_with_context<T: AsRef<str>>(old: &[T], new: &[T], names: (&str, &str), context: usize) -> Vec<String> {
    let (old, new): (Vec<&str>, Vec<&str>) = (old.iter().map(T::as_ref).collect(), new.iter().map(T::as_ref).collect());
    let edits = edits(&old, &new);
    let mut out = Vec::new();
    for hunk in edits.chunk_by(|edit, next| next.old.start - edit.old.end <= 2 * context) {
        if out.is_empty() {
            out.extend([format!("--- {}\n", names.0), format!("+++ {}\n", names.1)]);
        }
        let first = &hunk[0];
        let last = &hunk[hunk.len() - 1];
        let before = first.old.start.min(context);
        let after = (old.len() - last.old.end).min(context);
        let was = first.old.start - before..last.old.end + after;
        let is = first.new.start - before..last.new.end + after;
        out.push(format!("@@ -{} +{} @@\n", extent(&was), extent(&is)));
        let mut show = |sign: char, lines: &[&str]| out.extend(lines.iter().map(|line| format!("{sign}{line}")));
        let mut shown = was.start;
        for edit in hunk {
            show(' ', &old[shown..edit.old.start]);
            show('-', &old[edit.old.clone()]);
            show('+', &new[edit.new.clone()]);
            shown = edit.old.end;
        }
        show(' ', &old[shown..was.end]);
    }
    out
}

fn extent(lines: &Range<usize>) -> String {
    let mut text = (lines.start + usize::from(!lines.is_empty())).to_string();
    if lines.len() != 1 {
        let _ = write!(text, ",{}", lines.len());
    }
    text
}

/// Old lines, and the new ones that stand in their place.
#[derive(Clone)]
pub(crate) struct Stretch {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The stretches that have no run in common, in order.
pub(crate) fn edits(old: &[&str], new: &[&str]) -> Vec<Stretch> {
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, line) in new.iter().enumerate() {
        places.entry(line).or_default().push(index);
    }
    // In a long text, a line that is everywhere cannot start a run, though it can lengthen one.
    if new.len() >= 200 {
        places.retain(|_, places| places.len() <= new.len() / 100 + 1);
    }
    let places: Vec<&[usize]> = old.iter().map(|line| places.get(line).map_or(&[][..], Vec::as_slice)).collect();

    let mut edits = Vec::new();
    let mut pending = vec![(Stretch { old: 0..old.len(), new: 0..new.len() }, usize::MAX)];
    while let Some((within, most)) = pending.pop() {
        let mut run = longest_run(&places, &within, most);
        let most = run.old.len();
        while run.old.start > within.old.start
            && run.new.start > within.new.start
            && old[run.old.start - 1] == new[run.new.start - 1]
        {
            (run.old.start, run.new.start) = (run.old.start - 1, run.new.start - 1);
        }
        while run.old.end < within.old.end && run.new.end < within.new.end && old[run.old.end] == new[run.new.end] {
            (run.old.end, run.new.end) = (run.old.end + 1, run.new.end + 1);
        }
        if !run.old.is_empty() {
            pending.push((Stretch { old: run.old.end..within.old.end, new: run.new.end..within.new.end }, most));
            pending
                .push((Stretch { old: within.old.start..run.old.start, new: within.new.start..run.new.start }, most));
        } else if !within.old.is_empty() || !within.new.is_empty() {
            edits.push(within);
        }
    }
    edits
}

/// The earliest of the longest common runs. `places` gives where each old line is among the new ones.
/// None is longer than `most`, the longest of the stretch around this one. Stopping there keeps many short runs from
/// costing a search each.
fn longest_run(places: &[&[usize]], within: &Stretch, most: usize) -> Stretch {
    let mut best = Stretch { old: within.old.start..within.old.start, new: within.new.start..within.new.start };
    // The runs that reach the line before: where each ends among the new lines, and its length.
    let mut previous = Vec::<(usize, usize)>::new();
    let mut current = Vec::new();
    for line in within.old.clone() {
        if best.old.len() == most {
            break;
        }
        for &place in places[line].iter().filter(|place| within.new.contains(place)) {
            let continued = previous.binary_search_by_key(&place, |(end, _)| *end).map_or(0, |run| previous[run].1);
            let length = continued + 1;
            current.push((place + 1, length));
            if length > best.old.len() {
                best = Stretch { old: line + 1 - length..line + 1, new: place + 1 - length..place + 1 };
            }
        }
        std::mem::swap(&mut previous, &mut current);
        current.clear();
    }
    best
}

#[cfg(test)]
mod tests {
    use natron_data::{LineMap, Value, json};
    use natron_host::{Command, Host};

    #[test]
    #[ignore = "needs stock Salt"]
    fn diffs_equal_those_of_difflib() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut pair = |round: usize| {
            let (length, kinds) =
                if round.is_multiple_of(10) { (300, 120) } else { (random.usize(..30), random.usize(1..12)) };
            let old: Vec<String> = (0..length).map(|_| format!("{}\n", random.usize(..kinds))).collect();
            let mut new = old.clone();
            new.retain(|_| random.u8(..10) != 0);
            (0..random.usize(..4))
                .for_each(|_| new.insert(random.usize(..=new.len()), format!("{}\n", random.usize(..kinds))));
            vec![old.concat(), new.concat()]
        };
        let pairs: Vec<Vec<String>> = (0..1000).map(&mut pair).collect();
        let script = "import difflib, json, sys\n\
            diff = lambda a, b: ''.join(difflib.unified_diff(a.splitlines(True), b.splitlines(True)))\n\
            json.dump([diff(a, b) for a, b in json.load(sys.stdin)], sys.stdout)";
        let python = Command::new(format!("{}/python3", std::env::var("NATRON_SALT").unwrap())).args(["-c", script]);
        let input = json::dump(&pairs.clone().into(), &Default::default()).unwrap();
        let output = Host::new().probe(&python.stdin(input)).unwrap().check().unwrap();
        let theirs = json::load(&output.stdout_text(), &LineMap::NONE).unwrap().to_vec().unwrap();
        assert_eq!(theirs.len(), pairs.len());
        for (pair, theirs) in pairs.iter().zip(theirs) {
            assert_eq!(Value::from(super::unified(pair[0].as_bytes(), pair[1].as_bytes())), theirs);
        }
    }
}
