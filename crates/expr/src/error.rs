//! The errors of compiling and evaluating an expression.

/// Why an expression has no boolean result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The expression is wrong, and must be changed.
    #[error("{message} at line {line}, column {column}")]
    #[allow(missing_docs, reason = "the message shows them")]
    Invalid { message: String, line: usize, column: usize },
    /// The object lacks a field or an element that the expression reads.
    #[error("{0}")]
    Missing(String),
    /// The expression has no value for this object for any other reason, such as its cost.
    #[error("{0}")]
    NoValue(String),
}

impl Error {
    /// An error at the character with this index.
    pub(crate) fn at(source: &str, index: usize, message: impl Into<String>) -> Self {
        let before: String = source.chars().take(index).collect();
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        Self::Invalid { message: message.into(), line: before.matches('\n').count() + 1, column }
    }
}
