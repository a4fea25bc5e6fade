//! Lists, read one object at a time.

use pawl_core::{Error, Meta, Query};
use serde::Deserialize;

use super::{ApiClient, body::BodyReader, discovery, list_parser::ListParser};

const PAGE_SIZE: &str = "500";

impl ApiClient {
    /// Starts a consistent list. It fails with 404 only if discovery agrees that the kind is not served.
    pub fn list<'a>(&'a self, query: &'a Query) -> List<'a> {
        List { kube: self, query, page: None, next_page: Some(String::new()), version: String::new(), not_before: None }
    }

    /// Starts a list from the API server's cache, which shows at least the writes up to `version`.
    ///
    /// For a consistent list, Kubernetes before 1.31 and older versions of etcd read the whole namespace from etcd,
    /// however few objects the selector matches.
    pub fn list_cached<'a>(&'a self, query: &'a Query, version: &'a str) -> List<'a> {
        List { not_before: Some(version), ..self.list(query) }
    }

    /// Calls `visit` for each object of a consistent list.
    pub async fn for_each(
        &self,
        query: &Query,
        visit: impl FnMut(Meta, &str) -> serde_json::Result<()>,
    ) -> Result<(), Error> {
        self.list(query).for_each(visit).await
    }
}

/// A list that is being read, one page after another.
pub struct List<'a> {
    kube: &'a ApiClient,
    query: &'a Query,
    page: Option<(BodyReader, ListParser)>,
    next_page: Option<String>,
    /// For a list from the API server's cache, the oldest version that it may show.
    not_before: Option<&'a str>,
    /// The version to watch from, once the list is complete.
    pub(crate) version: String,
}

impl List<'_> {
    /// Calls `visit` for each object.
    pub async fn for_each(mut self, mut visit: impl FnMut(Meta, &str) -> serde_json::Result<()>) -> Result<(), Error> {
        while let Some(json) = self.next().await? {
            visit(Meta::of(&json)?, &json)?;
        }
        Ok(())
    }

    /// The next object's JSON, or `None` once the list is complete.
    pub async fn next(&mut self) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        struct Envelope {
            metadata: Position,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Position {
            resource_version: String,
            r#continue: String,
        }
        loop {
            if let Some((mut body, mut parser)) = self.page.take() {
                if let Some(object) = body.next_item(&mut parser).await? {
                    self.page = Some((body, parser));
                    return Ok(Some(object));
                }
                let Envelope { metadata } = serde_json::from_str(&parser.envelope()?)?;
                self.version = metadata.resource_version;
                self.next_page = Some(metadata.r#continue).filter(|token| !token.is_empty());
            }
            let Some(token) = self.next_page.take() else { return Ok(None) };
            let parameters = match self.not_before {
                // A limit would send the request on to etcd.
                Some(version) => [("resourceVersion", version), ("resourceVersionMatch", "NotOlderThan")],
                None => [("limit", PAGE_SIZE), ("continue", &token)],
            };
            match self.kube.page(self.query, &parameters).await {
                Ok(body) => self.page = Some((body, ListParser::default())),
                Err(error) => return Err(Box::pin(discovery::verify_not_found(self.kube, self.query, error)).await),
            }
        }
    }
}
