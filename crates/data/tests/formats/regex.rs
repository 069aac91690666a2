use natron_data::regex::{BytesRegex, Flags, Regex, escape};

fn sub(pattern: &str, template: &str, text: &str) -> String {
    Regex::new(pattern, Flags::NONE)
        .and_then(|regex| regex.sub(template, text, 0))
        .unwrap_or_else(|error| error.to_string())
}

#[test]
fn syntax_means_what_it_means_in_python() {
    for (pattern, text, expected) in [
        ("a$", "a\na\n", "a\n-\n"),
        (r"a\Z", "a\n", "a\n"),
        (r"\<a\>", "<a> a", "- a"),
        ("[[:a]]", "[] b]", "- b]"),
        ("[a&&b~~]", "a&c~", "--c-"),
        (r"\101\0", "A\0", "-"),
        (r"(?a)\w+", "é1", "é-"),
        (r"\w+", "甲1 b", "- -"),
        ("x*", "axb", "-a--b-"),
        ("|a", "a", "---"),
        ("a{,2}b{x}", "aab{x}", "-"),
        ("(?x) a [ ] b # note", "a b", "-"),
        (r"(?i)(?P<x>a)(?P=x)\1", "aAa", "-"),
        ("(a)?(?(1)b|c)", "ab c b", "- - b"),
        ("(?=a)*a(?:)+", "a", "-"),
    ] {
        assert_eq!(sub(pattern, "-", text), expected, "{pattern}");
    }
}

#[test]
fn templates_expand_groups_and_escapes() {
    assert_eq!(sub("(?P<a>a)(b)?", r"[\g<a>\2\g<0>1\n\.$1]", "a"), "[aa1\n\\.$1]");
    assert!(sub("a", r"\1", "b").contains("invalid group reference 1"));
    assert!(sub("a", r"C:\dir", "b").contains(r"bad escape \d"));
}

#[test]
fn mistakes_are_named() {
    for (pattern, phrase) in
        [("*.conf", "nothing to repeat"), ("(a", "missing )"), ("[a", "unterminated"), ("(?<=a+)b", "fixed-width")]
    {
        assert!(sub(pattern, "", "").contains(phrase), "{pattern}");
    }
    assert!(sub(&"(".repeat(100_000), "", "").contains("limit"));
}

#[test]
fn the_ways_to_match_differ() {
    let regex = Regex::new("a|ab", Flags::NONE).unwrap();
    assert_eq!(regex.search("cab").unwrap().unwrap().range(), 1..2);
    assert!(regex.match_start("cab").unwrap().is_none());
    assert_eq!(regex.fullmatch("ab").unwrap().unwrap().text(), "ab");
    let regex = Regex::new("(,)|;", Flags::NONE).unwrap();
    assert_eq!(regex.split("a,b;c;d", 2).unwrap(), [Some("a"), Some(","), Some("b"), None, Some("c;d")]);
    assert_eq!(regex.findall("a,b;").unwrap(), [[","], [""]]);
    assert_eq!(escape("a.b c_甲"), r"a\.b\ c_甲");
}

#[test]
fn bytes_need_not_be_text() {
    let replace = |pattern: &str| {
        BytesRegex::new(pattern.as_bytes(), Flags::MULTILINE)
            .unwrap()
            .sub("乙".as_bytes(), b"\xff\n\xe7\x94\xb2\n", 0)
            .unwrap()
    };
    for pattern in ["^甲$", "^(?=甲)...", "[甲]+", r"\xe7[^a\n]+(?!x)"] {
        assert_eq!(replace(pattern), b"\xff\n\xe4\xb9\x99\n", "{pattern}");
    }
}

#[test]
fn large_texts_stay_within_the_backtrack_limit() {
    let text = "key = value\n".repeat(200_000) + "last = 1\n";
    let regex = BytesRegex::new(br"(?<!#)last = (?!2)(\d)$", Flags::NONE).unwrap();
    assert_eq!(regex.search(text.as_bytes()).unwrap().unwrap().group(1), Some(&b"1"[..]));
}

#[test]
fn a_repeat_beside_look_arounds_spans_megabytes() {
    let body = "deny host;\n".repeat(120_000);
    let text = format!("# begin\n{body}# end\n{body}# end\ntail\n");
    for pattern in [&br"(?s)(?<=# begin\n)(.*)(?=# end\n)"[..], br"(?s)(?<=begin\n)([^@]+)(?!x)# end(?!\nd)"] {
        let found = BytesRegex::new(pattern, Flags::NONE).unwrap().search(text.as_bytes()).unwrap().unwrap();
        assert_eq!(found.group(1).unwrap().len(), 2 * body.len() + "# end\n".len());
    }
}
