import nbformat
from nbclient import NotebookClient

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
