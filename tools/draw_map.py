"""Draw the README's map: a simulated outcrop in full, beside a survey of a third of it.

python tools/draw_map.py docs/map.png

The survey runs through the real daemon. The full raster judges each point by the same rule.
"""

import sys
from pathlib import Path

import numpy as np

import orelight
from orelight.policy import Policy
from orelight_ground.commands.instrument_option import instrument_for
from orelight_ground.hil.outcrop_survey import full_raster, in_classes_of, run_survey, third_of
from orelight_ground.maps.mineral_map import make_map
from orelight_ground.maps.picture import draw_classes, draw_key, draw_layer
from orelight_ground.maps.survey_section import mark_points
from orelight_ground.reports.style import house_style, new_figure, save_plot
from orelight_sim.outcrop import Outcrop, OutcropSource
from orelight_sim.rig.rig import Rig
from orelight_sim.targets.materials import load_targets

MODEL, SEED = "minerals", 1000
ELEMENTS = ("Si", "Al", "Fe", "Mg", "Ca", "Cu", "S")


def main(path):
    model, outcrop = orelight.load(MODEL), Outcrop(load_targets(), seed=SEED)
    source = OutcropSource(outcrop, instrument_for(model))
    verdicts = full_raster(model, source)
    whole = make_map(outcrop.raster(), verdicts, Policy().max_novelty)
    with Rig(source, MODEL) as rig:
        survey = run_survey(rig, third_of(outcrop, Policy().max_shots))

    measured = np.array(survey.measured)
    surveyed = in_classes_of(whole.index, np.array(survey.index), measured)
    layers = [layer for layer in whole.elements if layer.name in ELEMENTS][:6]
    with house_style():
        figure = new_figure(6.2 if layers else 4.4)
        cells = figure.add_gridspec(2, height_ratios=[4.4, 1.8 if layers else 1e-3])
        top, bottom = (figure.add_subfigure(cell) for cell in cells)
        left, right = top.subplots(1, 2)
        draw_classes(left, whole.layout, whole.key, whole.index, "mm")
        shots = sum(verdict.shots for verdict in verdicts)
        left.set_title(f"A simulated outcrop: all {len(verdicts):,} points, {shots:,} shots")
        draw_classes(right, whole.layout, whole.key, surveyed, "mm", lettered=False)
        mark_points(right, whole.layout, survey)
        right.set(title=f"A survey: the {len(measured)} dotted, {survey.shots:,} shots", ylabel="")
        draw_key(top, whole.key)
        for number, layer in enumerate(layers, 1):
            draw_layer(bottom.add_subplot(1, len(layers), number), whole.layout, layer)
        save_plot(figure, path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
