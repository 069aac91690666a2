use super::*;

fn names(path: &str, text: &str) -> Vec<String> {
    let found = Mentions::of(path, text, &|name| name.ends_with(".present"));
    let show =
        |own: &Mention| format!("{}:{} {}{}", own.line, own.kind.noun(), own.name, if own.is_sure { "!" } else { "" });
    found.names.iter().map(show).collect()
}

#[test]
fn states_are_found_in_each_form() {
    let text = "{% for name in\n  pillar.users %}\n{{ name }}:\n  a.present\n{% endfor %}\nshort: b.there\n\
        long:\n  c:\n  - running\n  - x: 1\n  d.{{ which }}:\n  e.f:\n    - contents: |\n        g.h:\n{# i:\n  j.k #}\n# l: m.n\n";
    assert_eq!(
        names("a.sls", text),
        ["4:state a.present!", "6:state b.there!", "9:state c.running", "12:state e.f!", "14:state g.h"]
    );
}

#[test]
fn data_with_dots_is_not_sure_to_be_states() {
    assert_eq!(names("a.sls", "sites:\n  example.com:\n    - port: 80\n"), ["2:state example.com"]);
}

#[test]
fn a_branch_for_another_salt_is_not_sure() {
    let text = "a:\n{% if grains.saltversioninfo > [2015] %}\n  b.present\n{%- else %}\n  c.d\n{% endif %}\ne: f.g\n";
    assert_eq!(names("a.sls", text), ["3:state b.present", "5:state c.d", "7:state f.g!"]);
}

#[test]
fn calls_are_found_unless_the_template_copes_without() {
    let text = "{{ salt['a.b']() }} {{ salt.c.d(1) }} {{ salt['e.' ~ f]() }} {{ mysalt['g.h'] }}\n\
        {% if 'i.j' in salt %}{{ salt['i.j']() }}{% endif %}\nsalt-call -l quiet k.l\n";
    assert_eq!(names("a.jinja", text), ["1:function a.b!", "1:function c.d", "3:function k.l"]);
}

#[test]
fn settings_name_other_kinds() {
    let text = "beacons:\n  load:\n    - averages: {}\next_pillar:\n- vault: path\nevent_return: [a, b]\n";
    assert_eq!(names("master", text), ["2:beacon load", "5:ext_pillar vault", "6:returner a", "6:returner b"]);
}

#[test]
fn python_has_imports_and_calls() {
    let text = "\"\"\"salt.doc.text\"\"\"\nimport os, salt.utils.dns as d\ntry:\n    from a import (b,\n      c)\nexcept E:\n    pass\n\
        def f():\n    __salt__['x.y'](salt.utils.path.which('z'))\n";
    let found = Mentions::of("_modules/m.py", text, &|_| false);
    let imports: Vec<_> = found.imports.iter().map(|own| (&*own.name, own.is_optional)).collect();
    let optional = ["a.b", "a.c", "a", "salt.utils.path.which"].map(|name| (name, true));
    assert_eq!(imports, [&[("os", false), ("salt.utils.dns", false)][..], &optional].concat());
    assert_eq!(names("_modules/m.py", text), ["9:function x.y"]);
}

#[test]
fn any_text_gives_lines_that_it_has() {
    let pieces = [
        "\n",
        "\n  ",
        "- ",
        ": ",
        ":",
        "a.b",
        "salt",
        "[",
        "'",
        "\"",
        "(",
        ")",
        "{%",
        "%}",
        "{#",
        "#}",
        " #",
        "é",
        "from ",
        "import ",
        " import ",
        "try:",
        "module.run",
        "salt-call ",
        " in salt",
        "__salt__[",
        "\t",
        ".",
        "\r\n",
        "#!py",
    ];
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..3000 {
        let text: String = (0..random.usize(..40)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        for path in ["a.sls", "_modules/a.py"] {
            let found = Mentions::of(path, &text, &|_| true);
            assert!(found.names.iter().all(|own| (1..=text.lines().count()).contains(&own.line)), "{text:?}");
        }
    }
}
