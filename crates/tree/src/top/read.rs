//! Reads top files, and checks their form.

use natron_data::{Dict, Report, Span, Str, Value, error, punctuation, warning};

use crate::{SlsFile, Tree, expect_dict, in_file};

/// One rendered top file.
#[derive(Default)]
pub(crate) struct TopFile {
    /// Each environment's rules.
    pub sections: Vec<(String, Vec<Rule>)>,
}

/// A target, and what it gives the minions that it matches.
#[derive(Clone)]
pub(crate) struct Rule {
    pub target: Str,
    pub span: Span,
    /// SLS names, and dicts of options.
    pub items: Vec<(Value, Span)>,
}

impl Rule {
    /// An option such as `match`. The last one counts.
    pub fn option(&self, name: &str) -> Option<Value> {
        self.items.iter().rev().find_map(|(item, _)| item.as_dict()?.get(name))
    }

    /// The matcher that reads its target.
    pub fn kind(&self) -> Str {
        self.option("match").map_or_else(|| "compound".into(), |kind| kind.to_str())
    }

    pub fn read_all(section: &Dict, report: &mut Report) -> Vec<Self> {
        let read = |(target, value, span): (Value, Value, Span)| {
            let mut items = match value {
                Value::List(items) => items.spanned(),
                // Salt 3006 takes one name without a dash. With a space in it, it is a list whose dashes are wrong.
                Value::Str(ref name) if !name.contains(' ') && punctuation::hint(name).is_none() => vec![(value, span)],
                Value::None => {
                    report.push(warning!("the target '{target}' lists no SLS").at(span));
                    Vec::new()
                }
                _ => {
                    let problem = error!(
                        "Malformed topfile: the target '{target}' is followed by {}, not by a list",
                        value.describe()
                    );
                    let first_key = value.as_dict().and_then(|dict| Some(dict.spanned().first()?.2));
                    let pasted = punctuation::hint(&value.to_str());
                    let hint = pasted.unwrap_or_else(|| "begin each SLS and option with a dash and a space".to_owned());
                    report.push(problem.at(first_key.unwrap_or_default().or(span)).hint(hint));
                    return None;
                }
            };
            for (_, own) in items.iter_mut() {
                *own = own.or(span);
            }
            items.retain(|(item, span)| is_usable(item, *span, report));
            Some(Self { target: target.to_str(), span, items })
        };
        section.spanned().into_iter().filter_map(read).collect()
    }
}

fn is_usable(item: &Value, span: Span, report: &mut Report) -> bool {
    match item {
        Value::Dict(_) => return true,
        Value::Str(name) if !name.is_empty() => return true,
        Value::Str(_) => report.push(error!("the top file names an SLS with no name").at(span)),
        _ => report
            .push(warning!("the top file has {} where an SLS belongs, which is ignored", item.describe()).at(span)),
    }
    false
}

impl Tree<'_> {
    /// An environment's top file, if it has one, and then those that it includes.
    pub(crate) fn read_tops(&self, saltenv: &str, path: &str, report: &mut Report) -> Vec<TopFile> {
        let path = path.trim_start_matches("salt://").trim_start_matches('/');
        let Some(Some(file)) = report.check(self.find(saltenv, path.to_owned())) else { return Vec::new() };
        let (first, includes) = self.read_top(&file, saltenv, report);
        let (mut files, mut seen) = (vec![first], Vec::new());
        for (pattern, span) in includes {
            for sls in report.check(self.expand(saltenv, &pattern.to_str())).unwrap_or_default() {
                let Some(found) = report.check(self.find_sls(saltenv, &sls)).filter(|_| !seen.contains(&sls)) else {
                    continue;
                };
                let Some(file) = found else {
                    let slip =
                        warning!("the top file includes `{sls}`, which is not in the environment '{saltenv}'").at(span);
                    report.push(self.explain_missing(slip, saltenv, &sls));
                    continue;
                };
                let (included, deeper) = self.read_top(&file, saltenv, report);
                if let Some((_, span)) = deeper.first() {
                    report.push(
                        warning!("a top file that is included cannot include another, so this is ignored").at(*span),
                    );
                }
                files.push(included);
                seen.push(sls);
            }
        }
        files
    }

    /// Returns what the file includes too.
    fn read_top(&self, file: &SlsFile, saltenv: &str, report: &mut Report) -> (TopFile, Vec<(Value, Span)>) {
        let rendered = self.render(file, saltenv, "", &Dict::new()).and_then(|data| expect_dict(data, "it"));
        let rendered = rendered.map_err(|problem| {
            let problem = problem.context(format_args!("Unable to render top file '{saltenv}:{}'", file.path));
            in_file(problem, file, saltenv, &self.scope)
        });
        let (mut top, mut includes) = (TopFile::default(), Vec::new());
        for (key, value, span) in report.check(rendered).unwrap_or_default().spanned() {
            match value {
                Value::List(names) if key == "include" => includes = names.spanned(),
                Value::Dict(rules) if key != "include" => {
                    top.sections.push((key.to_string(), Rule::read_all(&rules, report)))
                }
                Value::None => report.push(warning!("the top file has nothing under `{key}`").at(span)),
                _ => report.push(
                    error!("Malformed topfile: `{key}` is followed by {}", value.describe())
                        .at(span)
                        .hint("an environment holds targets, and each target holds a list of SLS names"),
                ),
            }
        }
        (top, includes)
    }
}
