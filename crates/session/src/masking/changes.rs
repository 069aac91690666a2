//! A state's changes as lines for a person to review.

use natron_api::Subject;
use natron_data::secrets::{MASK, Redactor, looks_secret, sounds_secret};
use natron_data::{Dict, Value, posix};
use natron_engine::Chunk;

use super::audience::{Audience, Audiences};
use super::masker::{Masker, shown};
use crate::declared;

/// The most lines that one state shows.
const MAX_LINES: usize = 2000;

/// Shows what the states of one run would change on this machine.
pub(crate) struct Reviewer {
    pub masker: Masker,
    pub audiences: Audiences,
    pub redactor: Redactor,
}

/// Whether a state hides its own changes from a run's report.
pub fn is_discreet(chunk: &Chunk) -> bool {
    let is_off = |option: &str| chunk.low.get(option).is_some_and(|value| !value.is_truthy());
    is_off("show_changes") || is_off("show_diff") || chunk.low.flag("no_log")
}

impl Reviewer {
    pub fn changes(&self, chunk: &Chunk, changes: &Dict, new_file: Option<&[u8]>) -> Vec<String> {
        if is_discreet(chunk) || chunk.low.flag("contents_pillar") {
            return vec!["(The changes are hidden.)".to_owned()];
        }
        let (mut lines, name) = (Vec::new(), chunk.name.to_str());
        self.flatten(chunk, &name, "", &changes.clone().into(), &mut lines);
        // Salt's report of a link does not say where it is to lead.
        if declared::subject(chunk) == Subject::Link && chunk.low.contains("target") {
            lines.push(format!("target: {}", shown(chunk, "target", Some(&self.masker))));
        }
        if let Some(content) = new_file.filter(|content| !posix::is_binary(content)) {
            let diff = String::from_iter(String::from_utf8_lossy(content).lines().map(|line| format!("+{line}\n")));
            lines.extend(self.diff(&name, &diff));
        }
        if let Some(more) = lines.len().checked_sub(MAX_LINES + 1) {
            lines.splice(MAX_LINES.., [format!("(And {} more lines.)", more + 1)]);
        }
        lines
    }

    /// A comment, or other text that may quote a state's arguments.
    pub fn text(&self, chunk: Option<&Chunk>, text: &str) -> String {
        let mut text = text.to_owned();
        if let Some(chunk) = chunk.filter(|chunk| chunk.name.is_truthy()) {
            text = text.replace(&*chunk.name.to_str(), &shown(chunk, "name", Some(&self.masker)));
        }
        Vec::from_iter(text.lines().map(|line| self.redactor.redact(line))).join("\n")
    }

    /// `path` is the file that a diff at this level is of.
    fn flatten(&self, chunk: &Chunk, path: &str, lead: &str, value: &Value, lines: &mut Vec<String>) {
        let line = match value.as_dict() {
            Some(pair) if pair.len() == 2 && pair.contains("old") && pair.contains("new") => {
                let [old, new] = ["old", "new"].map(|key| pair.get(key).filter(|own| *own != ""));
                format!(
                    "{lead}{} -> {}",
                    old.unwrap_or_else(|| "nothing".into()),
                    new.unwrap_or_else(|| "nothing".into())
                )
            }
            Some(entries) => {
                for (key, value) in entries.items() {
                    match (&*key.to_str(), value.as_str()) {
                        ("diff", Some(diff)) if diff.starts_with("---") => {
                            lines.extend(lead.strip_suffix(' ').map(|lead| self.masker.line(lead, Audience::Public)));
                            lines.extend(self.diff(path, diff));
                        }
                        // A directory inside a tree is named twice.
                        (key, _) if key == path && !lead.is_empty() => self.flatten(chunk, path, lead, &value, lines),
                        (key, _) => {
                            let path = if key.starts_with('/') { key } else { path };
                            self.flatten(chunk, path, &format!("{lead}{key}: "), &value, lines);
                        }
                    }
                }
                return;
            }
            None => format!("{lead}{value}"),
        };
        lines.push(match Audiences::of_name(chunk) {
            Audience::Public => without_secret_words(&self.masker.line(&line, Audience::Public)),
            Audience::Restricted => self.text(Some(chunk), &line),
        });
    }

    /// Pillar no longer has the secret of a line that goes, so that is masked as the line that takes its place.
    fn diff(&self, path: &str, diff: &str) -> Vec<String> {
        let audience = self.audiences.of_file(path);
        let masked = |line: &str| match line.split_at_checked(1) {
            Some((sign @ ("+" | "-" | " "), body)) => {
                let body = self.masker.line(body, audience);
                format!("{sign}{}", if sign == "+" { body } else { without_secret_words(&body) })
            }
            _ => line.to_owned(),
        };
        // In the diff of `file.append`, an empty line follows each heading.
        let body = diff.lines().filter(|line| !line.is_empty()).skip(if diff.starts_with("---") { 2 } else { 0 });
        let mut lines = Vec::from_iter(body.take(MAX_LINES + 1000).map(masked));
        let leads = Vec::from_iter(
            lines.iter().filter_map(|line| Some(line.strip_prefix('+')?.split_once(MASK)?.0.to_owned())),
        );
        for line in lines.iter_mut().filter(|line| line.starts_with('-')) {
            if let Some(lead) = leads.iter().filter(|lead| line[1..].starts_with(*lead)).min_by_key(|lead| lead.len()) {
                *line = format!("-{lead}{MASK}");
            }
        }
        lines
    }
}

/// Masks what follows a key that sounds like a secret's, and words that look like secrets.
pub fn without_secret_words(line: &str) -> String {
    let indent = line.len() - line.trim_start().len();
    let end_of_key = line.find([':', '=']).or_else(|| Some(indent + line[indent..].find([' ', '\t'])?));
    let key = end_of_key.and_then(|end| line[..end].split_whitespace().next_back());
    if let Some(end) = end_of_key.filter(|_| key.is_some_and(sounds_secret)) {
        let value = line[end + 1..].trim_start();
        if !["", "yes", "no", "true", "false", "on", "off"].contains(&&*value.to_lowercase()) && !value.starts_with('/')
        {
            return format!("{}{MASK}", &line[..line.len() - value.len()]);
        }
    }
    let hide = |word| if looks_secret(word) && !word.starts_with('/') && word.len() > 12 { MASK } else { word };
    Vec::from_iter(line.split(' ').map(hide)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_secret_is_masked_by_its_key_or_its_look() {
        for (line, shown) in [
            ("  db_password = hunter2", "  db_password = **********"),
            ("requirepass hunter2", "requirepass **********"),
            ("url postgres://shop:hunter2@db/shop", "url **********"),
            ("PasswordAuthentication no", "PasswordAuthentication no"),
            ("ssl_certificate_key /etc/ssl/shop.key;", "ssl_certificate_key /etc/ssl/shop.key;"),
            ("workers = 4", "workers = 4"),
            ("密码", "密码"),
        ] {
            assert_eq!(without_secret_words(line), shown);
        }
    }
}
