//! The rosters that OpenSSH's own files make.

use std::path::Path;

use natron_config::expand_home;
use natron_data::{Dict, Result, bail, dict, glob};

use super::{Listed, read_text};

/// OpenSSH's own limit.
const MAX_INCLUDE_DEPTH: usize = 16;

/// Each name on a `Host` line. `ssh` reads the same file, and so applies all but `User` itself.
pub(super) fn config(opts: &Dict) -> Result<Listed> {
    let path = expand_home(&opts.get_str("ssh_config_file").unwrap_or("~/.ssh/config".into()));
    let mut lines = Vec::new();
    read_config(&path, 0, &mut lines)?;
    Ok(Listed { entries: hosts_of(&lines), ..Listed::default() })
}

/// A keyword in lower case, and its arguments.
type Line = (String, Vec<String>);

fn parse_line(line: &str) -> Option<Line> {
    let (keyword, rest) = line.trim().split_once([' ', '\t', '='])?;
    let words = rest.trim_start_matches([' ', '\t', '=']).split_whitespace().take_while(|word| !word.starts_with('#'));
    Some((keyword.to_lowercase(), words.map(|word| word.trim_matches('"').to_owned()).collect()))
}

fn read_config(path: &Path, depth: usize, lines: &mut Vec<Line>) -> Result<()> {
    if depth > MAX_INCLUDE_DEPTH {
        bail!("{} is included more than {MAX_INCLUDE_DEPTH} deep", path.display());
    }
    let mut block = lines.iter().rfind(|(keyword, _)| keyword == "host" || keyword == "match").cloned();
    for (keyword, words) in read_text(path)?.lines().filter_map(parse_line) {
        if keyword != "include" {
            block =
                Some((keyword.clone(), words.clone())).filter(|_| keyword == "host" || keyword == "match").or(block);
            lines.push((keyword, words));
            continue;
        }
        for file in words.iter().flat_map(|pattern| natron_config::glob(&expand_home("~/.ssh"), &expand_home(pattern)))
        {
            read_config(&file, depth + 1, lines)?;
            // The including file's block goes on after it.
            lines.push(block.clone().unwrap_or_else(|| ("host".to_owned(), vec!["*".to_owned()])));
        }
    }
    Ok(())
}

fn hosts_of(lines: &[Line]) -> Dict {
    // Each `User`, with the patterns of its block.
    let (everyone, mut users) = (["*".to_owned()], Vec::new());
    let mut patterns = &everyone[..];
    for (keyword, words) in lines {
        match &**keyword {
            "host" => patterns = words,
            "match" => patterns = if words == &["all"] { &everyone } else { &[] },
            "user" => users.extend(words.first().map(|user| (patterns, user))),
            _ => {}
        }
    }
    let entry = |name: &String| {
        let applies = |patterns: &[String]| {
            patterns.iter().any(|own| glob::matches(own, name))
                && !patterns.iter().filter_map(|own| own.strip_prefix('!')).any(|own| glob::matches(own, name))
        };
        let user = users.iter().find(|(patterns, _)| applies(patterns)).map(|(_, user)| ("user", *user));
        (name.clone(), Dict::from_iter(user))
    };
    let names = lines.iter().filter(|(keyword, _)| keyword == "host").flat_map(|(_, names)| names);
    names.filter(|name| is_one_host(name)).map(entry).collect()
}

fn is_one_host(name: &str) -> bool {
    !name.is_empty() && !name.contains(['*', '?', '!'])
}

/// Each name that is not hashed.
pub(super) fn known_hosts(opts: &Dict) -> Result<Listed> {
    let path = expand_home(&opts.get_str("ssh_known_hosts_file").unwrap_or("~/.ssh/known_hosts".into()));
    Ok(Listed { entries: known_in(&read_text(&path)?), ..Listed::default() })
}

fn known_in(text: &str) -> Dict {
    let lines = text.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let names = lines.filter(|words| words.len() >= 3 && !words[0].starts_with(['#', '@', '|'])).map(|words| words[0]);
    let entry = |name: &str| match name.strip_prefix('[').and_then(|rest| rest.split_once("]:")) {
        Some((address, port)) => dict! { "host" => address, "port" => port },
        None => dict! { "host" => name },
    };
    names.flat_map(|names| names.split(',')).filter(|name| is_one_host(name)).map(|name| (name, entry(name))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn hosts(text: &str) -> Dict {
        hosts_of(&Vec::from_iter(text.lines().filter_map(parse_line)))
    }

    #[test]
    fn the_first_user_that_applies_wins() {
        let text = "Host a b # two\r\n  user=one\nMatch exec x\n User no\nHost c d *.x\nHost * !d\n User two\n";
        let user = |name| dict! { "user" => name };
        assert_eq!(
            hosts(text),
            dict! { "a" => user("one"), "b" => user("one"), "c" => user("two"), "d" => Dict::new() }
        );
    }

    #[test]
    fn only_plain_names_are_known() {
        let text = "a,[b]:2222 ssh-rsa K\n|1|x|y ssh-rsa K\n@revoked c ssh-rsa K\n# d e f\n*.e ssh-rsa K\n\n";
        let with_port = dict! { "host" => "b", "port" => "2222" };
        assert_eq!(known_in(text), dict! { "a" => dict! { "host" => "a" }, "[b]:2222" => with_port });
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_pattern_becomes_a_host(text in "((Host|User|Match|é)?[ =\t,*!?#\"\\[\\]:aé]{0,9}\n?){0,9}") {
            for id in hosts(&text).keys().into_iter().chain(known_in(&text).keys()) {
                prop_assert!(is_one_host(&id.to_str()));
            }
        }
    }
}
