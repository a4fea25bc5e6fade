"""The chart's values schema. Types come from the defaults in values.yaml, and what those cannot show from here."""

from common import CHART, Json, load

NAME = {"type": "string", "pattern": "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", "maxLength": 63}
DURATION = {"type": ["string", "integer"], "pattern": r"^(|0|([0-9.]+(ns|us|ms|s|m|h))+)$", "maximum": 0}
COUNT = {"type": ["string", "integer"], "pattern": "^[0-9]*$", "minimum": 0}
TEXTS = {"type": "array", "minItems": 1, "items": {"type": "string"}}
KINDS = {"properties": {"apiGroups": TEXTS, "resources": TEXTS}, "additionalProperties": False}
SPECIAL: dict[str, Json] = {
    "image.pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    "installCRDs": {"enum": ["auto", True, False]},
    "watchedKinds": {"type": "array", "items": KINDS | {"type": "object", "required": ["apiGroups", "resources"]}},
    "shards": {"type": "array", "uniqueItems": True, "items": NAME | {"maxLength": 40}},
    "logLevel": {"enum": ["", "trace", "debug", "info", "warn", "warning", "error", "fatal", "panic"]},
    "logFormat": {"enum": ["", "text", "json"]},
    "settle": DURATION,
    "rolloutTimeout": DURATION | {"not": {"enum": [0, "0", "0s"]}},
    "flapLimit": COUNT | {"maximum": 255},
    "clusterName": {"type": "string", "pattern": "^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)?$"},
    "storage.podSecurity": {"enum": ["restricted", "baseline", "privileged"]},
    "maxConcurrentRollouts": COUNT,
    "namespaces": {"type": ["array", "string", "null"]},
    "reloadStrategy": {"enum": ["default", "annotations", "env-vars"]},
    "secretNamespaces": {"type": "array", "uniqueItems": True, "items": NAME},
    "storage.namespace": NAME,
}
# A misspelt key is refused in these. The others take Kubernetes' own fields, or those of Reloader's chart.
CLOSED = {"", "controllers", "storage", "deployment", "deployment.env", "netpol", "podDisruptionBudget", "rbac"}
OPEN = {"deployment.resources", "deployment.securityContext", "deployment.containerSecurityContext"}
TYPES = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}


def describe(default: object, path: str, is_strict: bool) -> Json:
    if path in SPECIAL or default is None:
        return SPECIAL.get(path, {})
    if isinstance(default, dict) and default and path not in OPEN:
        fields = {key: describe(it, f"{path}.{key}".lstrip("."), is_strict) for key, it in default.items()}
        return {"type": "object", "properties": fields, "additionalProperties": not (is_strict and path in CLOSED)}
    # YAML's way to leave something empty is null.
    return {"type": TYPES[type(default)] if isinstance(default, int) else [TYPES[type(default)], "null"]}


def build() -> Json:
    values = load(CHART / "values.yaml")[0]
    del values["reloader"]
    schema = describe(values, "", is_strict=True)
    schema["properties"]["reloader"] = reloader = describe(values, "", is_strict=False)
    reloader["properties"] = {key: {"anyOf": [it, {"type": "null"}]} for key, it in reloader["properties"].items()}
    # Reloader's values have this one at the top.
    schema["properties"]["kubernetes"] = {}
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema
