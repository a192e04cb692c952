"""Tell a file's format from its content. The extension only decides among kinds of text."""

import io
import re
import zipfile
from pathlib import PurePosixPath

from unmask.pipelines.readers.document import ReadError, encrypted_error
from unmask.pipelines.readers.encoding import preview

_IMAGE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0\0\0|....ftypavif"
    rb"|\0\0\0\x0cjP  ",
    re.S,
)
_REFUSED = (
    (
        rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]",
        "an archive",
        "unpack it",
    ),
    (rb"....ftyp(?:hei[cx]|mif1)", "a HEIC picture", "save it as JPEG"),
    (rb"PAR1[\0-\x1f]", "a Parquet table", "name its text column to read each row as a document"),
    (rb"%!PS", "PostScript", "convert it to PDF"),
    (rb"!BDN", "an Outlook mailbox", "save its messages as .eml or .msg files"),
    (rb"\x78\x9f\x3e\x22", "an Outlook winmail.dat", "ask for the message as HTML or plain text"),
)
_ZIP_FOLDERS = {"word/": "docx", "xl/": "xlsx", "ppt/": "pptx"}
_BINARY_EXTENSIONS = {".pdf", ".docx", ".xlsx", ".pptx", ".odt", ".xls", ".msg", ".png", ".jpg", ".jpeg"}
_TEXT_EXTENSIONS = {".md": "markdown", ".markdown": "markdown", ".csv": "csv", ".tsv": "csv"}
_PROLOGUE = r"(?:\s++|<\?xml[^>]*+>|(?><!--.*?-->))*+"
_HTML_PAGE = re.compile(_PROLOGUE + r"<(?:!doctype\s+html|html|head|body)[\s>]", re.I | re.S)
_HTML_FRAGMENT = re.compile(_PROLOGUE + r"<(?:div|p|table|meta|h[1-6]|style|span|ul)[\s>]", re.I | re.S)
_HEADER_BLOCK = re.compile(r"\s*(?:From [^\n]*\n)?((?:[!-9;-~]+:[^\n]*(?:\n|$)(?:[ \t][^\n]*\n)*)+)")
_MAILBOX_SEPARATOR = re.compile(rb"\nFrom \S+ +\w{3} \w{3} [^\n]*\d{4}\r?\n[!-9;-~]+:")


def detect_format(data: bytes, name: str) -> str:
    """The format's key in the table of readers. Raises `ReadError` for what is known not to be readable."""
    if data.startswith(b"PK\x03\x04"):
        return _zip_format(data)
    if data.startswith(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"):
        return _compound_format(data)
    if is_image(data):
        return "image"
    if re.match(rb"(?:\xef\xbb\xbf)?\s*%PDF-\d", data[:1024]):
        return "pdf"
    if re.match(rb"(?:\xef\xbb\xbf)?\s*\{\\rtf", data[:1024]):
        return "rtf"
    for signature, what, advice in _REFUSED:
        if re.match(signature, data, re.S):
            raise unsupported(what, advice)
    return _text_format(data, _extension(name))


def is_image(data: bytes) -> bool:
    return bool(_IMAGE.match(data))


def unsupported(what: str, advice: str) -> ReadError:
    return ReadError("unsupported", f"this is {what}, which cannot be read; {advice}")


def claims_binary_format(name: str) -> bool:
    return _extension(name) in _BINARY_EXTENSIONS


def _extension(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _zip_format(data: bytes) -> str:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = set(archive.namelist())
    if "xl/workbook.bin" in names:
        raise unsupported("a binary Excel workbook", "save it as .xlsx")
    if "[Content_Types].xml" in names:
        for folder, kind in _ZIP_FOLDERS.items():
            if any(name.startswith(folder) for name in names):
                return kind
    if "content.xml" in names and names & {"mimetype", "META-INF/manifest.xml"}:
        return "odf"
    return "zip"


def _compound_format(data: bytes) -> str:
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as compound:
        if compound.exists("EncryptedPackage"):
            raise encrypted_error()
        if compound.exists("__properties_version1.0"):
            return "msg"
        if compound.exists("WordDocument"):
            raise unsupported("a Word 97-2003 document", "save it as .docx or PDF")
        if compound.exists("PowerPoint Document"):
            raise unsupported("a PowerPoint 97-2003 presentation", "save it as .pptx or PDF")
        if compound.exists("Workbook") or compound.exists("Book"):
            return "xls"
    raise unsupported("an OLE file of an unknown kind", "save it as PDF")


def _text_format(data: bytes, extension: str) -> str:
    head = preview(data)
    if _is_mail(head, extension):
        if head.startswith("From ") and _MAILBOX_SEPARATOR.search(data):
            raise unsupported("a mailbox of several messages", "save each as an .eml file")
        return "eml"
    # Some servers and scanners write a few lines of their own before a PDF.
    if b"%PDF-" in data[:1024] and b"startxref" in data[-2048:]:
        return "pdf"
    if _HTML_PAGE.match(head):
        return "html"
    if extension in _TEXT_EXTENSIONS:
        return _TEXT_EXTENSIONS[extension]
    if extension in (".html", ".htm", ".xhtml") and re.search(r"<[a-zA-Z][\w:]*[\s/>]|&#?\w+;", head):
        return "html"
    return "html" if _HTML_FRAGMENT.match(head) and "</" in head and extension != ".xml" else "text"


def _is_mail(head: str, extension: str) -> bool:
    block = _HEADER_BLOCK.match(head)
    names = set(re.findall(r"^([\w-]+):", block[1].lower(), re.M)) if block else set()
    if extension in (".eml", ".mht", ".mhtml"):
        return bool(names & {"from", "to", "subject", "date", "received", "mime-version", "content-type"})
    # A memo also starts with From and To; only a mail program writes these.
    written_by_program = names & {"mime-version", "message-id", "received", "content-type"}
    return bool(written_by_program) and bool(names & {"from", "subject", "mime-version"}) and len(names) > 1
