import pytest

from keras_vreid import InputError
from keras_vreid.training import list_recipes, load_recipe
from keras_vreid.training.fitting import plateau_rate
from keras_vreid.training.recipe_files import recipe_file


@pytest.mark.parametrize("name", list_recipes())
def test_a_recipe_survives_being_written(name, tmp_path):
    recipe = load_recipe(name, model={"start": 'C:\\runs\\"é"'})
    (tmp_path / "mine.toml").write_text("\ufeff" + recipe.to_toml(), encoding="utf-8")
    assert load_recipe(tmp_path / "mine.toml") == recipe


@pytest.mark.parametrize("name", ["qd-dlf-veri", "qd-dlf-vehicleid", "siamese"])
def test_paper_recipes_use_all_the_data_and_the_last_weights(name):
    validation = load_recipe(name).validation
    assert (validation.keep, validation.hold_out) == ("last", 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch = 3", 'no key "epoch". Did you mean "epochs"'),
        ("learning_rate = 0.1", 'Did you mean "optimizer.learning_rate"'),
        ("[optimizer]\nlearnig_rate = 1", 'Did you mean "optimizer.learning_rate"'),
        ("[optimiser]\nname = 'sgd'", 'Did you mean "optimizer"'),
        ("[optimizer]\nname = 'adam'", 'Did you mean "adamw"'),
        ("epochs = 2.5", "`epochs` must be a whole number"),
        ("epochs = true", "`epochs` must be a whole number"),
        ("[optimizer]\nlearning_rate = nan", "must be a number"),
        ("model = 'default'", r"written \[model\]"),
        ("[loss]\ncontrastive = 0", "every loss"),
        ("[batches]\nkind = 'images'", "identities"),
        ("[optimizer]\nlearning_rate = inf", "must be a number of 0 or more. Received inf"),
        ("[augment]\ncrop = 2", "`augment.crop` must be a number from 0.25 to 1. Received 2"),
        ("[model]\nblocks = [6, 'nine']", "`model.blocks` must be a list of whole numbers"),
        ("[model]\nneck = 1", "`model.neck` must be true or false"),
        ("[simulation]\nvehicles = 9\nshare = 0.99", "two real and two simulated"),
        ("[loss]\ndrift = 1\n[batches]\nkind = 'pairs'", "`loss.drift` needs"),
        ("[model]\nstages = 2", '`model.stages` has no effect.*"fast" has not'),
        ("[model]\nneck = false", "`model.neck` has no effect"),
        ("[model]\nstart = 'resnet18'\nblocks = [3]", "`model.blocks` has no effect"),
        ("[model]\nstart = 'fdlf'\nhead = 'V'", "`model.head` has no effect"),
        ("[model]\ninput_size = 8", "from 32 to 1024"),
        ("[loss]\nmargin = 0.5", "`loss.margin` has no effect: it needs `loss.triplet`"),
        ("[optimizer]\npatience = 2", "plateau"),
        ("[augment]\nscenes = 'roads'", "`augment.background`"),
        ("epochs: 3", "not a TOML file"),
    ],
)
def test_a_mistake_is_explained(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        load_recipe(tmp_path / "mine.toml")


def test_the_rate_drops_once_when_the_loss_stalls():
    optimizer = load_recipe("qd-dlf-veri", optimizer={"patience": 2}).optimizer
    losses = [9, 4, 3.99, 3, 3.1, 2.99, 1, 1, 1, 1]
    rates = [plateau_rate(optimizer, losses[:n]) for n in range(11)]
    assert rates == [0.01] * 6 + [0.001] * 5
    assert plateau_rate(optimizer, [6] * 20) == 0.01


@pytest.mark.parametrize("name", list_recipes())
def test_our_recipes_set_no_idle_key(name):
    assert load_recipe(recipe_file(name)) == load_recipe(name)


def test_a_change_drops_the_keys_that_it_makes_idle():
    assert load_recipe("sbs", loss={"triplet": 0}).loss.margin == load_recipe().loss.margin
    assert load_recipe("siamese", model={"start": "fast"}).model == load_recipe().model


def test_an_earlier_releases_copy_of_finetune_leaves_its_preset_alone():
    listed = {"input_size": 128, "head": "H", "stages": 3, "neck": True, "features": 256}
    model = load_recipe({"model": listed | {"start": "default"}}).model
    assert (model.input_size, model.head) == (0, "")
    assert load_recipe({"model": {"start": "default", "input_size": 128}}).model.input_size == 128
