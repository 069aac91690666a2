//! `retry`: runs a state again until it gives the wanted result.

use std::time::Duration;

use natron_data::{Entry, Value, warning};

use super::Mode;
use super::record::Record;

pub(super) struct Retry {
    until: bool,
    attempts: u64,
    interval: u64,
    splay: u64,
    warnings: Vec<String>,
}

impl Retry {
    pub fn read(argument: &Entry) -> Self {
        let mut retry = Self { until: true, attempts: 2, interval: 30, splay: 0, warnings: Vec::new() };
        let mut slips = Vec::new();
        match &argument.value {
            Value::Bool(true) => {}
            Value::Bool(false) => retry.attempts = 1,
            Value::Dict(settings) => {
                for (key, value, span) in settings.spanned() {
                    let number = value.as_int().and_then(|number| u64::try_from(number).ok());
                    match (&*key.to_str(), number, &value) {
                        ("until", _, Value::Bool(until)) => retry.until = *until,
                        ("attempts", Some(number), _) => retry.attempts = number,
                        ("interval", Some(number), _) => retry.interval = number,
                        ("splay", Some(number), _) => retry.splay = number,
                        _ => slips.push(warning!("`retry` ignores `{key}` here").at(span)),
                    }
                }
            }
            other => slips.push(warning!("`retry` is {}, so its defaults are used", other.describe())),
        }
        for slip in slips {
            let slip = slip
                .at(argument.span)
                .hint("it takes `attempts`, `interval` and `splay` as whole numbers, and `until` as a boolean");
            tracing::warn!("{slip}");
            retry.warnings.push(slip.to_string());
        }
        retry
    }

    pub fn run(self, mode: Mode, attempt: impl Fn() -> Record, after_pause: impl Fn()) -> Record {
        let Self { until, attempts, interval, splay, warnings } = self;
        let mut record = attempt();
        if mode == Mode::Preview {
            record.outcome.comment += &format!(
                "  The state would be retried every {interval} seconds (with a splay of up to {splay} seconds) a \
                 maximum of {attempts} times or until a result of {} is returned",
                Value::from(until)
            );
        }
        let (mut history, start) = (String::new(), record.timing.clone().map(|(start, _)| start));
        let mut spent = 0.0;
        for number in (1..attempts).take_while(|_| mode == Mode::Apply) {
            let Some((_, duration)) = record.timing.as_ref().filter(|_| record.outcome.result != Some(until)) else {
                break;
            };
            let (result, comment) = (Value::from(record.outcome.result), &record.outcome.comment);
            history += &format!(
                "Attempt {number}: Returned a result of \"{result}\", with the following comment: \"{comment}\"\n"
            );
            let pause = Duration::from_secs(interval.saturating_add(fastrand::u64(..=splay)));
            spent += duration + pause.as_secs_f64() * 1000.0;
            std::thread::sleep(pause);
            after_pause();
            record = attempt();
        }
        record.outcome.comment.insert_str(0, &history);
        record.outcome.warnings.extend(warnings);
        record.timing = start.zip(record.timing.map(|(_, duration)| duration + spent));
        record
    }
}
