// The state of the page, and the buttons and keys that change it.

const WORK = 12; // milliseconds of training between chances to answer the reader
const RUN = 8; // seconds that all the epochs take at the steady speed
const SLOWEST = 12; // steps a second, at that speed

const description = await unpacked(byId("description").textContent);
const session = new Session(description);
const scene = new Scene(description.scene, session);
const actions = { explore, startAgain, stopEarly, redraw, wake };
const cards = session.learners.map((learner, k) => new Card(learner, k, scene, actions));
const notes = session.learners.map((_, k) => new Note(session, k, scene, actions));
const { allSteps } = session;

let stopAt = 0; // while playing, the step at which to pause
let timer; // set while there is work to do
let [isStale, nextDrawing] = [false, 0];

/** Early steps change the most, so the run starts slowly and speeds up. */
function stepsASecond() {
  const done = Math.min(session.steps / allSteps, 1); // grows as the cube of the time
  const pace = (3 * allSteps * done ** (2 / 3)) / RUN;
  return Number(byId("speed").value) * Math.max(SLOWEST, pace);
}

/** See that `work` runs soon. */
function wake() {
  timer ??= setTimeout(work, 0, performance.now());
}

/** Train for a moment, and then do any other work that is waiting. */
function work(before) {
  timer = undefined;
  const now = performance.now();
  if (stopAt) {
    const owed = Math.min(session.wanted - session.steps, 1); // a slow machine runs up no debt
    const due = (stepsASecond() * Math.min(now - before, 100)) / 1000;
    session.wanted = Math.min(stopAt, session.steps + owed + due);
  }
  const isIdle = session.advance(WORK);
  if (isIdle && stopAt && (session.steps === stopAt || session.allStopped)) pause();
  const chores = [
    ...(stopAt ? [] : session.learners.map((learner) => learner.measuring)),
    ...notes.filter((note) => note.remedy.needsTrials).map((note) => note.trials.work),
  ];
  const isDone = chores.every((chore) => runFor(chore, WORK));
  if (stopAt || !isIdle || !isDone) timer ??= setTimeout(work, 0, now);
  redraw();
}

function play() {
  stopAt = allSteps * (1 + Math.floor(session.steps / allSteps));
  byId("play").textContent = "Pause";
  wake();
}

function pause() {
  [stopAt, session.wanted] = [0, session.steps];
  byId("play").textContent = "Play";
  wake();
}

function step() {
  if (stopAt) pause();
  session.wanted += 1;
  wake();
}

function reset() {
  pause();
  session.reset();
}

/** Train from the start at `factor` times this model's own rate. Other models get their own. */
function startAgain(learner, factor) {
  reset();
  const isAlone = session.learners.length === 1;
  byId("rate").valueAsNumber = isAlone ? Math.log10(factor) : 0;
  learner.ownFactor = isAlone ? 1 : factor;
  changeRate();
  byId("play").disabled = false;
  byId("play").focus(); // the button that was pressed is about to go
  play();
}

function stopEarly(learner) {
  learner.stopEarly();
  wake();
}

/** The slider is in powers of ten. */
function changeRate(by = 0) {
  byId("rate").valueAsNumber += by;
  session.rateFactor = 10 ** byId("rate").valueAsNumber;
  byId("rate").ariaValueText = byId("factor").value = `× ${+session.rateFactor.toPrecision(2)}`;
  redraw();
}

/** Draw soon. While playing, drawing gets at most a quarter of the time. */
function redraw() {
  if (isStale) return;
  isStale = true;
  requestAnimationFrame(function frame() {
    const start = performance.now();
    if (stopAt && start < nextDrawing) return requestAnimationFrame(frame);
    isStale = false;
    draw();
    nextDrawing = start + 4 * (performance.now() - start);
  });
}

function draw() {
  cards.forEach((card, k) => notes[k].show(card.draw(session.rateFactor)));
  byId("hint").textContent = cards.map((card) => card.hint).find(Boolean) ?? usualHint();
  drawLosses(new Sheet(byId("losses")), session);
  const epoch = Math.floor(session.steps / session.stepsAnEpoch);
  byId("epoch").textContent = epoch.toLocaleString("en");
  byId("steps").textContent = session.steps.toLocaleString("en");
  byId("play").disabled = byId("step").disabled = session.allStopped;
}

function usualHint() {
  const excuses = session.learners.map((learner) => learner.explorer.excuse);
  if (excuses.every(Boolean)) return excuses[0];
  return scene.view === "confusion"
    ? "Click a cell to step through the backward pass of each of its rows in turn."
    : "Click a point to step through its backward pass.";
}

function explore(learner, point, description) {
  pause();
  const message = {
    numbers: learner.backwardPass(scene.points[point]),
    theme: document.documentElement.dataset.theme,
  };
  const frame = html("iframe", { title: "The backward pass", sandbox: "allow-scripts" });
  frame.srcdoc = learner.explorer.page;
  frame.onload = () => {
    frame.contentWindow.postMessage(message, "*");
    frame.focus();
  };
  const when = learner.isStopped ? "as it stopped" : `after ${counted(session.steps, "step")}`;
  byId("model").textContent = `${learner.name}, ${when}`;
  byId("sample").textContent = description;
  byId("frame").replaceChildren(frame);
  byId("explorer").showModal();
  if (parent === window && !history.state) history.pushState("explorer", "");
}

function recolour() {
  colours.clear();
  redraw();
}

function switchTheme() {
  const isDark = colour("paper")[0] < 128;
  document.documentElement.dataset.theme = isDark ? "light" : "dark";
  recolour();
}

const toggle = () => (stopAt ? pause() : play());
const KEYS = {
  " ": toggle,
  ArrowRight: step,
  s: step,
  r: reset,
  "+": () => changeRate(0.1),
  "=": () => changeRate(0.1),
  "-": () => changeRate(-0.1),
  t: switchTheme,
};

addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  const action = KEYS[key] ?? KEYS[key.toLowerCase()];
  const isItsOwn =
    (key === " " && target.matches("button")) ||
    (key === "ArrowRight" && target.matches("input, select"));
  if (!action || isItsOwn || ctrlKey || metaKey || altKey || byId("explorer").open) return;
  event.preventDefault();
  if (target.matches("select")) target.blur(); // Firefox would act on the key all the same
  action();
});
// After a click, Space should play, and not press the same button again.
addEventListener("click", ({ detail, target }) => detail && target.closest("button")?.blur());
// The browser's Back closes the explorer. If that was closed some other way, it goes on back.
addEventListener("popstate", ({ state }) => {
  if (byId("explorer").open) byId("explorer").close();
  else if (!state) history.back();
});
addEventListener("message", ({ source, data }) => {
  if (data.close && source === byId("frame").firstChild?.contentWindow) byId("explorer").close();
});
matchMedia("(prefers-color-scheme: dark)").onchange = recolour;

byId("play").onclick = toggle;
byId("step").onclick = step;
byId("reset").onclick = reset;
byId("rate").oninput = () => changeRate();
byId("rate").disabled = session.learners.every((learner) => learner.rateAddress < 0);
byId("theme").onclick = switchTheme;
byId("close").onclick = () => byId("explorer").close();

// The legend and the help have parts for every kind of page. Keep those for this one.
const kinds = [
  scene.view === "surface" && scene.classes ? "boundary" : scene.view,
  scene.validation.length && "validation",
  scene.validation.length && scene.view !== "confusion" && "rings",
  session.learners.some((learner) => learner.layers.length) && "network",
];
for (const part of document.querySelectorAll("[data-for]")) {
  part.hidden = !kinds.includes(part.dataset.for);
}
if (scene.classes?.length <= SERIES) {
  const key = (name, k) => html("b", { style: `color: var(--${series(k)})` }, ` ● ${name}`);
  byId("classes").append("class", ...scene.classes.map(key));
}
byId("notes").append(...notes.map((note) => note.element));
byId("cards").replaceChildren(...cards.map((card) => card.element));
byId("cards").dataset.count = cards.length;
new ResizeObserver(redraw).observe(byId("cards"));
changeRate();
