//! Tests of the whole binary that need no root, and of the project's own rules.

mod circles;
mod layers;
mod reference;
mod runs;
