use natron_api::{Ignored, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bail, dict};

use super::Edit;
use crate::Ctx;
use crate::file::paths::missing;

/// Sets the values of keys in a file of `key=value` lines.
#[derive(Params)]
pub(crate) struct KeyValue {
    /// The file's absolute path.
    name: String,
    /// One key.
    key: Option<String>,
    /// Its value.
    value: Option<Value>,
    /// Several keys and their values.
    key_values: Option<Dict>,
    /// What is between a key and its value, spaces included.
    #[default("=")]
    separator: String,
    /// Add keys that are missing at the end.
    #[default(false)]
    append_if_not_found: bool,
    /// Add keys that are missing at the start.
    #[default(false)]
    prepend_if_not_found: bool,
    _search_only: Ignored,
    /// Show what changed.
    #[default(true)]
    show_changes: bool,
    /// Do nothing if the file is missing.
    #[default(false)]
    ignore_if_missing: bool,
    /// How many lines each key keeps, or -1 for all. The rest are removed.
    #[default(1)]
    count: i64,
    /// Characters to strip from the start of a line, to bring back a key that is commented out.
    uncomment: Option<String>,
    /// Match keys in any case.
    #[default(false)]
    key_ignore_case: bool,
    /// Leave a value that differs only in case.
    #[default(false)]
    value_ignore_case: bool,
    /// Make the file if it is missing.
    #[default(false)]
    create_if_missing: bool,
    /// Remove every line that starts with none of the keys.
    #[default(false)]
    prune: bool,
}

struct Setting {
    key: String,
    value: Value,
    /// How many more lines it may have. Negative for any number.
    allowed: i64,
}

/// The new text, and Salt's own kind of diff.
#[derive(Default)]
struct Draft {
    text: String,
    diff: Vec<String>,
}

impl State<Ctx> for KeyValue {
    fn inspect(mut self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (host, mut settings) = (ctx.host(), self.settings()?);
        let (edit, exists) = Edit::open_or_start(host, &self.name)?;
        match exists {
            false if self.create_if_missing => self.append_if_not_found = true,
            false if self.ignore_if_missing => {
                return Ok(Outcome::unchanged(format!("unable to open {}", self.name)).into());
            }
            false => return Err(missing(format!("unable to open {}", self.name))),
            true => {}
        }
        let (mut draft, mut pruned) = (Draft::default(), Vec::new());
        for line in edit.text()?.split_inclusive('\n') {
            let fold = |text: &str| if self.key_ignore_case { text.to_lowercase() } else { text.to_owned() };
            if self.prune && !settings.iter().any(|setting| fold(self.bare(line)).starts_with(&fold(&setting.key))) {
                pruned.push(format!("- {line}"));
                continue;
            }
            let key = self.bare(line).split_once(&self.separator).map(|(key, _)| fold(key));
            match settings.iter_mut().find(|setting| Some(fold(&setting.key)) == key) {
                Some(setting) => self.revise(line, setting, &mut draft),
                None => draft.text += line,
            }
        }
        self.add_missing(&settings, &mut draft);
        pruned.into_iter().for_each(|line| draft.diff.insert(draft.diff.len().min(1), line));
        if draft.text.as_bytes() == edit.old {
            return Ok(Outcome::unchanged("").into());
        }
        let changes = if self.show_changes {
            dict! { "diff" => draft.diff.concat() }
        } else {
            Dict::new()
        };
        let done = Outcome::changed(format!("File {} updated", self.name), changes.clone());
        let apply = move || host.edit(&edit.path, &draft.text).map(|()| done);
        Ok(Plan::new(format!("File {} is set to be changed", self.name), changes, apply).rehearsed().into())
    }

    refuses_extras!();
}

impl KeyValue {
    fn settings(&self) -> Result<Vec<Setting>> {
        let pairs = match (&self.key, &self.value, &self.key_values) {
            (Some(_), Some(_), Some(_)) => bail!("file.keyvalue can not combine key_values with key and value"),
            (Some(key), Some(value), None) => vec![(key.into(), value.clone())],
            (.., Some(pairs)) if !pairs.is_empty() => pairs.items(),
            _ => bail!("file.keyvalue needs `key` and `value`, or `key_values`"),
        };
        Ok(pairs.into_iter().map(|(key, value)| Setting { key: key.to_string(), value, allowed: self.count }).collect())
    }

    /// A line without what comments it out. As in Salt, with no `uncomment`, indentation counts as that.
    fn bare<'a>(&self, line: &'a str) -> &'a str {
        line.trim_start_matches(|c: char| self.uncomment.as_ref().map_or(c.is_whitespace(), |marks| marks.contains(c)))
    }

    fn revise(&self, line: &str, setting: &mut Setting, draft: &mut Draft) {
        let (key, value) = self.bare(line).split_once(&self.separator).unwrap_or_default();
        let fold =
            |text: &str| if self.value_ignore_case { text.trim().to_lowercase() } else { text.trim().to_owned() };
        let must_change = match self.bare(line).len() < line.len() {
            true => setting.allowed > 0,
            false => setting.allowed == 0 || fold(value) != fold(&setting.value.to_str()),
        };
        if !must_change {
            draft.text += line;
        } else if setting.allowed == 0 {
            draft.diff.push(format!("- {line}"));
        } else {
            let new = format!("{key}{}{}", self.separator, setting.value);
            let shown = match &setting.value {
                Value::Str(_) => format!("+ {new}\n"),
                other => format!("+ {} (from {} type)\n", new.trim_end(), other.type_name()),
            };
            draft.diff.extend([format!("- {line}"), shown]);
            draft.text.extend([new.as_str(), if line.ends_with("\r\n") { "\r\n" } else { "\n" }]);
        }
        setting.allowed -= i64::from(setting.allowed > 0);
    }

    fn add_missing(&self, settings: &[Setting], draft: &mut Draft) {
        let line = |setting: &Setting| format!("{}{}{}\n", setting.key, self.separator, setting.value);
        let mut lines: Vec<String> = settings.iter().filter(|setting| setting.allowed > 0).map(line).collect();
        let added = |lines: &[String]| lines.iter().map(|line| format!("+ {line}")).collect::<Vec<_>>();
        if !lines.is_empty() && self.append_if_not_found {
            let is_open = !draft.text.is_empty() && !draft.text.ends_with('\n');
            draft.text.extend([if is_open { "\n" } else { "" }, &lines.concat()]);
            draft.diff.extend([vec!["- <EOF>\n".into()], added(&lines), vec!["+ <EOF>\n".into()]].concat());
        } else if !lines.is_empty() && self.prepend_if_not_found {
            lines.reverse();
            draft.text.insert_str(0, &lines.concat());
            draft.diff.splice(..0, [vec!["  <SOF>\n".into()], added(&lines)].concat());
        }
    }
}
