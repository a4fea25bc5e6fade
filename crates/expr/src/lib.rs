//! CEL conditions on Kubernetes objects, with limits that make any expression safe to run.
//!
//! The interpreter has no cost limit and cannot be interrupted, so `meter` rewrites each expression to count its own
//! work. Parsing and evaluating block for up to a second: call them off the async runtime.

mod check;
mod error;
mod input;
mod meter;
#[cfg(test)]
mod tests;
mod tree;

use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError, IdedExpr, Value};
pub use error::Error;
pub use input::{Input, MAX_INPUT_BYTES};

/// The longest expression, in bytes.
pub const MAX_SOURCE_BYTES: usize = 1024;
const MAX_PARSER_DEPTH: u16 = 32;

static STANDARD_LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// An expression on `self` that yields true or false. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Condition(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: String,
    metered: IdedExpr,
    /// The position of the outermost operation in `source`.
    root: usize,
    reads_only_metadata: bool,
}

impl Condition {
    /// Parses and checks `source`.
    pub fn compile(source: &str) -> Result<Self, Error> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(Error::at(source, 0, format!("the expression is longer than {MAX_SOURCE_BYTES} bytes")));
        }
        let compile = || {
            let parser = STANDARD_LIBRARY.parser().max_recursion_depth(MAX_PARSER_DEPTH).enable_optional_syntax(true);
            let (mut tree, positions) = parser.parse_with_source_info(source).map_err(|errors| {
                let (message, (line, column)) =
                    errors.errors.into_iter().next().map(|it| (it.msg, it.pos)).unwrap_or_default();
                Error::Invalid { message, line: line.unsigned_abs().max(1), column: column.unsigned_abs().max(1) }
            })?;
            let position = |id| positions.offset_for(id).map_or(0, |(start, _)| start as usize);
            check::check(&mut tree).map_err(|(id, message)| Error::at(source, position(id), message))?;
            let (root, reads_only_metadata) = (position(tree.id), check::reads_only_metadata(&mut tree));
            meter::instrument(&mut tree);
            Ok(Self(Compiled { source: source.to_owned(), metered: tree, root, reads_only_metadata }.into()))
        };
        isolated(compile).unwrap_or_else(|| Err(Error::at(source, 0, "the expression cannot be parsed")))
    }

    /// Whether an object's metadata, kind and apiVersion are all that it needs.
    pub fn reads_only_metadata(&self) -> bool {
        self.0.reads_only_metadata
    }

    /// Evaluates the expression on `input`.
    pub fn holds(&self, input: &Input) -> Result<bool, Error> {
        let Compiled { source, metered, root, .. } = &*self.0;
        let evaluate = || {
            let mut context = Context::with_env(STANDARD_LIBRARY.clone());
            context.add_variable_from_value("self", input.value.clone());
            let meter = meter::install(&mut context, source.len());
            match context.resolve(metered) {
                // `||` and `&&` can swallow the meter's error.
                _ if meter.is_exhausted() => Err(Error::NoValue("the expression is too costly for this object".into())),
                Ok(Value::Bool(holds)) => Ok(holds),
                Ok(Value::Null) => Err(Error::Missing("the result is null".into())),
                Ok(other) => {
                    Err(Error::at(source, *root, format!("the result is a {} and not true or false", other.type_of())))
                }
                Err(ExecutionError::UndeclaredReference(name)) => {
                    let index = source.split(&**name).next().map_or(0, |before| before.chars().count());
                    Err(Error::at(source, index, format!("there is no function {name:?}")))
                }
                Err(error @ (ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_))) => {
                    Err(Error::Missing(shorten(&error)))
                }
                Err(error) => Err(Error::NoValue(shorten(&error))),
            }
        };
        isolated(evaluate).unwrap_or_else(|| Err(Error::NoValue("the interpreter failed on this expression".into())))
    }
}

fn shorten(error: &ExecutionError) -> String {
    error.to_string().chars().take(200).collect()
}

/// Runs `work` on a thread with room for the interpreter's recursion. `None` if it panics.
fn isolated<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, work).ok()?.join().ok()
    })
}
