// The state of the page, and the buttons and keys that change it.

const packed = unpacked(byId("recording").textContent);
const camera = new Camera(byId("board"), byId("world"));
const isFramed = parent !== window;

let recording;
let trail; // the open places, from the whole graph inwards
let scene;
let board;
let position = 0; // in scene.steps
let moment = 0; // the time of the last step taken: opening and closing folds leaves it alone
let chosen = null; // the node in the inspector
let timer = null; // set while playing
let visits = 0; // how many entries this page has in the browser's history

function start(structure, numbers, remarks) {
  pause();
  recording = new Recording(structure, numbers, remarks);
  [trail, scene, moment] = [[], undefined, 0];
  enter([recording.whole]);
}

function enter(places) {
  const [step, left] = [scene?.steps[position], trail[places.length]];
  const hadFocus = document.activeElement.matches(".box:focus-visible, .link:focus-visible");
  if (!isFramed && step && places.length > trail.length) history.pushState(++visits, "");
  trail = places;
  scene = sceneOf(recording, trail);
  showTrail();
  setChosen(null);
  // Opening the box that is being worked on goes to the first step inside it.
  const steppedInto = step?.box && step.box.place === trail.at(-1);
  const first = scene.steps.findIndex((s) => steppedInto && s.phase === step.phase);
  position = first >= 0 ? first : scene.steps.findLastIndex((s) => s.since <= moment);
  redraw();
  if (hadFocus) {
    const isLeft = (box) => left && box.place?.title === left.title;
    const box = scene.boxes.find(isLeft) ?? scene.boxes.find((each) => !each.outside);
    box.element.focus({ preventScroll: true });
    lookAt(box);
  }
}

function redraw() {
  tellStory(recording, scene, scene.steps[position], visit); // first, as it takes room from the board
  board = new Board(recording, scene, camera, {
    onChoose: choose,
    onOpen: open,
    onFocus: lookAt,
  });
  showStep();
}

function open(box) {
  if (!box?.place) return;
  const around = recording.foldsAround(box.start);
  enter(box.outside ? around.slice(0, around.indexOf(box.place) + 1) : [...trail, box.place]);
}

function close() {
  if (chosen !== null) choose(null);
  else if (trail.length > 1) enter(trail.slice(0, -1));
}

function leave() {
  if (isFramed && chosen === null && trail.length === 1) parent.postMessage({ close: true }, "*");
  close();
}

function boxOf(node) {
  return scene.boxes.find((box) => box.kind === "node" && box.node === node);
}

function lookAt(box) {
  board.lookAt(box, scene.steps[position], chosen);
}

function setChosen(node) {
  if (node !== chosen) byId("inspector").scrollTop = 0;
  chosen = node;
  byId("inspector").hidden = node === null;
}

function choose(node) {
  const box = boxOf(node ?? chosen);
  const hadFocus = byId("inspector").contains(document.activeElement);
  const changesRoom = (node === null) !== (chosen === null);
  setChosen(node);
  showInspector();
  if (changesRoom) camera.frame(camera.bounds, board);
  if (!box) return;
  if (hadFocus) box.element.focus({ preventScroll: true });
  lookAt(box);
}

function visit(node) {
  if (!boxOf(node)) enter(recording.foldsAround(node));
  choose(node);
}

function showInspector() {
  if (chosen === null) return;
  const box = boxOf(chosen);
  const handlers = { onVisit: visit, onOpen: box?.place && (() => open(box)), onClose: close };
  inspect(recording, chosen, scene.steps[position].time, handlers);
}

function showTrail() {
  const crumbs = trail.map((place, depth) => {
    const title = shortened(shortTitle(place.title, trail.slice(0, depth)), 40);
    const back = { class: "link", onclick: () => enter(trail.slice(0, depth + 1)) };
    return depth === trail.length - 1 ? bold(title) : html("button", back, title);
  });
  byId("trail").replaceChildren(...crumbs);
}

function showStep() {
  const last = scene.steps.length - 1;
  Object.assign(byId("slider"), { max: last, value: position });
  byId("position").textContent = `step ${position} of ${last}`;
  byId("first").disabled = byId("back").disabled = position === 0;
  byId("last").disabled = byId("next").disabled = position === last;
  tellStory(recording, scene, scene.steps[position], visit);
  showInspector();
  board.show(scene.steps[position], chosen);
  if (position === last) pause();
}

function goTo(wanted) {
  position = Math.min(Math.max(wanted, 0), scene.steps.length - 1);
  moment = scene.steps[position].time;
  showStep();
}

function play() {
  byId("play").textContent = "Pause";
  timer = setTimeout(play, Number(byId("speed").value));
  goTo(position === scene.steps.length - 1 ? 0 : position + 1);
}

function pause() {
  clearTimeout(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function stopAt(wanted) {
  pause();
  goTo(wanted);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
}

// Each action has the id of its button, if it has one, and its keys.
const ACTIONS = [
  ["play", [" "], () => (timer === null ? play() : pause())],
  ["first", ["Home"], () => stopAt(0)],
  ["back", ["ArrowLeft", "PageUp"], () => stopAt(position - 1)], // a clicker sends the page keys
  ["next", ["ArrowRight", "PageDown"], () => stopAt(position + 1)],
  ["last", ["End"], () => stopAt(Infinity)],
  ["zoom-in", ["+", "="], () => camera.zoom(1.25)],
  ["zoom-out", ["-"], () => camera.zoom(0.8)],
  ["fit", ["0"], () => camera.fit()],
  ["theme", ["t", "T"], switchTheme],
  [null, ["ArrowDown"], () => open(chosen === null ? scene.steps[position].box : boxOf(chosen))],
  [null, ["ArrowUp", "Backspace"], close],
  [null, ["Escape"], leave],
];
const PANS = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };

for (const [id, , action] of ACTIONS) if (id) byId(id).onclick = action;
byId("slider").oninput = (event) => stopAt(Number(event.target.value));

// After a click, Space should still play, and not press the same button again.
addEventListener("click", ({ detail, target }) => detail && target.closest("button")?.blur());

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const forBrowser =
    event.ctrlKey || event.metaKey || event.altKey || byId("help").matches(":popover-open");
  const forSpeed = target.matches("select") && ["ArrowUp", "ArrowDown"].includes(key);
  if (!scene || forBrowser || forSpeed || (key === " " && target.matches("button"))) return;
  const action =
    event.shiftKey && PANS[key]
      ? () => camera.pan(...PANS[key])
      : ACTIONS.find(([, keys]) => keys.includes(key))?.[2];
  if (!action) return;
  event.preventDefault();
  if (target.matches("select")) target.blur(); // Firefox would change the speed all the same
  action();
});

addEventListener("resize", () => scene && redraw());

// The browser's Back closes a fold. Where that was closed by other means, it goes on back.
addEventListener("popstate", ({ state }) => {
  const isBack = (state ?? 0) < visits;
  visits = state ?? 0;
  if (isBack && trail.length > 1) enter(trail.slice(0, -1));
  else if (isBack) history.back();
});

// A page that holds this one in a frame starts it on new numbers, as often as it likes.
addEventListener("message", async ({ source, data }) => {
  if (source !== parent) return;
  if (data.theme) document.documentElement.dataset.theme = data.theme;
  if (data.numbers) start((await packed).structure, data.numbers);
});

packed.then(({ structure, numbers, remarks }) => numbers && start(structure, numbers, remarks));
