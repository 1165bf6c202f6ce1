"""`sparkops demo`: a seeded sample, and the packaged config run on it."""

import json
import random
from importlib import resources
from pathlib import Path

FOLDER = Path("sparkops-demo")
SHOWN = ("age", "age_bucket", "clicks", "ever_clicked", "scores", "best_scores", "best_model")


def prepare() -> str:
    """Write the sample and its config, and return the config's path."""
    draw = random.Random(7)
    people = (
        {
            "id": number,
            "age": str(draw.randint(16, 90)),
            "clicks": [[int(draw.random() < 0.25) for _ in range(3)] for _ in range(2)],
            "scores": [[round(draw.random(), 1) for _ in range(2)] for _ in range(2)],
        }
        for number in range(1000)
    )
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "people.jsonl").write_text("".join(json.dumps(person) + "\n" for person in people), "utf-8")
    (FOLDER / "demo.yaml").write_bytes((resources.files("sparkops.job") / "demo.yaml").read_bytes())
    return str(FOLDER / "demo.yaml")
