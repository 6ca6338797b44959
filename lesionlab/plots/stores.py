"""All that the figures and the report of one store share."""

from functools import cached_property

from lesionlab.plots.examples import Examples
from lesionlab.plots.following import Following
from lesionlab.plots.sources import Source


class Store(Source):
    @cached_property
    def examples(self) -> Examples:
        return Examples(self)

    @cached_property
    def following(self) -> Following:
        return Following(self)
