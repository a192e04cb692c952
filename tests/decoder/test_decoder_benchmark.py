import json
import runpy
from pathlib import Path

import pytest
import torch
from decoder_models import DEVICES

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "gpu_decoder.py"


@pytest.mark.parametrize("device", DEVICES)
def test_the_benchmark_runs_on_a_tiny_shape(device, capsys):
    main = runpy.run_path(str(BENCHMARK))["main"]
    assert main(["--shapes", "tiny", "--device", device, "--documents", "2", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert sum(result["extraction_statuses"].values()) == 2
    assert result["extraction_steps_per_document"] > 1


def test_the_large_shapes_have_their_published_sizes():
    benchmark = runpy.run_path(str(BENCHMARK))
    for name, billions in {"sdar-8b": 8.2, "llada-8b": 8.0, "llada2-mini": 16.3}.items():
        with torch.device("meta"):
            model = benchmark["Decoder"](benchmark["SHAPES"][name][1], None)
        assert round(sum(weight.numel() for weight in model.parameters()) / 1e9, 1) == billions
