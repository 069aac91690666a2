//! Errors name the line that caused them, output lines know their sources, and runaway templates are refused.

use natron_jinja::{Syntax, Undefined};

use crate::{on_large_stack, render};

#[track_caller]
fn assert_fails(files: &[(&str, &str)], phrases: &[&str]) {
    let Err(problem) = render(files, &Syntax::default(), Undefined::Fails) else { panic!("{files:?} rendered") };
    let said = problem.to_string();
    assert!(phrases.iter().all(|phrase| said.contains(phrase)), "{said}");
}

#[test]
fn an_error_in_an_imported_macro_names_every_caller() {
    let files = [
        ("site", "\n{% from 'macros' import port %}\n{% for n in [1] %}\n{{ port({'listen': n}) }}\n{% endfor %}"),
        ("macros", "{% macro port(site) %}\n{{ [1,\n site.lisen + 1] }}\n{% endmacro %}"),
    ];
    assert_fails(
        &files,
        &["no key 'lisen'", "--> macros:3", "macro `port`, called at site:4", "did you mean `listen`?"],
    );
    assert_fails(
        &[("outer", "\n{% import 'inner' as i %}"), ("inner", "{{ 1 / 0 }}")],
        &["--> inner:1", "imported at outer:2"],
    );
}

#[test]
fn slips_get_a_suggestion() {
    let slips = [
        ("{% set colour = 1 %}{{ color }}", "did you mean `colour`?"),
        ("{{ 1 | defualt(2) }}", "did you mean `default`?"),
        ("{{ 1 is defnied }}", "did you mean `defined`?"),
        ("{% inclde 'a' %}", "did you mean `include`?"),
        ("{% include 'slp' %}", "did you mean `slip`?"),
        ("{{ 'a'.startwith('a') }}", "did you mean `startswith`?"),
        ("{{ 'a' | indent(widht=2) }}", "did you mean `width`?"),
        ("{% for a in [1] %}{{ loop.idnex }}{% endfor %}", "did you mean `index`?"),
        ("{% if 1 %}{% else if 2 %}{% endif %}", "write `elif`"),
        ("{% set a = {{ b }} %}", "without `{{ }}`"),
        ("{{ 'port ' + 80 }}", "`~` joins"),
        ("{{ 0644 }}", "quote a file mode"),
        ("{{ a(“b”) }}", "U+201C"),
        ("\n{% if 1 %}\n{% for a in b %}\n{% endif %}", "the `for` opens at slip:3"),
        ("\n{% if 1 %}\n\n", "--> slip:2"),
    ];
    for (text, phrase) in slips {
        assert_fails(&[("slip", text)], &[phrase]);
    }
}

#[test]
fn an_unknown_filter_behind_a_condition_fails_only_if_reached() {
    let text = "{% if false %}{{ 1 | later }}{% endif %}{{ 2 | later if false else 3 }}";
    assert_eq!(render(&[("guarded", text)], &Syntax::default(), Undefined::Fails).unwrap().text, "3");
    assert_fails(&[("reached", "{% if true %}{{ 1 | later }}{% endif %}")], &["no Jinja filter named 'later'"]);
}

#[test]
fn output_lines_know_their_sources() {
    let files = [
        (
            "page",
            "{% from 'pair' import pair -%}\n{% for n in [1, 2] -%}\nn: {{ n }}\n{% endfor -%}\n  {{ pair() | indent(2) }}\n{% filter upper %}x\n{% include 'tail' %}{% endfilter %}",
        ),
        ("pair", "{% macro pair() -%}\na: 1\nb: 2\n{%- endmacro %}"),
        ("tail", "{# note\n#}end"),
    ];
    let rendered = render(&files, &Syntax::default(), Undefined::Fails).unwrap();
    assert_eq!(rendered.text, "n: 1\nn: 2\na: 1\n  b: 2\nX\nEND");
    let places: Vec<_> = (1..=6).map(|line| rendered.lines().span(line).to_string()).collect();
    assert_eq!(places, ["page:3", "page:3", "pair:2", "pair:3", "page:6", "tail:2"]);
}

#[test]
fn runaway_templates_are_refused() {
    on_large_stack(|| {
        let doubling = |step: &str| {
            format!(
                "{{% set n = namespace(v=[1]) %}}{{% for _ in range(99) %}}{{% set n.v = {step} %}}{{% endfor %}}{{{{ n.v }}}}"
            )
        };
        let deepest = format!(
            "{{% macro m() %}}{{{{ {}m(){} }}}}{{% endmacro %}}{{{{ m() }}}}",
            "[".repeat(190),
            "]".repeat(190)
        );
        let runaways = [
            deepest,
            "{% include 'runaway' %}".into(),
            "{% extends 'runaway' %}".into(),
            "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}".into(),
            "{{ 'x' * 10 ** 12 }}".into(),
            "{{ 9 ** (9 ** 9) }}".into(),
            "{{ 'x'.center(10 ** 12) }}".into(),
            "{{ '%999999999999d' % 1 }}".into(),
            "{{ ('x' * 99999).replace('x', 'y' * 99999) }}".into(),
            "{{ range(10 ** 6) }}".into(),
            "{% for _ in range(999) %}{% do 'x' * 10 ** 8 %}{% endfor %}".into(),
            "{% set l = [] %}{% do l.append(l) %}{{ l }}".into(),
            doubling("n.v + n.v"),
            doubling("[n.v, n.v]"),
            format!("{{{{ {}1 }}}}", "(".repeat(100_000) + &")".repeat(100_000)),
            format!("{{{{ 1{} }}}}", " | abs".repeat(100_000)),
            "{% set l = [] %}{% for _ in range(9999) %}{% do l.append('x' * 10 ** 6) %}{% endfor %}".into(),
            "{% if 1 %}".repeat(100_000),
        ];
        for text in runaways {
            assert_fails(&[("runaway", &text)], &["limit", "runaway:1"]);
        }
    });
}

#[test]
fn a_long_chain_of_values_is_freed_without_deep_recursion() {
    let text = "{% set n = namespace(v=0) %}{% for _ in range(50000) %}{% set n.v = [{'a': (n.v,)}] %}{% endfor %}done";
    assert_eq!(render(&[("chain", text)], &Syntax::default(), Undefined::Fails).unwrap().text, "done");
}
