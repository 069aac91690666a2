//! `natron manual DIR`: manual pages and shell completions, from the tables that the programs parse by.

use std::fs;
use std::path::Path;

use natron_data::{Result, error};

use crate::PROGRAMS;
use crate::optparse::{Flag, Takes};
use crate::program::Program;

/// Writes them beneath a directory such as `/usr/share`, where `man` and each shell look.
pub(crate) fn write(directory: &Path, overview: &str) -> Result<()> {
    let mut files = vec![
        ("man/man1/natron.1".to_owned(), overview_page(overview)),
        ("bash-completion/completions/natron".to_owned(), bash_overview()),
    ];
    for program in &PROGRAMS {
        let name = program.name;
        files.extend([
            (format!("man/man1/{name}.1"), page(program)),
            (format!("bash-completion/completions/{name}"), bash(program)),
            (format!("zsh/site-functions/_{name}"), zsh(program)),
            (format!("fish/vendor_completions.d/{name}.fish"), fish(program)),
        ]);
    }
    files.into_iter().try_for_each(|(name, text)| {
        let path = directory.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(directory)).and_then(|()| fs::write(&path, text));
        written.map_err(|cause| error!("cannot write {}: {cause}", path.display()))
    })
}

fn shown(program: &Program) -> impl Iterator<Item = Flag> {
    program.flags().into_iter().filter(|flag| !flag.help.is_empty())
}

fn names(flag: &Flag) -> impl Iterator<Item = &'static str> + use<> {
    flag.names.split(", ")
}

/// The word for what follows an option.
fn operand(flag: &Flag) -> Option<&'static str> {
    match flag.takes {
        Takes::Text(word) | Takes::Number(word) | Takes::Many(word) | Takes::Items(word) => Some(word),
        Takes::Nothing | Takes::Unsupported => None,
    }
}

/// Text that roff prints as it is.
fn roff(text: &str) -> String {
    let escaped = text.replace('\\', "\\e").replace('-', "\\-").replace('`', "\\(ga");
    escaped.lines().map(|line| format!("\\&{line}\n")).collect()
}

fn heading(name: &str, about: &str) -> String {
    let summary = about.split(['.', ':']).next().unwrap_or_default();
    let title = format!(".TH {} 1 \"\" \"natron {}\" Natron\n", name.to_uppercase(), env!("CARGO_PKG_VERSION"));
    format!("{title}.SH NAME\n{name} \\- {summary}\n")
}

fn overview_page(overview: &str) -> String {
    let others: Vec<_> = PROGRAMS.iter().map(|program| format!("{}(1)", program.name)).collect();
    let heading = heading("natron", "Salt in one program");
    format!("{heading}.SH DESCRIPTION\n.nf\n{}.fi\n.SH SEE ALSO\n{}", roff(overview), roff(&others.join(", ")))
}

fn page(program: &Program) -> String {
    let Program { name, command, usage, about, .. } = program;
    let option = |flag: Flag| {
        let operand = operand(&flag).map(|word| format!(" {word}")).unwrap_or_default();
        format!(".TP\n{}{}", roff(&format!("{}{operand}", flag.names)), roff(flag.help))
    };
    format!(
        "{}.SH SYNOPSIS\n{}.br\n{}.SH DESCRIPTION\n{}.SH OPTIONS\n{}.SH SEE ALSO\nnatron(1)\n",
        heading(name, about),
        roff(&format!("{name} {usage}")),
        roff(&format!("natron {command} {usage}")),
        roff(about),
        shown(program).map(option).collect::<String>(),
    )
}

fn option_words(program: &Program) -> String {
    shown(program).flat_map(|flag| names(&flag)).collect::<Vec<_>>().join(" ")
}

fn bash(program: &Program) -> String {
    format!("complete -o default -W '{}' {}\n", option_words(program), program.name)
}

fn bash_overview() -> String {
    let commands: Vec<_> = PROGRAMS
        .iter()
        .map(|program| program.command)
        .chain(crate::insight::COMMANDS.map(|own| own.name))
        .chain(["link", "manual"])
        .collect();
    let cases: String =
        PROGRAMS.iter().map(|own| format!("    {}) words='{}' ;;\n", own.command, option_words(own))).collect();
    format!(
        r#"_natron() {{
  local words=
  case ${{COMP_WORDS[1]}} in
{cases}  esac
  ((COMP_CWORD > 1)) || words='{}'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}")
}}
complete -o default -F _natron natron
"#,
        commands.join(" ")
    )
}

fn zsh(program: &Program) -> String {
    let specs = |flag: Flag| {
        let help = flag.help.replace('\'', r"'\''").replace('[', r"\[").replace(']', r"\]");
        let action = match operand(&flag) {
            Some("FILE") => ":FILE:_files",
            Some("DIR") => ":DIR:_files -/",
            Some(_) => ":value: ",
            None => "",
        };
        names(&flag).map(move |name| {
            let joiner = if action.is_empty() {
                ""
            } else if name.starts_with("--") {
                "="
            } else {
                "+"
            };
            format!("  '{name}{joiner}[{help}]{action}' \\\n")
        })
    };
    format!(
        "#compdef {}\n_arguments -s \\\n{}  '*:argument:_default'\n",
        program.name,
        shown(program).flat_map(specs).collect::<String>()
    )
}

fn fish(program: &Program) -> String {
    let line = |flag: Flag| {
        let spelt = |name: &str| {
            name.strip_prefix("--").map_or_else(|| format!(" -s {}", &name[1..]), |long| format!(" -l {long}"))
        };
        let (names, help) =
            (names(&flag).map(spelt).collect::<String>(), flag.help.replace('\\', r"\\").replace('\'', r"\'"));
        format!(
            "complete -c {}{names}{} -d '{help}'\n",
            program.name,
            if operand(&flag).is_some() { " -r" } else { "" }
        )
    };
    shown(program).map(line).collect()
}
