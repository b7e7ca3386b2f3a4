"""What the two methods have in common."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from trimtab.base.arrays import Floats, Ints
from trimtab.label_free.drift import posterior


class Adapted(ABC):
    """A model of the inputs of each class, small enough to publish with every version."""

    source: ClassVar[str]

    @abstractmethod
    def log_joint(self, x: Floats) -> Floats:
        """(n, K) log densities of row and class together; -inf for a class that the model has not met."""

    @abstractmethod
    def widened(self, classes: int) -> Self:
        """The same model, answering with more columns."""

    def predict(self, x: Floats) -> Floats:
        """(n, K) probabilities. A row's answer does not depend on the other rows."""
        return posterior(self.log_joint(x), 0.0)[0]


class Follower(ABC):
    """A method's whole state while it follows the classes without labels."""

    @abstractmethod
    def model(self) -> Adapted:
        """The model that answers the next rows."""

    @abstractmethod
    def unadapted(self) -> Adapted:
        """That model as it was fitted to the labels."""

    @abstractmethod
    def step(self, x: Floats) -> Self:
        """Adapt to a block of rows."""

    @abstractmethod
    def unsupervised_classes(self, x: Floats) -> list[Ints]:
        """Where each starting model puts the rows that it was fitted to, once it has settled on them without labels."""
