// The inter-core load panel. Color intensity is proportional to the deviation, so a balanced kernel looks uniform.

// `deviationKey` names the metric whose deviation is used, for a metric that has none of its own.
const CORE_METRICS = [
  { key: "cycles", label: "Cycles", format: formatCompact },
  { key: "duration_us", label: "Time", format: value => `${formatCompact(value)} µs`, deviationKey: "cycles" },
  { key: "bytes", label: "Bytes", format: formatBytes },
  { key: "l2_hit_rate", label: "L2 hits", format: value => `${value.toFixed(1)}%`, higherIsBetter: true },
  { key: "simt_instructions", label: "SIMT instructions", format: formatCompact },
];
const SATURATED_DEVIATION = 0.5;
const MAX_CELL_COUNT = 1200;
const BETTER_RGB = [33, 102, 172];
const NEUTRAL_RGB = [238, 241, 245];
const WORSE_RGB = [179, 75, 6];

/** Return the CSS colors of a cell. A positive `deviation` is worse than the reference. */
function getCellStyle(deviation) {
  const intensity = Math.min(Math.abs(deviation) / SATURATED_DEVIATION, 1);
  const saturated = deviation > 0 ? WORSE_RGB : BETTER_RGB;
  const rgb = NEUTRAL_RGB.map((value, channel) => Math.round(value + (saturated[channel] - value) * intensity));
  return `background:rgb(${rgb});color:${intensity > 0.8 ? "#fff" : "#000"}`;
}

function describeMetric(core, { key, label, deviationKey }) {
  let text = `${label}: ${formatNumber(core[key])}`;
  if (!deviationKey) {
    text += ` (${formatRelativeChange(core.deviations[key])} from the mean, Insight level ${core.levels[key]})`;
  }
  if (core.diff?.[key] != null) text += `, ${formatSigned(core.diff[key], formatNumber)} from the baseline`;
  return text;
}

function describeCore(core) {
  const lines = CORE_METRICS.filter(({ key }) => core[key] != null).map(metric => describeMetric(core, metric));
  if (core.simt_per_cycle != null) lines.push(`SIMT instructions per cycle: ${formatNumber(core.simt_per_cycle)}`);
  if (core.cycles) {
    const pipes = Object.entries(core.busy).map(([pipe, cycles]) => `${pipe} ${formatPercent(cycles / core.cycles)}`);
    lines.push(pipes.join(", "));
  }
  return [`core ${core.core_id} ${core.name} (block ${core.block})`, ...lines].join("\n").trim();
}

/** Create the cell for one metric of `core`. With `showChange`, it shows the difference from the baseline. */
function createCoreCell(core, metric, showChange) {
  const value = showChange ? core.diff?.[metric.key] : core[metric.key];
  const shortName = createElement("i", {}, core.name.replace(/^(.)\D*/, "$1"));
  if (value == null)
    return createElement("div", { class: "cell missing", tooltip: describeCore(core) }, shortName, "NA");
  const deviation = showChange
    ? value / (core.baseline[metric.key] || 1)
    : core.deviations[metric.deviationKey ?? metric.key];
  const style = getCellStyle((metric.higherIsBetter ? -deviation : deviation) ?? 0);
  const text = showChange ? formatSigned(value, metric.format) : metric.format(value);
  return createElement("div", { class: "cell", style, tooltip: describeCore(core) }, shortName, text);
}

function createCoreGrid(kernel, metric, showChange) {
  const coresById = Map.groupBy(kernel.cores.slice(0, MAX_CELL_COUNT), core => core.core_id);
  const cards = Array.from(coresById, ([coreId, cores]) => {
    const cells = cores.map(core => createCoreCell(core, metric, showChange));
    return createElement("div", { class: "core" }, createElement("span", {}, `core ${coreId}`), cells);
  });
  const grid = createElement("div", {}, createElement("div", { class: "grid" }, cards));
  if (kernel.cores.length > MAX_CELL_COUNT) {
    const note = `Only the first ${MAX_CELL_COUNT} of ${kernel.cores.length} cores are shown; the JSON output has all.`;
    grid.append(createElement("p", { class: "muted" }, note));
  }
  return grid;
}

function createCoresPanel(kernel) {
  const metrics = CORE_METRICS.filter(({ key }) => kernel.cores.some(core => core[key] != null));
  if (!metrics.length) return null;
  const body = createElement("div");
  function showMetric(index) {
    body.replaceChildren(createComparison(kernel, run => createCoreGrid(run, metrics[index], false)));
    if (kernel.baseline) {
      body.append(createElement("h3", {}, "Change from the baseline"), createCoreGrid(kernel, metrics[index], true));
    }
  }
  const tools = createToggleButtons(
    metrics.map(metric => metric.label),
    showMetric,
  );
  const gradient = `linear-gradient(90deg,rgb(${BETTER_RGB}),rgb(${NEUTRAL_RGB}),rgb(${WORSE_RGB}))`;
  const colorScale = createElement("span", { class: "color-scale", style: `background:${gradient}` });
  const limit = formatPercent(SATURATED_DEVIATION);
  const legend = createElement(
    "div",
    { class: "legend" },
    `${limit} less load`,
    colorScale,
    `${limit} more load (or fewer hits)`,
  );
  const subtitle = "each core compared with the mean of its type";
  return createPanel(kernel, { id: "cores", title: "Inter-core load", subtitle, tools, wide: true }, body, legend);
}
