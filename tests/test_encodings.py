"""Text files and piped prompts, in the encodings that people save them in."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from backend.text import decode
from tests.support.command_line import parlour, refusal

LEGACY = [
    ("cp1250", "Jméno;Město\nNovák;Brno\nDvořák;Plzeň"),
    ("cp1250", "Zażółć gęślą jaźń, proszę pana."),
    ("cp1251", "name,city\n" * 60 + "Иван,Москва"),
    ("koi8_r", "Съешь ещё этих мягких французских булок."),
    ("cp1252", "“Un café” à côté coûte €3."),
    ("cp1253", "Καλημέρα, τι κάνεις σήμερα;"),
    ("cp1254", "Ad;Şehir\nAyşe;İstanbul\nÇağrı;Muğla"),
    ("cp1255", "שלום, מה שלומך היום?"),
    ("cp1256", "مرحبا، كيف حالك اليوم؟"),
    ("cp874", "สวัสดีครับ วันนี้อากาศดี"),
    ("gbk", "今天天气很好，我们去公园。"),
    ("big5", "今天天氣很好，我們去公園散步。"),
    ("cp932", "今日は良い天気ですね。①"),
    ("euc_jp", "今日は良い天気ですね。"),
    ("cp949", "안녕하세요, 오늘 날씨가 좋네요."),
]
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff"))


@given(texts)
@example("€3")
@example('<meta charset="koi8-r"> is how a café says it')
@example("MZ +AGE- ~{ \x1b(B\x1b[m")
def test_any_string_saved_as_unicode_comes_back_the_same(text):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert decode(text.encode(encoding), "It") == (text, "")


@pytest.mark.parametrize(("encoding", "text"), LEGACY)
def test_a_legacy_encoding_is_read_and_named(encoding, text):
    decoded = decode(text.encode(encoding), "It")
    assert (decoded.text, decoded.notice.startswith("It was read as")) == (text, True)


def test_a_declared_charset_beats_a_guess():
    page = '<meta charset="windows-1257"><p>Ačiū</p>'
    assert decode(page.encode("cp1257"), "It").text == page


def test_a_piped_prompt_and_an_attachment_arrive_as_written(tmp_path):
    (path := tmp_path / "a.txt").write_text(czech := LEGACY[0][1], "cp1250")
    done = parlour("ask", "-m", "repeater", "--attach", path, "-", stdin="∫x² dx?".encode())
    assert czech in done.stdout and "∫x² dx?" in done.stdout
    assert "a.txt was read as Windows-1250" in done.stderr
    assert "binary" in refusal("ask", "-m", "repeater", "-", stdin=bytes(range(256)))
