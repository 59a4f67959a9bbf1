// The timeline panel. A lane holds the instructions of one pipe of one core. A frame takes at most one binary search
// per pixel and lane, regardless of the number of instructions.

// Sizes in CSS pixels.
const LABEL_WIDTH = 110;
const AXIS_HEIGHT = 20;
const LANE_HEIGHT = 22;
const MIN_TICK_SPACING = 110;
const MIN_DRAG_DISTANCE = 4;

const MAX_OVERVIEW_CORES = 96;

async function inflateBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** Undo the byte shuffling of consecutive columns. Each has `count` values of one of `arrayTypes`. */
function unshuffleColumns(shuffled, count, arrayTypes) {
  let offset = 0;
  return arrayTypes.map(ArrayType => {
    const itemSize = ArrayType.BYTES_PER_ELEMENT;
    const bytes = new Uint8Array(count * itemSize);
    for (let byte = 0; byte < itemSize; byte++) {
      for (let index = 0; index < count; index++) bytes[index * itemSize + byte] = shuffled[offset + index];
      offset += count;
    }
    return new ArrayType(bytes.buffer);
  });
}

/**
 * Decode the result of `_encode_timeline` in report.py into a list of cores with their lanes. Times are in cycles.
 * `busyBefore[i]` is the busy time of a lane before its instruction i.
 */
async function decodeTimeline({ data, count, lanes, lines, cores: coreNames }) {
  const columns = unshuffleColumns(await inflateBase64(data), count, [Float64Array, Float32Array, Uint32Array]);
  const isWait = lines.map(([, , waits]) => waits);
  const cores = new Map();
  let offset = 0;
  for (const [coreIndex, pipe, length] of lanes) {
    const [starts, durations, lineIndices] = columns.map(column => column.subarray(offset, offset + length));
    const busyBefore = new Float64Array(length + 1);
    if (!cores.has(coreIndex)) cores.set(coreIndex, { name: coreNames[coreIndex], lanes: [], end: 0 });
    const core = cores.get(coreIndex);
    for (let index = 0; index < length; index++) {
      busyBefore[index + 1] = busyBefore[index] + (isWait[lineIndices[index]] ? 0 : durations[index]);
      core.end = Math.max(core.end, starts[index] + durations[index]);
    }
    core.lanes.push({ pipe, starts, durations, lineIndices, busyBefore });
    offset += length;
  }
  return [...cores.values()];
}

/** Return the index of the last instruction that starts at or before `time`, or -1. The search starts at `low`. */
function findInstruction({ starts }, time, low = -1) {
  let high = starts.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (starts[middle] <= time) low = middle;
    else high = middle;
  }
  return low;
}

/** Return the busy time of a lane until `time`. `index` is the result of `findInstruction` for `time`. */
function getBusyTime({ starts, busyBefore }, index, time) {
  return index < 0 ? 0 : Math.min(busyBefore[index] + time - starts[index], busyBefore[index + 1]);
}

/** Paint one row of `image`, with the lane's utilization as opacity. If lanes share a row, the busiest is visible. */
function paintUtilization(image, rowIndex, lane, cycleRange) {
  const rgb = [1, 3, 5].map(offset => parseInt(PIPE_COLORS[lane.pipe].slice(offset, offset + 2), 16));
  const cyclesPerPixel = cycleRange.span / image.width;
  let index = findInstruction(lane, cycleRange.start);
  let previousBusyTime = getBusyTime(lane, index, cycleRange.start);
  for (let x = 0; x < image.width; x++) {
    const time = cycleRange.start + (x + 1) * cyclesPerPixel;
    if (lane.starts[index + 1] <= time) index = findInstruction(lane, time, index);
    const busyTime = getBusyTime(lane, index, time);
    const utilization = (busyTime - previousBusyTime) / cyclesPerPixel;
    const alpha = utilization > 1e-6 ? Math.min(Math.round(50 + 205 * utilization), 255) : 0;
    const offset = 4 * (rowIndex * image.width + x);
    if (alpha > image.data[offset + 3]) {
      image.data.set(rgb, offset);
      image.data[offset + 3] = alpha;
    }
    previousBusyTime = busyTime;
  }
}

/** The canvas of one launch: a detail row for each pipe of the selected core, then an overview row for each core. */
class Timeline {
  /** A launch and its baseline share `viewport`, so they pan and zoom together. */
  constructor(kernel, cores, viewport) {
    this.kernel = kernel;
    this.cores = cores;
    this.viewport = viewport;
    this.frequencyMhz = kernel.frequency_mhz || 1;
    this.selectedCore = cores.reduce((slowest, core) => (core.end > slowest.end ? core : slowest));
    this.canvas = createElement("canvas", {
      tabindex: 0,
      role: "img",
      "aria-label": "timeline; + and - zoom, the arrow keys pan",
    });
    const options = cores.map(core =>
      createElement("option", core === this.selectedCore ? { selected: "" } : {}, core.name),
    );
    const onchange = () => this.selectCore(cores[this.coreMenu.selectedIndex]);
    this.coreMenu = createElement("select", { "aria-label": "core", onchange }, options);
    const prefix = kernel.timeline.truncated ? "only the first " : "";
    const note = createMutedText(`${prefix}${formatNumber(kernel.timeline.count)} instructions`);
    this.element = createElement(
      "div",
      {},
      createElement("div", { class: "title-bar" }, this.coreMenu, note),
      this.canvas,
    );
    this.addEventListeners();
    new ResizeObserver(() => viewport.requestRedraw()).observe(this.element);
  }

  selectCore(core) {
    this.selectedCore = core;
    this.coreMenu.selectedIndex = this.cores.indexOf(core);
    this.viewport.requestRedraw();
  }

  /** Compute `this.rows`, and return the height of the canvas. */
  computeLayout() {
    this.rows = [];
    let y = AXIS_HEIGHT;
    for (const lane of this.selectedCore.lanes) {
      this.rows.push({ core: this.selectedCore, lanes: [lane], y, height: LANE_HEIGHT, isDetail: true });
      y += LANE_HEIGHT;
    }
    y += 10;
    const overviewCores = this.cores.length > 1 ? this.cores.slice(0, MAX_OVERVIEW_CORES) : [];
    const height = Math.max(3, Math.min(14, Math.floor(220 / overviewCores.length)));
    for (const core of overviewCores) {
      this.rows.push({ core, lanes: core.lanes, y, height, isDetail: false });
      y += height;
    }
    return y + 8;
  }

  drawFrame() {
    const { canvas, frequencyMhz, viewport } = this;
    const height = this.computeLayout();
    this.plotWidth = canvas.clientWidth - LABEL_WIDTH;
    if (this.plotWidth < 1) return;
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = "middle";
    context.imageSmoothingEnabled = false;
    this.drawAxis(context, height);
    this.drawRows(context, { start: viewport.start * frequencyMhz, span: viewport.span * frequencyMhz });
  }

  drawAxis(context, height) {
    const { start, span } = this.viewport;
    const minStep = (span * MIN_TICK_SPACING) / this.plotWidth;
    const powerOfTen = 10 ** Math.floor(Math.log10(minStep));
    const step = powerOfTen * [1, 2, 5, 10].find(factor => factor * powerOfTen >= minStep);
    const unit = this.kernel.frequency_mhz ? "µs" : "cycles";
    for (let tick = Math.ceil(start / step); tick * step < start + span; tick++) {
      const x = Math.round(LABEL_WIDTH + ((tick * step - start) / span) * this.plotWidth);
      context.fillStyle = BORDER_COLOR;
      context.fillRect(x, 2, 1, height);
      context.fillStyle = MUTED_COLOR;
      context.fillText(`${Number((tick * step).toPrecision(12))} ${unit}`, x + 4, 8);
    }
  }

  /** Draw each row and its label. A row that has too many instructions to draw shows its utilization instead. */
  drawRows(context, cycleRange) {
    const image = new ImageData(this.plotWidth, this.rows.length);
    this.rows.forEach((row, index) => row.lanes.forEach(lane => paintUtilization(image, index, lane, cycleRange)));
    const heatMap = new OffscreenCanvas(image.width, image.height);
    heatMap.getContext("2d").putImageData(image, 0, 0);
    let lastLabelY = 0;
    this.rows.forEach((row, index) => {
      if (!row.isDetail || !this.tryDrawInstructions(context, row, cycleRange)) {
        const height = row.height - (row.isDetail ? 3 : 1);
        context.drawImage(heatMap, 0, index, image.width, 1, LABEL_WIDTH, row.y, image.width, height);
      }
      if (row.isDetail) {
        const { pipe } = row.lanes[0];
        context.fillStyle = TEXT_COLOR;
        context.fillText(`${pipe}  ${PIPE_DESCRIPTIONS[pipe]}`, 0, row.y + LANE_HEIGHT / 2 - 1);
        return;
      }
      context.fillStyle = MUTED_COLOR;
      if (row.y >= lastLabelY + 14) {
        context.fillText(row.core.name, 0, row.y + 4);
        lastLabelY = row.y;
      }
      if (row.core === this.selectedCore) context.fillRect(LABEL_WIDTH - 6, row.y, 3, row.height);
    });
  }

  /** Draw each visible instruction of `row`, with its name if that fits. Return false if there are too many. */
  tryDrawInstructions(context, row, { start, span }) {
    const [lane] = row.lanes;
    const first = Math.max(findInstruction(lane, start), 0);
    const last = findInstruction(lane, start + span);
    if (last - first > this.plotWidth / 4) return false;
    const toPixel = time => LABEL_WIDTH + Math.max(0, Math.min(1, (time - start) / span)) * this.plotWidth;
    for (let index = first; index <= last; index++) {
      const end = lane.starts[index] + lane.durations[index];
      if (end < start) continue;
      const [name, , waits] = this.kernel.timeline.lines[lane.lineIndices[index]];
      const left = toPixel(lane.starts[index]);
      const width = toPixel(end) - left;
      context.fillStyle = waits ? TRACK_COLOR : PIPE_COLORS[lane.pipe];
      context.fillRect(left, row.y, width > 6 ? width - 1 : Math.max(width, 0.6), LANE_HEIGHT - 3);
      const isDark = !waits && ["MTE2", "OTHER"].includes(lane.pipe);
      context.fillStyle = isDark ? "#fff" : "#000";
      if (width > 24 && context.measureText(name).width < width - 8) {
        context.fillText(name, left + 4, row.y + LANE_HEIGHT / 2 - 1);
      }
    }
    return true;
  }

  findRow(event) {
    return this.rows?.find(row => event.offsetY >= row.y && event.offsetY < row.y + row.height);
  }

  /** Return the horizontal position of the pointer, as a fraction of the plot width. */
  getPointerFraction(event) {
    return Math.max(0, (event.offsetX - LABEL_WIDTH) / this.plotWidth);
  }

  updateTooltip(event) {
    const row = this.findRow(event);
    if (!row) return hideTooltip();
    const coreName = row.core.name;
    if (!row.isDetail) return showTooltip(event, `${coreName}: the color is its busiest pipe; click to select it`);
    const [lane] = row.lanes;
    const time = (this.viewport.start + this.getPointerFraction(event) * this.viewport.span) * this.frequencyMhz;
    const index = findInstruction(lane, time);
    const cyclesPerPixel = (this.viewport.span * this.frequencyMhz) / this.plotWidth;
    if (index < 0 || time > lane.starts[index] + lane.durations[index] + cyclesPerPixel) {
      return showTooltip(event, `${coreName}, ${lane.pipe}: idle`);
    }
    const [name, location] = this.kernel.timeline.lines[lane.lineIndices[index]];
    const timing = `${formatNumber(lane.durations[index])} cycles, from cycle ${formatNumber(lane.starts[index])}`;
    const lines = [`${name} on ${coreName}, ${lane.pipe}`, timing, getBaseName(location), this.kernel.code[location]];
    showTooltip(event, lines.filter(Boolean).join("\n"));
  }

  addEventListeners() {
    const { viewport, canvas } = this;
    const keyActions = {
      "+": () => viewport.zoomBy(0.5),
      "-": () => viewport.zoomBy(2),
      ArrowLeft: () => viewport.panBy(-0.2),
      ArrowRight: () => viewport.panBy(0.2),
    };
    let dragDistance = 0;
    setAttributes(canvas, {
      onpointerdown: event => {
        dragDistance = 0;
        canvas.setPointerCapture(event.pointerId);
      },
      onpointermove: event => {
        if (!event.buttons) return this.updateTooltip(event);
        dragDistance += Math.abs(event.movementX);
        viewport.panBy(-event.movementX / this.plotWidth);
      },
      onpointerleave: hideTooltip,
      onclick: event => {
        const row = this.findRow(event);
        if (row && dragDistance < MIN_DRAG_DISTANCE) this.selectCore(row.core);
      },
      onwheel: event => {
        if (event.offsetX < LABEL_WIDTH) return;
        event.preventDefault();
        const sensitivity = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 0.003 : 0.08;
        viewport.zoomBy(Math.exp(event.deltaY * sensitivity), this.getPointerFraction(event));
      },
      onkeydown: event => keyActions[event.key]?.(),
    });
  }
}

/** The visible time range, in microseconds. */
class Viewport {
  timelines = [];
  start = 0;
  span = 1;
  totalSpan = 1;

  setRange(start, span) {
    this.span = span;
    this.start = Math.max(0, Math.min(start, this.totalSpan - span));
    this.requestRedraw();
  }

  /** Move the range by `fraction` of its span. */
  panBy(fraction) {
    this.setRange(this.start + fraction * this.span, this.span);
  }

  /** Multiply the span by `factor`. The time at the fraction `anchor` of the width stays fixed. */
  zoomBy(factor, anchor = 0.5) {
    const span = Math.min(this.totalSpan, Math.max(this.span * factor, 0.005, this.totalSpan * 1e-10));
    this.setRange(this.start + anchor * (this.span - span), span);
  }

  requestRedraw() {
    this.pendingFrame ??= requestAnimationFrame(() => {
      this.pendingFrame = null;
      this.timelines.forEach(timeline => timeline.drawFrame());
    });
  }
}

async function createTimelinePanel(kernel) {
  if (!kernel.timeline) return null;
  const viewport = new Viewport();
  for (const run of [kernel, kernel.baseline]) {
    if (run?.timeline) viewport.timelines.push(new Timeline(run, await decodeTimeline(run.timeline), viewport));
  }
  // Each timeline initially selects its slowest core.
  const endTimes = viewport.timelines.map(timeline => timeline.selectedCore.end / timeline.frequencyMhz);
  viewport.totalSpan = Math.max(...endTimes) || 1;
  viewport.span = viewport.totalSpan;
  const actions = {
    "Zoom in": () => viewport.zoomBy(0.4),
    "Zoom out": () => viewport.zoomBy(2.5),
    Fit: () => viewport.setRange(0, viewport.totalSpan),
  };
  const tools = Object.entries(actions).map(([label, onclick]) => createElement("button", { onclick }, label));
  const body = viewport.timelines.map((timeline, index) => [
    index > 0 && createElement("h3", {}, "Baseline ", createOriginBadge(kernel.baseline)),
    timeline.element,
  ]);
  const subtitle = "scroll to zoom, drag to pan, click a core to select it";
  return createPanel(kernel, { id: "timeline", title: "Timeline", subtitle, tools, wide: true }, body);
}
