//! Pawl's public names and value formats. No I/O.

pub mod annotations;
pub mod duration;
