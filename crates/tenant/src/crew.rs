//! A task for each Tenant, woken only when its own input changes.

use std::{collections::HashMap, ops::Deref, sync::Arc, time::Duration};

use pawl_runtime::task::{self, Task};
use tokio::sync::watch;

/// A pass over all Tenants serves the changes of this long.
pub(crate) const BETWEEN_PASSES: Duration = Duration::from_millis(25);

/// An object from a watch. Two are equal if they are the same version, which is cheap to tell.
#[derive(Debug)]
pub(crate) struct Same<T>(pub(crate) Arc<T>);

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Clone for Same<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Same<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

pub(crate) struct Crew<Input>(HashMap<String, (watch::Sender<Input>, Task)>);

impl<Input: PartialEq> Crew<Input> {
    pub(crate) fn new() -> Self {
        Self(HashMap::new())
    }

    /// Gives each uid its input, and ends the tasks of those that are not named.
    pub(crate) fn assign(&mut self, inputs: Vec<(String, Input)>, start: impl Fn(watch::Receiver<Input>) -> Task) {
        let mut earlier = std::mem::take(&mut self.0);
        for (uid, input) in inputs {
            let member = match earlier.remove(&uid) {
                Some((sender, running)) => {
                    task::update(&sender, input);
                    (sender, running)
                }
                None => {
                    let (sender, receiver) = watch::channel(input);
                    (sender, start(receiver))
                }
            };
            self.0.insert(uid, member);
        }
    }
}
