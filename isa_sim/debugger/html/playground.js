// Makes the program and its inputs editable. The playground server traces and verifies each change.

const DEBOUNCE_MILLISECONDS = 350;
const editor = getElement("editor");
const runParameters = {
  name: view.data.program, inputs: {}, overrides: view.data.overrides, lane: view.data.lane, is_initial_program: true,
  block: view.data.block, thread: view.data.thread,
};
const latestRequestIds = { trace: 0, verify: 0 };

// POST `body` to `endpoint` and return the response, or null if a later request to `endpoint` has superseded it.
async function postRequest(endpoint, body) {
  const requestId = ++latestRequestIds[endpoint];
  let response;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await (await fetch(`/${endpoint}`, { method: "POST", headers, body: JSON.stringify(body) })).json();
  } catch {
    response = { error: `The request to /${endpoint} failed. Check that \`isa-sim view\` is still running.` };
  }
  return requestId === latestRequestIds[endpoint] ? response : null;
}

// Request and display a new trace. `changes` are applied to `runParameters` only if the request succeeds.
async function refreshTrace(changes = {}) {
  const requestedParameters = { ...runParameters, ...changes };
  const response = await postRequest("trace", { ...requestedParameters, text: editor.value });
  if (!response) return;
  getElement("error").hidden = !response.error;
  getElement("error").textContent = response.error ?? "";
  if (response.error) return;
  const inputNames = Object.keys(requestedParameters.inputs).filter((name) => name in response.input_texts);
  const inputs = Object.fromEntries(inputNames.map((name) => [name, response.input_texts[name]]));
  const { overrides, lane, block, thread } = response;
  Object.assign(runParameters, requestedParameters, { inputs, overrides, lane, block, thread });
  showTrace(response);
  updateSelectionFields();
}

// Clear the displayed verdict, and discard the response of any pending verify request.
function invalidateVerdict() {
  latestRequestIds.verify++;
  showVerdict({ verdict: "verifying…", text: "" });
  getElement("counterexamples").replaceChildren();
}

async function refreshVerdict() {
  invalidateVerdict();
  const response = await postRequest("verify", { name: runParameters.name, text: editor.value });
  if (!response) return;
  showVerdict(response.error ? { verdict: "error", text: response.error } : response);
  const counterexamples = response.counterexamples ?? [];
  getElement("counterexamples").replaceChildren(...counterexamples.map((counterexample, index) => {
    const label = counterexamples.length > 1 ? `counterexample ${index + 1}` : "the counterexample";
    const button = createElement("button", "", `Step through ${label}`);
    button.onclick = () => refreshTrace(counterexample);
    return button;
  }));
}

const setInput = (name, text) => refreshTrace({ inputs: { ...runParameters.inputs, [name]: text } });

view.renderInput = (traceValue) => {
  const { input_texts: inputTexts, lane, wave_size: waveSize, uniform_inputs: uniformInputs } = view.data;
  const { name } = traceValue;
  if (!(name in inputTexts)) return renderTraceValue(traceValue);
  const laneTexts = inputTexts[name].split("/");
  // Return the input text of the whole wave, with `text` as the value of the selected lane.
  const replaceLaneText = (text) => {
    if (waveSize === 1 || uniformInputs.includes(name) || text.includes("/")) return text;
    return Array.from({ length: waveSize }, (_, index) => (index === lane ? text : laneTexts[index % laneTexts.length])).join("/");
  };
  const currentText = laneTexts[lane % laneTexts.length];
  const toggleBit = (bitIndex) => setInput(name, replaceLaneText(`0x${(BigInt(currentText) ^ (1n << BigInt(bitIndex))).toString(16)}`));
  const container = renderTraceValue(traceValue, toggleBit);
  const textField = Object.assign(createElement("input"), { type: "text", value: currentText, spellcheck: false });
  textField.title = textField.ariaLabel = `${name}: packed bits in hexadecimal, or comma-separated values`;
  textField.onchange = () => setInput(name, replaceLaneText(textField.value));
  container.append(textField);
  return container;
};

const laneField = Object.assign(createElement("input"), { id: "lane", type: "number", min: 0, ariaLabel: "Lane" });
laneField.onchange = () => refreshTrace({ lane: Number(laneField.value) });
const launchLabels = ["block", "thread"].map((name) => {
  const field = Object.assign(createElement("input"), { id: name, type: "number", min: 0 });
  field.onchange = () => refreshTrace({ [name]: Number(field.value) });
  return createElement("label", "", `${name} `, field);
});
function updateSelectionFields() {
  const { launch, wave_size: waveSize, lane } = view.data;
  Object.assign(laneField, { hidden: waveSize === 1, max: waveSize - 1, value: lane });
  for (const label of launchLabels) {
    const field = label.lastChild;
    label.hidden = !launch;
    if (launch) Object.assign(field, { max: launch[field.id] - 1, value: view.data[field.id] });
  }
}

const editButton = Object.assign(createElement("button", "", "Edit"), { id: "edit" });
editButton.onclick = () => {
  editor.hidden = !editor.hidden;
  getElement("listing").hidden = !editor.hidden;
  editButton.textContent = editor.hidden ? "Edit" : "Done";
  if (editor.hidden) showStep(view.stepIndex);
  else editor.focus();
};

const programSelector = Object.assign(
  createElement("select", "", new Option("Bundled programs…", "")), { id: "programs", ariaLabel: "Program" });
programSelector.append(...view.data.bundled_programs.map((name) => new Option(name)));
programSelector.onchange = async () => {
  const name = programSelector.value;
  programSelector.value = "";
  programSelector.blur();
  editor.value = await (await fetch(`/programs/${name}`)).text();
  Object.assign(runParameters, { name, inputs: {}, overrides: [], lane: 0, block: null, thread: null, is_initial_program: false });
  view.stepIndex = 0;
  invalidateVerdict();
  await refreshTrace();
  refreshVerdict();
};

async function submitSourceEdit() {
  await refreshTrace({ overrides: [], is_source_edit: true });
  delete runParameters.is_source_edit;
  refreshVerdict();
}

let debounceTimer;
editor.value = view.data.editable_source;
editor.oninput = () => {
  invalidateVerdict();
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(submitSourceEdit, DEBOUNCE_MILLISECONDS);
};

getElement("tools").append(programSelector, editButton, laneField, ...launchLabels);
showTrace(view.data);
updateSelectionFields();
refreshVerdict();
