"use strict";
// Renders trace values bit by bit. Text is only ever inserted as text nodes, never as markup.

const getElement = (id) => document.getElementById(id);
const sumNumbers = (numbers) => numbers.reduce((total, number) => total + number, 0);

function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

// Return the source that labels the provenance `range`. An indexed source is preferred: it differs between adjacent elements.
const getPrimarySource = (range) => range.sources.findLast((name) => name.includes("[")) ?? range.sources[0] ?? "";

function computeHue(sourceName) {
  const index = (sourceName.match(/\d+/g) ?? []).reduce((total, digits) => total * 8 + Number(digits), 0);
  return (sourceName.charCodeAt(0) * 47 + index * 137.5 || 0) % 360;
}

function formatProvenanceLabel(range) {
  if (range.kind === "computed") return `f(${getPrimarySource(range)}${range.sources.length > 1 ? ",…" : ""})`;
  return range.kind === "open" ? "?" : (range.text.startsWith("~") ? "~" : "") + range.sources[0];
}

// Render `width` bits of `traceValue`, starting at bit `low`, with `valueText` below them.
function renderPackedElement(traceValue, low, width, valueText, toggleBit) {
  const high = low + width - 1, bits = BigInt(traceValue.bits), fieldWidths = traceValue.field_widths;
  const grid = createElement("div", "element");
  grid.style.gridTemplateColumns = `repeat(${width}, minmax(var(--bit-width), auto))`;
  const fieldStarts = new Set(fieldWidths.map((_, fieldIndex) => high - sumNumbers(fieldWidths.slice(0, fieldIndex))));
  for (const range of traceValue.origins.filter((range) => range.high >= low && range.low <= high)) {
    const rangeHigh = Math.min(range.high, high), rangeLow = Math.max(range.low, low);
    if (range.kind !== "constant") {
      const label = createElement("div", `provenance ${range.kind}`, formatProvenanceLabel(range));
      label.style.gridColumn = `${high - rangeHigh + 1} / span ${rangeHigh - rangeLow + 1}`;
      if (rangeHigh - rangeLow + 1 < width) label.style.contain = "inline-size";
      label.title = range.text;
      grid.append(label);
    }
    for (let bitIndex = rangeHigh; bitIndex >= rangeLow; bitIndex--) {
      const cell = createElement(toggleBit ? "button" : "div", `bit ${range.kind}`, String((bits >> BigInt(bitIndex)) & 1n));
      if (bitIndex === high) cell.classList.add("element-start");
      if (bitIndex !== high && fieldStarts.has(bitIndex)) cell.classList.add("field-start");
      if (bitIndex !== high && fieldWidths.length < 2 && bitIndex % 8 === 7) cell.classList.add("byte-start");
      cell.style.gridColumn = high - bitIndex + 1;
      cell.style.setProperty("--hue", computeHue(getPrimarySource(range)));
      cell.title = `bit ${bitIndex}: ${range.kind === "constant" ? "a constant" : range.text}`;
      if (toggleBit) cell.onclick = () => toggleBit(bitIndex);
      grid.append(cell);
    }
  }
  if (valueText !== undefined) grid.append(createElement("div", "value", valueText));
  return grid;
}

// Render `traceValue`. If `toggleBit` is passed, each bit is a button that calls it with the bit index.
function renderTraceValue(traceValue, toggleBit) {
  const { role, name, width, bits, values } = traceValue;
  const elementWidth = values.length ? sumNumbers(traceValue.field_widths) : 32;
  const elements = [];
  for (let low = 0; low < width; low += elementWidth) {
    elements.unshift(renderPackedElement(traceValue, low, Math.min(elementWidth, width - low), values[low / elementWidth], toggleBit));
  }
  const roleLabel = createElement("span", "muted", ["in", "out"].includes(role) ? "" : `${role} `);
  const details = [width <= 64 && name && bits, values.length && traceValue.type, traceValue.annotation];
  const caption = createElement("div", "caption", createElement("div", "", roleLabel, createElement("b", "", name || bits)));
  caption.append(...details.filter(Boolean).map((detail) => createElement("div", "muted", detail)));
  const container = createElement("div", "elements", ...elements);
  container.style.setProperty("--columns", Math.max(1, Math.min(8, Math.floor(64 / elementWidth))));
  return createElement("div", width > 32 ? "trace-value wide" : "trace-value", caption, container);
}

// Return the part of the multi-register `traceValue` that is in the register at `registerIndex`.
function extractRegister(traceValue, registerIndex) {
  const name = traceValue.registers[registerIndex];
  const width = traceValue.width / traceValue.registers.length, low = registerIndex * width;
  const elementWidth = sumNumbers(traceValue.field_widths), isTyped = elementWidth && width % elementWidth === 0;
  const bits = (BigInt(traceValue.bits) >> BigInt(low)) & ((1n << BigInt(width)) - 1n);
  return {
    ...traceValue, width, name, registers: [name], annotation: "",
    bits: `0x${bits.toString(16).padStart(width / 4, "0")}`,
    type: traceValue.type.replace(/ ?x\d+$/, ""),
    values: isTyped ? traceValue.values.slice(low / elementWidth, (low + width) / elementWidth) : [],
    field_widths: isTyped ? traceValue.field_widths : [],
    origins: traceValue.origins.map((range) => ({ ...range, high: range.high - low, low: range.low - low })),
  };
}

// Render `note`. An inexact rounding is drawn as a marker in the interval between two representable values.
function renderNote(note) {
  if (note.lower === undefined) return createElement("div", "note", note.text);
  const renderEndpoint = (value) =>
    createElement("span", Number(value) === Number(note.rounded) || value === note.rounded ? "selected" : "", value);
  const marker = createElement("span", "");
  marker.style.left = `${100 * note.fraction}%`;
  const exactText = note.formula === note.exact ? note.exact : `${note.formula} = ${note.exact}`;
  const row = createElement("div", "note rounding", createElement("span", "", `${note.element}: ${exactText}`),
    renderEndpoint(note.lower), createElement("span", "interval", marker), renderEndpoint(note.upper),
    createElement("span", "muted", note.reason));
  row.title = note.text;
  return row;
}
