"""Documents, written as their formats require and no more."""

import base64
import struct
import zipfile

OFFICE = "http://schemas.openxmlformats.org"
LINKS = f"{OFFICE}/officeDocument/2006/relationships"


def pdf(path, *pages, locked=False, drawn=False, annotations=()):
    """Each page is lines of text or, if `drawn`, a content stream."""
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    notes = " ".join(f"{4 + 2 * len(pages) + at} 0 R" for at in range(len(annotations)))
    if annotations:
        objects[0] = f"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [{notes}] >> >>"
    for page in pages:
        stream = (
            "BT /F1 9 Tf 11 TL 30 800 Td "
            + " ".join(f"({line}) '" for line in page.splitlines())
            + " ET"
        )
        stream = page if drawn else stream
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
        objects.append(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents "
            f"{len(objects)} 0 R /Resources << /Font << /F1 3 0 R >> >> /Annots [{notes}] >>"
        )
    objects += annotations
    objects[1] = (
        f"<< /Type /Pages /Count {len(pages)} /Kids "
        f"[{' '.join(f'{5 + 2 * n} 0 R' for n in range(len(pages)))}] >>"
    )
    lock = (
        f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ({'o' * 32}) /U ({'u' * 32}) "
        ">> /ID [(a) (a)]" * locked
    )
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    path.write_bytes(f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {lock} >>\n%%EOF".encode("cp1252"))
    return path


def packed(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def relationships(*links):
    """Each link is a kind and a target. Its id is the target."""
    entries = "".join(
        f'<Relationship Id="{to}" Type="{LINKS}/{kind}" Target="{to}"/>' for kind, to in links
    )
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{entries}</Relationships>'


def word(path, body, **parts):
    """`parts` are such as `comments`, `header` or `numbering`, each without its root element."""
    names = (
        f'xmlns:w="{OFFICE}/wordprocessingml/2006/main" xmlns:m="{OFFICE}/officeDocument/2006/math"'
    )
    members = {
        f"word/{kind}.xml": f"<w:{kind} {names}>{content}</w:{kind}>"
        for kind, content in (parts | {"document": f"<w:body>{body}</w:body>"}).items()
    }
    links = relationships(*((kind, f"{kind}.xml") for kind in parts))
    return packed(path, members | {"word/_rels/document.xml.rels": links})


def docx(path, text):
    return word(path, f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")


def workbook(path, sheets, formats=(), hidden=()):
    """`sheets` maps names to worksheets' content. Styles count the number formats from 1."""
    main = f'xmlns="{OFFICE}/spreadsheetml/2006/main"'
    entries = "".join(
        f'<sheet name="{name}" state="{"hidden" if name in hidden else "visible"}" '
        f'r:id="{name}.xml"/>'
        for name in sheets
    )
    codes = "".join(
        f'<numFmt numFmtId="{at}" formatCode="{code}"/>' for at, code in enumerate(formats, 164)
    )
    styles = "".join(f'<xf numFmtId="{at}"/>' for at in (0, *range(164, 164 + len(formats))))
    links = [("styles", "styles.xml"), *(("worksheet", f"{name}.xml") for name in sheets)]
    return packed(
        path,
        {
            "_rels/.rels": relationships(("officeDocument", "xl/workbook.xml")),
            "xl/workbook.xml": (
                f'<workbook {main} xmlns:r="{LINKS}"><sheets>{entries}</sheets></workbook>'
            ),
            "xl/_rels/workbook.xml.rels": relationships(*links),
            "xl/styles.xml": (
                f"<styleSheet {main}><numFmts>{codes}</numFmts>"
                f"<cellXfs>{styles}</cellXfs></styleSheet>"
            ),
            **{
                f"xl/{name}.xml": f"<worksheet {main}>{each}</worksheet>"
                for name, each in sheets.items()
            },
        },
    )


def xlsx(path, rows):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    return workbook(path, {"One": f"<sheetData>{data}</sheetData>"})


def pptx(path, *slides):
    """Each slide is the runs of one paragraph."""
    names = f'xmlns="{OFFICE}/presentationml/2006/main" xmlns:a="{OFFICE}/drawingml/2006/main"'
    members = {
        f"ppt/{at}.xml": (
            f"<sld {names}><cSld><spTree><sp><txBody><a:p>{runs}</a:p>"
            "</txBody></sp></spTree></cSld></sld>"
        )
        for at, runs in enumerate(slides)
    }
    parts = [name.removeprefix("ppt/") for name in members]
    order = "".join(f'<sldId r:id="{part}"/>' for part in parts)
    members["ppt/deck.xml"] = (
        f'<presentation {names} xmlns:r="{LINKS}"><sldIdLst>{order}</sldIdLst></presentation>'
    )
    members["ppt/_rels/deck.xml.rels"] = relationships(*(("slide", part) for part in parts))
    return packed(
        path, members | {"_rels/.rels": relationships(("officeDocument", "ppt/deck.xml"))}
    )


def opendocument(path, kind, body, styles=""):
    prefixes = {name: name for name in ("office", "text", "table", "style")} | {"draw": "drawing"}
    names = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in prefixes.items()
    )
    content = (
        f"<office:document-content {names}>"
        f"<office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    return packed(
        path, {"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content}
    )


def epub(path, body, css=""):
    return packed(
        path,
        {
            "META-INF/container.xml": '<container><rootfile full-path="a.opf"/></container>',
            "a.opf": '<package><item id="a" href="a.xhtml"/><itemref idref="a"/></package>',
            "a.xhtml": f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>',
            "a.css": css,
        },
    )


def compound(path, name, stream):
    """Writes the container of the old Office formats, with one stream of up to 4,096 bytes."""
    free, end = -1, -2

    def entry(name, kind, child, start, size):
        fields = (name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, free, free, child)
        return struct.pack("<64sHBBiii36xiQ", *fields, start, size)

    head = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10xii4x6i", 62, 3, 0xFFFE, 9, 6, 1, 1, 4096, end, 0, end, 0, 0
    )
    chains = struct.pack("<10i", -3, end, *range(3, 10), end)
    folder = entry("Root Entry", 5, 1, end, 0) + entry(name, 2, free, 2, 4096)
    folder += 2 * struct.pack("<68x3i48x", free, free, free)
    path.write_bytes(
        head.ljust(512, b"\xff") + chains.ljust(512, b"\xff") + folder + stream.ljust(4096, b"\0")
    )
    return path


def doc(path, text):
    head = struct.pack("<HH2xH16xII44xI", 0xA5EC, 193, 1033, 1024, 1024 + len(text), len(text))
    return compound(path, "WordDocument", head.ljust(1024, b"\0") + text.encode("cp1252"))


def xls(path, label, percentage):
    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def start(kind):
        return record(0x809, struct.pack("<HH12x", 0x600, kind))

    book = start(5) + record(0xE0, struct.pack("<2xH16x", 10))
    book += record(0x85, struct.pack("<I2xBxc", len(book) + 17, 1, b"A")) + record(10)
    cells = record(0x204, struct.pack("<6xHx", len(label)) + label.encode("latin-1"))
    cells += record(0x203, struct.pack("<HHHd", 0, 1, 0, percentage / 100))
    return compound(path, "Workbook", book + start(16) + cells + record(10))


def red_heic():
    """Gives a red square of 64 pixels, ready-made: HEIC's usual encoder is under the GPL."""
    return base64.b64decode(
        "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAUJtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAA"
        "AAAAAAAAAAAAAA5waXRtAAAAAAABAAAAImlsb2MAAAAAREAAAQABAAAAAAFmAAEAAAAAAAAAGQAAACNpaW5mAAAA"
        "AAABAAAAFWluZmUCAAAAAAEAAGh2YzEAAAAAwmlwcnAAAACkaXBjbwAAAHhodmNDAQNwAAAAAAAAAAAAHvAA/P34"
        "+AAADwMgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQCEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbqSSmu"
        "bgQEDAgAAAMACAAAAwAIQCIAAQAHRAHBcrAiQAAAABRpc3BlAAAAAAAAAEAAAABAAAAAEHBpeGkAAAAAAwgICAAA"
        "ABZpcG1hAAAAAAAAAAEAAQOBAoMAAAAhbWRhdAAAABUoAa8LYPrGwdf/+g47+OMQeK97Ttw="
    )
