//! Adding to a namespace's attribute is done in place, which no template may be able to tell.

use natron_jinja::{Syntax, Undefined};

fn rendered(text: &str) -> String {
    crate::render(&[("main", text)], &Syntax::default(), Undefined::Fails).unwrap().text
}

#[test]
fn what_was_read_before_an_addition_keeps_its_value() {
    for (template, wanted) in [
        ("{% set n.t = n.t ~ 1 %}{% set old = n.t %}{% set n.t = n.t + 'b' + 'c' %}{{ old }} {{ n.t }}", "a1 a1bc"),
        ("{% set n.t = n.t ~ n.t ~ 'b' %}{% set n.t = n.t + n.t %}{{ n }}", "<Namespace {'t': 'aabaab', 'l': [0]}>"),
        (
            "{% macro m() %}{% set n.t = n.t ~ 'x' %}y{% endmacro %}{% set n.t = n.t ~ 1 %}{% set n.t = n.t ~ m() %}{{ n.t }}",
            "a1y",
        ),
        ("{% set n.t = n.t ~ '%s' %}{% set n.t = n.t % 5 + '!' %}{% set n.t = n.t * 2 %}{{ n.t }}", "a5!a5!"),
        ("{% set n.t = n.t + '<' + '<' | safe %}{{ n.t }}", "a&lt;<"),
        ("{% set old = n.l %}{% set n.l = n.l + [1] %}{% set n.l = n.l + [2] %}{{ old }} {{ n.l }}", "[0] [0, 1, 2]"),
        ("{% set n.l = n.l + n.l %}{% set n.l = n.l + [n.l] %}{{ n.l }}", "[0, 0, [0, 0]]"),
        ("{% for x in n.l %}{% set n.l = n.l + [x] %}{% endfor %}{{ n.l }}", "[0, 0]"),
        ("{% set n.l = n.l ~ '!' %}{{ n.l }}", "[0]!"),
    ] {
        assert_eq!(rendered(&format!("{{% set n = namespace(t='a', l=[0]) %}}{template}")), wanted, "{template}");
    }
}

#[test]
fn a_long_chain_of_operators_is_not_deep() {
    assert_eq!(rendered(&format!("{{{{ 0{} }}}}", " + 2 * 2 - 3".repeat(5000))), "5000");
    assert_eq!(rendered(&format!("{{{{ 0{} or 7 or 8 }}}}", " or 1 and 0".repeat(5000))), "7");
}
