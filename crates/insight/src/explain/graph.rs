use natron_data::{Dict, Report, Result, dict, error};
use natron_engine::{Chunk, Dependency};

use super::not_found;
use crate::job::Site;
use crate::{Answer, Configure, Minion, place};
use natron_session::masking::{Masker, shown};

#[derive(Clone, Copy)]
pub enum Notation {
    Mermaid,
    Dot,
}

impl Notation {
    fn quoted(self, lines: &[String]) -> String {
        let entity = |c: char| if "\"#&<>`\n".contains(c) { format!("#{};", u32::from(c)) } else { c.into() };
        let escape = |line: &String| match self {
            Self::Dot => line.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"),
            Self::Mermaid => line.chars().map(entity).collect(),
        };
        let lines: Vec<_> = lines.iter().map(escape).collect();
        format!("\"{}\"", lines.join(if let Self::Dot = self { "\\n" } else { "<br>" }))
    }

    fn node(self, chunks: &[Chunk], index: usize, masker: Option<&Masker>) -> String {
        let chunk @ Chunk { id, module, .. } = &chunks[index];
        // Only the states of one `names` need their names to tell them apart.
        let neighbours = chunks.get(index + 1).into_iter().chain(chunks[..index].last());
        let mut label = vec![shown(chunk, "__id__", masker), chunk.full_function()];
        label.extend(
            neighbours
                .filter(|other| other.id == *id && other.module == *module)
                .take(1)
                .map(|_| shown(chunk, "name", masker)),
        );
        match self {
            Self::Mermaid => format!("  s{index}[{}]", self.quoted(&label)),
            Self::Dot => format!("  s{index} [label={}];", self.quoted(&label)),
        }
    }

    fn edge(self, Dependency { state, needs, keyword, .. }: &Dependency) -> String {
        match self {
            Self::Mermaid => format!("  s{needs} -->|{keyword}| s{state}"),
            Self::Dot => format!("  s{needs} -> s{state} [label=\"{keyword}\"];"),
        }
    }

    /// `remarks` go in as comments, so that the whole can still be drawn.
    fn draw(self, chunks: &[Chunk], dependencies: &[Dependency], remarks: &str, masker: Option<&Masker>) -> String {
        let (start, end, comment) = match self {
            Self::Mermaid => ("flowchart LR", None, "%%"),
            Self::Dot => ("digraph requisites {\n  rankdir=LR;\n  node [shape=box];", Some("}"), "//"),
        };
        let mut lines = vec![start.to_owned()];
        lines.extend((0..chunks.len()).map(|index| self.node(chunks, index, masker)));
        lines.extend(dependencies.iter().map(|edge| self.edge(edge)));
        lines.extend(end.map(str::to_owned));
        lines.extend(remarks.trim_start().lines().map(|line| format!("{comment} {line}")));
        lines.join("\n")
    }
}

/// The requisite graph of the highstate or of some SLS files. An arrow leads to the state that waits.
pub fn graph(
    configure: Configure<'_>,
    minion: &Minion,
    names: &[String],
    notation: Notation,
    unmask: bool,
) -> Result<Answer> {
    let site = Site::open(configure)?;
    let (job, mut report) = (site.job(minion), Report::default());
    let pillar = job.load_pillar(None, &mut report);
    let program = job.compile(super::state::render(&job, names, &mut report), &mut report).program;
    let (chunks, dependencies) = (program.declared(), program.dependencies());
    if chunks.is_empty() {
        return not_found(error!("there are no states for {}", minion.id), &report);
    }
    let masker = (!unmask).then(|| job.masker(&pillar, &site.shelf.files_asked()));
    let state = |chunk: &Chunk| {
        let state = dict! { "id" => shown(chunk, "__id__", masker.as_ref()), "function" => chunk.full_function() };
        state.update(&place(chunk.span));
        state
    };
    let edge =
        |edge: &Dependency| dict! { "state" => edge.state, "waits_for" => edge.needs, "requisite" => edge.keyword };
    let [states, edges]: [Vec<Dict>; 2] = [chunks.iter().map(state).collect(), dependencies.iter().map(edge).collect()];
    let data = dict! { "minion" => &minion.id, "states" => states, "requisites" => edges };
    let answer = Answer::of(Vec::new(), data).with_caveats(&job, report);
    Ok(Answer { text: notation.draw(chunks, &dependencies, &answer.text, masker.as_ref()), ..answer })
}
