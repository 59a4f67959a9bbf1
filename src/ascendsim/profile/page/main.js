// The entry point: shows the list of launches, and the panels of the selected launch.

const KERNELS = JSON.parse(document.getElementById("data").textContent);
const MAX_LISTED_LAUNCHES = 500;

let selectedKernel;

function createHeader(kernel) {
  const { baseline, duration_us: durationUs } = kernel;
  const trafficBytes = sumValues(kernel.cores.map(core => core.bytes ?? 0));
  let duration = formatMicroseconds(durationUs);
  if (baseline?.duration_us && durationUs != null) {
    duration += ` (${formatRelativeChange(durationUs / baseline.duration_us - 1)})`;
  }
  const statistics = [
    [kernel.predicted ? "Predicted time" : "Time", duration],
    [baseline?.predicted ? "Baseline, predicted" : "Baseline", baseline && formatMicroseconds(baseline.duration_us)],
    ["Chip", kernel.soc],
    ["Type", kernel.op_type],
    ["Blocks", kernel.blocks && formatNumber(kernel.blocks)],
    ["Clock", kernel.frequency_mhz && `${kernel.frequency_mhz} MHz`],
    ["Global memory traffic", trafficBytes && formatBytes(trafficBytes)],
  ];
  const items = statistics
    .filter(([, value]) => value)
    .map(([label, value]) => createElement("div", {}, createMutedText(label), createElement("b", {}, value)));
  const title = createElement("h1", {}, kernel.name);
  const titleBar = createElement("div", { class: "title-bar" }, title, createOriginBadge(kernel));
  return createElement("header", {}, titleBar, createElement("div", { class: "statistics" }, items));
}

function createAdviceItem(kernel, advice, showsSource) {
  const createSourceLine = ({ file, line }) =>
    createElement("code", {}, `${getBaseName(file)}:${line}  ${kernel.code[`${file}:${line}`] ?? ""}`);
  const details = createElement(
    "div",
    {},
    createElement(
      "p",
      {},
      createElement("span", { class: "badge" }, advice.kind),
      createElement("b", {}, advice.message),
    ),
    createElement("p", {}, advice.hint, " ", createMutedText(`Evidence: ${advice.evidence.join("; ")}.`)),
    showsSource && advice.locations.map(createSourceLine),
  );
  const speedup = createElement("div", { class: "speedup" }, `${advice.speedup.toFixed(2)}×`);
  return createElement("div", { class: "advice" }, speedup, details);
}

function createAdvicePanel(kernel) {
  const items = kernel.advice.map((advice, index) => createAdviceItem(kernel, advice, index === 0));
  if (!items.length) items.push(createElement("p", {}, "These metrics indicate no possible speedup."));
  const subtitle = "ranked by the estimated speedup of each change alone";
  return createPanel(kernel, { id: "advice", title: "What to fix", subtitle, wide: true }, items);
}

function createNotesPanel(kernel) {
  if (!kernel.notes.length) return null;
  const paragraphs = kernel.notes.map(note => createElement("p", { class: "muted" }, note));
  return createPanel(null, { id: "notes", title: "Notes from the profile", wide: true }, paragraphs);
}

async function showKernel(kernel) {
  selectedKernel = kernel;
  const timelinePanel = await createTimelinePanel(kernel);
  if (selectedKernel !== kernel) return; // the user selected another launch while this timeline was decoded
  const narrowPanels = [createPipesPanel(kernel), createRooflinePanel(kernel)].filter(Boolean);
  if (narrowPanels.length === 1) narrowPanels[0].className = "wide";
  const panels = [
    createHeader(kernel),
    createAdvicePanel(kernel),
    createCoresPanel(kernel),
    ...narrowPanels,
    timelinePanel,
    createLinesPanel(kernel),
    createNotesPanel(kernel),
  ];
  document.title = `${kernel.name} · ascendsim`;
  document.getElementById("kernel").replaceChildren(...panels.filter(Boolean));
}

function createLaunchTable(launches, totalUs) {
  const hasBaseline = launches.some(({ kernel }) => kernel.baseline);
  const headers = [">#", "Kernel", "Type", ">Time", ...(hasBaseline ? [">Baseline"] : []), ">Share", "Top advice"];
  const rows = launches.map(({ kernel, launchIndex }) => [
    `${launchIndex}`,
    kernel.name,
    kernel.op_type,
    [formatMicroseconds(kernel.duration_us), kernel.predicted && " (predicted)"],
    ...(hasBaseline ? [formatMicroseconds(kernel.baseline?.duration_us)] : []),
    formatPercent(kernel.duration_us / totalUs, 1),
    kernel.advice.slice(0, 1).map(advice => `${advice.kind} ${advice.speedup.toFixed(2)}×`),
  ]);
  return createTable(headers, rows, index => ({
    tabindex: 0,
    "aria-current": launches[index].kernel === selectedKernel,
    onkeydown: event => {
      if (event.key === "Enter") event.currentTarget.click();
    },
    onclick: ({ currentTarget: row }) => {
      for (const other of row.parentNode.children) other.setAttribute("aria-current", other === row);
      showKernel(launches[index].kernel);
    },
  }));
}

function createLaunchesPanel(launches) {
  const totalUs = sumValues(KERNELS.map(kernel => kernel.duration_us ?? 0));
  const body = createElement("div");
  function applyFilter(text) {
    const matches = launches.filter(({ kernel }) => kernel.name.includes(text));
    body.replaceChildren(createLaunchTable(matches.slice(0, MAX_LISTED_LAUNCHES), totalUs || 1));
  }
  const tools = createElement("input", {
    type: "search",
    placeholder: "Filter by name",
    oninput: event => applyFilter(event.target.value),
  });
  applyFilter("");
  const order = launches.length > MAX_LISTED_LAUNCHES ? `the longest ${MAX_LISTED_LAUNCHES}` : "longest first";
  const subtitle = `${formatMicroseconds(totalUs)} in total; ${order}`;
  const title = `${formatNumber(KERNELS.length)} launches`;
  return createPanel(KERNELS[0], { id: "launches", title, subtitle, tools }, body);
}

const launchesByDuration = KERNELS.map((kernel, launchIndex) => ({ kernel, launchIndex }));
launchesByDuration.sort((a, b) => b.kernel.duration_us - a.kernel.duration_us);
if (KERNELS.length) showKernel(launchesByDuration[0].kernel);
if (KERNELS.length > 1) document.getElementById("kernels").append(createLaunchesPanel(launchesByDuration));
