//! Reloader's alerts: one message to a chat for each restart. Sending one never holds up a restart.

use std::sync::Arc;

use pawl_runtime::{
    events::Subject,
    outbound::{self, Outbound, Tls, Url},
};
use reqwest::{Client, header::CONTENT_TYPE};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::SourceId;

/// More are dropped.
const BACKLOG: usize = 1000;
const SENDERS: usize = 4;

/// The form of an alert.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    /// Slack's.
    Slack,
    /// That of Teams and of Google Chat.
    Text,
    /// Plain text.
    Raw,
}

impl Sink {
    /// By the value of `ALERT_SINK`.
    pub fn named(name: &str) -> Self {
        match name.trim().to_lowercase().as_str() {
            "slack" => Self::Slack,
            "teams" | "gchat" => Self::Text,
            _ => Self::Raw,
        }
    }
}

/// Where alerts go. A chat's URL is its credential, so no part of it is ever logged.
#[derive(Clone)]
pub struct Alerts(Arc<Shared>);

struct Shared {
    client: Client,
    url: Url,
    sink: Sink,
    preface: String,
    backlog: Arc<Semaphore>,
    senders: Semaphore,
}

impl Alerts {
    /// `info` goes before each message.
    pub fn new(outbound: &Outbound, url: Url, proxy: Option<&Url>, sink: Sink, info: &str) -> Result<Self, String> {
        let (client, preface) = (
            outbound.client_through(proxy, &url, Tls::default())?,
            if info.is_empty() { String::new() } else { format!("{info} : ") },
        );
        Ok(Self(
            Shared {
                client,
                url,
                sink,
                preface,
                backlog: Semaphore::new(BACKLOG).into(),
                senders: Semaphore::new(SENDERS),
            }
            .into(),
        ))
    }

    pub(crate) fn send(&self, Subject { resource, namespace, name, .. }: &Subject, source: &SourceId) {
        let Ok(place) = self.0.backlog.clone().try_acquire_owned() else {
            return tracing::warn!("dropping an alert: too many are waiting");
        };
        // The words are Reloader's, because people's filters match on them.
        let (shared, kind) = (self.0.clone(), source.kind.word().to_uppercase());
        let text = format!(
            "{}Reloader detected changes in *{}* of type *{kind}* in namespace *{namespace}*. \
             Hence reloaded *{name}* of type *{}* in namespace *{namespace}*",
            shared.preface, source.name, resource.kind,
        );
        let (content_type, body) = match shared.sink {
            Sink::Slack => (
                "application/json",
                json!({"attachments": [{"color": "good", "author_name": "Reloader", "text": text}]}).to_string(),
            ),
            Sink::Text => ("application/json", json!({"text": text}).to_string()),
            Sink::Raw => ("text/plain", text.replace('*', "")),
        };
        tokio::spawn(async move {
            let _turn = (place, shared.senders.acquire().await);
            match shared.client.post(shared.url.clone()).header(CONTENT_TYPE, content_type).body(body).send().await {
                Ok(response) if response.status().is_success() => {}
                Ok(response) => tracing::warn!(code = response.status().as_u16(), "an alert was refused"),
                Err(error) => tracing::warn!(error = outbound::explain(error), "cannot send an alert"),
            }
        });
    }
}
