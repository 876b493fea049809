"""`orelight inspect`"""

from pathlib import Path

from orelight_ground.commands.options import PLOT, FileOptions, check_output
from orelight_ground.text.terminal import emit, note, say, table

LINES_SHOWN = 4


def command(
    file: Path,
    /,
    *,
    plot: Path | None = None,
    json: bool = False,
    files: FileOptions = FileOptions(),
) -> None:
    """Describe a file and name its elements.

    Parameters
    ----------
    file
        Spectra in any format that Orelight reads. Several frames are averaged.
    plot
        Draw the spectrum with its lines named, as .png, .svg or .pdf.
    json
        Print one JSON object for each channel.
    """
    import msgspec

    from orelight_ground.readers import read_channels
    from orelight_ground.text.inspection import describe, mean_spectrum
    from orelight_sim.identify.elements import identify

    check_output(plot, files.dark, file, suffixes=PLOT)
    channels = read_channels(file, files.reading())
    reports = [describe(channel) for channel in channels]
    wavelength_nm, counts = mean_spectrum(channels)
    found = identify(wavelength_nm, counts)
    if plot is not None:
        from orelight_ground.reports.spectrum_plot import write_spectrum_plot

        write_spectrum_plot(plot, file.name, wavelength_nm, counts, found)
        note(f"Wrote {plot}")
    if json:
        for report in reports:
            emit(report)
        return

    table(
        ["channel", "pixels", "frames", "from nm", "to nm", "peak counts", "at nm"],
        [
            [
                report.channel or number,
                f"{report.pixels:,}",
                f"{report.frames:,}",
                f"{report.first_nm:.2f}",
                f"{report.last_nm:.2f}",
                f"{report.peak_counts:.6g}",
                f"{report.peak_nm:.2f}",
            ]
            for number, report in enumerate(reports, 1)
        ],
    )
    if settings := msgspec.to_builtins(channels[0].acquisition):
        say("\n" + ", ".join(f"{name} {value:g}" for name, value in settings.items()))
    if not found.elements:
        say("\nNo element recognised. If the axis is out by over 0.5 nm, try `orelight calibrate`.")
        return
    say()
    rows = []
    for element in found.elements:
        lines = dict.fromkeys(str(p.line) for p in found.peaks if p.line.element == element)
        rows.append([element, len(lines), ", ".join(list(lines)[:LINES_SHOWN])])
    table(["element", "lines", "strongest (nm, in air)"], rows)
    say(f"\nThe peaks lie {found.shift_nm:+.2f} nm from these wavelengths.")
