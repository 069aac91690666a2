//! Command lines that no shell reads.

use natron_data::{Result, bail};

/// Splits a line into arguments as Python's `shlex.split` does: quotes and backslashes count, and nothing else.
pub fn split(line: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut symbols = line.chars();
    while let Some(symbol) = symbols.next() {
        if quote.is_none() && matches!(symbol, ' ' | '\t' | '\r' | '\n') {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, symbol) {
            (None, '\'' | '"') => quote = Some(symbol),
            (Some(open), _) if open == symbol => quote = None,
            (None | Some('"'), '\\') => match symbols.next() {
                Some(escaped) if quote.is_none() || matches!(escaped, '"' | '\\') => word.push(escaped),
                Some(other) => word.extend(['\\', other]),
                None => bail!("the command line ends in a backslash"),
            },
            _ => word.push(symbol),
        }
    }
    if quote.is_some() {
        bail!("No closing quotation in the command line");
    }
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use natron_data::posix::quote;

    use super::split;

    #[test]
    fn only_quotes_and_backslashes_are_special() {
        assert_eq!(split(r#"a\ b '' "c\d\"" #e|f"#).unwrap(), ["a b", "", r#"c\d""#, "#e|f"]);
        assert!(split("echo 'open").is_err());
    }

    #[test]
    fn quoted_words_split_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut word =
                || (0..random.usize(..6)).filter_map(|_| random.choice(['a', ' ', '\'', '"', '\\', '中'])).collect();
            let words: [String; 2] = [word(), word()];
            assert_eq!(split(&words.each_ref().map(|word| quote(word)).join(" ")).unwrap(), words);
        }
    }
}
