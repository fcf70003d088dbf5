"""Documents, written as their formats require and no more."""

import zipfile

OFFICE = "http://schemas.openxmlformats.org"


def pdf(path, *pages, locked=False):
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        stream = (
            "BT /F1 9 Tf 11 TL 30 800 Td "
            + " ".join(f"({line}) '" for line in page.splitlines())
            + " ET"
        )
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
        objects.append(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents "
            f"{len(objects)} 0 R /Resources << /Font << /F1 3 0 R >> >> >>"
        )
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


def docx(path, text):
    body = (
        "<w:document "
        f'xmlns:w="{OFFICE}/wordprocessingml/2006/main"><w:body><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>'
    )
    return packed(path, {"word/document.xml": body})


def xlsx(path, rows):
    def cell(value):
        return (
            f'<c t="inlineStr"><is><t>{value}</t></is></c>'
            if isinstance(value, str)
            else f"<c><v>{value}</v></c>"
        )

    main = f'xmlns="{OFFICE}/spreadsheetml/2006/main"'
    links = f"{OFFICE}/officeDocument/2006/relationships"
    data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)

    def relationship(kind, target):
        return (
            f'<Relationships xmlns="{OFFICE}/package/2006/relationships"><Relationship '
            f'Id="r1" Type="{links}/{kind}" Target="{target}"/></Relationships>'
        )

    return packed(
        path,
        {
            "_rels/.rels": relationship("officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": (
                f'<workbook {main} xmlns:r="{links}"><sheets><sheet name="One" sheetId="1" '
                'r:id="r1"/></sheets></workbook>'
            ),
            "xl/_rels/workbook.xml.rels": relationship("worksheet", "worksheets/sheet1.xml"),
            "xl/worksheets/sheet1.xml": (
                f"<worksheet {main}><sheetData>{data}</sheetData></worksheet>"
            ),
        },
    )
