import pytest

from nligen import InputError
from nligen.recipe_files import Strict, validate


class Optimizer(Strict):
    learning_rate: float = 0.1
    seed: int = 0


class Recipe(Strict):
    epochs: int
    seed: int = 0
    optimizer: Optimizer | None = None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"epocs": 1}, "unknown key 'epocs'. Did you mean 'epochs'?"),
        ({"optimiser": {}}, "Did you mean 'optimizer'?"),
        ({"optimizer": {"Learning-Rate": 1}}, "Did you mean 'optimizer.learning_rate'?"),
        ({"learning_rate": 1}, "Did you mean 'optimizer.learning_rate'?"),
        ({"optimizer": {"sead": 1}}, "Did you mean 'optimizer.seed'?"),
        ({"sead": 1}, "Did you mean 'seed'?"),
        ({"colour": 1}, "unknown key 'colour'. Remove it or correct its spelling."),
    ],
)
def test_a_misspelt_or_misplaced_key_gets_the_nearest_one(keys, message):
    with pytest.raises(InputError) as caught:
        validate(Recipe, keys, "A recipe")
    assert str(caught.value).endswith(message)
