"""What the built-in adapter is trained on: each source's relative share of the tokens."""

# Files named <source>.jsonl.gz, in the data folder or in `data/` here. Sets that exist only as test
# benchmarks are not listed, and `data/test_rows.json` numbers the rows that are in a source's test split.
FILE_SHARES = {
    "written": 360,
    "judged": 130,
    "squad": 30,
    "sgd": 30,
    "cebab": 45,
    "multiconer2": 20,
    "webstruct_contacts": 20,
    "seal_tools": 18,
    "cuad_header": 15,
    "cuad_clauses": 15,
    "snips": 15,
    "redocred": 12,
    "clinc150": 10,
    "hwu64": 10,
    "wnut17": 10,
    "nlupp": 10,
    "support_emails": 10,
    "oa_mine": 10,
    "tasteset": 8,
    "tatqa": 8,
    "boolq": 8,
    "geneva": 6,
    "nli_pairs": 6,
    "presidio_pii": 6,
    "phee": 5,
    "citations": 4,
    "goemotions": 4,
    "booking_slots": 3,
    "us_addresses": 2,
}
GENERATOR_SHARES = {"receipt": 70, "invoice": 110, "table": 50, "statement": 45}

# Their field names say too little for the description to be dropped.
NEED_DESCRIPTIONS = {"squad", "tatqa", "boolq", "nli_pairs", "redocred", "nlupp"}
# Running text to put around a document, so that windows are sometimes full and mostly irrelevant.
FILLER = ("cuad_clauses", "boolq")
