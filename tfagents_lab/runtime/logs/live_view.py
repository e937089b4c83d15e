"""A page that shows a run as it trains, and reloads itself. It needs no server and no display."""

import html
import logging
import urllib.parse
from pathlib import Path

import tensorflow as tf

from tfagents_lab.io import files
from tfagents_lab.runtime.contract import Trainer, Validation
from tfagents_lab.runtime.logs import plot
from tfagents_lab.runtime.storage.folder import RunFolder

_log = logging.getLogger(__name__)

PAGE = "index.html"
_RELOAD_SECONDS = 10


class LiveView:
    """Each validation brings new videos, pictures and curves. None of it can end the run."""

    def __init__(self, trainer: Trainer, folder: RunFolder, step: int) -> None:
        self._trainer = trainer
        self._folder = folder
        self._films = trainer.has_videos and type(trainer).evaluate is not Trainer.evaluate
        self._write_page(step)

    def update(self, step: int, validation: Validation) -> None:
        live = self._folder.live
        try:
            for name, pixels in validation.images.items():
                path = live / f"{files.safe_name(name)}.png"
                files.replace_bytes(path, tf.io.encode_png(pixels).numpy())
            plot.draw_scores(self._folder, self._trainer, live / self._folder.plot.name)
            self._film()
            self._write_page(step)
        except Exception as error:
            _log.warning("The live view is out of date: %s", error)

    def _film(self) -> None:
        try:
            if self._films:
                self._trainer.film(1, self._folder.live)
        except Exception as error:
            self._films = False
            _log.warning("The live view has no video: %s", error)

    def _write_page(self, step: int) -> None:
        live = self._folder.live
        title = html.escape(f"{self._folder.path.name}, at step {step:,}")
        pictures = [*sorted(live.glob("*.gif")), *sorted(live.glob("*.png"))]
        body = "".join(_figure(path, step) for path in pictures)
        files.replace_text(
            live / PAGE,
            f'<!doctype html>\n<meta charset="utf-8">'
            f'<meta http-equiv="refresh" content="{_RELOAD_SECONDS}"><title>{title}</title>\n'
            f'<body style="font-family: system-ui, sans-serif"><h1>{title}</h1>\n'
            f"{body or '<p>The first validation will show here.</p>'}</body>\n",
        )


def _figure(path: Path, step: int) -> str:
    """The step in the address keeps a browser from showing the picture that it has cached."""
    return (
        f'<figure style="display: inline-block"><figcaption>{html.escape(path.stem)}</figcaption>'
        f'<img src="{urllib.parse.quote(path.name)}?{step}" alt=""></figure>\n'
    )
