// Displays a trace and navigates between its steps.

const view = {
  data: JSON.parse(getElement("data").textContent),
  stepIndex: 0,
  renderInput: (traceValue) => renderTraceValue(traceValue), // playground.js replaces this with an editable version
};

function renderListing() {
  const { source, steps, flag_clauses: flagClauses } = view.data;
  const executedLines = new Set(steps.filter((step) => step.is_in_source).map((step) => step.line));
  const sourceRows = source.replace(/\n$/, "").split("\n").map((text, lineIndex) => {
    const lineNumber = lineIndex + 1;
    const [, code, comment] = text.match(/^(.*?)(\/\/.*)?$/s);
    const commentSpan = createElement("span", comment?.startsWith("//@") ? "clause" : "comment", comment ?? "");
    const row = createElement("div", "line", createElement("span", "", String(lineNumber)), createElement("span", "", code, commentSpan));
    if (executedLines.has(lineNumber)) {
      const isOnLine = (step) => step.is_in_source && step.line === lineNumber;
      const findNextExecution = () => steps.find((step, index) => index > view.stepIndex && isOnLine(step)) ?? steps.find(isOnLine);
      row.classList.add("executed");
      row.onclick = () => showStep(findNextExecution().step - 1);
    }
    return row;
  });
  const flagRows = flagClauses.map((clause) =>
    createElement("div", "line", createElement("span", ""), createElement("span", "clause", `--${clause}`)));
  getElement("listing").replaceChildren(...sourceRows, ...flagRows);
}

// Return the latest value of each register that the steps up to and including `stepIndex` write.
function collectRegisterValues(stepIndex) {
  let registerValues = [];
  for (const step of view.data.steps.slice(0, stepIndex + 1)) {
    for (const write of step.data.filter((traceValue) => traceValue.role === "write")) {
      const isOverwritten = (traceValue) => traceValue.registers.some((name) => write.registers.includes(name));
      const getRemainingParts = (traceValue) =>
        traceValue.registers.map((_, index) => extractRegister(traceValue, index)).filter((part) => !isOverwritten(part));
      const remainingValues = registerValues.flatMap((traceValue) => (isOverwritten(traceValue) ? getRemainingParts(traceValue) : [traceValue]));
      registerValues = [...remainingValues, { ...write, role: "" }];
    }
  }
  return registerValues.sort((left, right) => left.name.localeCompare(right.name, "en", { numeric: true }));
}

function showStep(stepIndex) {
  const { steps, summary } = view.data, listing = getElement("listing");
  view.stepIndex = Math.max(0, Math.min(stepIndex, steps.length - 1));
  const step = steps[view.stepIndex] ?? { data: [], notes: [] };
  listing.querySelector(".current")?.classList.remove("current");
  if (step.is_in_source) {
    const row = listing.children[step.line - 1];
    row.classList.add("current");
    const minScrollTop = row.offsetTop + 3 * row.offsetHeight - listing.clientHeight;
    listing.scrollTop = Math.min(Math.max(listing.scrollTop, minScrollTop), row.offsetTop - row.offsetHeight);
  }
  getElement("instruction").textContent = step.text ?? "The program has no instruction.";
  // Of the constant operands, only masks and floats are rendered: a small integer is readable in the instruction text.
  const isRendered = ({ name, bits, field_widths: fieldWidths }) => name || (fieldWidths.length > 1 || BigInt(bits) > 255n) && BigInt(bits);
  getElement("operands").replaceChildren(...step.data.filter(isRendered).map((traceValue) => renderTraceValue(traceValue)));
  getElement("notes").replaceChildren(...step.notes.map(renderNote));
  if (step.fault) getElement("notes").append(createElement("div", "note failure", `Fault: ${step.fault}`));
  getElement("registers").replaceChildren(...collectRegisterValues(view.stepIndex).map((traceValue) => renderTraceValue(traceValue)));
  const totalText = summary.left_out ? `the first ${steps.length} of ${steps.length + summary.left_out}` : steps.length;
  getElement("step-counter").textContent = `step ${step.step ?? 0} of ${totalText}`;
  Object.assign(getElement("step-slider"), { max: steps.length - 1, value: view.stepIndex });
  getElement("first").disabled = getElement("back").disabled = view.stepIndex === 0;
  getElement("last").disabled = getElement("step").disabled = view.stepIndex >= steps.length - 1;
}

function showVerdict(report) {
  getElement("badge").hidden = getElement("report").hidden = !report;
  if (!report) return;
  getElement("badge").textContent = report.verdict;
  getElement("badge").className = { proved: "success", refuted: "failure", error: "failure" }[report.verdict] ?? "muted";
  getElement("verdict").textContent = report.text;
}

// Render the step with which another thread of a launch takes part in the fault.
function renderFaultStep(step) {
  const values = step.data.filter(({ name }) => name).map((traceValue) => renderTraceValue(traceValue));
  const heading = createElement("div", "check", `${step.heading}, at line ${step.line}: `, createElement("b", "", step.text));
  return createElement("div", "fault-step", heading, ...values, ...step.notes.map(renderNote));
}

function showTrace(data) {
  const { summary } = data;
  view.data = data;
  getElement("name").textContent = data.program;
  getElement("target").textContent = data.selection ? `${data.target}, ${data.selection}` : data.target;
  renderListing();
  getElement("inputs").replaceChildren(...data.inputs.map(view.renderInput));
  getElement("outputs").replaceChildren(...summary.outputs.map((traceValue) => renderTraceValue(traceValue)));
  const checkRows = summary.checks.map((check) =>
    createElement("div", "check", `${check.clause}: `, createElement("b", { true: "success", false: "failure" }[check.holds], check.text)));
  const faultRows = summary.fault ? [createElement("div", "check failure", summary.fault)] : [];
  getElement("checks").replaceChildren(...checkRows, ...faultRows, ...(summary.fault_steps ?? []).map(renderFaultStep));
  showStep(view.stepIndex);
}

const TARGET_STEP_BY_BUTTON = { first: () => 0, back: () => view.stepIndex - 1, step: () => view.stepIndex + 1, last: () => Infinity };
const BUTTON_BY_KEY = { Home: "first", ArrowLeft: "back", k: "back", ArrowRight: "step", j: "step", End: "last" };
for (const [id, getTargetStep] of Object.entries(TARGET_STEP_BY_BUTTON)) getElement(id).onclick = () => showStep(getTargetStep());
getElement("step-slider").oninput = (event) => showStep(Number(event.target.value));
document.addEventListener("keydown", (event) => {
  const isInFormField = event.target.matches("input, textarea, select");
  if (isInFormField || event.altKey || event.ctrlKey || event.metaKey || !Object.hasOwn(BUTTON_BY_KEY, event.key)) return;
  event.preventDefault();
  showStep(TARGET_STEP_BY_BUTTON[BUTTON_BY_KEY[event.key]]());
});
showTrace(view.data);
showVerdict(view.data.verdict);
