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

function draw(chart) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  const buttons = chart.closest("section").querySelectorAll(".legend button");
  for (const trace of data) trace.visible = buttons[trace.meta]?.ariaPressed !== "false";
  Plotly.react(chart, data, { ...layout, template: { layout: look } }, { displayModeBar: false, responsive: true });
}

const charts = document.querySelectorAll(".chart");
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting && !entry.target.data).forEach((entry) => draw(entry.target)),
  { rootMargin: "600px" },
);
charts.forEach((chart) => watcher.observe(chart));
addEventListener("beforeprint", () => charts.forEach(draw));

for (const button of document.querySelectorAll(".legend button")) {
  button.onclick = () => {
    button.ariaPressed = String(button.ariaPressed === "false");
    button.closest("section").querySelectorAll(".chart").forEach(draw);
  };
}
