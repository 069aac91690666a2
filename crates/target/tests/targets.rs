#[path = "../../../tests/oracle/mod.rs"]
mod oracle;

use natron_data::{Dict, LineMap, yaml};
use natron_target::{Minion, Target};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const DATA: &str = "
os: Debian
cores: 8
roles: [cache, {db: primary}]
site: {city: Osaka, 'a:b': c}
empty: {}
ipv4: [10.1.2.3]
ipv6: ['fe80::1']
";
const GROUPS: &str = "
fronts: web* or proxy*
listed: [db1, web1]
outer: N@fronts and G@os:Suse
ring: N@ring
";

fn dict(text: &str) -> Dict {
    yaml::load(text, &LineMap::NONE).unwrap().as_dict().unwrap().clone()
}

fn parse(expression: &str) -> natron_data::Result<Target> {
    Target::parse("compound", expression, &dict(GROUPS))
}

fn holds(target: &Target) -> bool {
    target.matches(&Minion { id: "web1", grains: &dict(DATA), pillar: &dict("tier: gold") })
}

#[test]
fn every_prefix_matches_without_a_warning() {
    let matching = r"web? E@w\w+ L@a,web1 G@os:deb* G@cores:8 G@roles:db:primary G@site:city G@*:debian
        G|@site|a:b|c P@os:(deb|ubu) I@tier:gold J@tier:^g S@10.0.0.0/8 S@10.1.0.0/255.255.0.0 S@fe80::/64 N@fronts N@listed";
    let others =
        "web G@site:a:b:c E@eb L@web G@OS:Debian G@empty:* G@missing:* P@os:ebian I@os:Debian S@10.1.2.4 N@outer";
    for (words, expected) in [(matching, true), (others, false)] {
        for word in words.split_whitespace() {
            let target = parse(word).unwrap();
            assert_eq!((holds(&target), target.warnings()), (expected, &[][..]), "{word}");
        }
    }
}

#[test]
fn surprises_keep_salts_result_and_are_explained() {
    for (expression, expected, phrase) in [
        ("not (web* or app*)", true, "parentheses"),
        ("web* db*", false, "no `and` or `or`"),
        ("web* or db* ( G@os:Suse )", true, "before a `(`"),
        ("web* and", false, "nothing to work on"),
        ("( web*", false, "has no `)`"),
        ("N@fronts and G@os:Suse", true, "( N@fronts )"),
        ("N@front", false, "did you mean `fronts`"),
        ("N@ring", false, "holds itself"),
        ("G@os", false, "key:value"),
        (r"P@os:\S+", false, "lower case"),
        ("P@os:(", false, "invalid regular expression"),
        ("S@10.1.2.3/8", false, "beyond the prefix"),
        ("G@os：Debian", false, "U+FF1A"),
    ] {
        let target = parse(expression).unwrap();
        assert_eq!(holds(&target), expected, "{expression}");
        assert!(target.warnings().join("\n").contains(phrase), "{expression}: {:?}", target.warnings());
    }
}

#[test]
fn what_cannot_be_matched_is_an_error() {
    for (expression, phrase) in [("E@*", "nothing to repeat"), ("R@%a", "range `%a`"), (&"( ".repeat(10_000), "limit")]
    {
        assert!(parse(expression).err().unwrap().to_string().contains(phrase), "{phrase}");
    }
    assert!(Target::parse("grains", "a:b", &Dict::new()).err().unwrap().to_string().contains("did you mean `grain`"));
    let doubling: Dict = (0..40).map(|n| (format!("g{n}"), format!("N@g{0} or N@g{0}", n + 1))).collect();
    assert!(Target::parse("nodegroup", "g0", &doubling).err().unwrap().to_string().contains("limit"));
}

/// An expression, and whether it holds. Each part is enclosed, so the answer does not depend on precedence.
fn formula() -> impl Strategy<Value = (String, bool)> {
    let leaves = vec![("web*", true), ("db*", false), ("G@os:Debian", true), ("I@tier:iron", false)];
    prop::sample::select(leaves).prop_map(|(word, holds)| (word.to_owned(), holds)).prop_recursive(4, 16, 3, |part| {
        (part.clone(), part.clone(), part, 0..3).prop_map(|((a, x), (b, y), (c, z), form)| match form {
            0 => (format!("( {a} or {b} and {c} )"), x || (y && z)),
            1 => (format!("( not {a} and {b} or {c} )"), (!x && y) || z),
            _ => (format!("( {a} not {b} )"), x && !y),
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn operators_follow_boolean_logic((expression, expected) in formula()) {
        prop_assert_eq!(holds(&parse(&expression).unwrap()), expected);
    }

    #[test]
    fn negating_any_sound_expression_inverts_it(
        expression in r"(( and | or |not |\( | \)|[GPIJLSEN][|甲]?@|fronts|ring|os|site|roles|10\.0\.0\.0/8|[:*|,()\[\]\\甲 0-])){1,8}"
    ) {
        if let (Ok(plain), Ok(negated)) = (parse(&expression), parse(&format!("not ( {expression} )"))) {
            let (plain_holds, negated_holds) = (holds(&plain), holds(&negated));
            prop_assert!(plain_holds != negated_holds || !plain.warnings().is_empty());
        }
    }
}

#[test]
#[ignore = "needs stock Salt"]
fn targets_match_as_in_salt() {
    let minion = natron_data::dict! { "id" => "web1", "grains" => dict(DATA), "pillar" => dict("tier: gold"), "nodegroups" => dict(GROUPS) };
    let minion = yaml::dump(&minion.into(), &yaml::DumpOptions::default()).unwrap();
    let path = oracle::pieces("os:¦roles:¦site:¦empty:¦*:¦city:¦db:¦0:¦1:¦a:b¦cores:¦tier:", 3);
    let query = ("[GGPIJ]@", path, oracle::pieces("*¦deb¦Debian¦cache¦primary¦osaka¦city¦c¦8¦.*¦gold", 2));
    let words = "web*¦db*¦and¦or¦not¦(¦)¦(web*¦N@fronts¦N@listed¦N@outer¦N@ring¦N@no¦L@web1,a¦E@w.b¦S@10.0.0.0/8¦S@x¦G|@site|a:b|c";
    let logic = prop::collection::vec(prop::sample::select(words.split('¦').collect::<Vec<_>>()), 1..6);
    let expression = prop_oneof![
        query.prop_map(|(kind, path, pattern)| kind + &path + &pattern),
        logic.prop_map(|words| words.join(" "))
    ];
    let (grains, pillar, groups) = (dict(DATA), dict("tier: gold"), dict(GROUPS));
    let case = |expression: String| {
        let ours = Target::parse("compound", &expression, &groups)
            .map(|target| target.matches(&Minion { id: "web1", grains: &grains, pillar: &pillar }));
        (vec![(&minion).into(), expression.into()], ours.ok().map(Into::into))
    };
    oracle::assert_agrees("target", oracle::samples(expression, 4000).into_iter().map(case));
}
