//! Tests the results, errors and limits of expressions.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

fn application() -> Input {
    let conditions = json!([{"type": "Synced", "status": "False"}, {"type": "Ready", "status": "True"}]);
    let status =
        json!({"health": {"status": "Healthy"}, "ready": 2, "ok": true, "none": null, "conditions": conditions});
    let many: Vec<usize> = (0..2000).collect();
    Input::new(json!({"spec": {"replicas": 3, "many": many, "text": "a".repeat(100_000)}, "status": status})).unwrap()
}

fn run(source: &str) -> Result<bool, Error> {
    Condition::compile(source)?.holds(&application())
}

#[test]
fn evaluates_common_expressions() {
    for (source, expected) in [
        (r#"self.status.health.status == "Healthy""#, true),
        ("self.status.ok", true),
        ("self.status.ready + 1 >= self.spec.replicas", true),
        ("self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')", true),
        ("self.status.conditions.all(c, c.status == 'True')", false),
        ("self.status.conditions.filter(c, c.status == 'True').map(c, c.type) == ['Ready']", true),
        ("has(self.status.sync) && self.status.sync.status == 'Synced'", false),
        ("self.status.?sync.status.orValue('none') == 'none'", true),
        ("self.status['health'].status.matches('^Heal') && type(self.status.ready) == int", true),
        ("self.spec.many.exists(n, n == 1999)", true),
        ("timestamp('2026-01-01T00:00:00Z') + duration('1h') > timestamp('2026-01-01T00:30:00Z')", true),
    ] {
        assert_eq!(run(source), Ok(expected), "{source}");
    }
}

#[test]
fn a_missing_field_has_no_value_yet() {
    for source in ["self.status.sync.status == 'Synced'", "self.status.none", "self.status.conditions[7].type == 'x'"] {
        assert!(matches!(run(source), Err(Error::Missing(_))), "{source}: {:?}", run(source));
    }
    assert!(matches!(run("'a'.matches('(a{900}){900}')"), Err(Error::NoValue(_))));
}

#[test]
fn an_invalid_expression_says_where() {
    for (source, expected) in [
        ("self.status.ok &&\n  == 1", "line 2, column 3"),
        (
            "self.status.health.status == Healthy",
            "no variable \"Healthy\" (the object is `self`, and text needs quotes) at line 1, column 30",
        ),
        ("self.spec.replicas + 1", "not true or false at line 1, column 20"),
        ("'text'", "not true or false at line 1, column 1"),
        ("self.status.health.status", "is a string and not true or false at line 1"),
        ("true && frobnicate(self.status)", "no function \"frobnicate\" at line 1, column 9"),
        ("Thing{a: 1} == 1", "not supported"),
        ("", "line 1, column 1"),
    ] {
        let error = run(source).unwrap_err();
        assert!(matches!(error, Error::Invalid { .. }) && error.to_string().contains(expected), "{source}: {error}");
    }
}

#[test]
fn length_and_nesting_are_limited() {
    let loops = "[1].all(a, [1].all(b, [1].all(c, [1].all(d, true))))".to_owned();
    let brackets = format!("{}true{}", "(".repeat(500), ")".repeat(500));
    for source in [
        "true ".repeat(300),
        brackets,
        format!("1{} > 0", "+1".repeat(500)),
        format!("self{}", ".a".repeat(500)),
        loops,
    ] {
        assert!(matches!(Condition::compile(&source), Err(Error::Invalid { .. })), "{source}");
    }
}

#[test]
fn runaway_time_and_memory_are_cut_off() {
    let copies = |name| [name; 20].join("+");
    for source in [
        "self.spec.many.all(a, self.spec.many.all(b, self.spec.many.all(c, true)))".into(),
        "self.spec.many.exists(a, self.spec.many.exists(b, 1 / 0 == 1)) || true".into(),
        format!("[self.spec.text].map(a, {}).map(b, {}).map(c, {}) == []", copies("a"), copies("b"), copies("c")),
        "self.spec.text.matches('(a{25}){25}b')".to_owned(),
    ] {
        assert_eq!(
            run(&source),
            Err(Error::NoValue("the expression is too costly for this object".into())),
            "{source}"
        );
    }
}

#[test]
fn hides_what_may_hold_a_secret_and_refuses_a_huge_object() {
    let metadata = json!({"managedFields": [], "annotations": {pawl_api::annotations::LAST_APPLIED: "hunter2"}});
    let secret = Input::new(json!({"kind": "Secret", "metadata": metadata, "data": {"a": "hunter2"}})).unwrap();
    let bare = Condition::compile("self == {'kind': 'Secret', 'metadata': {'annotations': {}}}").unwrap();
    assert_eq!(bare.holds(&secret), Ok(true));
    assert!(Input::new(json!({"text": "a".repeat(MAX_INPUT_BYTES)})).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_yields_a_result_or_a_short_error(
        tokens in prop::collection::vec(r#"self|\.status|\.ok|\.map\(x,|x|[-+*/%!?:<(),\[\]{}'"\\é]|==|&&|9223372036854775807|1u|b'a'|null"#, 0..12),
    ) {
        let input = Input::new(json!({"status": {"ok": true}})).unwrap();
        if let Err(error) = Condition::compile(&tokens.concat()).and_then(|condition| condition.holds(&input)) {
            prop_assert!((1..1000).contains(&error.to_string().len()));
        }
    }
}

#[test]
fn detects_expressions_that_read_only_metadata() {
    let is_enough = |source| Condition::compile(source).unwrap().reads_only_metadata();
    assert!(is_enough("has(self.metadata.labels) && self.metadata.labels.exists(key, key == self.kind)"));
    for source in ["has(self.spec)", "self['spec'].on", "[self].all(it, it.spec.on)", "self.?spec.hasValue()"] {
        assert!(!is_enough(source), "{source}");
    }
}
