//! The `key` outputter, and `no_return`: short lists under coloured headings.

use std::fmt::Write;

use natron_data::{Dict, Value};

use super::Printer;

const HEADINGS: [(&str, &str, &str); 5] = [
    ("local", "Local", "MAGENTA"),
    ("minions", "Accepted", "GREEN"),
    ("minions_denied", "Denied", "MAGENTA"),
    ("minions_pre", "Unaccepted", "RED"),
    ("minions_rejected", "Rejected", "BLUE"),
];

pub(super) fn fits(listing: &Dict) -> bool {
    listing.keys().iter().all(|directory| HEADINGS.iter().any(|(own, ..)| directory == own))
}

pub(super) fn write(out: &mut String, printer: &Printer, listing: &Dict) {
    let end = &printer.palette.end;
    for (directory, heading, color) in HEADINGS {
        let Some(keys) = listing.get(directory) else { continue };
        _ = writeln!(out, "{}{heading} Keys:{end}", printer.palette.named(&format!("LIGHT_{color}")));
        let mut lines: Vec<_> = match &keys {
            Value::Dict(keys) => {
                keys.items().iter().map(|(id, about)| (id.to_string(), format!(":  {about}"))).collect()
            }
            ids => ids.to_vec().iter().flatten().map(|id| (id.to_string(), String::new())).collect(),
        };
        lines.sort();
        lines.iter().for_each(|(id, about)| {
            _ = writeln!(out, "{}{}{about}{end}", printer.palette.named(color), printer.harmless(id))
        });
    }
}

pub(super) fn write_absences(out: &mut String, printer: &Printer, absences: &Dict) {
    let cyan = &printer.palette.cyan;
    let red = &printer.palette.red;
    let end = &printer.palette.end;
    for (id, text) in absences.items() {
        _ = writeln!(out, "{cyan}{}{end}:", printer.harmless(&id.to_str()));
        for line in printer.harmless(&text.to_str()).split('\n') {
            _ = writeln!(out, "{red}    {line}{end}");
        }
    }
}
