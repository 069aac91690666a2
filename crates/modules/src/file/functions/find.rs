use std::path::Path;
use std::time::SystemTime;

use natron_api::{Params, Rest, function};
use natron_data::digest::Algorithm;
use natron_data::regex::{Flags, Pattern};
use natron_data::{Result, Value, error, glob, order};
use natron_host::{Command, Host, Metadata};

use super::status::{seconds, spellings};
use crate::file::access::{group_name, user_name};
use crate::file::paths::{matching, text};
use crate::source::hash_file;
use crate::{Ctx, words};

#[derive(Params)]
pub(crate) struct Criteria {
    /// A shell pattern for the name.
    name: Option<String>,
    /// The same, in any case.
    iname: Option<String>,
    /// A regular expression for the start of the name.
    regex: Option<String>,
    /// The same, in any case.
    iregex: Option<String>,
    /// Letters for the kinds wanted, of `bcdpfls`.
    type_: Option<String>,
    /// Names or ids of users.
    owner: Option<String>,
    /// Names or ids of groups.
    group: Option<String>,
    /// Such as `10k`, `+1m` for at least, or `-1m` for at most.
    size: Option<String>,
    /// Such as `1w3d` for older than that, or `-2h` for newer.
    mtime: Option<String>,
    /// A regular expression for the content.
    grep: Option<String>,
    /// The fewest levels down.
    #[default(0)]
    mindepth: usize,
    /// The most levels down.
    maxdepth: Option<usize>,
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|item| !item.is_empty())
}

impl Criteria {
    fn accept(&self, host: &Host, path: &Path, file: &Metadata) -> Result<bool> {
        let name = text(path.file_name().unwrap_or_default().as_ref());
        let starts = |regex: &str, flags| Ok(Pattern::new(regex, flags)?.match_start(&name)?.is_some());
        let is_one_of =
            |list: &str, id: u32, name: Value| items(list).any(|item| name == item || id.to_string() == item);
        let holds = |regex: &str| {
            Ok(file.is_file() && Pattern::new(regex.as_bytes(), Flags::NONE)?.is_found(&host.read(path)?)?)
        };
        let test =
            |given: &Option<String>, check: &dyn Fn(&str) -> Result<bool>| given.as_deref().map_or(Ok(true), check);
        Ok(test(&self.name, &|pattern| Ok(glob::matches(pattern, &name)))?
            && test(&self.iname, &|pattern| Ok(glob::matches(&pattern.to_lowercase(), &name.to_lowercase())))?
            && test(&self.regex, &|regex| starts(regex, Flags::NONE))?
            && test(&self.iregex, &|regex| starts(regex, Flags::IGNORECASE))?
            && test(&self.type_, &|kinds| Ok(kinds.contains(spellings(file.kind).1)))?
            && test(&self.owner, &|users| Ok(is_one_of(users, file.uid, user_name(host, file.uid))))?
            && test(&self.group, &|groups| Ok(is_one_of(groups, file.gid, group_name(host, file.gid))))?
            && test(&self.size, &|size| has_size(size, file.size))?
            && test(&self.mtime, &|age| has_age(age, file.modified))?
            && test(&self.grep, &holds)?)
    }
}

fn has_size(wanted: &str, size: u64) -> Result<bool> {
    let text = wanted.trim().trim_start_matches(['+', '-']).to_lowercase();
    let power = text.chars().last().and_then(|unit| "bkmgt".find(unit));
    let number: f64 = text[..text.len() - usize::from(power.is_some())]
        .trim()
        .parse()
        .map_err(|_| error!("invalid size: \"{wanted}\""))?;
    let unit = 1_u64 << (10 * power.unwrap_or(0));
    let limit = (number * unit as f64) as u64;
    Ok(match wanted.trim().chars().next() {
        Some('+') => size >= limit,
        Some('-') => size <= limit,
        _ => (limit..limit.saturating_add(unit)).contains(&size),
    })
}

fn has_age(wanted: &str, modified: SystemTime) -> Result<bool> {
    const UNITS: [(char, f64); 5] = [('w', 604_800.0), ('d', 86_400.0), ('h', 3600.0), ('m', 60.0), ('s', 1.0)];
    let mut age = 0.0;
    for part in wanted.trim_start_matches(['+', '-']).to_lowercase().split_inclusive(char::is_alphabetic) {
        let (number, unit) = UNITS
            .iter()
            .find_map(|(letter, unit)| Some((part.strip_suffix(*letter)?, *unit)))
            .unwrap_or((part, 86_400.0));
        age += number.trim().parse::<f64>().map_err(|_| error!("invalid time interval: '{wanted}'"))? * unit;
    }
    Ok((seconds(SystemTime::now()) - seconds(modified) >= age) != wanted.starts_with('-'))
}

#[derive(Params)]
pub(crate) struct Actions {
    /// What to give for each, of `path`, `name`, `size`, `type`, `mode`, `mtime`, `user`, `group` and `md5`.
    print: Option<String>,
    /// Remove those of these kinds, or with `a`, of any kind.
    delete: Option<String>,
    /// A command to run for each, in which `{}` is the path.
    exec: Option<String>,
    /// With `delete`, remove nothing.
    #[default(false)]
    test: bool,
}

impl Actions {
    fn perform(&self, host: &Host, path: &Path, file: &Metadata, results: &mut Vec<Value>) -> Result<()> {
        if self.delete.as_ref().is_some_and(|kinds| !kinds.contains('a') && !kinds.contains(spellings(file.kind).1)) {
            return Ok(());
        }
        if self.print.is_some() || (self.delete.is_none() && self.exec.is_none()) {
            let fields = items(self.print.as_deref().unwrap_or("path")).map(|name| field(host, path, file, name));
            results.push(match fields.collect::<Result<Vec<_>>>()? {
                fields if fields.len() == 1 => fields[0].clone(),
                fields => fields.into(),
            });
        }
        if let Some(line) = &self.exec {
            let words: Vec<String> = words::split(line)?.iter().map(|word| word.replace("{}", &text(path))).collect();
            let Some((program, args)) = words.split_first() else {
                return Err(error!("`exec` is empty").blaming("exec"));
            };
            results.push(
                format!("{}:\n{}\n", words.join(" "), host.run(&Command::new(program).args(args))?.stdout_text())
                    .into(),
            );
        }
        if self.delete.is_some() {
            if !self.test {
                host.remove_tree(path)?;
            }
            results.push(text(path).into());
        }
        Ok(())
    }
}

fn field(host: &Host, path: &Path, file: &Metadata, name: &str) -> Result<Value> {
    Ok(match name {
        "path" => text(path).into(),
        "name" => text(path.file_name().unwrap_or_default().as_ref()).into(),
        "size" => file.size.into(),
        "type" => spellings(file.kind).1.into(),
        "mode" => (file.mode & 0o777).into(),
        "mtime" => (seconds(file.modified) as i64).into(),
        "user" => user_name(host, file.uid),
        "group" => group_name(host, file.gid),
        "md5" if file.is_file() => hash_file(host, Algorithm::Md5, path)?.into(),
        "md5" => "".into(),
        _ => return Err(error!("`print` has no field {name}").blaming("print")),
    })
}

/// Finds the paths at and below those that match a shell pattern, and that meet all of the criteria.
#[function]
#[returns(List)]
pub(crate) fn find(
    ctx: &Ctx,
    /// Where to start: a path, or a shell pattern.
    path: String,
    /// `delete` removes the files found.
    words: Rest,
    criteria: Criteria,
    mut actions: Actions,
) -> Result<Vec<Value>> {
    let host = ctx.host();
    let mut results = Vec::new();
    if words.0.contains(&"delete".into()) {
        actions.delete = Some("f".into());
    }
    for top in matching(host, &path) {
        let inside = if host.is_dir(&top) {
            host.walk_to_depth(&top, criteria.maxdepth.unwrap_or(usize::MAX))?
        } else {
            Vec::new()
        };
        // An action may remove or change what the walk has seen.
        let only_looks = actions.delete.is_none() && actions.exec.is_none();
        for (path, seen) in
            [(top.clone(), None)].into_iter().chain(inside.into_iter().map(|(path, file)| (path, Some(file))))
        {
            let depth = path.components().count() - top.components().count();
            let file = match seen.filter(|file| only_looks && !file.is_symlink()) {
                None => host.stat(&path).ok().flatten().or(host.lstat(&path)?),
                seen => seen,
            };
            let Some(file) = file else { continue };
            if depth >= criteria.mindepth && criteria.accept(host, &path, &file)? {
                actions.perform(host, &path, &file, &mut results)?;
            }
        }
    }
    let mut keyed: Vec<(Value, ())> = results.into_iter().map(|result| (result, ())).collect();
    order::sort_by_key(&mut keyed);
    Ok(keyed.into_iter().map(|(result, ())| result).collect())
}
