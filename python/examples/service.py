"""A service that uses a provider's key for each request, and follows its rotation.

GET / shows the last four characters of the key in /etc/llm/key, as providers' dashboards do. Pawl's question is
answered on port 8081, and also on the service's own port 8080, to show both ways; a real service needs only one.
Outside a container, set ROOT to the folder that stands for "/", and HOST to the address to listen on.
"""

import os
from typing import Any
from wsgiref.simple_server import make_server

from pawl_hot import Confirmer, Hot

host = os.environ.get("HOST", "")
key = Hot("/etc/llm", lambda files: files.text("key"), root=os.environ.get("ROOT", "/"))
confirmer = Confirmer(key)


def show(environ: Any, start_response: Any) -> list[bytes]:
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [f"using the key ...{key.get()[-4:]}\n".encode()]


# Either on a port of its own ...
confirmer.listen(8081, host)
# ... or in front of the application.
make_server(host, 8080, confirmer.wsgi(show)).serve_forever()
