//! The escape sequences for the colours that outputters use, which are empty when colour is off.

use std::io::{self, IsTerminal};

use natron_config::OutputConfig;
use natron_data::{Dict, Str, Value};

/// Salt's names for colours, and their codes.
const CODES: [(&str, &str); 18] = [
    ("BLACK", "0;30"),
    ("DARK_GRAY", "0;1;30"),
    ("RED", "0;31"),
    ("LIGHT_RED", "0;1;31"),
    ("GREEN", "0;32"),
    ("LIGHT_GREEN", "0;1;32"),
    ("YELLOW", "0;33"),
    ("LIGHT_YELLOW", "0;1;33"),
    ("BLUE", "0;34"),
    ("LIGHT_BLUE", "0;1;34"),
    ("MAGENTA", "0;35"),
    ("LIGHT_MAGENTA", "0;1;35"),
    ("CYAN", "0;36"),
    ("LIGHT_CYAN", "0;1;36"),
    ("LIGHT_GRAY", "0;37"),
    ("WHITE", "0;1;37"),
    ("DEFAULT_COLOR", "0;39"),
    ("ENDC", "0;0"),
];

#[derive(Default)]
pub(super) struct Palette {
    pub red: String,
    pub light_red: String,
    pub green: String,
    pub light_yellow: String,
    pub cyan: String,
    pub end: String,
    all: Dict,
}

impl Palette {
    pub fn new(config: &OutputConfig) -> Self {
        let wanted = || config.color.as_ref().map_or_else(|| io::stdout().is_terminal(), Value::is_truthy);
        if !config.force_color && (config.no_color || !wanted()) {
            return Self::default();
        }
        let codes = Dict::from_iter(CODES);
        if let Some(path) = &config.color_theme {
            match natron_config::read_file(path) {
                Ok(Some(theme)) => codes.update(&theme),
                Ok(None) => tracing::warn!("the colour theme {} does not exist", path.display()),
                Err(problem) => tracing::warn!("{problem}"),
            }
        }
        let only = config.color.as_ref().filter(|_| !config.force_color).and_then(|name| codes.get(name));
        let sequence = |code: Option<Value>| format!("\x1b[{}m", code.unwrap_or_default());
        let color = |name: &str| sequence(only.clone().or_else(|| codes.get(name)));
        Self {
            red: color("RED"),
            light_red: color("LIGHT_RED"),
            green: color("GREEN"),
            light_yellow: color("LIGHT_YELLOW"),
            cyan: color("CYAN"),
            end: sequence(codes.get("ENDC")),
            all: CODES.iter().map(|(name, _)| (*name, color(name))).collect(),
        }
    }

    pub fn named(&self, name: &str) -> Str {
        self.all.get_str(name).unwrap_or_default()
    }
}
