"""deploy/install.yaml: the chart with every controller on, for kubectl and Kustomize."""

import re
from pathlib import Path

from common import HEADER, PLACEHOLDER_IMAGE, render, to_yaml

CONTROLLERS = ["reload", "gate", "route", "tenant", "storage"]


def build(chart: Path) -> str:
    labels = {"pawl.dev/keep": "true", "pod-security.kubernetes.io/enforce": "restricted"}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "pawl-system", "labels": labels}}
    text = render(chart, *(f"controllers.{name}=true" for name in CONTROLLERS))
    # As text, so that each rule keeps the comment with its reason.
    text = re.sub(r"^# Source: .*\n|^  annotations:\n    helm.sh/resource-policy: keep\n", "", text, flags=re.MULTILINE)
    documents = [it.strip() + "\n" for it in re.split(r"^---\n", text, flags=re.MULTILINE) if it.strip()]
    advice = f"# Replace {PLACEHOLDER_IMAGE} with your image; see docs/operations.md.\n"
    return HEADER + advice + "---\n".join([to_yaml(namespace), *documents])
