"""Where the words of a canvas, or words like them, stand in the document.

A printed label usually resembles its field's name. The encoder would need long training to use that;
these features hand it to the span head at once.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from unmask.engine.tokens import Tokens

MATCH_FEATURES = 6
_UNRELATED = 0.2


def word_vectors(embeddings: Tensor, ids: Tensor, mean: Tensor) -> Tensor:
    """Unit vectors, shortened for common tokens: byte-pair ids rise as frequency falls."""
    rarity = ((ids + 1) / 400).log10().clamp(0.02, 1)
    return F.normalize(embeddings - mean, dim=1) * rarity[:, None]


def match_words(tokens: Tokens, document: Tensor, canvas: Tensor) -> tuple[Tensor, Tensor]:
    """[canvas token, feature, document token], and each canvas token's best match anywhere."""
    cosine = F.normalize(canvas, dim=1) @ F.normalize(document, dim=1).T
    here = ((cosine - _UNRELATED) / (0.7 - _UNRELATED)).clamp(0, 1)

    def before(scores: Tensor, reach: int) -> Tensor:
        return F.max_pool1d(F.pad(scores, (reach, 0)), reach, stride=1)[:, :-1]

    lines = torch.from_numpy(tokens.lines - tokens.lines[0]).to(here.device)
    by_line = here.new_zeros(len(here), int(tokens.lines[-1] - tokens.lines[0]) + 2)
    by_line.scatter_reduce_(1, (lines + 1).expand_as(here), here, "amax")
    after = before(here.flip(1), 3).flip(1)
    features = [here, before(here, 4), before(here, 10), after, by_line[:, lines + 1], by_line[:, lines]]
    return torch.stack(features, dim=1), here.amax(1)
