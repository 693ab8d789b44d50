"""model.json of a split network. It opens without PyTorch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from packfed.errors import InputError
from packfed.models.targets import Target
from packfed.models.tensors import StoredArray
from packfed.protocols.split.layer import Weights, modulus
from packfed.runs.saved import ModelPart
from packfed.runs.saved_network import Network
from packfed.runs.stored import Stored
from packfed.tables import Encoding


class Layer(Stored):
    """A party's share of the interactive layer, which alone is uniformly random."""

    width: int = Field(ge=1, le=128)
    reach: float = Field(gt=0)
    share: StoredArray

    @classmethod
    def of(cls, weights: Weights) -> Self:
        return cls(width=weights.width, reach=weights.reach, share=StoredArray.of(weights.words()))

    def weights(self) -> Weights:
        return Weights(self.width, modulus().encode_wide(self.share.array()), self.reach)

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if (self.share.dtype, self.share.shape) != ("uint64", [self.width**2, 2]):
            raise ValueError("the share does not fit the layer's width")
        try:
            self.weights()
        except InputError:
            raise ValueError("the share is past its modulus") from None
        return self


class SplitModel(ModelPart):
    module: Literal["perceptron", "own"]
    hidden: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field(max_length=8)  # a perceptron's
    layer: Layer
    network: Network

    # The label holder's only.
    target: Target | None = None
    positive: str | None = None
    joint_share: Annotated[float, Field(ge=0, le=1)] | None = None  # of its rows, in training
    alone: Network | None = None

    @model_validator(mode="after")
    def _whole_for_its_role(self) -> Self:
        given = {part is not None for part in (self.target, self.joint_share, self.alone)}
        if given != {self.party == self.label_holder}:
            raise ValueError("`target`, `joint_share` and `alone` belong to the label holder")
        return self

    @property
    def encodings(self) -> list[Encoding]:
        return [part.inputs.encoding for part in (self.network, self.alone) if part]
