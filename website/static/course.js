// Python has computed all that a widget can show. This file only chooses among it.
"use strict";

// Each function gets a widget and its data, and returns what to do when a control moves.
// `at` has each control's position, by its name.
const KINDS = {
  frames(widget, { folder }) {
    const image = widget.querySelector("img");
    return () => {
      image.src = `${folder}/${combination(widget.querySelectorAll("input"))}.webp`;
    };
  },

  explorer(widget, { filters, charts }) {
    return (at) => {
      const { figure, views, sample } = structuredClone(charts[at["data set"]]);
      const passes = (point) => filters.every((name, i) => !at[name] || at[name] === point[i]);
      let shown = 0;
      for (const trace of figure.data.filter((each) => each.customdata)) {
        // A hidden point keeps its place in the arrays, so that the legend stays as it is.
        trace.y = trace.y.map((y, i) => (passes(trace.customdata[i]) ? y : null));
        shown += trace.customdata.filter(passes).length;
      }
      for (const [axis, view] of Object.entries(views[at.view])) {
        Object.assign(figure.layout[axis], view);
      }
      figure.layout.uirevision = `${at["data set"]} ${at.view}`; // a filter keeps the reader's zoom
      widget.querySelector("p").textContent = `The filters pick ${shown} of ${sample}.`;
      plot(widget, figure);
    };
  },

  playground(widget, { curves, networks, figure, axes }) {
    const menus = [...widget.querySelectorAll("select:not([name='data set'])")];
    return (at) => {
      const curve = curves[combination(menus)];
      const chosen = curve[at.depth];
      const nearest = chosen.nearest[at["data set"]].map((index) => networks[index]);
      widget.querySelector("strong").textContent = chosen.says;
      widget.querySelector("strong + span").textContent = chosen.remark;

      const body = widget.querySelector("tbody");
      body.replaceChildren();
      for (const { cells } of nearest) {
        const row = body.insertRow();
        for (const cell of cells) row.insertCell().textContent = cell;
      }

      const data = [curve, [chosen], nearest].map((points, i) => ({
        ...figure.data[i],
        x: points.map((each) => each.depth),
        y: points.map((each) => each.nlc),
        hovertext: points.map((each) => each.text),
      }));
      const highest = Math.log10(Math.max(...data.flatMap((trace) => trace.y)));
      const axis = axes.find((each) => each.range[1] > highest);
      const layout = { ...figure.layout, yaxis: { ...figure.layout.yaxis, ...axis } };
      plot(widget, { data, layout: structuredClone(layout) });
    };
  },
};

// The number of the controls' combination, when the last control changes fastest.
function combination(controls) {
  const count = (control) => control.length ?? Number(control.max) + 1;
  return [...controls].reduce((sum, each) => sum * count(each) + Number(each.value), 0);
}

function plot(widget, { data, layout }) {
  // Only a mouse zooms. A finger must scroll the page, and Plotly takes a tap for a double click.
  const mouse = !matchMedia("(pointer: coarse)").matches;
  layout.dragmode = mouse && "zoom";
  const config = { displayModeBar: false, responsive: true, doubleClick: mouse && "reset" };

  // A double click goes back to the axes of the last new plot, so other axes need a new one.
  const chart = widget.querySelector(".chart");
  const draw = chart.layout?.uirevision === layout.uirevision ? Plotly.react : Plotly.newPlot;
  draw(chart, data, layout, config);
}

document.addEventListener("DOMContentLoaded", () => {
  for (const widget of document.querySelectorAll(".widget")) {
    const form = widget.querySelector("form");
    const data = JSON.parse(widget.querySelector("script").textContent);
    const show = KINDS[widget.dataset.kind](widget, data);
    const update = () => {
      for (const slider of form.querySelectorAll("input")) {
        const label = JSON.parse(slider.dataset.labels)[slider.value];
        slider.ariaValueText = slider.nextElementSibling.value = label;
      }
      show(Object.fromEntries([...new FormData(form)].map(([name, at]) => [name, Number(at)])));
    };
    form.addEventListener("input", update);
    update();
  }
});
