"""The model gets what a reader of the file sees, and a notice names the rest."""

import asyncio
import io
import json
import os
import runpy
import subprocess
import sys
import zipfile
from contextlib import aclosing
from email.message import EmailMessage
from importlib import metadata
from pathlib import Path

import numpy as np
import psutil
import pypdfium2
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from backend.conversation.messages import Picture
from backend.documents.pictures import read_picture
from backend.documents.readers import ocr_languages
from backend.documents.readers.files import read_file
from backend.documents.requests import EXTRACTOR, Extract
from backend.errors import ParlourError
from backend.workers.messages import Progress, ignore
from backend.workers.worker import Worker, explain_death
from tests.support import files
from tests.support.waiting import until

TABLE = "|name|town|sum|\n|---|---|---|\n|Renée|Köln, Süd|12|\n|José|Cádiz|7.5|"
QUARTERS = [["Name", "Q1", "Q2"], ["Ann", "", "20"], ["Bob", "10", ""]]
QUARTERS_TEXT = "|Name|Q1|Q2|\n|---|---|---|\n|Ann||20|\n|Bob|10||"
LETTER = "The tenant pays the rent on the first day.\nThe deposit comes to 950 in total."


def read(path):
    notices = []
    text = "\n".join(page.text for page in read_file(path, path.name, notices))
    return text, " ".join(notices)


def text_of(path):
    return read(path)[0]


def written(path, text):
    path.write_text(text, "utf-8")
    return path


def table(row, cell):
    return "".join(row.format("".join(map(cell.format, each))) for each in QUARTERS)


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def at(x, y, text, size=10):
    return f"BT /F1 {size} Tf {x} {y} Td ({text}) Tj ET\n"


def scan(*blocks, size=(1240, 600), letters=28):
    """Draws texts, each given with its left edge."""
    page = Image.new("L", size, "white")
    for left, text in blocks:
        ImageDraw.Draw(page).text(
            (left, 80), text, font=ImageFont.load_default(letters), spacing=letters // 3
        )
    return page


def scanned_pdf(path, pages=1):
    first = scan((80, LETTER))
    first.save(path, resolution=150, save_all=True, append_images=[first] * (pages - 1))
    return path


async def extract(path="", on_event=ignore, **options):
    request = Extract(os.path.split(path)[1] or "Pasted picture", "id", 5000, str(path), **options)
    async with aclosing(Worker(EXTRACTOR)) as worker:
        return (await worker.call(request, on_event)).attachment


def picture(seed, size=(90, 60), kind="PNG", **options):
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    Image.fromarray(pixels).resize(size).save(saved := io.BytesIO(), kind, **options)
    return saved.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_keeps_its_content_however_it_was_saved(tmp_path, encoding, separator):
    rows = ["Sales report", "", "name,town,sum", 'Renée,"Köln¸ Süd",12', "José,Cádiz,7.5", ",,"]
    saved = "\r\n".join(rows).replace(",", separator).replace("¸", ",")
    (path := tmp_path / "a.csv").write_bytes(saved.encode(encoding))
    assert text_of(path) == f"Sales report\n{TABLE}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_and_html_keep_their_accents(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("Déjà vu – “très” bien.\r\nÇa va?".encode(encoding))
    (tmp_path / "a.html").write_bytes(
        "<script>x()</script><p>Déjà vu &amp; très bien</p>".encode(encoding)
    )
    assert text_of(tmp_path / "a.txt") == "Déjà vu – “très” bien.\nÇa va?"
    assert text_of(tmp_path / "a.html") == "Déjà vu & très bien"


def test_what_cannot_be_read_names_its_cause(tmp_path):
    (tmp_path / "a.dat").write_bytes(np.random.default_rng(0).bytes(5000))
    (tmp_path / "blank.txt").write_text(" \n")
    (tmp_path / "cut.docx").write_bytes(files.docx(tmp_path / "b.docx", "Hello").read_bytes()[:-30])
    with (tmp_path / "huge.txt").open("wb") as huge:
        huge.truncate(201_000_000)
    with zipfile.ZipFile(tmp_path / "bomb.docx", "w") as bomb:
        bomb.writestr("word/document.xml", "")
        bomb.filelist[0].file_size = 2 * 10**9
    files.pdf(tmp_path / "scan.pdf", "", "")
    files.pdf(tmp_path / "locked.pdf", "Secret", locked=True)
    files.pdf(tmp_path / "thick.pdf", *[""] * 5001)
    files.compound(tmp_path / "locked.docx", "EncryptedPackage", b"")
    files.compound(tmp_path / "a.msg", "Message", b"")
    files.packed(tmp_path / "a.zip", {"a.txt": "Hello"})
    (tmp_path / "photo.png").write_bytes(picture(0))
    causes = {
        "locked.docx": "password",
        "a.msg": "as EML",
        "a.zip": "archive",
        "photo.png": "picture with no readable text",
        "a.dat": "binary",
        "blank.txt": "is empty",
        "cut.docx": "damaged",
        "huge.txt": "200 MB",
        "bomb.docx": "1 GB",
        "scan.pdf": "no readable text",
        "locked.pdf": "password",
        "thick.pdf": "5,000",
    }
    for name, cause in causes.items():
        with pytest.raises(ParlourError, match=cause):
            text_of(tmp_path / name)


def test_pictures_are_turned_upright_scaled_and_stripped():
    exif = Image.Exif()
    exif[0x0112] = 6
    prepared = Image.open(
        io.BytesIO(read_picture(picture(0, (4000, 2000), "JPEG", exif=exif), "a").data)
    )
    assert (prepared.size, dict(prepared.getexif())) == ((640, 1280), {})
    assert Image.open(io.BytesIO(read_picture(picture(0, kind="WEBP"), "a").data)).size == (90, 60)
    with pytest.raises(ParlourError, match="damaged"):
        read_picture(picture(0)[:80], "a")


@pytest.mark.parametrize(
    ("saved", "wanted"),
    [
        ("Apfel;1,50;2,30\nBirne;2,10;3,40", "|Apfel|1,50|2,30|\n|Birne|2,10|3,40|"),
        ("price\n12,50\n3,00\n", "|price|\n|---|\n|12,50|\n|3,00|"),
        ('who\tsaid\nAnn\t"Go\nBob\tno\n', '|who|said|\n|---|---|\n|Ann|"Go|\n|Bob|no|'),
        ('a,b\n"two\nlines",x|y\n', "|a|b|\n|---|---|\n|two lines|x\\|y|"),
        ("town,2023,2024\nYork,1,2\n", "|town|2023|2024|\n|---|---|---|\n|York|1|2|"),
    ],
)
def test_separated_values_stay_whole_and_in_their_rows(tmp_path, saved, wanted):
    assert text_of(written(tmp_path / "a.csv", saved)) == wanted


def test_a_word_document_reads_as_it_looks(tmp_path):
    clause = '<w:pPr><w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr></w:pPr>'
    power = "<m:e><m:r><m:t>c</m:t></m:r></m:e><m:sup><m:r><m:t>2</m:t></m:r></m:sup>"
    tick = "<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>"
    lines = [
        '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>' + run("Lease"),
        run("10") + run("6", '<w:vertAlign w:val="superscript"/>') + run("x", "<w:vanish/>"),
        run("500", "<w:strike/>") + run("700") + '<w:r><w:commentReference w:id="1"/></w:r>',
        clause + run("Rent"),
        f"<m:oMath><m:sSup>{power}</m:sSup></m:oMath>",
        clause + run("Pets"),
        f'<w:r><w:fldChar w:fldCharType="begin">{tick}</w:fldChar></w:r>'
        f'<w:r><w:fldChar w:fldCharType="end"/></w:r>{run(" Agreed")}',
    ]
    rows = table("<w:tr>{}</w:tr>", f"<w:tc><w:p>{run('{}')}</w:p></w:tc>")
    path = files.word(
        tmp_path / "a.docx",
        "".join(f"<w:p>{line}</w:p>" for line in lines) + f"<w:tbl>{rows}</w:tbl>",
        header=f"<w:p>{run('No 4471')}</w:p>",
        footer=f"<w:p>{run('Draft')}</w:p>",
        comments=f'<w:comment w:id="1" w:author="Cy"><w:p>{run("Sure?")}</w:p></w:comment>',
        numbering='<w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0"><w:start w:val="1"/>'
        '<w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl></w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num>',
    )
    text, notice = read(path)
    assert text.split("\n\n") == [
        "[Header: No 4471]",
        "# Lease",
        "10⁶",
        "~~500~~700 [Comment by Cy: Sure?]",
        "1. Rent",
        "$c^{2}$",
        "2. Pets",
        "☒ Agreed",
        QUARTERS_TEXT,
        "[Footer: Draft]",
    ]
    assert notice == "Left out of a.docx: 1 hidden phrase."


def test_a_web_page_reads_as_it_looks(tmp_path):
    page = (
        "<h2 @click=x>Dose</h2><p>10<sup>6</sup> H<sub>2</sub>O x<sup>a</sup> <del>50</del>40<o:p>"
        "<p hidden>No<p><img src=a.png><input value=Ann><pre>if x:\n    y</pre>"
        "<ol start=5><li>five</li><ul><li>inner</ul></ol>"
        f"<table>{table('<tr>{}', '<td>{}')}</table>"
    )
    text, notice = read(written(tmp_path / "a.html", page))
    assert text.split("\n\n") == [
        "## Dose",
        "10⁶ H₂O x^(a) ~~50~~40",
        "Ann",
        "```\nif x:\n    y\n```",
        "5. five\n  - inner",
        QUARTERS_TEXT,
    ]
    assert notice == "Left out of a.html: 1 picture."
    assert text_of(written(tmp_path / "export.xls", page)) == text


def test_a_workbook_shows_formatted_values_and_names_what_is_hidden(tmp_path):
    cells = (
        '<c s="1"><v>0.125</v></c><c s="2"><v>2134</v></c><c s="3"><v>45355</v></c>'
        '<c t="e"><v>#N/A</v></c><c><f>A1*2</f></c><c><v>7</v></c>'
    )
    shown = (
        '<cols><col min="6" max="6" hidden="1"/></cols>'
        f'<sheetData><row>{cells}</row><row hidden="1">{cells}</row></sheetData>'
    )
    sheets, formats = {"Sales": shown, "Pay": shown}, ["0.0%", "00000", "d/m/yyyy"]
    text, notice = read(files.workbook(tmp_path / "a.xlsx", sheets, formats, hidden=["Pay"]))
    assert text == "## Sales\n\n|12.5%|02134|2024-03-04|#N/A|=A1*2|"
    assert "no saved result" in notice and "1 hidden row, 1 hidden column, 1 hidden sheet" in notice


def test_a_long_sheet_keeps_every_row_under_its_heading(tmp_path):
    rows = [["Ledger"], ["who", "sum"], *([f"C{n}", n] for n in range(1200))]
    lines = text_of(files.xlsx(tmp_path / "a.xlsx", rows)).splitlines()
    assert lines == ["Ledger", "|who|sum|", "|---|---|", *(f"|C{n}|{n}|" for n in range(1200))]


def test_slides_are_pages(tmp_path):
    area = '<a:r><a:t>m</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>2</a:t></a:r>'
    path = files.pptx(tmp_path / "a.pptx", "<a:r><a:t>Plan</a:t></a:r>", "", area)
    assert [(each.page, each.text) for each in read_file(path, "a", [])] == [(1, "Plan"), (3, "m²")]


def test_opendocument_texts_sheets_and_slides(tmp_path):
    raised = (
        '<style:style style:name="up">'
        '<style:text-properties style:text-position="super 58%"/></style:style>'
    )
    line = (
        '<text:p>10<text:span text:style-name="up">6</text:span>'
        "<office:annotation><text:p>Sure?</text:p></office:annotation></text:p>"
    )
    rows = table(
        "<table:table-row>{}</table:table-row>",
        "<table:table-cell><text:p>{}</text:p></table:table-cell>",
    )
    slide = (
        "<draw:page><draw:frame><draw:text-box><text:p>Plan</text:p>"
        "</draw:text-box></draw:frame></draw:page>"
    )
    odt = files.opendocument(tmp_path / "a.odt", "text", line, raised)
    ods = files.opendocument(
        tmp_path / "a.ods", "spreadsheet", f"<table:table>{rows}</table:table>"
    )
    odp = files.opendocument(tmp_path / "a.odp", "presentation", slide * 2)
    assert (text_of(odt), text_of(ods)) == ("10⁶ [Comment: Sure?]", QUARTERS_TEXT)
    assert [(each.page, each.text) for each in read_file(odp, "a", [])] == [
        (1, "Plan"),
        (2, "Plan"),
    ]


def test_rtf_reads_as_it_looks(tmp_path):
    rtf = (
        r"{\rtf1\ansi{\header No 4471\par}Caf\'e9 10{\super 6} H\sub 2\nosupersub O{\v secret}"
        r"{\*\annotation Sure?}\par}"
    )
    assert read(written(tmp_path / "a.rtf", rtf)) == (
        "[Header: No 4471]\n\nCafé 10⁶ H₂O [Comment: Sure?]",
        "Left out of a.rtf: 1 hidden phrase.",
    )


def test_a_book_keeps_its_headings_and_raised_text(tmp_path):
    body = '<h1>One</h1><p>10<span class="up">6</span></p>'
    book = files.epub(tmp_path / "a.epub", body, "span.up { vertical-align: super }")
    assert text_of(book) == "# One\n\n10⁶"


def test_old_office_files_are_read_with_a_notice_of_their_limits(tmp_path):
    text, notice = read(files.doc(tmp_path / "a.doc", "Café rent\rDue on Monday\r"))
    assert text == "Café rent\n\nDue on Monday" and "text boxes" in notice
    assert text_of(files.xls(tmp_path / "a.xls", "growth", 12.5)) == "|growth|12.50%|"


def test_an_email_is_read_with_its_attachments(tmp_path):
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.org", "Grüße"
    message.set_content("Plain")
    message.add_alternative("<p>Fällig: 950 €</p>", "html", cte="base64")
    for name, data in (
        ("a.docx", files.docx(tmp_path / "a", "Terms").read_bytes()),
        ("a.bin", b"\0" * 9),
    ):
        message.add_attachment(data, "application", "octet-stream", filename=name)
    (tmp_path / "a.eml").write_bytes(bytes(message))
    text, notice = read(tmp_path / "a.eml")
    assert text.split("\n\n") == [
        "From: ann@example.org\nSubject: Grüße",
        "Fällig: 950 €",
        "# Attachment: a.docx",
        "Terms",
        "# Attachment: a.bin",
        "[Not read]",
    ]
    assert "left out: a.bin" in notice


def test_a_notebook_has_its_code_and_results_but_no_picture_data(tmp_path):
    outputs = [{"text": ["4\n"]}, {"data": {"image/png": "AAAA"}}]
    cells = [
        {"cell_type": "markdown", "source": "# Sums"},
        {"cell_type": "code", "source": ["print(2 + 2)"], "outputs": outputs},
    ]
    assert read(written(tmp_path / "a.ipynb", json.dumps({"cells": cells}))) == (
        "# Sums\n\n```\nprint(2 + 2)\n```\n\nOutput:\n4",
        "Left out of a.ipynb: 1 picture.",
    )


@pytest.mark.parametrize("by_column", [False, True])
def test_a_pdf_table_keeps_its_columns_in_whichever_order_it_was_drawn(tmp_path, by_column):
    places = sorted(np.ndindex(3, 3), key=lambda place: place[by_column])
    page = "".join(at(50 + 90 * x, 700 - 20 * y, QUARTERS[y][x]) for y, x in places)
    assert text_of(files.pdf(tmp_path / "a.pdf", page, drawn=True)) == QUARTERS_TEXT


def test_a_pdf_keeps_wrapped_cells_and_columns_of_prose_together(tmp_path):
    cells = [
        (50, 700, "Grade"),
        (150, 700, "Meaning"),
        (50, 680, "One"),
        (150, 680, "Cells grow"),
        (150, 668, "Slowly"),
    ]
    lines = [f"Line {n} of a column that is full of words" for n in range(30)]
    prose = "".join(at(50 + n // 15 * 260, 700 - n % 15 * 12, line) for n, line in enumerate(lines))
    path = files.pdf(tmp_path / "a.pdf", "".join(at(*cell) for cell in cells), prose, drawn=True)
    first, second = (page.text for page in read_file(path, "a", []))
    assert first == "|Grade|Meaning|\n|---|---|\n|One|Cells grow Slowly|"
    assert list(filter(None, second.splitlines())) == lines


def test_a_pdf_keeps_headings_powers_strokes_and_real_hyphens(tmp_path):
    page = (
        at(50, 730, "Terms", 18)
        + at(50, 700, "Dose 10")
        + at(87.5, 704, "6", 6)
        + at(50, 688, "500700")
        + "50 690.7 16.5 0.5 re f\n"
        + at(50, 676, "Payment is a well-")
        + at(50, 664, "known duty, and pay-")
        + at(50, 652, "ment is due.")
    )
    assert text_of(files.pdf(tmp_path / "a.pdf", page, drawn=True)) == (
        "## Terms\n\nDose 10⁶\n~~500~~700\nPayment is a well-known duty, and payment is due."
    )


def test_a_pdf_form_has_its_values_beside_their_labels_and_its_comments(tmp_path):
    added = [
        "<< /Subtype /Widget /FT /Tx /T (a) /V (52000) /Rect [150 695 250 712] >>",
        "<< /Subtype /Widget /FT /Btn /T (b) /V /Yes /AS /Yes /AP << /N << /Yes 4 0 R >> >>"
        " /Rect [150 675 165 690] >>",
        "<< /Subtype /Text /T (Cy) /Contents (Sure?) /Rect [0 0 9 9] >>",
    ]
    page = at(50, 700, "Income:") + at(50, 680, "Smoker:")
    path = files.pdf(tmp_path / "a.pdf", page, drawn=True, annotations=added)
    assert text_of(path) == "|Income:|52000|\n|Smoker:|☒|\n\n[Comment by Cy: Sure?]"


def test_a_scan_under_a_stamp_is_read_by_ocr(tmp_path):
    document = pypdfium2.PdfDocument(files.pdf(tmp_path / "stamp.pdf", "Scanned by Acme"))
    page, image = document[0], pypdfium2.PdfImage.new(document)
    image.set_bitmap(pypdfium2.PdfBitmap.from_pil(scan((80, LETTER), size=(1240, 1500))))
    image.set_matrix(pypdfium2.PdfMatrix().scale(595, 720))
    page.insert_obj(image)
    page.gen_content()
    document.save(tmp_path / "a.pdf")
    text, notice = read(tmp_path / "a.pdf")
    assert text == f"{LETTER}\n\nScanned by Acme" and "OCR read 1 page" in notice


@pytest.mark.parametrize("degrees", [2, 90, 180])
def test_a_crooked_or_turned_scan_is_read(tmp_path, degrees):
    page = scan((80, LETTER)).rotate(degrees, Image.Resampling.BICUBIC, True, fillcolor=255)
    page.save(tmp_path / "a.png")
    assert text_of(tmp_path / "a.png") == LETTER


def test_a_scanned_table_keeps_its_shaded_heading_and_its_lone_digits(tmp_path):
    rows = [("Part", "Count", "Total"), ("Bolt", "7", "(81)"), ("Washer", "4", "950")]
    page = Image.new("L", (1240, 600), "white")
    pen = ImageDraw.Draw(page)
    for y, x in np.ndindex(3, 3):
        left, top = 100 + 300 * x, 100 + 70 * y
        pen.rectangle((left, top, left + 300, top + 70), 255 if y else 170, 0, 2)
        pen.text((left + 20, top + 20), rows[y][x], 0, ImageFont.load_default(28))
    page.save(tmp_path / "a.png")
    assert (
        text_of(tmp_path / "a.png")
        == "|Part|Count|Total|\n|---|---|---|\n|Bolt|7|(81)|\n|Washer|4|950|"
    )


def test_a_scan_in_two_columns_is_read_one_after_the_other(tmp_path):
    left, right = (
        "\n".join([f"The {side} column has these words"] * 5) for side in ("first", "other")
    )
    scan((60, left), (660, right)).save(tmp_path / "a.png")
    assert text_of(tmp_path / "a.png") == f"{left}\n\n{right}"


async def test_a_screenshot_is_read_by_ocr_only_for_a_model_that_cannot_see():
    dark = ImageOps.invert(scan((20, LETTER), size=(500, 200), letters=17))
    dark.save(saved := io.BytesIO(), "PNG")
    assert isinstance(await extract(picture=saved.getvalue()), Picture)
    attached = await extract(picture=saved.getvalue(), sees_pictures=False)
    assert attached.pages[0].text == LETTER and "OCR read only the text" in attached.notice


async def test_ocr_reports_each_page(tmp_path):
    events = []
    attached = await extract(scanned_pdf(tmp_path / "a.pdf", 2), events.append)
    assert [(page.page, page.text) for page in attached.pages] == [(1, LETTER), (2, LETTER)]
    assert events == [Progress(f"Running OCR on page {n + 1}", n, 2) for n in range(2)]


async def test_stopping_ocr_leaves_nothing_running(tmp_path):
    events, before = [], psutil.Process().children(recursive=True)
    reading = asyncio.create_task(extract(scanned_pdf(tmp_path / "a.pdf", 100), events.append))
    await until(lambda: events)
    reading.cancel()
    await asyncio.wait([reading], timeout=15)
    assert reading.cancelled() and len(events) < 5
    assert set(psutil.Process().children(recursive=True)) <= set(before)


def test_ocr_uses_the_system_languages_and_of_many_the_users_own(tmp_path, monkeypatch):
    def chosen(*installed):
        for name in installed:
            (tmp_path / f"{name}.traineddata").symlink_to(ocr_languages.CARRIED)
        with ocr_languages.languages() as (folder, names):
            assert all((folder / f"{name}.traineddata").is_file() for name in names.split("+"))
            return set(names.split("+"))

    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    monkeypatch.setattr(ocr_languages.locale, "getlocale", lambda: ("es_ES", "UTF-8"))
    monkeypatch.delenv("LANGUAGE", raising=False)
    monkeypatch.delenv("LANG", raising=False)
    assert chosen() == {"eng"}
    assert chosen("deu", "osd") == {"eng", "deu"}
    assert text_of(scanned_pdf(tmp_path / "a.pdf")) == LETTER
    assert chosen("fra", "ita", "spa") == {"eng", "spa"}


def test_bundles_carry_english_and_ocr_works_without_the_library_under_the_gpl(tmp_path):
    contents = runpy.run_path(str(Path(__file__).parent.parent / "packaging/contents.py"))
    assert contents["ocr_data"]() == [(str(ocr_languages.CARRIED), "share/tessdata")]
    (jbig,) = (each for each in metadata.files("tesserocr") if "jbig" in each.name)
    _, stand_in, _ = contents["without_jbig"]((str(jbig), str(jbig.locate()), "BINARY"), tmp_path)
    log = tmp_path / "calls"
    preload = ("-E", f"LD_PRELOAD={stand_in}", "-E", "LD_BIND_NOW=1")
    read_apart(scanned_pdf(tmp_path / "a.pdf"), "strace", "-fqqo", log, "-e", "openat", *preload)
    assert "tesserocr.libs/libtiff" in log.read_text()
    assert "tesserocr.libs/libjbig" not in log.read_text()


def read_apart(path, *wrapper):
    """Reads a file in a process of its own, and gives the modules that this loaded."""
    program = (
        "import sys, pathlib; from backend.documents.readers.files import read_file;"
        "list(read_file(pathlib.Path(sys.argv[1]), 'a', [])); print(*sys.modules)"
    )
    return set(
        subprocess.check_output([*wrapper, sys.executable, "-c", program, path], text=True).split()
    )


def test_ocr_opens_no_socket_and_starts_no_program(tmp_path):
    log = tmp_path / "calls"
    read_apart(scanned_pdf(tmp_path / "a.pdf"), "strace", "-fqqo", log, "-e", "socket,execve")
    assert "socket(" not in log.read_text() and log.read_text().count("execve(") == 1


def test_plain_text_loads_no_readers_library(tmp_path):
    libraries = {"anydoc", "tesserocr", "lxml", "office_oxide", "PIL", "pypdfium2"}
    assert not libraries & read_apart(written(tmp_path / "a.txt", "Hello"))


def test_a_stray_cell_far_away_costs_no_memory(tmp_path):
    rows = '<row><c><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>2</v></c></row>'
    path = files.workbook(tmp_path / "a.xlsx", {"One": f"<sheetData>{rows}</sheetData>"})
    read_apart(path, "time", "-f", "%M", "-o", tmp_path / "kilobytes")
    assert int((tmp_path / "kilobytes").read_text()) < 100_000
    assert text_of(path) == "|1||\n||2|"


def test_a_worker_past_its_memory_cap_ends_and_the_limit_is_named():
    program = (
        "import time; from backend.documents.memory_cap import cap_memory;"
        "cap_memory(100_000_000); held = b'a' * 120_000_000; time.sleep(20)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "2 GB of memory" in explain_death(EXTRACTOR, done.returncode, done.stderr)


def test_heic_and_gif_become_pictures():
    red = Image.open(io.BytesIO(read_picture(files.red_heic(), "a").data))
    assert red.size == (64, 64) and np.allclose(red.getpixel((9, 9)), (255, 0, 0), atol=12)
    assert Image.open(io.BytesIO(read_picture(picture(0, kind="GIF"), "a").data)).format == "PNG"


async def test_a_file_with_a_latin_1_name_is_read_alone_and_in_its_folder(tmp_path):
    (folder := tmp_path / "papers").mkdir()
    path = written(folder / os.fsdecode(b"caf\xe9.txt"), "Menu")
    written(folder / os.fsdecode(b"vid\xe9.txt"), "")
    assert (await extract(path)).name == "café.txt"
    attached = await extract(folder)
    assert [(page.file, page.text) for page in attached.pages] == [("papers/café.txt", "Menu")]
    assert attached.notice.startswith("1 file was left out. papers/vidé.txt is empty")
