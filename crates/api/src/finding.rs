//! What the command line says of one object. As JSON it is a stable format.

use serde::Serialize;

/// How much attention an object needs, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// Someone has to act.
    Problem,
    /// Pawl has work left, and is expected to do it.
    Busy,
    /// There is nothing to do.
    Ok,
}

/// How one object stands, and why.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// It comes first, so that problems sort first.
    pub health: Health,
    /// Empty for a kind that has none.
    pub namespace: String,
    /// As in a manifest.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// One CamelCase word.
    pub state: String,
    /// The same in plain words.
    pub message: String,
    /// What to do, if anything.
    pub next: Option<String>,
    /// Further facts, one sentence each.
    pub details: Vec<String>,
}

impl Finding {
    /// One about the object with this namespace, kind and name.
    pub fn new([namespace, kind, name]: [&str; 3], health: Health, state: &str, message: impl Into<String>) -> Self {
        let [namespace, kind, name, state] = [namespace, kind, name, state].map(String::from);
        Self { health, namespace, kind, name, state, message: message.into(), next: None, details: Vec::new() }
    }

    /// The same, with what to do.
    #[must_use]
    pub fn then(self, next: impl Into<String>) -> Self {
        Self { next: Some(next.into()), ..self }
    }
}
