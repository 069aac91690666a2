//! Punctuation that looks like ASCII, and arrives with text pasted from a web page or a word processor.

const LOOKALIKES: &[(char, &str, char)] = &[
    ('\u{a0}', "no-break space", ' '),
    ('\u{2007}', "figure space", ' '),
    ('\u{202f}', "narrow no-break space", ' '),
    ('\u{3000}', "ideographic space", ' '),
    ('\u{200b}', "zero-width space", ' '),
    ('\u{2010}', "hyphen", '-'),
    ('\u{2011}', "non-breaking hyphen", '-'),
    ('\u{2013}', "en dash", '-'),
    ('\u{2014}', "em dash", '-'),
    ('\u{2212}', "minus sign", '-'),
    ('\u{ff0d}', "full-width hyphen", '-'),
    ('\u{2018}', "curly quote", '\''),
    ('\u{2019}', "curly quote", '\''),
    ('\u{201c}', "curly quote", '"'),
    ('\u{201d}', "curly quote", '"'),
    ('\u{ff1a}', "full-width colon", ':'),
    ('\u{ff0c}', "full-width comma", ','),
    ('\u{ff08}', "full-width parenthesis", '('),
    ('\u{ff09}', "full-width parenthesis", ')'),
    ('\u{ff1d}', "full-width equals sign", '='),
];

/// A sentence that names the first look-alike in some text, and what to type instead.
pub fn hint(text: &str) -> Option<String> {
    let (found, name, meant) = text.chars().find_map(|c| LOOKALIKES.iter().find(|(lookalike, ..)| *lookalike == c))?;
    let meant = if *meant == ' ' { "an ordinary space".to_owned() } else { format!("`{meant}`") };
    Some(format!("the {name} `{found}` (U+{:04X}) looks pasted; type {meant} instead", *found as u32))
}

/// Whether an unquoted scalar was meant as an item of a list, but has a look-alike space before or after its dash.
pub(crate) fn spoils_item(text: &str) -> bool {
    let is_like =
        |character: char, meant: char| LOOKALIKES.iter().any(|(own, _, like)| *own == character && *like == meant);
    let is_space = |character: char| is_like(character, ' ');
    let unindented = text.trim_start_matches(|character| is_space(character) || character == ' ');
    match unindented.strip_prefix('-') {
        Some(rest) => rest.starts_with(is_space) || (unindented.len() < text.len() && rest.starts_with(' ')),
        None => false,
    }
}
