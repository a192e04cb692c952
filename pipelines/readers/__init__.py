"""Turn the bytes of a file into the text that the model reads."""

from unmask.pipelines.readers.dispatch import read_document
from unmask.pipelines.readers.document import DocumentText, ReadError
from unmask.pipelines.readers.encoding import decode_text
from unmask.pipelines.readers.limits import MAX_FILE_BYTES

__all__ = ["MAX_FILE_BYTES", "DocumentText", "ReadError", "decode_text", "read_document"]
