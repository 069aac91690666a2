//! The arguments that change another state, or borrow from one: `require_in` and its relatives, `use` and `use_in`.

use foldhash::HashMap;
use indexmap::IndexMap;
use natron_data::{Code, Dict, List, Report, Span, glob, warning};

use super::declare::{Arg, Block, Declaration, High};
use super::extend;
use crate::requisite::Reference;

const REVERSED: &[&str] = &["require_in", "watch_in", "onchanges_in", "onfail_in", "prereq_in"];
const USES: &[&str] = &["use", "use_in"];
const NEVER_LENT: &[&str] = &["name", "names", "require", "watch", "prereq", "onfail", "onfail_stop", "onchanges"];

/// A declaration, and a block in it.
type Place = (usize, usize);

pub(super) fn apply(high: &mut High, disabled: &[String], report: &mut Report) {
    let mut changes = Changes::default();
    let finder = Finder::new(high);
    for (index, state) in high.states.values().enumerate().filter(|(_, state)| !state.excluded) {
        for (place, block) in state.blocks.iter().enumerate().map(|(block, contents)| ((index, block), contents)) {
            for arg in block.args.iter().filter(|arg| arg.is_one_of(REVERSED) || arg.is_one_of(USES)) {
                let keyword = &*arg.key.to_str();
                if disabled.iter().any(|disabled| disabled == keyword) {
                    continue;
                }
                for (other, span) in finder.targets(arg, report) {
                    match keyword {
                        "use" => changes.lend(finder.block(other), place, block),
                        "use_in" => changes.lend(block, other, finder.block(other)),
                        _ => changes.require(other, keyword.trim_end_matches("_in"), state, block, span),
                    }
                }
            }
        }
    }
    let added = changes
        .requisites
        .into_iter()
        .map(|((place, key), entries)| (place, Arg { key: key.into(), span: entries.span(0), value: entries.into() }));
    for ((index, block), arg) in added.chain(changes.lent) {
        extend::set(&mut high.states[index].blocks[block], arg);
    }
}

#[derive(Default)]
struct Changes {
    requisites: IndexMap<(Place, String), List, foldhash::fast::RandomState>,
    lent: Vec<(Place, Arg)>,
}

impl Changes {
    fn require(&mut self, target: Place, keyword: &str, state: &Declaration, block: &Block, span: Span) {
        let entry = Dict::new();
        entry.insert_at(&block.module, &state.id, span);
        self.requisites.entry((target, keyword.to_owned())).or_default().push_at(entry, span);
    }

    fn lend(&mut self, lender: &Block, place: Place, borrower: &Block) {
        let is_lent = |arg: &&Arg| {
            ![NEVER_LENT, REVERSED, USES].iter().any(|kept| arg.is_one_of(kept))
                && borrower.args.iter().all(|own| own.key != arg.key)
        };
        self.lent.extend(lender.args.iter().filter(is_lent).map(|arg| (place, arg.clone())));
    }
}

struct Finder<'a> {
    high: &'a High,
    /// The blocks that have some text as the value of any argument, which Salt takes for a name.
    by_value: std::cell::OnceCell<HashMap<&'a str, Vec<Place>>>,
    by_sls: std::cell::OnceCell<HashMap<&'a str, Vec<Place>>>,
}

impl<'a> Finder<'a> {
    fn new(high: &'a High) -> Self {
        Self { high, by_value: Default::default(), by_sls: Default::default() }
    }

    fn block(&self, (index, block): Place) -> &'a Block {
        &self.high.states[index].blocks[block]
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        self.high
            .states
            .values()
            .enumerate()
            .flat_map(|(index, state)| (0..state.blocks.len()).map(move |block| (index, block)))
    }

    fn group<I: Iterator<Item = &'a str>>(&self, keys: impl Fn(Place) -> I) -> HashMap<&'a str, Vec<Place>> {
        let mut groups = HashMap::<_, Vec<_>>::default();
        for (key, place) in self.places().flat_map(|place| keys(place).map(move |key| (key, place))) {
            let group = groups.entry(key).or_default();
            if group.last() != Some(&place) {
                group.push(place);
            }
        }
        groups
    }

    fn with_value(&self, value: &str) -> impl DoubleEndedIterator<Item = Place> {
        let index = self
            .by_value
            .get_or_init(|| self.group(|place| self.block(place).args.iter().filter_map(|arg| arg.value.as_str())));
        index.get(value).into_iter().flatten().copied()
    }

    /// The blocks that an argument's entries mean.
    fn targets(&self, arg: &Arg, report: &mut Report) -> Vec<(Place, Span)> {
        let references = Reference::all(&arg.value, arg.span);
        if references.is_empty() && arg.value.is_truthy() {
            report.push(
                warning!("`{}` is not a list, and is ignored", arg.key)
                    .at(arg.span)
                    .hint("begin each entry with a dash"),
            );
        }
        let (mut targets, mut so_far) = (Vec::new(), Vec::new());
        for reference in references {
            let found = self.find(arg, &reference, report);
            if found.is_empty() {
                continue;
            }
            // For each entry of a list Salt goes over the earlier ones again, and `show_lowstate` shows the repeats.
            if &*reference.kind == "sls" || arg.value.as_list().is_none() || targets.len() > 1000 {
                so_far.clear();
            }
            so_far.extend(found.into_iter().map(|place| (place, reference.span)));
            targets.extend_from_slice(&so_far);
        }
        targets
    }

    fn find(&self, arg: &Arg, reference: &Reference, report: &mut Report) -> Vec<Place> {
        let (kind, name) = (&*reference.kind, &*reference.target.to_str());
        let mut found: Vec<_> = match kind {
            "sls" => {
                let index =
                    self.by_sls.get_or_init(|| self.group(|(index, _)| self.high.states[index].sls().into_iter()));
                index.get(name).cloned().unwrap_or_default()
            }
            "id" => self.by_id_or_name(name).into_iter().collect(),
            _ => self.in_module(kind, name),
        };
        if found.len() > 1 && kind != "sls" && !arg.is_one_of(USES) {
            let states: Vec<_> = found.iter().map(|(index, _)| *index).collect();
            report.check(extend::only_match(self.high, kind, name, &states, reference.span));
            return Vec::new();
        }
        if found.is_empty() && kind != "sls" && !reference.bare && glob::is_pattern(name) {
            found.extend(self.places().filter(|place| self.matches(*place, kind, name)));
        }
        if found.is_empty() && (kind == "sls" || reference.bare || arg.is_one_of(USES)) {
            let slip =
                warning!("`{}` names `{name}`, which is not in this run, and is ignored", arg.key).at(reference.span);
            report.push(slip.about(Code::MissingRequisite).concerning(name).suggest(name, self.high.states.keys()));
        } else if found.is_empty() {
            report.check(extend::only_match(self.high, kind, name, &[], reference.span));
        }
        found
    }

    fn by_id_or_name(&self, name: &str) -> Option<Place> {
        let by_id = self.high.states.get_full(name).filter(|(.., state)| !state.blocks.is_empty());
        by_id.map(|(index, ..)| (index, 0)).or_else(|| {
            self.with_value(name)
                .find(|place| self.block(*place).args.iter().any(|arg| arg.key == "name" && arg.value == name))
        })
    }

    fn in_module(&self, module: &str, name: &str) -> Vec<Place> {
        match self.high.states.get_full(name).and_then(|(index, _, state)| Some((index, state.block(module)?))) {
            Some(place) => vec![place],
            None => self.with_value(name).filter(|place| *self.block(*place).module == *module).collect(),
        }
    }

    fn matches(&self, place: Place, kind: &str, pattern: &str) -> bool {
        let block = self.block(place);
        let name = block.args.iter().rfind(|arg| arg.key == "name").and_then(|arg| arg.value.as_str());
        (kind == "id" || *block.module == *kind)
            && name.into_iter().chain([&*self.high.states[place.0].id]).any(|label| glob::matches(pattern, label))
    }
}
