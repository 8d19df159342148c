"""Every limit is a setting, and names itself when it is passed."""

from typing import Self

from pydantic import Field

from greenroom.core.values import Setting


class Limits(Setting):
    reply_bytes: int = Field(default=2_000_000, gt=0, description="Decoded content of one reply.")
    idle_timeout_s: float = Field(default=60, gt=0, description="Waiting for a reply to start, or for its next piece.")
    work_timeout_s: float = Field(
        default=600, gt=0, description="The same, while a model call, a tool or the agent's thinking is under way."
    )
    mock_timeout_s: float = Field(default=3600, gt=0, description="A turn with mocked tools, over all its rounds.")
    turn_timeout_s: float = Field(default=3600, gt=0, description="Any turn, even one that keeps streaming.")
    detection_timeout_s: float = Field(
        default=1.7, gt=0, description="Probes of a local address; others get 4 times this."
    )
    mock_rounds: int = Field(default=500, ge=0, description="Rounds of mocked tools in one turn.")
    tool_rounds: int = Field(
        default=500, ge=0, description="Rounds of real tools in one turn: MCP's, or an object's own."
    )
    conversation_messages: int = Field(
        default=2000, gt=0, description="Messages sent to the agent, both sides counted."
    )
    conversation_chars: int = Field(default=20_000_000, gt=0, description="Characters in those messages.")
    history_messages: int | None = Field(
        default=None, gt=0, description="Send only the latest messages; unset sends all."
    )
    attachments: int = Field(default=10, gt=0, description="Files on one message.")
    attachment_bytes: int = Field(default=25_000_000, gt=0, description="Size of one file.")
    attachment_pages: int = Field(default=200, gt=0, description="Pages of one file.")
    attachment_megapixels: float = Field(default=50, gt=0, description="Size of one image.")
    extraction_timeout_s: float = Field(default=600, gt=0, description="Reading the text of one file.")
    extraction_memory_mb: int = Field(default=2048, gt=0, description="Memory of the process that reads a file.")
    nesting_depth: int = Field(default=100, gt=0, le=150, description="Nesting of JSON and YAML input.")
    trace_bytes: int = Field(
        default=32_000_000, gt=0, description="What is new in the wire frames, logs or steps of one turn."
    )
    overhead_bytes: int = Field(
        default=64_000_000, ge=1000, description="State, signatures and text taken back, in one turn."
    )

    def overridden_by(self, other: "Limits") -> Self:
        """These limits, with the ones that `other` sets in their place."""
        return self.model_copy(update={name: getattr(other, name) for name in other.model_fields_set})

    def __eq__(self, other: object) -> bool:
        """Setting a limit to its default still overrides the project's, so it must not pass for unset."""
        return isinstance(other, Limits) and self.model_dump(exclude_unset=True) == other.model_dump(exclude_unset=True)

    def __hash__(self) -> int:
        return hash(tuple(self.__dict__.values()))

    @property
    def frame_bytes(self) -> int:
        """One undecoded frame or body. JSON may spell a byte with six, so this never fires before `reply_bytes`."""
        return 6 * self.reply_bytes + 1_000_000
