"""What decides a run. Stored results and checkpoints are named by its hash."""

from dataclasses import dataclass
from functools import cached_property

from s3dalc.config.settings import Settings
from s3dalc.core.code import code_key
from s3dalc.core.store import key_of
from s3dalc.learning.registry import method_class


@dataclass(frozen=True)
class Run:
    settings: Settings  # the method's own kind, sized to the data
    sources_key: str  # a hash of the sources, and of how they were encoded
    target_key: str

    @cached_property
    def warmup_key(self) -> str:
        method = method_class(self.settings.method)
        heads = method.heads, method.shared_heads
        return key_of(self.sources_key, heads, self.settings.of_warmup(), code_key("run"))

    @cached_property
    def key(self) -> str:
        code = code_key(f"learning/methods/{self.settings.method}")
        return key_of(self.warmup_key, self.target_key, self.settings.of_run(), code)
