"""How `clipcut search` prints its hits or their events."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

import clipcut
from clipcut.cli import options, terminal
from clipcut.errors import InputError
from clipcut.output.records import to_json
from clipcut.support import progress
from clipcut.support.files import is_stream, write_file, writing

if TYPE_CHECKING:
    from clipcut.search.events import Event
    from clipcut.search.result import SearchResult

Format = Literal["table", "paths", "json", "csv", "parquet", "coco", "label-studio"]

_FOR_LABELLING = ("coco", "label-studio")
_ROWS_ON_A_TERMINAL = 20
_VIDEO, _LABELLING = "Video", "For a labelling tool"


@dataclass(frozen=True)
class Events:
    events: Annotated[
        bool,
        options.in_panel(
            _VIDEO, "List events, which are the stretches of a video that match, in place of its frames.", "--events"
        ),
    ] = False
    gap: Annotated[
        float, options.in_panel(_VIDEO, "Join events that are at most this far apart.", metavar="SECONDS", min=0)
    ] = 2.0
    clips_to: Annotated[
        Path | None, options.in_panel(_VIDEO, "Write each event here as an MP4 clip.", metavar="FOLDER")
    ] = None
    padding: Annotated[
        float, options.in_panel(_VIDEO, "Add this much before and after each clip.", metavar="SECONDS", min=0)
    ] = 1.0

    def __post_init__(self) -> None:
        if self.clips_to:
            from clipcut.output.sets import check_target

            check_target(self.clips_to)

    @property
    def are_wanted(self) -> bool:
        return self.events or bool(self.clips_to)

    def of(self, result: "SearchResult") -> "list[Event] | None":
        if self.clips_to:
            manifest = clipcut.export_clips(result, self.clips_to, gap=self.gap, padding=self.padding)
            terminal.say(f"Wrote {len(result.events(self.gap)):,} clips; see {manifest}.")
        return result.events(self.gap) if self.are_wanted else None


@dataclass(frozen=True)
class Printing:
    """Checked when it is made, so that a mistake shows before the slow work."""

    format: Annotated[
        Format | None, typer.Option(help="How to write the hits.", show_default="by --output's ending, or table")
    ] = None
    count: Annotated[bool, typer.Option("--count", help="Print only the number of hits, or of events.")] = False
    null: Annotated[bool, typer.Option("--null", help="End each path with NUL, for xargs -0.")] = False
    output: Annotated[
        Path | None, typer.Option(help="Write the hits to this file, and how they were found to FILE.manifest.json.")
    ] = None
    suggest_boxes: Annotated[
        bool,
        options.in_panel(
            _LABELLING, "Add each hit's best region as a box. Needs `ingest --regions`.", "--suggest-boxes"
        ),
    ] = False
    url_prefix: Annotated[
        str | None,
        options.in_panel(
            _LABELLING, "Where Label Studio finds the files.", metavar="URL", show_default="among its local files"
        ),
    ] = None

    def __post_init__(self) -> None:
        chosen = self.chosen_format
        if self.count and (self.format or self.null) and not self.output:
            raise InputError("--count prints only a number. To get the hits too, write them to a file with --output.")
        if (self.suggest_boxes and chosen not in _FOR_LABELLING) or (self.url_prefix and chosen != "label-studio"):
            raise InputError("--suggest-boxes is for --format coco or label-studio, and --url-prefix for the latter.")

    @property
    def chosen_format(self) -> str:
        by_ending = [each for each in get_args(Format) if each not in _FOR_LABELLING]
        return options.format_for(self.format or ("paths" if self.null else None), self.output, by_ending)

    def check_for_events(self) -> None:
        if self.chosen_format in _FOR_LABELLING:
            raise InputError(f"--format {self.chosen_format} lists pictures, and cannot list events.")

    def write(
        self, result: "SearchResult", events: "list[Event] | None", folder: Path | None, has_exported: bool
    ) -> None:
        """`folder` is where the pictures were exported to."""
        from clipcut.output.formats import brief_table, summary

        if self.count:
            print(len(result.positions if events is None else events), flush=True)
        elif sys.stdout.isatty() and not (self.format or self.null or self.output):
            terminal.emit(brief_table(result, events, 0 if has_exported else _ROWS_ON_A_TERMINAL))
            return
        if self.output or not self.count:
            with progress.step("Formatting"):
                data = self._formatted(result, events, folder)
            self._emit(data, result)
        if self.output or self.count or self.chosen_format != "table":
            terminal.say(summary(result, events))

    def _formatted(self, result: "SearchResult", events: "list[Event] | None", folder: Path | None) -> bytes:
        from clipcut.output.formats import formatted

        if self.chosen_format == "coco":
            return to_json(clipcut.to_coco(result, folder, suggest_boxes=self.suggest_boxes))
        if self.chosen_format == "label-studio":
            tasks = clipcut.to_label_studio(
                result, folder, suggest_boxes=self.suggest_boxes, url_prefix=self.url_prefix
            )
            return to_json(tasks)
        return formatted(result, self.chosen_format, events, b"\0" if self.null else b"\n")

    def _emit(self, data: bytes, result: "SearchResult") -> None:
        from clipcut.output.sets import manifest

        if not self.output or is_stream(self.output):
            terminal.emit(data, self.output)
            return
        with writing(self.output) as file:  # a full disk must not leave new hits beside an old manifest
            file.write(data)
            file.flush()
            write_file(f"{self.output}.manifest.json", to_json(manifest(result)))
