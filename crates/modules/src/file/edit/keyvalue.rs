use natron_api::{Inspection, Outcome, Params, Plan, State, Unsupported};
use natron_data::{Dict, Result, Value, bail, dict, error};

use super::open_or_start;
use crate::Ctx;
use crate::encoding::Encoding;
use crate::file::paths::missing;
use crate::textfile::{indentation, shown, terminated};

/// Sets the values of keys in a file of `key=value` lines. It fails if a key is not there and may not be added. An
/// indented line counts only if the key is on no other.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(crate) struct KeyValue {
    /// The file's absolute path.
    name: String,
    /// One key.
    key: Option<String>,
    /// Its value.
    #[verbatim]
    value: Option<Value>,
    /// Several keys and their values.
    #[verbatim]
    key_values: Option<Dict>,
    /// What is between a key and its value. A line may have other spaces around it, which it keeps.
    #[default("=")]
    separator: String,
    /// Add keys that are missing at the end.
    #[default(false)]
    append_if_not_found: bool,
    /// Add keys that are missing at the start.
    #[default(false)]
    prepend_if_not_found: bool,
    _search_only: Unsupported,
    /// Show what changed.
    #[default(true)]
    show_changes: bool,
    /// Do nothing if the file is missing.
    #[default(false)]
    ignore_if_missing: bool,
    /// How many lines each key keeps, or -1 for all that are not commented out. The rest are removed.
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
    /// Remove every line that has none of the keys.
    #[default(false)]
    prune: bool,
    /// The file's encoding, if not UTF-8.
    encoding: Option<Encoding>,
}

struct Setting {
    key: String,
    value: Value,
}

/// A line that has one of the keys.
struct Assignment<'a> {
    /// Which of the settings it is.
    setting: usize,
    indentation: &'a str,
    is_commented: bool,
    /// The key and the separator, as the line spells them.
    lead: &'a str,
    value: &'a str,
}

/// The new text, and Salt's own kind of diff.
#[derive(Default)]
struct Draft {
    text: String,
    diff: Vec<String>,
}

impl State<Ctx> for KeyValue {
    fn inspect(mut self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let settings = self.settings()?;
        let mut file = open_or_start(host, &self.name, self.encoding)?;
        match file.exists {
            false if self.create_if_missing => self.append_if_not_found = true,
            false if self.ignore_if_missing => {
                return Ok(Outcome::unchanged(format!("unable to open {}", self.name)).into());
            }
            false => return Err(missing(format!("unable to open {}", self.name))),
            true => {}
        }
        let draft = self.edit(&file.old, &settings)?;
        file.text = draft.text;
        if !file.is_change() {
            return Ok(Outcome::unchanged("").into());
        }
        let diff = if self.show_changes { shown(&draft.diff.concat()) } else { "<show_changes=False>".to_owned() };
        let changes = dict! { "diff" => diff };
        let done = Outcome::changed(format!("File {} updated", self.name), changes.clone());
        let apply = move || file.save(host).map(|()| done);
        Ok(Plan::new(format!("File {} is set to be changed", self.name), changes, apply).rehearsed().into())
    }

    refuses_extras!();
}

impl KeyValue {
    fn settings(&self) -> Result<Vec<Setting>> {
        let pairs = match (&self.key, &self.value, &self.key_values) {
            (Some(_), Some(_), Some(_)) => {
                return Err(error!("file.keyvalue can not combine key_values with key and value").blaming("key_values"));
            }
            (Some(key), Some(value), None) => vec![(key.into(), value.clone())],
            (.., Some(pairs)) if !pairs.is_empty() => pairs.items(),
            _ => bail!("file.keyvalue needs `key` and `value`, or `key_values`"),
        };
        let mut settings = Vec::new();
        for (key, value) in pairs {
            let key = key.to_string();
            // A block of YAML ends in a line break that is no part of the value.
            let value = value.as_str().map_or(value.clone(), |text| text.trim_end_matches(['\r', '\n']).into());
            if key.trim().is_empty() || self.separator.is_empty() {
                bail!("neither a key nor the separator may be empty");
            }
            if format!("{key}{}{value}", self.separator).contains('\n') {
                bail!("the key {key} and its value must fit on one line");
            }
            settings.push(Setting { key, value });
        }
        Ok(settings)
    }

    fn edit(&self, text: &str, settings: &[Setting]) -> Result<Draft> {
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let assignments: Vec<_> = lines.iter().map(|line| self.assignment(line, settings)).collect();
        // An indented line may belong to a block, such as `Match` in `sshd_config`, so it is the last resort.
        let mut has_top_level = vec![false; settings.len()];
        for assignment in assignments.iter().flatten() {
            has_top_level[assignment.setting] |= assignment.indentation.is_empty();
        }
        // As in Salt, a key is rather added than taken from such a line if `uncomment` leaves out white space.
        let takes_indented = !(self.append_if_not_found || self.prepend_if_not_found)
            || self.uncomment.as_ref().is_none_or(|marks| marks.contains([' ', '\t']));
        let mut kept = vec![0; settings.len()];
        let mut draft = Draft::default();
        let mut pruned = Vec::new();
        for (line, assignment) in lines.iter().zip(&assignments) {
            let Some(assignment) = assignment else {
                match self.prune {
                    true => pruned.push(format!("- {line}")),
                    false => draft.text += line,
                }
                continue;
            };
            let kept = &mut kept[assignment.setting];
            let is_candidate =
                assignment.indentation.is_empty() || (takes_indented && !has_top_level[assignment.setting]);
            let has_room = if self.count < 0 { !assignment.is_commented } else { *kept < self.count };
            if is_candidate && has_room {
                *kept += 1;
                self.revise(line, assignment, &settings[assignment.setting].value, &mut draft);
            } else if !assignment.is_commented && (assignment.indentation.is_empty() || self.count == 0) {
                draft.diff.push(format!("- {line}"));
            } else {
                draft.text += line;
            }
        }
        let absent = settings.iter().zip(kept).filter(|(_, kept)| *kept == 0 && self.count != 0);
        self.add(&absent.map(|(setting, _)| setting).collect::<Vec<_>>(), &mut draft)?;
        // Salt lists them last first, after the diff's first line.
        let at = draft.diff.len().min(1);
        if at == 0 && !pruned.is_empty() {
            pruned.rotate_left(1);
        }
        draft.diff.splice(at..at, pruned.into_iter().rev());
        Ok(draft)
    }

    fn assignment<'a>(&self, line: &'a str, settings: &[Setting]) -> Option<Assignment<'a>> {
        let indentation = indentation(line);
        let rest = line[indentation.len()..].trim_end_matches('\n');
        let bare =
            rest.trim_start_matches(|symbol| self.uncomment.as_ref().is_some_and(|marks| marks.contains(symbol)));
        let assignments = settings.iter().enumerate().filter_map(|(index, setting)| {
            let value = self.after_separator(self.after_key(bare, setting.key.trim())?)?;
            let lead = &bare[..bare.len() - value.len()];
            Some(Assignment { setting: index, indentation, is_commented: bare != rest, lead, value })
        });
        // With a space for the separator, one key may be the start of another.
        assignments.max_by_key(|assignment| assignment.lead.len())
    }

    fn after_key<'a>(&self, text: &'a str, key: &str) -> Option<&'a str> {
        let (head, rest) = text.split_at_checked(key.len())?;
        (head == key || (self.key_ignore_case && head.to_lowercase() == key.to_lowercase())).then_some(rest)
    }

    fn after_separator<'a>(&self, text: &'a str) -> Option<&'a str> {
        let rest = text.trim_start_matches([' ', '\t']);
        match self.separator.trim() {
            "" => (rest != text).then_some(rest),
            separator => Some(rest.strip_prefix(separator)?.trim_start_matches([' ', '\t'])),
        }
    }

    fn revise(&self, line: &str, assignment: &Assignment<'_>, value: &Value, draft: &mut Draft) {
        let fold =
            |text: &str| if self.value_ignore_case { text.trim().to_lowercase() } else { text.trim().to_owned() };
        if !assignment.is_commented && fold(assignment.value) == fold(&value.to_str()) {
            draft.text += line;
            return;
        }
        let Assignment { indentation, lead, .. } = assignment;
        let lacks_space = self.separator.ends_with(' ') && assignment.value.is_empty() && !lead.ends_with([' ', '\t']);
        let written = value.to_str();
        let written = if lead.ends_with([' ', '\t']) { written.trim_start() } else { &written };
        let new = format!("{indentation}{lead}{}{written}", if lacks_space { " " } else { "" });
        draft.diff.push(format!("- {line}"));
        draft.diff.push(match value {
            Value::Str(_) => format!("+ {new}\n"),
            other => format!("+ {} (from {} type)\n", new.trim_end(), other.type_name()),
        });
        draft.text.extend([new.as_str(), if line.ends_with('\n') { "\n" } else { "" }]);
    }

    fn add(&self, absent: &[&Setting], draft: &mut Draft) -> Result<()> {
        if absent.is_empty() {
            return Ok(());
        }
        let mut lines: Vec<String> =
            absent.iter().map(|Setting { key, value }| format!("{key}{}{value}\n", self.separator)).collect();
        let added = |lines: &[String]| lines.iter().map(|line| format!("+ {line}")).collect::<Vec<_>>();
        if self.append_if_not_found {
            draft.text = terminated(&draft.text) + &lines.concat();
            draft.diff.extend([vec!["- <EOF>\n".into()], added(&lines), vec!["+ <EOF>\n".into()]].concat());
        } else if self.prepend_if_not_found {
            lines.reverse();
            draft.text.insert_str(0, &lines.concat());
            draft.diff.splice(..0, [vec!["  <SOF>\n".into()], added(&lines)].concat());
        } else {
            let keys: Vec<&str> = absent.iter().map(|setting| setting.key.as_str()).collect();
            return Err(missing(format!("Key not found in {}, so nothing was set: {}", self.name, keys.join(", ")))
                .hint("add `append_if_not_found: True`, or check `separator` and `uncomment`"));
        }
        Ok(())
    }
}
