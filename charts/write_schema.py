"""Write the chart's values schema from gradsift's own model of the values file."""

import json
from pathlib import Path

from gradsift.scheduling.deployment import Deployment

SCHEMA = Path(__file__).parent / "gradsift/values.schema.json"


def schema() -> str:
    values = Deployment.model_json_schema()
    values["properties"]["global"] = {"type": "object"}  # Helm adds it to a subchart's values
    for named in ("datasets", "comparisons"):
        values["properties"][named]["additionalProperties"] = False
    return json.dumps(_without_notes(values), separators=(",", ":")) + "\n"


def _without_notes(node: object) -> object:
    if isinstance(node, dict):
        return {key: _without_notes(it) for key, it in node.items() if key not in ("title", "description", "default")}
    return list(map(_without_notes, node)) if isinstance(node, list) else node


if __name__ == "__main__":
    SCHEMA.write_text(schema())
