"""What a decoding loop must know about a checkpoint."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Profile:
    """With a `block`, a position sees its own block and all earlier ones; blocks count from position 0.

    Without one, every position sees the whole sequence, so nothing can be cached. An autoregressive model
    has blocks of 1, shifted logits and no mask token.
    """

    family: str
    block: int | None
    shifted: bool  # position i is predicted by the output at i - 1; `Segment.predict` allows for that
    mask_id: int | None
    stop_ids: tuple[int, ...]  # any of them ends an answer; the first is the one that a turn ends with
    fill_id: int  # what the model learned to write after the end of its answer
    context: int  # the most positions in a sequence

    @property
    def autoregressive(self) -> bool:
        return self.mask_id is None

    def cacheable(self, settled: int) -> int:
        """How many of a sequence's first `settled` tokens have keys that no later token can change."""
        return settled - settled % self.block if self.block else 0
