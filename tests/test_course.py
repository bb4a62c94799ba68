import base64

import nbformat
from nbclient import NotebookClient

from replication.course.display import FRAMES, explore, show
from replication.plots.style import panels
from replication.publishing.kernels import kernel_manager

LESSON = """
from replication.course import explore
from replication.plots.style import panels

def draw(slope=2):
    figure, ((axes,),) = panels(1, 1, (2, 2))
    axes.plot([0, slope])
    return figure

still = explore(draw, slope=[1, 2, 3])
get_ipython().get_parent()["content"]["allow_stdin"] = True  # as JupyterLab sends it
slider, view = explore(draw, slope=[1, 2, 3]).children
before = bytes(view.value)
slider.value = 3
print(type(still).__name__, before == still.data, bytes(view.value) == before)
"""


def test_a_slider_redraws_and_is_a_still_picture_when_nobody_is_there():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(LESSON)])
    with kernel_manager({}) as manager:
        NotebookClient(notebook, kernel_manager_class=manager).execute()
    assert notebook.cells[0].outputs[-1].text == "Image True False\n"


def test_the_sites_frames_follow_its_sliders_and_keep_every_name_and_the_default(monkeypatch):
    def draw(colour="red", slope=3):
        figure, ((axes,),) = panels(1, 1, (2, 2))
        axes.plot([0, slope], color=colour)
        return figure

    monkeypatch.setenv(FRAMES, "8")
    picture = explore(draw, colour=["blue", "red", "green", "black"], slope=range(4))
    assert picture.metadata["sliders"] == [
        {"name": "colour", "labels": ["blue", "red", "green", "black"], "start": 1},
        {"name": "slope", "labels": ["1", "3"], "start": 1},
    ]
    frames = list(map(base64.b64decode, picture.metadata["frames"]))
    assert len(set(frames)) == 8
    assert frames[3] == picture.data
    assert frames[4] == show(draw("green", 1)).data
