import io
import json
import shutil
import weakref
from itertools import count, groupby
from pathlib import Path

import gguf
import pytest
from PIL import Image, ImageDraw, ImageFont
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from backend.engine.contract import Generate, Prepare, Prompt, Turn
from backend.engine.llama import vision
from backend.engine.prompting.template import ChatTemplate
from backend.engine.sampling import Sampling
from backend.errors import ParlourError
from backend.models.convert.conversion import Conversion
from backend.models.convert.source import Source
from backend.models.library import read_model
from backend.workers.wire import Packed, Start
from tests.support.direct import Direct, chat, gap
from tests.support.random_models import KINDS, write_projector
from tests.support.waiting import until, until_idle


def png(image):
    image.save(saved := io.BytesIO(), "PNG")
    return saved.getvalue()


def circle(colour, side=400):
    image = Image.new("RGB", (side, side), "white")
    ImageDraw.Draw(image).circle((side / 2, side / 2), side / 3, colour)
    return png(image)


def asking(question, *pictures):
    return Prompt((Turn("user", question, pictures),))


def tile_sizes(model):
    return [len(list(run)) for token, run in groupby(model.cache.tokens) if token < 0]


@pytest.fixture(scope="module")
def smolvlm(pulled):
    return read_model(pulled("HuggingFaceTB/SmolVLM-256M-Instruct"))


@pytest.fixture(scope="module")
def coarse(smolvlm, tmp_path_factory):
    """SmolVLM's projector, set to cut a picture into 2 tiles where it would cut 17."""
    path = shutil.copy(smolvlm.projector, tmp_path_factory.mktemp("coarse"))
    gguf.GGUFReader(path, "r+").fields["clip.vision.preproc_image_size"].parts[-1][0] = 512
    return path


@pytest.fixture
def encoded(monkeypatch):
    """Has an entry for each run of the encoder."""
    runs, encode = [], vision.mtmd.mtmd_encode_chunk
    monkeypatch.setattr(
        vision.mtmd, "mtmd_encode_chunk", lambda *arguments: runs.append(1) or encode(*arguments)
    )
    return runs


def test_pulled_smolvlm_reads_a_sign_across_its_tiles(smolvlm):
    sign = Image.new("RGB", (1200, 300), "white")
    ImageDraw.Draw(sign).text((600, 150), "Harbour 47", "black", ImageFont.load_default(190), "mm")
    model = Direct(Path(smolvlm.path), projector=smolvlm.projector)
    finished = model.generate(
        asking("What does the sign say?", png(sign)), max_tokens=30, ignore_eos=False
    )
    assert "harbour47" in model.text.lower().replace(" ", "") and finished.reason == "stop"
    assert tile_sizes(model) == [64] * 5


@pytest.mark.parametrize(
    ("part", "change", "named"),
    [
        ("vision_config", {"hidden_act": "quick_gelu"}, "quick_gelu activation for pictures"),
        ("text_config", {"model_type": "qwen2"}, "qwen2 language model"),
    ],
)
def test_an_unknown_relative_is_refused_before_its_weights(tmp_path, part, change, named):
    config = {"architectures": ["Idefics3ForConditionalGeneration"], "text_config": {}}
    (tmp_path / "config.json").write_text(json.dumps(config | {part: change}))
    with pytest.raises(ParlourError, match=named):
        Conversion(Source(tmp_path), None)


async def test_a_picture_is_read_while_the_question_is_typed(user, smolvlm, coarse):
    path = shutil.copy(smolvlm.path, Path(coarse).parent)
    (model,) = await user.services.manager.add(Path(path))
    await user.chat.pick(model)
    await user.chat.set_up(sampling=Sampling(temperature=0, max_tokens=20))
    QApplication.clipboard().setImage(QImage.fromData(circle("blue")))
    user.editor.paste()
    await until(lambda: user.chat.fit and user.chat.fit.tokens > 128)
    await until_idle(user.services.hosts["chat"])
    reply = await user.say("What colour is the circle?")
    usage = reply.details.usage
    assert "blue" in reply.text.lower()
    assert usage.prompt_tokens - usage.cached_tokens < 20


def test_the_encoder_gives_way_in_mid_tile_and_the_answer_is_the_same(smolvlm, coarse, encoded):
    model = Direct(Path(smolvlm.path), projector=coarse)
    prompt = asking("What colour is the circle?", circle("red"))
    model.queue.obey(Start(0, Packed.of(Prepare(prompt))))
    job, asked = model.queue.take(0), count()

    def send_something_else():
        if encoded and next(asked) == 10:
            model.queue.obey(Start(1, Packed.of(Generate(chat("Hello")))))

    job.should_stop = send_something_else
    model.engine.handle(job)
    assert 10 < next(asked) < 15 and tile_sizes(model) == []
    model.queue.take(0)
    model.generate(prompt, max_tokens=10, ignore_eos=False)
    assert "red" in model.text.lower()
    assert len(encoded) == 3  # the abandoned tile's output was not kept


def test_more_typing_does_not_abandon_a_tile(random_models, tmp_path, encoded):
    projector = write_projector(tmp_path / "mmproj.gguf", kind="gemma4uv")
    model = Direct(random_models["dense"], projector=str(projector))
    typed = Prepare(asking("What is", circle("red")))
    model.queue.obey(Start(0, Packed.of(Prepare(asking("What", circle("red"))))))
    job = model.queue.take(0)

    def type_more():
        if encoded and not model.queue.waiting:
            model.queue.obey(Start(1, Packed.of(typed)))

    job.should_stop = type_more
    model.engine.handle(job)
    assert model.queue.waiting and len(tile_sizes(model)) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_stopping_anywhere_in_a_picture_leaves_the_cache_right(random_models, tmp_path, kind):
    projector = "qwen2vl_merger" if kind == "hybrid" else "gemma4uv"
    path = str(write_projector(tmp_path / "mmproj.gguf", kind=projector))
    prompt = asking("What is this?", circle("red", 400))  # 625 tokens for Qwen: two batches
    model = Direct(random_models[kind], projector=path)
    expected = model.fresh(prompt)[0]
    stopped_at = []
    for cancel_at in count(0, 23):
        model.cache.clear()
        if model.prepare(prompt, cancel_at):
            break
        stopped_at.append(len(model.cache.tokens))
        model.generate(prompt)
        assert gap(expected, model.tokens[0]) < 0.02, cancel_at
    picture_start = next(at for at, token in enumerate(model.cache.tokens) if token < 0)
    assert stopped_at.count(picture_start) > 1


@pytest.mark.parametrize(
    ("projector", "kind", "side", "tokens"),
    [
        ("gemma4uv", "windowed", 480, 400),
        ("gemma4uv", "windowed", 720, 484),  # 900 without the cap
        ("qwen2vl_merger", "hybrid", 480, 900),
    ],
)
def test_only_a_picture_whose_tokens_see_each_other_is_capped_to_a_batch(
    random_models, tmp_path, projector, kind, side, tokens
):
    path = write_projector(tmp_path / "mmproj.gguf", kind=projector)
    model = Direct(random_models[kind], projector=str(path))
    model.generate(asking("What is this?", circle("red", side)))
    assert tile_sizes(model) == [tokens]


def test_the_pixels_of_earlier_pictures_are_let_go(random_models, tmp_path, monkeypatch):
    held, make = weakref.WeakSet(), vision.Tile.__init__
    monkeypatch.setattr(vision.Tile, "__init__", lambda *both: held.add(both[0]) or make(*both))
    path = str(write_projector(tmp_path / "mmproj.gguf", kind="gemma4uv"))
    model = Direct(random_models["dense"], projector=path)
    model.generate(asking("Compare.", *(circle((shade, 0, 0), 120) for shade in range(6))))
    assert len(tile_sizes(model)) == 6 and len(held) == 2


def test_a_template_that_knows_only_lists_of_parts_is_given_them():
    parts = "{% for part in message.content %}<{{ part.text }}>{% endfor %}"
    source = "{% for message in messages %}" + parts + "{% endfor %}"
    template = ChatTemplate(source, "", "", knows_chatml=False)
    rendered = template.render([Turn("system", "Be brief."), Turn("user", "Hello")], Prompt(""))
    assert (rendered.text, rendered.notices) == ("<Be brief.><Hello>", ())
