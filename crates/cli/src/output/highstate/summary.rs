//! The counts that end a report.

use natron_data::float_repr;

use super::{Report, State, compress, rounded};

#[derive(Default)]
pub(super) struct Tally {
    succeeded: usize,
    failed: usize,
    /// States that a dry run would change. Salt calls them unchanged, and counts them as succeeded too.
    pending: usize,
    changed: usize,
    pub warnings: usize,
    serial_time: f64,
    longest_parallel_time: f64,
}

impl Tally {
    pub fn add(&mut self, state: &State) {
        *match state.result {
            Some(true) => &mut self.succeeded,
            Some(false) => &mut self.failed,
            None => &mut self.pending,
        } += state.count;
        if state.changes.is_truthy() {
            self.changed += compress::changes_by_name(&state.changes).map_or(1, |changes| changes.len());
        }
        if state.fields.contains("__parallel__") {
            self.longest_parallel_time = self.longest_parallel_time.max(state.milliseconds());
        } else {
            self.serial_time += state.milliseconds();
        }
    }
}

impl Report<'_> {
    pub(super) fn summary(&mut self, id: &str, tally: &Tally) {
        let config = &self.printer.config;
        let palette = &self.printer.palette;
        let Tally { succeeded, failed, pending, changed, warnings, .. } = *tally;
        let total = succeeded + failed + pending;
        let digits =
            succeeded.max(failed).max(pending).max(warnings).checked_ilog10().map_or(0, |log| log as usize + 1);
        let width = "Succeeded: ".len() + digits;
        let row = |label: &str, count: &dyn std::fmt::Display| format!("{label}: {count:>0$}", width - label.len() - 2);
        let rule = "-".repeat(width);
        let failure_color = if failed > 0 { &palette.red } else { &palette.cyan };

        self.line("", &palette.cyan, &["\nSummary for ", id, "\n", &rule]);
        let notes: Vec<_> = [("unchanged", pending, &palette.light_yellow), ("changed", changed, &palette.green)]
            .iter()
            .filter(|(_, count, _)| *count > 0)
            .map(|(label, count, color)| format!("{color}{label}={count}{}", palette.end))
            .collect();
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        self.out.extend([&palette.green, &row("Succeeded", &(succeeded + pending)), &palette.end, &notes, "\n"]);
        self.line("", failure_color, &[&row("Failed", &failed)]);
        if config.state_output_pct && total > 0 {
            let percent = |count: usize| float_repr(rounded(count as f64 / total as f64 * 100.0, 2));
            self.line("", &palette.green, &[&row("Success %", &percent(succeeded + pending))]);
            self.line("", failure_color, &[&row("Failure %", &percent(failed))]);
        }
        if warnings > 0 {
            self.line("", &palette.light_red, &[&row("Warnings", &warnings)]);
        }
        self.line("", &palette.cyan, &[&rule, &format!("\nTotal states run: {total:>0$}", width - 7)]);
        if config.state_output_profile {
            let time = tally.serial_time + tally.longest_parallel_time;
            let (time, unit) = if time > 999.0 { (time / 1000.0, "s") } else { (time, "ms") };
            self.line("", &palette.cyan, &[&format!("Total run time: {time:>0$.3} {unit}", width - 5)]);
        }
    }
}
