// DOM helpers, formatters and components for all panels. Text from a profile enters the page only as text nodes.

// The Okabe-Ito palette, which is distinguishable with all common color vision deficiencies. Each use also has a label.
const PIPE_COLORS = {
  S: "#7f8896",
  V: "#009e73",
  M: "#d55e00",
  MTE1: "#56b4e9",
  MTE2: "#0072b2",
  MTE3: "#e69f00",
  FIX: "#cc79a7",
  OTHER: "#333333",
};
const PIPE_DESCRIPTIONS = {
  S: "scalar",
  V: "vector",
  M: "cube",
  MTE1: "L1 to L0",
  MTE2: "loads",
  MTE3: "stores",
  FIX: "results",
  OTHER: "",
};
// The colors of style.css, for canvas and SVG drawing.
const TEXT_COLOR = "#18212f";
const MUTED_COLOR = "#586476";
const BORDER_COLOR = "#e1e5ec";
const TRACK_COLOR = "#eef1f5";

/** Set `attributes` on `node`. A name that starts with "on" adds an event listener, and "tooltip" adds a tooltip. */
function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "tooltip") {
      node.addEventListener("pointermove", event => showTooltip(event, value));
      node.addEventListener("pointerleave", hideTooltip);
    } else if (name.startsWith("on")) {
      node.addEventListener(name.slice(2), value);
    } else {
      node.setAttribute(name, value);
    }
  }
}

/** Set `attributes` and append `children`. Nested arrays are flattened, and falsy children are skipped. */
function populateNode(node, attributes, children) {
  setAttributes(node, attributes);
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

function createElement(tag, attributes = {}, ...children) {
  return populateNode(document.createElement(tag), attributes, children);
}

function createSvgElement(tag, attributes = {}, ...children) {
  return populateNode(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const tooltip = document.getElementById("tooltip");

function hideTooltip() {
  tooltip.hidden = true;
}

function showTooltip(event, text) {
  tooltip.textContent = text;
  tooltip.hidden = false;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 8)}px`;
}

const DECIMAL_FORMAT = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const INTEGER_FORMAT = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const COMPACT_FORMAT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const formatNumber = value =>
  value == null ? "NA" : (Math.abs(value) >= 1000 ? INTEGER_FORMAT : DECIMAL_FORMAT).format(value);
const formatCompact = value => COMPACT_FORMAT.format(value);
const formatPercent = (fraction, digits = 0) => (fraction == null ? "NA" : `${(100 * fraction).toFixed(digits)}%`);
const formatSigned = (value, format) => (value > 0 ? "+" : "") + format(value);
const formatRelativeChange = fraction => formatSigned(fraction, value => formatPercent(value, 1));
const formatMicroseconds = value => (value == null ? "NA" : `${formatNumber(value)} µs`);
const getBaseName = path => path.split(/[\\/]/).pop();
const sumValues = values => values.reduce((total, value) => total + value, 0);

function formatBytes(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10));
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function createMutedText(text) {
  return createElement("span", { class: "muted" }, text);
}

function createOriginBadge(kernel) {
  const className = kernel.predicted ? "badge predicted" : "badge";
  return createElement("span", { class: className }, kernel.predicted ? "predicted" : "measured");
}

function createBar(fraction, color) {
  return createElement("div", { style: `width:${100 * Math.min(fraction, 1)}%;background:${color}` });
}

/** Create a titled section. It has a "predicted" badge if `kernel` is predicted; `kernel` may be null. */
function createPanel(kernel, { id, title, subtitle, tools, wide }, ...body) {
  const titleBar = createElement(
    "div",
    { class: "title-bar" },
    createElement("h2", {}, title),
    kernel?.predicted && createOriginBadge(kernel),
    createMutedText(subtitle),
    createElement("div", { class: "tools" }, tools),
  );
  return createElement("section", { id, class: wide ? "wide" : "" }, titleBar, body);
}

/** Call `createView` for `kernel` and, if it has a baseline, for the baseline beside it. */
function createComparison(kernel, createView) {
  if (!kernel.baseline) return createView(kernel);
  const createColumn = (title, run) =>
    createElement("div", {}, createElement("h3", {}, `${title} `, createOriginBadge(run)), createView(run));
  return createElement(
    "div",
    { class: "comparison" },
    createColumn("This run", kernel),
    createColumn("Baseline", kernel.baseline),
  );
}

/** Create mutually exclusive buttons, and call `onSelect(0)` immediately. A single label needs no button. */
function createToggleButtons(labels, onSelect) {
  const buttons = labels.map((label, index) => createElement("button", { onclick: () => selectButton(index) }, label));
  function selectButton(selectedIndex) {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === selectedIndex));
    onSelect(selectedIndex);
  }
  selectButton(0);
  return labels.length > 1 ? buttons : [];
}

/** Create a scrollable table. A header that starts with ">" marks a right-aligned column of numbers. */
function createTable(headers, rows, getRowAttributes = () => ({})) {
  const createCell = (tag, column, content) =>
    createElement(tag, { class: headers[column].startsWith(">") ? "number" : "" }, content);
  const headerCells = headers.map((header, column) => createCell("th", column, header.replace(">", "")));
  const bodyRows = rows.map((row, index) =>
    createElement(
      "tr",
      getRowAttributes(index),
      row.map((cell, column) => createCell("td", column, cell)),
    ),
  );
  const head = createElement("thead", {}, createElement("tr", {}, headerCells));
  return createElement(
    "div",
    { class: "scroll" },
    createElement("table", {}, head, createElement("tbody", {}, bodyRows)),
  );
}
