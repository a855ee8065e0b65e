"""The files that a command writes beside its main output."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import clipcut
from clipcut.cli import options, terminal

if TYPE_CHECKING:
    from clipcut.labels.certification import Certificate
    from clipcut.search.result import SearchResult


@dataclass(frozen=True)
class ResultFiles:
    """Checked when it is made, so that a mistake shows before the slow work."""

    report: options.Report = None
    copy_to: Annotated[
        Path | None,
        options.in_panel(
            options.FILES, "Copy the pictures here, with a manifest.json that lists them.", metavar="FOLDER"
        ),
    ] = None
    link_to: Annotated[
        Path | None, options.in_panel(options.FILES, "As --copy-to, with links in place of copies.", metavar="FOLDER")
    ] = None
    save_cutoff: Annotated[
        Path | None,
        options.in_panel(
            options.FILES, "Save the cutoff (the query vector and the threshold), to apply it to other frames."
        ),
    ] = None
    plot: Annotated[
        Path | None, options.in_panel(options.FILES, "Draw a histogram of all distances, with the threshold.")
    ] = None

    def __post_init__(self) -> None:
        terminal.check_outputs(self.save_cutoff, self.report, self.plot)
        terminal.check_ending(self.save_cutoff, ".json")
        terminal.check_ending(self.report, ".html")
        for folder in filter(None, (self.copy_to, self.link_to)):
            from clipcut.output.sets import check_target

            check_target(folder)
        if self.plot:
            from clipcut.output.plots import check_plot_name

            check_plot_name(self.plot)

    def write(self, result: "SearchResult", certificate: "Certificate | None" = None) -> None:
        if self.save_cutoff:
            clipcut.SavedCutoff.of(result).save(self.save_cutoff)
        if self.plot:
            clipcut.save_plot(result, self.plot)
        if self.report:
            clipcut.save_report(result, self.report, certificate=certificate)
        for folder, link in ((self.copy_to, False), (self.link_to, True)):
            if folder:
                manifest = clipcut.export_set(result, folder, link=link, certificate=certificate)
                terminal.say(f"Exported {len(result.positions):,} pictures; see {manifest}.")
