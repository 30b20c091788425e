import json

import pytest
import yaml

TOY_RECIPE = {
    "epochs": 10,
    "batch_size": 32,
    "validations": 2,
    "model": {"width": 48, "layers": 1, "decoder": "copying", "vocabulary_size": 400},
    "losses": {"adversarial": 0.1, "discriminator_chance": 0.2, "autoencoder_share": 0.5},
    "optimizer": {"learning_rate": 0.004, "betas": [0.9, 0.98], "warmup": 0.05, "cooldown": 0.5},
}


@pytest.fixture(scope="session")
def toy(tmp_path_factory, toy_grammar):
    """A folder with a recipe, training pairs (all but the first 90 of the grammar) and twelve pairs."""
    folder = tmp_path_factory.mktemp("toy")
    (folder / "recipe.yaml").write_text(yaml.safe_dump(TOY_RECIPE))
    for name, rows in (("pairs", toy_grammar[90:]), ("twelve", toy_grammar[:12])):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder
