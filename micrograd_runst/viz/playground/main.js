// The state of the page, and the buttons and keys that change it.

const WORK = 12; // milliseconds of training between chances to answer the reader
const RUN = 8; // seconds that all the epochs take at the steady speed
const SLOWEST = 12; // steps a second, at that speed

const description = await unpacked(byId("description").textContent);
const session = new Session(description);
const scene = new Scene(description.scene, session);
const cards = session.learners.map((l, k) => new Card(l, k, scene, { explore, reset, redraw }));
const allSteps = session.epochs * session.stepsAnEpoch;

let stopAt = 0; // while playing, the step at which to pause
let timer;
let [isStale, nextDrawing] = [false, 0];

/** Early steps change the most, so the run starts slowly and speeds up. */
function stepsASecond() {
  const done = Math.min(session.steps / allSteps, 1); // grows as the cube of the time
  const pace = (3 * allSteps * done ** (2 / 3)) / RUN;
  return Number(byId("speed").value) * Math.max(SLOWEST, pace);
}

function work(before = performance.now()) {
  clearTimeout(timer);
  const now = performance.now();
  if (stopAt) {
    const owed = Math.min(session.wanted - session.steps, 1); // a slow machine runs up no debt
    const due = (stepsASecond() * Math.min(now - before, 100)) / 1000;
    session.wanted = Math.min(stopAt, session.steps + owed + due);
  }
  const isIdle = session.advance(WORK);
  if (isIdle && stopAt && (session.steps === stopAt || session.allDiverged)) pause();
  if (stopAt || !isIdle) timer = setTimeout(work, 0, now);
  redraw();
}

function play() {
  stopAt = allSteps * (1 + Math.floor(session.steps / allSteps));
  byId("play").textContent = "Pause";
  work();
}

function pause() {
  [stopAt, session.wanted] = [0, session.steps];
  byId("play").textContent = "Play";
  redraw();
}

function step() {
  if (stopAt) pause();
  session.wanted += 1;
  work();
}

function reset(slowDown = 1) {
  pause();
  session.reset();
  changeRate(Math.log10(slowDown));
  byId("play").disabled = false;
  if (document.activeElement.closest(".alert")) byId("play").focus(); // as the alert goes away
}

/** The slider is in powers of ten. */
function changeRate(by = 0) {
  byId("rate").valueAsNumber += by;
  session.rateFactor = 10 ** byId("rate").valueAsNumber;
  byId("rate").ariaValueText = byId("factor").value = `× ${+session.rateFactor.toPrecision(2)}`;
  redraw();
}

/** Soon; but while playing, drawing gets at most a quarter of the time. */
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
  for (const card of cards) card.draw(session.rateFactor);
  drawLosses(new Sheet(byId("losses")), session);
  const epoch = Math.floor(session.steps / session.stepsAnEpoch);
  byId("epoch").textContent = epoch.toLocaleString("en");
  byId("steps").textContent = session.steps.toLocaleString("en");
  byId("play").disabled = byId("step").disabled = session.allDiverged;
}

function explore(learner, point) {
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
  const when = `${learner.name} after ${counted(session.steps, "step")}`;
  byId("sample").textContent = `${when}, at ${scene.describe(point)}`;
  byId("frame").replaceChildren(frame);
  byId("explorer").showModal();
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
  const isItsOwn = target.matches(
    { " ": "button, select", ArrowRight: "input, select" }[key] ?? "select",
  );
  if (!action || isItsOwn || ctrlKey || metaKey || altKey || byId("explorer").open) return;
  event.preventDefault();
  action();
});
addEventListener("message", ({ source, data }) => {
  if (data.close && source === byId("frame").firstChild?.contentWindow) byId("explorer").close();
});
matchMedia("(prefers-color-scheme: dark)").onchange = recolour;

byId("play").onclick = toggle;
byId("step").onclick = step;
byId("reset").onclick = () => reset();
byId("rate").oninput = () => changeRate();
byId("rate").disabled = session.learners.every((learner) => learner.rateAddress < 0);
byId("theme").onclick = switchTheme;
byId("close").onclick = () => byId("explorer").close();
byId("held-out").hidden = !session.validation.length;
if (scene.view === "surface" && scene.classes?.length <= SERIES) {
  const key = (name, k) => html("b", { style: `color: var(--${series(k)})` }, ` ● ${name}`);
  byId("classes").append("class", ...scene.classes.map(key));
}
byId("cards").replaceChildren(...cards.map((card) => card.element));
byId("cards").dataset.count = cards.length;
new ResizeObserver(redraw).observe(byId("cards"));
changeRate();
