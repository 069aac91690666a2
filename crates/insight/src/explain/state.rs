use natron_api::keywords::REQUISITES;
use natron_data::{Dict, Report, Result, Span, Value, dict, error};
use natron_engine::{Chunk, Dependency};
use natron_tree::{High, TopRule};

use super::{aligned, not_found};
use crate::job::{Compiled, Job, Site};
use crate::{Answer, Configure, Minion, place};
use natron_session::masking::shown;
use natron_session::masking::{Audience, Audiences, MASK, Masker, sounds_secret};

/// Longer values are cut short in the text.
const WIDTH: usize = 60;

/// The highstate, or else some SLS files, once the job has its pillar.
pub(super) fn render(job: &Job<'_>, names: &[String], report: &mut Report) -> High {
    let saltenv = job.site.config.saltenv.as_deref().unwrap_or("base");
    if names.is_empty() { job.render_top(report) } else { job.render_sls(saltenv, names, report) }
}

/// Where a state and each of its arguments were written, how it came into the run, and what it waits for.
pub fn state(configure: Configure<'_>, minion: &Minion, id: &str, names: &[String], unmask: bool) -> Result<Answer> {
    let site = Site::open(configure)?;
    let (job, mut report) = (site.job(minion), Report::default());
    let pillar = job.load_pillar(None, &mut report);
    let high = render(&job, names, &mut report);
    let written = high.data.deep_copy();
    let compiled = job.compile(high, &mut report);
    let chunks = compiled.program.declared();
    let by_id = chunks.iter().any(|chunk| *chunk.id == *id);
    let is_meant = |index: &usize| if by_id { *chunks[*index].id == *id } else { chunks[*index].name == id };
    let found: Vec<_> = (0..chunks.len()).filter(is_meant).collect();
    let masker = (!unmask).then(|| job.masker(&pillar, &site.shelf.files_asked()));
    if found.is_empty() {
        let problem = match written.entry(id) {
            Some(declared) => error!("the state '{id}' is left out of the run").at(declared.span),
            None if names.is_empty() => error!("the highstate of {} has no state '{id}'", minion.id)
                .hint("if no top file names its SLS, give that after the ID"),
            None => error!("there is no state '{id}' in {}", names.join(", ")),
        };
        return not_found(
            problem.suggest(id, chunks.iter().map(|chunk| shown(chunk, "__id__", masker.as_ref()))),
            &report,
        );
    }
    let story = Story {
        rules: job.session.state_tree().top_rules(job.top_settings(), &mut Report::default()),
        dependencies: compiled.program.dependencies(),
        masker,
        audiences: Audiences::of(chunks, minion.is_local),
        compiled: &compiled,
        written,
    };
    let (texts, states): (Vec<_>, Vec<_>) = found.into_iter().map(|index| story.tell(index)).unzip();
    let answer = Answer::of(vec![texts.join("\n\n")], dict! { "minion" => &minion.id, "states" => states });
    Ok(answer.with_caveats(&job, report))
}

struct Story<'a> {
    compiled: &'a Compiled,
    /// The declarations before `extend` and `use`.
    written: Dict,
    rules: Vec<TopRule>,
    dependencies: Vec<Dependency>,
    masker: Option<Masker>,
    audiences: Audiences,
}

/// A line of the story: a place, and what happened there.
struct Row {
    span: Span,
    words: String,
    fields: Dict,
}

/// The arguments in one module's block of a declaration.
fn block_arguments(body: &Value, module: &str) -> Vec<(Value, Value, Span)> {
    let items = body.as_dict().and_then(|body| body.get(module)?.to_vec()).unwrap_or_default();
    items.iter().filter_map(Value::as_dict).flat_map(Dict::spanned).collect()
}

/// Whether an argument is one of a block's, or of an entry of its `names`.
fn is_among(arguments: &[(Value, Value, Span)], key: &Value, span: Span) -> bool {
    let in_entry = |(entry, at): (Value, Span)| {
        let own = entry.as_dict().and_then(|pair| pair.values().pop()?.to_vec()).unwrap_or_default();
        at == span || own.iter().filter_map(Value::as_dict).any(|argument| argument.span(key) == span)
    };
    arguments.iter().any(|(own, value, at)| match value.as_list().filter(|_| *own == "names") {
        Some(names) => names.spanned().into_iter().any(in_entry),
        None => own == key && *at == span,
    })
}

impl Story<'_> {
    fn tell(&self, index: usize) -> (String, Dict) {
        let chunk = &self.compiled.program.declared()[index];
        let (function, declared) = (format!("{}.{}", chunk.module, chunk.function), chunk.low.span("__id__"));
        let id = shown(chunk, "__id__", self.masker.as_ref());
        let data = dict! { "id" => &id, "function" => &function, "sls" => chunk.sls(), "declared" => place(declared) };
        let mut lines = vec![format!("{id} ({function}) is declared at {declared}")];
        for (key, heading, rows) in [
            ("arguments", "Arguments", self.arguments(chunk)),
            ("brought_in_by", "Brought in by", self.origin(chunk)),
            ("waits_for", "Waits for", self.neighbours(|edge| (edge.state == index).then_some(edge.needs))),
            ("needed_by", "Waited for by", self.neighbours(|edge| (edge.needs == index).then_some(edge.state))),
        ] {
            lines.extend((!rows.is_empty()).then(|| format!("  {heading}:")));
            let cells: Vec<_> = rows.iter().map(|row| (row.span.to_string(), row.words.clone())).collect();
            lines.extend(aligned("    ", &cells));
            for row in rows.iter() {
                row.fields.update(&place(row.span));
            }
            data.insert(key, rows.into_iter().map(|row| row.fields).collect::<Vec<_>>());
        }
        (lines.join("\n"), data)
    }

    /// Text from pillar is always masked. A number is where not every user may read it.
    fn show(&self, key: &Value, value: &Value, span: Span, audience: Audience) -> Value {
        let Some(masker) = &self.masker else { return value.clone() };
        let mask = |value: &Value, span| {
            let audience = if value.as_str().is_some() { Audience::Restricted } else { audience };
            let shown = masker.value(value, span, audience);
            if shown.contains(MASK) { shown.into() } else { value.clone() }
        };
        match value {
            Value::Dict(dict) => {
                let entry =
                    |(key, item, span)| (self.show_key(&key, span, audience), self.show(&key, &item, span, audience));
                dict.spanned().into_iter().map(entry).collect::<Dict>().into()
            }
            Value::List(list) => list
                .spanned()
                .iter()
                .map(|(item, span)| self.show(key, item, *span, audience))
                .collect::<Vec<_>>()
                .into(),
            Value::None | Value::Bool(_) => value.clone(),
            _ if sounds_secret(&key.to_str()) => MASK.into(),
            _ => mask(value, span),
        }
    }

    fn show_key(&self, key: &Value, span: Span, audience: Audience) -> Value {
        self.masker.as_ref().map_or_else(|| key.clone(), |masker| masker.value(key, span, audience).into())
    }

    /// Each argument as it ends up, after those that it replaced.
    fn arguments(&self, chunk: &Chunk) -> Vec<Row> {
        let own = block_arguments(&self.written.get(&*chunk.id).unwrap_or_default(), &chunk.module);
        let extensions = self.written.get("__extend__").and_then(|all| all.to_vec()).unwrap_or_default();
        let bodies = extensions.iter().filter_map(|extension| extension.as_dict()?.get(&*chunk.id));
        let extended: Vec<_> = bodies.flat_map(|body| block_arguments(&body, &chunk.module)).collect();
        let is_written = |(key, _, span): &(Value, Value, Span)| match &*key.to_str() {
            "name" => *span != chunk.low.span("__id__"),
            "state" | "fun" => false,
            // Unless it is written, it is the state's place in its file.
            "order" => is_among(&own, key, *span) || is_among(&extended, key, *span),
            name => span.is_known() && !name.starts_with("__") && !REQUISITES.contains(&name),
        };
        let mut rows = Vec::new();
        for (key, value, span) in chunk.low.spanned().into_iter().filter(is_written) {
            let replaced =
                own.iter().chain(&extended).filter(|(own, _, at)| *own == key && at.is_known() && *at != span);
            rows.extend(replaced.map(|(_, old, at)| self.argument(chunk, &key, old, *at, Some("overridden"))));
            let remark = match is_among(&extended, &key, span) {
                true => Some("through extend"),
                false => (!is_among(&own, &key, span)).then_some("through use"),
            };
            rows.push(self.argument(chunk, &key, &value, span, remark));
        }
        rows
    }

    fn argument(&self, chunk: &Chunk, key: &Value, value: &Value, span: Span, remark: Option<&str>) -> Row {
        let is_declared_secret = natron_session::declared::role(chunk, &key.to_str()) == natron_api::Role::Secret;
        let value = match is_declared_secret && self.masker.is_some() && value.as_str().is_some() {
            true => MASK.into(),
            false => self.show(key, value, span, self.audiences.of_state(chunk)),
        };
        let whole = format!("{value:?}");
        let cut = if whole.chars().count() > WIDTH { " ..." } else { "" };
        let words = format!("{key}: {whole:.WIDTH$}{cut}{}", remark.map(|it| format!("  ({it})")).unwrap_or_default());
        Row { span, words, fields: dict! { "name" => key, "value" => value, "remark" => remark } }
    }

    /// The top file's rule, and then each `include` down to the state's own SLS.
    fn origin(&self, chunk: &Chunk) -> Vec<Row> {
        let includers = chunk.low.get("__sls_included_from__").and_then(|names| names.to_vec()).unwrap_or_default();
        let (chain, mut rows) = (includers.iter().rev().map(Value::to_str).chain(chunk.sls()), Vec::new());
        for (depth, sls) in chain.enumerate() {
            let asked = || self.compiled.read.iter().filter(|(_, own, span)| **own == *sls && span.is_known());
            let in_own_env = asked().find(|(env, ..)| chunk.low.get_str("__env__").is_some_and(|own| *own == **env));
            let Some((saltenv, _, span)) = in_own_env.or(asked().next()) else { continue };
            let rule =
                self.rules.iter().find(|rule| depth == 0 && rule.wanted.iter().any(|(_, one)| one.span == *span));
            if let Some(TopRule { target, saltenv, span, .. }) = rule {
                let words = format!("the target '{target}' of '{saltenv}' matches");
                rows.push(Row { span: *span, words, fields: dict! { "target" => target, "saltenv" => saltenv } });
            }
            let words = format!("{} {sls}", if depth == 0 { "and gives" } else { "which includes" });
            rows.push(Row { span: *span, words, fields: dict! { "sls" => &sls, "saltenv" => saltenv } });
        }
        rows
    }

    fn neighbours(&self, other_end: impl Fn(&Dependency) -> Option<usize>) -> Vec<Row> {
        let row = |edge: &Dependency| {
            let chunk = &self.compiled.program.declared()[other_end(edge)?];
            let (module, id) = (&chunk.module, shown(chunk, "__id__", self.masker.as_ref()));
            let fields = dict! { "requisite" => edge.keyword, "module" => module, "id" => &id };
            Some(Row { span: edge.span, words: format!("{module}: {id}  ({})", edge.keyword), fields })
        };
        self.dependencies.iter().filter_map(row).collect()
    }
}
