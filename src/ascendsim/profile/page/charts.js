// The panels for pipe utilization, the roofline, and time by source line.

const MAX_LINE_COUNT = 300;
const PLOT_AREA = { left: 48, right: 590, top: 8, bottom: 226 };
const ROOF_COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const ROOF_DASH_PATTERNS = ["", "7 3", "2 3", "10 3 2 3"];
const WASTE_LABELS = {
  bank_conflict_cycles: "bank conflicts",
  small_copy_cycles: "small copies",
  misaligned_cycles: "misalignment",
};

function createPipeRow(pipe, fraction, hasBaseline, baselineFraction) {
  const label = createElement("span", {}, createElement("b", {}, pipe), createMutedText(` ${PIPE_DESCRIPTIONS[pipe]}`));
  const bars = createElement(
    "div",
    {},
    createElement("div", { class: "track" }, createBar(fraction, PIPE_COLORS[pipe])),
  );
  const value = createElement("span", {}, formatPercent(fraction));
  if (hasBaseline) {
    bars.append(createElement("div", { class: "track thin" }, createBar(baselineFraction ?? 0, TEXT_COLOR)));
    value.append(createMutedText(` was ${formatPercent(baselineFraction)}`));
  }
  return createElement("div", { class: "pipe" }, label, bars, value);
}

function createPipesPanel(kernel) {
  const hasBaseline = Boolean(kernel.baseline);
  const groups = Object.entries(kernel.pipes).map(([coreType, fractions]) => {
    const baselineFractions = kernel.baseline?.pipes[coreType] ?? {};
    const rows = Object.entries(fractions)
      .filter(([pipe, fraction]) => fraction || baselineFractions[pipe])
      .map(([pipe, fraction]) => createPipeRow(pipe, fraction, hasBaseline, baselineFractions[pipe]));
    return [createElement("h3", {}, `${coreType} cores`), rows];
  });
  if (!groups.length) return null;
  const subtitle = `busy fraction of a core's time${hasBaseline ? "; the thin bar is the baseline" : ""}`;
  return createPanel(kernel, { id: "pipes", title: "Pipe utilization", subtitle }, groups);
}

/** Create a logarithmic axis that covers `values`, from the pixel coordinate `start` to `end`. */
function createLogAxis(values, start, end) {
  const exponents = values.filter(value => value > 0).map(Math.log10);
  const minExponent = Math.floor(Math.min(...exponents) - 0.2);
  const decadeCount = Math.ceil(Math.max(...exponents) + 0.1) - minExponent;
  const toPixel = value => start + ((Math.log10(value) - minExponent) / decadeCount) * (end - start);
  const step = Math.ceil(decadeCount / 8);
  const ticks = Array.from(
    { length: Math.floor(decadeCount / step) + 1 },
    (_, index) => 10 ** (minExponent + index * step),
  );
  return { toPixel, ticks, min: 10 ** minExponent };
}

/** Return the intensity at which the bandwidth limit of `roof` meets its peak rate. */
const getRidgeIntensity = roof => roof.peak_tops / roof.bandwidth_tbps;

function getRoofStroke(index) {
  return {
    stroke: ROOF_COLORS[index % ROOF_COLORS.length],
    "stroke-dasharray": ROOF_DASH_PATTERNS[index % ROOF_DASH_PATTERNS.length],
    "stroke-width": 2,
    fill: "none",
  };
}

function createRooflineAxes(x, y) {
  const { left, right, top, bottom } = PLOT_AREA;
  const xTicks = x.ticks.map(tick => [
    createSvgElement("path", { d: `M${x.toPixel(tick)} ${top}V${bottom}`, stroke: BORDER_COLOR }),
    createSvgElement("text", { x: x.toPixel(tick), y: bottom + 15, "text-anchor": "middle" }, formatCompact(tick)),
  ]);
  const yTicks = y.ticks.map(tick => [
    createSvgElement("path", { d: `M${left} ${y.toPixel(tick)}H${right}`, stroke: BORDER_COLOR }),
    createSvgElement("text", { x: left - 6, y: y.toPixel(tick) + 4, "text-anchor": "end" }, formatCompact(tick)),
  ]);
  const xTitle = createSvgElement(
    "text",
    { x: (left + right) / 2, y: 258, "text-anchor": "middle" },
    "operations per byte",
  );
  const transform = `translate(10 ${(top + bottom) / 2}) rotate(-90)`;
  return [xTicks, yTicks, xTitle, createSvgElement("text", { transform, "text-anchor": "middle" }, "TOPS")];
}

function createRoofMarker(roof, x, y, color, isBaseline) {
  const name = isBaseline ? `baseline, ${roof.memory}` : roof.memory;
  const point = `${formatNumber(roof.tops)} TOPS at ${formatNumber(roof.intensity)} operations per byte`;
  return createSvgElement("circle", {
    cx: x.toPixel(roof.intensity),
    cy: y.toPixel(roof.tops),
    r: 5.5,
    fill: isBaseline ? "#fff" : color,
    stroke: color,
    "stroke-width": 2,
    tooltip: `${name}: ${point}, ${formatPercent(roof.reached)} of the roof`,
  });
}

function createRoofLegendItem(roof, index) {
  const line = createSvgElement("path", { d: "M0 4H24", ...getRoofStroke(index) });
  const icon = createSvgElement(
    "svg",
    { viewBox: "0 0 24 8", style: "display:inline;width:24px;margin-right:4px" },
    line,
  );
  const text = `${roof.memory}, ${formatNumber(roof.bandwidth_tbps)} TB/s: ${formatPercent(roof.reached)}`;
  return createElement("span", {}, icon, text);
}

/** Return the chart and its legend. The points of `baselineRoofs` are drawn as hollow markers. */
function createRooflineChart(roofs, baselineRoofs) {
  const { left, right, top, bottom } = PLOT_AREA;
  const allRoofs = [...roofs, ...baselineRoofs];
  const x = createLogAxis(
    allRoofs.flatMap(roof => [roof.intensity, getRidgeIntensity(roof)]),
    left,
    right,
  );
  const y = createLogAxis(
    allRoofs.flatMap(roof => [roof.tops, roof.peak_tops]),
    bottom,
    top,
  );
  const series = roofs.map((roof, index) => {
    const minIntensity = Math.max(x.min, y.min / roof.bandwidth_tbps);
    const start = `${x.toPixel(minIntensity)} ${y.toPixel(minIntensity * roof.bandwidth_tbps)}`;
    const ridge = `${x.toPixel(getRidgeIntensity(roof))} ${y.toPixel(roof.peak_tops)}`;
    const stroke = getRoofStroke(index);
    const baselineRoof = baselineRoofs.find(other => other.memory === roof.memory);
    return [
      createSvgElement("path", { d: `M${start}L${ridge}H${right}`, ...stroke }),
      baselineRoof && createRoofMarker(baselineRoof, x, y, stroke.stroke, true),
      createRoofMarker(roof, x, y, stroke.stroke, false),
    ];
  });
  const attributes = { viewBox: "0 0 610 262", role: "img", "aria-label": "roofline" };
  const legendItems = [...roofs.map(createRoofLegendItem), baselineRoofs.length > 0 && "○ baseline"];
  return [
    createSvgElement("svg", attributes, createRooflineAxes(x, y), series),
    createElement("div", { class: "legend" }, legendItems),
  ];
}

function createRooflinePanel(kernel) {
  const nearestFirst = kernel.roofs.toSorted((a, b) => b.reached - a.reached);
  const units = [...new Set(nearestFirst.map(roof => roof.unit))];
  if (!units.length) return null;
  const body = createElement("div");
  const tools = createToggleButtons(units, index => {
    const getRoofs = run => (run?.roofs ?? []).filter(roof => roof.unit === units[index]);
    body.replaceChildren(...createRooflineChart(getRoofs(kernel), getRoofs(kernel.baseline)));
  });
  const subtitle = units.length === 1 && `${units[0]} cores`;
  return createPanel(kernel, { id: "roofline", title: "Roofline", subtitle, tools }, body);
}

/** Return the table cells for `line`. Its bar is scaled so that `maxCycles` fills the track. */
function createLineCells(kernel, line, maxCycles) {
  const color = PIPE_COLORS[line.pipe];
  const wasteKeys = Object.keys(WASTE_LABELS).filter(key => line[key] > 0.005 * line.cycles);
  const wastedCycles = Math.min(sumValues(wasteKeys.map(key => line[key])), line.cycles);
  const wastedBar = createElement("div", { class: "wasted", style: `width:${(100 * wastedCycles) / maxCycles}%` });
  const swatch = createElement("span", { class: "swatch", style: `background:${color}` });
  const describeWaste = key => `${WASTE_LABELS[key]} ${formatPercent(line[key] / line.cycles)}`;
  return [
    line.file && createElement("span", { tooltip: line.file }, `${getBaseName(line.file)}:${line.line}`),
    createElement("code", {}, kernel.code[`${line.file}:${line.line}`]),
    line.instruction,
    createElement("span", { class: "nowrap" }, swatch, line.pipe),
    formatNumber(line.calls),
    formatNumber(line.cycles),
    createElement("div", { class: "track" }, createBar((line.cycles - wastedCycles) / maxCycles, color), wastedBar),
    wasteKeys.map(key => createElement("div", { class: "nowrap" }, describeWaste(key))),
  ];
}

function createLinesTable(kernel) {
  const lines = kernel.lines.filter(line => !line.waits).slice(0, MAX_LINE_COUNT);
  const maxCycles = lines[0]?.cycles || 1; // the summary sorts the lines by decreasing cycles
  const headers = ["Line", "Source", "Instruction", "Pipe", ">Calls", ">Cycles", "", "Wasted on"];
  return createTable(
    headers,
    lines.map(line => createLineCells(kernel, line, maxCycles)),
  );
}

function createLinesPanel(kernel) {
  if (!kernel.lines.length) return null;
  let subtitle = "summed over all cores; hatched time is wasted";
  if (kernel.lines.length > MAX_LINE_COUNT) subtitle += `; the top ${MAX_LINE_COUNT}`;
  const options = { id: "lines", title: "Time by source line", subtitle, wide: true };
  return createPanel(kernel, options, createComparison(kernel, createLinesTable));
}
