//! Putting names and values into SQL, cutting a script into statements, and reading what the client prints.

use natron_data::{Dict, Value};

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// The session must not be in `NO_BACKSLASH_ESCAPES` mode.
pub fn literal(text: &str) -> String {
    format!(
        "'{}'",
        text.replace('\\', r"\\").replace('\'', "''").replace('\0', r"\0").replace('\n', r"\n").replace('\r', r"\r")
    )
}

/// The length of the quoted name or string that text starts with.
pub fn quoted_length(text: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while at < bytes.len() {
        match bytes[at] {
            b'\\' if bytes[0] != b'`' => at += 1,
            byte if byte == bytes[0] && bytes.get(at + 1) == Some(&byte) => at += 1,
            byte if byte == bytes[0] => return at + 1,
            _ => {}
        }
        at += 1;
    }
    text.len()
}

/// The statements of a script, without its comments. It follows `DELIMITER` lines, as the client does.
pub fn statements(script: &str) -> Vec<String> {
    let (mut found, mut statement, mut delimiter, mut rest) = (Vec::new(), String::new(), ";", script);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let is_directive = rest.get(..10).is_some_and(|word| word.eq_ignore_ascii_case("DELIMITER "));
        let has_dashes =
            rest.strip_prefix("--").is_some_and(|after| after.chars().next().is_none_or(char::is_whitespace));
        let (length, kept) = match first {
            _ if is_directive && statement.trim().is_empty() => {
                delimiter = rest[..through("\n")].split_whitespace().nth(1).unwrap_or(delimiter);
                (through("\n"), Some(""))
            }
            _ if rest.starts_with(delimiter) => {
                found.push(std::mem::take(&mut statement));
                (delimiter.len(), Some(""))
            }
            '\'' | '"' | '`' => (quoted_length(rest), None),
            _ if first == '#' || has_dashes => (through("\n"), Some("\n")),
            // The server reads the comments that start in these ways.
            _ if ["/*!", "/*+", "/*M!"].iter().any(|start| rest.starts_with(start)) => (through("*/"), None),
            _ if rest.starts_with("/*") => (through("*/"), Some(" ")),
            _ => (first.len_utf8(), None),
        };
        statement += kept.unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    found.push(statement);
    found.iter().map(|statement| statement.trim().to_owned()).filter(|statement| !statement.is_empty()).collect()
}

/// What one statement gave. With no rows, the client does not name the columns.
#[derive(Default)]
pub struct ResultSet {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

impl ResultSet {
    pub fn records(&self) -> Vec<Dict> {
        self.rows.iter().map(|row| self.columns.iter().zip(row).collect()).collect()
    }

    pub fn first_column(&self) -> Vec<String> {
        self.rows.iter().filter_map(|row| row.first()).map(Value::to_string).collect()
    }
}

/// Reads the client's `--xml`. That is not always well formed, as it prints control characters as they are.
pub fn result_sets(xml: &str) -> Vec<ResultSet> {
    let plain =
        |text: &str| text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&");
    let mut sets = Vec::<ResultSet>::new();
    for piece in xml.split('<') {
        let (tag, content) = piece.split_once('>').unwrap_or_default();
        if tag.starts_with("resultset ") {
            sets.push(ResultSet::default());
        }
        let Some(set) = sets.last_mut() else { continue };
        if tag == "row" {
            set.rows.push(Vec::new());
        } else if let Some((name, more)) = tag.strip_prefix("field name=\"").and_then(|rest| rest.split_once('"')) {
            if set.rows.len() == 1 {
                set.columns.push(plain(name));
            }
            if let Some(row) = set.rows.last_mut() {
                row.push(if more.contains("xsi:nil") { Value::None } else { plain(content).into() });
            }
        }
    }
    sets
}

#[cfg(test)]
mod tests {
    use super::*;

    fn awkward(random: &mut fastrand::Rng) -> String {
        (0..random.usize(..8)).filter_map(|_| random.choice("a;'\"`\\#-/*<&\n é".chars().collect::<Vec<_>>())).collect()
    }

    #[test]
    fn what_is_quoted_stays_in_its_statement() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let statement = format!("SELECT {}, {}", literal(&awkward(&mut random)), identifier(&awkward(&mut random)));
            let script = format!("-- it's\n{statement}; /* ; */\nDELIMITER $$\n{statement};x$$");
            assert_eq!(statements(&script), [statement.clone(), format!("{statement};x")]);
            assert!(statements(&awkward(&mut random)).iter().all(|statement| !statement.is_empty()));
        }
    }

    #[test]
    fn fields_are_read_back() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..1000 {
            let text = awkward(&mut random);
            let shown = text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
            let fields = format!(r#"<field name="{shown}">{shown}</field><field name="b" xsi:nil="true" />"#);
            let sets = result_sets(&format!(r#"<resultset statement="{shown}"><row>{fields}</row></resultset>"#));
            assert_eq!(sets[0].columns, [&text, "b"]);
            assert_eq!(sets[0].rows, [[text.into(), Value::None]]);
        }
    }
}
