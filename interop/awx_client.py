"""Drives an AAP with awxkit, AWX's own client: it pages, launches, waits and cancels, and prints what it saw as JSON.

Usage: awx_client.py URL TOKEN TEMPLATE
"""

import json
import sys

from awxkit import api, config


def main(url: str, token: str, name: str) -> None:
    config.base_url = url
    root = api.Api()
    root.connection.login(token=token, auth_type="Bearer")
    v2 = root.get().available_versions.v2.get()
    count = len(v2.job_templates.get(all_pages=True).results)
    (template,) = v2.job_templates.get(name=name).results
    done = template.launch({"extra_vars": {"hold": False}}).wait_until_completed(interval=0.1)
    held = template.launch({"extra_vars": {"hold": True}})
    held.cancel()
    statuses = [done.status, held.wait_until_completed(interval=0.1).status]
    print(json.dumps({"templates": count, "statuses": statuses, "variables": json.loads(done.extra_vars)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
