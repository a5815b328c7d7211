// The state of the page, and the buttons and keys that change it.

const packed = unpacked(byId("recording").textContent);
const camera = new Camera(byId("board"), byId("world"));

let recording;
let trail; // the open places, from the whole graph inwards
let scene;
let board;
let position = 0; // in scene.steps
let chosen = null; // the node in the inspector
let timer = null; // set while playing

function enter(places) {
  const step = scene?.steps[position] ?? { time: 0 };
  trail = places;
  scene = sceneOf(recording, trail);
  board = new Board(recording, scene, trail, { onChoose: choose, onOpen: open });
  camera.frame(board.bounds);
  showTrail();
  choose(null);
  // Opening the box that is being worked on goes to the first step inside it.
  const steppedInto = step.box?.place === trail.at(-1);
  const first = scene.steps.findIndex((s) =>
    steppedInto ? s.phase === step.phase : s.time >= step.time,
  );
  const early = step.phase === "forward" && scene.steps[first].phase !== "forward";
  goTo(early ? first - 1 : first);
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

function boxOf(node) {
  return scene.boxes.find((box) => box.kind === "node" && box.node === node);
}

function choose(node) {
  chosen = node;
  byId("inspector").hidden = node === null;
  if (node === null) return board.show(scene.steps[position] ?? scene.steps[0], null);
  const box = boxOf(node);
  inspect(recording, node, {
    onVisit: visit,
    onOpen: box.place && (() => open(box)),
    onClose: close,
  });
  board.show(scene.steps[position], node);
}

function visit(node) {
  if (!boxOf(node)) enter(recording.foldsAround(node));
  choose(node);
  camera.follow(boxOf(node));
}

function showTrail() {
  const crumbs = trail.map((place, depth) => {
    const title = shortTitle(place.title, trail.slice(0, depth));
    const back = { class: "link", onclick: () => enter(trail.slice(0, depth + 1)) };
    return depth === trail.length - 1 ? bold(title) : html("button", back, title);
  });
  byId("trail").replaceChildren(...crumbs);
}

function goTo(wanted) {
  const last = scene.steps.length - 1;
  position = Math.min(Math.max(wanted, 0), last);
  const step = scene.steps[position];
  board.show(step, chosen);
  tellStory(recording, step);
  if (step.box) camera.follow(step.box);
  Object.assign(byId("slider"), { max: last, value: position });
  byId("position").textContent = `step ${position} of ${last}`;
  byId("first").disabled = byId("back").disabled = position === 0;
  byId("last").disabled = byId("next").disabled = position === last;
  if (position === last) pause();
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
  [null, ["ArrowUp", "Escape", "Backspace"], close],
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
  if (forBrowser || target.matches("select") || (key === " " && target.matches("button"))) return;
  const action =
    event.shiftKey && PANS[key]
      ? () => camera.pan(...PANS[key])
      : ACTIONS.find(([, keys]) => keys.includes(key))?.[2];
  if (!action) return;
  event.preventDefault();
  action();
});

function start(structure, numbers) {
  pause();
  recording = new Recording(structure, numbers);
  [scene, position] = [undefined, 0];
  enter([recording.whole]);
}

// A page that holds this one in a frame starts it on new numbers, as often as it likes.
addEventListener("message", async ({ source, data }) => {
  if (source !== parent) return;
  if (data.theme) document.documentElement.dataset.theme = data.theme;
  if (data.numbers) start((await packed).structure, data.numbers);
});

packed.then(({ structure, numbers }) => numbers && start(structure, numbers));
