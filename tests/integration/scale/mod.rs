//! More than one process: replicas and shards.

mod election;
mod shards;

use pawl_sandbox::{Operator, objects};
use serde_json::{Value, json};

use crate::scene::*;
