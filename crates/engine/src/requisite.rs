//! The kinds of requisite, and finding the states that one refers to.

use foldhash::HashMap;
use natron_data::{Code, Diagnostic, Span, Str, Value, error, glob};

use crate::Chunk;

/// In Salt's order of weight, which decides how far a state is pulled forward by those that wait for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Requisite {
    OnFail,
    OnFailAny,
    OnFailAll,
    Require,
    RequireAny,
    OnChanges,
    OnChangesAny,
    Watch,
    WatchAny,
    Prereq,
}

impl Requisite {
    /// In the order that they are resolved.
    pub const ALL: [Self; 10] = [
        Self::Require,
        Self::RequireAny,
        Self::Watch,
        Self::WatchAny,
        Self::Prereq,
        Self::OnFail,
        Self::OnFailAny,
        Self::OnFailAll,
        Self::OnChanges,
        Self::OnChangesAny,
    ];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::OnFail => "onfail",
            Self::OnFailAny => "onfail_any",
            Self::OnFailAll => "onfail_all",
            Self::Require => "require",
            Self::RequireAny => "require_any",
            Self::OnChanges => "onchanges",
            Self::OnChangesAny => "onchanges_any",
            Self::Watch => "watch",
            Self::WatchAny => "watch_any",
            Self::Prereq => "prereq",
        }
    }
}

/// One entry of a requisite, such as `file: /etc/motd`.
#[derive(Clone, Debug)]
pub(crate) struct Reference {
    /// A module, `id` or `sls`.
    pub kind: Str,
    pub target: Value,
    /// It was written as an ID alone.
    pub bare: bool,
    pub span: Span,
}

impl Reference {
    /// The entries of a requisite's value. `span` stands in for those that have none.
    pub fn all(value: &Value, span: Span) -> Vec<Self> {
        let paired = |(kind, target, at): (Value, Value, Span)| {
            let kind = kind.to_str();
            let kind = kind.split_once('.').map_or_else(|| kind.clone(), |(module, _)| module.into());
            Self { kind, target, bare: false, span: at.or(span) }
        };
        let entry = |(item, at): (Value, Span)| match item {
            Value::Dict(pair) => pair.spanned().into_iter().next().map(paired),
            target => Some(Self { kind: "id".into(), target, bare: true, span: at.or(span) }),
        };
        match value {
            Value::List(items) => items.spanned().into_iter().filter_map(entry).collect(),
            Value::Dict(pairs) => pairs.spanned().into_iter().map(paired).collect(),
            _ => Vec::new(),
        }
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.kind, self.target)
    }
}

/// Finds chunks by what requisites call them.
pub(crate) struct Index<'a> {
    chunks: &'a [Chunk],
    by_label: HashMap<&'a str, Vec<usize>>,
    /// Sorted, so that a glob looks only at those that share its fixed beginning.
    labels: std::cell::OnceCell<Vec<&'a str>>,
    by_sls: HashMap<Str, Vec<usize>>,
}

impl<'a> Index<'a> {
    /// With `through_includes`, an SLS also stands for the files that it includes.
    pub fn new(chunks: &'a [Chunk], through_includes: bool) -> Self {
        let (mut by_label, mut by_sls) = (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        for (index, chunk) in chunks.iter().enumerate() {
            for label in [&*chunk.id].into_iter().chain(chunk.name.as_str().filter(|name| **name != *chunk.id)) {
                by_label.entry(label).or_default().push(index);
            }
            let includers = chunk.low.get("__sls_included_from__").filter(|_| through_includes);
            let includers = includers.and_then(|names| names.to_vec()).unwrap_or_default();
            for sls in chunk.sls().into_iter().chain(includers.iter().map(Value::to_str)) {
                by_sls.entry(sls).or_default().push(index);
            }
        }
        Self { chunks, by_label, labels: std::cell::OnceCell::new(), by_sls }
    }

    /// The chunks that a reference means, in the order declared.
    pub fn find(&self, reference: &Reference) -> Vec<usize> {
        let (kind, target) = (&*reference.kind, reference.target.to_str());
        let mut found: Vec<usize> = Vec::new();
        if kind == "sls" && glob::is_pattern(&target) {
            found.extend(self.by_sls.iter().filter(|(sls, _)| glob::matches(&target, sls)).flat_map(|(_, all)| all));
        } else if kind == "sls" {
            found.extend(self.by_sls.get(&target).into_iter().flatten());
        } else {
            let of_kind = |label: &str| {
                let all = self.by_label.get(label).into_iter().flatten().copied();
                all.filter(move |index| kind == "id" || *self.chunks[*index].module == *kind)
            };
            if glob::is_pattern(&target) {
                found.extend(self.matching(&target).flat_map(of_kind));
            }
            // An ID such as `port [80]` is no match for itself as a glob.
            if found.is_empty() {
                found.extend(of_kind(&target));
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    fn matching(&self, pattern: &str) -> impl Iterator<Item = &str> {
        let labels = self.labels.get_or_init(|| {
            let mut labels: Vec<_> = self.by_label.keys().copied().collect();
            labels.sort_unstable();
            labels
        });
        let fixed = pattern.split(['*', '?', '[']).next().unwrap_or_default();
        let candidates = labels[labels.partition_point(|label| *label < fixed)..].iter().copied();
        candidates.take_while(move |label| label.starts_with(fixed)).filter(move |label| glob::matches(pattern, label))
    }

    /// Says that a reference means nothing, and what it may have meant.
    pub fn not_found(&self, chunk: &Chunk, keyword: &str, reference: &Reference) -> Diagnostic {
        let sls = chunk.sls().map(|sls| format!(" in SLS [{sls}]")).unwrap_or_default();
        let problem = error!(
            "Referenced state does not exist for requisite [{keyword}: ({reference})] in state [{}]{sls}",
            chunk.id
        );
        let (problem, target) = (problem.at(reference.span), reference.target.to_str());
        let problem = problem.about(Code::MissingRequisite).concerning(&target);
        if &*reference.kind == "sls" {
            let problem = problem.hint(format!("add `{target}` to this file's `include`"));
            return problem.suggest(&target, self.by_sls.keys());
        }
        match self.by_label.get(&*target).and_then(|all| all.first()).map(|index| &self.chunks[*index]) {
            Some(other) => problem.hint(format!("did you mean `{}: {target}`?", other.module)),
            None => problem
                .hint("a requisite names a state in this run; declare it, or include the SLS that does")
                .suggest(&target, self.by_label.keys().filter(|label| ***label != *chunk.id)),
        }
    }
}
