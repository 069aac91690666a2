//! States that want different things of one file, so that every run changes it twice.

use indexmap::IndexMap;
use natron_api::Subject;
use natron_data::{Code, Diagnostic, Value, posix, warning};
use natron_engine::{Chunk, Dependency, Program};

use natron_session::declared;

/// With any of these, a state may stand aside for the other.
const CONDITIONS: [&str; 9] =
    ["onlyif", "unless", "creates", "onchanges", "onchanges_any", "onfail", "onfail_any", "onfail_all", "prereq"];
const CONTENT: [&str; 6] = ["source", "contents", "contents_pillar", "contents_grains", "dataset", "dataset_pillar"];

/// What a state is sure to make of its path: a file, a directory, a link or an absence.
fn wanted(chunk: &Chunk) -> Option<Subject> {
    let subject = match declared::subject(chunk) {
        Subject::Tree => Subject::Directory,
        whole @ (Subject::File | Subject::Directory | Subject::Link | Subject::Absence) => whole,
        Subject::Other | Subject::Setting | Subject::Package | Subject::Path => return None,
    };
    let is_conditional = CONDITIONS.iter().any(|condition| chunk.low.flag(condition));
    let creates = chunk.low.get("create").is_none_or(|value| value.is_truthy());
    (creates && !is_conditional).then_some(subject)
}

pub(super) fn find(program: &Program) -> Vec<Diagnostic> {
    let chunks = program.declared();
    let mut by_path = IndexMap::<_, Vec<_>, foldhash::fast::RandomState>::default();
    for (index, subject) in chunks.iter().enumerate().filter_map(|(index, chunk)| Some((index, wanted(chunk)?))) {
        by_path.entry(posix::normalize(&chunks[index].name.to_str())).or_default().push((index, subject));
    }
    let dependencies = std::cell::LazyCell::new(|| program.dependencies());
    let mut fights = Vec::new();
    for (path, rivals) in by_path.iter().filter(|(path, _)| path.starts_with('/')) {
        for (place, &(second, subject)) in rivals.iter().enumerate() {
            let fight = |&(first, other): &(usize, Subject)| {
                // To remove a file before or after another state's work on it is a way of working.
                let is_in_turn = || leads_to(&dependencies, first, second) || leads_to(&dependencies, second, first);
                let cause = match (other, subject) {
                    (Subject::Absence, Subject::Absence) => None,
                    (Subject::Absence, _) | (_, Subject::Absence) => (!is_in_turn()).then_some("whether it exists"),
                    // The others follow a link.
                    (Subject::File, Subject::Directory) | (Subject::Directory, Subject::File) => {
                        Some("whether it is a directory")
                    }
                    _ if other == subject => disagreement(&chunks[first], &chunks[second], subject),
                    _ => None,
                };
                Some((&chunks[first], cause?))
            };
            if let Some((first, cause)) = rivals[..place].iter().take(8).find_map(fight) {
                let slip =
                    warning!("'{}' and '{}' fight over {path}: they disagree on {cause}", first.id, chunks[second].id);
                let slip = slip.about(Code::Fight).at(chunks[second].span).note("the other is at", first.span);
                fights.push(slip.hint("keep one, and change it with `extend` where it must differ"));
            }
        }
    }
    fights
}

fn disagreement(a: &Chunk, b: &Chunk, subject: Subject) -> Option<&'static str> {
    let given = |chunk: &Chunk, name: &str| chunk.low.get(name).filter(|value| !value.is_none());
    let text = |value: Value| value.to_str().trim_start_matches('0').trim_end().to_owned();
    let differs =
        |name: &str| matches!((given(a, name).map(text), given(b, name).map(text)), (Some(a), Some(b)) if a != b);
    let has_content = |chunk: &Chunk| {
        let is_final = chunk.low.get("replace").is_none_or(|it| it.is_truthy()) && !chunk.low.flag("merge_if_exists");
        is_final && CONTENT.iter().any(|name| given(chunk, name).is_some())
    };
    let has_other_content = || CONTENT.iter().any(|name| given(a, name).map(text) != given(b, name).map(text));
    let is_number = |name: &str| [a, b].iter().any(|chunk| given(chunk, name).is_some_and(|it| it.as_int().is_some()));
    match subject {
        Subject::File if has_content(a) && has_content(b) && has_other_content() => Some("its content"),
        Subject::Link if differs("target") => Some("its target"),
        _ if differs("mode") || differs("dir_mode") => Some("its mode"),
        // A number and a name may be the same account.
        _ => ["user", "group"].iter().any(|name| differs(name) && !is_number(name)).then_some("its owner"),
    }
}

/// Whether one state waits for another, however indirectly.
fn leads_to(dependencies: &[Dependency], from: usize, to: usize) -> bool {
    let mut seen = foldhash::HashSet::default();
    let mut pending = vec![from];
    while let Some(state) = pending.pop() {
        let needed = dependencies.iter().filter(|edge| edge.state == state).map(|edge| edge.needs);
        pending.extend(needed.filter(|needed| seen.insert(*needed)));
    }
    seen.contains(&to)
}
