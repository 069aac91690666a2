//! The replacement of `re.sub`.

use super::escapes::{Cursor, Numbered, control};
use super::program::Program;
use super::{Match, Subject, symbols};
use crate::Result;

/// Literal bytes, and the places among them where groups go.
pub(super) struct Template {
    literal: Vec<u8>,
    groups: Vec<(usize, usize)>,
}

impl Template {
    pub fn parse<T: Subject + ?Sized>(text: &T, program: &Program) -> Result<Self> {
        let symbols = symbols(text);
        let mut cursor = Cursor::new(&symbols, "replacement");
        let mut template = Self { literal: Vec::new(), groups: Vec::new() };
        while let Some(c) = cursor.next() {
            match if c == '\\' { escape(&mut cursor, program)? } else { Numbered::Char(c) } {
                Numbered::Char(c) if text.as_text().is_none() => template.literal.push(c as u8),
                Numbered::Char(c) => template.literal.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                Numbered::Group(number) if number <= program.group_count => {
                    template.groups.push((template.literal.len(), number))
                }
                Numbered::Group(number) => return Err(cursor.error(format!("invalid group reference {number}"))),
            }
        }
        Ok(template)
    }

    pub fn expand<T: Subject + ?Sized>(&self, found: &Match<T>, out: &mut Vec<u8>) {
        let mut done = 0;
        for &(at, number) in &self.groups {
            out.extend_from_slice(&self.literal[done..at]);
            out.extend_from_slice(found.group(number).map_or(&[], AsRef::as_ref));
            done = at;
        }
        out.extend_from_slice(&self.literal[done..]);
    }
}

fn escape(cursor: &mut Cursor, program: &Program) -> Result<Numbered> {
    match cursor.peek() {
        Some('0'..='9') => cursor.numbered(),
        // Before anything but a letter, the backslash stays.
        Some(c) if c != '\\' && !c.is_ascii_alphabetic() => Ok(Numbered::Char('\\')),
        _ => match cursor.escaped()? {
            'g' if cursor.eat('<') => {
                let name = cursor.name('>')?;
                let named = program.names.iter().find(|(known, _)| *known == name).map(|(_, number)| *number);
                named.or(name.parse().ok()).map(Numbered::Group).ok_or_else(|| cursor.error("unknown group name"))
            }
            letter => control(letter).map(Numbered::Char).ok_or_else(|| {
                cursor.error(format!("bad escape \\{letter}")).hint("write two backslashes for a literal one")
            }),
        },
    }
}
