//! Random templates from a grammar. In a rule, `<name>` stands for another rule.
//!
//! Expressions are mostly well typed, since a template that fails early says little.

use fastrand::Rng;

/// The files that generated templates may use.
pub const FILES: [(&str, &str); 4] = [
    ("lib", "{% set d = {} %}{% set _p = 1 %}{% macro m(x=0) %}[{{ x }}{{ a|d('-') }}]{% endmacro %}lib{{ b|d }}\n"),
    ("part", "({{ a|d('-') }}{{ b|d('-') }}{{ c|d('-') }}{% set a = 9 %})"),
    (
        "base",
        "B{% block one %}b1{{ a|d }}{% endblock %}{% for c in 'xy' %}{% block two scoped %}{{ c }}{% endblock %}{% endfor %}",
    ),
    ("middle", "{% extends 'base' %}{% set a = 'm' %}{% block one %}m1{{ super() }}{% endblock %}"),
];

/// Each rule's choices that end it, and those that go deeper, with `;;` between choices.
const RULES: &[(&str, &str, &str)] = &[
    ("small", "0;;1;;2;;3;;5;;(-1);;(-2);;8", ""),
    (
        "int",
        "<small>;;42;;(-17);;0x1F;;1_000;;9223372036854775807;;(-9223372036854775808);;100000000000000000000;;true",
        "(<int> <arithmetic> <int>);;(<int> // <int>);;(<small> ** <small>);;(-<int>);;<sized>|length;;<any>|int;;\
         <text>|int(7, 16);;<int>|abs;;<ints>|sum;;<ints>|max;;<ints>|min;;<ints>|first;;<ints>|last;;<ints>[<small>];;\
         <text>.find(<text>);;<text>.rfind(<text>, <small>);;<text>.count(<text>, <small>, <small>);;<text>.index(<text>);;\
         <text>|wordcount;;<ints>.index(<small>);;<ints>.count(<small>);;<int>|round(<small>);;(<int>).bit_length();;\
         <rows>|sum('n', start=<small>)",
    ),
    (
        "float",
        "0.0;;1.5;;2.5;;(-0.5);;0.1;;1e16;;1.25e-5;;123456.789;;2.675;;1e300",
        "(<number> <arithmetic> <float>);;(<number> / <number>);;(<float> // <number>);;<any>|float;;<float>|abs;;\
         <float>|round(<small>);;<number>|round(<small>, 'ceil');;<number>|round(method='floor');;((<float>|abs) ** <small>)",
    ),
    ("number", "<int>;;<float>", ""),
    ("arithmetic", "+;;-;;*;;%", ""),
    (
        "text",
        r#"'';;'a';;'b';;' ';;'a,b,,c';;'Hello World';;'  two  words ';;"it's \"x\"";;'l1\nl2\n\n l3\n';;'甲乙 é';;'12';;'-0.5';;'0x1f';;'1_0';;'well-known mother-in-law -- a\tb';;'see www.a.org, (http://b.com/x) c@d.io';;'\x3cp>x &amp; y\x3c/p>'"#,
        "(<any> ~ <any>);;(<text> + <text>);;(<text> * <small>);;<text><slice>;;<text>[<small>];;<any>|string;;\
         <text>|<change>;;<text>.<method>;;<list>|join(<text>);;<rows>|join('-', attribute='s');;<text>.join(<texts>);;\
         ('%<percent>' % <number>);;('%<percent> %s' % (<any>, <any>));;('%(a)s' % <dict>);;'%s=%r'|format(<any>, <any>);;\
         '{:<spec>}'.format(<scalar>);;'{0!r}{{{k}}}{0:>{1}}'.format(<text>, <small>|abs, k=<any>);;'{0[a]}{0.b}'.format(<dict>);;\
         <number>|filesizeformat(<bool>);;<any>|pprint;;<dict>|urlencode;;<dict>|xmlattr;;<text>.encode().<bytes>.decode()",
    ),
    (
        "change",
        "upper;;lower;;title;;capitalize;;trim;;trim('a ');;reverse;;center(9);;indent;;indent(2, true, true);;indent('> ');;\
         truncate(8);;truncate(6, true, '', 0);;wordwrap(7);;wordwrap(5, false, '/');;wordwrap(6, break_on_hyphens=false);;\
         urlencode;;striptags;;e|e~'';;forceescape~'';;urlize;;urlize(9, true, '_top')",
        "replace(<text>, <any>);;replace(<text>, <text>, <small>);;default(<text>, true)",
    ),
    (
        "method",
        "strip();;lstrip();;rstrip();;title();;swapcase();;casefold();;capitalize();;zfill(6);;expandtabs(3);;center(8, '*')",
        "strip(<text>);;ljust(<small>);;rjust(7, '.');;replace(<text>, <text>);;removeprefix(<text>);;removesuffix(<text>);;\
         translate(''.maketrans('ab', 'xy', ' '))",
    ),
    ("bytes", "upper();;strip();;title();;split()[0];;hex().encode()", ""),
    ("percent", "s;;r;;a;;d;;5d;;-5d;;+05d;;.3d;;x;;#X;;#o;;f;;.0f;;08.2f;;e;;.2E;;g;;#.3g;; g;;.2s;;10s", ""),
    ("spec", "<align><sign><width><kind>", ""),
    ("align", ";;;;;;>;;^;;*^;;0=;;_>", ""),
    ("sign", ";;;;;;;;+;; ;;#", ""),
    ("width", ";;;;7;;09;;,;;012,;;_;;.2;;8.3;;.0", ""),
    ("kind", ";;;;s;;d;;x;;b;;f;;e;;g;;%", ""),
    ("slice", "[1:];;[:-1];;[::-1];;[::2];;[:]", "[<small>:<small>];;[<small>:<small>:<small>]"),
    (
        "bool",
        "true;;False",
        "(<any> == <any>);;(<any> != <any>);;(<number> <order> <number>);;(<text> <order> <text>);;(<ints> <order> <ints>);;\
         (<small> <order> <small> <order> <small>);;(<scalar> in <sized>);;(<text> not in <text>);;(not <any>);;\
         (<any> is <test>);;(<int> is not divisibleby <small>);;<text>.<question>();;<text>.startswith(<text>);;\
         <text>.endswith((<text>, 'c'), <small>);;(<dict>.keys() == <dict>.keys())",
    ),
    ("order", "&lt;;&lt=;;>;;>=", ""),
    (
        "test",
        "defined;;none;;string;;number;;integer;;float;;boolean;;true;;mapping;;sequence;;iterable;;callable;;odd;;lower;;\
         upper;;sameas none;;eq 1;;gt(1);;in [1, 'a']",
        "",
    ),
    (
        "question",
        "isdigit;;isalpha;;isalnum;;isspace;;islower;;isupper;;istitle;;isascii;;isidentifier;;isprintable",
        "",
    ),
    (
        "ints",
        "[];;[1];;[3, 1, 2, 1]",
        "[<int>, <int>];;(<ints> + <ints>);;(<ints> * <small>);;<ints><slice>;;range(<small>, <small>, <small>)|list;;\
         range(9)<slice>|list;;<ints>|sort(<bool>);;<ints>|select('odd')|list;;<ints>|reject('>', <small>)|list;;\
         <ints>|unique|list;;<texts>|map('length')|list;;<rows>|map(attribute='n')|list",
    ),
    (
        "texts",
        "['b', 'A', 'a', 'C']",
        "<text>|list;;<text>.split();;<text>.split(<text>, <small>);;<text>.rsplit(None, <small>);;<text>.rsplit(',', 1);;\
         <text>.splitlines(<bool>);;<texts>|sort(case_sensitive=<bool>);;<texts>|unique(<bool>)|list;;<dict>.keys()|list",
    ),
    (
        "rows",
        "[{'n': 2, 's': 'b'}, {'n': 1, 's': 'B', 'o': 0}, {'n': 2, 's': 'a'}]",
        "<rows>|sort(attribute='n,s');;<rows>|selectattr('o', 'defined')|list;;<rows>|rejectattr('n', 'eq', <small>)|list",
    ),
    (
        "list",
        "<ints>;;<texts>;;<rows>",
        "[<any>, <any>];;(<any>,);;<text>.partition(<text>);;<text>.rpartition(',');;<dict>|dictsort;;<dict>.items()|list;;\
         <dict>|dictsort(by='value', reverse=true);;<dict>|items|list;;<dict>.values()|list;;<list>|reverse|list;;\
         <list>|batch(2, <scalar>)|list;;<list>|slice(3, <scalar>)|list;;<list>|select|list;;<rows>|groupby('s');;\
         <rows>|map(attribute='o', default=<scalar>)|list;;<rows>|groupby('n')|map(attribute='list')|list",
    ),
    (
        "dict",
        "{};;{'a': 1, 'b': 2};;{'b': 'x', 'A': 'y'}",
        "{'a': <any>, <scalar>: <any>};;dict(<dict>, b=<any>);;dict(**<dict>)",
    ),
    ("sized", "<text>;;<list>;;<dict>", ""),
    ("scalar", "<int>;;<float>;;<text>;;<bool>;;none", ""),
    (
        "any",
        "<scalar>;;<scalar>;;<list>;;<dict>",
        "(<any> if <any> else <any>);;(<any> or <any>);;(<any> and <any>);;<dict>.get(<scalar>, <any>);;<dict>.a|d(<any>);;\
         <any>[<scalar>]|d(0);;(<any> + <any>);;<texts>|max;;<rows>|min(attribute='s');;(<small> + <small> * <small> ~ <small>);;\
         (not <small> == <small> or <small> - <small> - <small> and <small> % 3 ** 2)",
    ),
    ("name", "a;;b;;c", ""),
    (
        "value",
        "1;;'x';;[1, 2];;<name>;;<name>|d(0);;<name>|d(0);;<name>|d(0);;<name> is defined;;<name>|d ~ 'y';;l|length;;n.v",
        "",
    ),
    ("items", "[1, 2, 3];;'pq';;[];;range(4);;l[:3];;{'k': 1};;'xyz'|select;;<name>|d|string", ""),
    ("{%", "{%;;{%;;{%-;;{%+", ""),
    ("%}", "%};;%};;-%};;+%}", ""),
    ("body", "<tag>;;<tag><tag>;;<tag><tag><tag>", ""),
    (
        "tag",
        "t;; ;;\n;;  \n  ;;\r\n\t;;{{ <value> }};;{{ <value> }};;{{- <value> -}};;<{%> set <name> = <value> <%}>;;\
         <{%> set <name> = <value> <%}>;;{% set n.v = <value> %};;{% do l.append(<value>) %};;{# c #};;{#- c -#};;\
         <{%> raw %} {{ \n <{%> endraw <%}>;;{% set <name>, <name> = 5, 6 %};;{{ f(<arguments>) if f is defined }};;\
         {% include 'part' %};;{% include ['none', 'lib'] %};;{% include 'none' ignore missing %};;\
         {% import 'lib' as i <context> %}{{ i.m() }}{{ i }}{{ i._p is defined }};;\
         {% from 'lib' import m as f, d <context> %}{% do d.update({d|length: 1}) %}{{ d }}",
        "<{%> if <value> <%}><body><{%> endif <%}>;;{% if <value> %}<body>{% elif <value> %}<body>{% else %}<body>{% endif %};;\
         <{%> for <name> in <items> <%}><pass><{%> endfor <%}>;;{% for <name> in <items> if <value> %}<pass>{% else %}<body>{% endfor %};;\
         {% for <name> in <items> if l|length is even %}<pass>{% endfor %};;\
         {% for c in [[1, [2]], 3] recursive %}<pass>{{ loop(c) if c is iterable and c is not string and loop.depth &lt 4 }}{% endfor %};;\
         {% with <name> = <value> %}<body>{% endwith %};;{% set <name> %}<body>{% endset %};;{% filter upper|trim %}<body>{% endfilter %};;\
         {% macro g(<parameters>) %}<body><implicit>{% endmacro %}<tag>{{ g(<arguments>) }};;\
         {% macro h(<parameters>) %}<tag>{{ caller(7) }}{% endmacro %}{% call(<name>) h(<arguments>) %}<body>{% endcall %}",
    ),
    (
        "pass",
        "<body>;;<body>{{ loop.<state> }};;{{ loop.<state> }}<tag>{% if <value> %}{% <jump> %}{% endif %}<tag>",
        "",
    ),
    ("state", "index;;revindex0;;first;;last;;length;;depth;;previtem|d;;nextitem|d;;cycle(1, 2);;changed(a|d)", ""),
    ("jump", "break;;continue", ""),
    ("context", ";;with context;;without context", ""),
    ("parameters", "a;;a, b=2;;b=a|d(3), c=b;;c=1", ""),
    ("arguments", ";;<value>;;<value>;;1, 2;;b=<value>;;*[4], **{'c': 5}", ""),
    ("implicit", ";;;;{{ varargs }};;{{ kwargs }}", ""),
    // Inside a macro or a captured block, Jinja2 garbles `include ... without context`, so that is only at the top.
    ("start", "{% set l = [] %}{% set n = namespace(v=0) %}", ""),
    (
        "template",
        "<start><body>{% include 'part' <context> %}<body>;;<start><body><body>;;<start><body><body>;;\
         <start>{% extends <parent> %}{% set <name> = 4 %}x{% block one %}<body>{{ super() }}{% endblock %}{% block two %}<body>{% endblock %}",
        "",
    ),
    ("parent", "'base';;'middle'", ""),
    ("expression", "{{ <any> }};;{{ <text> }};;{{ <int> }};;{{ <float> }};;{{ <bool> }};;{{ <list> }}", ""),
    ("lines", "<line><line><line><line>", ""),
    (
        "line",
        "text\n;;\n;;  % if true:\nyes ## note\n % endif\n;;## note\n;;% for a in [1,\n 2]\n${a}\n% endfor\n\n;;a % b\n",
        "",
    ),
];

/// Expands a rule, going about `depth` choices deep. `&lt` stands for `<`.
pub fn generate(rule: &str, depth: usize, random: &mut Rng) -> String {
    let (_, ends, deeper) = RULES.iter().find(|(name, ..)| *name == rule).expect(rule);
    let goes_deeper = depth > 0 && !deeper.is_empty() && random.u8(..10) < if rule == "tag" { 4 } else { 7 };
    let choices: Vec<_> = if goes_deeper { deeper } else { ends }.split(";;").collect();
    let mut pieces = choices[random.usize(..choices.len())].split('<');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inner, rest) = piece.split_once('>').expect(piece);
        let inner = generate(inner, depth - usize::from(goes_deeper), random);
        // A filter binds less tightly than a method call or a subscript after it.
        let needs_parentheses = inner.contains('|') && rest.starts_with(['.', '[']);
        text += &if needs_parentheses { format!("({inner}){rest}") } else { inner + rest };
    }
    text.replace("&lt", "<")
}
