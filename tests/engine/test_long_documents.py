from engine_models import SMALL_WINDOWS, ScriptedModel, extract

FILLER = "The yard was raked and the tools were oiled. "
WEIGHINGS = {
    "type": "object",
    "properties": {
        "lots": {
            "type": "array",
            "items": {"type": "object", "properties": {"lot": {"type": "string"}, "kg": {"type": "integer"}}},
        },
        "weights": {"type": "array", "items": {"type": "integer"}},
    },
}


def test_a_value_is_whole_wherever_the_cuts_fall():
    # These patterns also match the stump that a cut leaves, as a real model would.
    script = {
        "insurer": {r"((?:Quill|Mutual|of St\.|Ide)(?: (?:Mutual|of|St\.|Ide))*)": 9},
        "excess": {r"([\d.]*\d)": 9},
    }
    target = "We use Quill Mutual of St. Ide with an excess - 1275.50 pounds. "
    texts = ["so " * shift + target + "so " * (240 - shift) for shift in range(241)]
    records = extract(ScriptedModel(script, SMALL_WINDOWS), "insurer, excess: number", texts)
    for text, record in zip(texts, records, strict=True):
        assert record.values == {"insurer": "Quill Mutual of St. Ide", "excess": 1275.5}
        assert [text[item.start : item.end] for item in record.evidence] == [
            "Quill Mutual of St. Ide",
            "1275.50",
        ]


def test_overlap_adds_no_rows_and_a_true_repeat_survives():
    lots = [(f"L{n:03d}", 10 + n * 7 % 83) for n in [*range(1, 61), *range(60, 121)]]
    text = "\n".join(f"Lot {lot} weighed {kg} kg" for lot, kg in lots)
    script = {"lot": {r"(L\d+)": 9}, "kg": {r"weighed (\d+)": 9}, "weights": {r"weighed (\d+)": 9}}
    (record,) = extract(ScriptedModel(script, SMALL_WINDOWS), WEIGHINGS, [text])
    assert [(row["lot"], row["kg"]) for row in record.values["lots"]] == lots
    assert record.values["weights"] == [kg for _, kg in lots]


def test_one_window_that_shows_a_judged_value_decides_it():
    script = {"renews": {"True=renews": 6, "False=.": 3}, "law": {"Welsh=Cardiff": 5}}
    texts = [FILLER * 40 + "It renews in Cardiff. " + FILLER * 40, FILLER * 80]
    records = extract(ScriptedModel(script, SMALL_WINDOWS), "renews: boolean, law: Welsh|Scots?", texts)
    assert [record.values for record in records] == [
        {"renews": True, "law": "Welsh"},
        {"renews": False, "law": None},
    ]


def test_a_very_long_document_is_read_to_its_end_with_few_windows_cached():
    class Watched(ScriptedModel):
        most_cached = 0

        def __call__(self, requests):
            self.most_cached = max(self.most_cached, sum(w.cache is not None for w in self.windows))
            return super().__call__(requests)

    model = Watched({"signer": {"by (Una Reyes)": 9}, "marks": {r"mark (\d+)": 9}})
    text = "".join(f"{FILLER * 100}mark {number}. " for number in range(125)) + "Signed by Una Reyes"
    assert len(model.tokenizer.document(text)) > 128_000
    (record,) = extract(model, "signer, marks: [integer]", [text])
    assert record.values == {"signer": "Una Reyes", "marks": list(range(125))}
    assert model.most_cached <= 4
