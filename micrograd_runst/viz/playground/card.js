// One model's part of the page: its figures, its view, its network, and the point that is chosen.

const NEAR = 30; // pixels within which a click finds a point

class Card {
  output = 0;
  places = [];
  tiles = [];

  /** `page` has `explore(learner, point)`, `reset(factor)` and `redraw()`. */
  constructor(learner, index, scene, page) {
    Object.assign(this, { learner, scene, page, threshold: scene.thresholds[index] });
    this.element = byId("card").content.firstElementChild.cloneNode(true);
    this.part = (name) => this.element.querySelector(`.${name}`);
    const { part } = this;

    this.element.style.setProperty("--model", `var(--${modelColour(index)})`);
    this.element.ariaLabel = part("name").textContent = learner.name;
    part("download").onclick = () => download(learner);
    part("again").onclick = () => page.reset(1);
    part("slower").onclick = () => page.reset(0.1);
    part("slower").hidden = learner.rateAddress < 0;
    part("network").parentElement.hidden = !learner.layers.length;
    part("network").onpointermove = (event) => this.nameNeuron(event);
    part("view").onpointermove = (event) => this.choose(this.nearest(event));
    part("view").onpointerleave = () => this.choose(undefined);
    part("view").onclick = (event) => this.explore(this.nearest(event));
    part("view").onkeydown = (event) => this.onKey(event);
    part("output").hidden = learner.outputs === 1 || Boolean(scene.classes);
    part("output").append(
      ...range(0, learner.outputs).map((k) => html("option", {}, `output ${k}`)),
    );
    part("output").onchange = ({ target }) => {
      this.output = target.selectedIndex;
      page.redraw();
    };
  }

  draw(rateFactor) {
    const { learner, scene, part, output: k } = this;
    const look = (rows) => ({ ...learner.look(rows), threshold: this.threshold });
    const seen = { onPoints: look(scene.points), onGrid: look(scene.grid), k };
    const sheet = new Sheet(part("view"));
    this.places = VIEWS[scene.view](sheet, scene, seen);
    if (this.chosen !== undefined) {
      sheet.dot(this.places[this.chosen], 0.7 * sheet.em, null, paint("ink"), 2.5);
    }
    if (learner.layers.length) {
      const { tiles, ailments } = drawNetwork(new Sheet(part("network")), scene, learner, seen);
      this.tiles = tiles;
      part("network").ariaLabel = ["The network", ...ailments].join("; ");
    }
    this.writeFigures(scene.score(seen.onPoints, k), learner.rate(rateFactor));
    part("hint").textContent = this.hint(seen.onPoints);
    part("alert").hidden = !learner.divergedIn;
    part("when").textContent = learner.divergedIn;
  }

  writeFigures(score, rate) {
    const { loss, validationLoss, rateAddress } = this.learner;
    const figure = (name, value, text = formatted(value)) =>
      html("span", {}, `${name} `, html("data", { value, "data-name": name }, text));
    this.part("figures").replaceChildren(
      ...(loss === undefined ? [] : [figure("loss", loss)]),
      ...(validationLoss === undefined ? [] : [figure("validation loss", validationLoss)]),
      figure(...score),
      ...(rateAddress < 0 ? [] : [figure("rate", rate, brief(+rate.toPrecision(2)))]),
    );
  }

  hint(onPoints) {
    const { scene, chosen, output: k } = this;
    if (chosen === undefined) {
      return this.learner.explorer.excuse ?? "Click a point to step through its backward pass.";
    }
    const [actual, predicted] = scene.classes
      ? [scene.actual()[chosen], scene.verdict(onPoints, chosen)[0]].map((c) => scene.classes[c])
      : [scene.actual(k)[chosen], onPoints.outputs[k][chosen]].map(formatted);
    return `${scene.describe(chosen)}: actual ${actual}, predicted ${predicted}`;
  }

  nearest({ offsetX, offsetY }) {
    const distances = this.places.map(([x, y]) => Math.hypot(x - offsetX, y - offsetY));
    const [least] = extent(distances);
    return least < NEAR && distances.includes(least) ? distances.indexOf(least) : undefined;
  }

  choose(point) {
    if (point !== this.chosen) this.page.redraw();
    this.chosen = point;
  }

  explore(point) {
    this.choose(point);
    if (point !== undefined && !this.learner.explorer.excuse)
      this.page.explore(this.learner, point);
  }

  /** The arrows go through the points from left to right. */
  onKey(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowDown: -10, ArrowUp: 10 }[event.key];
    if (!move && event.key !== "Enter") return;
    event.preventDefault();
    event.stopPropagation();
    const order = range(0, this.places.length).sort(
      (a, b) => this.places[a][0] - this.places[b][0],
    );
    if (move) this.choose(order.at((order.indexOf(this.chosen) + move) % order.length));
    else this.explore(this.chosen ?? order[0]);
  }

  nameNeuron({ offsetX, offsetY, target }) {
    const isUnder = ({ x, y, width, height }) =>
      clamp(offsetX, x, x + width) === offsetX && clamp(offsetY, y, y + height) === offsetY;
    target.title = this.tiles.find(isUnder)?.words ?? "";
  }
}
