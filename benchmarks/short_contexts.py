"""Cut each context of question/answers/context files down to the words around its answer, so that a CPU can train.

python benchmarks/short_contexts.py OUT_FOLDER nq-train.jsonl nq-dev.jsonl nq-test.jsonl
"""

import json
import sys
from pathlib import Path
from random import Random

WORDS = 24


def shortened(row: dict, random: Random) -> dict | None:
    """The answer lies at a random place in what is left. A row whose context lacks it is dropped."""
    before, answer, after = row["context"].partition(row["answers"][0])
    if not answer:
        return None
    leading = random.randint(1, WORDS - 1)
    context = " ".join(before.split(" ")[-leading:]) + answer + " ".join(after.split(" ")[: WORDS - leading])
    return row | {"context": context}


def main() -> None:
    out, *paths = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    for path in paths:
        random = Random(0)
        rows = (shortened(json.loads(line), random) for line in path.read_bytes().splitlines())
        (out / path.name).write_text("".join(json.dumps(row) + "\n" for row in rows if row))


if __name__ == "__main__":
    main()
