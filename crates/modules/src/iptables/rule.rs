//! Turns a state's arguments into a rule's words.

use natron_api::FromValue;
use natron_data::{Dict, Result, Value, bail};

use crate::words;

/// Options that say which packets a rule is for. The rest follow `--jump`, where iptables takes those of both the
/// target and the matches.
const SELECTORS: &[&str] = &[
    "s",
    "source",
    "src",
    "d",
    "destination",
    "dst",
    "i",
    "in-interface",
    "o",
    "out-interface",
    "p",
    "m",
    "ctstate",
    "icmp-type",
    "icmpv6-type",
    "limit",
    "limit-burst",
    "syn",
    "tcp-flags",
    "uid-owner",
    "mark",
];
/// The value of these is one word, whatever it holds.
const TEXTS: &[&str] = &["comment", "log-prefix", "nflog-prefix", "ulog-prefix", "string"];

struct Builder {
    options: Dict,
    words: Vec<String>,
    matches: Vec<String>,
}

pub(super) fn build(options: &Dict) -> Result<Vec<String>> {
    let mut rule = Builder { options: options.shallow_copy(), words: Vec::new(), matches: Vec::new() };
    rule.take("if", "-i")?;
    rule.take("of", "-o")?;
    let has_protocol = options.contains("protocol") || options.contains("proto");
    rule.take("protocol", "-p")?;
    if options.get("match") != Some("policy".into()) {
        rule.take("proto", "-p")?;
    }
    for name in rule
        .options
        .remove("match")
        .iter()
        .flat_map(|names| joined(names).split(',').map(str::to_owned).collect::<Vec<_>>())
    {
        rule.load(name.trim())?;
    }
    rule.take("name_", "--name")?;
    for set in Vec::<Value>::from_value(&rule.options.remove("match-set").into())? {
        rule.words.extend(["-m", "set"].map(str::to_owned));
        rule.push("--match-set", &set)?;
    }
    if !has_protocol && (options.contains("dports") || options.contains("sports")) {
        bail!("`dports` and `sports` need a `protocol`");
    }
    let implied = [
        ("connstate", "--state", "state"),
        ("dport", "--dport", ""),
        ("sport", "--sport", ""),
        ("dports", "--dports", "multiport"),
        ("sports", "--sports", "multiport"),
        ("comment", "--comment", "comment"),
    ];
    for (key, flag, module) in implied {
        if !module.is_empty() && options.contains(key) {
            rule.load(module)?;
        }
        rule.take(key, flag)?;
    }
    if options.flag("set") {
        rule.take("set", "--match-set")?;
    }
    rule.take_all(|key| SELECTORS.contains(&key))?;
    ["jump", "target", "j"].into_iter().try_for_each(|key| rule.take(key, "--jump"))?;
    rule.take_all(|_| true).map(|()| rule.words)
}

fn joined(value: &Value) -> String {
    value
        .to_vec()
        .map_or_else(|| value.to_string(), |items| items.iter().map(Value::to_string).collect::<Vec<_>>().join(","))
}

impl Builder {
    fn load(&mut self, module: &str) -> Result<()> {
        if !self.matches.iter().any(|loaded| loaded == module) {
            self.matches.push(module.to_owned());
            self.push("-m", &module.into())?;
        }
        Ok(())
    }

    fn take(&mut self, key: &str, flag: &str) -> Result<()> {
        self.options.remove(key).map_or(Ok(()), |value| self.push(flag, &value))
    }

    fn take_all(&mut self, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
        let mut keys = self.options.keys().into_iter().map(|key| key.to_string()).filter(|key| is_chosen(key));
        keys.try_for_each(|key| self.take(&key, &format!("{}{key}", if key.len() == 1 { "-" } else { "--" })))
    }

    /// A value that begins with `!` or `not ` negates its option. One that is empty or true makes a bare flag.
    fn push(&mut self, flag: &str, value: &Value) -> Result<()> {
        let text = if value.is_none() || value.as_bool() == Some(true) { String::new() } else { joined(value) };
        if TEXTS.contains(&flag.trim_start_matches('-')) {
            self.words.extend([flag.to_owned(), text]);
            return Ok(());
        }
        let negated = text.strip_prefix('!').or(text.strip_prefix("not "));
        let values =
            words::split(&negated.map_or_else(|| text.clone(), |rest| rest.replace(",!", ",").replace(",not ", ",")))?;
        if values.iter().any(|word| word.starts_with('-')) {
            bail!("the value of `{}` would be read as another option", flag.trim_start_matches('-'));
        }
        self.words.extend(negated.map(|_| "!").into_iter().chain([flag]).map(str::to_owned).chain(values));
        Ok(())
    }
}

pub(super) fn text(rule: &[String]) -> String {
    let is_comment = |index: usize| index > 0 && rule[index - 1] == "--comment";
    let word = |(index, word): (usize, &String)| {
        if is_comment(index) || word.contains(' ') { format!("{word:?}") } else { word.clone() }
    };
    rule.iter().enumerate().map(word).collect::<Vec<_>>().join(" ")
}
