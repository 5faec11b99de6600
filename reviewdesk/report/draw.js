for (const element of document.querySelectorAll("[data-shown-from]")) {
  element.hidden = Date.now() < Date.parse(element.dataset.shownFrom);
}

const PRINTED_WIDTH = 640; // as page.css has it
let printing = false;

// A chart is drawn afresh at each width. Resized in place, Plotly leaves its legend over the data.
function draw(chart) {
  const width = printing ? PRINTED_WIDTH : chart.clientWidth;
  if (!width || chart.dataset.width === `${width}`) return;
  chart.dataset.width = width;
  const { data, layout } = JSON.parse(chart.dataset.figure);
  Plotly.newPlot(chart, data, { ...layout, width, height: chart.clientHeight }, { displayModeBar: false });
}

for (const chart of document.querySelectorAll("[data-figure]")) {
  draw(chart);
  new ResizeObserver(() => draw(chart)).observe(chart);
  for (const event of ["beforeprint", "afterprint"]) {
    addEventListener(event, () => {
      printing = event === "beforeprint";
      draw(chart);
    });
  }
}
