"""Where the words of a canvas, or words like them, stand in the document.

A printed label usually resembles its field's name. The encoder would need long training to use that;
these features hand it to the span head at once.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

MATCH_FEATURES = 6
_UNRELATED = 0.2


def word_vectors(embeddings: Tensor, ids: Tensor, mean: Tensor) -> Tensor:
    """Unit vectors, shortened for common tokens: byte-pair ids rise as frequency falls."""
    rarity = ((ids + 1) / 400).log10().clamp(0.02, 1)
    return F.normalize(embeddings - mean, dim=1) * rarity[:, None]


def match_words(lines: Tensor, document: Tensor, canvas: Tensor) -> tuple[Tensor, Tensor]:
    """[sheet, canvas token, feature, document token], and each canvas token's best match anywhere."""
    cosine = F.normalize(canvas, dim=2) @ F.normalize(document, dim=2).transpose(1, 2)
    here = ((cosine - _UNRELATED) / (0.7 - _UNRELATED)).clamp(0, 1)

    def before(scores: Tensor, reach: int) -> Tensor:
        return F.max_pool1d(F.pad(scores, (reach, 0)), reach, stride=1)[..., :-1]

    lines = lines[:, None].expand_as(here)
    by_line = F.pad(torch.zeros_like(here), (0, 1)).scatter_reduce_(2, lines + 1, here, "amax")
    after = before(here.flip(2), 3).flip(2)
    on_lines = by_line.gather(2, lines + 1), by_line.gather(2, lines)
    return torch.stack([here, before(here, 4), before(here, 10), after, *on_lines], dim=2), here.amax(2)
