//! One atomic, conditional change to a workload.

use pawl_api::annotations::STAMP;
use pawl_runtime::client::Patch;
use serde_json::{Value, json};

use crate::Workload;

/// A JSON patch that applies only to the object and the spec that it was made for. Changes of status do not stop it.
#[must_use]
pub struct Edit<'a> {
    workload: &'a Workload,
    operations: Vec<Value>,
}

fn pointer(map: &str, key: &str) -> String {
    format!("{map}/{}", key.replace('~', "~0").replace('/', "~1"))
}

impl<'a> Edit<'a> {
    /// An edit that changes nothing yet.
    pub fn of(workload: &'a Workload) -> Self {
        let edit = Self { workload, operations: Vec::new() };
        edit.test("/metadata/uid", json!(workload.uid)).test("/metadata/generation", json!(workload.generation))
    }

    /// Sets or removes one annotation of the workload itself, provided that it still has the value `from`.
    pub fn swap_annotation(self, key: &str, from: Option<&str>, to: Option<&str>) -> Self {
        const MAP: &str = "/metadata/annotations";
        let (workload, path) = (self.workload, pointer(MAP, key));
        match to {
            // Adding the whole map would overwrite any that appeared meanwhile.
            Some(to) if !workload.has_annotations => self.test(MAP, Value::Null).add(MAP, json!({key: to})),
            Some(to) => self.test(&path, json!(from)).add(&path, json!(to)),
            None => self.test(&path, json!(from)).push(json!({"op": "remove", "path": path})),
        }
    }

    /// Sets the stamp, which restarts the workload.
    pub fn stamp(self, stamp: &str) -> Self {
        const MAP: &str = "/spec/template/metadata/annotations";
        match self.workload.template_has_annotations {
            true => self.add(&pointer(MAP, STAMP), json!(stamp)),
            false => self.add(MAP, json!({STAMP: stamp})),
        }
    }

    /// The patch to send.
    pub fn into_patch(self) -> Patch {
        Patch::Json(self.operations)
    }

    /// The API server takes a `null` to mean that the field is absent.
    fn test(self, path: &str, value: Value) -> Self {
        self.push(json!({"op": "test", "path": path, "value": value}))
    }

    fn add(self, path: &str, value: Value) -> Self {
        self.push(json!({"op": "add", "path": path, "value": value}))
    }

    fn push(mut self, operation: Value) -> Self {
        self.operations.push(operation);
        self
    }
}
