//! Parses Reloader's and Wave's annotations, which say what sources a workload follows. The precedence is Reloader's.

use pawl_api::{annotations::wave, names::is_valid_name};
use pawl_core::{Meta, ShortHash};
use regex_lite::{Regex, RegexBuilder};
use serde_json::json;

use super::settings::Settings;
use super::source::SourceMeta;
use super::source_id::{SourceId, SourceKind};

/// The limit on the compiled size of one entry of a `reload` annotation.
const PATTERN_SIZE_LIMIT: usize = 64 << 10;
/// The most regular expressions in one `reload` annotation. Plain names are not limited.
const MAX_PATTERNS: usize = 100;

/// Why a workload follows a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interest {
    /// A `reload` annotation names it, so all of its keys count.
    Named,
    /// The pod refers to it.
    Referenced,
    /// The pod refers to it, and it counts if it carries `match`.
    IfMatched,
}

impl Interest {
    /// Whether the source's own annotations agree.
    pub(crate) fn admits(self, source_meta: &SourceMeta) -> bool {
        !source_meta.ignored && (self != Self::IfMatched || source_meta.matched)
    }
}

/// The rules for each kind of source, in the order of [`SourceKind::ALL`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rules([KindRules; 3]);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct KindRules {
    /// Whether the operator's flags leave this kind of source out.
    is_off: bool,
    /// Whether the workload itself has any of the annotations, which hides those of its template.
    is_on_workload: bool,
    auto: bool,
    /// Whether an `auto` annotation says no. A policy does not override that.
    declines: bool,
    search: bool,
    /// `None` if both are empty, as they are for most workloads.
    lists: Option<Box<Lists>>,
}

/// The entries of the `reload` and `exclude` annotations.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Lists {
    named: Box<[Pattern]>,
    excluded: Box<[Box<str>]>,
}

impl Lists {
    fn of(named: Vec<Pattern>, excluded: Vec<Box<str>>) -> Option<Box<Self>> {
        (!named.is_empty() || !excluded.is_empty())
            .then(|| Self { named: named.into(), excluded: excluded.into() }.into())
    }
}

#[derive(Clone, Debug)]
enum Pattern {
    Name(Box<str>),
    Regex(Box<Regex>),
    Invalid(Box<str>),
    /// One of Wave's entries that names a source in another namespace.
    Foreign(Box<str>),
}

impl Pattern {
    fn parse(entry: &str, regexes: &mut usize) -> Self {
        if is_valid_name(entry) && !entry.contains('.') {
            return Self::Name(entry.into());
        }
        *regexes += 1;
        // No grouping, as in Reloader: `a|b` matches what starts with `a` or ends with `b`.
        let compile = || RegexBuilder::new(&format!("^{entry}$")).size_limit(PATTERN_SIZE_LIMIT).build().ok();
        let regex = (*regexes <= MAX_PATTERNS).then(compile).flatten();
        regex.map_or_else(|| Self::Invalid(entry.into()), |regex| Self::Regex(regex.into()))
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Name(it) => **it == *name,
            Self::Regex(regex) => regex.is_match(name),
            Self::Invalid(_) | Self::Foreign(_) => false,
        }
    }

    fn text(&self) -> &str {
        match self {
            Self::Name(text) | Self::Invalid(text) | Self::Foreign(text) => text,
            Self::Regex(regex) => regex.as_str(),
        }
    }
}

/// Whether one entry of a `reload` annotation can be used.
pub(crate) fn is_valid_entry(entry: &str) -> bool {
    !matches!(Pattern::parse(entry, &mut 0), Pattern::Invalid(_))
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Pattern {}

pub(crate) fn list(value: Option<&str>) -> impl Iterator<Item = &str> {
    value.unwrap_or_default().split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// Go's `strconv.ParseBool`, with anything else as false.
pub(crate) fn is_true(value: Option<&str>) -> bool {
    matches!(value, Some("1" | "t" | "T" | "true" | "TRUE" | "True"))
}

pub(crate) fn is_false(value: Option<&str>) -> bool {
    matches!(value, Some("0" | "f" | "F" | "false" | "FALSE" | "False"))
}

impl KindRules {
    fn parse(kind: SourceKind, workload: &Meta, template: &Meta, settings: &Settings, by_default: bool) -> Self {
        if !settings.follows(kind) {
            return Self { is_off: true, ..Self::default() };
        }
        let (keys, [auto, reload, exclude]) = (&settings.keys, settings.keys.of(kind));
        // Any of these annotations on the workload, even an empty one, hides all of the template's.
        let is_on_workload =
            [reload, auto, &keys.auto, &keys.search].iter().any(|key| workload.annotation(key).is_some());
        let (place, mut regexes) = (if is_on_workload { workload } else { template }, 0);
        let autos = [place.annotation(&keys.auto), place.annotation(auto)];
        Self {
            is_off: false,
            is_on_workload,
            auto: autos.into_iter().any(is_true) || (by_default && autos.iter().flatten().all(|it| it.is_empty())),
            declines: autos.into_iter().any(is_false),
            search: place.annotation(&keys.search) == Some("true"),
            lists: Lists::of(
                list(place.annotation(reload)).map(|entry| Pattern::parse(entry, &mut regexes)).collect(),
                list(workload.annotation(exclude)).map(Box::from).collect(),
            ),
        }
    }

    fn named(&self) -> &[Pattern] {
        self.lists.as_ref().map_or(&[], |it| &it.named)
    }

    fn excluded(&self) -> &[Box<str>] {
        self.lists.as_ref().map_or(&[], |it| &it.excluded)
    }
}

impl Rules {
    /// `by_default` says whether `--auto-reload-all` applies to it.
    pub(crate) fn parse(workload: &Meta, template: &Meta, settings: &Settings, by_default: bool) -> Self {
        Self(SourceKind::ALL.map(|kind| KindRules::parse(kind, workload, template, settings, by_default)))
    }

    /// Adds what Wave's annotations ask for. An `auto` annotation that says no still holds.
    pub(crate) fn with_wave(mut self, workload: &Meta) -> Self {
        if workload.annotation(wave::UPDATE_ON_CONFIG_CHANGE) != Some("true") {
            return self;
        }
        let extra = |entry: &str| match entry.split_once('/').unwrap_or((&workload.namespace, entry)) {
            (namespace, name) if namespace == workload.namespace => Pattern::Name(name.into()),
            _ => Pattern::Foreign(entry.into()),
        };
        let all = self.0.iter_mut().zip([wave::EXTRA_CONFIG_MAPS, wave::EXTRA_SECRETS]);
        for (rules, key) in all.filter(|(rules, _)| !rules.is_off && !rules.declines) {
            let named = rules.named().iter().cloned().chain(list(workload.annotation(key)).map(extra));
            (rules.auto, rules.lists) = (true, Lists::of(named.collect(), rules.excluded().into()));
        }
        self
    }

    /// A Rollout's rules. Where it has none, those of the Deployment in its `workloadRef` apply.
    pub(crate) fn or(&self, template: &Self) -> Self {
        Self(SourceKind::ALL.map(|kind| {
            let (own, other) = (self.of(kind), template.of(kind));
            let chosen = if own.is_on_workload { own } else { other };
            KindRules {
                lists: Lists::of(chosen.named().into(), [own.excluded(), other.excluded()].concat()),
                ..*chosen
            }
        }))
    }

    fn of(&self, kind: SourceKind) -> &KindRules {
        let [config_maps, secrets, classes] = &self.0;
        match kind {
            SourceKind::ConfigMap => config_maps,
            SourceKind::Secret => secrets,
            SourceKind::SecretProviderClass => classes,
        }
    }

    fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.0.iter().flat_map(KindRules::named)
    }

    /// A hash of the entries of its `reload` annotations. Receipts store it, so its encoding must not change.
    pub(crate) fn naming(&self) -> ShortHash {
        let lists = SourceKind::ALL.map(|kind| {
            let entries: Vec<String> = self.of(kind).named().iter().map(|it| json!(it.text()).to_string()).collect();
            format!("[{}]", entries.join(", "))
        });
        ShortHash::of(&format!("[{}]", lists.join(", ")))
    }

    pub(crate) fn excludes(&self, id: &SourceId) -> bool {
        self.of(id.kind).excluded().iter().any(|name| **name == *id.name)
    }

    pub(crate) fn opts_in(&self) -> bool {
        self.0.iter().any(|rules| rules.auto || rules.search || !rules.named().is_empty())
    }

    /// Whether it says no to every kind of source.
    pub(crate) fn opts_out(&self) -> bool {
        !self.opts_in() && self.0.iter().all(|rules| rules.is_off || rules.declines)
    }

    /// A workload that a policy governs counts as having `auto`, unless it has said no.
    pub(crate) fn interest(&self, id: &SourceId, referenced: bool, governed: bool) -> Option<Interest> {
        let rules = self.of(id.kind);
        if rules.is_off || self.excludes(id) {
            None
        } else if rules.named().iter().any(|pattern| pattern.matches(&id.name)) {
            Some(Interest::Named)
        } else if referenced && (rules.auto || (governed && !rules.declines)) {
            Some(Interest::Referenced)
        } else {
            (referenced && rules.search).then_some(Interest::IfMatched)
        }
    }

    /// Whether a source can count although the pod does not refer to it.
    pub(crate) fn names_any(&self) -> bool {
        self.patterns().next().is_some()
    }

    pub(crate) fn foreign_entries(&self) -> impl Iterator<Item = &str> {
        self.patterns().filter(|pattern| matches!(pattern, Pattern::Foreign(_))).map(Pattern::text)
    }

    /// The entries of `reload` annotations that are skipped.
    pub(crate) fn invalid_entries(&self) -> impl Iterator<Item = &str> {
        self.patterns().filter(|pattern| matches!(pattern, Pattern::Invalid(_))).map(Pattern::text)
    }
}

#[cfg(test)]
mod tests {
    use pawl_api::annotations::reloader::*;

    use super::{Interest::*, *};

    type Pairs<'a> = &'a [(&'a str, &'a str)];

    fn rules(workload: Pairs, template: Pairs) -> Rules {
        let meta = |pairs: Pairs| {
            let mut meta = Meta::default();
            meta.annotations = pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
            meta
        };
        Rules::parse(&meta(workload), &meta(template), &Settings::default(), false)
    }

    fn secret(name: &str) -> SourceId {
        SourceId::new(SourceKind::Secret, name)
    }

    #[test]
    fn follows_reloaders_precedence() {
        let cases: &[(Pairs, Pairs, Option<Interest>)] = &[
            (&[], &[], None),
            (&[(AUTO, "T")], &[], Some(Referenced)),
            (&[(AUTO, " true")], &[], None),
            (&[(AUTO, "true"), (SECRET_AUTO, "false")], &[], Some(Referenced)),
            (&[(AUTO, "false"), (SECRET_AUTO, "1")], &[], Some(Referenced)),
            (&[(CONFIGMAP_AUTO, "true")], &[], None),
            (&[(AUTO, "false"), (SECRET_RELOAD, "x, db ")], &[], Some(Named)),
            (&[(SECRET_RELOAD, "db"), (SECRET_EXCLUDE, "x, db")], &[], None),
            (&[(AUTO, "true"), (SECRET_EXCLUDE, "d.*")], &[], Some(Referenced)),
            (&[(SEARCH, "true")], &[], Some(IfMatched)),
            (&[(SEARCH, "True")], &[], None),
            (&[(SEARCH, "true"), (AUTO, "true")], &[], Some(Referenced)),
            (&[], &[(AUTO, "true")], Some(Referenced)),
            (&[(SEARCH, "")], &[(AUTO, "true")], None),
            (&[(CONFIGMAP_AUTO, "true")], &[(SECRET_RELOAD, "db")], Some(Named)),
            (&[], &[(AUTO, "true"), (SECRET_EXCLUDE, "db")], Some(Referenced)),
            (&[(SECRET_EXCLUDE, "db")], &[(AUTO, "true")], None),
        ];
        for (workload, template, expected) in cases {
            assert_eq!(
                rules(workload, template).interest(&secret("db"), true, false),
                *expected,
                "{workload:?} {template:?}"
            );
        }
    }

    #[test]
    fn an_explicit_no_beats_a_policy() {
        let governed = |workload, template| rules(workload, template).interest(&secret("db"), true, true);
        assert_eq!([governed(&[(AUTO, "false")], &[]), governed(&[], &[(SECRET_AUTO, "0")])], [None, None]);
        assert_eq!(governed(&[(CONFIGMAP_AUTO, "false")], &[]), Some(Referenced));
        assert_eq!(governed(&[(AUTO, "false"), (SECRET_RELOAD, "db")], &[]), Some(Named));
        assert!(rules(&[(AUTO, "false")], &[]).opts_out() && !rules(&[(SECRET_AUTO, "false")], &[]).opts_out());
    }

    #[test]
    fn the_stored_hash_of_the_reload_annotations_does_not_change() {
        let rules = rules(&[(SECRET_RELOAD, r"db, app\.[0-9]"), (CONFIGMAP_RELOAD, "site")], &[]);
        assert_eq!(rules.naming(), ShortHash::of(r#"[["site"], ["db", "^app\\.[0-9]$"], []]"#));
    }

    #[test]
    fn only_a_named_source_needs_no_reference() {
        assert_eq!(rules(&[(AUTO, "true"), (SEARCH, "true")], &[]).interest(&secret("db"), false, false), None);
        assert_eq!(rules(&[(SECRET_RELOAD, "db")], &[]).interest(&secret("db"), false, false), Some(Named));
    }

    #[test]
    fn entries_are_reloaders_regular_expressions() {
        for (entry, name, expected) in [
            ("a.b", "axb", true),
            ("a|b", "ax", true),
            ("app-*", "app-1", false),
            ("app-.*", "app-1", true),
            ("a", "ab", false),
        ] {
            assert_eq!(
                rules(&[(SECRET_RELOAD, entry)], &[]).interest(&secret(name), false, false).is_some(),
                expected,
                "{entry}"
            );
        }
    }

    #[test]
    fn a_bad_or_huge_entry_spoils_only_itself() {
        let rules = rules(&[(SECRET_RELOAD, "(,db,((a{999}){999}){999}")], &[]);
        assert_eq!(rules.invalid_entries().collect::<Vec<_>>(), ["(", "((a{999}){999}){999}"]);
        assert_eq!(rules.interest(&secret("db"), false, false), Some(Named));
    }
}
