//! One line on a terminal's standard error that says how far a slow run has come.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use natron_api::Progress;

use crate::stream;

const QUIET_FOR: Duration = Duration::from_secs(1);
const REDRAW_EVERY: Duration = Duration::from_millis(100);

pub(crate) type Listener = Box<dyn Fn(&Progress<'_>)>;

fn is_watched() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// A line that its owner redraws, between the things that it prints. Dropping it clears the line.
pub(crate) struct Line {
    began: Instant,
    /// When it may next be drawn, if someone is there to watch it.
    due: Option<Instant>,
}

impl Line {
    pub fn new() -> Self {
        let began = Instant::now();
        Self { began, due: is_watched().then_some(began + QUIET_FOR / 2) }
    }

    pub fn is_watched(&self) -> bool {
        self.due.is_some()
    }

    pub fn update(&mut self, text: impl FnOnce() -> String) {
        if self.due.is_some_and(|due| due <= Instant::now()) {
            draw(&text(), self.began.elapsed());
            self.due = Some(Instant::now() + REDRAW_EVERY);
        }
    }

    pub fn erase(&self) {
        stream::erase_status();
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        stream::erase_status();
    }
}

/// Draws from its own thread, so that the clock moves while one state is slow. Dropping it clears the line.
pub(crate) struct Meter {
    /// Carries each new line, and then `None`.
    updates: Sender<Option<String>>,
    drawing: Option<JoinHandle<()>>,
}

impl Meter {
    /// A meter, if someone is there to watch it.
    pub fn start() -> Option<Self> {
        if !is_watched() {
            return None;
        }
        let (updates, received) = mpsc::channel();
        let drawing = thread::Builder::new().spawn(move || {
            let began = Instant::now();
            let mut line: Option<String> = None;
            let mut due = began + QUIET_FOR;
            loop {
                match received.recv_timeout(due.saturating_duration_since(Instant::now())) {
                    Ok(update @ Some(_)) => line = update,
                    Err(RecvTimeoutError::Timeout) => {
                        if let Some(line) = &line {
                            draw(line, began.elapsed());
                        }
                        due = Instant::now() + REDRAW_EVERY;
                    }
                    Ok(None) | Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        Some(Self { updates, drawing: Some(drawing.ok()?) })
    }

    pub fn listener(&self) -> Listener {
        let updates = self.updates.clone();
        Box::new(move |progress| _ = updates.send(Some(progress.to_string())))
    }
}

fn draw(line: &str, elapsed: Duration) {
    stream::show_status(&format!("{:>3}s {line}", elapsed.as_secs()));
}

impl Drop for Meter {
    fn drop(&mut self) {
        _ = self.updates.send(None);
        _ = self.drawing.take().map(JoinHandle::join);
        stream::erase_status();
    }
}
