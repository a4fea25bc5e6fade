//! Background tasks, and one-way signals between them.

use tokio::{sync::watch, task::JoinHandle};

/// A background task that ends when this handle is dropped.
#[must_use]
pub struct Task(JoinHandle<()>);

impl Task {
    /// Starts `work` on the current runtime.
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A flag that is set once and stays set. Clones share it.
#[derive(Clone, Default)]
pub struct Latch(watch::Sender<bool>);

impl Latch {
    /// Sets it.
    pub fn set(&self) {
        self.0.send_if_modified(|is_set| !std::mem::replace(is_set, true));
    }

    /// Whether it is set.
    pub fn is_set(&self) -> bool {
        *self.0.borrow()
    }

    /// Returns once it is set.
    pub async fn wait(&self) {
        let _ = self.0.subscribe().wait_for(|is_set| *is_set).await;
    }
}

/// Sleeps until `deadline`, or for ever without one.
pub async fn sleep_until(deadline: Option<std::time::Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
