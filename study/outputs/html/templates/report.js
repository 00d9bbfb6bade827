// A chart is drawn when it comes into view, since a large study has a hundred.
const axis = { gridcolor: "#e9edf2", zeroline: false, automargin: true, exponentformat: "SI", minorloglabels: "complete" };
const look = {
  font: { family: "system-ui, sans-serif", size: 12, color: "#1c2430" },
  margin: { t: 8, r: 12, b: 42, l: 56 },
  legend: { orientation: "h", y: 1, yanchor: "bottom" },
  hoverlabel: { namelength: -1 },
  xaxis: axis,
  yaxis: { ...axis, exponentformat: "e" },
};
const PRINTED_WIDTH = 325; // as in report.css
let printing = false;

// The chart as the legend's boxes have it, with the recommended model on top.
function figure(chart) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  const boxes = [...chart.closest("section").querySelectorAll(".legend input")];
  const shown = data.filter((trace) => boxes[trace.meta?.model]?.checked !== false);
  shown.sort((a, b) => Boolean(a.meta?.recommended) - Boolean(b.meta?.recommended));
  if (layout.meta?.focused && boxes.some((box) => !box.checked)) delete layout.yaxis.range;
  const front = shown.find((trace) => trace.meta?.front);
  if (front) Object.assign(front, frontOf(shown.filter((trace) => trace.meta?.winner), front.meta.front));
  return { data: shown, layout: { ...layout, template: { layout: look } } };
}

// The winners that no cheaper one beats. `sign` is 1 where a higher score is better.
function frontOf(winners, sign) {
  const front = { x: [], y: [] };
  for (const { x: [cost], y: [score] } of winners.sort((a, b) => a.x[0] - b.x[0] || sign * (b.y[0] - a.y[0]))) {
    if (front.y.length && sign * (score - front.y.at(-1)) <= 0) continue;
    front.x.push(cost);
    front.y.push(score);
  }
  return front;
}

function draw(chart) {
  const { data, layout } = figure(chart);
  const size = { width: printing ? PRINTED_WIDTH : chart.clientWidth, height: chart.clientHeight };
  Plotly.react(chart, data, { ...layout, ...size }, { displayModeBar: false });
}

// A picture on its own needs the models' names, which the page has in its legend.
function download(chart, filename) {
  const { data, layout } = figure(chart);
  for (const model of new Set(data.filter((trace) => trace.meta && !trace.type).map((trace) => trace.meta.model))) {
    const own = data.filter((trace) => model !== undefined && trace.meta?.model === model);
    if (own.length) (own.find((trace) => trace.mode !== "markers") ?? own.at(-1)).showlegend = true;
  }
  layout.legend = { orientation: "v", y: 1, yanchor: "top" };
  return Plotly.downloadImage({ data, layout }, { format: "svg", width: 640, height: 420, filename });
}

// A table that is too wide for its place shows each row as a block, with the columns' names beside the values.
const tables = document.querySelectorAll(".fitted table");
for (const table of tables) {
  for (const row of table.rows) {
    for (const cell of row.querySelectorAll("td:not([colspan])")) {
      if (cell.textContent.trim()) cell.dataset.label = table.rows[0].cells[cell.cellIndex].textContent;
    }
  }
}
function fit(table) {
  table.classList.remove("stacked");
  table.classList.toggle("stacked", table.offsetWidth > (printing ? 2 * PRINTED_WIDTH : table.parentElement.clientWidth));
}

const charts = [...document.querySelectorAll(".chart")];
function layOut() {
  tables.forEach(fit);
  charts.filter((chart) => printing || chart.data).forEach(draw);
}
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting && !entry.target.data).forEach((entry) => draw(entry.target)),
  { rootMargin: "600px" },
);
charts.forEach((chart) => watcher.observe(chart));
for (const event of ["resize", "beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    if (event !== "resize") printing = event === "beforeprint";
    layOut();
  });
}
layOut();

for (const legend of document.querySelectorAll(".legend")) {
  const boxes = [...legend.querySelectorAll("input")];
  legend.onchange = () => [...legend.closest("section").querySelectorAll(".chart")].filter((chart) => chart.data).forEach(draw);
  legend.querySelectorAll("button").forEach((button, model) => {
    button.onclick = () => {
      const isAlone = boxes.every((box, other) => box.checked === (other === model));
      boxes.forEach((box, other) => (box.checked = isAlone || other === model));
      legend.onchange();
    };
  });
}
for (const button of document.querySelectorAll("figure button")) {
  const parent = button.closest("figure");
  button.onclick = () => download(parent.querySelector(".chart"), parent.querySelector("strong").textContent);
}
