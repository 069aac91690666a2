//! The formats, against recorded answers, against themselves, and against stock Salt's Python.

mod regex;
mod yaml;
