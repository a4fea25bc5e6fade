//! Which sources a workload follows, by Reloader's annotations and in Reloader's precedence.

use pawl_api::{annotations::reloader, names::is_valid_name};
use pawl_runtime::meta::Meta;
use regex_lite::{Regex, RegexBuilder};

use crate::source::{Listing, SourceId, SourceKind};

/// Of one entry of a `reload` annotation, compiled.
const PATTERN_SIZE_LIMIT: usize = 64 << 10;
/// Regular expressions in one `reload` annotation. Plain names are not limited.
const MOST_PATTERNS: usize = 100;

/// Why a workload follows a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interest {
    /// A `reload` annotation names it, so it counts whole.
    Named,
    /// The pod refers to it.
    Referenced,
    /// The pod refers to it, and it counts if it carries `match`.
    IfMatched,
}

impl Interest {
    /// Whether the source's own annotations agree.
    pub(crate) fn admits(self, listing: &Listing) -> bool {
        !listing.ignored && (self != Self::IfMatched || listing.matched)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rules {
    secrets: KindRules,
    config_maps: KindRules,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct KindRules {
    auto: bool,
    search: bool,
    named: Box<[Pattern]>,
    excluded: Box<[Box<str>]>,
}

#[derive(Clone, Debug)]
enum Pattern {
    Name(Box<str>),
    Regex(Box<Regex>),
    Invalid(Box<str>),
}

impl Pattern {
    fn parse(entry: &str, regexes: &mut usize) -> Self {
        if is_valid_name(entry) && !entry.contains('.') {
            return Self::Name(entry.into());
        }
        *regexes += 1;
        // No grouping, as in Reloader: `a|b` matches what starts with `a` or ends with `b`.
        let compile = || RegexBuilder::new(&format!("^{entry}$")).size_limit(PATTERN_SIZE_LIMIT).build().ok();
        let regex = (*regexes <= MOST_PATTERNS).then(compile).flatten();
        regex.map_or_else(|| Self::Invalid(entry.into()), |regex| Self::Regex(regex.into()))
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Name(it) => **it == *name,
            Self::Regex(regex) => regex.is_match(name),
            Self::Invalid(_) => false,
        }
    }

    fn text(&self) -> &str {
        match self {
            Self::Name(text) | Self::Invalid(text) => text,
            Self::Regex(regex) => regex.as_str(),
        }
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Pattern {}

fn list(value: Option<&str>) -> impl Iterator<Item = &str> {
    value.unwrap_or_default().split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// Go's `strconv.ParseBool`, with anything else as false.
fn is_true(value: Option<&str>) -> bool {
    matches!(value, Some("1" | "t" | "T" | "true" | "TRUE" | "True"))
}

impl KindRules {
    fn parse([auto, reload, exclude]: [&str; 3], workload: &Meta, template: &Meta) -> Self {
        // All or nothing: any one of these on the workload, even an empty one, hides the template's.
        let on_workload =
            [reload, auto, reloader::AUTO, reloader::SEARCH].iter().any(|key| workload.annotation(key).is_some());
        let place = if on_workload { workload } else { template };
        let mut regexes = 0;
        Self {
            auto: is_true(place.annotation(reloader::AUTO)) || is_true(place.annotation(auto)),
            search: place.annotation(reloader::SEARCH) == Some("true"),
            named: list(place.annotation(reload)).map(|entry| Pattern::parse(entry, &mut regexes)).collect(),
            excluded: list(workload.annotation(exclude)).map(Box::from).collect(),
        }
    }
}

impl Rules {
    pub(crate) fn parse(workload: &Meta, template: &Meta) -> Self {
        use reloader::*;
        Self {
            secrets: KindRules::parse([SECRET_AUTO, SECRET_RELOAD, SECRET_EXCLUDE], workload, template),
            config_maps: KindRules::parse([CONFIGMAP_AUTO, CONFIGMAP_RELOAD, CONFIGMAP_EXCLUDE], workload, template),
        }
    }

    fn of(&self, kind: SourceKind) -> &KindRules {
        match kind {
            SourceKind::Secret => &self.secrets,
            SourceKind::ConfigMap => &self.config_maps,
        }
    }

    pub(crate) fn opts_in(&self) -> bool {
        [&self.secrets, &self.config_maps].iter().any(|rules| rules.auto || rules.search || !rules.named.is_empty())
    }

    /// A workload that a policy governs counts as having `auto`.
    pub(crate) fn interest(&self, id: &SourceId, referenced: bool, governed: bool) -> Option<Interest> {
        let rules = self.of(id.kind);
        if rules.excluded.iter().any(|name| **name == *id.name) {
            None
        } else if rules.named.iter().any(|pattern| pattern.matches(&id.name)) {
            Some(Interest::Named)
        } else if referenced && (rules.auto || governed) {
            Some(Interest::Referenced)
        } else {
            (referenced && rules.search).then_some(Interest::IfMatched)
        }
    }

    /// Whether a source of this kind can count although the pod does not refer to it.
    pub(crate) fn names_any(&self, kind: SourceKind) -> bool {
        !self.of(kind).named.is_empty()
    }

    /// The entries of `reload` annotations that are skipped.
    pub(crate) fn invalid_entries(&self) -> impl Iterator<Item = &str> {
        let patterns = self.secrets.named.iter().chain(&self.config_maps.named);
        patterns.filter(|pattern| matches!(pattern, Pattern::Invalid(_))).map(Pattern::text)
    }
}

#[cfg(test)]
mod tests {
    use reloader::*;

    use super::{Interest::*, *};

    type Pairs<'a> = &'a [(&'a str, &'a str)];

    fn rules(workload: Pairs, template: Pairs) -> Rules {
        let meta = |pairs: Pairs| {
            let mut meta = Meta::default();
            meta.annotations = pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
            meta
        };
        Rules::parse(&meta(workload), &meta(template))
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
