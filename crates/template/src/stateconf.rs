//! The `stateconf` renderer: IDs that start with a dot belong to their SLS, and each SLS gets a goal state.

use std::rc::Rc;

use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, DictKind, List, Result, Str, Value, bail, dict, error, list};

use crate::pipe::Stage;
use crate::{Job, Stream};

const END_MARKER: &str = r"#\s*-+\s*end of state config\s*-+";
const REQUISITES: [&str; 6] = ["require", "watch", "listen", "onchanges", "onfail", "use"];
const SPECIAL_IDS: [&str; 3] = ["include", "exclude", "extend"];

pub(crate) struct Options {
    goal: bool,
    start: bool,
    ordered: bool,
    /// The data renderer, unless the input is data already.
    data: Option<Stage>,
}

impl Options {
    /// Reads `[-Gosp] [DATA_RENDERER . TEMPLATE_RENDERER]`.
    pub fn parse(text: &str) -> Result<Self> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (flags, renderers) = words.split_at(words.iter().take_while(|word| word.starts_with('-')).count());
        let flags = flags.concat().replace('-', "");
        let renderers = if renderers.is_empty() { "yaml . jinja".into() } else { renderers.join(" ") };
        let usage =
            || error!("the `stateconf` line is not understood").hint("write `#!stateconf [-Gosp] yaml . jinja`");
        let (data, template) = renderers
            .split_once(" . ")
            .filter(|_| flags.chars().all(|flag| "Gosp".contains(flag)))
            .ok_or_else(usage)?;
        let (data @ (Stage::Yaml | Stage::Json), Stage::Jinja) = (Stage::parse(data)?, Stage::parse(template)?) else {
            return Err(usage());
        };
        let data = (!flags.contains('p')).then_some(data);
        Ok(Self { goal: !flags.contains('G'), start: flags.contains('s'), ordered: flags.contains('o'), data })
    }
}

/// The arguments of `stateconf.set` states, by full ID. A file that extends one is rendered before the file that
/// declares it, so these last for the job.
#[derive(Default)]
pub(crate) struct Settings {
    declared: Dict,
    extended: Dict,
}

pub(crate) fn render(job: &Job, options: &Options, input: Stream) -> Result<Value> {
    let file = File { sls: job.template.sls.unwrap_or_default(), job, options };
    let (data, input) = match (&options.data, input) {
        (None, Stream::Data(high)) => return file.rewrite(&high, true),
        (None, _) => bail!("`stateconf -p` must follow a renderer that gives data"),
        (Some(data), input) => (data, input),
    };
    if let Stream::Document(document) = &input
        && let Some(marker) = Regex::new(END_MARKER, Flags::NONE)?.search(document.text()?)?
    {
        file.rewrite(&file.load(data, &Stream::Document(Rc::new(document.head(marker.start())?)))?, false)?;
    }
    file.rewrite(&file.load(data, &input)?, true)
}

struct File<'a> {
    sls: &'a str,
    job: &'a Job<'a>,
    options: &'a Options,
}

/// One state of a file: its ID, its module, and its arguments.
struct State {
    id: Value,
    module: String,
    arguments: List,
}

fn states(high: &Dict) -> Vec<State> {
    let is_plain = |name: &Value| !name.to_str().starts_with("__");
    let mut states = Vec::new();
    for (id, body) in high.items().into_iter().filter(|(id, _)| is_plain(id) && !SPECIAL_IDS.contains(&&*id.to_str())) {
        for (name, arguments) in
            body.as_dict().map(Dict::items).into_iter().flatten().filter(|(name, _)| is_plain(name))
        {
            let module = name.to_str().split('.').next().unwrap_or_default().to_owned();
            states.push(State { id: id.clone(), module, arguments: arguments.as_list().cloned().unwrap_or_default() });
        }
    }
    states
}

impl State {
    fn reference(&self) -> Value {
        dict! { &self.module => &self.id }.into()
    }

    fn argument(&self, name: &str) -> Option<Value> {
        self.arguments.items().iter().find_map(|argument| argument.as_dict()?.get(name))
    }

    /// The `module: target` entries of the requisites with these names and this ending.
    fn requisites(&self, names: &[&str], ending: &str) -> Vec<Dict> {
        let lists = names.iter().filter_map(|name| self.argument(&format!("{name}{ending}"))?.to_vec());
        lists.flatten().filter_map(|entry| entry.as_dict().cloned()).collect()
    }
}

impl File<'_> {
    fn load(&self, data: &Stage, input: &Stream) -> Result<Value> {
        let directory = self.sls.rsplit_once('.').map_or(self.sls, |(package, _)| package).replace('.', "/");
        let variables = dict! { "sls_dir" => if directory.is_empty() { ".".into() } else { directory } };
        let prefix = format!("{}::", self.sls);
        for (id, settings) in self.job.stateconf.declared.items() {
            let id = id.to_str();
            variables.insert(id.strip_prefix(&prefix).unwrap_or(&id), settings);
        }
        match self.job.run(data, Stream::Text(self.job.jinja(input, &variables)?))? {
            Stream::Data(high) => Ok(high),
            _ => bail!("the data renderer gave no data"),
        }
    }

    /// `is_whole` is false for the part of a file above the marker, which is read only for its settings.
    fn rewrite(&self, high: &Value, is_whole: bool) -> Result<Value> {
        let Value::Dict(high) = high.deep_copy() else { return Ok(high.clone()) };
        for entry in high.map_mut().values_mut().filter(|entry| entry.value.as_str().is_some()) {
            let body = Dict::of_kind(DictKind::Ordered);
            body.insert_at(&entry.value, List::new(), entry.span);
            entry.value = body.into();
        }
        self.resolve_includes(&high)?;
        let all = states(&high);
        if is_whole && self.options.ordered {
            chain(&all)?;
        }
        if let Some(first) = all.first().filter(|_| self.options.start) {
            add_marker(&high, ".start", "require_in", list![first.reference()])?;
        }
        if is_whole && self.options.goal {
            add_marker(&high, ".goal", "require", states(&high).iter().map(State::reference).collect())?;
        }
        let settings = &self.job.stateconf;
        if let Some(extend) = high.get_dict("extend") {
            self.rename(&extend)?;
            record(&extend, &settings.extended, &Dict::new());
        }
        self.rename(&high)?;
        record(&high, &settings.declared, &settings.extended);
        Ok(high.into())
    }

    fn resolve_includes(&self, high: &Dict) -> Result<()> {
        let entries = |key| high.get(key).and_then(|list| list.as_list().cloned()).unwrap_or_default();
        let includes = entries("include");
        let resolved = includes.to_vec().into_iter().map(|entry| match entry.as_str() {
            Some(name) if name.starts_with('.') => {
                Ok(dict! { self.job.template.saltenv => absolute(name, self.sls)? }.into())
            }
            _ => Ok(entry),
        });
        let resolved = resolved.collect::<Result<Vec<Value>>>()?;
        *includes.items_mut() = resolved;
        let excludes = entries("exclude").to_vec();
        for entry in dicts(&includes.to_vec()).chain(dicts(&excludes).filter(|entry| entry.contains("sls"))) {
            change_dotted(entry, |name| absolute(name, self.sls))?;
        }
        Ok(())
    }

    fn full_id(&self, id: &str) -> Result<String> {
        if id.contains("::") {
            return absolute(id, self.sls);
        }
        let path = absolute(id, &format!("{}.", self.sls))?;
        Ok(path.rsplit_once('.').map_or_else(|| path.clone(), |(sls, id)| format!("{sls}::{id}")))
    }

    fn rename(&self, high: &Dict) -> Result<()> {
        for state in states(high) {
            for entry in ["", "_in"].into_iter().flat_map(|ending| state.requisites(&REQUISITES, ending)) {
                change_dotted(&entry, |id| self.full_id(id))?;
            }
            let short = state.id.as_str().and_then(|id| id.strip_prefix('.'));
            if let Some(short) = short.filter(|_| state.module != "stateconf" && state.argument("name").is_none()) {
                state.arguments.items_mut().insert(0, dict! { "name" => short }.into());
            }
        }
        for (id, body, span) in high.spanned().into_iter().filter(|(id, ..)| id.to_str().starts_with('.')) {
            let full = self.full_id(&id.to_str())?;
            if high.contains(&*full) {
                return Err(error!("the ID `{id}` stands for `{full}`, which exists already").at(span));
            }
            high.remove(&id);
            high.insert_at(full, body, span);
        }
        Ok(())
    }
}

fn dicts(entries: &[Value]) -> impl Iterator<Item = &Dict> {
    entries.iter().filter_map(Value::as_dict)
}

/// Changes each value that starts with a dot.
fn change_dotted(dict: &Dict, change: impl Fn(&str) -> Result<String>) -> Result<()> {
    for entry in dict.map_mut().values_mut() {
        if let Some(name) = entry.value.as_str().filter(|name| name.starts_with('.')) {
            entry.value = change(name).map_err(|problem| problem.at(entry.span))?.into();
        }
    }
    Ok(())
}

/// Each leading dot takes one part off the end of `sls`.
fn absolute(relative: &str, sls: &str) -> Result<String> {
    let name = relative.trim_start_matches('.');
    let parts: Vec<_> = sls.split('.').collect();
    let kept = parts.len().checked_sub(relative.len() - name.len());
    let kept = kept.ok_or_else(|| error!("`{relative}` leads above the top of the tree"))?;
    Ok([&parts[..kept], &[name]].concat().join("."))
}

fn add_marker(high: &Dict, id: &str, requisite: &str, targets: List) -> Result<()> {
    if high.contains(id) {
        return Err(error!("`stateconf` adds the ID `{id}`, which exists already").at(high.span(id)));
    }
    high.insert(id, dict! { "stateconf.set" => list![dict! { requisite => targets }] });
    Ok(())
}

/// Makes each state require the one before it.
fn chain(states: &[State]) -> Result<()> {
    for (index, state) in states.iter().enumerate() {
        if state.argument("names").is_some() {
            bail!("`{}` has `names`, which `stateconf -o` cannot order; use a loop", state.id);
        }
        for (ending, out_of_order) in [("", &states[index + 1..]), ("_in", &states[..index])] {
            let named: Vec<Value> = state.requisites(&REQUISITES[..5], ending).into_iter().map(Value::from).collect();
            if let Some(other) = out_of_order.iter().find(|other| named.contains(&other.reference())) {
                bail!("a requisite between `{}` and `{}` goes against the order of the file", state.id, other.id);
            }
        }
        match (index.checked_sub(1).map(|before| states[before].reference()), state.argument("require")) {
            (Some(before), Some(Value::List(required))) => required.items_mut().insert(0, before),
            (Some(before), _) => state.arguments.push(dict! { "require" => list![before] }),
            (None, _) => {}
        }
    }
    Ok(())
}

/// Keeps the arguments of each `stateconf` state, with what other files have extended it by.
fn record(high: &Dict, settings: &Dict, extended: &Dict) {
    for state in states(high).into_iter().filter(|state| state.module == "stateconf") {
        let id: Str = state.id.to_str();
        let values = settings.get_dict(&id).unwrap_or_default();
        for more in dicts(&state.arguments.to_vec()).chain(&extended.get_dict(&id)) {
            values.update(more);
        }
        settings.insert(id, values);
    }
}
