"""Run the gallery's own code, and save the figure of each example as the picture below it."""

import io
import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from matplotlib import pyplot
from PIL import Image

PAGE = Path(__file__).parents[1] / "docs" / "gallery.md"
_EXAMPLE = re.compile(r"^```python\n(.*?)^```\n+(?:!\[[^\n]*\]\(([^)]+)\))?", re.S | re.M)
_DOTS_PER_INCH, _COLOURS = 90, 256


def main() -> None:
    matplotlib.use("agg")
    namespace: dict[str, object] = {}
    with TemporaryDirectory() as folder, chdir(folder):
        for code, picture in _EXAMPLE.findall(PAGE.read_text(encoding="utf-8")):
            exec(code, namespace)
            if picture:
                pyplot.gcf().savefig(drawn := io.BytesIO(), format="png", dpi=_DOTS_PER_INCH)
                small = (
                    Image.open(drawn).convert("RGB").quantize(_COLOURS, Image.Quantize.FASTOCTREE)
                )
                (PAGE.parent / picture).parent.mkdir(exist_ok=True)
                small.save(PAGE.parent / picture, optimize=True)
            pyplot.close("all")


if __name__ == "__main__":
    main()
