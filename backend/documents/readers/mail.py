"""An email or a saved web archive: its headers, its body and the files attached to it."""

import email
import email.policy
from collections.abc import Iterator
from email.message import EmailMessage, MIMEPart

from backend.documents.readers.files import inner_text
from backend.documents.readers.markup import one_line, paragraphs
from backend.documents.readers.source import Page, Source

HEADERS = ("From", "To", "Cc", "Date", "Subject")


def body_text(source: Source, part: MIMEPart) -> str:
    data = part.get_payload(decode=True)
    assert isinstance(data, bytes)
    try:
        text = data.decode(part.get_content_charset("utf-8"))
    except (LookupError, UnicodeDecodeError):
        text = Source(source.name, data, source.notices).text()
    if part.get_content_subtype() != "html":
        return text.replace("\r\n", "\n").strip()
    from backend.documents.readers.web import html_text

    return html_text(source, text)


def attachment_text(source: Source, part: MIMEPart) -> str:
    name, data = one_line(part.get_filename() or "attachment"), part.get_payload(decode=True)
    assert isinstance(data, bytes)
    return f"# Attachment: {name}\n\n{inner_text(source, name, data) or '[Not read]'}"


def part_texts(source: Source, part: MIMEPart) -> Iterator[str]:
    if isinstance(part, EmailMessage) and (part["From"] or part["Subject"]):
        yield "\n".join(f"{name}: {part[name]}" for name in HEADERS if part[name])
    if part.is_multipart():
        parts = list(part.iter_parts())
        if part.get_content_subtype() == "alternative":
            parts.sort(key=lambda each: each.get_content_type() != "text/plain")
            bodies = (
                paragraphs(part_texts(source, each)) for each in reversed(parts) if is_body(each)
            )
            yield next(filter(None, bodies), "")
        for each in parts:
            if part.get_content_subtype() != "alternative" or not is_body(each):
                yield from part_texts(source, each)
    elif is_body(part):
        yield body_text(source, part)
    elif part.get_content_maintype() == "image" and not part.is_attachment():
        source.left_out["picture"] += not part["Content-ID"]  # the others count where they show
    elif part.get_content_type() != "text/css" and "signature" not in part.get_content_subtype():
        yield attachment_text(source, part)


def is_body(part: MIMEPart) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return part.is_multipart() or (is_text and not part.get_filename())


def read(source: Source) -> Iterator[Page]:
    message = email.message_from_bytes(
        source.data.lstrip(b"\xef\xbb\xbf"), policy=email.policy.default
    )
    text = paragraphs(part_texts(source, message))
    yield None, text.encode(errors="surrogateescape").decode(errors="replace")
