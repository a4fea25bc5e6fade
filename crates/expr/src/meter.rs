//! Bounds an evaluation's time and memory, by making the expression count its own work.
//!
//! Every byte that an evaluation handles comes from a variable or from the expression's text. So each read of a
//! variable is charged by its size, and each loop iteration by the length of the text. Only a regular expression can
//! cost more than the size of its operands, so `matches` is charged separately.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use cel::common::ast::{CallExpr, Expr};
use cel::{Context, ExecutionError, IdedExpr, Value};
use regex_lite::RegexBuilder;
use rustix::time::{ClockId, clock_gettime};

use crate::input::size;
use crate::tree::{children, loop_variables};

const BUDGET: usize = 8 << 20;
/// Limits the work that is not charged by size, such as copying a list that a loop builds. It is CPU time, so that a
/// busy machine cannot fail an expression.
const DEADLINE: Duration = Duration::from_secs(1);
/// Reading the CPU time is a system call, so it is done only once in this many charges.
const CHARGES_PER_CHECK: usize = 64;
/// An expression cannot call these functions itself, because an identifier cannot contain `@`.
const READ: &str = "@read";
const ITERATE: &str = "@iterate";
const MATCHES: &str = "@matches";
/// The size classes of compiled regular expressions. A match is charged in proportion to its class times the length of
/// the text.
const PATTERN_SIZES: [usize; 4] = [1 << 10, 1 << 12, 1 << 14, 1 << 16];

pub(crate) fn instrument(root: &mut IdedExpr) {
    visit(root, &mut vec!["self".into()]);
}

/// Whether it is a variable, or fields of one.
fn is_path(node: &IdedExpr, variables: &[String]) -> bool {
    match &node.expr {
        Expr::Ident(name) => variables.contains(name),
        Expr::Select(select) => is_path(&select.operand, variables),
        _ => false,
    }
}

fn visit(node: &mut IdedExpr, variables: &mut Vec<String>) {
    if is_path(node, variables) {
        return wrap(node, READ);
    }
    let outer = variables.len();
    variables.extend(loop_variables(node));
    children(node).into_iter().for_each(|child| visit(child, variables));
    variables.truncate(outer);
    if let Expr::Comprehension(it) = &mut node.expr {
        // An error in a loop's condition ends the loop, but an error in its body may be ignored.
        wrap(&mut it.loop_cond, ITERATE);
    }
    if let Expr::Call(call) = &mut node.expr
        && call.func_name == "matches"
    {
        call.func_name = MATCHES.into();
        call.args.splice(..0, call.target.take().map(|text| *text));
    }
}

fn wrap(node: &mut IdedExpr, function: &str) {
    let inner = std::mem::take(node);
    node.id = inner.id;
    node.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args: vec![inner] });
}

pub(crate) struct Meter {
    spent: AtomicUsize,
    charges: AtomicUsize,
    deadline: Duration,
}

/// The CPU time that this thread has used.
fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

impl Meter {
    pub(crate) fn is_exhausted(&self) -> bool {
        self.spent.load(Ordering::Relaxed) > BUDGET
    }

    fn charge(&self, cost: usize, value: Value) -> Result<Value, ExecutionError> {
        let is_check_due = (self.charges.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(CHARGES_PER_CHECK);
        let cost = if is_check_due && cpu_time() > self.deadline { BUDGET + 1 } else { cost };
        if !self.is_exhausted() {
            self.spent.fetch_add(cost, Ordering::Relaxed);
        }
        if self.is_exhausted() { Err(ExecutionError::function_error("meter", "too costly")) } else { Ok(value) }
    }
}

fn matches(meter: &Meter, text: &str, pattern: &str) -> Result<Value, ExecutionError> {
    let compile = |size: usize| RegexBuilder::new(pattern).size_limit(size).build().ok().map(|regex| (regex, size));
    let refusal = || ExecutionError::function_error("matches", "the regular expression is malformed or too large");
    let (regex, size) = PATTERN_SIZES.into_iter().find_map(compile).ok_or_else(refusal)?;
    meter.charge(size + text.len().saturating_mul(size / 256), Value::Null)?;
    Ok(regex.is_match(text).into())
}

/// Gives `context` the functions that an instrumented expression calls. Call it on the thread that evaluates.
pub(crate) fn install(context: &mut Context<'_, '_>, text_length: usize) -> Arc<Meter> {
    let meter = Arc::new(Meter { spent: 0.into(), charges: 0.into(), deadline: cpu_time() + DEADLINE });
    let (reads, iterations, patterns) = (meter.clone(), meter.clone(), meter.clone());
    // `add_function` fails only for a name that the standard library has.
    let _ = context.add_function(READ, move |value: Value| reads.charge(size(&value), value));
    let _ = context.add_function(ITERATE, move |value: Value| iterations.charge(text_length, value));
    let _ = context
        .add_function(MATCHES, move |text: Arc<String>, pattern: Arc<String>| matches(&patterns, &text, &pattern));
    meter
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn free_work_is_cut_off_only_after_the_deadline() {
        let first_refusal = |deadline| {
            let meter = Meter { spent: 0.into(), charges: 0.into(), deadline };
            (1..1000).find(|_| meter.charge(0, Value::Null).is_err())
        };
        assert_eq!([first_refusal(Duration::MAX), first_refusal(Duration::ZERO)], [None, Some(CHARGES_PER_CHECK)]);
    }
}
