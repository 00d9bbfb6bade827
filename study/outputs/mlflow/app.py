"""MLflow's own web application, with a script that runs before its page. The server finds it by an entry point."""

import sys
from pathlib import Path
from typing import Any

import mlflow.server
from mlflow.server.fastapi_app import app
from starlette.responses import HTMLResponse

# MLflow writes a saved view's filter into the address, and ignores the view if it finds one there, as after a reload.
# Its assistant would take a quarter of the screen at the first visit.
_SCRIPT = """<script>
{
  const [route, text] = location.hash.split("?"), query = new URLSearchParams(text);
  if (query.has("viewStateShareKey")) {
    const kept = [...query].filter(([key]) => ["workflowType", "viewStateShareKey", "compareRunsMode"].includes(key));
    history.replaceState(null, "", `${route}?${new URLSearchParams(kept)}`);
  }
  localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
}
</script>"""


def create() -> Any:
    # Each search of runs tries to import this optional plugin, and a request that finds it half imported fails.
    sys.modules["mlflow.server.auth"] = None  # type: ignore[assignment]
    page = Path(str(mlflow.server.app.static_folder), "index.html").read_text("utf-8")
    front_page = HTMLResponse(page.replace("</head>", f"{_SCRIPT}</head>"), headers={"X-Frame-Options": "SAMEORIGIN"})

    async def with_script(scope: Any, receive: Any, send: Any) -> None:
        await (front_page if scope.get("path") == "/" else app)(scope, receive, send)

    return with_script
