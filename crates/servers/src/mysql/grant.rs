//! The text of a grant, as a tree writes it and as `SHOW GRANTS` does.

use natron_api::function;
use natron_data::{Dict, Result, bail, dict, error};
use natron_modules::Ctx;

use super::sql::{identifier, quoted_length};

pub const ALL: &str = "ALL PRIVILEGES";
pub const GRANT_OPTION: &str = "GRANT OPTION";

/// Words, quoted names and single marks.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |symbol: char| symbol.is_alphanumeric() || "_$".contains(symbol);
    let (mut found, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let (token, after) = rest.split_at(match first {
            '`' | '\'' | '"' => quoted_length(rest),
            _ if is_word(first) => rest.find(|symbol| !is_word(symbol)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        });
        found.push(token);
        rest = after.trim_start();
    }
    found
}

fn unquoted(token: &str) -> String {
    let inside = |quote: &str| Some(token.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote));
    ["`", "'", "\""].into_iter().find_map(inside).unwrap_or_else(|| token.to_owned())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Privilege {
    pub name: String,
    pub column: Option<String>,
}

impl Privilege {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), column: None }
    }

    pub fn list(text: &str) -> Result<Vec<Self>> {
        Self::read(&tokens(text))
            .ok_or_else(|| error!("Invalid grant: expected privileges with commas between them").blaming("grant"))
    }

    fn read(mut tokens: &[&str]) -> Option<Vec<Self>> {
        let mut found = Vec::new();
        loop {
            let is_word = |token: &&&str| token.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let (words, mut rest) = tokens.split_at(tokens.iter().take_while(is_word).count());
            let name = Some(words.join(" ").to_uppercase()).filter(|name| !name.is_empty())?;
            if let ["(", inside @ ..] = rest {
                let end = inside.iter().position(|token| *token == ")")?;
                for column in inside[..end].split(|token| *token == ",") {
                    let [column] = column else { return None };
                    found.push(Self { name: name.clone(), column: Some(unquoted(column)) });
                }
                rest = &inside[end + 1..];
            } else {
                found.push(Self::named(if name == "ALL" { ALL } else { &name }));
            }
            match rest {
                [] => return Some(found),
                [",", more @ ..] => tokens = more,
                _ => return None,
            }
        }
    }

    pub fn sql(&self) -> String {
        self.column
            .as_ref()
            .map_or_else(|| self.name.clone(), |column| format!("{} ({})", self.name, identifier(column)))
    }

    /// MariaDB takes several names for some privileges, and shows one.
    pub fn is(&self, other: &Self) -> bool {
        let key = |Self { name, column }: &Self| {
            let name = name.replace('_', " ").replace("REPLICATION CLIENT", "BINLOG MONITOR");
            let words = name.split(' ').map(|word| if word == "REPLICA" { "SLAVE" } else { word });
            (words.collect::<Vec<_>>().join(" "), column.as_deref().map(str::to_lowercase))
        };
        key(self) == key(other)
    }
}

/// What privileges are on, as SQL: `*.*`, a database's `.*`, a table, or a routine after its keyword.
#[derive(Clone, Debug, PartialEq)]
pub struct Target(pub String);

impl Target {
    /// With `escape`, the two names are as they are, and an underscore in a database's is no wildcard.
    pub fn given(text: &str, escape: bool) -> Result<Self> {
        let quote = |name: &str, is_pattern| if name == "*" { name.to_owned() } else { quoted(name, is_pattern) };
        let target = match text.rsplit_once('.') {
            Some((database, table)) if escape => {
                Some(Self(format!("{}.{}", quote(database, table == "*"), quote(table, false))))
            }
            _ => Self::read(&tokens(text)),
        };
        target.ok_or_else(|| error!("expected DATABASE.TABLE, where either may be `*`").in_argument("database"))
    }

    fn read(tokens: &[&str]) -> Option<Self> {
        let quote = |token: &str| if token == "*" { token.to_owned() } else { identifier(&unquoted(token)) };
        let [keywords @ .., database, ".", table] = tokens else { return None };
        let keyword = match &*keywords.join(" ").to_uppercase() {
            "" | "TABLE" => String::new(),
            routine @ ("FUNCTION" | "PROCEDURE" | "PACKAGE" | "PACKAGE BODY") => format!("{routine} "),
            _ => return None,
        };
        Some(Self(format!("{keyword}{}.{}", quote(database), quote(table))))
    }

    /// As in Salt, a grant counts whether or not its underscores are escaped.
    pub fn is(&self, other: &Self) -> bool {
        self.0.replace('\\', "") == other.0.replace('\\', "")
    }
}

fn quoted(name: &str, is_pattern: bool) -> String {
    if is_pattern { identifier(&name.replace('_', r"\_")) } else { identifier(name) }
}

/// One line of `SHOW GRANTS`.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub privileges: Vec<Privilege>,
    pub target: Target,
}

impl Grant {
    /// It gives nothing for the grant of a role or a proxy.
    pub fn read(line: &str) -> Option<Self> {
        let tokens = tokens(line);
        let [privileges, target, tail] = parts(&tokens)?;
        let mut privileges = Privilege::read(privileges)?;
        if tail.windows(2).any(|pair| pair == ["GRANT", "OPTION"]) {
            privileges.push(Privilege::named(GRANT_OPTION));
        }
        Some(Self { privileges, target: Target::read(target)? })
    }

    /// What [`Grant::read`] reads back, if there is a privilege.
    pub fn line(&self) -> String {
        format!("GRANT {} ON {} TO", listed(&self.privileges), self.target.0)
    }
}

pub fn listed(privileges: &[Privilege]) -> String {
    privileges.iter().map(Privilege::sql).collect::<Vec<_>>().join(", ")
}

/// What follows `GRANT`, `ON` and `TO`.
fn parts<'a>(tokens: &'a [&'a str]) -> Option<[&'a [&'a str]; 3]> {
    let cut = |tokens: &'a [&'a str], word: &str| {
        let at = tokens.iter().position(|token| token.eq_ignore_ascii_case(word))?;
        Some((&tokens[..at], &tokens[at + 1..]))
    };
    let (_, rest) = cut(tokens, "GRANT").filter(|(before, _)| before.is_empty())?;
    let (privileges, rest) = cut(rest, "ON")?;
    let (target, tail) = cut(rest, "TO")?;
    Some([privileges, target, tail])
}

/// Takes a `GRANT` statement apart, into its `grant`, `database`, `user` and `host`.
#[function]
#[pure]
#[returns(Dict)]
pub fn tokenize_grant(
    _: &Ctx,
    /// The statement.
    grant: String,
) -> Result<Dict> {
    let tokens = tokens(&grant);
    let Some([privileges, target, [user, tail @ ..]]) = parts(&tokens) else {
        bail!("expected GRANT ... ON ... TO ...")
    };
    let host = if let ["@", host, ..] = tail { unquoted(host) } else { String::new() };
    let shown = |Privilege { name, column }| [Some(name), column].into_iter().flatten().collect::<Vec<_>>().join(".");
    let privileges: Vec<_> = Privilege::read(privileges).unwrap_or_default().into_iter().map(shown).collect();
    Ok(dict! { "user" => unquoted(user), "host" => host, "grant" => privileges, "database" => target.concat() })
}

/// Quotes a name for SQL.
#[function]
#[pure]
pub fn quote_identifier(
    _: &Ctx,
    /// The name.
    identifier: String,
    /// Escape its underscores too, as a grant on a database needs.
    #[default(false)]
    for_grants: bool,
) -> Result<String> {
    Ok(quoted(&identifier, for_grants))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_with_any_names_is_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut name = || -> String {
                (0..random.usize(1..5))
                    .filter_map(|_| random.choice(["a", " ON ", " TO ", "`", "'", "\\", ",", ")", "_"]))
                    .collect()
            };
            let privileges =
                vec![Privilege::named("LOCK TABLES"), Privilege { name: "SELECT".into(), column: Some(name()) }];
            let grant = Grant { privileges, target: Target::given(&format!("{}.{}", name(), name()), true).unwrap() };
            assert_eq!(Grant::read(&format!("{} `GRANT OPTION`@`%`", grant.line())), Some(grant));
            assert_eq!(Grant::read(&name()), None);
        }
    }
}
