//! The lines of `/etc/hosts`. An edit touches only those of the address that it is about.

use std::collections::HashMap;
use std::net::IpAddr;

use natron_data::{Result, bail, error};

use crate::Ctx;
use crate::indexed::{Index, Indexed};
use crate::machine::{check_line, check_word, configured_path};
use crate::textfile::{indentation, shown, terminated};

/// An address with its names, or with no address, a line of comment.
#[derive(Clone, Default)]
pub(super) struct Row {
    pub address: String,
    pub names: Vec<String>,
    pub comment: String,
}

/// A line that has an address, in pieces that join up to it again.
struct Line<'a> {
    /// All that comes before the first name.
    lead: &'a str,
    names: &'a str,
    /// Spaces, the comment, and the line break.
    tail: &'a str,
}

impl<'a> Line<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let entry = line.split('#').next()?.trim_end();
        let address = entry.split_whitespace().next()?;
        let names = entry.trim_start()[address.len()..].trim_start();
        Some(Self { lead: &entry[..entry.len() - names.len()], names, tail: &line[entry.len()..] })
    }

    fn comment(&self) -> &str {
        self.tail.split_once('#').map_or("", |(_, comment)| comment.trim())
    }

    fn with_names(&self, names: &str) -> String {
        format!("{}{}{names}{}", self.lead, if self.names.is_empty() { "\t\t" } else { "" }, self.tail)
    }

    fn with_comment(&self, comment: &str) -> String {
        let gap = if self.tail.contains('#') { indentation(self.tail) } else { "\t\t" };
        let comment = if comment.is_empty() { String::new() } else { format!("{gap}# {comment}") };
        format!("{}{}{comment}\n", self.lead, self.names)
    }
}

/// One IPv6 address has many spellings.
pub(super) fn is_same_address(left: &str, right: &str) -> bool {
    left == right || left.parse::<IpAddr>().is_ok_and(|left| right.parse() == Ok(left))
}

pub(super) struct Hosts(Indexed<Rows>);

#[derive(Default)]
struct Rows {
    all: Vec<Row>,
    by_address: HashMap<Result<IpAddr, String>, usize>,
    by_name: HashMap<String, Vec<usize>>,
}

fn address_key(address: &str) -> Result<IpAddr, String> {
    address.parse().map_err(|_| shown(address))
}

impl Index for Rows {
    fn of(text: &str) -> Self {
        let Self { mut all, mut by_address, mut by_name } = Self::default();
        for text in text.lines().filter(|text| !text.trim().is_empty()) {
            let Some(line) = Line::parse(text) else {
                all.push(Row { comment: shown(text.trim()), ..Row::default() });
                continue;
            };
            let address = line.lead.trim();
            let place = *by_address.entry(address_key(address)).or_insert_with(|| {
                all.push(Row { address: shown(address), ..Row::default() });
                all.len() - 1
            });
            all[place].names.extend(line.names.split_whitespace().map(shown));
            if !line.comment().is_empty() {
                all[place].comment = shown(line.comment());
            }
        }
        for (place, row) in all.iter().enumerate() {
            for name in &row.names {
                let places = by_name.entry(name.clone()).or_default();
                places.extend((places.last() != Some(&place)).then_some(place));
            }
        }
        Self { all, by_address, by_name }
    }
}

impl Hosts {
    pub fn read(ctx: &Ctx) -> Result<Self> {
        Indexed::read(ctx, configured_path(ctx, "hosts.file", "/etc/hosts")?).map(Self)
    }

    pub fn save(&self, ctx: &Ctx) -> Result<bool> {
        self.0.file().save(ctx.host()).map(|()| true)
    }

    /// One for each address, however many lines it has, and one for each comment.
    pub fn rows(&self) -> &[Row] {
        &self.0.index().all
    }

    pub fn row(&self, address: &str) -> Row {
        let place = self.0.index().by_address.get(&address_key(address));
        place.map(|place| self.rows()[*place].clone()).unwrap_or_default()
    }

    pub fn addresses_of(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.index().by_name.get(name).into_iter().flatten().map(|place| self.rows()[*place].address.as_str())
    }

    /// `names` may be several, with spaces between them.
    pub fn has(&self, address: &str, names: &str) -> bool {
        names.split_whitespace().all(|name| self.addresses_of(name).any(|held| is_same_address(held, address)))
    }

    /// Offers each of an address's lines, with its number among them, to be rewritten. Returns how many there are.
    fn revise(&mut self, address: &str, rewrite: impl Fn(usize, &Line<'_>) -> Option<String>) -> usize {
        let mut text = String::new();
        let mut count = 0;
        for old in self.0.text().split_inclusive('\n') {
            match Line::parse(old).filter(|line| is_same_address(line.lead.trim(), address)) {
                Some(line) => {
                    text += rewrite(count, &line).as_deref().unwrap_or(old);
                    count += 1;
                }
                None => text += old,
            }
        }
        self.0.set_text(text);
        count
    }

    fn append(&mut self, address: &str, names: &str) {
        self.0.set_text(format!("{}{address}\t\t{names}\n", terminated(self.0.text())));
    }

    /// The names go after all that the address has, since its first name is the one that it is known by.
    pub fn add(&mut self, address: &str, names: &str) -> Result<()> {
        check_entry(address, names)?;
        let new = names.split_whitespace().filter(|name| !self.has(address, name)).collect::<Vec<_>>().join(" ");
        match self.revise(address, |_, _| None).checked_sub(1) {
            Some(last) => {
                let extended = |line: &Line<'_>| line.with_names(format!("{} {new}", line.names).trim());
                self.revise(address, |index, line| (index == last).then(|| extended(line)));
            }
            None => self.append(address, &new),
        }
        Ok(())
    }

    /// An address's comment is that of its last line to have one.
    pub fn set_comment(&mut self, address: &str, comment: &str) -> Result<()> {
        check_line("the comment", comment)?;
        let count = self.revise(address, |_, _| None);
        self.revise(address, |index, line| {
            (index + 1 == count || comment.is_empty()).then(|| line.with_comment(comment))
        });
        Ok(())
    }

    pub fn remove(&mut self, address: &str, names: &str) {
        self.revise(address, |_, line| {
            let is_kept = |held: &&str| names.split_whitespace().all(|name| name != held.trim());
            let kept: String = line.names.split_inclusive([' ', '\t']).filter(is_kept).collect();
            (kept != line.names)
                .then(|| if kept.trim().is_empty() { String::new() } else { line.with_names(kept.trim()) })
        });
    }

    /// Gives an address just these names. With none, it is removed.
    pub fn set(&mut self, address: &str, names: &str, comment: Option<&str>) -> Result<()> {
        check_entry(address, names)?;
        let names = names.split_whitespace().collect::<Vec<_>>().join(" ");
        let count = self.revise(address, |index, line| {
            Some(if index == 0 && !names.is_empty() { line.with_names(&names) } else { String::new() })
        });
        if count == 0 && !names.is_empty() {
            self.append(address, &names);
        }
        comment.map_or(Ok(()), |comment| self.set_comment(address, comment))
    }
}

fn check_entry(address: &str, names: &str) -> Result<()> {
    if address.split('%').next().is_none_or(|bare| bare.parse::<IpAddr>().is_err()) {
        return Err(error!("Invalid IP Address for {names} ({address})").blaming("ip"));
    }
    if names.contains('#') {
        bail!("a host's name may not hold `#`");
    }
    names.split_whitespace().chain([address]).try_for_each(|word| check_word("a host's name", word))
}
