// Filtering, sorting, tabs and audio playback. The view state is stored in the URL's query string,
// so that it survives Back and reload, and can be shared as a link.
const selectAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const filterForm = document.getElementById("filters");
const viewState = new URLSearchParams(location.search);

function updateViewState(key, value) {
  if (value) viewState.set(key, value);
  else viewState.delete(key);
  history.replaceState(null, "", `?${viewState}${location.hash}`);
  renderView();
}

// A slot's choice matches with any parameters: "spectrum" matches "spectrum[exponent=1]".
const removeParameters = (componentSpec = "") => componentSpec.replace(/\[.*?\]+/g, "");

function matchesFilters(element) {
  const slots = JSON.parse(element.dataset.slots);
  const searchText = [element.dataset.method, ...Object.values(slots)].join(" ").toLowerCase();
  const searchTerms = (viewState.get("search") ?? "").toLowerCase().split(/\s+/);
  const matchesSlot = (slot) =>
    !viewState.has(slot) || removeParameters(slots[slot]) === viewState.get(slot);
  return (
    searchTerms.every((term) => searchText.includes(term)) &&
    selectAll("select", filterForm).every((select) => matchesSlot(select.name)) &&
    !(element.dataset.oracle === "true" && viewState.has("hide_oracles"))
  );
}

function renderFilters() {
  for (const control of filterForm.elements) {
    if (control.type === "checkbox") control.checked = viewState.has(control.name);
    else control.value = viewState.get(control.name) ?? "";
  }
  for (const element of selectAll("[data-method]")) element.hidden = !matchesFilters(element);
  for (const message of selectAll(".no-match")) {
    message.hidden = selectAll("tbody tr", message.parentElement).some((row) => !row.hidden);
  }
  document.body.classList.toggle("all-intervals", viewState.has("all_intervals"));
}

// direction is 1 for ascending and -1 for descending. Rows without a value are always last.
function sortTable(table, column, direction) {
  const headers = selectAll("th", table);
  const sortHeader = headers.find((header) => header.dataset.column === column) ?? headers[0];
  const getValue = (row) => row.cells[sortHeader.cellIndex].dataset.value;
  const compareRows = (a, b) =>
    column === "method"
      ? direction * a.dataset.method.localeCompare(b.dataset.method)
      : !getValue(a) - !getValue(b) || direction * (getValue(a) - getValue(b));
  table.tBodies[0].append(...selectAll("tbody tr", table).sort(compareRows));
  for (const header of headers) header.removeAttribute("aria-sort");
  sortHeader.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
}

function renderTabs(tabGroup) {
  const tabs = [...tabGroup.children];
  const panelId = viewState.get(tabGroup.dataset.key);
  const selectedTab =
    tabs.find((tab) => tab.dataset.panel === panelId) ?? tabs.find((tab) => tab.dataset.default);
  for (const tab of tabs) {
    tab.setAttribute("aria-pressed", tab === selectedTab);
    document.getElementById(tab.dataset.panel).hidden = tab !== selectedTab;
  }
}

// Each example shows the estimates of the two methods that its selectors name.
function renderComparison() {
  for (const select of selectAll("#comparison select")) {
    const storedValue = viewState.get(select.name);
    const isListed = [...select.options].some((option) => option.value === storedValue);
    select.value = isListed ? storedValue : select.dataset.default;
  }
  const selectedRows = selectAll("#comparison select").map((select) => select.value);
  for (const clip of selectAll("[data-row]")) {
    clip.hidden = !selectedRows.includes(clip.dataset.row);
    clip.style.order = 1 + selectedRows.indexOf(clip.dataset.row);
  }
}

function pauseAudio(shouldPause) {
  for (const audio of selectAll("audio").filter(shouldPause)) audio.pause();
}

function renderView() {
  renderFilters();
  const direction = viewState.get("order") === "descending" ? -1 : 1;
  for (const table of selectAll(".leaderboard")) sortTable(table, viewState.get("sort"), direction);
  selectAll(".tabs").forEach(renderTabs);
  renderComparison();
  pauseAudio((audio) => audio.closest("[hidden]"));
}

function storeControlValue({ target: control }) {
  updateViewState(control.name, control.type === "checkbox" ? control.checked : control.value);
}

function storeSortOrder({ currentTarget: header }) {
  const reversedOrder = { ascending: "descending", descending: "ascending" };
  viewState.set("order", reversedOrder[header.getAttribute("aria-sort")] ?? header.dataset.order);
  updateViewState("sort", header.dataset.column);
}

async function playFromClickPosition({ currentTarget: image, offsetX }) {
  const audio = image.nextElementSibling;
  await audio.play();
  audio.currentTime = (offsetX / image.clientWidth) * audio.duration;
}

for (const form of document.forms) {
  form.addEventListener("input", storeControlValue);
  form.addEventListener("submit", (event) => event.preventDefault());
}
for (const header of selectAll(".leaderboard th")) header.addEventListener("click", storeSortOrder);
for (const tab of selectAll(".tabs button")) {
  const { key } = tab.parentElement.dataset;
  tab.addEventListener("click", () => updateViewState(key, tab.dataset.panel));
}
for (const image of selectAll(".player img")) image.addEventListener("click", playFromClickPosition);
document.addEventListener("play", (event) => pauseAudio((audio) => audio !== event.target), true);
renderView();
