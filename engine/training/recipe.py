"""What the built-in adapter is trained on: each source's relative share of the tokens."""

# Files named <source>.jsonl.gz, in the data folder or in `data/` here. Sets that exist only as test
# benchmarks are not listed, and `data/test_rows.json` numbers the rows that are in a source's test split.
FILE_SHARES = {
    "written": 190,
    "papers": 190,
    "mixed": 230,
    "entities": 70,
    "judged": 45,
    "squad": 30,
    "sgd": 35,
    "cebab": 30,
    "seal_tools": 25,
    "cuad_header": 25,
    "cuad_clauses": 20,
    "multiconer2": 14,
    "webstruct_contacts": 18,
    "snips": 20,
    "redocred": 20,
    "clinc150": 16,
    "hwu64": 16,
    "nlupp": 18,
    "support_emails": 12,
    "oa_mine": 14,
    "tasteset": 8,
    "tatqa": 8,
    "boolq": 10,
    "geneva": 8,
    "nli_pairs": 12,
    "wnut17": 8,
    "presidio_pii": 6,
    "goemotions": 6,
    "phee": 5,
    "citations": 4,
    "booking_slots": 4,
    "us_addresses": 2,
}
GENERATOR_SHARES = {"receipt": 55, "invoice": 100, "table": 35, "statement": 30, "scales": 25}

# Their schemas say which fields may go unanswered. Elsewhere, those that are null in some row may.
SAY_NULLABLE = {"judged", "mixed", "entities", "papers"}
# A boolean is false here when the text is silent, whatever its schema allows.
ALWAYS_ANSWER = {"written"}

# Judged fields that are null in the first sets are also put to texts of the second, as "not stated".
STRANGERS = ("mixed", "judged", "sgd")
MEET_STRANGERS = {"written", "mixed", "judged", "seal_tools", "snips", "oa_mine"}
# Their field names say too little for the description to be dropped.
NEED_DESCRIPTIONS = {"squad", "tatqa", "boolq", "nli_pairs", "redocred", "nlupp"}
# Running text to put around a document, so that windows are sometimes full and mostly irrelevant.
FILLER = ("cuad_clauses", "boolq")
