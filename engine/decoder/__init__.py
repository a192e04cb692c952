"""One transformer decoder for every supported family of checkpoints.

checkpoint = load_checkpoint("JetLM/SDAR-1.7B-Chat")    # or a folder
model, profile, tokenizer = checkpoint.model, checkpoint.profile, checkpoint.tokenizer

prompt = tokenizer.chat([("user", "Hello")])
cache, keep = Cache(), profile.cacheable(len(prompt))
ids = prompt + [profile.mask_id] * 3
hidden = model([Segment(ids, predict=range(len(prompt), len(ids)), cache=cache, keep=keep)])
logits = model.project(hidden)                          # 3 rows; the next pass needs only ids[keep:]
"""

from unmask.engine.decoder.cache import Cache
from unmask.engine.decoder.checkpoint import Checkpoint, load_checkpoint
from unmask.engine.decoder.model import Decoder
from unmask.engine.decoder.packing import Segment
from unmask.engine.decoder.profile import Profile
from unmask.engine.decoder.shape import Shape
from unmask.engine.decoder.tokenizer import ChatTokenizer

__all__ = [
    "Cache",
    "ChatTokenizer",
    "Checkpoint",
    "Decoder",
    "Profile",
    "Segment",
    "Shape",
    "load_checkpoint",
]
