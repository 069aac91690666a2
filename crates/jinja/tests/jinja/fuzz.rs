//! Damaged templates give text or a located error, and never a panic.

use fastrand::Rng;
use natron_jinja::{Syntax, Undefined};

use crate::generate::{FILES, generate};
use crate::{on_large_stack, render, seeds};

const SPLINTERS: &str = "{{ }} {% %} {# #} - + ( ) [ ] { } ' \" \\ . , : | ~ * ** % = 甲 é \u{feff} \n \r 0 -1 1e999 \
    9223372036854775807 -9223372036854775808 99999 none l n loop self raw endraw else endfor recursive is not in if";

/// Deletes, repeats, replaces or inserts a few characters.
fn damage(text: &mut Vec<char>, random: &mut Rng) {
    let start = random.usize(..=text.len());
    let range = start..(start + random.usize(..6)).min(text.len());
    let splinter = random.choice(SPLINTERS.split(' ').collect::<Vec<_>>()).unwrap().chars().collect();
    match random.u8(..5) {
        0 => drop(text.drain(range)),
        1 => drop(text.splice(start..start, text[range].to_vec())),
        2 => drop(text.splice::<_, Vec<_>>(start..start, splinter)),
        // Another value in place of a digit keeps the syntax, and reaches filters and methods with odd arguments.
        _ => {
            let Some(digit) = (start..text.len()).find(|at| text[*at].is_ascii_digit()) else { return };
            let value = if random.bool() { splinter } else { generate("any", 1, random).chars().collect() };
            text.splice(digit..=digit, value);
        }
    }
}

#[test]
fn damaged_templates_never_panic() {
    on_large_stack(|| {
        for seed in seeds(4000) {
            let random = &mut Rng::with_seed(seed);
            let rule = random.choice(["expression", "expression", "template", "lines"]).unwrap();
            let mut text: Vec<char> = generate(rule, 3, random).chars().collect();
            (0..random.usize(1..4)).for_each(|_| damage(&mut text, random));
            let text = String::from_iter(text);
            let prefix = |prefix: &str| (rule == "lines").then(|| prefix.to_owned());
            let (line_statement_prefix, line_comment_prefix) = (prefix("%"), prefix("##"));
            let syntax = Syntax {
                lstrip_blocks: random.bool(),
                line_statement_prefix,
                line_comment_prefix,
                ..Syntax::default()
            };
            let files: Vec<_> = [("damaged", &*text)].into_iter().chain(FILES).collect();
            let undefined = if random.bool() { Undefined::Fails } else { Undefined::IsEmpty };
            let is_sound = || {
                render(&files, &syntax, undefined)
                    .map(|rendered| rendered.lines())
                    .err()
                    .is_none_or(|problem| problem.span().is_known())
            };
            assert!(
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(is_sound)).unwrap_or(false),
                "seed {seed}: {text:?}"
            );
        }
    });
}
